"""%jitmagic profile, on code whose split is known: each part runs until a clock says so."""

import re

import pytest
from helpers import Kernel

BUSY = """%%cppjit
inline double clock_now() { timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec * 1e-9; }
double wanted(double s) { return clock_now() + s; }
"""
# One line that takes the given time, nearly all of it in its own arithmetic.
SPIN = "for (double end = wanted(%s); clock_now() < end;) for (int i = 0; i < 20000; i++) x = x * 0.999 + 1;"


def shares(kernel, statement, **keywords):
    """Each line's, by the comment at its end, and the heading."""
    shown = kernel.run(f"%jitmagic profile {statement}", **keywords).displays[-1]
    found = re.findall(r"(?m)^ *([\d.]+)% +\d+ .*(?://|#) (\w+)$", shown["text/plain"])
    assert all(f"{share}%" in shown["text/html"] for share, _ in found)
    return {name: float(share) for share, name in found}, shown["text/plain"]


def about(**expected):
    return pytest.approx(expected, abs=9)


def test_helpers_earlier_cells_libraries_and_callbacks(kernel):
    kernel.run(BUSY)
    kernel.run(
        f"%%cppjit -n first\n\ndouble early(double x) {{\n{SPIN % 0.1} // early\nreturn x; }}"
    )
    kernel.run(f"""%%cppjit
static inline double helper(double x) {{
    {SPIN % 0.2} // helper
    return x;
}}
double whole(double x, std::function<void()> f) {{
    {SPIN % 0.3} // own
    std::vector<double> v(3000);
    for (double end = wanted(0.2); clock_now() < end; x += v[9]) std::generate(v.begin(), v.end(), rand), std::sort(v.begin(), v.end()); // library
    timespec pause{{0, 100000000}}; nanosleep(&pause, nullptr); // sleep
    f(); // callback
    return helper(early(x));
}}""")
    found, text = shares(kernel, "import time; r = {1: whole(1, lambda: time.sleep(0.1))}")
    assert found == about(early=10, helper=20, own=30, library=20, sleep=10, callback=10)
    assert "in the C++ cell first:" in text and kernel.value("round(r[1])") == 1000


@pytest.mark.parametrize(
    "threads",
    [
        "#pragma omp parallel num_threads(3) firstprivate(x)\n{\nWORK\nsink = x; }",
        "std::vector<std::jthread> all;\nfor (int k = 0; k < 3; k++) all.emplace_back([x]() mutable {\nWORK\nsink = x; });",
    ],
)
def test_every_thread_counts(kernel, threads):
    kernel.run(BUSY)
    parallel = threads.replace("WORK", f"{SPIN % 0.4} // parallel")
    kernel.run(
        f"%%cppjit\n#include <thread>\nvolatile double sink;\nvoid both(double x) {{\n{SPIN % 0.4} // serial\n{parallel}\n}}"
    )
    found, text = shares(kernel, "both(1)")
    assert found == about(serial=25, parallel=75) and "threads at work" in text


def test_cython_a_template_and_python(kernel):
    kernel.run(BUSY)
    kernel.run(
        f"%%cppjit\ntemplate <class T> T generic(T x) {{\n{SPIN % 0.2} // instance\nreturn x; }}"
    )
    kernel.run("""%%cythonjit
import time
cdef inline double step(double x, int n) noexcept:
    for i in range(n): x = x * 0.999 + 1 # helper
    return x
def mixed(double x):
    end = time.monotonic() + 0.4 # once
    while time.monotonic() < end:
        x = step(x, 100000)
    time.sleep(0.2) # library
    return x""")
    kernel.run("generic(1.0)")
    found, text = shares(kernel, "mixed(1); generic(1.0); time.sleep(0.2)")
    assert found.pop("once", 0) < 3
    assert found == about(helper=40, library=20, instance=20)
    assert float(re.search(r"([\d.]+)% outside", text)[1]) == pytest.approx(20, abs=9)


def test_a_stop_and_a_crash_still_show_the_profile(kernel):
    kernel.run(BUSY)
    kernel.run(f"""%%cppjit
int doomed(double x, int* p, double s) {{
    puts("begun"); fflush(stdout);
    {SPIN % "s"} // work
    return *p + x;
}}""")
    assert shares(kernel, "doomed(1, None, 0.2)", fails=True)[0]["work"] > 5
    begun = lambda result: "begun" in result.out  # noqa: E731
    assert shares(kernel, "doomed(1, None, 99)", fails=True, interrupt_when=begun)[0]["work"] > 50
    assert "too short" in shares(kernel, "wanted(1)")[1]


def test_what_cannot_be_profiled_says_why(tmp_path):
    with Kernel(tmp_path / "work") as kernel:
        assert "no C++ or Cython cell" in kernel.run("%jitmagic profile 1", fails=True).error
        assert "say what to run" in kernel.run("%jitmagic profile", fails=True).error
        assert "SyntaxError" in kernel.run("%jitmagic profile 1 +", fails=True).error


def test_a_loop_that_throws_can_be_profiled_and_stopped(kernel):
    kernel.run("""%%cppjit
long thrown(long n) {
    long count = 0;
    puts("begun"); fflush(stdout);
    while (n--) try { throw std::runtime_error("x"); } catch (std::exception&) { count++; } // throws
    return count;
}""")
    for _ in range(4):
        assert shares(kernel, "thrown(300000)")[0]["throws"] > 80
        kernel.run(
            "thrown(10**12)", fails=True, interrupt_when=lambda result: "begun" in result.out
        )


def test_a_thread_that_waits_for_others_does_not_count(kernel):
    kernel.run(BUSY)
    kernel.run(f"%%cppjit --nogil\ndouble task(double x) {{\n{SPIN % 0.3} // task\nreturn x; }}")
    kernel.run("from concurrent.futures import ThreadPoolExecutor")
    assert (
        shares(kernel, "list(ThreadPoolExecutor(2).map(task, [1, 1], timeout=9))")[0]["task"] > 85
    )
