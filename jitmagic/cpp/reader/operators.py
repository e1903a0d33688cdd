"""C++ operators as Python's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from clang.cindex import Cursor

from ...interface import Function, Type

_ARITHMETIC = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "%": "mod",
    "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift",
}  # fmt: skip
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_BINARY = _ARITHMETIC | _COMPARISONS | {f"{s}=": f"i{name}" for s, name in _ARITHMETIC.items()}
_UNARY = {"-": "neg", "+": "pos", "~": "invert"}
_CALLS = {"()": "__call__", "[]": "__getitem__"}
_CONVERSIONS = {"b": "__bool__", "i": "__int__", "u": "__int__", "f": "__float__"}

NO_SUCH_OPERATOR = "Python has no such operator"


@dataclass(frozen=True)
class Way:
    """One Python method through which an operator is reached."""

    name: str
    expression: str  # {0} is Python's self
    mirrored: bool = False  # self is C++'s second operand
    compares: bool = False  # it gives a bool, whatever the operator itself gives


def symbol(cursor: Cursor) -> str:
    found = re.match(r"operator(?!\w)\s*(.*)", cursor.spelling)
    return found[1] if found else ""


def called_as(sign: str) -> str:
    return _CALLS.get(sign, "")


def conversion(result: Type) -> str:
    return _CONVERSIONS.get(result.dtype[:1], "") if result.form == "number" else ""


def ways(sign: str, operand_count: int, defaulted: bool = False) -> Iterator[Way]:
    if operand_count == 1 and sign in _UNARY:
        yield Way(f"__{_UNARY[sign]}__", f"{sign}{{0}}")
    signs = ["<", "<=", ">", ">=", *["=="] * defaulted] if sign == "<=>" else [sign]
    for one in signs if operand_count == 2 else ():
        if name := _BINARY.get(one):
            yield Way(f"__{name}__", f"{{0}} {one} {{1}}", False, sign == "<=>")
            if one in _ARITHMETIC | _COMPARISONS:
                mirrored = _MIRRORED.get(name, f"r{name}")
                yield Way(f"__{mirrored}__", f"{{1}} {one} {{0}}", True, sign == "<=>")


def more_names(method: Function) -> Iterator[str]:
    """Python cannot assign to `m(i, j)`, so such an operator serves `m[i, j]` as well."""
    kinds = {
        p.type.value.dtype[:1] if p.type.value.form == "number" else ""
        for p in method.parameters[1:]
    }
    if method.name.path == "__call__" and kinds and kinds <= {"i", "u"} and method.result.writes:
        yield "__getitem__"
    if method.name.path == "size" and not kinds and conversion(method.result.value) == "__int__":
        yield "__len__"
