"""A cell gives what a build from scratch would give, and nothing else rebuilds it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import command, compiled, cpp, cython, unique, write

from jitmagic import ToolchainError
from jitmagic.builder import cache, toolchain, versions
from jitmagic.builder import log as log_module
from jitmagic.builder.build import Workspace


def log():
    return log_module.last_log(cache.Cache())


def test_a_deep_header_with_its_size_and_time_preserved():
    write("a.h", '#include "sub/b.h"')
    write("sub/b.h", "#define K 1")
    source, before = '#include "a.h"\nint f() { return K; }', os.stat("sub/b.h")
    assert cpp(source).f() == 1
    write("sub/b.h", "#define K 2")
    os.utime("sub/b.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cpp(source).f() == 2
    assert "sub/b.h changed" in log()


@pytest.mark.parametrize(
    ("line", "place"), [('"k.h"', "."), ('"k.h"', "first"), ("<k.h>", "first")]
)
def test_a_new_header_that_shadows_an_old_one(line, place):
    write("second/k.h", "#define K 1")
    source = f"{unique()}#include {line}\nint f() {{ return K; }}"
    assert cpp(source, include=["first", "second"]).f() == 1
    write(f"{place}/k.h", "#define K 2")
    assert cpp(source, include=["first", "second"]).f() == 2
    assert "k.h is new" in log()


def test_the_working_folder_serves_angle_brackets_and_hides_no_standard_header(capsys):
    write("mine.h", "inline int k() { int unused; return 1; }")
    assert cpp("#include <mine.h>\nint f() { return k(); }").f() == 1
    assert "mine.h, line 1: warning" in capsys.readouterr().err
    write("version", "1.2.3")
    assert cpp('#include <version>\n#include "mine.h"\nint f() { return k(); }').f() == 1


def test_a_header_that_has_include_looked_for():
    source = '#if __has_include("maybe.h")\nconst int K = 1;\n#else\nconst int K = 0;\n#endif'
    assert cpp(source).K == 0
    write("maybe.h", "")
    assert cpp(source).K == 1
    os.remove("maybe.h")
    assert cpp(source).K == 0


def test_the_same_cell_in_other_folders(monkeypatch, tmp_path):
    source = f'{unique()}#include "k.h"\nint f() {{ return K; }}'
    seen = []
    for folder, value in ("Week 3/größe $1", 1), ("other#", 2), ("Week 3/größe $1", 1):
        write(tmp_path / folder / "k.h", f"#define K {value}")
        monkeypatch.chdir(tmp_path / folder)
        cell = cpp(source, include=str(tmp_path / "Week 3/größe $1"))
        seen.append((cell.f(), compiled(cell)))
    assert seen == [(1, True), (2, True), (1, False)]


def test_only_a_changed_source_compiles_again():
    write("one $.cpp", f"{unique()}int one() {{ return 1; }}")
    for value in 2, 3:
        write("two.cpp", f"{unique()}int two() {{ return {value}; }}")
        cell = cpp(
            "int one(), two();\nint f() { return one() + two(); }", src=["one $.cpp", "two.cpp"]
        )
        assert cell.f() == 1 + value
    assert "source one $.cpp: cached" in log() and "source two.cpp: building" in log()


def test_libraries():
    source = 'extern "C" int k();\nint f() { return k(); }'
    for value in 1, 2:
        write("lib/k.c", f"int k(void) {{ return {value}; }}")
        command("sh", "-c", "cd lib && cc -fPIC -c k.c && ar rcs libk.a k.o")
        assert cpp(source, lib="k", library_dir="lib").f() == value
    assert "libk.a changed" in log()
    write("lib/k.c", "int k(void) { return 3; }")
    command("cc", "-shared", "-fPIC", "lib/k.c", "-o", "lib/libk.so")
    assert cpp(source, lib="k", library_dir="lib").f() == 3


def test_a_shared_library_that_changes_under_a_kernel():
    source = 'extern "C" int changing();\nint f() { return changing(); }'
    for value in 1, 2:
        write("k.c", f"int changing(void) {{ return {value}; }}")
        command("cc", "-shared", "-fPIC", "k.c", "-o", "libchanging.so")
        if value == 1:
            assert cpp(source, lib="changing", library_dir=".").f() == 1
    with pytest.raises(Exception, match="libchanging.so has changed.*Restart"):
        cpp(source, lib="changing", library_dir=".")


def test_a_header_saved_during_the_build_is_not_recorded_as_built(monkeypatch):
    write("k.h", "#define K 1")
    source, run = f'{unique()}#include "k.h"\nint f() {{ return K; }}', Workspace.run

    def run_then_save(self, stage, *arguments):
        result = run(self, stage, *arguments)
        if stage == "Compiling the cell":
            write("k.h", "#define K 2")
        return result

    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "run", run_then_save)
        assert cpp(source).f() == 1
    assert cpp(source).f() == 2


def test_the_compiler_behind_a_wrapper(monkeypatch):
    write("bin/wrap", '#!/bin/sh\nexec "$@"')
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.setenv("CXX", "wrap mine")
    monkeypatch.delenv("JITMAGIC_COMPILER", raising=False)
    for value in 1, 2:
        write("bin/mine", f'#!/bin/sh\nexec g++ -DK={value} "$@"')
        command("chmod", "+x", "bin/wrap", "bin/mine")
        assert cpp("int f() { return K; }").f() == value
    assert "the compiler changed" in log()


def test_cpath(monkeypatch):
    for value in 1, 2:
        write(f"in{value}/k.h", f"#define K {value}")
        monkeypatch.setenv("CPATH", os.path.abspath(f"in{value}"))
        assert cpp("#include <k.h>\nint f() { return K; }").f() == value
    assert "CPATH changed" in log()


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("the CPU", lambda patch: patch.setattr(toolchain, "cpu_features", lambda: "another")),
        ("the Python ABI", lambda patch: patch.setattr(versions, "_ABI", "another")),
        ("jitmagic", lambda patch: patch.setattr("jitmagic.__version__", "99")),
        ("the version of numpy", lambda patch: patch.setattr(np, "__version__", "99")),
        ("the version of Cython", lambda patch: patch.setattr("Cython.__version__", "99")),
        ("option optimize", lambda patch: patch.setenv("JITMAGIC_OPTIMIZE", "1")),
    ],
)
def test_the_log_names_what_changed(monkeypatch, cause, change):
    source = f"x = {unique()!r}"
    cython(source)
    change(monkeypatch)
    monkeypatch.setenv("JITMAGIC_CACHE_SIZE", "255M")  # no background builds for a made-up system
    monkeypatch.setattr(cache.Cache, "seems_full", lambda self: False)
    assert compiled(cython(source))
    assert f"Cython cell: building, because {cause} changed" in log()


def test_all_of_our_own_code_is_in_the_key():
    digests = set()
    for text in "", "x = 1":
        write("package/cpp/reader/deep.py", text)
        digests.add(versions.own_digest("package"))
    assert len(digests) == 2


def test_nothing_else_rebuilds(monkeypatch, tmp_path):
    write("k.h", "#define K 1")
    local, plain = f'{unique()}#include "k.h"', unique()
    cpp(local), cpp(plain)
    Path("k.h").touch()
    again = [cpp(plain, verbose=True), cpp(local, quiet=True, name="renamed")]
    shutil.copytree(".", tmp_path / "moved")
    monkeypatch.chdir(tmp_path / "moved")
    assert not any(map(compiled, [*again, cpp(local), cpp(plain)]))
    assert compiled(cpp(plain, force=True))


def test_cells_with_the_same_library_types_share_their_conversions():
    size = int.from_bytes(os.urandom(2)) + 1
    source = f"long %s(const std::array<char, {size}>& a) {{ return a[0] + %d; }}"
    assert cpp(source % ("first", 1)).first(["a"] * size) == 98
    assert "Compiling the conversions" in log()
    assert cpp(source % ("second", 2)).second(["a"] * size) == 99
    assert "Compiling the cell" in log() and "Compiling the conversions" not in log()


def test_portable_code_is_not_tuned(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O1 -DFROM_ENVIRONMENT=5")
    assert cpp(unique() + "const int K = FROM_ENVIRONMENT;", portable=True).K == 5
    assert "-march=native -mtune=native -std" not in log() and "-O1 -O3" in log()


def test_a_file_of_flags():
    for value in 1, 2:
        write("inner.txt", f"-DVALUE={value}")
        write("flags.txt", "@inner.txt")
        write("other.cpp", "int other() { return VALUE; }")
        source = "int other(); int f() { return VALUE + 10 * other(); }"
        assert cpp(source, compile_args="@flags.txt", src="other.cpp").f() == 11 * value


def test_cythons_global_directives(monkeypatch):
    from Cython.Compiler import Options

    source = "def f(int a): return a // 2"
    assert cython(source).f(-3) == -2
    monkeypatch.setitem(Options.get_directive_defaults(), "cdivision", True)
    assert cython(source).f(-3) == -1
    monkeypatch.undo()
    assert not compiled(cython(source))


def test_a_library_that_a_linked_library_needs():
    def build(name, text, *flags):
        write(f"{name}.c", text)
        command("gcc", "-shared", "-fPIC", f"{name}.c", "-o", f"lib{name}.so", *flags)

    build("stale_inner", "int inner() { return 1; }")
    build(
        "stale_outer",
        "int inner(); int outer() { return inner(); }",
        "-L.",
        "-lstale_inner",
        "-Wl,-rpath,$ORIGIN",
    )
    source = 'extern "C" int outer(); int f() { return outer(); }'
    assert cpp(source, lib="stale_outer", library_dir=".").f() == 1
    build("stale_inner", "int inner() { return 2; }")
    with pytest.raises(ToolchainError, match="libstale_inner.so has changed"):
        cpp(source, lib="stale_outer", library_dir=".")


def test_a_function_that_becomes_static(kernel):
    kernel.run("%%cppjit\nint g() { return 1; }\nint f() { return g(); }")
    result = kernel.run("%%cppjit\nstatic int g() { return 5; }\nint other() { return g(); }")
    assert "still an earlier cell's in Python: g" in result.summary and kernel.value("g()") == 1
    result = kernel.run("%%cppjit\nstatic int g() { return 2; }\nint f() { return g(); }")
    assert "g, because it is now private" in result.summary
    assert "NotBoundError" in kernel.run("g()", fails=True).error
