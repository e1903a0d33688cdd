"""What a class's operator[] does with its index: a map's takes any, and a raw array's does not."""

from collections.abc import Iterator

from clang.cindex import Cursor, CursorKind, TypeKind

from ...interface import Limit
from . import clang, syntax
from .accesses import access
from .parses import Origin, Parse
from .syntax import Node
from .types import Types

_COMPARISONS = ("<", "<=", ">", ">=")
_OFFSETTING = ("operator[]", "operator()", "operator+", "next", "advance")
_PASSING_ON = (*syntax.CASTS, CursorKind.CONDITIONAL_OPERATOR)
_DEEPEST = 4


def unguarded_limits(method: Cursor, parse: Parse, types: Types) -> tuple[Limit, ...]:
    """Those that an index can pass to reach memory with no check."""
    uses = set(_uses(method, 0, parse, types, _DEEPEST))
    limits: tuple[Limit, ...] = ("low", "high")
    return tuple(limit for limit in limits if "offset" in uses and limit not in uses)


def _uses(function: Cursor, number: int, parse: Parse, types: Types, depth: int) -> Iterator[str]:
    """ "offset", or a limit that the code itself takes care of."""
    definition = clang.pattern(function.specialized_template or function).get_definition()
    if definition is None or not depth:
        yield "offset"
        return
    root = syntax.tree(definition)
    parameters = [node.cursor for node in root.children if node.kind == CursorKind.PARM_DECL]
    for node in root.walk():
        if (
            node.kind == CursorKind.DECL_REF_EXPR
            and node.cursor.referenced in parameters[number : number + 1]
        ):
            while node.user and node.user.kind in _PASSING_ON:
                node = node.user
            yield from _use(node, parse, types, depth)


def _use(index: Node, parse: Parse, types: Types, depth: int) -> Iterator[str]:
    user = index.user
    if user is None or access(user, types):
        return
    others = [child.bare for child in user.children if child.bare is not index]
    if user.operator in _COMPARISONS:
        yield "low" if clang.evaluate(others[0].cursor) == 0 else "high"
    elif user.operator.endswith("=") and user.operator not in ("==", "!="):
        yield from ("low", "high") if user.children[0].bare is index else ()
    elif user.operator == "+":
        yield from ["offset"] * (
            user.cursor.type.get_canonical().kind in (TypeKind.POINTER, TypeKind.DEPENDENT)
        )
    elif user.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR or user.kind == CursorKind.CALL_EXPR:
        callee = user.cursor.referenced if user.kind == CursorKind.CALL_EXPR else None
        if callee and parse.origin(callee) != Origin.LIBRARY:
            from_last = [child.bare for child in reversed(user.children)].index(index)
            number = len(list(callee.get_arguments())) - 1 - from_last
            yield from _uses(callee, max(number, 0), parse, types, depth - 1)
        elif user.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR or user.cursor.spelling in _OFFSETTING:
            yield from ["offset"] * (types(others[0].cursor.type).form != "map")
