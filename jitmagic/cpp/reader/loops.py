"""Writes a test that tells, before a counting loop starts, that its indices will be in range.

A check inside a loop stops it from being vectorised. The test only chooses between a copy of the
loop that has fewer checks and the loop itself, so it must have no effect and must never fault.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from clang.cindex import Cursor, CursorKind, TypeKind

from . import clang, names
from .accesses import Access, access
from .syntax import CASTS, Node
from .types import DTYPE_KINDS, Types

_UNROLLED = 16  # a compiler unrolls a loop of this many steps, and vectorises the one around it
# A copy of one of these would mean something else, or it could do anything.
_UNCOPYABLE = (
    CursorKind.LAMBDA_EXPR, CursorKind.LABEL_STMT, CursorKind.CASE_STMT, CursorKind.DEFAULT_STMT,
    CursorKind.ASM_STMT, CursorKind.WHILE_STMT, CursorKind.DO_STMT, CursorKind.CXX_FOR_RANGE_STMT,
)  # fmt: skip
_SIZES = ("size", "length", "shape")


class UnknownError(Exception):
    """The expression's values during the loop cannot be told beforehand."""


@dataclass(frozen=True)
class Value:
    """An integer expression, of the first degree in each counter."""

    text: str  # with {0}, {1} and so on for the counters
    counters: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Hoisted:
    test: str
    indices: list[Node]  # those that it vouches for


def hoisted(loop: Node, types: Types) -> Hoisted | None:
    try:
        return _Loop(loop, types).hoisted()
    except UnknownError:
        return None


