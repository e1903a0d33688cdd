"""Beginners' mistakes. Each has the line that needs the change, and words that must be said."""

import os
import platform
import re

import pytest
from helpers import ROOT, cli, cpp, cython, notebook

from jitmagic import CompileError

# fmt: off
CPP = [
    ('double f(double x) {\n    double y = x * 2\n    return y;\n}', 2, "expected ';'"),
    ('int f(int n) {\n    int s = 0;\n    s += n\n\n    // next\n    s *= 2;\n    return s;\n}', 3, "expected ';'"),
    ('struct P {\n    double x, y;\n}\ndouble f(P p) { return p.x; }', 3, "expected ';'"),
    ('struct P {\n    double x\n    double y;\n};', 2, "expected ';'"),
    ('int f(int n) {\n    for (int i = 0; i < n; i++) {\n        n--;\n    return n;\n}\n\nint g() { return 1; }', 2, "has no '}'"),
    ('int f(int n) {\n    if (n) {\n        n--;\n    return n;\n}', 2, "has no '}'"),
    ('int f(int n) {\n    n++;\n    }\n    return n;\n}', 3, "has no '{'"),
    ('double f(double x) {\n    double y = sqrt((x + 1);\n    return y;\n}', 2, "expected ')'"),
    ('void f() {\n    std::cout << "hello << std::endl;\n    std::cout << 1;\n}', 2, ''),
    ("std::string f() {\n    std::string s = 'hello';\n    return s;\n}", 2, 'double quotes'),
    ('double f(double radius) {\n    return radious * radious;\n}', 2, "did you mean 'radius'"),
    ('double f() {\n    vector<double> v(3);\n    v[0] = 1;\n    return v[0];\n}', 2, "'std::vector'"),
    ('double f(vector<double> v) {\n    return v[0];\n}', 1, "'std::vector'"),
    ('string f(string s) {\n    return s + "!";\n}', 1, "'std::string'"),
    ('void f(int x) {\n    std::cout >> x;\n}', 2, 'std::cout << x'),
    ('int f() {\n    int x;\n    std::cin << x;\n    return x;\n}', 3, 'std::cin >> x'),
    ('void f(std::vector<int> v) {\n    std::cout << v;\n}', 2, 'one by one'),
    ('struct P { int x; };\nvoid f(P p) {\n    std::cout << p;\n}', 3, 'one by one'),
    ('void f(std::vector<int> v) {\n    v.append(1);\n}', 2, 'push_back'),
    ('int f(std::vector<int> v) {\n    return len(v);\n}', 2, 'v.size()'),
    ('int f(std::vector<int> v) {\n    return v.size;\n}', 2, 'write size()'),
    ('double f(double x) {\n    return x ** 2;\n}', 2, 'std::pow'),
    ('double f(double x) {\n    return x ^ 2;\n}', 2, 'std::pow'),
    ('double f(double x) {\n    return x % 2;\n}', 2, 'std::fmod'),
    ('int f(int n) {\n    int s = 0;\n    for i in range(n) {\n        s += i;\n    }\n    return s;\n}', 3, 'int i = 0'),
    ('def f(x):\n    return x + 1', 1, 'This is Python'),
    ('int f(int n) {\n    # add one\n    return n + 1;\n}', 2, 'starts with //'),
    ('int f(int n) {\n    if (n < 0) return 1;\n    elif (n > 0) return 2;\n    return 0;\n}', 3, 'else if'),
    ('int f(int n) {\n    total = 0;\n    total += n;\n    return total;\n}', 2, 'needs a type'),
    ('int f(n) {\n    return n + 1;\n}', 1, 'needs a type'),
    ('int f(int n) {\n    for (int i = 0; i < n; i++) n--;\n    return i;\n}', 3, 'only inside'),
    ('int f(int n) {\n    return g(n);\n}\nint g(int n) { return n; }', 2, 'Move g above'),
    ('int g(int a, int b) { return a + b; }\nint f() {\n    return g(1);\n}', 3, 'arguments'),
    ('double f(double x) {\n    return std::max(x, 0);\n}', 2, 'one type'),
    ('struct P { int x; };\nvoid f(std::vector<P> v) {\n    std::sort(v.begin(), v.end());\n}', 3, 'operator<'),
    ('void f(std::vector<int> v) {\n    std::sort(v);\n}', 2, 'v.begin()'),
    ('struct P { int x; };\nint f(P p) {\n    std::unordered_map<P, int> m;\n    return m[p];\n}', 3, 'std::hash'),
    ('void f(std::vector<int> v) {\n    v.push_back("a");\n}', 2, 'push_back'),
    ('void f(const std::vector<int>& v) {\n    v.push_back(1);\n}', 2, 'const'),
    ('void f(jit::array<const double> a) {\n    a[0] = 1;\n}', 2, 'remove const'),
    ('double f(jit::array<double, 2> a) {\n    return a[0][1];\n}', 2, 'write a(i, j)'),
    ('double f(jit::array<double, 2> a) {\n    return a[0, 1];\n}', 2, 'write a(i, j)'),
    ('class C {\n    int n = 0;\n};\nint f(C c) {\n    return c.n;\n}', 5, 'private'),
    ('struct P { int x; };\nint f(P* p) {\n    return p.x;\n}', 3, '->'),
    ('std::string f(std::string s, int n) {\n    return s + n;\n}', 2, 'std::to_string'),
    ('void f() {\n    auto a = std::make_unique<int>(1);\n    std::vector<std::unique_ptr<int>> v;\n    v.push_back(a);\n}', 4, 'std::move'),
    ('int x = 1;\nstd::cout << x;', 2, 'outside any function'),
    ('#include <iostream.h>\nint f() { return 1; }', 1, 'without .h'),
    ('int g(int);\nint f() {\n    return g(1);\n}', 1, 'used but not defined'),
    ('bool f() {\n    return True;\n}', 2, 'true'),
    ('int f(int n) {\n    int s = 0;\n    for (int i = 0, i < n, i++) s += i;\n    return s;\n}', 3, 'semicolons'),
    ('using namespace std;\nvoid f() {\n    cout << "hi" << end;\n}', 3, 'is endl'),
    ('using namespace std;\nvoid f(int x) {\n    cout << "a" << x < endl;\n}', 3, '<< before endl'),
    ('#include <algorithm>\nusing namespace std;\nvoid f(int i) {\n    count += i;\n}', 4, 'declare it first'),
    ('void f(int n) {\n    std::cout << "Hello " n;\n}', 2, 'Put << between'),
    ('double area(double r);\n{\n    return r * r;\n}', 1, "remove this ';'"),
    ('int f(int x) {\n    if (x > 2); {\n        x++;\n    }\n    else x--;\n    return x;\n}', 2, "remove this ';'"),
    ('struct Account {\n    double sum;\n    double get();\n};\ndouble get() { return sum; }', 5, 'Account::get'),
    ('struct C {\n    int get() { return 1; }\n};\nint f(const C& c) { return c.get(); }', 4, 'const after its parameters'),
]
CYTHON = [
    ('def f(int n)\n    return n', 1, "Expected ':'"),
    ('def f(int n):\n    x = 1\n      return x', 3, 'indentation'),
    ('def f(int n):\n    for i in range(n):\n        cdef int j = i\n    return j', 3, 'top of the function'),
    ('def f(double x):\n    return sqrt(x)', 2, 'from libc.math cimport sqrt'),
    ('import numpy as np\ndef f(np.ndarray[np.float64_t, ndim=1] a):\n    return a[0]', 2, 'cimport numpy as np'),
    ('def f(doble x):\n    cdef doble y = x\n    return y', 1, 'doble'),
    ('def f():\n    cdef int n = 1\n    cdef int m = 1.5\n    return n', 3, 'Cannot assign'),
    ('from cython.parallel import prange\ndef f(list xs):\n    cdef int i\n    for i in prange(3, nogil=True):\n        print(xs[i])', 5, 'without the GIL'),
    ('def f(double* x):\n    return x[0]', 1, 'double[::1] x'),
    ('cdef int g(int a, int b): return a + b\ndef f():\n    return g(1)', 3, 'wrong number'),
    ('def f(double[:] a):\n    return a[0, 1]', 2, 'Too many indices'),
    ("def f():\n    print 'hi'", 2, 'print(...)'),
    ('from libc.maths cimport sqrt\ndef f(double x):\n    return sqrt(x) + sqrt(x)', 1, 'not found'),
    ('from libcpp.vector cimport vector\ndef f():\n    cdef vector[int] v\n    return v', 1, '--cplus'),
    ('def f(x):\n    y = (x + 1\n    return y', 2, 'never closed'),
    ('def double f(double x):\n    return x', 1, 'cdef or cpdef'),
    ('def f():\n    int total = 0\n    return total', 2, 'cdef int total'),
    ('def f():\n    return np.zeros(3)', 2, 'import numpy as np'),
    ('def f(double x):\n    return x ^ 2', 2, 'x ** n'),
]
# fmt: on


