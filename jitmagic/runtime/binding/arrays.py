"""The rules for arrays that do not already have the right dtype and layout."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from .types import array_dtype, dtype_name

_LARGE_BYTES = 2**22
_refusal: ContextVar[tuple[int, str]] = ContextVar("refusal", default=(0, ""))
_warned: set[tuple[str, str]] = set()


@contextlib.contextmanager
def _remembering_refusal(value: Any) -> Iterator[None]:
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
    value: Any, kind: str, size: int, ndim: int, writable: bool, fortran: bool, convert: bool
) -> Any:
    import numpy as np

    dtype = np.dtype(dtype_name(kind, size))
    with _remembering_refusal(value):
        array = shared_view(value, writable)
        if array is None:
            if writable:
                raise TypeError("a write would land in a copy; pass an array, or make it const")
            if not convert:
                raise TypeError("it needs converting")
            array = np.asarray(value)
            if array.ndim == 0 and array.dtype.kind in "OU":
                raise TypeError("it is not a sequence of numbers")
            if dtype.kind in "iu" and array.dtype.kind in "fO" and _all_integers(value):
                array = np.array(value, dtype)  # NumPy makes floats of 1 and 2**63 together
        if array.ndim != ndim and (ndim >= 0 or array.ndim == 0):
            raise TypeError(f"it has {array.ndim} dimension{'' if array.ndim == 1 else 's'}")
        fault = _fault(array, dtype, writable, fortran)
        if fault is None:
            return array
        if writable or not (convert or array.dtype == dtype):
            raise TypeError(fault)
        _check_cast(array, dtype)
        if array.nbytes >= _LARGE_BYTES and (fault, dtype.name) not in _warned:
            _warned.add((fault, dtype.name))
            warnings.warn(f"a large array is copied on each call, because {fault}", stacklevel=2)
        return np.array(array, dtype, order="F" if fortran else "C")


def _all_integers(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_all_integers, value))
    return isinstance(value, int)


def shared_view(value: Any, writable: bool) -> Any:
    """The same memory as a NumPy array, or None if the value has none to share."""
    import numpy as np

    if isinstance(value, np.ndarray):
        if np.any(getattr(value, "_mask", False)):
            raise TypeError("it has masked elements; use its filled() or compressed()")
        return np.asarray(value)
    if getattr(value, "requires_grad", False):
        if writable:
            raise TypeError("it tracks gradients, which a write would invalidate; pass .detach()")
        value = value.detach()
    if hasattr(value, "resolve_neg"):  # DLPack would drop a torch tensor's lazy sign
        return value.numpy() if writable else value.resolve_conj().resolve_neg().numpy()
    with contextlib.suppress(TypeError, BufferError, ValueError):
        return np.asarray(memoryview(value))
    return np.from_dlpack(value) if hasattr(value, "__dlpack__") else None


def _fault(array: Any, dtype: Any, writable: bool, fortran: bool) -> str | None:
    if array.dtype != dtype:
        return f"its dtype is {array.dtype}, not {dtype}"
    if writable and not array.flags.writeable:
        return "it is read-only"
    if fortran and not array.flags.f_contiguous:
        return "it is not in Fortran order (see np.asfortranarray)"
    if not fortran and not array.flags.c_contiguous:
        return "it is not C-contiguous (see np.ascontiguousarray)"
    return None if array.flags.aligned else "it is not aligned"


def _check_cast(array: Any, dtype: Any) -> None:
    import numpy as np

    if array.size == 0 and array.dtype.kind in "biufc":
        return
    if array.dtype.kind in "iu" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        for extreme in () if np.can_cast(array.dtype, dtype) else (array.min(), array.max()):
            if not limits.min <= int(extreme) <= limits.max:
                raise TypeError(f"its element {extreme} does not fit in {dtype}")
    elif not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"its dtype {array.dtype} cannot become {dtype} without loss")


def check_write_back(target: Any, name: str, element: str) -> None:
    """Raise unless a container's new contents could be put into `target`."""
    import numpy as np

    with _remembering_refusal(target):
        dtype = array_dtype(element) or array_dtype(name)
        if not (dtype and isinstance(target, np.ndarray)):
            raise TypeError("the function may change it, and the change could not reach you")
        if target.dtype != dtype or not target.flags.writeable:
            raise TypeError(f"the function may change it, so it must be a writable {dtype} array")


def on_device(value: Any, kind: str, size: int, ndim: int, writable: bool) -> tuple[int, ...]:
    """The address and shape of an array in GPU memory."""
    import numpy as np

    with _remembering_refusal(value):
        if not writable and getattr(value, "requires_grad", False):
            value = value.detach()
        facts = getattr(value, "__cuda_array_interface__", None)
        if facts is None:
            raise TypeError("it is not in GPU memory")
        address, readonly = facts["data"]
        shape, dtype = tuple(facts["shape"]), np.dtype(facts["typestr"])
        if len(shape) != ndim or facts.get("mask") is not None:
            raise TypeError(f"it has {len(shape)} dimensions, or a mask")
        stand_in = np.lib.stride_tricks.as_strided(np.empty(1, dtype), shape, facts.get("strides"))
        if facts.get("strides") is None:
            stand_in = np.empty(0, dtype)
        stand_in.flags.writeable = not readonly
        if fault := _fault(stand_in, np.dtype(dtype_name(kind, size)), writable, False):
            raise TypeError(fault)
        return address, *shape