class _Loop:
    def __init__(self, loop: Node, types: Types) -> None:
        self._types = types
        self._nodes = list(loop.children[-1].walk())
        inner = [node for node in self._nodes if node.kind == CursorKind.FOR_STMT]
        if not all(map(_is_unrolled, inner)) or any(map(_is_uncopyable, self._nodes)):
            raise UnknownError
        self._accesses = {n: found for n in self._nodes if (found := access(n, types))}
        self._locals = {n.cursor: n for n in self._nodes if n.kind == CursorKind.VAR_DECL}
        headers = {n for header in inner for part in header.children[:3] for n in part.walk()}
        self._changed = {c for n in self._nodes if n not in headers for c in self._changes(n)}
        self._counters: dict[Cursor, int] = {}
        self._ranges: list[tuple[str, str]] = []
        self._tests: dict[str, None] = {}
        for header in (loop, *inner):
            self._count(header)

    def hoisted(self) -> Hoisted | None:
        indices = []
        for found in self._accesses.values():
            for axis, index in enumerate(found.indices):
                try:
                    self._test(found, axis)
                    indices.append(index)
                except UnknownError:
                    continue
        return Hoisted(" && ".join(self._tests), indices) if indices else None

    def _changes(self, node: Node) -> Iterator[Cursor]:
        """A variable may change wherever it is used other than for its value or its elements."""
        if node.kind == CursorKind.CALL_EXPR and node not in self._accesses:
            callee = node.cursor.referenced
            is_method = callee and callee.kind == CursorKind.CXX_METHOD
            if is_method and not (callee.is_const_method() or names.is_standard(callee)):
                raise UnknownError
        is_name = node.kind in (CursorKind.DECL_REF_EXPR, CursorKind.MEMBER_REF_EXPR)
        if is_name and not self._is_read(node):
            yield node.cursor.referenced

    def _is_read(self, node: Node) -> bool:
        user = node.user
        if user is None or node.cursor.type.is_const_qualified():
            return True
        if user in self._accesses:
            is_element = user.cursor.type.get_canonical().kind != TypeKind.RECORD
            return self._accesses[user].base is not node or is_element or self._is_read(user)
        if user.kind == CursorKind.MEMBER_REF_EXPR:
            member = user.cursor.referenced
            is_field = member and member.kind == CursorKind.FIELD_DECL
            return bool(is_field or user.cursor.spelling in _SIZES)
        if user.kind in (CursorKind.BINARY_OPERATOR, CursorKind.COMPOUND_ASSIGNMENT_OPERATOR):
            assigns = user.kind != CursorKind.BINARY_OPERATOR or user.operator == "="
            return not assigns or user.children[0].bare is not node
        if user.kind == CursorKind.UNARY_OPERATOR:
            return user.operator not in ("++", "--", "&")
        # To read a value, or to bind a const reference, Clang adds a conversion.
        return node.parent is not user or user.kind in CASTS

    def _count(self, loop: Node) -> None:
        counter, start, sign, bound = _header(loop)
        if counter in self._changed:
            raise UnknownError
        self._changed.add(counter)  # so that its bounds cannot depend on it
        first, limit = self._value(start), self._value(bound)
        if first.counters or limit.counters:
            raise UnknownError
        last = f"({limit.text}{ {'<': ' - 1', '>': ' + 1'}.get(sign, '') })"
        self._tests[f"{first.text} {sign[0]}= {last}"] = None
        self._counters[counter] = len(self._ranges)
        self._ranges.append((first.text, last))

    def _test(self, found: Access, axis: int) -> Value:
        """An expression of the first degree in each counter is least and greatest at corners."""
        base, index = self._place(found.base), self._value(found.indices[axis])
        size = f"{base}.shape({axis})" if len(found.indices) > 1 else f"{base}.size()"
        size = f"sizeof({base}) / sizeof({base}[0])" if found.is_builtin else size
        ends = (pair if n in index.counters else pair[:1] for n, pair in enumerate(self._ranges))
        for corner in itertools.product(*ends):
            self._tests[
                f"(unsigned long)({index.text.format(*corner)}) < (unsigned long)({size})"
            ] = None
        return index

    def _place(self, node: Node) -> str:
        """Names a variable that the loop leaves alone, or a part of one."""
        node = node.bare
        if found := self._accesses.get(node) or access(node, self._types):
            if found.is_builtin and node.cursor.type.get_canonical().get_array_size() > 0:
                return f"{self._place(found.base)}[0]"  # only its size is asked for
            indices = [self._value(index) for index in found.indices]
            if len(indices) > 1 or indices[0].counters or _is_integer(node):
                raise UnknownError
            return f"{self._place(found.base)}[{self._test(found, 0).text}]"
        declared = node.cursor.referenced
        if not declared or declared in self._changed or declared in self._locals:
            raise UnknownError
        if node.kind == CursorKind.DECL_REF_EXPR:
            is_global = clang.has_global_storage(declared) == 1 and node.children
            return names.cpp_name(declared) if is_global else str(declared.spelling)
        if node.kind != CursorKind.MEMBER_REF_EXPR or declared.kind != CursorKind.FIELD_DECL:
            raise UnknownError
        if not node.children or node.children[0].bare.kind == CursorKind.CXX_THIS_EXPR:
            return f"this->{declared.spelling}"
        if node.children[0].cursor.type.get_canonical().kind == TypeKind.POINTER:
            raise UnknownError  # it may be null
        return f"{self._place(node.children[0])}.{declared.spelling}"

    def _value(self, node: Node) -> Value:
        node = node.bare
        is_dependent = node.cursor.type.kind == TypeKind.DEPENDENT
        if not (_is_integer(node) or is_dependent):
            raise UnknownError
        if node.kind == CursorKind.INTEGER_LITERAL:
            return Value(f"{clang.evaluate(node.cursor)}L")
        if node.kind == CursorKind.BINARY_OPERATOR:
            return _combined(node, *map(self._value, node.children))
        if node.kind in CASTS and not is_dependent and node.cursor.type.get_size() >= 4:
            return self._value(node.children[-1])
        if node.kind == CursorKind.CALL_EXPR and node.children:
            return self._size(node.children[0], node.children[1:])
        declared = node.cursor.referenced if node.kind == CursorKind.DECL_REF_EXPR else None
        if declared in self._counters:
            return Value(f"{{{self._counters[declared]}}}", frozenset([self._counters[declared]]))
        if declared and declared in self._locals and declared not in self._changed:
            definition = self._locals[declared].children
            if definition and declared.type.get_size() >= 4:
                return self._value(definition[-1])
        if is_dependent:
            raise UnknownError
        return Value(f"(long){self._place(node)}")

    def _size(self, method: Node, arguments: list[Node]) -> Value:
        owner = method.children[0].bare if method.children else None
        name = method.cursor.spelling or clang.last_token(method.cursor)
        if not owner or method.kind != CursorKind.MEMBER_REF_EXPR or name not in _SIZES:
            raise UnknownError
        axes = [clang.evaluate(argument.cursor) for argument in arguments]
        type_ = self._types(owner.cursor.type)
        if not type_.template.startswith(("::std::", "::jit::")) or None in axes:
            raise UnknownError
        if axes and not 0 <= int(axes[0] or 0) < max(len(type_.extents), 1):
            raise UnknownError
        return Value(f"(long){self._place(owner)}.{name}({', '.join(map(str, axes))})")


