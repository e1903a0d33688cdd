"""Signatures that could be bound, but whose converted arguments would lose writes or memory."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .types import CppType

if TYPE_CHECKING:
    from .binder import Binder


def find(binder: Binder, kind: str, types: Sequence[CppType]) -> str | None:
    result, *parameters = types
    for type_ in types:
        is_object = type_.class_name and (type_ is result or type_.cpp.endswith(("&", "*")))
        if name := None if is_object else _shallowly_copied(binder, type_):
            return f"it would copy a {name}, which has a destructor and no copy constructor"
    if kind in ("set", "item setter"):
        values = (type_ for type_ in parameters if not type_.cpp.endswith(("&", "*")))
        if any(binder.has(type_, "shallow-assignment") for type_ in values):
            return "its class has a destructor and no assignment operator"
    keeper = "borrows" in binder.traits or any(binder.has(type_, "borrows") for type_ in types)
    for type_ in parameters:
        if keeper and type_.is_mutable and type_.is_container:
            return (
                f"a reference to its {type_.bare.rstrip('*')} may be kept, and later writes could "
                "not reach the caller; keep a copy, a const reference or a std::span"
            )
    return None


def _shallowly_copied(binder: Binder, type_: CppType) -> str | None:
    if re.search(r"\*|_ptr<|function<|\bBlank<", type_.cpp):
        return None
    for name in re.findall(r"\{([^{}]*)\}", type_.python or ""):
        traits = getattr(binder.classes.get(name), "_jit_traits", ())
        if "shallow-copy" in traits:
            return str(name)
    return None
