"""A bad index raises, and a good one gives what it gives unchecked."""

import itertools

import numpy as np
import pytest
from helpers import cpp, write

from jitmagic import CompileError, ProgramError

CONTAINERS = {
    "vector": "std::vector<int> c(3);",
    "bits": "std::vector<bool> c(3);",
    "deque": "std::deque<int> c(3);",
    "fixed": "std::array<int, 3> c{};",
    "span": "int a[3] = {}; std::span<int> c(a);",
    "view": r'std::string_view c("\0\0\0", 3);',
    "array": "auto c = jit::zeros<int>(3);",
    "builtin": "int c[3] = {};",
    "row": "static int m[2][3]; auto& c = m[1];",
    "variable": "volatile int n = 3; int c[n]; c[2] = 0;",
}


@pytest.fixture(scope="module")
def cell():
    lines = [f"int {n}(long i) {{ Tidy t; {c} return c[i]; }}" for n, c in CONTAINERS.items()]
    rest = """
        char text(long i) { return std::string("abc")[i] + 1; }
        double grid(int i, int j) { return jit::zeros<double>(2, 3)(i, j); }
        void add(std::vector<double>& o, std::span<const int> code) {
            for (size_t i = 0; i < code.size(); i++) o[code[i]] += 1;
        }
        template <class T> T pick(std::vector<T> v, int i) { T two[2] = {v[i]}; return two[i]; }
        template <int N> struct Row { int a[N] = {}; int at(int i) { return a[i]; } };
        int sealed(int i) noexcept { return std::vector<int>(1)[i]; }
        int caught(int i) { try { return vector(i); } catch (const std::out_of_range&) { return -1; } }
        long ends(int n) { std::vector<int> v(2); int a[2]; return (&v[n] - &v[0]) + (&a[n] - a); }
        static void flip(int* a, int* b) { std::swap(*a, *b); }
        void flips(std::vector<int> v, int i) { flip(&v[i], &v[i + 1]); }
        long rows() { int a[2][2]; return &a[2][0] - &a[0][0]; }
        constexpr int TABLE[] = {1, 2};
        constexpr int entry(int i) { return TABLE[i] + std::array{1, 2}[i]; }
        static_assert(entry(1) == 4);
        #define NAME(x) #x
        std::string named(int i) { int a[1] = {}; return NAME(a[i]) + std::string(a[i], '!'); }
    """
    return cpp("\n".join(["int tidied = 0; struct Tidy { ~Tidy() { tidied++; } };", *lines, rest]))


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_bad_index_raises_with_its_line_and_destructors_run(cell, name):
    cell.tidied, line = 0, list(CONTAINERS).index(name) + 2
    assert getattr(cell, name)(2) == 0
    for index in 3, -1:
        problem = f"index {index} is out of range for size 3\nat line {line}: int {name}"
        with pytest.raises(IndexError, match=problem):
            getattr(cell, name)(index)
    assert cell.tidied == 3


def test_strings_axes_and_codes(cell):
    assert cell.text(3) == "\1"
    totals = [0.0, 0.0]
    for call, problem in {
        lambda: cell.text(4): "index 4 is out of range for size 3",
        lambda: cell.grid(0, 3): "index 3 is out of range for axis 1 with size 3",
        lambda: cell.grid(2, 0): "index 2 is out of range for axis 0 with size 2",
        lambda: cell.add(totals, [0, -1]): r"index -1 .*\n.*o\[code\[i\]\]",
        lambda: cell.pick([1], 1): "size 1",
        lambda: cell.pick([1, 2, 3], 2): "size 2",
        lambda: cell.Row[4]().at(4): "size 4",
        lambda: cell.sealed(1): "index 1 .*\n.*noexcept",
        lambda: cell.flips([1, 2], 1): "index 2",
        lambda: cell.ends(3): "index 3",
    }.items():
        with pytest.raises(IndexError, match=problem):
            call()
    assert totals == [0, 0]


def test_valid_code_means_what_it_did(cell):
    assert (cell.caught(5), cell.ends(2), cell.entry(0), cell.named(0)) == (-1, 4, 2, "a[i]")
    assert cell.rows() == 4


def test_macros_headers_sources_and_included_cells():
    write("table.h", "inline int in_header(int i) { static int t[2]; return t[i]++; }\n")
    write("other.cpp", "#include <vector>\nint in_source(int i) { return std::vector<int>(2)[i]; }")
    cpp("int in_cell(int i) { int t[2] = {}; return t[i]; }", name="indexed")
    cell = cpp(
        """
        #include "table.h"
        #include "indexed.h"
        #define AT(i) table[i]
        int in_source(int), table[2];
        int f(int way, int i) {
            return way == 0 ? AT(i) : way == 1 ? in_header(i) : way == 2 ? in_source(i) : in_cell(i);
        }""",
        src="other.cpp",
    )
    for way, place in enumerate(["line 7", "table.h, line 1", "other.cpp, line 2", "indexed.h"]):
        assert cell.f(way, 1) == 0
        with pytest.raises(IndexError, match=f"index -2 is out of range .*\nat {place}"):
            cell.f(way, -2)


