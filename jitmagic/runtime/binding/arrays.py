"""The rules for arrays that do not already have the right dtype and layout."""

import contextlib
import ctypes
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Literal

lazy import numpy as np

from ...interface import Type
from . import columns, records
from .descriptions import Level

_LARGE_BYTES = 2**22
_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}
_refusal: ContextVar[tuple[int, str]] = ContextVar("refusal", default=(0, ""))
_warned: set[tuple[str, str]] = set()


@contextlib.contextmanager
def remembering_refusal(value: Any) -> Iterator[None]:
    """Another overload may still fit, so the reason is kept until none has."""
    try:
        yield
    except Exception as error:
        _refusal.set((id(value), str(error)))
        raise


def refusal(value: Any) -> str:
    identity, reason = _refusal.get()
    _refusal.set((0, ""))
    return reason if identity == id(value) else ""


def as_array(
    value: Any, dtype: Any, ndim: int, writable: bool, order: str, level: int, alignment: int = 0
) -> Any:
    """`order` is C, F, or K for any strides. `alignment` is for a struct."""
    with remembering_refusal(value):
        array = _pointed_to(value, dtype) if ndim < 0 else None
        if columns.is_column(value) and not writable:
            array = columns.as_numbers(value, dtype)
        array = shared_view(value, writable) if array is None else array
        if array is None:
            array = _converted(value, dtype, writable, level)
        if array.ndim != ndim and (ndim >= 0 or array.ndim == 0):
            raise TypeError(f"it has {array.ndim} dimension{'' if array.ndim == 1 else 's'}")
        if dtype.names:
            records.check_fields(array.dtype, dtype, with_offsets=writable)
        fault = find_fault(array, dtype, writable, order, alignment)
        if fault is None:
            return array
        if writable or level < _level_between(array.dtype, dtype):
            raise TypeError(fault)
        _check_cast(array, dtype)
        if array.nbytes >= _LARGE_BYTES and (fault, dtype.name) not in _warned:
            _warned.add((fault, dtype.name))
            warnings.warn(f"a large array is copied on each call, because {fault}", stacklevel=3)
        return np.array(array, dtype, order="F" if order == "F" else "C")


def _converted(value: Any, dtype: Any, writable: bool, level: int) -> Any:
    if writable:
        raise TypeError("a write would land in a copy; pass an array, or make it const")
    if level == Level.EXACT:
        raise TypeError("it needs converting")
    _refuse_masks(value)
    array = np.asarray(value)
    if array.ndim == 0 and array.dtype.kind in "OU":
        raise TypeError("it is not a sequence of numbers")
    if dtype.kind in "iu" and array.dtype.kind in "fO" and _all_integers(value):
        return np.array(value, dtype)  # NumPy makes floats of 1 and 2**63 together
    return array


def _level_between(given: Any, wanted: Any) -> Level:
    """As in native/numbers.h. An integer's range is checked later."""
    if (given.kind, given.itemsize) == (wanted.kind, wanted.itemsize):
        return Level.EXACT
    if given.kind in "iu" and wanted.kind in "iu":
        return (
            Level.WIDER
            if given.itemsize < wanted.itemsize or wanted.itemsize == 8
            else Level.LOSSLESS
        )
    if not np.can_cast(given, wanted):
        return Level.ANY
    return Level.WIDER if given.kind == wanted.kind else Level.LOSSLESS


def _refuse_masks(value: Any) -> None:
    """NumPy drops those of the rows of a list."""
    if "numpy.ma" in sys.modules and isinstance(value, list | tuple):
        if not {int, float}.issuperset(map(type, value)):
            for row in value:
                _refuse_masks(row)
    elif hasattr(value, "_mask"):
        shared_view(value, writable=False)


def only_item(array: Any) -> Any:
    """Of an array that is passed as a number."""
    with remembering_refusal(array):
        return shared_view(array, writable=False)[()]


