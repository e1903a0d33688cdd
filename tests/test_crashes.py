"""Crashes and the stop button, in a real kernel."""

import random
import time

import psutil
import pytest
from helpers import SLOW, Kernel, command, python, unique, write

CRASHES = r"""%%cppjit
static int read(int* p) { return *p / 3.0; }
int null() { int* volatile p = nullptr; return read(p) + 1; }
int wild() { return *(volatile int*)0x7000dead0000; }
int divide(int n = 0) { return 7 / n; }
int recurse(int n = 0) { volatile int keep[9] = {n}; return recurse(n + 1) + keep[0]; }
int fall_off(int n = 0) { if (n) return 1; }
void asserts(int n = 0) { assert(n > 0); }
void aborts() { abort(); }
void exits() { exit(3); }
void throws_through() noexcept { std::vector<int>().at(1); }
int overrun(int n = 2000) { volatile int few[4], *p = few; while (n--) *p++ = 1; return few[0]; }
void twice() { int* volatile p = new int; delete p; delete p; }
void twice_large() { int* volatile p = new int[999999]; delete[] p; delete[] p; }
void local() { int x, *volatile p = &x; free(p); }
"""
THREADS = r"""%%cppjit
#include <condition_variable>
#include <future>
#include <thread>
static std::mutex lock;
static volatile bool goes_on = true;
static long work(int mode) { if (mode) puts("go"); if (mode == 2) *(volatile int*)8 = 1; while (mode && goes_on) {} return 1; }
long locked(int mode = 1) { std::lock_guard guard(lock); return work(mode); }
long in_static(int mode = 1) { static long t = (work(mode), throw 0, 0); return t; }
long threaded(int mode = 1) {
    long sums[2] = {};
    std::thread a([&] { sums[0] = locked(mode); }), b([&] { sums[1] = work(mode % 2); });
    a.join(), b.join();
    return sums[0] + sums[1];
}
long later(int mode = 1) { return std::async(std::launch::async, work, mode).get(); }
void waits() { static std::condition_variable never; std::unique_lock held(lock); puts("go"); for (;;) never.wait(held); }
void sleeps() { puts("go"); std::this_thread::sleep_for(std::chrono::seconds(20)); puts("went on"); }
void thread_throws() { std::thread([] { throw std::invalid_argument("from a thread"); }).join(); }
void in_the_background() { std::thread([] { std::this_thread::sleep_for(std::chrono::milliseconds(200)); work(2); }).detach(); }
"""
LOOPS = r"""%%cppjit
#include <unistd.h>
struct Tidy { ~Tidy() { puts("tidied"); } };
void spin() { puts("go"); for (long n = 1; n; n |= 1) {} }
void allocate() { puts("go"); for (;;) { void* volatile p = malloc(64); free(p); } }
void doze() { puts("go"); sleep(20); puts("went on"); }
void shifting() { std::vector<char> v(1 << 26); puts("go"); for (;;) v.erase(v.begin()); }
double endless(double x) { puts("go"); for (;;) {} return x; }
template <class T> T generic(T x) { return endless(x); }
void polite() { Tidy tidy; puts("go"); for (;;) jit::check_interrupt(); }
"""
# Each is right for 1000, goes on for 10**12, and fails in the way that `how` names for -1.
PARALLEL = r"""%%cppjit
#define EACH for (long i = 0; i < (n < 0 ? 1000 : n); i++)
static std::function<void()> hook;
void set_hook(std::function<void()> f) { hook = f; }
static long step(long i, long n, int how) {
    if (i == 0 && n > 1000) puts("go");
    if (n < 0 && i == 700) {
        if (how == 1) throw std::domain_error("in a region");
        if (how == 2) return std::vector<int>(1)[i];
        if (how == 3) hook();
        return *(volatile int*)8;
    }
    volatile long seen = i;
    return seen;
}
long reduce(long n, int how = 0) { long s = 0;
    #pragma omp parallel for reduction(+ : s) num_threads(3)
    EACH s += step(i, n, how);
    return s; }
long dynamic(long n, int how = 0) { long s = 0;
    #pragma omp parallel for reduction(+ : s) schedule(dynamic, 3) num_threads(3)
    EACH s += step(i, n, how);
    return s; }
long critical(long n, int how = 0) { long s = 0;
    #pragma omp parallel for schedule(guided) num_threads(3)
    EACH {
        #pragma omp critical
        s += step(i, n, how);
    }
    return s; }
long barriers(long n, int how = 0) { long s = 0;
    #pragma omp parallel num_threads(2)
    EACH {
        #pragma omp single
        s += step(i, n, how);
        #pragma omp for reduction(+ : s) schedule(dynamic)
        for (int k = 0; k < 2; k++) s += 0;
    }
    return s; }
long ordered(long n, int how = 0) { long s = 0;
    #pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    EACH {
        #pragma omp ordered
        s += s == i * (i - 1) / 2 || n != 1000 ? step(i, n, how) : 0;
    }
    return s; }
long tasks(long n, int how = 0) { long s = 0;
    #pragma omp parallel num_threads(3)
    #pragma omp single
    EACH {
        #pragma omp task shared(s) if(i % 7)
        { long x = step(i, n, how);
          #pragma omp atomic
          s += x; }
    }
    return s; }
"""
CYTHON = r"""%%cythonjit
from cython.parallel cimport prange
from libc.stdio cimport printf
from libc.stdlib cimport free, malloc
cdef extern from *:
    ctypedef long changing "volatile long"
cdef changing one = 1
def untyped():
    x = object() and printf("go\n")
    try:
        while True:
            x += 1
    finally:
        print("tidied")
def typed():
    cdef long i, s = 0
    printf("go\n")
    for i in range(1000000000000): s += one
    return s
cdef void sealed() noexcept nogil:
    while one: pass
def without_gil():
    printf("go\n")
    with nogil: sealed()
def printing():
    printf("go\n")
    while one: printf("")
def ranged(long n):
    cdef long i, s = 0
    if n > 1000: printf("go\n")
    for i in prange(abs(n), nogil=True, num_threads=3):
        s += i * one if n > 0 else (<changing*>8)[0]
    return s
def cython_null():
    cdef changing* p = NULL
    with nogil:
        p[0] = 1
def cython_recurse(n=0):
    return cython_recurse(n + 1) + 1
def counting():
    printf("go\n")
    while True: yield 1
def cython_twice():
    cdef void* p = malloc(80)
    printf("%p\n", p)
    free(p)
    free(p)
    printf("")
def cython_generator():
    yield (<changing*>8)[0]
"""
REGIONS = ["reduce", "dynamic", "critical", "barriers", "ordered", "tasks"]
STOPS = [
    *(f"{name}()" for name in "spin allocate shifting doze polite locked in_static threaded later waits sleeps".split()),  # noqa: SIM905
    *(f"{name}()" for name in ("untyped", "typed", "without_gil", "printing")),
    *(f"{name}(10**12)" for name in (*REGIONS, "ranged")), "sum(counting())", "endless([1.0] * 999)",
    "generic(1.0)",
]  # fmt: skip
CAUSES = {
    "null()": "null pointer", "wild()": "invalid memory", "divide()": "division by zero",
    "recurse()": "endless recursion", "fall_off()": "no return", "asserts()": "assert(n > 0) failed",
    "overrun()": "past the end of a local array", "aborts()": "abort()", "exits()": "exit(3)",
    "throws_through()": "exception was thrown", "twice()": "double delete",
    "twice_large()": "double delete", "local()": "no allocation begins at",
    "locked(2)": "null pointer", "in_static(2)": "null pointer", "threaded(2)": "null pointer",
    "later(2)": "null pointer", "ranged(-9)": "null pointer", "cython_null()": "null pointer",
    "cython_twice()": "double delete", "cython_recurse()": "endless recursion", "next(cython_generator())": "null pointer",
    **{f"{name}(-1)": "null pointer" for name in REGIONS},
}  # fmt: skip
IN_REGIONS = {1: "ValueError: in a region", 2: "IndexError: index 700", 3: "ZeroDivisionError"}
FAILURES = {
    **CAUSES,
    **{f"{name}(-1, {how})": text for name in REGIONS for how, text in IN_REGIONS.items()},
    "thread_throws()": "ValueError: from a thread",
}
CHECK = f"""
def all_is_well():
    try:
        in_static(0)
    except RuntimeError:
        return [threaded(0), later(0), *(f(1000) for f in ({", ".join(REGIONS)}, ranged))]
set_hook(lambda: 1 / 0)
"""


