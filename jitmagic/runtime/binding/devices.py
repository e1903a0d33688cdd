"""Arrays in a GPU's memory."""

import contextlib
import ctypes
import functools
import struct
from types import SimpleNamespace
from typing import Any

lazy import numpy as np

from ...interface import Type
from .arrays import find_fault, remembering_refusal

_ON_ONE_GPU = 2  # DLPack's kDLCUDA; managed and pinned memory have other numbers


def on_device(type_: Type, value: Any, level: int) -> tuple[bytes, Any]:
    """A jit::device_array: the address and the shape of an array in GPU memory."""
    element = type_.parts[0]
    with remembering_refusal(value):
        if element.const and getattr(value, "requires_grad", False):
            value = value.detach()
        facts = getattr(value, "__cuda_array_interface__", None)
        if facts is None:
            raise TypeError("it is not in GPU memory")
        kind, gpu = value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else (0, 0)
        if kind == _ON_ONE_GPU and gpu != current_gpu():
            raise TypeError(
                f"it is on GPU {gpu}, and the call would run on GPU {current_gpu()}; "
                f"move it, or call torch.cuda.set_device({gpu}) or cupy.cuda.Device({gpu}).use()"
            )
        address, readonly = facts["data"]
        shape, dtype = tuple(facts["shape"]), np.dtype(facts["typestr"])
        if len(shape) != len(type_.extents) or facts.get("mask") is not None:
            raise TypeError(f"it has {len(shape)} dimensions, or a mask")
        # NumPy judges the layout, and never reads the memory.
        layout = {"shape": shape, "typestr": dtype.str, "strides": facts.get("strides")}
        layout |= {"data": (address or dtype.itemsize, readonly), "version": 3}
        stand_in = np.asarray(SimpleNamespace(__array_interface__=layout))
        if fault := find_fault(stand_in, np.dtype(element.dtype), not element.const, "C"):
            raise TypeError(fault)
        return struct.pack(f"P{len(shape)}n", address, *shape), value


def current_gpu() -> int:
    """The one on which this thread's kernels run. Until a library chooses, that is the first."""
    number = ctypes.c_int(0)
    with contextlib.suppress(OSError):
        _driver().cuCtxGetDevice(ctypes.byref(number))
    return number.value


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")
