"""Pointers that come with no length and no class: to void, to numbers, and to other pointers."""

import ctypes
import functools
import operator
import struct
from collections.abc import Callable
from typing import Any, NoReturn

lazy import numpy as np

from ...interface import Type
from .. import binding
from . import records
from .arrays import remembering_refusal, shared_view
from .descriptions import Level
from .memory.things import instance_behind, lent

CTYPES: dict[str, Any] = {
    "b1": ctypes.c_bool, "f4": ctypes.c_float, "f8": ctypes.c_double, "f16": ctypes.c_longdouble,
    "i1": ctypes.c_int8, "i2": ctypes.c_int16, "i4": ctypes.c_int32, "i8": ctypes.c_int64,
    "u1": ctypes.c_uint8, "u2": ctypes.c_uint16, "u4": ctypes.c_uint32, "u8": ctypes.c_uint64,
}  # fmt: skip
_POINTER = struct.Struct("P")
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Pointer:
    """What the results below have in common."""

    _jit_place: Any = None  # stands for the memory that it points to

    def __iter__(self) -> NoReturn:
        raise TypeError("a pointer has no length; index it, as in p[0] or p[:n]")


class Handle(Pointer):
    """A void*."""

    def __init__(self, address: int) -> None:
        self.address = address
        self._jit_place = binding.native.refer(address)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.address:#x}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and other.address == self.address

    def __hash__(self) -> int:
        return hash(self.address)

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle a pointer: it means nothing in another process")


def handle(data: bytes) -> Handle | None:
    (address,) = _POINTER.unpack(data)
    return Handle(address) if address else None


def any_address(target: Type, value: Any, level: int) -> tuple[bytes, Any]:
    with remembering_refusal(value):
        _check_alive(value)
        if value is None or isinstance(value, Handle):
            return _POINTER.pack(value.address if value else 0), None
        if level < Level.ANY:
            raise TypeError("it needs converting")
        if isinstance(value, binding.native.Instance):
            if not value._jit_value or (value._jit_readonly and not target.const):
                raise TypeError("it is const, or has no value")
            return _POINTER.pack(value._jit_value), None
        if isinstance(value, ctypes._Pointer | ctypes.c_void_p):
            return bytes(value), None
        if type(value).__name__ == "PyCapsule":
            return _POINTER.pack(_capsule_address(value, _capsule_name(value))), None
        array = shared_view(value, not target.const)
        if array is None or not array.flags.c_contiguous or array.dtype.hasobject:
            raise TypeError("it is no handle, object or contiguous buffer")
        if not (target.const or array.flags.writeable):
            raise TypeError("it is read-only")
        return _POINTER.pack(array.ctypes.data), array


def to_numbers(target: Type, data: bytes) -> Any:
    pointer = _pointer_class(target.dtype, target.const).from_buffer_copy(data)
    if pointer:
        pointer._jit_place = binding.native.refer(*_POINTER.unpack(data))
    return pointer or None


def _check_alive(value: Any) -> None:
    if (place := getattr(value, "_jit_place", None)) is not None and not place._jit_value:
        raise TypeError("C++ has freed what it points to")


@functools.cache
def _pointer_class(dtype: str, const: bool) -> Any:
    def refuse(*args: Any) -> NoReturn:
        raise TypeError("this pointer is const")

    base: Any = ctypes.POINTER(CTYPES[dtype])
    attributes = {"_type_": base._type_, "__iter__": Pointer.__iter__, "_jit_place": None}
    return type(base)(
        base.__name__, (base,), attributes | ({"__setitem__": refuse} if const else {})
    )


def _belonging_to(item: Any, owners: list[Any]) -> Any:
    instance = instance_behind(item)
    if instance is not None and not (instance._jit_owner or instance._jit_owners):
        instance._jit_owners = tuple(owners)
    return item


