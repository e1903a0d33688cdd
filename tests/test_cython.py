import cProfile
import pstats
import traceback

import numpy as np
import pytest
from helpers import IS_GCC, compiled, cpp, cython, python, write

from jitmagic import CompileError, JitError


def test_an_unchanged_cell_runs_again_from_the_start(capsys):
    source = "print('ran')\ncdef int n = 0\ndef bump():\n    global n\n    n += 1\n    return n"
    first, second = cython(source), cython(source)
    assert (first.bump(), first.bump(), second.bump(), compiled(second)) == (1, 2, 1, False)
    assert capsys.readouterr().out == "ran\nran\n"


def test_an_edited_named_cell_gives_the_new_code():
    for value in 1, 2:
        assert cython(f"K = {value}", name="named_cython").__name__ == "named_cython"
        assert value == __import__("named_cython").K


def test_memoryviews_use_the_shared_module_and_pass_between_cells():
    maker = cython(
        "import numpy as np\ndef make():\n    cdef double[:] v = np.ones(3)\n    return v[1:]"
    )
    taker = cython("def count(double[:] v, f):\n    return v.shape[0] + f().shape[0]")
    assert taker.count(maker.make(), maker.make) == 4
    assert type(maker.make()).__module__ == "_jitmagic_cython_shared"


def test_a_cython_macro_keeps_a_cell_off_the_shared_module():
    cell = cython("def f(): return 1", define="CYTHON_ATOMICS=0")
    assert (cell.f(), cell.__jit_load__.product.built.shares_support) == (1, False)


def test_an_error_has_its_line_and_caret():
    with pytest.raises(CompileError) as caught:
        cython("def f():\n    return radious")
    assert "line 2: undeclared name not builtin: radious" in str(caught.value)
    assert "    2 |     return radious\n      |            ^~~~~~~" in str(caught.value)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('x = 1\ncdef extern from "nowhere.h":\n    int g()', "line 2: .*nowhere.h"),
        ("cdef extern from *:\n    int NOPE\ndef f():\n    return NOPE", "line 4: .*NOPE"),
        (
            "cdef extern int absent(int)\ndef f(): return absent(1)",
            "'absent' is used but not defined",
        ),
        ("cimport nowhere", "line 1: 'nowhere.pxd' not found"),
        ("x = \u201chi\u201d", "U.201C"),
        ("# distutils: libaries = m", "did you mean 'libraries'"),
    ],
)
def test_failures_raise(source, expected):
    with pytest.raises(JitError, match=expected):
        cython(source)


def test_warnings_show_on_hits_too(capsys):
    for _ in range(2):
        cython(
            "cdef int f(int x) nogil:\n    return x\ncdef void g() nogil:\n    pass\ndef h():\n    with nogil:\n        g()"
        )
        assert "performance hint" in capsys.readouterr().err


def test_a_traceback_shows_the_cells_line():
    cell = cython("def f(int n):\n    return 1 // n  # here")
    with pytest.raises(ZeroDivisionError) as caught:
        cell.f(0)
    assert "return 1 // n  # here" in "".join(traceback.format_exception(caught.value))


def test_an_error_at_the_top_level_is_raised_as_itself():
    with pytest.raises(KeyError):
        cython("{}['a']")


def test_prange_gets_threads_with_no_flags():
    cell = cython("""
        from cython.parallel cimport prange, threadid
        def ids(long[:] out):
            cdef int i
            for i in prange(2, nogil=True, num_threads=2, schedule="static"):
                out[i] = threadid()
    """)
    out = np.zeros(2, np.int64)
    cell.ids(out)
    assert out.tolist() == [0, 1]


def test_local_declarations_are_tracked_and_their_distutils_lines_count():
    write("lib/twice.cpp", "int twice(int n) { return 2 * n; }")
    write("lib/twice.h", "int twice(int n);")
    write("lib/decl.pxd", """
        # distutils: language = c++
        # distutils: sources = lib/twice.cpp
        cdef extern from "twice.h":
            int twice(int)
        include "deep.pxi"
    """)  # fmt: skip
    source = "from decl cimport twice, base\ndef f(): return twice(base())"
    for base in 1, 2:
        write("lib/deep.pxi", f"cdef inline int base(): return {base}")
        assert cython(source, include="lib").f() == 2 * base
    assert not compiled(cython(source, include="lib"))
    write("decl.pxd", "cdef inline int base(): return 7\ncdef inline int twice(int n): return n")
    assert cython(source, include="lib").f() == 7


def test_a_named_cpp_cell_is_a_header():
    cpp("double spread(std::vector<double> v) { return v.back() - v[0]; }", name="spreads")
    cell = cython("""
        from libcpp.vector cimport vector
        cdef extern from "spreads.h":
            double spread(vector[double])
        def f(v): return spread(v)
    """)
    assert cell.f([1, 4]) == 3


def test_debug_turns_checks_on():
    assert cython("def f(int n): return n + n").f(2**31 - 1) == -2
    cell = cython(
        "def f(int n): return n + n\ncdef class A:\n  cdef int x\ndef g(A a): return a.x",
        debug=True,
    )
    with pytest.raises(OverflowError):
        cell.f(2**31 - 1)
    with pytest.raises(AttributeError):
        cell.g(None)


def test_profile():
    cell = cython("def measured(n):\n    total = n + 1\n    return total", profile=True)
    with cProfile.Profile() as profile:
        cell.measured(1)
    assert "measured" in pstats.Stats(profile).get_stats_profile().func_profiles


@pytest.mark.skipif(not IS_GCC, reason="Clang needs llvm-profdata")
def test_pgo_trains_once_and_is_cached(capsys):
    source = "def f(int n): return n + 1\nprint('_pgo_' in __name__, f(1))"
    cython(source, pgo=True, force=True, compile_args="-Werror=missing-profile")
    assert not compiled(cython(source, pgo=True, compile_args="-Werror=missing-profile"))
    assert capsys.readouterr().out == "True 2\nFalse 2\nFalse 2\n"


def test_a_hit_imports_no_compiler_and_starts_no_process():
    code = """
        import sys, jitmagic
        started = []
        sys.addaudithook(lambda event, args: event == "subprocess.Popen" and started.append(args))
        assert jitmagic.compile_cython("def f(): return 1").f() == 1
        assert jitmagic.compile_cpp("int f() { return 1; }").f() == 1
        print(started, {"Cython", "clang", "ipywidgets", "IPython", "numpy"} & {*sys.modules})
    """
    python(code)
    assert python(code).stdout == "[] set()\n"


def test_a_named_cell_implements_its_pxd():
    source = "third = 1 / 3\ndef get(): return third\ncdef int twice(int n): return 2 * n"
    assert cython(source, name="with_pxd").get() == 1 / 3
    write("with_pxd.pxd", "cdef float third\ncdef int twice(int n)")
    assert cython(source, name="with_pxd").get() == float(np.float32(1 / 3))
    assert cython("from with_pxd cimport twice\nfour = twice(2)").four == 4


def test_a_forgotten_cplus_is_named():
    with pytest.raises(CompileError, match="add --cplus"):
        cython("from libcpp.vector cimport vector\ncdef vector[int] v")


def test_top_level_code_raises_without_our_frames(kernel):
    error = kernel.run("%%cythonjit\nraise ValueError('top')", fails=True).error
    assert "raise ValueError('top')" in error and "importlib" not in error


def test_the_encoding_of_c_strings():
    source = "# cython: c_string_type=unicode, c_string_encoding=utf8\ndef f(char* s): return s"
    assert cython(source).f("é") == "é"