def check(build, source, line, words, capsys):
    with pytest.raises(CompileError) as caught:
        build(source)
    text, (error,) = capsys.readouterr().err + str(caught.value), caught.value.diagnostics
    assert (error.line, error.source) == (line, source.split("\n")[line - 1]) and words in text
    assert error.source in text and text.count("\n") < 16
    assert set(re.findall(r"line (\d+): warning", text)) <= {str(line)}
    assert not re.search(r"__\w|jit::detail|glue|/usr/|site-packages|_iterator|std::byte", text)
    assert str(ROOT) not in text and os.environ["JITMAGIC_CACHE_DIR"] not in text


@pytest.mark.parametrize(("source", "line", "words"), CPP)
def test_cpp(source, line, words, capsys):
    check(cpp, source, line, words, capsys)


@pytest.mark.parametrize(("source", "line", "words"), CYTHON)
def test_cython(source, line, words, capsys):
    check(cython, source, line, words, capsys)


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("    int x = 1\n    std::cout << x;", 3, "expected ';'"),
        ("    if (true) {\n        std::cout << 1;", 3, "has no '}'"),
        ("    std::cout >> 1;", 3, "Output goes into"),
        (
            "    using namespace std;\n    vector<int> v;\n    v.push_back(1);",
            4,
            "#include <vector>",
        ),
        ("    int a[2] = {};\n    std::sort(a, a + 2);", 4, "#include <algorithm>"),
        ("    return sqrt(2);", 3, "#include <cmath>"),
        (
            "    struct D {\n  std::map<int, int> m;\n  D(std::map<int, int> n) {}\n};",
            4,
            "#include <map>",
        ),
    ],
)
def test_a_program(body, line, words, capsys):
    check(cpp, f"#include <iostream>\nint main() {{\n{body}\n}}", line, words, capsys)


