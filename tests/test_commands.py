import os
import sys
from pathlib import Path

import pytest
from helpers import Kernel, cli, command, notebook, python, unique, write


def test_doctor(kernel):
    for report in cli("doctor").stdout, kernel.run("%jitmagic doctor").out:
        assert all(f"{part}: ok" in report for part in ("Cache", "C++", "Cython"))
    broken = cli("doctor", check=False, CXX="no-such-compiler", JITMAGIC_COMPILER="")
    assert broken.returncode == 1 and "Install it with" in broken.stdout


def test_log_shows_the_last_build_of_any_process(empty_cache):
    assert "Nothing has been built" in cli("log").stdout
    python("import jitmagic; jitmagic.compile_cpp('int main() { return oops; }')", check=False)
    assert "oops" in cli("log").stdout


def test_a_wrong_command(kernel):
    assert cli("cache", "wipe", check=False).returncode == 2
    assert "invalid choice" in kernel.run("%jitmagic docter", fails=True).error
    assert "warm" in kernel.run("%jitmagic").out


def test_after_warm_run_all_compiles_nothing(tmp_path):
    cells = [
        "%config JitMagics.define = ['BASE=1']",
        f"%%writefile inc/k.h\n{unique()}#define K 2",
        '\n%%cppjit -n first\n#include "inc/k.h"\nstruct P { int v = K + BASE; };',
        "%%writefile inc/k.h\n#define K 3",
        '%%cppjit -a\n#include "inc/k.h"\nint k() { return K; }',
        f"%%cppjit -n second\n{unique()}struct Q {{ int v; }};",
        '%%cppjit\n#include "second.h"\nint v(Q q) { return q.v; }',
        f"%%cythonjit\nopen('ran', 'w')\nx = {unique()!r}",
        f'%%cppjit\n{unique()}#include <stdio.h>\nint main() {{ fopen("ran", "w"); }}',
    ]
    os.makedirs("course/inc")
    notebook("course/a.ipynb", *cells, "%%cppjit -D N={n}\nint n() { return N; }")
    report = cli("warm", "course/a.ipynb").stdout
    assert "6 ready, 1 skipped, 0 failed" in report and "cell 10: skipped" in report
    assert sorted(os.listdir("course")) == ["a.ipynb", "inc"] and os.listdir("course/inc") == []
    with Kernel(tmp_path / "work/course") as kernel:
        summaries = [r.summary for r in map(kernel.run, cells) if r.displays]
        assert len(summaries) == 6 and all("cached" in summary for summary in summaries)
        assert kernel.value("[P().v, k()]") == [3, 3]


def test_warm_lists_failures():
    notebook(
        "bad.ipynb", "x = 1", "%%cppjit\nint f() { return oops; }", "%%cppjit --opnemp\nint x;"
    )
    done = cli("warm", "bad.ipynb", check=False)
    assert done.returncode == 1
    assert all(text in done.stderr for text in ("bad.ipynb, cell 2", "oops", "cell 3", "--openmp"))


@pytest.mark.parametrize("content", ["", "[]", '{"worksheets": []}', "\xff"])
def test_warm_refuses_what_is_no_notebook(content):
    write("odd.ipynb", content)
    assert "odd.ipynb is not a Jupyter notebook" in cli("warm", "odd.ipynb", check=False).stderr


SHAPES = """%%cppjit -n shapes -I inc -S half.cpp -D FACTOR=3
#include "base.h"
#include "half.h"
int calls = 0;
enum class Unit { cm };
/// The "area".
double area(const Circle& c, Unit = Unit::cm) { calls++; return FACTOR * c.r * half(c.r); }
Circle circle(double r) { return {r}; }
void grow(jit::array<Circle> all, double (*by)(double)) { for (auto& c : all) c.r = by(c.r); }
void clear(std::span<double> x, std::optional<std::chrono::seconds> t) { x[1] = t->count(); }
double twice(double x) { return 2 * x; }
namespace sums { double total(jit::array<const double> x) {
    double s = 0;
    #pragma omp parallel for reduction(+ : s)
    for (long i = 0; i < x.size(); i++) s += x[i];
    return s;
} }"""
PROJECT = [
    "%%writefile inc/half.h\ndouble half(double);",
    "%%writefile half.cpp\ndouble half(double x) { return x / 2; }",
    "%%cppjit -n base\nstruct Circle { double r; };",
    SHAPES,
    "%%cythonjit -n fast\n# distutils: libraries = m\ndef first(double[:] x, k=2): return x[0] * k",
]


def test_export_overwrites_nothing_unasked(kernel):
    kernel.run("%%cppjit -n tiny\nint one(int n = 1) { return n; }")
    kernel.run("%jitmagic export tiny --version 2.1")
    project = kernel.folder / "tiny"
    assert 'version = "2.1"' in (project / "pyproject.toml").read_text()
    assert "def one(n: int = ...) -> int: ..." in (project / "python/tiny/__init__.pyi").read_text()
    (project / "src/tiny.cpp").write_text("// my edits")
    assert "tiny.cpp" in kernel.run("%jitmagic export tiny --version 2.1", fails=True).error
    assert (project / "src/tiny.cpp").read_text() == "// my edits"
    assert "did you mean 'tiny'" in kernel.run("%jitmagic export tinny", fails=True).error


@pytest.mark.extra
def test_exported_wheels_work_without_jitmagic():
    os.mkdir("inc")
    notebook("n.ipynb", *PROJECT)
    for name in "shapes", "fast":
        cli("export", name, "--from", "n.ipynb", "-o", f"out {name}", "--wheel")
        assert "native" not in Path(f"out {name}/CMakeLists.txt").read_text().replace("_native", "")
    command(sys.executable, "-m", "venv", "env")
    command("env/bin/pip", "install", *Path().glob("out */dist/*.whl"))
    write("use.py", """
        import pickle, numpy as np, fast, shapes
        circle = pickle.loads(pickle.dumps(shapes.circle(2)))
        print(shapes.area(circle), shapes.calls, shapes.sums.total([1, 2]), fast.first(np.ones(1)))
        circles, x = np.ones(2, shapes.Circle.dtype), np.zeros(4)
        shapes.grow(circles, lambda r: r + 1), shapes.clear(x[::2], np.timedelta64(1, "m"))
        print(shapes.twice(circles["r"]), x[2])
    """)  # fmt: skip
    assert command("env/bin/python", "use.py").stdout == "6.0 1 3.0 2.0\n[4. 4.] 60.0\n"
    write("typed.py", "import shapes\nshapes.area(shapes.circle(1)) + ''")
    checked = command(
        sys.executable,
        "-m",
        "mypy",
        "--python-executable",
        "env/bin/python",
        "typed.py",
        check=False,
    )
    assert 'Unsupported operand types for + ("float" and "str")' in checked.stdout
