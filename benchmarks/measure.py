"""What is timed. Each function runs in a new process, so that no tool disturbs another."""

import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from . import tools
from .kernels import KERNELS, SCALAR, Kernel

_CACHES = (
    "JITMAGIC_CACHE_DIR",
    "IPYTHONDIR",
    "XDG_CACHE_HOME",
    "TVM_FFI_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
)


def isolated(home: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """`home` holds every tool's cache. An empty one is made if none is given."""
    with tempfile.TemporaryDirectory() as spare:
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn, _move_in, (home or spare,)) as pool:
            return pool.submit(_then_stop, function, *arguments).result()


def _move_in(home: str) -> None:
    os.chdir(home)
    os.environ.update({name: os.path.join(home, name) for name in _CACHES})
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    os.environ["JITMAGIC_CACHE_SIZE"] = "4G"
    sys.dont_write_bytecode = False  # or each import would be timed with its compilation


def _then_stop(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    finally:
        if background := sys.modules.get("jitmagic.builder.background"):
            background.stop()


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


def _checked_build(tool: str, kernel: Kernel, name: str, salt: int) -> tuple[float, tools.Function]:
    """The time from source to a first result, which must agree with plain Python's."""
    arguments = (3,) if kernel is SCALAR else kernel.arguments(kernel.sizes[0])
    start = time.perf_counter()
    function = getattr(tools, tool)(kernel, name, salt)
    result = function(*arguments)
    elapsed = time.perf_counter() - start
    expected = tools.python(kernel, name, salt)(*arguments)
    if not math.isclose(result, expected, rel_tol=1e-9):
        raise AssertionError(f"{tool} gives {result} for {kernel.name}, and Python {expected}")
    return elapsed, function


def edits(tool: str, repeats: int) -> dict[str, dict[str, float]]:
    """For each kernel: a new cell, an edit to its body, and its run time at both sizes."""
    found = {}
    _checked_build(tool, SCALAR, "warm_up", 0)
    for index, kernel in enumerate([SCALAR, *KERNELS]):
        if tool == "numba" and not kernel.numeric:
            continue
        if tool.endswith("jit"):
            _checked_build(tool, kernel, f"warm_up{index}", 0)
            settle()
        new = [_checked_build(tool, kernel, f"k{index}_{n}", n) for n in range(repeats)]
        function, same = new[-1][1], f"k{index}_{repeats - 1}"
        found[kernel.name] = row = {"new": statistics.median(elapsed for elapsed, _ in new)}
        if tool == "cppjit":
            edited = (_checked_build(tool, kernel, same, 100 + n)[0] for n in range(repeats))
            row["body"] = statistics.median(edited)
        for label, size in zip(("small", "large"), kernel.sizes, strict=True):
            x, out, n = kernel.arguments(size)
            statement = "function(n)" if kernel is SCALAR else "function(x, out, n)"
            row[label] = per_call(statement, {"function": function, "x": x, "out": out, "n": n})
        row["answer"] = 0 if kernel is SCALAR else function(x, out, n) - (repeats - 1)
    return found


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


def first_cell(tool: str, extension: str) -> tuple[float, float]:
    """The cell alone, and with the loading of its extension."""
    tools.run_cell("pass")
    loading = seconds(tools.run_cell, "pass", extension)
    cell = _checked_build(tool, SCALAR, "first", 1)[0]
    return cell, loading + cell


def restart(magic: str, extension: str) -> tuple[float, float, float]:
    """The time to load the extension, the median hit, and both with all 20 cells."""
    tools.run_cell("pass")
    loading = seconds(tools.run_cell, f"%load_ext {extension}")
    cells = [f"%%{magic}\ndef cached{n}(double x): return x * {n}" for n in range(20)]
    hits = [seconds(tools.run_cell, cell) for cell in cells]
    settle()
    return loading, statistics.median(hits), loading + sum(hits)


def calls(tool: str) -> tuple[float, float]:
    import numpy as np

    if tool == "cppyy":
        import cppyy

        cppyy.cppdef("double add(double a, double b) { return a + b; }")
        cppyy.cppdef("double head(const double* x) { return x[0]; }")
        names = {"add": cppyy.gbl.add, "head": cppyy.gbl.head}
    else:
        source = "double add(double a, double b) { return a + b; }\n"
        if tool == "nanobind":
            source += (
                'NB_MODULE(plain, m) { m.def("add", add); m.def("head", [](nanobind::handle) {}); }'
            )
        else:
            source += "double head(jit::array<const double> x) { return x[0]; }"
        names = tools.run_cell(f"%%cppjit\n{source}", "jitmagic")
        settle()
    names = {**names, "x": np.ones(10)}
    return per_call("add(1.0, 2.0)", names, 25), per_call("head(x)", names, 25)


def openmp_speedup() -> float:
    mandelbrot = KERNELS[1]
    pragma = "\n#pragma omp parallel for schedule(dynamic, 500) reduction(+ : total)\nfor ("
    kernel = Kernel("threads", (0, 0), mandelbrot.cpp.replace("for (", pragma, 1), "")
    pair = [tools.cppjit(kernel, "threads", 0, flag) for flag in ("--no-openmp", "--openmp")]
    settle()
    arguments = kernel.arguments(1000)
    serial, parallel = (min(seconds(f, *arguments) for _ in range(7)) for f in pair)
    return serial / parallel


def memory() -> tuple[float, float, int]:
    """MB for loading, MB for each of 500 edits, and the descriptors, threads and processes left."""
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
    for salt in range(1, 501):
        tools.cppjit(SCALAR, "edited", salt)
    return loading / 1e6, (me.memory_info().rss - before) / 500e6, held() - resources
