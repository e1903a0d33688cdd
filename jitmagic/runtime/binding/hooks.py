"""The Python functions that native code calls by name."""

from __future__ import annotations

import operator
import sys
from typing import Any, NoReturn

from .arrays import as_array, check_write_back, on_device
from .copies import is_frozen
from .functions import describe, without_numpy_bools
from .types import CppType

__all__ = [
    "as_array",
    "callback_result",
    "can_write_back",
    "on_device",
    "tensor_address",
    "thrown",
    "wide_from_bytes",
    "wide_to_bytes",
    "write_back",
]

_EXCEPTIONS = {
    "interrupt": KeyboardInterrupt,
    "memory": MemoryError,
    "index": IndexError,
    "overflow": OverflowError,
    "value": ValueError,
    "other": RuntimeError,
}


def thrown(kind: str, message: bytes) -> NoReturn:
    raise _EXCEPTIONS[kind](message.decode(errors="replace"))


def can_write_back(target: Any, name: str, element: str) -> bool:
    outer = CppType(name, "").spelled(given=False).partition("[")[0]
    kind = {"list": list, "dict": dict, "set": set}.get(outer)
    if not (kind and isinstance(target, kind)) or is_frozen(target):
        check_write_back(target, name, element)
    return True


def write_back(target: Any, contents: Any) -> None:
    if isinstance(target, list):
        target[:] = contents
    elif isinstance(target, dict | set):
        target.clear()
        target.update(contents)
    elif target.shape == contents.shape:
        target[...] = contents
    else:
        raise ValueError(
            f"the function changed its argument's shape from {target.shape} to {contents.shape}, "
            "which a NumPy array cannot follow; pass a list, or return the result"
        )


def callback_result(value: Any, python: str, pretty_function: str) -> Any:
    """A second try at what a callback returned."""
    if (plain := without_numpy_bools(value)) is not None:
        return plain
    expected = CppType.parse(python, pretty_function).expectation()
    raise TypeError(f"the callback must return {expected}, not {describe(value)}")


def wide_to_bytes(value: Any, signed: int) -> bytes:
    return operator.index(value).to_bytes(16, sys.byteorder, signed=bool(signed))


def wide_from_bytes(data: bytes, signed: int) -> int:
    return int.from_bytes(data, sys.byteorder, signed=bool(signed))


def tensor_address(value: Any) -> Any:
    if not isinstance(value, sys.modules["torch"].Tensor):
        raise TypeError("it is not a tensor")
    return value._cdata
