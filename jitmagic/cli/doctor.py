"""jitmagic doctor"""

import functools
import importlib.metadata
import os
import platform
import sys
import textwrap
from collections.abc import Callable
from typing import Any

from .. import __version__
from ..api import run_cell
from ..builder import background, precompiled
from ..builder.cache import Cache
from ..builder.log import last_log
from ..definitions import Run
from ..errors import JitError, ToolchainError
from ..options import Language, resolve
from ..recipe import Recipe
from ..reporting import Reporter

_PROBES: dict[str, tuple[Language, str]] = {
    "C++": ("cpp", "int probe(std::vector<int> v) { return v[0] * v[1]; }\n"),
    "Cython": ("cython", "def probe(v):\n    cdef int a = v[0], b = v[1]\n    return a * b\n"),
    "OpenMP": (
        "cpp",
        "#include <omp.h>\nint probe(std::vector<int>) { return 42 + omp_get_level(); }\n",
    ),
}
_OPTIONAL = ("OpenMP",)


def doctor() -> None:
    print(f"jitmagic {__version__} on Python {platform.python_version()} ({sys.executable})")
    packages = ("cython", "libclang-ng", "nanobind", "numpy", "ipython", "ipykernel", "ipywidgets")
    print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages))
    for name, value in sorted(os.environ.items()):
        if name.startswith("JITMAGIC_") or name in ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS"):
            print(f"{name}={value}")
    checks: dict[str, Callable[[], Any]] = {"Cache": lambda: Cache().root}
    checks |= {name: functools.partial(_probe, *probe) for name, probe in _PROBES.items()}
    checks["Precompiled headers"] = _precompiled
    failed = []
    for name, check in checks.items():
        try:
            print(f"{name}: ok, {check()}", flush=True)
        except JitError as error:
            print(f"{name}: not working\n{textwrap.indent(str(error), '    ')}", flush=True)
            failed += [] if name in _OPTIONAL else [name]
    if failed:
        raise ToolchainError(f"not working: {', '.join(failed)}")


def _precompiled() -> str:
    """Cells build without them, but several times more slowly."""
    background.wait()
    if failures := background.failures():
        raise ToolchainError("\n".join(failures))
    said = _probe(*_PROBES["C++"])
    log = last_log(Cache())
    if precompiled.REFUSED in log:
        raise ToolchainError(precompiled.REFUSED)
    if "precompiled header: cached" not in log:
        return "but not in use: that takes GCC or Clang, and a cache of 256 MiB"
    return f"in use, and C++ {said.rpartition(', ')[2]}"


def _probe(language: Language, source: str) -> str:
    options = resolve(language, {"force": True, "quiet": True})
    load = run_cell(Run(Recipe(language, source, options)), Reporter(options))
    if (answer := load.module.probe([6, 7])) != 42:
        raise ToolchainError(f"the probe says that 6 times 7 is {answer}")
    compiler = load.product.compiler
    return f"{compiler.version} ({' '.join(compiler.command)}), built in {load.seconds:.1f} s"
