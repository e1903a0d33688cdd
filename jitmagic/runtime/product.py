"""What a front end hands over: a built cell, ready to be opened."""

from __future__ import annotations

import importlib
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..builder.build import Build
from ..builder.cache import Entry
from ..builder.toolchain import Compiler
from . import crashes, loader, support

# One row of an annotation: a line's number, the code behind it, a remark, and its weight from -1
# (good) to 1 (costly).
Row = tuple[int, str, str, float]


@dataclass
class Product:
    entry: Entry
    compiler: Compiler
    annotation: list[Row] | None = None

    def create_module(
        self, build: Build, name: str, patch: Callable[[bytes], bytes] = bytes, source: str = ""
    ) -> types.ModuleType:
        """A fresh copy, not yet executed. Given its `source`, crashes are traced to their lines."""
        binary = patch(loader.read(self.entry))
        loader.check_libraries(build, self.entry)
        support.prepare(build, self.compiler, binary)
        for package in self.entry.meta.get("imports", ()):
            importlib.import_module(package)
        with loader.opened(build, binary) as opened:
            if source:
                crashes.remember_debug_build(opened.path, binary, source)
            return opened.create_module(name)


@dataclass
class Exports:
    """What running a cell gave."""

    module: types.ModuleType
    names: dict[str, Any]
    skipped: dict[str, str] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)  # live attributes of the module
    state: list[str] = field(default_factory=list)  # what would start over in a worker
    binder: Any = None


def public_names(module: types.ModuleType) -> dict[str, Any]:
    found = vars(module)
    names = found.get("__all__", [name for name in found if not name.startswith("_")])
    return {name: getattr(module, name) for name in names}