class Pointers(Handle):
    """A returned T**."""

    def __init__(self, address: int, listed: Listed) -> None:
        super().__init__(address)
        self._listed = listed

    def __getitem__(self, index: int) -> Any:
        _check_alive(self)
        found = ctypes.c_size_t.from_address(self.address + index * _POINTER.size).value
        item = binding.native.dump_pointer(self._listed.dumper, found)
        return _belonging_to(item, [self._jit_place])


class Listed:
    """The hooks of a T**. It takes a list, in which C++ may replace items, or an array's rows."""

    def __init__(self, type_: Type, loader: int, dumper: int) -> None:
        self.type, self.loader, self.dumper = type_, loader, dumper

    def load(self, value: Any, level: int) -> tuple[bytes, Any]:
        if value is None or (isinstance(value, Pointers) and value._listed.type == self.type):
            return _POINTER.pack(value.address if value else 0), None
        with remembering_refusal(value):
            if not isinstance(value, list | tuple) and getattr(value, "ndim", 0) < 2:
                raise TypeError("it is not a list")
            items = [self._mutable(item) for item in value]
            loaded = [binding.native.load_pointer(self.loader, item) for item in items]
        addresses = [address for address, _ in loaded]
        # C++ gets the first half, with the null that ends an argv. The second is to compare with.
        array = (ctypes.c_size_t * (2 * len(items) + 1))(*addresses, 0, *addresses)
        return _POINTER.pack(ctypes.addressof(array)), (array, items, loaded)

    def dump(self, data: bytes) -> Pointers | None:
        (address,) = _POINTER.unpack(data)
        return Pointers(address, self) if address else None

    def write_back(self, target: Any, _: Any, pointers: Pointers) -> Callable[[], None] | None:
        if target is None or isinstance(target, Pointers):
            return None
        array = (ctypes.c_size_t * (2 * len(target) + 1)).from_address(pointers.address)
        before, after = array[len(target) + 1 :], array[: len(target)]
        if before == after:
            return None
        if not isinstance(target, list):
            raise ValueError(f"the function changed its {self.type.shown}; pass a list of the rows")
        given = dict(zip(before, target, strict=True))
        items = [given[new] if new in given else self._fresh(new, target) for new in after]
        return functools.partial(operator.setitem, target, slice(None), items)

    def _fresh(self, address: int, neighbours: list[Any]) -> Any:
        # It may point to one that is about to leave the list.
        item = binding.native.dump_pointer(self.dumper, address)
        return _belonging_to(item, lent(neighbours, ()))

    def _mutable(self, item: Any) -> Any:
        """C declares an argv as char**, and only reads it."""
        text = self.type.parts[0].parts[0]
        is_argument = isinstance(item, str) and text.form == "char" and not text.const
        return bytearray(f"{item}\0".encode()) if is_argument else item


def offer_array(bound: Any) -> None:
    """Lets `np.asarray` view an object that has `data()` and `size()`."""
    found = (getattr(getattr(bound, name, None), "_jit_details", None) for name in ("data", "size"))
    plain = [
        [o for o in d.overloads if len(o.parameters) == 1 and o.kind == "method"]
        for d in found
        if d
    ]
    if len(plain) < 2 or not all(plain) or plain[0][0].result.form != "pointer":
        return
    element = plain[0][0].result.parts[0]
    record = bound._jit_binder.classes[element.key] if element.form == "class" else None
    if element.dtype in CTYPES or (record and record._jit_class.dtype):
        bound.__array__ = functools.partialmethod(_viewed, element, record)


def _viewed(self: Any, element: Type, record: Any, dtype: Any = None, copy: Any = None) -> Any:
    first, own = self.data(), records.dtype_of(record) if record else np.dtype(element.dtype)
    if first is None:
        return np.empty(0, dtype or own)
    place = instance_behind(first)
    is_const = place._jit_readonly if record else "__setitem__" in vars(type(first))
    memory = (ctypes.c_char * (self.size() * own.itemsize)).from_address(place._jit_value)
    vars(memory).update(_jit_place=place, owner=self)
    array = np.frombuffer(memory, own)
    array.flags.writeable = not is_const
    return np.array(array, dtype, copy=copy)