def _combined(node: Node, left: Value, right: Value) -> Value:
    sign = node.operator
    divides = sign == "/" and not left.counters and _is_positive(node.children[1])
    if not (sign in ("+", "-") or (sign == "*" and not left.counters & right.counters) or divides):
        raise UnknownError
    return Value(f"({left.text} {sign} {right.text})", left.counters | right.counters)


def _header(loop: Node) -> tuple[Cursor, Node, str, Node]:
    """Of `for (i = start; i < bound; i++)` and its kin: i, start, the comparison, and bound."""
    if len(loop.children) != 4:
        raise UnknownError
    opening, condition, step = (child.bare for child in loop.children[:3])
    if opening.kind == CursorKind.DECL_STMT and len(opening.children) == 1:
        counter, parts = opening.children[0].cursor, opening.children[0].children[-1:]
    elif opening.kind == CursorKind.BINARY_OPERATOR and opening.operator == "=":
        counter, parts = opening.children[0].cursor.referenced, opening.children[1:]
    else:
        raise UnknownError
    if not (parts and counter) or condition.kind != CursorKind.BINARY_OPERATOR or not step.children:
        raise UnknownError
    subjects = (part.children[0].bare for part in (condition, step))
    if any(s.kind != CursorKind.DECL_REF_EXPR or s.cursor.referenced != counter for s in subjects):
        raise UnknownError
    sign, type_ = condition.operator, counter.type.get_canonical()
    rises = {"++": "<", "+=": "<", "--": ">", "-=": ">"}.get(step.operator)
    is_steady = len(step.children) == 1 or _is_positive(step.children[1])
    # An unsigned counter that counts down can pass 0 and go on.
    wraps = DTYPE_KINDS.get(type_.kind) != "i" and (sign == ">=" or step.operator == "-=")
    is_wide = DTYPE_KINDS.get(type_.kind) in ("i", "u") and type_.get_size() >= 4
    if sign not in (rises, f"{rises}=") or not is_steady or wraps or not is_wide:
        raise UnknownError
    return counter, parts[0], sign, condition.children[1]


def _is_unrolled(loop: Node) -> bool:
    _, start, _, bound = _header(loop)
    first, last = clang.evaluate(start.cursor), clang.evaluate(bound.cursor)
    return isinstance(first, int) and isinstance(last, int) and abs(last - first) <= _UNROLLED


def _is_uncopyable(node: Node) -> bool:
    is_static = node.kind == CursorKind.VAR_DECL and clang.has_global_storage(node.cursor) == 1
    return is_static or node.kind in _UNCOPYABLE


def _is_integer(node: Node) -> bool:
    return DTYPE_KINDS.get(node.cursor.type.get_canonical().kind) in ("i", "u")


def _is_positive(node: Node) -> bool:
    value = clang.evaluate(node.cursor)
    return isinstance(value, int) and value > 0