@pytest.fixture(scope="module")
def cells(kernel):
    for cell in CRASHES, THREADS, LOOPS, PARALLEL, CYTHON, CHECK:
        kernel.run(cell)
    return kernel


def assert_all_is_well(kernel):
    assert kernel.value("all_is_well()") == [2, 1, *[499500] * 7]


def stop(kernel, call, delay=0, **keywords):
    def is_time(so_far):
        return so_far.out and time.sleep(delay) is None

    result = kernel.run(f"{call}; print('went on')", fails=True, interrupt_when=is_time, **keywords)
    assert "KeyboardInterrupt" in result.error and "jitmagic/" not in result.error
    assert "went on" not in result.out and not result.err
    assert ("tidied" in result.out) == (call in ("polite()", "untyped()"))


@pytest.mark.parametrize("call", FAILURES)
def test_a_failure_comes_out_of_the_call(cells, call):
    error = cells.run(call, fails=True).error
    assert FAILURES[call] in error and "jitmagic/" not in error
    assert call not in CAUSES or (
        error.startswith("CrashError") and ("\nat line" in error or call == "overrun()")
    )
    assert_all_is_well(cells)


def test_the_innermost_line_comes_first(cells):
    assert cells.run("null()", fails=True).error.split("\n")[1:3] == [
        "at line 2: static int read(int* p) { return *p / 3.0; }",
        "called from line 3: int null() { int* volatile p = nullptr; return read(p) + 1; }",
    ]
    assert ": p[0] = 1" in cells.run("cython_null()", fails=True).error.split("\n")[1]


