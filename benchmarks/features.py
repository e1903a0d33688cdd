"""Times the other features: through a real kernel, the Python functions and the command line."""

import functools
import importlib.util
import itertools
import os
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from .measure import per_call, seconds, settle

_CELLS = {
    "Edit a scalar C++ cell": "%%cppjit\ndouble f(double x) { return x + SALT; }",
    "Edit a scalar Cython cell": "%%cythonjit\ndef g(double x): return x + SALT",
    "Run a cached C++ cell": "%%cppjit\ndouble f(double x) { return x; }",
    "Get a compile error": "%%cppjit\ndouble f(double x) { return y + SALT; }",
    "Edit with `-a`, C++": "%%cppjit -a\nvoid f(double* x, long n) { while (n--) x[n] += SALT; }",
    "Edit with `-a`, Cython": "%%cythonjit -a\ndef h(double x): return x + SALT",
    "Edit and run a program with `<iostream>`": "%%cppjit\n#include <iostream>\nint main() { std::cout << SALT; }",
    "Edit a template, and call it": "%%cppjit\ntemplate <class T> T t(T x) { return x + SALT; }\n---\nt(1.0)",
    "Print 10 MB in lines of 10 bytes": '%%cppjit\nvoid p() { for (int i = 0; i < 1000000; i++) puts("123456789"); }\n---\np()',
}
_SETTLE = "from jitmagic.builder import background; background.wait()"


def in_a_kernel() -> dict[str, float]:
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel()

    def run(text: str) -> None:
        for cell in text.split("\n---\n"):
            reply = client.execute_interactive(cell, output_hook=lambda message: None)["content"]
            if (reply["status"] == "ok") == ("return y" in cell):
                raise AssertionError(reply)

    try:
        run("%load_ext jitmagic")
        found = {}
        for label, cell in _CELLS.items():
            run(f"{cell.replace('SALT', '0')}\n---\n{_SETTLE}")
            found[label] = statistics.median(
                seconds(run, cell.replace("SALT", str(n))) for n in range(1, 6)
            )
        return found
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def from_python() -> dict[str, float]:
    import jitmagic
    from jitmagic.builder.build import Build, Task
    from jitmagic.reporting import Silent

    source = """
        double first(const std::vector<double>& v) { return v[0]; }
        double viewed(std::span<const double> v) { return v[0]; }
        std::vector<double> many(long n) { return std::vector<double>(n); }
        void repeat(std::function<double(double)> f) { for (int i = 0; i < 1000; i++) f(i); }"""
    compile_cpp = functools.partial(jitmagic.compile_cpp, quiet=True)
    names = {**vars(compile_cpp(source)), "array": np.ones(10**6), "items": [1.0] * 10**6}
    settle()
    found = {
        "Copy a million doubles in NumPy, for scale": per_call("array.copy()", names),
        "Pass that array to `const std::vector<double>&`": per_call("first(array)", names),
        "Pass that array to `std::span`": per_call("viewed(array)", names),
        "Pass a list of a million to a vector": per_call("first(items)", names),
        "Return a vector of a million": per_call("many(10**6)", names),
        "Call back into Python": per_call("repeat(abs)", names) / 1000,
    }
    for count in 100, 1000:
        text = "".join(f"double f{n}(double x) {{ return x * {n}; }}\n" for n in range(count))
        found[f"Compile a new cell of {count:,} functions"] = seconds(compile_cpp, text)
    hit = {"hit": lambda: compile_cpp(source)}
    found["`compile_cpp`, a cache hit"] = per_call("hit()", hit)
    for n in range(10_000):
        with Build(".", Silent()) as build:
            build.get(Task("filler", str(n), {}, lambda space: None))
    found["The same with 10,000 more entries"] = per_call("hit()", hit)
    return found


def large_header() -> float:
    """From a header that was never read to the first call."""
    import jitmagic

    lines = (
        f"inline double g{n}(double x, int k) {{ return x * k + {n}; }}\n" for n in range(1000)
    )
    Path("large.h").write_text("".join(lines))
    return seconds(lambda: jitmagic.compile_cpp("", header="large.h", quiet=True).g999(1, 2))


def from_the_shell() -> dict[str, float]:
    notebook = Path(__file__).parent.parent / "notebooks/01-quickstart.ipynb"
    run = functools.partial(subprocess.run, check=True, capture_output=True)
    found = {}
    for words in ["doctor"], ["warm", str(notebook)]:
        command = [sys.executable, "-m", "jitmagic", *words]
        run(command)
        found[f"`jitmagic {words[0]}`, a second time"] = seconds(run, command)
    return found


def _double(x: float) -> float:
    return 2 * x


def small_tasks() -> tuple[float, float]:
    import jitmagic

    compiled = jitmagic.compile_cpp("double twice(double x) { return 2 * x; }", quiet=True).twice
    settle()
    with ProcessPoolExecutor(2) as pool:
        rounds = [
            [seconds(lambda f=f: list(pool.map(f, range(1000)))) for f in (compiled, _double)]
            for _ in range(8)
        ]
    ours, plain = map(min, zip(*rounds, strict=True))
    return ours, plain


def library_edits() -> dict[str, tuple[float, float]]:
    """Ours, and what it is compared with."""
    import jitmagic
    from jitmagic.builder import background

    salts = itertools.count()

    def edit(source: str, **options: object) -> float:
        text = source.replace("SALT", str(next(salts)))
        return seconds(lambda: jitmagic.compile_cpp(text, quiet=True, **options))

    def warm_edit(source: str, **options: object) -> float:
        edit(source, **options)
        settle()
        return min(edit(source, **options) for _ in range(2))

    found = {}
    if os.path.isdir("/usr/include/eigen3"):
        source = "#include <Eigen/Dense>\nEigen::VectorXd f(const Eigen::VectorXd& v) { return v * SALT; }"
        edit(source)
        background.stop()
        without = edit(source)
        found["Eigen"] = warm_edit(source), without
    if importlib.util.find_spec("torch"):
        from torch.utils.cpp_extension import load_inline

        source = "torch::Tensor f(torch::Tensor x) { return x * SALT; }"
        theirs = seconds(lambda: load_inline("inline", source.replace("SALT", "1"), functions="f"))
        found["torch"] = warm_edit(source, pkg="torch"), theirs
    return found
