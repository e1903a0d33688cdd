"""Carries a write through a reference back to the caller. None may land in a temporary copy."""

import functools
import operator
from collections.abc import Callable
from typing import Any

lazy import numpy as np

from ...interface import CONTAINERS, Type
from .arrays import dtype_name, remembering_refusal
from .changes import merged
from .copies import is_frozen

FORMS = (*CONTAINERS, "string", "sparse", "array", "tensor", "pointer", "unique", "shared")

_TARGETS: dict[str, Any] = {"set": set, "map": dict, "matrix": ()}

Commit = Callable[[], object]
Prepare = Callable[[Any, Any, Any], Commit | None]


def check_container(type_: Type, target: Any) -> Any:
    if isinstance(target, _TARGETS.get(type_.form, list)) and not is_frozen(target):
        return target
    with remembering_refusal(target):
        is_array = type_.holds_numbers or type_.form == "matrix"
        if not (is_array and isinstance(target, np.ndarray)):
            raise TypeError("the function may change it, and the change could not reach you")
        dtype = dtype_name(type_.parts[0].dtype)
        if target.dtype != dtype or not target.flags.writeable:
            raise TypeError(f"the function may change it, so it must be a writable {dtype} array")
    return target


def write_back(writes: list[tuple[Prepare, Any, Any, Any]]) -> None:
    """Each has a function below, the argument, and its value before and after the call."""
    commits = [prepare(target, before, after) for prepare, target, before, after in writes]
    for commit in commits:  # none of these fails, so it is all or nothing
        if commit:
            commit()


def replace_contents(target: Any, before: Any, after: Any) -> Commit | None:
    if before is None:
        if target.shape != after.shape:
            raise ValueError(
                f"the function changed its argument's shape from {target.shape} to {after.shape}, "
                "which a NumPy array cannot follow; pass a list, or return the result"
            )
        return functools.partial(operator.setitem, target, ..., after)
    contents = merged(target, before, after)
    if contents is target:
        return None
    if isinstance(target, list):
        return functools.partial(operator.setitem, target, slice(None), contents)
    return lambda: (target.clear(), target.update(contents))


def unboxed(target: Any) -> Any:
    """A list of one object is a place where a reference to a pointer can put another."""
    return target[0] if type(target) is list and len(target) == 1 else target


def reseat(type_: Type, target: Any, before: int, value: Any) -> Commit:
    if type_.is_object_pointer and unboxed(target) is not target:
        return functools.partial(operator.setitem, target, 0, value)
    what = "object" if type_.is_object_pointer else type_.form
    remedy = "pass a list of one, as in [x]" if type_.is_object_pointer else f"return the {what}"
    raise ValueError(
        f"the function gave its {type_.shown}& parameter a new {what}, which cannot reach the "
        f"caller; {remedy}"
    )
