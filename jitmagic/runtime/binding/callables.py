"""Callables as C++ takes them. A bound function that fits is called with no Python in between."""

import ctypes
import functools
import gc
import struct
import weakref
from collections.abc import Mapping
from typing import Any

from ...interface import Binding, Type
from .. import binding
from .arrays import remembering_refusal

_POINTER = struct.Struct("P")
_COPIED_IN = ("number", "char", "enum", "class")  # a thunk moves from any other argument


class _Code(ctypes.c_char * 1):  # type: ignore[misc]
    """A function's address, as memory that C++ may store a pointer to and so keep alive."""

    function: Any


class _Stub(_Code):
    def __del__(self) -> None:
        binding.native.close_stub(ctypes.addressof(self))


def native_call(signature: Type, classes: Mapping[str, Any], function: Any) -> tuple[int, int]:
    """The address of one with just that signature; or a callee and its thunk; or zeros."""
    function._jit_catch_up()
    details, found = function._jit_details, (0, 0)
    objects = (part.key for part in signature.walk() if part.form == "class")
    if any(
        getattr(details.classes.get(k), "_jit_layout", "") != classes[k]._jit_layout
        for k in objects
    ):
        return found
    for bound, address, (callee, thunks) in zip(
        details.overloads, details.addresses, details.thunks, strict=True
    ):
        own = bound.result, *(parameter.type for parameter in bound.parameters)
        if address and [part.cpp for part in own] == [part.cpp for part in signature.parts]:
            return address, 0
        left_out = len(own) - len(signature.parts)
        if 0 <= left_out < len(thunks) and _thunk_fits(bound, signature):
            found = found if found[1] else (callee, thunks[left_out])
    return found


def _thunk_fits(bound: Binding, signature: Type) -> bool:
    def fits(own: Type, given: Type) -> bool:
        is_read = (own.form == "reference" and not own.writes) or own.form in _COPIED_IN
        is_alike = own.cpp == given.cpp or (is_read and own.value.cpp == given.value.cpp)
        return is_alike and own.converted is own.value

    result, *parameters = signature.parts
    is_in_place = bound.result.cpp == result.cpp and result.form != "class"
    pairs = zip(bound.parameters, parameters, strict=False)
    return is_in_place and bound.kind != "constructor" and all(fits(p.type, t) for p, t in pairs)


class FunctionPointer:
    """Loads one. `converter` calls Python, and `entry` is the glue's function that leads there."""

    def __init__(
        self, type_: Type, classes: Mapping[str, Any], converter: Any, entry: int, binary: Any
    ) -> None:
        self._signature, self._classes, self._binary = type_.parts[0], classes, binary
        self._open = functools.partial(binding.native.open_stub, ctypes.addressof(converter), entry)

    def __call__(self, value: Any, level: int) -> tuple[bytes, Any]:
        if value is None:
            return _POINTER.pack(0), None
        with remembering_refusal(value):
            if not callable(value):
                raise TypeError("it is not callable")
            is_bound = isinstance(value, binding.native.Function)
            address, thunk = (
                native_call(self._signature, self._classes, value) if is_bound else (0, 0)
            )
            code = _Code.from_address(address) if address and not thunk else self._stub(value)
        code.keep = value, self._binary
        return _POINTER.pack(ctypes.addressof(code)), code

    def _stub(self, value: Any) -> _Stub:
        """The runtime refers to the callable weakly, or a cycle through it would never go."""
        function = functools.partial(value)
        address = self._open(weakref.proxy(function))
        if not address:
            gc.collect()
            address = self._open(weakref.proxy(function))
        if not address:
            raise TypeError("no function pointer is left for a Python callable; use std::function")
        stub: _Stub = _Stub.from_address(address)
        stub.function = function
        return stub
