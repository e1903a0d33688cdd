"""The statements and expressions of a declaration, as a tree that is quick to walk."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field

from clang import cindex
from clang.cindex import Cursor, CursorKind

from . import clang

CASTS = (
    CursorKind.CSTYLE_CAST_EXPR,
    CursorKind.CXX_STATIC_CAST_EXPR,
    CursorKind.CXX_FUNCTIONAL_CAST_EXPR,
)
_INVISIBLE = (CursorKind.UNEXPOSED_EXPR, CursorKind.PAREN_EXPR)


@dataclass(eq=False)
class Node:
    cursor: Cursor
    kind: CursorKind
    parent: Node | None = None
    children: list[Node] = field(default_factory=list)

    @property
    def bare(self) -> Node:
        """Without its parentheses and implicit conversions."""
        is_wrapper = self.kind in _INVISIBLE and len(self.children) == 1
        return self.children[0].bare if is_wrapper else self

    @property
    def user(self) -> Node | None:
        """Its parent, past any parentheses and implicit conversions."""
        return self.parent.user if self.parent and self.parent.kind in _INVISIBLE else self.parent

    @property
    def operator(self) -> str:
        """A built-in one's sign."""
        return clang.operator_sign(self.cursor)

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)


def tree(top: Cursor) -> Node:
    root, unit = Node(top, top.kind), top.translation_unit
    path = [(_identity(top), root)]

    def visit(child: Cursor, parent: Cursor, data: object) -> int:
        identity = _identity(parent)
        while len(path) > 1 and path[-1][0] != identity:
            path.pop()
        child._tu = unit
        node = Node(child, child.kind, path[-1][1])
        path[-1][1].children.append(node)
        path.append((_identity(child), node))
        return clang.RECURSE

    cindex.conf.lib.clang_visitChildren(top, cindex.cursor_visit_callback(visit), None)
    return root


def _identity(cursor: Cursor) -> tuple[int, int | None]:
    """Comparing cursors would call the library. A declaration comes first, a statement second."""
    data: ctypes.Array[ctypes.c_void_p] = cursor.data
    return cursor._kind_id, data[1] if 100 <= cursor._kind_id < 400 else data[0]
