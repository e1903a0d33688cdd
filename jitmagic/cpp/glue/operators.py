"""C++ operators as Python's."""

from __future__ import annotations

import re

from ..lexical import literal
from ..model import Function
from .functions import bind_function, declared, expression, forwarded, signature
from .script import Place, Script, call

_ARITHMETIC = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "%": "mod",
    "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift",
}  # fmt: skip
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_BINARY = _ARITHMETIC | _COMPARISONS | {f"{s}=": f"i{name}" for s, name in _ARITHMETIC.items()}
_UNARY = {"-": "neg", "+": "pos", "~": "invert"}
_OTHERS = {"()": "call", "[]": "getitem", "bool": "bool", "double": "float", "float": "float"}
_OTHERS |= dict.fromkeys(("int", "long", "long long"), "int")
_INTEGER = re.compile(r"\b(u?int\w*|long|unsigned|short|size_t|ptrdiff_t|index)\b")


def is_operator(function: Function) -> bool:
    return bool(re.match(r"operator(?!\w)", function.name))


def bind_operator(script: Script, place: Place, function: Function, overloaded: bool) -> None:
    symbol = function.name.removeprefix("operator").strip()
    is_member = bool(place.classes) and not function.friend
    operands = [parameter.type for parameter in function.parameters]
    if is_member:
        operands.insert(0, f"{'const ' * function.const}{place.cpp}&")
    name = _OTHERS.get(symbol) or (_UNARY if len(operands) == 1 else _BINARY).get(symbol)
    if symbol == "<=>":
        for compared in ("<", "<=", ">", ">=", *(["=="] if function.defaulted else [])):
            _bind_expression(script, place, function, operands, compared, _COMPARISONS[compared])
    elif symbol == "<<" and "ostream" in operands[0]:
        body = "::std::ostringstream jit_text; jit_text << jit_a; return jit_text.str();"
        lambda_ = f"[]({declared(operands[1], 'jit_a')}) {{ {body} }}"
        script.add(
            place, "__str__", function, [expression("operator", "__str__", "self", "", lambda_)]
        )
    elif name and is_member:
        bind_function(script, place, function, overloaded, place.path_of(f"__{name}__"))
        _bind_indexing(script, place, function, symbol, overloaded)
    elif name and "istream" not in operands[0]:
        _bind_expression(script, place, function, operands, symbol, name)
    elif symbol != "=":
        script.skip(place.path_of(function.name), function, "Python has no such operator")


def _bind_expression(
    script: Script, place: Place, function: Function, operands: list[str], symbol: str, name: str
) -> None:
    """The binder gives it to the class of its first parameter, if the cell defines that."""
    listed = [
        declared(type_, f"jit_{letter}") for type_, letter in zip(operands, "ab", strict=False)
    ]
    first, second = forwarded("jit_a"), forwarded("jit_b")
    value = f"{first} {symbol} {second}" if len(listed) == 2 else f"{symbol}{first}"
    variants = {name: listed}
    if (
        len(set(operands)) == 2
        and not name.startswith("i")
        and (function.friend or not place.classes)
    ):
        mirrored = _MIRRORED.get(name, f"r{name}")
        variants[f"{mirrored} "] = listed[::-1]  # the space keeps eq apart from its mirror
    for label, parameters in variants.items():
        path = f"__{label.strip()}__"
        lambda_ = f"[]({', '.join(parameters)}) -> decltype(auto) {{ return {value}; }}"
        names = "self, other" if len(listed) == 2 else "self"
        script.add(
            place, path, function, [expression("operator", path, names, function.doc, lambda_)]
        )


def _bind_indexing(
    script: Script, place: Place, function: Function, symbol: str, overloaded: bool
) -> None:
    """Python cannot assign to `m(i, j)`, so such an operator serves `m[i, j]` as well."""
    by_position = function.parameters and all(_INTEGER.search(p.type) for p in function.parameters)
    writable = function.result.endswith("&") and not function.const
    if symbol == "()" and by_position and writable:
        bind_function(script, place, function, overloaded, place.path_of("__getitem__"))
    elif symbol != "[]" or function.const:
        return
    path = place.path_of("__setitem__")
    reach = "[](auto& jit_self, auto&&... jit_index) -> decltype(auto) "
    reach += f"{{ return jit_self.{function.name}(jit_index...); }}"
    word = f"item_setter<{place.cpp}, void{signature(function)}>"
    script.add(place, path, function, [call(word, literal(path), reach)])
