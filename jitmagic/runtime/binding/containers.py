"""Takes Python's containers apart into lists for the native code, and puts them together."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Mapping, Sequence, Set
from itertools import chain
from typing import Any

from ...interface import Type
from .descriptions import Level


def hooks(type_: Type) -> dict[str, Any]:
    """`type` is what needs no `unpack`. A view into a list needs a copy, which cannot change."""
    if type_.form in ("map", "multimap"):
        pack = _as_dict if type_.form == "map" else _as_pairs
        return {"unpack": functools.partial(_entries, type_.form == "multimap"), "pack": pack}
    if type_.form == "set":
        return {"unpack": _members, "pack": set}
    if type_.form == "tuple":
        return {"unpack": _items, "pack": tuple, "type": tuple}
    unpack = _members if type_.form == "multiset" else _items
    return {"unpack": unpack, "type": tuple if type_.points else list}


def _items(value: Any, level: int) -> tuple[Any, ...]:
    is_sequence = isinstance(value, Sequence) or hasattr(value, "__getitem__")
    if not is_sequence or isinstance(value, str | bytes | Mapping):
        raise TypeError("it is not a sequence")
    len(value)  # what can only be indexed may never end
    return tuple(value)


def _members(value: Any, level: int) -> tuple[Any, ...]:
    if isinstance(value, Set):
        return tuple(value)
    if level < Level.SAME_KIND or isinstance(value, str | bytes):
        raise TypeError("it is not a set")
    return tuple(value) if isinstance(value, Mapping) else _items(value, level)


def _entries(repeats: bool, value: Any, level: int) -> list[Any]:
    if repeats and not hasattr(value, "items"):
        return [part for key, item in _items(value, level) for part in (key, item)]
    return list(chain.from_iterable(value.items()))


def _as_pairs(parts: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(parts[::2], parts[1::2], strict=True))


def _as_dict(parts: list[Any]) -> dict[Any, Any]:
    return dict(zip(parts[::2], parts[1::2], strict=True))


def wide_integer(type_: Type) -> tuple[Callable[..., Any], Callable[[bytes], int]]:
    """The hooks of an __int128."""
    signed = type_.dtype[0] == "i"
    return (
        lambda value, level: (operator.index(value).to_bytes(16, sys.byteorder, signed=signed),),
        lambda data: int.from_bytes(data, sys.byteorder, signed=signed),
    )
