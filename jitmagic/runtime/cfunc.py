"""A bound function's own address, for callers that need no Python in between."""

import ctypes
from typing import Any

from ..interface import Type
from .binding.memory import globals
from .binding.pointers import CTYPES


def as_ctypes(function: Any) -> Any:
    getattr(function, "_jit_catch_up", bool)()
    details = getattr(function, "_jit_details", None)
    if details is None:
        raise TypeError(f"cfunc needs a function from a C++ cell, not {function!r}")
    if len(details.overloads) > 1:
        raise TypeError(f"{details.path} has {len(details.overloads)} overloads; cfunc needs one")
    overload = details.overloads[0]
    types = [overload.result, *(parameter.type for parameter in overload.parameters)]
    signature = ctypes.CFUNCTYPE(*(_ctype(details.path, type_) for type_ in types))
    if not details.addresses[0]:
        raise TypeError(f"{details.path} is no plain function; call it from one, and pass that")
    globals.keep_forever(function)  # there is no telling who has the address
    return signature(details.addresses[0])


def _ctype(path: str, type_: Type) -> Any:
    target, is_pointer = type_.target, type_.form == "pointer"
    if type_.form == "void":
        return None
    if is_pointer and target.form in ("void", "char"):
        return ctypes.c_void_p if target.form == "void" else ctypes.c_char_p
    if type_.value is type_ and target.form == "number" and target.dtype in CTYPES:
        return ctypes.POINTER(CTYPES[target.dtype]) if is_pointer else CTYPES[target.dtype]
    raise TypeError(
        f"cfunc needs a function of numbers and pointers, and {path} uses {type_.shown}"
    )