@pytest.mark.parametrize("rest", ["", "\nint main() {}"])
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('const char* label(int n) { return "n = " + n; }', "does not append"),
        ("struct A { int n; A(int n) { n = n; } };", "to itself"),
        ("int f(int n) { if (n > 2); return n; }", "empty body"),
    ],
)
def test_valid_code_that_gives_nonsense_gets_clangs_warning_under_gcc(source, words, rest, capsys):
    for _ in "built", "cached":
        cpp(f"\n{source}{rest}", compiler="gcc")
        assert len(re.findall(f"line 2: warning: .*{words}", capsys.readouterr().err)) == 1


def test_separate_mistakes_are_all_shown():
    with pytest.raises(CompileError) as caught:
        cpp("void f() { cout << 1 << endl; }\nint g(double x) { return x % 2; }")
    assert [error.line for error in caught.value.diagnostics] == [1, 1, 2]


def test_import_in_place_of_cimport(kernel):
    error = kernel.run("%%cythonjit\nfrom libc.math import sqrt", fails=True).error
    assert "write cimport" in error and str(ROOT) not in error


def test_a_refused_call_shows_no_frame_of_ours(kernel):
    kernel.run("/* two\nlines */\n%%cppjit\nint add(int a, int b) { return a + b; }")
    error = kernel.run("add(1, 2.5)", fails=True).error
    assert "TypeError" in error and str(ROOT) not in error


def test_a_warning_in_verbatim_c_is_shown(capsys):
    cython('cdef extern from *:\n    """\n    #warning look here\n    """')
    assert re.search("line 3: warning: .*look here", capsys.readouterr().err)


@pytest.mark.extra
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the warnings come with AVX-512")
def test_a_librarys_warnings_are_not_blamed_on_the_cell():
    source = "#include <Eigen/Dense>\nEigen::VectorXd f(const Eigen::VectorXd& v) { return v.array().exp(); }"
    notebook("a.ipynb", f"%%cppjit -c=-mavx512f -c=-mavx512dq -c=-mfma\n{source}")
    done = cli("warm", "a.ipynb")  # it runs nothing, so any CPU will do
    assert "warning" not in done.stdout + done.stderr
