"""Reads the signature of a function, or the patterns of a function template."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from clang import cindex
from clang.cindex import Cursor, CursorKind, RefQualifierKind, TypeKind

from ...interface import VOID, Function, Name, Parameter, Role, Type
from ..lexical import literal
from . import clang, names
from .comments import documentation
from .operators import Way
from .parses import Parse
from .types import Types

BOOL = Type("number", "bool", "bool", dtype="b1")


class UnboundError(Exception):
    """The declaration cannot be bound. The message says why."""


def value_of(cpp: str) -> str:
    """An expression of that type, for a question."""
    return f"::jit::glue::passed<{cpp if cpp.endswith('&') else f'{cpp}&&'}>(nullptr)"


class Functions:
    def __init__(self, parse: Parse, types: Types) -> None:
        self._parse, self._types = parse, types

    def read(
        self,
        declarations: Sequence[Cursor],
        name: Name,
        role: Role,
        cpp: str,
        owner: Type | None,
        compares: bool = False,
    ) -> Function:
        """`declarations` are all of one function. `owner` is the class of a method."""
        cursor, template = declarations[-1], declarations[-1].specialized_template
        if clang.is_invalid(cursor):
            raise UnboundError("Clang could not read its declaration")
        if cursor.type.get_canonical().is_function_variadic():
            raise UnboundError("it takes a variable number of arguments")
        parameters = self._parameters(declarations, template)
        if owner:
            parameters = with_self(parameters, cursor, owner)
        result = owner if owner and role == "constructor" else self._types(cursor.result_type)
        closure = None if compares or role == "constructor" else self._closure(cursor.result_type)
        result = BOOL if compares else closure or result
        is_undeduced = not compares and cursor.result_type.get_canonical().kind == TypeKind.AUTO
        if (
            template
            and role != "operator"
            and (is_undeduced or sum(bool(p.default) for p in parameters) > 1)
        ):
            self._instantiate(role, cpp, parameters)
        if is_undeduced:
            raise UnboundError("its result's type cannot be deduced for this instance")
        for parameter in parameters:
            if not parameter.default and (obstacle := self._types.obstacle(parameter.type)):
                raise UnboundError(f"parameter '{parameter.name}': {obstacle}")
        if obstacle := self._types.obstacle(result):
            raise UnboundError(obstacle)
        # C++ can still supply a default that Python has no way to give.
        usable = [not self._types.obstacle(parameter.type) for parameter in parameters]
        is_defined = clang.is_defined(cursor) or cursor.is_pure_virtual_method()
        return Function(
            name,
            role,
            cpp,
            parameters[: [*usable, False].index(False)],
            result,
            documentation(self._parse, *([template] if template else declarations)),
            addressable=role == "function" and all(usable) and not closure,
            attributed=cursor.has_attrs() and cursor.is_function_inlined(),
            symbol="" if is_defined or cursor.is_default_method() else cursor.mangled_name,
            scope=tuple(filter(None, names.namespaces(cursor))),
        )

    def operator(self, cursor: Cursor, name: Name, way: Way, owner: Type | None) -> Function:
        """An operator that the glue reaches through an expression."""
        function = self.read([cursor], name, "operator", way.expression, owner, way.compares)
        operands = function.parameters[:: -1 if way.mirrored else 1]
        renamed = (
            replace(p, name=own) for p, own in zip(operands, ("self", "other"), strict=False)
        )
        return replace(function, parameters=tuple(renamed))

    def _closure(self, type_: cindex.Type) -> Type | None:
        """A lambda's type has no name, so it comes back as a std::function."""
        type_ = type_.get_canonical()
        is_lambda = type_.kind == TypeKind.RECORD and "(lambda" in type_.get_declaration().spelling
        calls = (m for m in type_.get_methods() if m.spelling == "operator()") if is_lambda else ()
        for call in calls:
            result = self._closure(call.result_type) or self._types(call.result_type)
            listed = ", ".join(self._types(part).cpp for part in call.type.argument_types())
            found = self._parse.type_of(f"::std::function<auto ({listed}) -> {result.cpp}>")
            self._types.lacks_a_header |= found is None
            return found and self._types(found)
        return None

    def _instantiate(self, role: Role, cpp: str, parameters: Sequence[Parameter]) -> None:
        """Only a call makes Clang work out an instance's `auto` and its defaults."""
        values = [value_of(p.type.cpp) for p in parameters if not p.default]
        if role == "method":
            cpp = f"{values.pop(0)}.{cpp}"
        elif role == "constructor":
            cpp, values = parameters[0].type.target.cpp, values[1:]
        self._parse.answer(f"decltype({cpp}({', '.join(values)}))")

    def _parameters(
        self, declarations: Sequence[Cursor], template: Cursor | None
    ) -> tuple[Parameter, ...]:
        decayed = list(declarations[-1].type.get_canonical().argument_types())
        versions = [_declared_parameters(cursor) for cursor in reversed(declarations)]
        patterns = _declared_parameters(template) if template else []
        versions += [patterns] if len(patterns) == len(decayed) else []
        found = []
        for index, exact in enumerate(decayed):
            cursors = [listed[index] for listed in versions if index < len(listed)]
            written = cursors[0].type if cursors else exact
            is_as_written = clang.unqualified(written.get_canonical()) == exact
            type_ = replace(self._types(written if is_as_written else exact), const=False)
            name = next(filter(None, (cursor.spelling for cursor in cursors)), "")
            found.append(Parameter(name, type_, *self._default(cursors, type_)))
        return _named(found)

    def _default(self, cursors: Iterable[Cursor], type_: Type) -> tuple[str, str]:
        for cursor in cursors:
            if text := self._initialiser(cursor):
                is_number = type_.value.form in ("number", "char", "enum")
                value = (
                    clang.evaluate(cursor) if is_number and type_.value.dtype[1:] != "16" else None
                )
                return text, literal(value)
        return "", ""

    def _initialiser(self, cursor: Cursor) -> str:
        return " ".join(cursor.pretty_printed(self._parse.policy).partition(" = ")[2].split("\n"))

    # Templates

    def own_parameters(self, template: Cursor) -> tuple[Parameter, ...]:
        found = []
        for cursor in template.get_children():
            if cursor.kind in clang.TEMPLATE_PARAMETERS:
                is_type = cursor.kind == CursorKind.TEMPLATE_TYPE_PARAMETER
                type_ = self._types(cursor.type) if is_type else VOID
                declared = cursor.pretty_printed(self._parse.policy).partition(" = ")[0]
                default = self._initialiser(cursor)
                found.append(Parameter(cursor.spelling, type_, default, is_pack="..." in declared))
        return tuple(found)

    def patterns(self, template: Cursor) -> tuple[Parameter, ...]:
        """The parameters of the class around a member template are not left to deduce."""
        is_member = template.kind == CursorKind.FUNCTION_TEMPLATE
        scopes = clang.parents(template) if is_member else ()
        depth = sum(scope.kind in clang.CLASS_TEMPLATES for scope in scopes)
        found = []
        for cursor in _declared_parameters(template):
            written = cursor.type.get_canonical()
            is_pack = written.spelling.endswith("...")
            type_ = _pack(written.spelling) if is_pack else self._types(cursor.type)
            if written.kind in (TypeKind.INCOMPLETEARRAY, TypeKind.CONSTANTARRAY):
                element = replace(self._types(written.element_type), const=type_.const)
                type_ = Type("pointer", element.cpp and f"{element.qualified}*", parts=(element,))
            default = self._initialiser(cursor)
            found.append(
                Parameter(cursor.spelling, _closed(type_, depth), default, is_pack=is_pack)
            )
        return _named(found)


