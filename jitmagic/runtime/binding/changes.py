"""Applies what C++ changed in a converted value to the original, and leaves the rest as it was.

Converting may round a number, reorder a dict or copy an object, and none of that is a change.
"""

import ctypes
import marshal
from typing import Any

from .. import binding

_WITHOUT_REFERENCES = 2  # the version of marshal in which equal values give equal bytes


def merged(original: Any, before: Any, after: Any) -> Any:
    """`before` is the original as C++ got it. Gives the original itself if nothing changed."""
    exact = _bytes(before)
    if exact == _bytes(after) if exact else _same(before, after):
        return original
    if type(before) is type(after) is dict and before.keys() == getattr(original, "keys", set)():
        kept = {k: merged(v, before[k], after[k]) for k, v in original.items() if k in after}
        return kept | {key: value for key, value in after.items() if key not in kept}
    is_sequence = type(before) is type(after) and type(after) in (list, tuple)
    if not (is_sequence and isinstance(original, list | tuple) and len(original) >= len(before)):
        return after
    is_flat = not isinstance(next(iter(before), None), list | tuple | dict | set)
    if exact and is_flat and exact == _bytes(original):
        return after
    # A callback may have added to the original meanwhile.
    added = *after[len(before) :], *original[len(before) :]
    return type(after)([*map(merged, original, before, after, strict=False), *added])


def _bytes(value: Any) -> bytes:
    """Unlike ==, these tell 0.0 from -0.0 and 1 from 1.0, and find NaN equal to itself."""
    try:
        return marshal.dumps(value, _WITHOUT_REFERENCES)
    except ValueError:  # it has objects
        return b""


def _same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if exact := _bytes(a):
        return exact == _bytes(b)
    if isinstance(a, dict):
        return _same(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b, strict=False))
    if not isinstance(a, binding.native.Instance):
        return isinstance(a, set) and a == b
    if ctypes.string_at(a._jit_value, size := a._jit_kind.size) == ctypes.string_at(
        b._jit_value, size
    ):
        return True
    fields = (getattr(type(a), name).whole for name in a._jit_fields)
    return a._jit_plain and all(_same(field(a), field(b)) for field in fields)
