"""Arguments that share memory, where C++ gets a copy of one and may write to either."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

lazy import numpy as np

from ...interface import CONTAINERS, Parameter, Type
from .. import binding
from . import arrays, sparse

_IN_PLACE = ("array", "span", "matrix view", "pointer")


def checker(path: str, parameters: Sequence[Parameter]) -> Callable[..., list[int]] | None:
    """The function gives, for each argument, the number of the one whose value C++ is to get."""
    types = [_dense(parameter.type) for parameter in parameters]
    pairs = [
        (i, k)
        for i, k in itertools.combinations(range(len(types)), 2)
        if _clash(types[i], types[k])
    ]

    def check(args: tuple[Any, ...]) -> list[int]:
        same = list(range(len(args)))
        for i, k in pairs:
            if k >= len(args) or args[i] is None:
                continue
            if (
                _is_copy(types[i])
                and types[i].converted.cpp == types[k].converted.cpp
                and args[i] is args[k]
            ):
                same[k] = same[i]
            elif _overlap(types[i], args[i], types[k], args[k]):
                raise ValueError(
                    f"{path}(): '{parameters[i].name}' and '{parameters[k].name}' overlap. "
                    "C++ would get a copy of one, and so miss the writes to the other. "
                    "Take jit::view for both, which is never copied."
                )
        return same

    return check if pairs else None


def always_copies(parameters: Sequence[Parameter]) -> bool:
    return any(
        (_is_copy(p.type) and not _is_fixed_text(p.type)) or p.type.value.form == "sparse view"
        for p in parameters
    )


def _is_fixed_text(type_: Type) -> bool:
    return type_.converted.form == "string" and not type_.writes


def _is_copy(type_: Type) -> bool:
    return type_.converted is not type_ and type_.converted.form in (
        *CONTAINERS,
        "string",
        "sparse",
    )


def _is_view(type_: Type) -> bool:
    value = type_.value
    return value.form in _IN_PLACE and (value.parts[0].is_element or value.form != "pointer")


def _dense(type_: Type) -> Type:
    """A view of a sparse matrix is one of its values."""
    return type_.value.parts[0] if type_.value.form == "sparse view" else type_


def _writes(type_: Type) -> bool:
    return not type_.value.parts[0].const if _is_view(type_) else type_.writes


def _clash(a: Type, b: Type) -> bool:
    if _is_fixed_text(a) or _is_fixed_text(b):
        return False
    for one, other in (a, b), (b, a):
        may_be_copied = _is_copy(one) or (_is_view(one) and not _writes(one))
        if may_be_copied and (_is_copy(other) or _is_view(other)) and (_writes(a) or _writes(b)):
            return True
        is_object = other.target.form == "class" and other.form != "class"
        held = (part.cpp for part in one.converted.parts)
        if _is_copy(one) and one.writes and is_object and other.target.cpp in held:
            return True
    return False


def _overlap(a_type: Type, a: Any, b_type: Type, b: Any) -> bool:
    (a_ids, a_arrays), (b_ids, b_arrays) = _pieces(a_type, a), _pieces(b_type, b)
    if not a_ids.isdisjoint(b_ids):
        return True
    if not (a_arrays and b_arrays):
        return False
    if all(
        _is_view(t) and arrays.is_in_place(t.value, x[0])
        for t, x in ((a_type, a_arrays), (b_type, b_arrays))
    ):
        return False
    return any(np.shares_memory(x, y) for x in a_arrays for y in b_arrays)


def _pieces(type_: Type, value: Any) -> tuple[set[int], list[Any]]:
    """The ids of the containers and objects in it that can change, and its arrays."""
    ids, found = set(), []
    for piece in _walk(type_.converted, value):
        if isinstance(piece, list | dict | set | binding.native.Instance):
            ids.add(id(piece))
        elif not isinstance(piece, tuple):
            with contextlib.suppress(Exception):
                view = arrays.shared_view(
                    piece.data if sparse.is_sparse(piece) else piece, writable=False
                )
                found += [] if view is None else [view]
    return ids, found


def _walk(type_: Type, value: Any) -> Iterator[Any]:
    yield value
    item = type_.parts[-1] if type_.form in CONTAINERS else None
    if item and item.form in (*CONTAINERS, "class") and isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _walk(item, part)
