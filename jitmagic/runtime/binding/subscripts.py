"""Python's indexing, on top of operator[] and operator()."""

import functools
import operator
from collections.abc import Collection
from typing import Any

from ...interface import Limit


def item_setter(setter: Any) -> Any:
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        setter(self, *(index if isinstance(index, tuple) else (index,)), value)

    return __setitem__


def unguarded_limits(function: Any) -> set[Limit]:
    return {limit for bound in function._jit_details.overloads for limit in bound.unguarded}


def guarded(function: Any, limits: Collection[Limit]) -> Any:
    """Holds an index to the object's size(), where C++ would use it with no check."""

    def checking(self: Any, index: Any, *value: Any) -> Any:
        if hasattr(index, "__index__") and hasattr(self, "__len__"):
            number, size = operator.index(index), len(self)
            if ("low" in limits and number < 0) or ("high" in limits and number >= size):
                raise IndexError(f"index {number} is out of range for size {size}")
        return function(self, index, *value)

    return functools.wraps(function)(checking) if limits else function


def by_subscript(function: Any) -> Any:
    """`m[i, j]` passes one tuple, and C++ may want two arguments."""
    if all(len(overload.parameters) == 2 for overload in function._jit_details.overloads):
        return function
    return lambda self, index: function(self, *(index if isinstance(index, tuple) else (index,)))


def by_index(self: Any) -> Any:
    if not hasattr(self, "__len__"):
        raise TypeError(f"'{type(self).__name__}' object is not iterable")
    return (self[index] for index in range(len(self)))
