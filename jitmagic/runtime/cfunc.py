"""A bound function's own address, for callers that need no Python in between."""

from __future__ import annotations

import ctypes
from typing import Any

from .binding.types import NUMBERS, CppType


def as_ctypes(function: Any) -> Any:
    details = getattr(function, "_jit_details", None)
    if details is None:
        raise TypeError(f"cfunc needs a function from a C++ cell, not {function!r}")
    if len(details.overloads) > 1:
        raise TypeError(f"{details.path} has {len(details.overloads)} overloads; cfunc needs one")
    overload = details.overloads[0]
    types = [_ctype(details.path, type_) for type_ in overload.types]
    if overload.address is None:
        raise TypeError(f"{details.path} is no plain function; call it from one, and pass that")
    return ctypes.CFUNCTYPE(*types)(overload.address)


def _ctype(path: str, type_: CppType) -> Any:
    name = type_.cpp.removeprefix("const ")
    special = {"void": None, "void*": ctypes.c_void_p, "char*": ctypes.c_char_p}
    if name in special or name in NUMBERS:
        return (special | NUMBERS)[name]
    if name.endswith("*") and name[:-1] in NUMBERS:
        return ctypes.POINTER(NUMBERS[name[:-1]])
    raise TypeError(f"cfunc needs a function of numbers and pointers, and {path} uses {type_.cpp}")
