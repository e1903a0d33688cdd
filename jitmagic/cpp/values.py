"""All that deduction may know of a Python value, in a form that can be hashed."""

import re
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

lazy import numpy as np

from ..interface import Type
from ..runtime import binding
from ..runtime.binding import columns
from ..runtime.binding.arrays import shared_view

WIDENING = ("bool", "long", "double", "::std::complex<double>")

_PYTHON = dict(zip((bool, int, float, complex), WIDENING, strict=True)) | {str: "::std::string"}
DTYPES = {
    "b1": "bool", "i1": "signed char", "i2": "short", "i4": "int", "i8": "long",
    "u1": "unsigned char", "u2": "unsigned short", "u4": "unsigned int", "u8": "unsigned long",
    "f4": "float", "f8": "double", "f16": "long double",
    "c8": "::std::complex<float>", "c16": "::std::complex<double>",
    "c32": "::std::complex<long double>",
}  # fmt: skip
_WIDEST = dict(zip("biufc", (*WIDENING[:2], *WIDENING[1:]), strict=True))
_CONTAINERS = {"list": "vector", "set": "set", "dict": "map", "tuple": "tuple"}


class Value(NamedTuple):
    kind: str  # number, string, object, array, list, set, dict, tuple, callable, none or unknown
    cpp: str = ""
    parts: tuple[Value, ...] = ()  # of an object, the arguments of its template
    widest: str = ""  # of a number, the Python type that holds it
    is_firm: bool = False  # its type was chosen on purpose, as NumPy's are
    dimensions: int = 0  # of an array
    writable: bool = True
    length: int = -1  # only where a pattern could use it

    @property
    def name(self) -> str:
        return self.cpp.removeprefix("::") or self.kind

    @property
    def is_known(self) -> bool:
        return self.kind not in ("unknown", "none") and (
            self.kind == "object" or all(p.is_known for p in self.parts)
        )

    @property
    def firmness(self) -> int:
        return WIDENING.index(self.widest) if self.widest and not self.is_firm else len(WIDENING)

    @property
    def inner(self) -> tuple[Value, ...]:
        """What it holds, one level down."""
        if self.dimensions > 1:
            return (self._replace(dimensions=self.dimensions - 1, length=-1),)
        return () if self.kind == "object" else self.parts

    @property
    def leaf(self) -> Value:
        return self.parts[0].leaf if self.kind in ("array", "list") else self

    @property
    def rank(self) -> int:
        return 1 + self.parts[0].rank if self.kind == "list" else self.dimensions

    @property
    def real(self) -> Value:
        cpp = "float" if "float" in self.cpp else "double"
        return Value("number", cpp, widest="double", is_firm=self.is_firm)


LEFT_OUT = Value("left out")
_SIMPLE = {
    kind: Value("string", cpp) if kind is str else Value("number", cpp, widest=cpp)
    for kind, cpp in _PYTHON.items()
} | {type(None): Value("none")}


def explicit(argument: Any) -> str:
    """What is written between a template's brackets."""
    if isinstance(argument, str):
        if not re.fullmatch(r"[\w\s:<>,*&.+\-()'\[\]]+", argument):
            raise TypeError(f"{argument!r} is not a C++ type")
        return " ".join(argument.split())
    if hasattr(type(argument), "_jit_type") and hasattr(argument, "_value_"):  # an enumerator
        return f"({argument._jit_type.cpp}){argument._value_}"
    if isinstance(argument, bool):
        return str(argument).lower()
    if not isinstance(argument, type) and hasattr(argument, "__index__"):
        return str(int(argument))
    if argument in _PYTHON or hasattr(argument, "_jit_type"):
        return _PYTHON.get(argument) or str(argument._jit_type.cpp)
    found = _of_dtype(np.dtype(argument))
    if not found.is_known:
        raise TypeError(f"C++ has no type for {argument!r}")
    return found.cpp


