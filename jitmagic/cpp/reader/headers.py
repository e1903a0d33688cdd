"""The names that a library's header offers."""

from collections.abc import Iterator

from clang.cindex import Cursor, CursorKind

from . import clang

_CLASSES = (*clang.CLASSES, *clang.CLASS_TEMPLATES)


def offered_names(scope: Cursor) -> Iterator[tuple[str, str]]:
    """Those that `using namespace std` makes visible, each with the class that it stands for.

    A class counts only where it is defined, since code can tell that it is incomplete.
    """
    for cursor in scope.get_children():
        kind, name, home = cursor.kind, cursor.spelling, cursor.semantic_parent
        is_namespace = kind == CursorKind.NAMESPACE
        is_open = is_namespace and (name == "std" or clang.is_inline_namespace(cursor))
        if is_open or kind == CursorKind.LINKAGE_SPEC:
            yield from offered_names(cursor)
        elif name[:1] == "_" or not home or home.kind in _CLASSES:
            continue
        elif kind in clang.ALIASES:
            declared = cursor.underlying_typedef_type.get_canonical().get_declaration()
            yield name, declared.spelling if declared and declared.kind in _CLASSES else ""
        elif kind not in _CLASSES or cursor.is_definition():
            yield name, ""
