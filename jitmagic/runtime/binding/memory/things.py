"""What C++ can point to, and what can hold such a pointer."""

import ctypes
import functools
import struct
import sys
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from ....interface import FLAT, POINTING, UNKNOWN, WHOLE_BLOCK, Memory, Region, Span
from ... import binding
from ..descriptions import Kind, Territory

_VAGUE = Memory((UNKNOWN.at(WHOLE_BLOCK),), UNKNOWN.owns)
_NOTHING = Memory()
_INERT = {int, float, complex, bool, type(None)}


class Buffer:
    """Bytes that Python has lent to C++: an array's, a string's or a converted argument's."""

    __slots__ = ("__weakref__", "end", "region", "source", "start")

    def __init__(self, source: Any, start: int, size: int, territory: int = 0) -> None:
        self.source, self.start, self.end = source, start, start + max(size, 1)
        self.region = _territory(territory, size) if territory else None


# Those that C++ has stored a pointer into, by their starts.
kept_buffers: weakref.WeakValueDictionary[int, Buffer] = weakref.WeakValueDictionary()


@functools.cache
def _territory(territory: int, size: int) -> Region:
    span = 0, size, FLAT if territory == Territory.SHALLOW else POINTING
    return Region((span,), owns=UNKNOWN.owns, shares=territory == Territory.SHARED)


@functools.cache
def packed(spans: tuple[Span, ...]) -> bytes:
    return b"".join(struct.pack("nNN", *span) for span in spans)


def aiming(memory: Memory) -> bytes | None:
    """For a Kind: the spans in which it may point to something."""
    regions = [region for region in memory.regions if region.points]
    return packed(sum((region.spans for region in regions), ())) if regions else None


def memory_of(instance: Any) -> Memory:
    return _VAGUE if instance._jit_vague else getattr(instance, "_jit_memory", _NOTHING)


@functools.cache
def place_type() -> Any:
    """A place is a holder that is no object: a cell's globals, or a std::function's captures."""
    slots = "_jit_memory", "_jit_kind", "_jit_guests"
    return type("Place", (binding.native.Instance,), {"__slots__": slots})


def new_place(address: int, size: int, regions: Iterable[Region], type_: Any = None) -> Any:
    memory = Memory(tuple(regions))
    kind = Kind(type_ or place_type(), size=size)
    if (spans := aiming(memory)) is not None:
        kind.aiming = spans
    place = binding.native.refer(address, ctypes.addressof(kind))
    place._jit_memory, place._jit_kind = memory, kind
    return place


def is_borrowed(instance: Any) -> bool:
    return not instance._jit_owner and not isinstance(instance, place_type())


def instance_behind(value: Any) -> Any:
    """The value if it is an instance, or the one behind an array, a pointer or a std::function."""
    instance = binding.native.Instance
    if isinstance(value, instance):
        return value
    is_array = type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)
    behind = value.base if is_array else getattr(value, "_jit_place", None)
    return behind if isinstance(behind, instance) else None


def lent(values: Iterable[Any], temporaries: Iterable[Any]) -> list[Any]:
    """The instances and Buffers in a call's arguments, and in what was made from them."""
    found = [thing for value in leaves(values) for thing in _things(value, value)]
    converted = []
    for entry in temporaries:
        start, size, territory = binding.native.extent(entry)
        if territory:
            converted.append((entry, start, size, territory))
        else:
            found += (thing for value in leaves([entry]) for thing in _things(value, entry))
    # A converted container may point to its items.
    items = tuple(found)
    return found + [
        Buffer((entry, items if territory == Territory.DEEP else ()), start, size, territory)
        for entry, start, size, territory in converted
    ]


def _things(value: Any, source: Any) -> Iterator[Any]:
    if (instance := instance_behind(value)) is not None:
        yield instance
    start, size, _ = binding.native.extent(value)
    if start:
        yield Buffer(source, start, size + isinstance(value, str | bytes))


def leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, dict):
            yield from leaves(value.items())
        elif isinstance(value, list | tuple | set | frozenset):
            if not _INERT.issuperset(map(type, value)):
                yield from leaves(value)
        elif type(value) not in _INERT:
            yield value