def describe(value: Any, with_lengths: bool = False) -> Value:
    kind = type(value)
    if simple := _SIMPLE.get(kind):
        return simple
    if type_ := getattr(kind, "_jit_type", None):
        return _of_type(type_)._replace(writable=not getattr(value, "_jit_readonly", False))
    if isinstance(value, tuple):
        return Value("tuple", parts=tuple(describe(item, with_lengths) for item in value))
    if isinstance(value, dict):
        return Value(
            "dict", parts=(_common(value, with_lengths), _common(value.values(), with_lengths))
        )
    if isinstance(value, list | range | set | frozenset):
        name = "set" if isinstance(value, set | frozenset) else "list"
        length = len(value) if with_lengths else -1
        parts, writable = (_common(value, with_lengths),), isinstance(value, list | set)
        return Value(name, parts=parts, writable=writable, length=length)
    if isinstance(value, str):
        return _SIMPLE[str]
    if callable(value):
        return _of_function(value) or Value("callable", "::jit::glue::Callable")
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic):
        return _of_dtype(value.dtype)
    if columns.is_column(value):
        plain: Any = np.asarray(value)
        plain = columns.as_items(value, may_miss=False) if plain.dtype == object else plain
        return describe(plain, with_lengths)._replace(writable=False)
    array = value if numpy and kind is numpy.ndarray else shared_view(value, False)
    if array is None or not array.ndim:
        return Value("unknown", kind.__name__)
    writable = array.flags.writeable and array.dtype.isnative
    length = len(array) if with_lengths else -1
    return Value("array", "", (_of_dtype(array.dtype),), "", False, array.ndim, writable, length)


def spelled(value: Value) -> str:
    """The type that stands for it where the template asks for nothing in particular."""
    if not value.is_known:
        raise TypeError(f"no C++ type can be deduced from {_unknown_part(value)}")
    if value.kind == "array":
        return f"::jit::array<{'const ' * (not value.writable)}{value.leaf.cpp}, {value.rank}>"
    if value.kind in _CONTAINERS:
        return f"::std::{_CONTAINERS[value.kind]}<{', '.join(map(spelled, value.parts))}>"
    return value.cpp


def _unknown_part(value: Value) -> str:
    if value.kind in ("unknown", "none"):
        return "None" if value.kind == "none" else f"a {value.cpp}"
    return next(_unknown_part(part) for part in value.parts if not part.is_known)


def _of_function(value: Any) -> Value | None:
    """A bound function has a signature of its own, unless a call could choose among several."""
    details = getattr(value, "_jit_details", None)
    if not isinstance(value, binding.native.Function) or not details or len(details.overloads) > 1:
        return None
    (bound,) = details.overloads
    if (
        len(bound.thunks) > 1
        or bound.result.value is not bound.result
        or bound.result.form == "pointer"
    ):
        return None
    listed = ", ".join(parameter.type.cpp for parameter in bound.parameters)
    signature = f"auto ({listed}) -> {bound.result.cpp}"
    is_plain = details.addresses[0]
    cpp = f"::jit::glue::Named<{signature}>*" if is_plain else f"::std::function<{signature}>"
    types = (bound.result, *(parameter.type for parameter in bound.parameters))
    objects = (part for type_ in types for part in type_.walk() if part.form in ("class", "enum"))
    return Value("callable", cpp, tuple(map(_of_type, objects)))


def _of_type(type_: Type) -> Value:
    if type_.form == "number":
        return Value("number", type_.cpp, widest=_WIDEST[type_.dtype[0]], is_firm=True)
    return Value("object", type_.cpp, tuple(map(_of_type, type_.arguments)))


def _of_dtype(dtype: Any) -> Value:
    if dtype.kind == "U":
        return _SIMPLE[str]
    if cpp := DTYPES.get(f"{dtype.kind}{dtype.itemsize}"):
        return Value("number", cpp, widest=_WIDEST[dtype.kind], is_firm=True)
    return Value("unknown", f"dtype {dtype}")


def _common(values: Collection[Any], with_lengths: bool) -> Value:
    kinds = set(map(type, values))
    found = (
        {_SIMPLE[kind] for kind in kinds}
        if kinds <= _SIMPLE.keys()
        else {describe(v, with_lengths) for v in values}
    )
    if len(found) == 1:
        return found.pop()
    if found and all(value.kind == "number" for value in found):
        widest = max((value.widest for value in found), key=WIDENING.index)
        return Value("number", widest, widest=widest)
    if found and all(value.kind == "list" for value in found):
        return Value(
            "list", parts=(_common([item for value in values for item in value], with_lengths),)
        )
    return Value("unknown", "container of mixed types" if found else "container that is empty")
