"""Finds the bound class of an object from the name of its type, as C++ gives that at run time."""

import ctypes
import weakref
from typing import Any

_binders: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()


def add(binary: Any, binder: Any) -> None:
    _binders[binary] = weakref.ref(binder)


def class_named(binary: Any, address: int) -> Any:
    """Each binary has its own copy of the name. Where none has that one, it is a library's."""
    owners = (other for other in list(_binders) if 0 <= address - other.start < other.size)
    binary = next(owners, binary)
    binder = _binders[binary]() if binary else None
    name = ctypes.string_at(address).decode()
    classes = binder.classes.values() if binder else ()
    return next((made for made in classes if getattr(made, "_jit_type_name", "") == name), None)


def kind_named(binary: Any, address: int) -> int:
    if (made := class_named(binary, address)) is None:
        return 0
    binary.classes_met.add(made)
    found = binary.library.kinds[address] = ctypes.addressof(made._jit_kind)
    return found
