"""What is timed against the peers."""

import math
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from . import tools
from .kernels import KERNELS, SCALAR, Kernel


def settle() -> None:
    if background := sys.modules.get("jitmagic.builder.background"):
        background.wait()


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def per_call(statement: str, names: dict[str, Any], repeat: int = 7) -> float:
    timer = timeit.Timer(statement, globals=names)
    number = max(1, int(0.02 / timer.timeit(10) * 10)) if timer.timeit(1) < 0.002 else 1
    return min(timer.repeat(repeat, number)) / number


def run(
    function: Callable[..., float], salt: int, kernel: Kernel, size: int
) -> tuple[float, float]:
    """Its time and its answer."""
    names = dict(zip("abc", kernel.arguments(size), strict=False))
    statement, names = f"function({', '.join(names)})", names | {"function": function}
    return per_call(statement, names, 3), float(eval(statement, names) - salt)


def against_by_hand() -> dict[str, float]:
    """The two builds take turns, so that both meet the same noise."""
    ratios = {}
    for index, kernel in enumerate(KERNELS):
        pair = [tool(kernel, f"h{index}", 0) for tool in (tools.cppjit, tools.by_hand)]
        arguments = kernel.arguments(kernel.sizes[1])
        rounds = [[seconds(function, *arguments) for function in pair] for _ in range(30)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        ratios[kernel.name] = ours / theirs
    return ratios


def calls() -> dict[str, float]:
    import cppyy
    import numpy as np

    import jitmagic

    add = "double add(double a, double b) { return a + b; }\n"
    head = "double head(%s x) { return x[0]; }"
    cppyy.cppdef(add + head % "const double*")
    generic = "template <class T> T sum(T a, T b) { return a + b; }"
    ours = jitmagic.compile_cpp(add + head % "jit::array<const double>" + generic, quiet=True)
    ours.sum(1.0, 2.0)
    plain = jitmagic.compile_cpp(add + 'NB_MODULE(plain, m) { m.def("add", add); }', quiet=True)
    settle()
    scalars = {
        "scalar": ours.add,
        "template": ours.sum,
        "cppyy's scalar": cppyy.gbl.add,
        "nanobind's scalar": plain.add,
    }
    arrays = {"array": ours.head, "cppyy's array": cppyy.gbl.head}
    best = dict.fromkeys(scalars | arrays, math.inf)
    for _ in range(60):
        for label, function in (scalars | arrays).items():
            statement = "f(x)" if label in arrays else "f(1.0, 2.0)"
            best[label] = min(best[label], per_call(statement, {"f": function, "x": np.ones(9)}, 1))
    return best


def openmp_speedup() -> float:
    mandelbrot = KERNELS[1]
    pragma = "\n#pragma omp parallel for schedule(dynamic, 500) reduction(+ : total)\nfor ("
    kernel = replace(mandelbrot, cpp=mandelbrot.cpp.replace("for (", pragma, 1))
    pair = [tools.cppjit(kernel, "threads", 0, flag) for flag in ("--no-openmp", "--openmp")]
    settle()
    arguments = kernel.arguments(1000)
    rounds = [[seconds(function, *arguments) for function in pair] for _ in range(30)]
    serial, parallel = map(min, zip(*rounds, strict=True))
    return serial / parallel


def memory() -> tuple[float, float, int, float]:
    """MB for loading and for each of 500 edits, the resources left, and the helpers' most MB."""
    import psutil

    me = psutil.Process()

    def held() -> int:
        return me.num_fds() + me.num_threads() + len(me.children(recursive=True))

    tools.run_cell("pass")
    before = me.memory_info().rss
    tools.run_cell("%load_ext jitmagic")
    loading = me.memory_info().rss - before
    tools.cppjit(SCALAR, "edited", 0)
    settle()
    before, resources = me.memory_info().rss, held()
    helpers = 0
    for salt in range(1, 501):
        tools.cppjit(SCALAR, "edited", salt)
        helpers = max(helpers, sum(child.memory_info().rss for child in me.children()))
    each = (me.memory_info().rss - before) / 500
    return loading / 1e6, each / 1e6, held() - resources, helpers / 1e6
