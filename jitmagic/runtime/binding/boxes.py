"""What Python passes for a reference to a number or to a string, through which C++ may write."""

import ctypes
import functools
import operator
from collections.abc import Callable
from typing import Any

lazy import numpy as np

from ...interface import Type
from .arrays import dtype_name, remembering_refusal, shared_view
from .pointers import CTYPES

_TEXTS = (ctypes.c_wchar_p, ctypes.c_char_p, ctypes.py_object)


def advice(type_: Type) -> str:
    if type_.form == "string":
        return 'a list of one str, as in [""], a ctypes.c_wchar_p, or an array of one element'
    own = f"a ctypes.{CTYPES[type_.dtype].__name__} or " if type_.dtype in CTYPES else ""
    return f"{own}an array such as np.zeros(1, np.{dtype_name(type_.dtype)})"


def number_in(value: Any) -> Any:
    """The same memory, as an array of one element."""
    with remembering_refusal(value):
        array = None if isinstance(value, np.generic) else shared_view(value, writable=True)
        if array is None or array.size != 1:
            raise TypeError("the function may change it, and the change could not reach you")
        return array.reshape(1)


def text_in(box: Any) -> Any:
    with remembering_refusal(box):
        if isinstance(box, _TEXTS) or _is_buffer(box):
            text = box.value or ""
        elif type(box) is list and len(box) == 1:
            text = box[0]
        elif isinstance(box, np.ndarray) and box.size == 1 and box.flags.writeable:
            text = box.item()
        else:
            raise TypeError("the function may change it, and the change could not reach you")
        return text


def replace_text(box: Any, before: Any, text: str) -> Callable[[], object]:
    if isinstance(box, list):
        return functools.partial(operator.setitem, box, 0, text)
    value = text.encode(errors="surrogateescape") if _holds_bytes(box) else text
    if isinstance(box, np.ndarray):
        fits = np.array(value, box.dtype).item() == value
        commit = functools.partial(box.fill, value)
    else:
        fits = "\0" not in text and not (_is_buffer(box) and len(value) >= len(box))
        commit = functools.partial(setattr, box, "value", value)
    if not fits:
        raise ValueError(f"the function's new text, {text!r}, does not fit; pass a list of one")
    return commit


def _is_buffer(box: Any) -> bool:
    return isinstance(box, ctypes.Array) and box._type_ in (ctypes.c_char, ctypes.c_wchar)


def _holds_bytes(box: Any) -> bool:
    if isinstance(box, np.ndarray):
        return bool(box.dtype.kind == "S")
    return isinstance(box, ctypes.c_char_p) or getattr(box, "_type_", None) is ctypes.c_char
