"""Turns measurements into the tables of docs/benchmarks.md."""

import importlib.metadata
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .edits import CPPJIT_PYTHON
from .targets import Target, duration, targets

PAGE = Path(__file__).parent.parent / "docs/benchmarks.md"
MARK = "<!-- The benchmark writes what follows. -->"
TOOLS = {
    "cppjit": "`%%cppjit`", "cythonjit": "`%%cythonjit`", "cython": "`%%cython`", "numba": "Numba",
    "cppyy": "cppyy", "pypi_cppjit": "cppjit",
    "tvm_ffi": "tvm-ffi", "magicbind": "magicbind", "cppimport": "cppimport",
}  # fmt: skip
_PACKAGES = ("cython", "numba", "cppyy", "apache-tvm-ffi", "magicbind", "cppimport")


def write(found: dict[str, Any]) -> str:
    edits = found["edits"]
    features = [(label, duration(value)) for label, value in found["features"].items()]
    sections = {
        "Targets": _table(["What", "Target", "Measured", ""], map(_verdict, targets(found))),
        "From source to a first result": _by_tool(edits, "new"),
        "Where an edit's time goes": _steps(edits),
        "Cython cells": _table(
            ["Cell", "`%%cythonjit`", "`%%cython`"],
            ([label, *map(duration, pair)] for label, pair in found["cython"].items()),
        ),
        "Run time, large input": _by_tool(edits, "large"),
        "Run time, small input": _by_tool(edits, "small"),
        "Passing data": _table(
            ["What", "10 elements", "A million"],
            ([label, *map(duration, times)] for label, times in found["data"].items()),
        ),
        "Other features": _table(["What", "Time"], features),
    }
    text = "\n\n".join([_machine(), *(f"## {title}\n\n{body}" for title, body in sections.items())])
    PAGE.write_text(f"{PAGE.read_text().partition(MARK)[0]}{MARK}\n\n{text}\n")
    return text


def _verdict(target: Target) -> list[str]:
    what, relation, limit, value, unit = target
    met = value >= limit if relation == "≥" else value <= limit
    return [
        what,
        f"{relation} {limit:g}{unit}",
        f"{value:.3g}{unit}",
        "met" if met else "**missed**",
    ]


def _by_tool(edits: dict[str, Any], column: str) -> str:
    columns = {heading: (tool, column) for tool, heading in TOOLS.items()}
    if column == "new":
        columns = {"`%%cppjit`, body only": ("cppjit", "body")} | columns
    rows = [
        [name, *(duration(row[tool][key]) if tool in row else "" for tool, key in columns.values())]
        for name, row in edits.items()
        if column in row["cppjit"]
    ]
    return _table(["Kernel", *columns], rows)


def _steps(edits: dict[str, Any]) -> str:
    steps = "Reading", "Compiling", "Linking"
    rows = []
    for name, row in edits.items():
        times = [row["cppjit"][step] for step in steps]
        rows.append([name, *map(duration, [*times, row["cppjit"]["body"] - sum(times)])])
    return _table(["Kernel", "Clang reads it", "GCC compiles it", "Linking", "The rest"], rows)


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    compiler = subprocess.check_output(["g++", "-dumpfullversion"], text=True).strip()
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _PACKAGES)
    asked = "import importlib.metadata as m, platform; print('cppjit', m.version('cppjit'), 'on Python', platform.python_version())"
    cppjit = subprocess.check_output([CPPJIT_PYTHON, "-c", asked], text=True).strip()
    return (
        f"Measured on {os.cpu_count()} cores of {model[1] if model else platform.machine()}, with "
        f"g++ {compiler} and Python {platform.python_version()}.\nPeers: {versions}, and {cppjit}."
    )
