"""Turns measurements into the tables of docs/benchmarks.md."""

import importlib.metadata
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from .kernels import KERNELS

PAGE = Path(__file__).parent.parent / "docs/benchmarks.md"
MARK = "<!-- The benchmark writes what follows. -->"
TOOLS = {
    "cppjit": "`%%cppjit`", "cythonjit": "`%%cythonjit`", "cython": "`%%cython`", "numba": "Numba",
    "cppyy": "cppyy", "tvm_ffi": "tvm-ffi", "magicbind": "magicbind", "cppimport": "cppimport",
}  # fmt: skip
_PACKAGES = ("cython", "numba", "cppyy", "apache-tvm-ffi", "magicbind", "cppimport")


def write(found: dict[str, Any]) -> str:
    edits = found["edits"]
    bodies = {name: row["body"] for name, row in edits["cppjit"].items()}
    features = [(label, duration(value)) for label, value in found["features"].items()]
    sections = {
        "Targets": _table(["What", "Target", "Measured", ""], _targets(found)),
        "From source to a first result": _by_tool(edits, "new", bodies),
        "Run time, large input": _by_tool(edits, "large"),
        "Run time, small input": _by_tool(edits, "small"),
        "Other features": _table(["What", "Time"], features),
    }
    text = "\n\n".join([_machine(), *(f"## {title}\n\n{body}" for title, body in sections.items())])
    PAGE.write_text(f"{PAGE.read_text().partition(MARK)[0]}{MARK}\n\n{text}\n")
    return text


def duration(seconds: float) -> str:
    value, unit = next(
        (seconds / scale, unit)
        for scale, unit in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
        if seconds >= scale or unit == "ns"
    )
    return f"{value:.{0 if value >= 10 else 1}f} {unit}"


def _targets(found: dict[str, Any]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []

    def at_least(what: str, target: float, value: float, unit: str = "x") -> None:
        rows.append(
            (
                what,
                f"≥ {target:g}{unit}",
                f"{value:.2f}{unit}",
                "met" if value >= target else "**missed**",
            )
        )

    def at_most(what: str, target: float, value: float, unit: str = "") -> None:
        rows.append(
            (
                what,
                f"≤ {target:g}{unit}",
                f"{value:.2f}{unit}",
                "met" if value <= target else "**missed**",
            )
        )

    edits, first, restart, calls = (found[key] for key in ("edits", "first", "restart", "calls"))
    numeric = [kernel.name for kernel in KERNELS if kernel.numeric]
    others = [kernel.name for kernel in KERNELS if not kernel.numeric]
    vectorising = [kernel.name for kernel in KERNELS if kernel.vectorises]

    def new(tool: str, name: str) -> float:
        return edits[tool][name]["new"]

    def lead(names: Sequence[str]) -> float:
        return geometric_mean(
            min(new("tvm_ffi", n), new("magicbind", n)) / new("cppjit", n) for n in names
        )

    def body(name: str) -> float:
        return edits["cppjit"][name]["body"]

    def runs_faster(tool: str) -> float:
        return geometric_mean(
            edits["cython"][n]["large"] / edits[tool][n]["large"] for n in vectorising
        )

    cython = {name: new("cython", name) / new("cythonjit", name) for name in edits["cython"]}
    at_most(
        "Editing a C++ body, as a share of Numba's compile time",
        0.75,
        geometric_mean(body(n) / new("numba", n) for n in numeric),
    )
    at_least(
        "Editing a scalar C++ cell, against tvm-ffi", 5, new("tvm_ffi", "scalar") / body("scalar")
    )
    at_least(
        "A new numeric C++ cell, against the faster of tvm-ffi and magicbind",
        5,
        lead(["scalar", *numeric]),
    )
    at_least("The same for STL and class cells", 4, lead(others))
    at_least(
        "The first C++ cell on an empty cache, against magicbind",
        5,
        first["magicbind"][0] / first["cppjit"][0],
    )
    at_least("Editing a scalar Cython cell, against `%%cython`", 2, cython["scalar"])
    at_least("Editing a memoryview cell (median)", 10, median(cython[name] for name in numeric))
    at_most(
        "The first Cython cell on an empty cache, as a share of `%%cython`'s",
        1.2,
        first["cythonjit"][0] / first["cython"][0],
    )
    at_most(
        "The same with `%load_ext`, which imports Cython for `%%cython`",
        1.2,
        first["cythonjit"][1] / first["cython"][1],
    )
    labels = (
        "`%load_ext`",
        "A cache hit after a restart",
        "Restart, load, and run 20 cached cells",
    )
    for label, target, ours, theirs in zip(
        labels, (10, 3, 10), restart["cythonjit"], restart["cython"], strict=True
    ):
        at_least(
            f"{label}, against `%%cython` ({duration(ours)}, {duration(theirs)})",
            target,
            theirs / ours,
        )
    for label, target, ours, theirs in zip(
        ("A scalar call", "A call with one array"),
        (0.7, 0.5),
        calls["cppjit"],
        calls["cppyy"],
        strict=True,
    ):
        at_most(
            f"{label}, as a share of cppyy's ({duration(ours)}, {duration(theirs)})",
            target,
            ours / theirs,
        )
    at_most(
        "A guarded scalar call, over a plain nanobind one",
        10,
        (calls["cppjit"][0] - calls["nanobind"][0]) * 1e9,
        " ns",
    )
    at_most(
        "Run time, as a share of a build by hand (the worst kernel)",
        1.03,
        max(found["by hand"].values()),
    )
    at_least(
        "Run time of loops that vectorise: `%%cppjit` against `%%cython`", 2, runs_faster("cppjit")
    )
    at_least("The same for `%%cythonjit`", 2, runs_faster("cythonjit"))
    at_least("`--openmp` on two cores", 1.8, found["openmp"])
    at_most("Memory that loading adds", 5, found["memory"][0], " MB")
    at_most("Memory that each of 500 edits adds", 1, found["memory"][1], " MB")
    at_most("Descriptors, threads and processes left by them", 0, found["memory"][2])
    at_most(
        "1,000 small tasks, as a share of a Python function's",
        1.2,
        found["tasks"][0] / found["tasks"][1],
    )
    peers = {
        "pybind11": ("cppimport", 3),
        "Eigen": ("no precompiled header", 2.5),
        "torch": ("`load_inline`", 3),
    }
    for name, (ours, theirs) in found["libraries"].items():
        at_least(
            f"An edit with {name}, against {peers[name][0]} ({duration(ours)}, {duration(theirs)})",
            peers[name][1],
            theirs / ours,
        )
    return rows


def _by_tool(edits: dict[str, Any], column: str, bodies: dict[str, float] | None = None) -> str:
    rows = [
        [
            name,
            *([duration(bodies[name])] if bodies else []),
            *(duration(edits[tool][name][column]) if name in edits[tool] else "" for tool in TOOLS),
        ]
        for name in edits["cppjit"]
    ]
    return _table(["Kernel", *(["`%%cppjit`, body only"] if bodies else []), *TOOLS.values()], rows)


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    compiler = subprocess.check_output(["g++", "-dumpfullversion"], text=True).strip()
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _PACKAGES)
    return (
        f"Measured on {os.cpu_count()} cores of {model[1] if model else platform.machine()}, with "
        f"g++ {compiler} and Python {platform.python_version()}.\nPeers: {versions}."
    )