@pytest.mark.parametrize("call", STOPS)
def test_the_stop_button(cells, call):
    stop(cells, call)
    assert_all_is_well(cells)


@pytest.mark.parametrize("call", ["spin()", "polite()", "untyped()", "reduce(10**12)"])
def test_the_stop_button_in_a_subshell(cells, call):
    stop(cells, call, subshell=cells.new_subshell())
    assert_all_is_well(cells)


@pytest.mark.extra
def test_a_hundred_stops_and_a_hundred_crashes(cells):
    chance, process = random.Random(0), psutil.Process(cells.value("__import__('os').getpid()"))
    cells.run("import numpy")  # which starts threads of its own
    assert_all_is_well(cells)
    before = process.num_threads(), process.num_fds()
    for turn in range(100):
        stop(cells, STOPS[turn % len(STOPS)], chance.random() / 20)
        assert_all_is_well(cells)
        call = chance.choice(list(FAILURES))
        assert FAILURES[call] in cells.run(call, fails=True).error
        assert_all_is_well(cells)
    # ipykernel has a socket for each thread that printed, and closes the dead ones' every 10 s.
    deadline = time.monotonic() + 25
    while process.num_fds() > before[1] and time.monotonic() < deadline:
        time.sleep(0.5)
    assert process.num_threads() <= before[0] and process.num_fds() <= before[1]


def test_a_crash_on_other_threads(cells):
    cells.run("from concurrent.futures import ThreadPoolExecutor as Pool")
    assert "stack overflow" in cells.value("str(Pool().submit(recurse).exception())")
    waited_for = cells.run("in_the_background(); waits()", fails=True)
    assert "null pointer" in waited_for.error
    cells.run("%%capture seen\nin_the_background(); __import__('time').sleep(1)")
    assert "a cell's thread crashed" in cells.value("seen.stderr")


def test_a_stop_mentions_the_threads_that_it_leaves(kernel):
    kernel.run(
        '%%cppjit\n#include <thread>\nvoid pooled() { static std::thread t([] { std::this_thread::sleep_for(std::chrono::seconds(3)); }); t.detach(); puts("go"); for (;;) {} }'
    )
    assert (
        "were not stopped"
        in kernel.run("pooled()", fails=True, interrupt_when=lambda so_far: so_far.out).err
    )


def test_top_level_code(kernel):
    for cell in (
        "%%cppjit\nint x = *(volatile int*)8;",
        "%%cythonjit\nx = (<char*>8)[0]",
    ):
        error = kernel.run(cell, fails=True).error
        assert error.startswith("CrashError") and "\nat line 2" in error
    assert (
        "IndexError" in kernel.run("%%cppjit\nint x = std::vector<int>().at(0);", fails=True).error
    )
    endless = '%%cppjit\nint x = [] { puts("go"); for (;;) {} return 0; }();'
    assert (
        kernel.run(endless, fails=True, interrupt_when=lambda so_far: so_far.out).error
        == "KeyboardInterrupt"
    )


