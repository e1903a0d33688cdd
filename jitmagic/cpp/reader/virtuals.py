"""A class's virtual functions, and a derived class that sends some of them to Python."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from clang.cindex import (
    AccessSpecifier,
    Cursor,
    CursorKind,
    ExceptionSpecificationKind,
    RefQualifierKind,
)

from ...interface import OVERRIDER, Function, Name, Type
from . import clang, names, operators
from .description import Description
from .functions import UnboundError
from .traits import Traits

_REFERENCES = {RefQualifierKind.LVALUE: " &", RefQualifierKind.RVALUE: " &&"}
_THROWING = (ExceptionSpecificationKind.NONE, ExceptionSpecificationKind.UNPARSED)


def python_name(method: Cursor) -> str:
    return operators.called_as(operators.symbol(method)) or names.python_name(method.spelling)


def overridable(traits: Traits, type_: Type) -> Iterator[tuple[Cursor, Type]]:
    """The last overrider of each, with the class that declares that."""
    for method, owner in _last_overriders(traits, type_).values():
        marks = (child.kind for child in method.get_children())
        if CursorKind.CXX_FINAL_ATTR not in marks and python_name(method).isidentifier():
            yield method, owner


def _last_overriders(traits: Traits, type_: Type) -> dict[object, tuple[Cursor, Type]]:
    record, found = traits.record(type_.cpp), dict[object, tuple[Cursor, Type]]()
    for cursor, base in record.bases:
        if base.form == "class" and clang.is_public(cursor):
            found |= _last_overriders(traits, base)
    for method in () if record.is_standard else record.methods:
        if method.kind == CursorKind.CXX_METHOD and method.is_virtual_method():
            listed = tuple(part.spelling for part in method.type.get_canonical().argument_types())
            found[method.spelling, listed, method.is_const_method()] = method, type_
    return found


def overrider(found: Description, base: Type, overridden: Sequence[str]) -> tuple[str, str]:
    """Its name, and its text. Raises UnboundError if it cannot be written.

    runtime/binding/overrides.py knows its functions by their prefixes.
    """
    name = OVERRIDER + hashlib.sha1(repr((base.key, overridden)).encode()).hexdigest()[:12]
    own, lines = name.removeprefix("::"), []
    record = found.traits.record(base.cpp)
    if any(child.kind == CursorKind.CXX_FINAL_ATTR for child in record.declared.get_children()):
        raise UnboundError("it is final")
    for cursor in record.constructors:
        is_special = cursor.is_copy_constructor() or cursor.is_move_constructor()
        if cursor.access_specifier == AccessSpecifier.PROTECTED and not is_special:
            function = _read(found, cursor, base)
            lines.append(f"{own}({_declared(function)}) : jit_base({_passed(function)}) {{}}")
    for number, (method, owner) in enumerate(overridable(found.traits, base)):
        if python_name(method) in overridden:
            lines += _sending(_read(found, method, owner), method, owner, own, number)
    opening = f"struct {own} final : {base.cpp} {{ using jit_base = {base.cpp};"
    special = f"using jit_base::jit_base; ~{own}() {{ jitmagic_destroying(this); }}"
    is_defaulted = any(
        clang.is_public(c) and not list(c.get_arguments()) for c in record.constructors
    )
    default = f"{own}() {{}}" * is_defaulted
    return name, "\n".join(['\n#line 1 "<glue>"', opening, special, default, *lines, "};\n"])


def _read(found: Description, cursor: Cursor, owner: Type) -> Function:
    try:
        function = found.signatures.read([cursor], Name(""), "method", "", owner)
    except UnboundError as error:
        raise UnboundError(f"{cursor.spelling} cannot be bound: {error}") from None
    return replace(function, parameters=function.parameters[1:])


def _sending(function: Function, method: Cursor, owner: Type, own: str, number: int) -> list[str]:
    result, name = function.result.qualified, python_name(method)
    types = "".join(f", {parameter.type.cpp}" for parameter in function.parameters)
    holder = f"::std::function<auto ({own}*{types}) -> {function.result.cpp}>"
    qualifiers = " const" * method.is_const_method()
    exact = qualifiers + _REFERENCES.get(method.type.get_ref_qualifier(), "")
    exact += " noexcept" * (method.exception_specification_kind not in _THROWING)
    arguments = ", ".join(filter(None, [f"const_cast<{own}*>(this)", _passed(function)]))
    lines = [
        f"private: static inline {holder} jit_{number};",
        f"{result} {method.spelling}({_declared(function)}){exact} override "
        f"{{ return jit_{number}({arguments}); }}",
        f"public: static void jit_set_{number}_{name}({holder} f) {{ jit_{number} = f; }}",
    ]
    if not method.is_pure_virtual_method() and method.access_specifier != AccessSpecifier.PRIVATE:
        call = f"{owner.cpp}::{method.spelling}({_passed(function)})"
        lines.append(
            f"{result} jit_inherited_{name}({_declared(function)}){qualifiers} {{ return {call}; }}"
        )
    return lines


def _declared(function: Function) -> str:
    return ", ".join(
        f"{p.type.cpp} {p.name}{p.default and f' = {p.default}'}" for p in function.parameters
    )


def _passed(function: Function) -> str:
    return ", ".join(f"static_cast<decltype({p.name})&&>({p.name})" for p in function.parameters)
