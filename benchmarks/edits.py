"""From a cell's text to a first result, as a front end sees it. The tools take turns."""

import contextlib
import math
import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from typing import Any

from . import tools
from .kernel import Session, started
from .kernels import KERNELS, SCALAR, Kernel
from .written import CYTHON, WRITTEN

_TURNS = 7
_FEWER_TURNS = {"cppimport": 1, "cython": 1, "tvm_ffi": 3, "magicbind": 3}  # they take seconds
_EXTENSIONS = {"cppjit": "jitmagic", "magicbind": "magicbind", "cythonjit": "jitmagic", "cython": "Cython"}  # fmt: skip
_FOR_WRITTEN_CELLS = "cppjit", "numba", "cppyy", "pypi_cppjit", "tvm_ffi", "magicbind"
# The package cppjit may have no wheel for this Python.
CPPJIT_PYTHON = os.environ.get("CPPJIT_PYTHON", sys.executable)


def build(session: Session, tool: str, kernel: Kernel, name: str, salt: int) -> float:
    """One cell defines the function and the next calls it, since some tools compile only then."""
    cell, function = tools.cell(tool, kernel, name, salt)
    session.run(f"arguments = BY_NAME[{kernel.name!r}].arguments({kernel.sizes[0]}); salt = {salt}")
    start = time.perf_counter()
    session.run(cell, name)
    result = session.run(f"function = {function}", expression="float(function(*arguments))")
    elapsed = time.perf_counter() - start
    expected = tools.python(kernel, name, salt)(*kernel.arguments(kernel.sizes[0]))
    if not math.isclose(result, expected, rel_tol=1e-9, abs_tol=kernel.tolerance):
        raise AssertionError(f"{tool} gives {result} for {kernel.name}, and Python {expected}")
    return elapsed


def compare(sessions: dict[str, Session], kernel: Kernel, stem: str) -> dict[str, Any]:
    """For each tool, a new cell; for ours, an edit to its body too."""
    print(kernel.name, flush=True)
    times: dict[str, Any] = {tool: defaultdict(list) for tool in sessions}
    for tool, session in sessions.items():
        if kernel.earlier[0]:
            session.run(tools.earlier_cell(tool, kernel), "earlier")
        if kernel.is_scalar or tool not in _FEWER_TURNS:
            build(session, tool, kernel, f"{stem}_warm_up", 0)
            session.settle()
    for turn in range(_TURNS):
        for tool, session in sessions.items():
            name = f"{stem}_{turn}"
            if kernel.is_scalar or turn < _FEWER_TURNS.get(tool, _TURNS):
                times[tool]["new"].append(build(session, tool, kernel, name, turn))
            if tool == "cppjit":
                times[tool]["body"].append(build(session, tool, kernel, name, 100 + turn))
                for step, seconds in _steps(session).items():
                    times[tool][step].append(seconds)
    return {tool: {k: statistics.median(v) for k, v in row.items()} for tool, row in times.items()}


def _steps(session: Session) -> Counter[str]:
    log = session.value("sys.modules['jitmagic.builder.log'].last_log(None)")
    found = Counter[str]()
    for step, seconds in re.findall(r"(?m)^(Reading|Compiling|Linking).*: ([\d.]+) s$", log):
        found[step] += float(seconds)
    return found


def add_run_times(sessions: dict[str, Session], kernel: Kernel, found: dict[str, Any]) -> None:
    for label, size in zip(("small", "large"), kernel.sizes, strict=True):
        asked = f"measure.run(function, salt, BY_NAME[{kernel.name!r}], {size})"
        rounds = [{tool: one.value(asked) for tool, one in sessions.items()} for _ in range(3)]
        for tool in sessions:
            found[tool][label] = min(one[tool][0] for one in rounds)
            if not math.isclose(rounds[0][tool][1], rounds[0]["cppjit"][1], rel_tol=1e-6):
                raise AssertionError(f"{tool} disagrees with jitmagic on the {label} {kernel.name}")


def all_edits(home: str, names: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the kernels and the written cells, and those of the Cython cells."""
    with contextlib.ExitStack() as stack:
        sessions = {
            tool: stack.enter_context(
                started(home, CPPJIT_PYTHON if tool == "pypi_cppjit" else sys.executable)
            )
            for tool in names
        }
        for tool, extension in _EXTENSIONS.items():
            sessions[tool].run(f"%load_ext {extension}")
        found = {}
        for n, kernel in enumerate([SCALAR, *KERNELS, *WRITTEN]):
            chosen = _FOR_WRITTEN_CELLS if kernel in WRITTEN else names
            taking_part = {t: sessions[t] for t in chosen if kernel.numeric or t != "numba"}
            found[kernel.name] = compare(taking_part, kernel, f"k{n}")
            if kernel not in WRITTEN:
                add_run_times(taking_part, kernel, found[kernel.name])
        return found, {label: _cython_edits(sessions, cell) for label, cell in CYTHON.items()}


def _cython_edits(sessions: dict[str, Session], cell: str) -> list[float]:
    rounds = []
    for salt in range(4):
        body = cell.replace("SALT", str(salt))
        rounds.append([sessions[m].seconds(f"%%{m}\n{body}") for m in ("cythonjit", "cython")])
        sessions["cythonjit"].settle()
    return list(map(statistics.median, zip(*rounds[1:], strict=True)))


def first_cells() -> dict[str, list[float]]:
    """On an empty cache: the cell alone, and with the loading of its extension."""

    def first(tool: str) -> tuple[float, float]:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
            started(home) as session,
        ):
            loading = session.seconds(f"%load_ext {_EXTENSIONS[tool]}")
            cell = build(session, tool, SCALAR, "first", 1)
            return cell, loading + cell

    return _best([{tool: first(tool) for tool in _EXTENSIONS} for _ in range(3)])


def restarts(home: str) -> dict[str, list[float]]:
    """The time to load the extension, the median hit, and both with all 20 cells."""

    def restart(magic: str) -> tuple[float, float, float]:
        with started(home) as session:
            loading = session.seconds(f"%load_ext {_EXTENSIONS[magic]}")
            hits = [
                session.seconds(f"%%{magic}\ndef cached{n}(double x): return x * {n}")
                for n in range(20)
            ]
            session.settle()
            return loading, statistics.median(hits), loading + sum(hits)

    return _best([{magic: restart(magic) for magic in ("cythonjit", "cython")} for _ in range(6)])


def _best(rounds: list[dict[str, Any]]) -> dict[str, list[float]]:
    return {tool: [*map(min, zip(*(r[tool] for r in rounds), strict=True))] for tool in rounds[0]}