def test_debug_sees_through_raw_pointers(kernel):
    kernel.run("""%%cppjit --debug
double given(const double* x, int i) { return x[i]; }
int newed(int i) { auto p = std::make_unique<int[]>(3); return p.get()[i]; }
void malloced(int i) { char* volatile p = (char*)malloc(5); p[i] = 1; free(p); }
int freed() { int* volatile p = new int[9999]; delete[] p; delete new int; return *p; }
int overflow(int n) { return n + 1; }
int in_region(int i) { int* p = new int[2](), s = 0;
    #pragma omp parallel num_threads(2) reduction(+ : s)
    s += p[i];
    return s; }
void zeroed(double* x, int n) { memset(x, 0, 8 * n); }
void copied(const char* s) { char* p = new char[strlen(s)]; strcpy(p, s); puts(p); }""")
    kernel.run(
        "%%cythonjit --debug\nfrom libc.stdlib cimport malloc\ndef poke(int i):\n    cdef double* p = <double*>malloc(80)\n    p[i] = 1\n    return <size_t>p"
    )
    assert kernel.value("[given([1.0, 2.0], 1), newed(2), malloced(4), in_region(1)]") == [
        2,
        0,
        None,
        0,
    ]
    for call, expected in {
        "given([1.0, 2.0], 2)": "read past the end of an array of 16 bytes that it was given\nat line 2",
        "newed(3)": "read past the end of an allocation of 12 bytes, at byte 12\nat line 3",
        "newed(-1)": "read before the start of an allocation\nat line 3",
        "malloced(5)": "wrote past the end of an allocation of 5 bytes, at byte 5\nat line 4",
        "freed()": "read memory that was freed\nat line 5",
        "overflow(2**31 - 1)": "signed addition overflowed\nat line 6",
        "zeroed(__import__('numpy').ones((2, 5))[0], 6)": "wrote past the end of an array of 40 bytes that it was given\nat line 11",
        "copied('hello')": "wrote past the end of an allocation of 5 bytes, at byte 5\nat line 12",
        "poke(9), poke(10)": "wrote past the end of an allocation of 80 bytes, at byte 80\nat line 5",
        "in_region(2)": "at byte 8\nat line 9",
    }.items():
        assert expected in kernel.run(call, fails=True).error


def test_another_library_is_not_left_by_force(kernel):
    write(
        "slow.c",
        "#include <time.h>\nvoid slow() { for (long end = time(0) + 3; time(0) < end;) {} }",
    )
    library = f"{kernel.folder}/libslow.so"
    command("gcc", "-shared", "-fPIC", "slow.c", "-o", library)
    kernel.run(
        f'%%cppjit --link-args {library}\nextern "C" void slow();\nvoid deep() {{ puts("go"); slow(); }}'
    )
    result = kernel.run("deep()", fails=True, interrupt_when=lambda so_far: so_far.out)
    assert result.err.count("Cannot stop yet") == 1 and "KeyboardInterrupt" in result.error


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("volatile int a[1], *volatile p = a; for (auto q = p;;) *q++ = 1;", "Python's own stack"),
        ("void* volatile p = malloc(5000); ((volatile long*)p)[-1] = 0; free(p);", "allocator"),
    ],
)
def test_a_death_leaves_a_note_for_that_notebook(tmp_path, empty_cache, body, place):
    folder = tmp_path / "work"
    with Kernel(folder, JPY_SESSION_NAME="a.ipynb") as kernel:
        kernel.run(f"%%cppjit\nvoid f() {{ {body} }}")
        with pytest.raises(ChildProcessError):
            kernel.run("f()")
    with Kernel(folder, JPY_SESSION_NAME="b.ipynb") as kernel:
        assert kernel.loading.err == ""
    with Kernel(folder, JPY_SESSION_NAME="a.ipynb") as kernel:
        assert place in kernel.loading.err
        assert kernel.run("%reload_ext jitmagic").err == ""


def test_a_fault_elsewhere_goes_to_the_earlier_handler(empty_cache):
    done = python(
        "import ctypes, faulthandler, jitmagic; faulthandler.enable()\n"
        "jitmagic.compile_cpp('int f() { return 1; }').f(); ctypes.string_at(8)",
        check=False,
    )
    assert done.returncode == -11 and "Fatal Python error: Segmentation fault" in done.stderr


def test_sigterm_ends_the_compiler_too():
    done = python(
        f"""
        import os, threading, time, jitmagic, psutil
        def terminate():
            while not (found := [p for p in psutil.Process().children(True) if p.cpu_times().user > 1]):
                time.sleep(0.05)
            print(found[0].pid, flush=True)
            os.kill(os.getpid(), 15)
        threading.Thread(target=terminate, daemon=True).start()
        jitmagic.compile_cpp({unique() + SLOW.replace("<8>", "<200>")!r}, quiet=True)""",
        check=False,
    )
    assert done.returncode == -15
    _, alive = psutil.wait_procs([p for p in psutil.process_iter() if p.pid == int(done.stdout)], 2)
    assert all(process.status() == "zombie" for process in alive)
