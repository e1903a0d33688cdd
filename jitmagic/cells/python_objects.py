"""Pickling for Cython's objects, and those of a cell with its own module.

Left alone, they would pickle by the name of their module, which a worker cannot import.
"""

from __future__ import annotations

import contextlib
import copyreg
import operator
import pickle
from typing import Any

from . import pickles

_classes: dict[type, Any] = {}  # the module of each


def enable(module: Any) -> None:
    own_names = module.__spec__.name, module.__name__
    for value in list(vars(module).values()):
        members = [value]
        if isinstance(value, type) and value.__module__ in own_names:
            _classes[value] = module
            copyreg.pickle(value, _reduce_object)
            members += vars(value).values()
        for member in filter(_is_cython_function, members):
            copyreg.pickle(type(member), _reduce_function)
        if (
            callable(value)
            and not _is_cython_function(value)
            and getattr(value, "__module__", None) in own_names
        ):
            with contextlib.suppress(TypeError, AttributeError):  # an extension type is immutable
                value.__module__ = _ModuleName(value.__module__, module)


class _ModuleName(str):
    """What pickles by name writes this name. Reading it loads the cell, and names that load."""

    module: Any

    def __new__(cls, name: str, module: Any) -> _ModuleName:
        made = super().__new__(cls, name)
        made.module = module
        return made

    def __reduce_ex__(self, protocol: Any) -> Any:
        return pickles.import_name, (self.module,)


class Reference:
    """Stands for a class in a pickle."""

    def __init__(self, made: type) -> None:
        self.made = made

    def __reduce__(self) -> Any:
        return pickles.find, (_classes[self.made], self.made.__qualname__)

    def __deepcopy__(self, memo: Any) -> type:
        return self.made


def _is_cython_function(value: Any) -> bool:
    return "cython_function" in type(value).__name__


def _reduce_function(function: Any) -> Any:
    load = function.__globals__.get("__jit_load__")
    if load is None:
        return function.__reduce__()
    with contextlib.suppress(AttributeError):
        if pickles.find(load.module, function.__qualname__) is function:
            return pickles.find, (load.module, function.__qualname__)
    for name, value in vars(load.module).items():
        if value is function:
            return pickles.find, (load.module, name)
        fused = getattr(value, "__signatures__", None) if _is_cython_function(value) else None
        for types, specialised in (fused or {}).items():
            if specialised is function:
                return operator.getitem, (value, tuple(types.split("|")))
    raise pickle.PicklingError(
        f"cannot pickle {function!r}: it has no name at its cell's top level"
    )


def _reduce_object(value: Any) -> Any:
    def referred(item: Any) -> Any:
        return Reference(item) if isinstance(item, type) and item in _classes else item

    reduced = value.__reduce_ex__(2)
    if isinstance(reduced, str):
        return reduced
    make, arguments, *rest = reduced
    return pickles.rebuild, (referred(make), tuple(map(referred, arguments))), *rest