def with_self(
    parameters: tuple[Parameter, ...], cursor: Cursor, owner: Type
) -> tuple[Parameter, ...]:
    is_rvalue = cursor.type.get_ref_qualifier() == RefQualifierKind.RVALUE
    self_type = owner.referred(cursor.is_const_method(), is_rvalue)
    renamed = (replace(p, name="self_") if p.name == "self" else p for p in parameters)
    return Parameter("self", self_type), *renamed


def _declared_parameters(cursor: Cursor) -> list[Cursor]:
    if cursor.kind not in (CursorKind.FUNCTION_TEMPLATE, CursorKind.LAMBDA_EXPR):
        return list(cursor.get_arguments())
    children = cursor.get_children()
    return [child for child in children if child.kind == CursorKind.PARM_DECL]


def _named(parameters: Iterable[Parameter]) -> tuple[Parameter, ...]:
    found: dict[str, Parameter] = {}
    for index, parameter in enumerate(parameters):
        name = names.python_name(parameter.name.removeprefix("__"))
        name = name if name.isidentifier() and name not in found else f"arg{index}"
        found[name] = replace(parameter, name=name)
    return tuple(found.values())


def _pack(spelling: str) -> Type:
    """libclang does not open a pack. Each of its arguments has a type of its own."""
    each = Type("parameter", "")
    writes = spelling.endswith(" &...") and not spelling.startswith("const ")
    return Type("reference", "", parts=(each,)) if writes else each


def _closed(type_: Type, depth: int) -> Type:
    if type_.form == "parameter" and type_.template:
        is_outer = int(type_.template.split("-")[2]) < depth
        return Type("dependent", "", const=type_.const) if is_outer else type_
    if type_.cpp:
        return type_
    parts, arguments = (
        tuple(_closed(t, depth) for t in ts) for ts in (type_.parts, type_.arguments)
    )
    return replace(type_, parts=parts, arguments=arguments)
