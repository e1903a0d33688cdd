"""What Python needs to know about a C++ type, read from its two names."""

from __future__ import annotations

import ctypes
import re
from dataclasses import dataclass
from typing import Any

NUMBERS: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "long": ctypes.c_long,
    "long long": ctypes.c_longlong,
    "unsigned int": ctypes.c_uint,
    "unsigned long": ctypes.c_ulong,
    "unsigned long long": ctypes.c_ulonglong,
    "short": ctypes.c_short,
    "unsigned short": ctypes.c_ushort,
    "signed char": ctypes.c_byte,
    "unsigned char": ctypes.c_ubyte,
    "double": ctypes.c_double,
    "long double": ctypes.c_longdouble,
    "float": ctypes.c_float,
}  # in the order in which overloads are tried
_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}
_ARRAY = re.compile(r"<(\w)(\d+) (\d+)([rw])>")


@dataclass(frozen=True)
class CppType:
    python: str | None  # as the caster names it, with classes in braces; None if it cannot cross
    cpp: str

    @classmethod
    def parse(cls, python: str | None, pretty_function: str) -> CppType:
        cpp = pretty_function.partition("T = ")[2].removesuffix("]")
        cpp = re.sub(r"::__(cxx11|1)::", "::", cpp)
        cpp = re.sub(r"basic_(string(?:_view)?)<char>", r"\1", cpp)
        cpp = re.sub(r"((?:long )*long|short)( unsigned)? int\b", r"\2 \1", cpp)
        return cls(python, re.sub(r"(?<![\w,]) | (?=[*&> ])", "", cpp))

    @property
    def bare(self) -> str:
        return self.cpp.removeprefix("const ").rstrip("&")

    @property
    def class_name(self) -> str | None:
        match = re.fullmatch(r"\{([^{}]*)\}", self.python or "")
        return match[1] if match else None

    @property
    def is_reference(self) -> bool:
        return self.cpp.endswith("&")

    @property
    def is_mutable(self) -> bool:
        return self.cpp.endswith(("&", "*")) and not self.cpp.startswith("const ")

    @property
    def is_container(self) -> bool:
        return "[" in (self.python or "") and "function<" not in self.cpp

    @property
    def holds_objects(self) -> bool:
        """Whether it has objects inside it, as an optional may."""
        return "{" in (self.python or "") and not self.class_name and "function<" not in self.cpp

    @property
    def points(self) -> bool:
        """Whether it is, or holds, a pointer or a view that owns nothing."""
        pattern = r"\*|\(&\)|\b(span|string_view|Eigen::Ref)\b|unique_ptr<.*&$"
        return "function<" not in self.cpp and bool(re.search(pattern, self.cpp))

    def spelled(self, given: bool = True) -> str:
        """As a Python annotation, for a value that is `given` or returned."""
        text = re.sub("@(.*?)@(.*?)@", r"\1" if given else r"\2", self.python or "?")
        text = re.sub(r"collections\.abc\.|typing(_extensions)?\.|[{}]", "", text)
        return _ARRAY.sub(lambda match: _array(match, given), text)

    def expectation(self) -> str:
        detail = f"C++ {self.cpp}"
        if self.bare in NUMBERS and self.python == "int":
            bits = 8 * ctypes.sizeof(NUMBERS[self.bare])
            low = 0 if "unsigned" in self.bare else -(2 ** (bits - 1))
            detail += f", from {low} to {low + 2**bits - 1}"
        return f"{self.spelled()} ({detail})"

    def obstacle(self, given: bool) -> str:
        """Why it cannot cross."""
        if "(*)" in self.cpp and "[" not in self.cpp:
            return f"{self.cpp} is a function pointer; use std::function"
        if given and self.is_mutable and re.match(
            r"std::(string|complex|pair|tuple|optional|variant|\w+_ptr)\b|[a-z ]+&|.*\*&|char\*",
            self.cpp,
        ):  # fmt: skip
            return f"a write through {self.cpp} could not reach the caller; return the new value"
        if not given and self.cpp.endswith("*") and self.bare.rstrip("*") in NUMBERS:
            return f"{self.cpp} has no length; use jit::array or std::span"
        return f"{self.cpp} has no Python counterpart"


def dtype_name(kind: str, size: int) -> str:
    return _KINDS[kind] + ("" if kind == "b" else str(8 * size))


def array_dtype(name: str) -> str | None:
    match = _ARRAY.fullmatch(name)
    return dtype_name(match[1], int(match[2])) if match else None


def _array(match: re.Match[str], given: bool) -> str:
    parts = [dtype_name(match[1], int(match[2]))]
    parts += [f"{match[3]}d"] if match[3] != "0" else []
    parts += ["writable"] if given and match[4] == "w" else []
    return f"ndarray[{', '.join(parts)}]"
