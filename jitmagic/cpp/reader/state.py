"""Globals and static locals. Compiling their text into a second binary must not duplicate them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from clang.cindex import Cursor, CursorKind, LinkageKind, TLSKind

from ...interface import FLAT, Global, Static, Type
from .. import lexical
from . import clang, names, operators
from .description import Description
from .parses import Origin, Parse
from .spans import FUNCTIONS, key_of, without_places

_SHALLOW = ("pointer", "reference", "unique", "shared", "span", "array")
_SCOPES = (*clang.CLASSES, *clang.CLASS_TEMPLATES)
_TEMPLATES = (*clang.CLASS_TEMPLATES, CursorKind.FUNCTION_TEMPLATE)


def variables(found: Description, *origins: Origin) -> Iterator[tuple[Cursor, Type]]:
    for top in found.parse.declarations():
        if found.parse.origin(top) in origins:
            own = [top] if top.kind == CursorKind.VAR_DECL else []
            yield from _changeable(found, [*own, *clang.descendants(top, CursorKind.VAR_DECL)])


def globals_(found: Description) -> Iterator[Global]:
    for top in found.parse.declarations():
        if found.parse.origin(top) == Origin.LIBRARY:
            continue
        for cursor in (top, *clang.descendants(top, CursorKind.VAR_DECL)):
            is_variable = cursor.kind == CursorKind.VAR_DECL and cursor.is_definition()
            if is_variable and clang.has_global_storage(cursor) == 1:
                type_ = found.types(cursor.type)
                is_fixed = type_.const and type_.target.const and type_.form != "class"
                region = None if is_fixed else found.layouts.region(type_, False)
                is_local = cursor.tls_kind != TLSKind.NONE
                depth = found.layouts.depth(type_, cursor.type.get_size()) if region else FLAT
                yield Global(cursor.mangled_name, region, depth, is_local)


def holders(found: Description) -> Iterator[Cursor]:
    """The cell's own declarations at namespace scope that have variables."""
    own = (top for top in found.parse.declarations() if found.parse.origin(top) == Origin.CELL)
    return (top for top in own if _statics_in(found, top))


def statics(found: Description) -> Iterator[Static]:
    parse = found.parse
    for top in (top for top in parse.declarations() if parse.origin(top) != Origin.LIBRARY):
        origin = parse.origin(top)
        for cursor in _statics_in(found, top):
            scopes = list(clang.parents(cursor))
            type_ = found.types(cursor.type)
            is_generic = any(scope.kind in _TEMPLATES for scope in scopes)
            header = ""
            if origin in (Origin.LOCAL_HEADER, Origin.BOUND_HEADER):
                declaration = cursor.pretty_printed(parse.policy).encode()
                header = hashlib.sha1(parse.file_text(top.location) + declaration).hexdigest()
            yield Static(
                name_of(cursor),
                "" if is_generic else cursor.mangled_name,
                tuple(key_of(top).partition("(")[0].split("::")),
                "" if origin == Origin.CELL else os.path.normpath(top.location.file.name),
                header,
                "" if is_generic else f"{cursor.type.get_size()} {found.layouts.identity(type_)}",
                version="" if any(_changeable(found, [cursor])) else _version(found, cursor),
                is_shared=_is_shared(found, cursor),
                is_unguarded=cursor == top
                and not _is_inline(found, cursor)
                and not _is_constant(cursor),
            )


def _version(found: Description, constant: Cursor) -> str:
    """When that changes, keeping its value would mix it with the new values of others."""
    texts, pending = {}, [constant]
    while pending:
        cursor = pending.pop()
        cursor = cursor.specialized_template or cursor
        cursor = cursor.get_definition() or cursor
        is_own = (
            found.parse.origin(cursor) != Origin.LIBRARY and cursor.kind != CursorKind.NAMESPACE
        )
        if is_own and cursor not in texts:
            texts[cursor] = without_places(cursor.pretty_printed(found.parse.policy))
            targets = (child.referenced for child in clang.descendants(cursor))
            pending += [target for target in targets if target and target.kind.is_declaration()]
    return hashlib.sha1(repr(sorted(texts.values())).encode()).hexdigest()


def _statics_in(found: Description, top: Cursor) -> list[Cursor]:
    """A constant counts too, if working it out again could give another value."""
    listed = [top] * (top.kind == CursorKind.VAR_DECL) + clang.descendants(top, CursorKind.VAR_DECL)
    lasting = [c for c in listed if clang.has_global_storage(c) == 1 and c.is_definition()]
    changeable = [cursor for cursor, _ in _changeable(found, lasting)]
    return [
        cursor
        for cursor in lasting
        if cursor in changeable
        or not (_is_constant(cursor) or "constexpr" in _specifiers(found, cursor))
    ]


