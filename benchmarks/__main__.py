"""Runs everything. The tools take turns, so that all of them meet the machine in the same mood."""

import contextlib
import functools
import math
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from . import data, features, measure, processes, report, safety, together, typing_ahead
from .kernels import KERNELS, SCALAR, Kernel

_TURNS = 7
_FEWER_TURNS = {"cppimport": 1, "cython": 1}  # they take many seconds
_EXTENSIONS = {"cppjit": "jitmagic", "magicbind": "magicbind", "cythonjit": "jitmagic", "cython": "Cython"}  # fmt: skip


def compare(calls: dict[str, Callable[..., Any]], kernel: Kernel, stem: str) -> dict[str, Any]:
    """For each tool: a new cell, an edit to its body, and its run time at both sizes."""
    print(kernel.name, flush=True)
    calls = {tool: call for tool, call in calls.items() if kernel.numeric or tool != "numba"}
    times: dict[str, Any] = {tool: defaultdict(list) for tool in calls}
    for tool, call in calls.items():
        if kernel.is_scalar or tool.endswith("jit"):
            call(measure.build, tool, kernel, f"{stem}_warm_up", 0)
            call(measure.settle)
    for turn in range(_TURNS):
        for tool, call in calls.items():
            name = f"{stem}_{turn}"
            if kernel.is_scalar or turn < _FEWER_TURNS.get(tool, _TURNS):
                times[tool]["new"].append(call(measure.build, tool, kernel, name, turn))
            if tool == "cppjit":
                times[tool]["body"].append(call(measure.build, tool, kernel, name, 100 + turn))
    found = {tool: {k: statistics.median(v) for k, v in row.items()} for tool, row in times.items()}
    for label, size in zip(("small", "large"), kernel.sizes, strict=True):
        best = _best_of(3, calls, lambda tool, n=size: calls[tool](measure.run, kernel, n))
        for tool, (seconds, answer) in best.items():
            found[tool][label] = seconds
            if not math.isclose(answer, best["cppjit"][1], rel_tol=1e-6):
                raise AssertionError(f"{tool} disagrees with jitmagic on the {label} {kernel.name}")
    return found


def _best_of(turns: int, tools: Iterable[str], measured: Callable[[str], Any]) -> dict[str, Any]:
    rounds = [{tool: measured(tool) for tool in tools} for _ in range(turns)]
    return {tool: [*map(min, zip(*(r[tool] for r in rounds), strict=True))] for tool in tools}


def measure_all(home: str) -> dict[str, Any]:
    step = functools.partial(processes.once, home)
    with contextlib.ExitStack() as stack:
        calls = {tool: stack.enter_context(processes.started(home)) for tool in report.TOOLS}
        edits = {k.name: compare(calls, k, f"k{n}") for n, k in enumerate([SCALAR, *KERNELS])}
    magics = "cythonjit", "cython"
    return {
        "edits": edits,
        "restart": _best_of(6, magics, lambda m: step(measure.restart, m, _EXTENSIONS[m])),
        "first": _best_of(
            3, _EXTENSIONS, lambda m: processes.once("", measure.first_cell, m, _EXTENSIONS[m])
        ),
        "shapes": step(measure.edits_by_shape),
        "header": step(features.large_header),
        "calls": step(measure.calls),
        "by hand": step(measure.against_by_hand),
        "checks": step(safety.cost_of_checks),
        "growth": step(safety.growth_by_call),
        "inlining": step(together.inlining),
        "thirty": step(together.last_of_thirty),
        "passing": step(together.passing),
        "stopping": step(together.cost_of_stopping_cython),
        "vectorize": step(data.against_vectorize),
        "view": step(data.view_over_array),
        "data": step(data.paths),
        "ahead": step(typing_ahead.after_a_pause),
        "completion": step(typing_ahead.completion),
        "openmp": step(measure.openmp_speedup),
        "memory": step(measure.memory),
        "tasks": step(features.small_tasks),
        "libraries": processes.once("", features.library_edits),
        "features": step(features.in_a_kernel)
        | step(features.from_the_shell)
        | step(features.from_python),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(report.write(measure_all(folder)))
