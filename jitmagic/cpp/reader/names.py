"""What a declaration is called in C++ and in Python, and whether it is exported."""

import keyword

from clang.cindex import Cursor, CursorKind, StorageClass

from ...interface import RENAMED
from . import clang

_PRIVATE_NAMESPACES = ("", "detail", "std", "jit")
_STANDARD_NAMESPACES = ("std", "jit", "__gnu_cxx")


def python_name(name: str) -> str:
    name = name.replace(RENAMED, "")
    return f"{name}_" if keyword.iskeyword(name) else name


def namespaces(cursor: Cursor) -> list[str]:
    """From the outside in. An inline one is left out, as code leaves it out."""
    found = [
        parent.spelling
        for parent in clang.parents(cursor)
        if parent.kind == CursorKind.NAMESPACE and not clang.is_inline_namespace(parent)
    ]
    return found[::-1]


def cpp_name(cursor: Cursor) -> str:
    """Of something at namespace scope."""
    return "::".join(["", *filter(None, namespaces(cursor)), cursor.spelling])


def path(cursor: Cursor) -> str:
    return ".".join(map(python_name, [*namespaces(cursor), cursor.spelling]))


def is_standard(cursor: Cursor) -> bool:
    return next(iter(namespaces(cursor)), "") in _STANDARD_NAMESPACES


def is_exported(cursor: Cursor, in_header: bool) -> bool:
    """Of something at namespace scope. A C header says `static` where it means `inline`."""
    if cursor.spelling.startswith("_") or not is_for_host(cursor):
        return False
    if not in_header and cursor.canonical.storage_class == StorageClass.STATIC:
        return False
    return not any(name in _PRIVATE_NAMESPACES or name[0] == "_" for name in namespaces(cursor))


def is_for_host(cursor: Cursor) -> bool:
    """See include/jit/reading_cuda.h."""
    children = cursor.get_children() if cursor.has_attrs() else ()
    marks = {child.spelling for child in children if child.kind == CursorKind.ANNOTATE_ATTR}
    return "host" in marks or marks.isdisjoint({"kernel", "device"})
