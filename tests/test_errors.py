import os
import re
import sysconfig

import pytest
from helpers import IS_GCC, ROOT, cpp, cython, python, unique, write

from jitmagic import CompileError, JitError, ToolchainError
from jitmagic.builder import process
from jitmagic.builder.toolchain import python_includes


def failure(source, **options):
    with pytest.raises(CompileError) as caught:
        cpp(source, **options)
    text = str(caught.value)
    assert str(ROOT) not in text and os.environ["JITMAGIC_CACHE_DIR"] not in text
    assert "glue" not in text
    return caught.value


def test_an_error_has_its_line_and_a_caret():
    error = failure("double area(double radius) {\n\treturn /* é */ radious * radius;\n}")
    assert str(error).startswith("1 error in this cell\n\nline 2: ")
    assert (
        "    2 |     return /* é */ radious * radius;\n      |                    ^~~~~~~"
        in str(error)
    )
    assert [(found.line, found.severity) for found in error.diagnostics] == [(2, "error")]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("int f() {\n  return 1;\n", "line 1: this '{' has no '}'"),
        ("struct P { int x; }\nint f() { return 1; }", "line 1: expected ';'"),
        ("struct P { int x; void f() {}\n", "line 1: this '{' has no '}'"),
        ("int g(int);\nint f() { return g(1); }", r"'g\(int\)' is used but not defined"),
        ('int x = 1;\nprintf("%d", x);', "Line 2 is a statement outside any function"),
        ("for (int i = 0; i < 3; i++) {}", "Line 1 is a statement outside any function"),
        ("auto s = \u201chi\u201d;", r"U\+201C \(LEFT DOUBLE QUOTATION MARK\)"),
        pytest.param(
            "int\u00a0f() { return 1; }",
            r"U\+00A0 \(NO-BREAK SPACE\)",
            marks=pytest.mark.skipif(not IS_GCC, reason="Clang reads it as a space"),
        ),
        ('#include "nowhere.h"', "line 1: .*nowhere.h"),
        ("int f() { return 1; }\nint f() { return 2; }", "line 2: redefinition"),
        ("int y1 = 0;\nint f() { return oops; }", "1 error(?s:.*)line 2: .*oops"),
    ],
)
def test_common_mistakes(source, expected):
    assert re.search(expected, str(failure(source)))


def test_an_error_inside_a_template_lands_on_the_cells_line_and_is_short():
    text = str(
        failure("struct P {};\nvoid f(std::vector<P> v) {\n  std::sort(v.begin(), v.end());\n}")
    )
    assert text.startswith("1 error in this cell\n\nline 3: ") and text.count("\n") < 10


def test_a_missing_library_is_named():
    assert "nosuchlibrary" in str(failure("int f() { return 1; }", lib="nosuchlibrary"))


def test_warnings_show_once_and_on_hits(capsys):
    source = unique() + "int f() { int unused; return 1; }"
    for _ in range(2):
        cpp(source, quiet=True)
        assert capsys.readouterr().err.count("line 2: warning: unused variable") == 1


def test_the_glue_gives_no_warnings(capsys):
    source = "struct P { int x; virtual int f(int n = 1) { return n; } virtual ~P() {} };"
    assert cpp(source, compile_args="-Wextra -Wpedantic -Wshadow -Werror", quiet=True).P().f() == 1
    assert capsys.readouterr().err == ""


def test_output_that_is_shown_is_limited(capsys):
    cpp("void f() {\n" + "".join(f"int unused{i};\n" for i in range(300)) + "}", quiet=True)
    shown = capsys.readouterr().err
    assert shown.count("\n") < 220 and "%jitmagic log" in shown


def test_size_and_time_are_limited(monkeypatch):
    assert "the limit is" in str(failure("//" + "x" * 2**22))
    monkeypatch.setattr(process, "TIME_LIMIT_S", 0)
    with pytest.raises(ToolchainError, match="ran past the limit"):
        cpp(unique())


def test_compiler_output_that_is_neither_utf8_nor_english():
    write("c++", """\
        #!/bin/sh
        case "$*" in *cell.cpp*) printf 'cell:1:5: Fehler: ung\\374ltig\\n' >&2; exit 1;; esac
        exec g++ "$@"
    """)  # fmt: skip
    os.chmod("c++", 0o755)
    assert "line 1: Fehler: ung\ufffdltig" in str(failure("int f();", compiler="./c++"))


def test_a_missing_compiler_says_what_to_install():
    code = "import sys, jitmagic; sys.modules['ziglang'] = None; jitmagic.compile_cpp('')"
    done = python(code, check=False, PATH="/nowhere", JITMAGIC_COMPILER="", CXX="")
    assert "no C++ compiler was found" in done.stderr
    assert "Install it with: " in done.stderr and "ziglang" in done.stderr


def test_missing_python_headers_say_what_to_install(monkeypatch):
    monkeypatch.setattr(sysconfig, "get_path", lambda name: "/nowhere")
    python_includes.cache_clear()
    with pytest.raises(ToolchainError, match="Python.h is not in /nowhere. Install it with"):
        cython(f"x = {unique()!r}")


def test_a_newer_cpp_library_than_the_loaded_one_is_explained():
    write("stub.map", "GLIBCXX_9.9.9 { global: from_the_future; };")
    write("stub.c", "int from_the_future(void) { return 1; }")
    os.system(
        "cc -shared -fPIC stub.c -Wl,--version-script=stub.map,-soname,libstdc++.so.6 -o libstub.so"
    )
    cpp("std::string f() { return {}; }")
    with pytest.raises(JitError, match="(?s)GLIBCXX_9.9.9.*conda install"):
        cpp(
            'extern "C" int from_the_future();\nint f() { return from_the_future(); }',
            link_args="libstub.so",
        )


def test_windows_is_sent_to_wsl():
    assert (
        "WSL" in python("import sys; sys.platform = 'win32'; import jitmagic", check=False).stderr
    )


def test_an_error_with_no_place_is_still_the_cause():
    error = failure("int main() {}", compile_args=["-ftemplate-depth=deep"])
    assert "-ftemplate-depth" in str(error)