def is_in_place(type_: Type, array: Any) -> bool:
    dtype = np.dtype(type_.parts[0].dtype or array.dtype)
    return find_fault(array, dtype, False, order_of(type_)) is None


def as_argument(dtype: str, items: Any) -> Any:
    """A callback's own copy of a sequence of numbers."""
    return np.array(items, dtype)


def _pointed_to(value: Any, dtype: Any) -> Any:
    """What only a pointer takes: C's own values and pointers, and bytes of either sign."""
    if isinstance(value, ctypes._Pointer):
        if (place := getattr(value, "_jit_place", None)) is not None and not place._jit_value:
            raise TypeError("C++ has freed what it points to")
        first = np.ctypeslib.as_array(value, (1,))
        first.flags.writeable = "__setitem__" not in vars(type(value))
        if first.dtype != dtype:  # converting would copy one element of many
            raise TypeError(f"it points to {first.dtype}")
        return first
    if isinstance(value, ctypes._SimpleCData):
        return np.asarray(memoryview(value)).reshape(1)
    is_bytes = isinstance(value, bytes | bytearray) or getattr(value, "_type_", 0) is ctypes.c_char
    return np.frombuffer(value, dtype) if is_bytes and dtype.itemsize == 1 else None


def _all_integers(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_all_integers, value))
    return isinstance(value, int)


def shared_view(value: Any, writable: bool) -> Any:
    """The same memory as a NumPy array, or None if the value has none to share."""
    if isinstance(value, np.ndarray):
        if np.any(getattr(value, "_mask", False)):
            raise TypeError("it has masked elements; use its filled() or compressed()")
        return np.asarray(value)
    if hasattr(type(value), "_jit_type"):
        return value.__array__() if hasattr(value, "__array__") else None
    if getattr(value, "requires_grad", False):
        if writable:
            raise TypeError("it tracks gradients, which a write would invalidate; pass .detach()")
        value = value.detach()
    if hasattr(value, "resolve_neg"):  # DLPack would drop a torch tensor's lazy sign
        return value.numpy() if writable else value.resolve_conj().resolve_neg().numpy()
    with contextlib.suppress(TypeError, BufferError, ValueError):
        return np.asarray(memoryview(value))
    return np.from_dlpack(value) if hasattr(value, "__dlpack__") else None


def find_fault(
    array: Any, dtype: Any, writable: bool, order: str, alignment: int = 0
) -> str | None:
    if array.dtype != dtype:
        return f"its dtype is {array.dtype}, not {dtype}"
    if writable and not array.flags.writeable:
        return "it is read-only"
    if order == "K" and any(stride % dtype.itemsize for stride in array.strides):
        return "its strides are not whole elements"
    if order != "K" and not array.flags[order]:
        return f"it is not {'C-contiguous' if order == 'C' else 'in Fortran order'}"
    is_aligned = array.flags.aligned and not (alignment and array.ctypes.data % alignment)
    return None if is_aligned else "it is not aligned"


def order_of(type_: Type) -> Literal["C", "F", "K"]:
    return "K" if type_.is_strided else "F" if type_.fortran else "C"


def _check_cast(array: Any, dtype: Any) -> None:
    if array.size == 0 and array.dtype.kind in "biufc":
        return
    if array.dtype.kind in "iu" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        for extreme in () if np.can_cast(array.dtype, dtype) else (array.min(), array.max()):
            if not limits.min <= int(extreme) <= limits.max:
                raise TypeError(f"its element {extreme} does not fit in {dtype}")
    elif not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"its dtype {array.dtype} cannot become {dtype} without loss")


def tensor_address(value: Any, level: int) -> Any:
    if not isinstance(value, sys.modules["torch"].Tensor):
        raise TypeError("it is not a tensor")
    return value._cdata


def dtype_name(dtype: str) -> str:
    """As NumPy spells it, without importing NumPy."""
    return _KINDS[dtype[0]] + ("" if dtype == "b1" else str(8 * int(dtype[1:])))
