import time
from pathlib import Path

import psutil
from helpers import Kernel, cpp, is_reader, python, unique, write

CELL = (
    "struct P { int v; };\ntemplate <class T> T same(T x) { return x; }\nint f(P p) { return p.v; }"
)


def readers(parent):
    return [child for child in parent.children() if is_running_reader(child)]


def is_running_reader(process):
    try:
        return is_reader(process)
    except psutil.Error:
        return False


def test_one_reader_serves_every_cell_and_is_replaced_if_it_dies():
    cpp(unique() + CELL)
    (first,) = readers(psutil.Process())
    first.kill()
    assert cpp(unique() + CELL).same(2) == 2
    (second,) = readers(psutil.Process())
    cpp(unique() + CELL)
    assert readers(psutil.Process()) == [second] != [first]


def test_it_ends_with_a_kernel_that_is_killed(tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.run(f"%%cppjit\n{unique()}{CELL}")
        process = psutil.Process(kernel.value("__import__('os').getpid()"))
        (reader,) = readers(process)
        process.kill()
        deadline = time.monotonic() + 20
        while is_running_reader(reader) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not is_running_reader(reader)


def test_a_hit_starts_no_process_and_imports_no_reader():
    program = f"""
        import sys, jitmagic
        started = []
        sys.addaudithook(lambda event, details: event == "subprocess.Popen" and started.append(details))
        cell = jitmagic.compile_cpp({unique() + CELL!r}, quiet=True)
        assert cell.f(cell.P(cell.same(3))) == 3
        print(bool(started), any(name.startswith(("clang", "jitmagic.cpp.reading")) for name in sys.modules))
    """
    assert python(program).stdout == "True True\n"
    assert python(program).stdout == "False False\n"


def test_another_package_over_libclang_is_named():
    write("other/clang/__init__.py", "")
    write("other/clang/cindex.py", "class Type: pass")
    program = f"import jitmagic; jitmagic.compile_cpp({unique() + CELL!r})"
    assert (
        "pip install libclang-ng"
        in python(program, check=False, PYTHONPATH=Path("other").absolute()).stderr
    )
