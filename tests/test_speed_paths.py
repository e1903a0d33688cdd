"""What makes edits and calls quick must change no answer. Nothing here is timed."""

import math
import platform

import numpy as np
import pytest
from helpers import IS_GCC, cpp, cython, write

from jitmagic import CompileError
from jitmagic.builder import background


def tier(module):
    return module.__jit_load__.product.built.glue.tier


@pytest.mark.parametrize("header", ["iostream", "random", "fstream", "bits/stdc++.h"])
def test_an_unused_header_costs_no_prelude(header):
    cell = cpp(
        f"#include <{header}>\nusing namespace std;\ndouble f(double x) {{ return sqrt(x); }}"
    )
    assert cell.f(4) == 2 and tier(cell) == "numbers"


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("#include <algorithm>\nusing namespace std; int max(int, int) { return 0; }\nauto f() { return max(1.5, 2.5); }", 2.5),
        ('#include <string>\nusing namespace std; static int to_string(double) { return 0; }\nauto f() { return to_string(3); }', "3"),
        ("#include <numeric>\n#ifdef __cpp_lib_gcd_lcm\nint f() { return 1; }\n#endif", 1),
        ("#include <iostream>\ntemplate <class T> concept P = requires(std::ostream& o, T x) { o << x; };\nbool f() { return P<int>; }", True),
        ("#include <sstream>\nusing namespace std; bool f() { return is_convertible_v<stringstream*, ostream*>; }", True),
        ("#include <cfenv>\nint f() { return FE_TONEAREST + 7; }", 7),
        ('const char* f() { return R"(\n#include <map>\n)"; }\n#include <map>', "\n#include <map>\n"),
        ('using namespace std::string_literals; long f() { return (std::to_wstring(12) + L"a"s).size(); }', 3),
    ],
)  # fmt: skip
def test_a_header_that_matters_is_kept(source, answer):
    assert cpp(source).f() == answer


def test_a_misspelled_header_is_an_error():
    with pytest.raises(CompileError, match="iostraem"):
        cpp("#include <iostraem>\nint f() { return 1; }")


def test_a_template_remembers_each_kind_of_argument():
    cell = cpp("""
        struct P {};
        template <class T> int size(T) { return sizeof(T); }
        template <class T, int N> int kind(jit::array<T, N> a) { return a.size() * 0 + sizeof(T) * 100 + N * 10 + std::is_const_v<T>; }""")
    fixed = np.ones(2)
    fixed.flags.writeable = False
    for _ in range(3):
        assert [cell.size(x) for x in (True, 1.0, np.float32(1), cell.P(), 1j)] == [1, 8, 4, 1, 16]
        arrays = np.ones(2), fixed, np.ones(2, "f4"), np.ones((2, 2))
        assert list(map(cell.kind, arrays)) == [810, 811, 410, 820]


def test_a_const_slice_never_misses_a_write():
    cell = cpp("""struct S {
        jit::array<double> u;
        double write(jit::array<const double> e) { u[0] = 7; return e[0]; }
        double read(jit::array<const double> e) { return e[1]; }
    };""")
    a = np.arange(4.0)
    assert cell.S(a).read(a[::2]) == 2
    with pytest.raises(ValueError, match="also wrote to the original"):
        cell.S(a).write(a[::2])


VALUES = np.array([*np.linspace(0.1, 30, 61), math.nan, math.inf, 0.0])


def expected(x):
    return np.exp(-x) * (2 + np.sin(x) * np.cos(x)) + np.log(x + 2) + x**1.3


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_fast_math_uses_vector_functions_and_keeps_nan():
    formula = "exp(-x) * (2 + sin(x) * cos(x)) + log(x + 2) + pow(x, 1.3)"
    ours = cpp(f"""void loop(jit::array<double> a) {{ for (double& x : a) x = {formula}; }}
        double one(double x) {{ return {formula}; }}""", fast_math=True)  # fmt: skip
    theirs = cython(f"""
        # cython: boundscheck=False, wraparound=False
        from libc.math cimport exp, sin, cos, log, pow
        def loop(double[::1] a):
            cdef double x
            for i in range(a.shape[0]):
                x = a[i]
                a[i] = {formula}""".lstrip("\n"), fast_math=True)  # fmt: skip
    np.testing.assert_allclose(ours.one(VALUES), expected(VALUES), rtol=1e-14)
    for cell in ours, theirs:
        cell.loop(x := VALUES.copy())
        np.testing.assert_allclose(x, expected(VALUES), rtol=1e-14)
        if platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc":
            assert b"_ZGV" in cell.__jit_load__.product.entry.read("cell.so")
    assert not IS_GCC or cpp("constexpr double c = std::cos(0.0);", fast_math=True).c == 1


def test_cimports_that_were_read_ahead_serve_only_the_same_files():
    source = "cimport numpy as np\nfrom libc.math cimport sqrt\ndef f(np.ndarray[double] a): return sqrt(a[%d])"
    assert [cython(source % n).f(np.array([4.0, 9.0, 16.0])) for n in range(3)] == [2, 3, 4]
    write("libc/__init__.pxd", "")
    write("libc/math.pxd", "cdef inline double sqrt(double x): return -x")
    assert cython(source % 0).f(np.array([4.0])) == -4


def test_the_shared_module_has_each_helper_that_a_cell_leaves_out():
    cython("x = 0")
    background.wait()
    cell = cython("""
        cimport numpy as np
        def f(int a, long b, unsigned c, size_t d, long long e, double[:] m, np.ndarray[double] g):
            return a + b + c + d + e + m[0] + g[0]""")
    assert cell.__jit_load__.product.built.shares_support
    assert cell.f(*map(np.int8, range(5)), np.ones(1), np.ones(1)) == 12
    with pytest.raises(
        ValueError, match="Buffer dtype mismatch, expected 'double' but got 'float'"
    ):
        cell.f(1, 1, 1, 1, 1, np.ones(1), np.ones(1, "f4"))


@pytest.mark.parametrize("cplus", [False, True])
def test_a_cython_ufunc_takes_any_strides(cplus):
    cell = cython("""
        import cython
        @cython.ufunc
        cdef (double, int) pair(cython.floating x, short k) noexcept nogil: return x * k, k + 1
        @cython.ufunc
        cdef double add(double a, double b) noexcept: return a + b
        @cython.ufunc
        cdef object boxed(object x): return [x]""", cplus=cplus)  # fmt: skip
    x, k = np.arange(99, dtype="f4"), np.arange(99, dtype="i2")
    for a, b in (x, k), (x[::2], k[::2]), (x.astype("f8"), k[3]):
        np.testing.assert_array_equal(cell.pair(a, b), [a * b, b + 1 + 0 * a])
    np.testing.assert_array_equal(cell.add.accumulate(np.ones(99)), np.arange(1, 100))
    assert list(cell.boxed(np.array([1, "a"], object))) == [[1], ["a"]]
