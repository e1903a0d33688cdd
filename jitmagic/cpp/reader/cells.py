"""Reads what a cell, and each header that it binds, declares at namespace scope."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from clang.cindex import Cursor, CursorKind

from ...interface import Constant, Name, Variable
from . import clang, names, operators
from .description import Description, enumerators
from .functions import UnboundError
from .parses import Origin

_TYPES = (*clang.CLASSES, CursorKind.ENUM_DECL)
_FUNCTIONS = (CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE)
_LAST = (CursorKind.VAR_DECL,)  # a variable may have a class that a later signature brings in


def read_cell(found: Description) -> None:
    versions: dict[object, list[Cursor]] = defaultdict(list)
    for cursor in found.parse.declarations():
        in_class = cursor.semantic_parent and cursor.semantic_parent.kind in (
            *clang.CLASSES,
            *clang.CLASS_TEMPLATES,
        )
        if not in_class and found.is_own(cursor) and not is_main(cursor):
            versions[cursor.canonical].append(cursor)
    for declarations in sorted(versions.values(), key=lambda listed: listed[0].kind in _LAST):
        name = Name(names.path(declarations[0]))
        with found.skipping(name):
            _read(found, declarations, name)
    if found.request.headers:
        _read_macros(found)


def private_names(found: Description) -> tuple[str, ...]:
    kinds = *_FUNCTIONS, *_TYPES, *clang.CLASS_TEMPLATES, CursorKind.VAR_DECL
    own = (c for c in found.parse.declarations() if found.parse.origin(c) == Origin.CELL)
    hidden = (c for c in own if c.kind in kinds and not found.is_own(c))
    at_top = (c for c in hidden if not any(scope.spelling for scope in clang.parents(c)))
    return tuple(dict.fromkeys(names.python_name(cursor.spelling) for cursor in at_top))


def is_main(cursor: Cursor) -> bool:
    is_function = cursor.kind == CursorKind.FUNCTION_DECL
    return is_function and cursor.spelling == "main" and not names.namespaces(cursor)


def _read(found: Description, declarations: Sequence[Cursor], name: Name) -> None:
    cursor = declarations[-1]
    kind, cpp = cursor.kind, names.cpp_name(cursor)
    if kind in _FUNCTIONS and clang.is_deleted(cursor):
        return
    if kind in _FUNCTIONS and operators.symbol(cursor):
        found.operators.append(cursor)
        for operand in (
            found.signatures.patterns(cursor) if kind == CursorKind.FUNCTION_DECL else ()
        ):
            target = operand.type.target
            if not (found.types.obstacle(target) or target.template.startswith("::std::")):
                found.want(target, 1)
    elif kind == CursorKind.FUNCTION_DECL:
        function = found.signatures.read(declarations, name, "function", cpp, None)
        found.add_function(function, cursor, 1)
    elif kind == CursorKind.FUNCTION_TEMPLATE and name.path.rpartition(".")[2].isidentifier():
        found.add_template(cursor, name, "function", cpp, found.signatures.patterns(cursor))
    elif kind in (CursorKind.CLASS_TEMPLATE, CursorKind.TYPE_ALIAS_TEMPLATE_DECL):
        found.add_class_template(cursor.get_definition() or cursor, name, cpp)
    elif kind == CursorKind.ENUM_DECL and cursor.is_anonymous():
        found.add_enumerators(cursor, lambda own: _beside(name, own))
    elif kind == CursorKind.ENUM_CONSTANT_DECL:
        values = dict(enumerators(cursor.semantic_parent))
        found.constants.append(Constant(name, values[names.python_name(cursor.spelling)]))
    elif kind in (*_TYPES, *clang.ALIASES) and not cursor.is_anonymous():
        _read_type(found, cursor, name)
    elif kind == CursorKind.VAR_DECL:
        _read_variable(found, cursor, name, cpp)
    elif kind == CursorKind.USING_DECLARATION:
        for reference in clang.descendants(cursor, CursorKind.OVERLOADED_DECL_REF):
            for target in clang.overloads(reference):
                if not (names.is_standard(target) or _is_from_c_library(found, cursor)):
                    with found.skipping(name):
                        _read(found, [target], name)
    elif kind == CursorKind.UNEXPOSED_DECL:
        _read_unexposed(found, cursor, name)


def _is_from_c_library(found: Description, using: Cursor) -> bool:
    """`using std::sqrt;` names a function that the C library declares outside std."""
    qualifiers = clang.descendants(using, CursorKind.NAMESPACE_REF)
    return bool(qualifiers) and qualifiers[0].spelling in ("std", "jit")


def _read_type(found: Description, cursor: Cursor, name: Name) -> None:
    is_alias = cursor.kind in clang.ALIASES
    type_ = found.types(cursor.underlying_typedef_type if is_alias else cursor.type)
    if type_.form not in ("class", "enum"):
        return
    declared = found.types.originals[type_.cpp].get_declaration()
    if names.is_standard(declared):
        found.types.nicknames.setdefault(type_.cpp, cursor.spelling)
        return
    if obstacle := found.types.obstacle(type_):
        raise UnboundError(obstacle)
    is_forward = not is_alias and found.is_own(cursor) and not cursor.is_definition()
    if not is_forward or (declared.is_definition() and found.is_own(declared)):
        found.want(type_, 0, name)
        found.aliases.append((name, type_))


def _read_variable(found: Description, cursor: Cursor, name: Name, cpp: str) -> None:
    lambdas = [
        c
        for c in clang.descendants(cursor, CursorKind.LAMBDA_EXPR)
        if c.type == clang.unqualified(cursor.type.get_canonical())
    ]
    if not lambdas:
        found.add_global(cursor, name, cpp, found.types(cursor.type), 1)
        return
    methods = lambdas[0].type.get_methods()
    if call := next((method for method in methods if method.spelling == "operator()"), None):
        function = found.signatures.read([call], name, "function", cpp, None)
        doc = found.documentation(cursor)
        found.add_function(replace(function, addressable=False, doc=doc), cursor, 1)
    else:
        found.add_template(cursor, name, "function", cpp, found.signatures.patterns(lambdas[0]))


def _read_unexposed(found: Description, cursor: Cursor, name: Name) -> None:
    if cursor.spelling.isidentifier():
        if cursor.canonical == cursor and not clang.is_invalid(cursor):
            raise UnboundError("it is a variable template")
    elif cursor.spelling.startswith("["):  # a structured binding
        for child in cursor.get_children():
            if child.kind == CursorKind.UNEXPOSED_DECL:
                with found.skipping(own := _beside(name, names.python_name(child.spelling))):
                    cpp = "::".join([*names.cpp_name(cursor).split("::")[:-1], child.spelling])
                    found.add_variable(Variable(own, cpp, found.types(child.type)), child, 1)


def _read_macros(found: Description) -> None:
    """Those of a bound header that stand for a number or a string."""
    taken = {function.name for function in found.functions} | {v.name for v in found.variables}
    for cursor in found.parse.top:
        if cursor.kind != CursorKind.MACRO_DEFINITION or clang.is_function_like(cursor):
            continue
        macro = cursor.spelling
        has_body = cursor.extent.end.offset - cursor.extent.start.offset > len(macro)
        if has_body and macro[0] != "_" and found.parse.origin(cursor) == Origin.BOUND_HEADER:
            if any(token.spelling in "{};" for token in cursor.get_tokens()):
                continue  # it would derail the questions after it
            answer = found.parse.answer(f"constexpr auto NAME = {macro};")
            value, name = answer and clang.evaluate(answer), Name(names.python_name(macro))
            if value is not None and name not in taken:
                found.constants.append(Constant(name, value))


def _beside(name: Name, own: str) -> Name:
    return Name(".".join([*name.path.partition("(")[0].split(".")[:-1], own]))