def test_unchecked():
    source = "int f(int i) { std::vector<int> v{1, 2}; v.pop_back(); return v[i]; }"
    assert cpp(source, unchecked=True).f(1) == 2


LOOPS = [
    "for (long i = a; i < b; i++) y[i] += x[i + 1] - x[i - 1];",
    "for (int i = a; i <= b; i += 2) { long k = 2 * i - a; y[k] = x[b - i]; }",
    "for (int i = b; i >= a; --i) if (i > 0) y[i] = y[i - 1];",
    "for (size_t i = b; i >= 0; i--) { y[i] += 1; if (a > 0 && i == 0) break; }",
    "for (long i = a; i < b; i++) for (int k = 0; k < 2; k++) y[i * k] += x[k - i + 3];",
    "long i; for (i = a; i < b; i++) { y[i] += 1; i += i == 2; } y[0] += i;",
    "for (long i = 0; i < b; i++) { y[i] += 1; if (i == 1) b += a; }",
    "for (long i = 0; i < b; i++) { y[i + a] += 1; long& same = a; same++; }",
    "for (long i = 0; i < b; i++) y[i * (4 - i) + a] += 1;",
    "std::vector<double> v(6); for (long i = a; i < b; i++) { y[0] += v[i]; v.pop_back(); }",
    "std::vector<std::vector<int>> m{{1}, {1, 2, 3}}; for (int j = 0; j < b; j++) y[0] += m[a][j];",
    "double t[4] = {}; if (a) for (long i = a; i < b; i++) y[0] += ++t[i]; else y[1] = 5;",
    "for (long i = 0; i < b; i++) if (a) y[i + 4 / a] += 1;",
    "\n#pragma GCC unroll 2\nfor (long i = a; i < b; i++) // all\n y[i] = x[i] + __LINE__;",
]


def test_a_loop_that_is_tested_beforehand_acts_as_one_that_is_not():
    head = "(jit::array<const double> x, jit::array<double> y, long a, long b)"
    source = "\n".join(f"void f{n}{head} {{ {loop} }}" for n, loop in enumerate(LOOPS))
    hoisted, in_place = cpp(source), cpp(source, debug=True)

    def outcome(cell, name, a, b):
        y = np.arange(6.0)
        try:
            return getattr(cell, name)(np.arange(6.0) ** 2, y, a, b), list(y)
        except IndexError as error:
            return str(error), list(y)

    for n in range(len(LOOPS)):
        cases = list(itertools.product([f"f{n}"], range(-1, 4), range(-1, 8)))
        expected = [outcome(in_place, *case) for case in cases]
        assert [outcome(hoisted, *case) for case in cases] == expected, LOOPS[n]
        assert len({bool(error) for error, _ in expected}) == 2


def test_messages_are_about_the_text_as_written(capsys):
    loop = "template <class T> void f(jit::array<T> x, int n) { for (int i = 0; i < n; i++) {%s} }"
    cpp(loop % "x[i] = 1; int idle;" + "\nvoid g() { f(jit::zeros<int>(1), 1); }")
    warnings = capsys.readouterr().err
    assert warnings.count("unused variable") == 1 and f"| {' ' * 95}^~~~" in warnings
    with pytest.raises(CompileError, match="1 error") as caught:
        cpp(loop % "x[i].size();" + "\nvoid g() { f(jit::zeros<int>(1), 1); }")
    assert "jit::detail::_" not in str(caught.value)


@pytest.mark.parametrize("std", ["c++11", "c++20"])
@pytest.mark.parametrize("declaration", ["std::vector<int> v(6);", "int v[6];"])
def test_programs(declaration, std, capsys):
    source = f"""\
        #include <cstdio>
        #include <vector>
        struct Tidy {{ ~Tidy() {{ std::puts("tidied"); }} }};
        int main(int n, char**) {{
            Tidy tidy; {declaration}
            for (int i = 0; i <= 5 + n; i++) v[i] = i;
            return v[0];
        }}"""
    with pytest.raises(ProgramError, match="index 6 is out of range for .*\nat line 6: for"):
        cpp(source, std=std)
    assert "tidied" in capsys.readouterr().out


def test_the_end_of_an_empty_container():
    uses = [
        "std::vector<int> c(n); c.pop_back(); return c.size();",
        "std::vector<bool> c(n); return c.back();",
        "std::string c(n, 0); c.pop_back(); return c.size();",
        "std::stack<int> c{std::deque<int>(n)}; return c.top();",
        "std::queue<int> c{std::deque<int>(n)}; return c.front();",
        "std::queue<int> c{std::deque<int>(n)}; c.pop(); return c.size();",
    ]
    cell = cpp("\n".join(f"int f{n}(int n) {{ {use} }}" for n, use in enumerate(uses)))
    for n in range(len(uses)):
        assert getattr(cell, f"f{n}")(1) == 0
        with pytest.raises(IndexError, match=rf"(?s)of an empty container.*line {n + 1}\b"):
            getattr(cell, f"f{n}")(0)
