"""Pickling for Cython's objects, and those of a cell with its own module.

Left alone, they would pickle by the name of their module, which a worker cannot import.
"""

import contextlib
import copyreg
import operator
import pickle
from typing import Any

from . import references
from .references import Reference


def enable(module: Any) -> None:
    own_names = module.__spec__.name, module.__name__
    for value in list(vars(module).values()):
        members = [value]
        if isinstance(value, type) and value.__module__ in own_names:
            references.classes[value] = module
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
    """A class or function that pickles by name writes its module's name. Unpickling this name runs
    the cell, and gives the name under which that run can be imported."""

    module: Any

    def __new__(cls, name: str, module: Any) -> _ModuleName:
        made = super().__new__(cls, name)
        made.module = module
        return made

    def __reduce_ex__(self, protocol: Any) -> Any:
        return references.import_name, (self.module,)


def _is_cython_function(value: Any) -> bool:
    return "cython_function" in type(value).__name__


def _reduce_function(function: Any) -> Any:
    load = function.__globals__.get("__jit_load__")
    if load is None:
        return function.__reduce__()
    with contextlib.suppress(AttributeError):
        if references.find(load.module, function.__qualname__) is function:
            return references.find, (load.module, function.__qualname__)
    for name, value in vars(load.module).items():
        if value is function:
            return references.find, (load.module, name)
        fused = getattr(value, "__signatures__", None) if _is_cython_function(value) else None
        for types, specialised in (fused or {}).items():
            if specialised is function:
                return operator.getitem, (value, tuple(types.split("|")))
    raise pickle.PicklingError(
        f"cannot pickle {function!r}: it has no name at its cell's top level"
    )


def _reduce_object(value: Any) -> Any:
    def referred(item: Any) -> Any:
        return Reference(item) if isinstance(item, type) and item in references.classes else item

    reduced = value.__reduce_ex__(2)
    if isinstance(reduced, str):
        return reduced
    make, arguments, *rest = reduced
    return references.rebuild, (referred(make), tuple(map(referred, arguments))), *rest
