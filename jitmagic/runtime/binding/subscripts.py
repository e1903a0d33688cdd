"""Python's indexing, on top of operator[] and operator()."""

from __future__ import annotations

from typing import Any


def set_item(self: Any, setter: Any, index: Any, value: Any) -> None:
    setter(self, *(index if isinstance(index, tuple) else (index,)), value)


def by_subscript(function: Any) -> Any:
    """`m[i, j]` passes one tuple, and C++ may want two arguments."""
    if all(len(overload.parameters) == 2 for overload in function._jit_details.overloads):
        return function
    return lambda self, index: function(self, *(index if isinstance(index, tuple) else (index,)))


def by_index(self: Any) -> Any:
    if not hasattr(self, "__len__"):
        raise TypeError(f"'{type(self).__name__}' object is not iterable")
    return (self[index] for index in range(len(self)))