def _is_constant(variable: Cursor) -> bool:
    """Whether no code runs to make or to end it."""
    if clang.evaluate(variable) is not None:
        return True
    initialiser = clang.initialiser(variable)
    parts = [initialiser, *clang.descendants(initialiser)] if initialiser else []
    if parts and parts[0].kind == CursorKind.LAMBDA_EXPR and variable.type.get_size() == 1:
        return True
    calls = (c for c in parts if c.kind in (CursorKind.CALL_EXPR, CursorKind.DECL_REF_EXPR))
    return variable.type.get_canonical().is_pod() and all(
        clang.evaluate(c) is not None or (c.referenced and c.referenced.is_default_method())
        for c in calls
    )


def _specifiers(found: Description, cursor: Cursor) -> set[str]:
    start, end = cursor.extent.start, cursor.location
    return lexical.words(
        found.parse.file_text(start)[start.offset : end.offset].decode(errors="ignore")
    )


def _is_inline(found: Description, variable: Cursor) -> bool:
    return "inline" in _specifiers(found, variable)


def _is_shared(found: Description, variable: Cursor) -> bool:
    functions = [scope for scope in clang.parents(variable) if scope.kind in FUNCTIONS]
    if not functions:
        return found.request.shares and variable.linkage == LinkageKind.EXTERNAL
    outermost = functions[-1]
    is_generic = any(scope.kind in _TEMPLATES for scope in clang.parents(variable))
    is_inline = is_generic or outermost.is_function_inlined()
    is_lambda = outermost.semantic_parent.is_anonymous()
    return (
        found.request.shares
        and is_inline
        and (is_lambda or outermost.linkage == LinkageKind.EXTERNAL)
    )


def name_of(variable: Cursor) -> str:
    parent = variable.semantic_parent
    owner = f"{parent.spelling}::" if parent and parent.kind in _SCOPES else ""
    return names.python_name(owner + variable.spelling)


def needed_by(found: Description, roots: Iterable[Cursor]) -> str:
    """A variable that cannot be shared and that these may reach, or else nothing."""
    parse = found.parse
    users = [top for top in parse.declarations() if parse.origin(top) != Origin.LIBRARY]
    by_name = defaultdict(list)
    for top in users:
        by_name[top.spelling].append(top)
    # An operator is called with no name, by any code that has its operands.
    by_operand: dict[str, list[Cursor]] = defaultdict(list)
    for top in filter(operators.symbol, users):
        for operand in _operands(parse, top) or [""]:
            by_operand[operand].append(top)
    pending = [*roots, *by_operand[""]]
    seen: set[Cursor] = set()
    while pending:
        cursor = pending.pop()
        cursor = cursor.specialized_template or cursor
        cursor = cursor.get_definition() or cursor
        if (
            cursor in seen
            or parse.origin(cursor) == Origin.LIBRARY
            or cursor.kind == CursorKind.NAMESPACE
        ):
            continue
        seen.add(cursor)
        pending += by_operand[cursor.canonical.get_usr()]
        inside = [cursor, *clang.descendants(cursor)]
        for variable, _ in _changeable(found, (c for c in inside if c.kind == CursorKind.VAR_DECL)):
            if not _is_shared(found, variable):
                return name_of(variable)
        for child in inside[1:]:
            if child.kind == CursorKind.OVERLOADED_DECL_REF:  # it may find a later function too
                found_by_name = [*clang.overloads(child), *by_name[child.spelling]]
                pending += [] if operators.symbol(child) else found_by_name
            elif child.kind.is_declaration():
                pending += (
                    [child] if child.semantic_parent == cursor and cursor.kind in _SCOPES else []
                )
            elif (target := child.referenced) and target.kind.is_declaration():
                pending.append(target)
    return ""


def _operands(parse: Parse, operator: Cursor) -> list[str]:
    """The user's classes that its parameters name outright."""
    parameters = (c for c in operator.get_children() if c.kind == CursorKind.PARM_DECL)
    kinds = CursorKind.TYPE_REF, CursorKind.TEMPLATE_REF
    named = (name.referenced for p in parameters for name in clang.descendants(p, *kinds))
    return [
        found.canonical.get_usr()
        for found in named
        if found.kind in _SCOPES and parse.origin(found) != Origin.LIBRARY
    ]


def _changeable(found: Description, cursors: Iterable[Cursor]) -> Iterator[tuple[Cursor, Type]]:
    for cursor in cursors:
        if clang.has_global_storage(cursor) != 1 or not cursor.is_definition():
            continue
        type_ = found.types(cursor.type)
        # A const pointer or view still lets what is behind it change.
        behind = type_.parts[0] if type_.form in _SHALLOW else None
        is_shallow = behind and not behind.const and behind.form != "signature"
        is_empty = (
            type_.form == "class"
            and cursor.type.get_size() == 1
            and not found.traits.record(type_.cpp).fields
        )
        if is_shallow or not (type_.const or is_empty or type_.form == "reference"):
            yield cursor, type_
