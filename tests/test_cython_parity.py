"""The same cell under %%cython and %%cythonjit gives the same names and the same output."""

import pytest
from helpers import Kernel, write

CELLS = {
    "arithmetic": ("", "def f(int a, int b): return a + b, a // b, a % b\nprint(f(2**31 - 1, -7), f(2**31 - 1, 1))", "f(1, 2)"),
    "all": ("-n chosen", "__all__ = ['_a']\n_a = b = 1\nprint(__name__)", "_a"),
    "python 2": ("-2", "print 7 / 2", "0"),
    "directives": ("-3 -f", "# cython: cdivision=True\ndef f(int a): return a // 2", "f(-3)"),
    "arrays": ("-c=-O3 -c-Wno-cpp", """import numpy as np
cimport numpy as cnp
ctypedef fused number:
    float
    long
def old(cnp.ndarray[cnp.float64_t, ndim=2] a): return a[1, 0]
def twice(number[::1] v): return np.asarray(v) * 2""", "old(np.eye(2)), twice(np.ones(2, 'f4')), twice(np.arange(2))"),
    "classes": ("", """from dataclasses import dataclass
cdef class Counter:
    cdef readonly int n
    cpdef int bump(self):
        self.n += 1
        return self.n
class Twice(Counter):
    def bump(self): return 2 * Counter.bump(self)
@dataclass
class Pair:
    a: int
cpdef enum Level:
    low, high
def squares(n): yield from (i * i for i in range(n))""", "Twice().bump(), Pair(1), Level.high.value, list(squares(3))"),
    "c++": ("-+", """from libcpp.map cimport map
from libcpp.string cimport string
def tally(words):
    cdef map[string, int] m
    for w in words: m[w] += 1
    return m""", "tally([b'a', b'b', b'a'])"),
    "pure": ("", """import cython
@cython.cfunc
def helper(x: cython.int) -> cython.int: return x + 1
def f(): return helper(1), cython.compiled""", "f()"),
    "prange": ("--compile-args=-fopenmp --link-args=-fopenmp", """from cython.parallel import prange
def f(int n):
    cdef int i, s = 0
    for i in prange(n, nogil=True): s += i
    return s""", "f(100)"),
    "sources": ("-Iinc -S inc/half.c --lib=m", """# distutils: define_macros = BY=2 UNUSED
cdef extern from "half.h":
    double half(double)
def f(x): return half(x)""", "f(9)"),
    "blas": ("", """from scipy.linalg.cython_blas cimport dnrm2
def norm():
    cdef double v[2]
    cdef int n = 2, step = 1
    v[0], v[1] = 3, 4
    return dnrm2(&n, v, &step)""", "norm()"),
}  # fmt: skip


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parity")
    write(folder / "inc/half.h", "double half(double);")
    write(
        folder / "inc/half.c", "#include <math.h>\ndouble half(double x) { return sqrt(x) / BY; }"
    )
    with Kernel(folder) as kernel:
        kernel.run("%load_ext Cython")
        yield kernel


@pytest.mark.parametrize("name", CELLS)
def test_same_names_and_output(both, name):
    flags, source, probe = CELLS[name]
    seen = []
    for magic in "cython", "cythonjit":
        both.run("%reset -f")
        printed = both.run(f"%%{magic} {flags}\n{source}").out
        names = both.value("sorted(n for n in globals() if n[0] != '_' and n != 'chosen')")
        seen.append((printed, names, both.run(f"print({probe})").out))
    assert seen[0] == seen[1]
