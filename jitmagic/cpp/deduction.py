"""The C++ types that stand for Python's values and types, when a template is called."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from . import lexical
from .model import Parameter

_PYTHON = {bool: "bool", int: "long", float: "double", complex: "std::complex<double>"}
_PYTHON |= {str: "std::string"}
_DTYPES = {
    "b1": "bool", "i1": "signed char", "i2": "short", "i4": "int", "i8": "long",
    "u1": "unsigned char", "u2": "unsigned short", "u4": "unsigned int", "u8": "unsigned long",
    "f4": "float", "f8": "double", "f16": "long double",
    "c8": "std::complex<float>", "c16": "std::complex<double>",
}  # fmt: skip
_WIDENING = ["bool", "long", "double", "std::complex<double>"]
_CONTAINERS = "vector|deque|list|unordered_set|set|unordered_map|map"


class Array(tuple[str, int, bool]):
    """An array's element type, its dimensions, and whether it is writable."""


def explicit(argument: Any) -> str:
    """What is written between a template's brackets."""
    if isinstance(argument, str):
        if not re.fullmatch(r"[\w\s:<>,*&.+\-()']+", argument):
            raise TypeError(f"{argument!r} is not a C++ type")
        return " ".join(argument.split())
    if isinstance(argument, int):
        return str(argument).lower() if type(argument) in (bool, int) else str(int(argument))
    if name := _PYTHON.get(argument) or getattr(argument, "_jit_path", None):
        return name
    if type(argument).__module__ == "numpy" and hasattr(argument, "__index__"):
        return str(int(argument))
    import numpy as np

    return _of_dtype(np.dtype(argument))


def describe(value: Any) -> Any:
    """All that deduction may depend on, in a form that can be hashed."""
    kind = type(value)
    if name := _PYTHON.get(kind) or getattr(kind, "_jit_path", None):
        return name
    if kind is list or isinstance(value, list | set | frozenset | range):
        return "set" if isinstance(value, set | frozenset) else "vector", _common(value)
    if isinstance(value, dict):
        return "map", _common(value), _common(value.values())
    if isinstance(value, tuple):
        return "tuple", *map(describe, value)
    if callable(value):
        return "::jit::glue::NumericCallback"
    if value is None:
        raise TypeError("no C++ type can be deduced from None")
    from ..runtime.binding.arrays import shared_view

    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic):
        return f" {_of_dtype(value.dtype)}"  # the space marks a type that was chosen on purpose
    array = value if numpy and kind is numpy.ndarray else shared_view(value, False)
    if array is None:
        raise TypeError(f"no C++ type can be deduced from a {kind.__name__}")
    writable = array.flags.writeable and array.flags.c_contiguous and array.dtype.isnative
    return Array((_of_dtype(array.dtype), array.ndim, writable))


def argument_types(
    parameters: Sequence[Parameter], described: Sequence[Any], open_names: set[str]
) -> tuple[str | None, ...]:
    """`open_names` are the template's parameters that are left to deduce."""
    paired = [(parameters[min(i, len(parameters) - 1)], d) for i, d in enumerate(described)]
    # As in NumPy, a Python number follows the arrays and the other numbers that share its type.
    chosen: dict[str, str] = {}
    for parameter, value in sorted(paired, key=lambda pair: _firmness(pair[1])):
        names = lexical.words(parameter.type) & open_names - {"auto"}
        if value is not None and (element := _element(value)) and "..." not in parameter.type:
            earlier = chosen.get(name := min(names, default=""), element)
            loses = earlier in _WIDENING[2:] and not re.search("float|double", element)
            chosen[name] = earlier if loses else element
    chosen.pop("", None)
    return tuple(
        None if value is None else _argument(parameter.type, value, open_names, chosen)
        for parameter, value in paired
    )


def _argument(declared: str, value: Any, open_names: set[str], chosen: Mapping[str, str]) -> str:
    names = lexical.words(declared) & open_names
    if not names:
        return ""
    element = chosen.get(min(names)) if len(names) == 1 else None
    container = re.search(rf"\b({_CONTAINERS})\b", declared)
    is_const = "const" in lexical.words(declared)
    writes = declared.endswith("&") and not declared.endswith("&&") and not is_const
    layers = len(re.findall(rf"\b(?:{_CONTAINERS}|span|array|function|optional)\b|[*\[]", declared))
    if element and layers and layers >= _depth(value):
        return re.sub(rf"\b{min(names)}\b", element, declared)
    if isinstance(value, Array):
        type_, rank, writable = value
        constant = "" if writable and not re.search(r"<\s*const\b", declared) else "const "
        return f"::jit::array<{constant}{type_}, {rank}>{'&' * writes}"
    if element and value in _WIDENING:
        value = element
    return _spelled(value, container[1] if container else "") + ("&" if writes else "")


def _spelled(value: Any, container: str = "") -> str:
    if value is None:
        raise TypeError("no element type can be deduced from an empty container")
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, Array):
        return f"::jit::array<const {value[0]}, {value[1]}>"
    kind, *parts = value
    return f"std::{container or kind}<{', '.join(map(_spelled, parts))}>"


def _element(value: Any) -> str | None:
    """The type at the bottom of a value that has only one."""
    if isinstance(value, Array):
        return value[0]
    if isinstance(value, tuple):
        return _element(value[1]) if value[0] in ("vector", "set") else None
    return None if value is None or "Callback" in value else str(value).strip()


def _depth(value: Any) -> int:
    return 1 + _depth(value[1]) if type(value) is tuple and len(value) > 1 else 0


def _firmness(value: Any) -> int:
    if isinstance(value, Array) or (isinstance(value, str) and value not in _WIDENING):
        return len(_WIDENING)
    element = _element(value)
    return _WIDENING.index(element) if element in _WIDENING else 0


def _common(values: Any) -> Any:
    kinds = set(map(type, values))
    found = {_PYTHON[k] for k in kinds} if kinds <= _PYTHON.keys() else set(map(describe, values))
    found = {value.strip() if isinstance(value, str) else value for value in found}
    if found <= set(_WIDENING):
        return max(found, key=_WIDENING.index, default=None)
    if len(found) > 1 and all(type(value) is tuple and value[0] == "vector" for value in found):
        return "vector", _common([item for value in values for item in value])
    if len(found) > 1:
        raise TypeError("no one element type can be deduced from a container of mixed types")
    return found.pop()


def _of_dtype(dtype: Any) -> str:
    if name := _DTYPES.get(f"{dtype.kind}{dtype.itemsize}"):
        return name
    raise TypeError(f"C++ has no type for the dtype {dtype}")
