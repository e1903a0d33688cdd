"""Takes Python's containers apart into lists for the native code, and puts them together."""

import functools
import operator
import sys
from collections.abc import Callable, Mapping, Sequence, Set
from itertools import chain
from typing import Any

from ...interface import Type
from . import columns, sparse
from .arrays import remembering_refusal
from .descriptions import Level


def hooks(type_: Type, loads: bool) -> dict[str, Any]:
    """The native code needs no hook for a value of `type`."""
    if type_.form in ("sparse", "sparse view"):
        unpack = functools.partial(sparse.to_parts, type_)
        return {"unpack": unpack, "pack": functools.partial(sparse.from_parts, type_)}
    if type_.form == "map":
        return {"type": dict, "unpack": functools.partial(_entries, False)}
    if type_.form == "multimap":
        return {"unpack": functools.partial(_entries, True), "pack": _as_pairs}
    if type_.form == "set":
        return {"unpack": _members, "pack": set}
    # A view into a list needs a copy of it, which cannot change.
    is_tuple = type_.form == "tuple" or (loads and type_.points)
    may_miss = any(part.form in ("optional", "void", "pointer") for part in type_.walk())
    items = _members if type_.form == "multiset" else functools.partial(_items, may_miss=may_miss)
    return {"type": tuple if is_tuple else list, "unpack": items}


def _items(value: Any, level: int, may_miss: bool = False) -> tuple[Any, ...]:
    if columns.is_column(value):
        with remembering_refusal(value):
            return tuple(columns.as_items(value, may_miss))
    is_sequence = isinstance(value, Sequence) or hasattr(value, "__getitem__")
    if not is_sequence or isinstance(value, str | bytes | Mapping):
        raise TypeError("it is not a sequence")
    len(value)  # what can only be indexed may never end
    return tuple(value)


def _members(value: Any, level: int) -> tuple[Any, ...]:
    if isinstance(value, Set):
        return tuple(value)
    if level < Level.WIDER or isinstance(value, str | bytes):
        raise TypeError("it is not a set")
    return tuple(value) if isinstance(value, Mapping) else _items(value, level)


def _entries(repeats: bool, value: Any, level: int) -> list[Any]:
    if repeats and not hasattr(value, "items"):
        return [part for key, item in _items(value, level) for part in (key, item)]
    return list(chain.from_iterable(value.items()))


def _as_pairs(parts: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(parts[::2], parts[1::2], strict=True))


def wide_integer(type_: Type) -> tuple[Callable[..., Any], Callable[[bytes], int]]:
    """The hooks of an __int128."""
    signed = type_.dtype[0] == "i"
    return (
        lambda value, level: (operator.index(value).to_bytes(16, sys.byteorder, signed=signed),),
        lambda data: int.from_bytes(data, sys.byteorder, signed=signed),
    )
