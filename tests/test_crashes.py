"""Crashes and the stop button, in a real kernel."""

import time

import pytest
from helpers import Kernel, python

CRASHES = r"""
int null() { int* volatile p = nullptr; return *p; }
int wild() { return *(volatile int*)0x7000dead0000; }
int divide(int n = 0) { return 7 / n; }
int recurse(int n = 0) { volatile int keep[9] = {n}; return recurse(n + 1) + keep[0]; }
int fall_off(int n = 0) { if (n) return 1; }
void asserts(int n = 0) { assert(n > 0); }
void aborts() { abort(); }
void exits() { exit(3); }
void throws_through() noexcept { std::vector<int>().at(1); }
int overrun(int n = 2000) { volatile int few[4], *p = few; while (n--) *p++ = 1; return few[0]; }
int fine() { return 42; }
"""
CAUSES = {
    "null": "null pointer", "wild": "invalid memory", "divide": "division by zero",
    "recurse": "stack overflow", "fall_off": "no return", "asserts": "assert(n > 0) failed",
    "overrun": "past the end of a local array",
    "aborts": "abort()", "exits": "exit(3)", "throws_through": "exception was thrown",
}  # fmt: skip
LOOPS = r"""%%cppjit
#include <unistd.h>
struct Tidy { ~Tidy() { puts("tidied"); } };
void spin() { puts("go"); for (long n = 1; n; n |= 1) {} }
void allocate() { puts("go"); for (;;) { void* volatile p = malloc(64); free(p); } }
void doze() { puts("go"); for (;;) sleep(5); }
void polite() { Tidy tidy; puts("go"); for (;;) jit::check_interrupt(); }
"""
PARALLEL = r"""%%cppjit
void polite_threads() {
    puts("go");
    #pragma omp parallel num_threads(2)
    while (!jit::interrupted()) {}
}
void stubborn() {
    puts("go");
    #pragma omp parallel num_threads(2)
    for (double start = omp_get_wtime(); omp_get_wtime() < start + 2.5;) {}
}
long reduce(long n) {
    long sum = 0;
    #pragma omp parallel for reduction(+ : sum) num_threads(2)
    for (long i = 0; i < n; i++) sum += i;
    return sum;
}
int crash_after() { return reduce(5) + *(volatile int*)8; }
"""


@pytest.fixture(scope="module", autouse=True)
def cells(kernel):
    for cell in f"%%cppjit{CRASHES}", LOOPS, PARALLEL, "import jitmagic":
        kernel.run(cell)


@pytest.mark.parametrize("name", CAUSES)
def test_the_kernel_survives_a_hundred_times(kernel, name):
    kernel.run(f"for _ in range(100):\n try: {name}()\n except jitmagic.CrashError: pass")
    error = kernel.run(f"{name}()", fails=True).error
    assert error.startswith(f"CrashError: {name}() crashed: ") and CAUSES[name] in error
    damages = name in ("null", "wild", "recurse", "overrun")
    assert ("restart" in error and "--debug" in error) == damages
    assert kernel.value("fine()") == 42


def test_a_crash_on_another_python_thread(kernel):
    kernel.run("from concurrent.futures import ThreadPoolExecutor as Pool")
    assert "stack overflow" in kernel.value("str(Pool().submit(recurse).exception())")


def test_debug_gives_the_line(kernel):
    kernel.run("""%%cppjit --debug
double in_array(int i) { return jit::zeros<double>(2, 3)(1, i); }
int in_vector(int i) { std::vector<int> v(2);
    return v[i]; }
int through(int* p) { return *p; }
int overflow(int n) { return n + 1; }""")
    for call, expected in {
        "in_array(3)": "index 3 is out of range for axis 1 with size 3\nat line 2",
        "in_vector(2)": "at line 4: return v[i]; }",
        "through(None)": "at line 5",
        "overflow(2**31 - 1)": "signed addition overflowed\nat line 6",
    }.items():
        assert expected in kernel.run(call, fails=True).error


@pytest.mark.parametrize("name", ["spin", "allocate", "doze", "polite", "polite_threads"])
def test_the_stop_button(kernel, name):
    result = kernel.run(
        f"{name}(); print('went on')", fails=True, interrupt_when=lambda so_far: so_far.out
    )
    assert "KeyboardInterrupt" in result.error and "went on" not in result.out
    assert ("tidied" in result.out) == (name == "polite")
    assert kernel.value("[fine(), reduce(1000)]") == [42, 499500]


def test_an_openmp_region_is_never_left_by_force(kernel):
    result = kernel.run("stubborn()", fails=True, interrupt_when=lambda so_far: so_far.out)
    assert "Cannot stop yet" in result.err and "KeyboardInterrupt" in result.error
    kernel.run("crash_after()", fails=True)
    assert kernel.value("reduce(1000)") == 499500


@pytest.mark.parametrize(
    ("cell", "place"),
    [
        (
            "%%cppjit\nvoid f() {\n#pragma omp parallel num_threads(1)\n*(volatile int*)8 = 1;\n}",
            "OpenMP region",
        ),
        ("%%cppjit\nvoid f() { void* volatile p = malloc(9); free(p); free(p); }", "allocator"),
        (
            "%%cppjit\nvoid f() { volatile int a[1], *volatile p = a; for (auto q = p;;) *q++ = 1; }",
            "Python's own stack",
        ),
        ("%%cythonjit\ndef f():\n    cdef int* p = <int*>8\n    return p[0]", "Cython code"),
    ],
)
def test_an_unsafe_crash_leaves_a_note(tmp_path, empty_cache, cell, place):
    with Kernel(tmp_path / "work") as kernel:
        kernel.run(cell)
        with pytest.raises(ChildProcessError):
            kernel.run("f()")
    time.sleep(0.1)
    with Kernel(tmp_path / "work") as kernel:
        assert place in kernel.loading.err
        assert kernel.run("%reload_ext jitmagic").err == ""


def test_a_fault_elsewhere_goes_to_the_earlier_handler():
    done = python(
        "import ctypes, faulthandler, jitmagic; faulthandler.enable()\n"
        "jitmagic.compile_cpp('int f() { return 1; }').f(); ctypes.string_at(8)",
        check=False,
    )
    assert done.returncode == -11 and "Fatal Python error: Segmentation fault" in done.stderr
