"""The module of a cell, and the objects that stand for its namespaces."""

import types
from collections.abc import Callable
from typing import Any


class Module(types.ModuleType):
    _jit_reduce: Callable[[], Any]  # set by whoever knows how to build it again
    _jit_skipped: dict[str, str]
    _jit_find: Callable[[str], Any]  # pickles call these two: by path, and by a class's C++ name
    _jit_find_class: Callable[[str], Any]

    def __reduce__(self) -> Any:
        return self._jit_reduce()

    def __getattr__(self, name: str) -> Any:
        if reason := vars(self).get("_jit_skipped", {}).get(name):
            raise AttributeError(f"{name} was not bound: {reason}")
        raise AttributeError(f"'{self.__name__}' has no attribute '{name}'", name=name, obj=self)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(name for name in vars(type(self)) if name[0] != "_")})


def new_scope(name: str) -> Module:
    """Each has a class of its own, because only a class can hold a live variable."""
    scope: Module = type("Module", (Module,), {})(name)
    scope._jit_skipped = {}
    return scope
