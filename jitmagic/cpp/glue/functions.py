"""Glue for functions, methods and variables."""

from __future__ import annotations

from collections.abc import Sequence

from ..lexical import literal
from ..model import Function, Parameter, Variable, python_name
from .script import Place, Script, call


def bind_function(
    script: Script, place: Place, function: Function, overloaded: bool, path: str = ""
) -> None:
    path = path or place.path_of(function.name)
    has_self = bool(place.classes) and not function.static
    name = place.cpp_of(function.name)
    if function.is_lambda:
        forms = [described("function", path, function, False, f"+{name}")]
    else:
        # At global scope, a library may have overloads that the cell knows nothing of.
        addresses = _addresses(place, function, has_self) if overloaded or not place.cpp else []
        addresses += [] if overloaded else [f"&{name}"]
        forms = [described("function", path, function, has_self, found) for found in addresses]
    script.add(place, path, function, [form + defaults(function, has_self) for form in forms])


def bind_variable(script: Script, place: Place, variable: Variable) -> None:
    path, name = place.path_of(variable.name), place.cpp_of(variable.name)
    if variable.addressable:
        word = "variable" if variable.static else "field"
        statement = call(word, literal(path), literal(variable.doc), f"&{name}")
    elif variable.static:
        value = f"+{name}" if variable.type == "enum" else name
        statement = expression("constant", path, "", variable.doc, f"[] {{ return {value}; }}")
    else:
        member = f"jit_self.{variable.name}"
        get = f"[](const {place.cpp}& jit_self) -> decltype({name}) {{ return {member}; }}"
        statement = expression("get", path, "self", variable.doc, get)
        if "&" not in variable.type and not variable.const:
            set_ = f"[]({place.cpp}& jit_self, decltype({name}) jit_value) {{ "
            set_ += f"auto jit_old = {member}; {member} = jit_value; "
            set_ += f"if ({member} != jit_value) {member} = jit_old, jit_cell::does_not_fit(); }}"
            statement += "; " + expression("set", path, "self, value", "", set_)
    script.add(place, path, variable, [statement])


def described(word: str, path: str, function: Function, has_self: bool, *rest: str) -> str:
    listed = names(function.parameters, has_self)
    return call(word, literal(path), literal(listed), literal(function.doc), *rest)


def expression(kind: str, path: str, parameters: str, doc: str, lambda_: str) -> str:
    return call("expression", *map(literal, (kind, path, parameters, doc)), lambda_)


def names(parameters: Sequence[Parameter], has_self: bool = False) -> str:
    listed = ["self"] if has_self else []
    for index, parameter in enumerate(parameters):
        name = python_name(parameter.name) if parameter.name.isidentifier() else f"arg{index}"
        name += "_" if has_self and name == "self" else ""
        listed.append(f"{name}={parameter.default.replace(', ', ',')}".removesuffix("="))
    return ", ".join(listed)


def defaults(function: Function, has_self: bool) -> str:
    make = "[](auto jit_type) -> ::jit::glue::TypeIn<decltype(jit_type)>"
    return "".join(
        f".with_default<{index + has_self}>({make} {{ return {parameter.default}; }})"
        for index, parameter in enumerate(function.parameters)
        if parameter.default
    )


def signature(function: Function) -> str:
    return f"({', '.join(parameter.type for parameter in function.parameters)})"


def declared(type_: str, name: str) -> str:
    """A parameter, for any type as it was written: `int[3]` cannot stand before a name."""
    return f"::jit::glue::TypeIn<::jit::glue::Type<{type_}>> {name}"


def forwarded(name: str) -> str:
    return f"static_cast<decltype({name})&&>({name})"


def _addresses(place: Place, function: Function, has_self: bool) -> list[str]:
    """A cast picks an overload even beside a template, but needs the result's type."""
    address = f"&{place.cpp_of(function.name)}"
    picker = "of_const" if function.const else "of"
    picked = f"::jit::glue::pick<void{signature(function)}>::{picker}({address})"
    pointer = f"({place.cpp.removeprefix('::')}::*)" if has_self else "(*)"
    type_ = f"auto {pointer}{signature(function)}{' const' * function.const} -> {function.result}"
    return [f"static_cast<{type_}>({address})", picked] if function.result else [picked]
