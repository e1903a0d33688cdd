"""A load is one run of a cell. Its classes are its own, and it lives as long as the process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from ..recipe import Recipe
from ..runtime.product import Exports, Product
from .snapshot import Snapshot


@dataclass(eq=False)
class Load:
    recipe: Recipe
    included: Mapping[str, Load]
    token: str = field(default_factory=lambda: os.urandom(8).hex())  # the same in every worker
    process: int | None = field(default_factory=os.getpid)  # where it ran; None if unpickled
    imported: Mapping[str, Load] = field(default_factory=dict)  # named cells, by Cython's import
    compiled: bool = False
    seconds: float = 0
    product: Product = field(init=False)
    snapshot: Snapshot = field(init=False)
    exports: Exports = field(init=False)

    @property
    def module(self) -> ModuleType:
        return self.exports.module

    @property
    def import_name(self) -> str:
        return f"_jitmagic_{self.token}"

    @property
    def is_program(self) -> bool:
        return self.product.entry.meta.get("kind") == "program"

    def included_classes(self) -> dict[str, Any]:
        binders = [load.exports.binder for load in self.included.values() if load.exports.binder]
        everything = {name: made for binder in binders for name, made in binder.classes.items()}
        own = [(n, c) for b in binders for n, c in b.classes.items() if c._jit_binder is b]
        return everything | dict(own)


by_token: dict[str, Load] = {}
