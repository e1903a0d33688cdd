"""Recognises an expression that indexes something whose size is known."""

from dataclasses import dataclass

from clang.cindex import CursorKind, TypeKind

from .syntax import Node
from .types import Types

_CHECKED = {
    f"::{name}"
    for name in (
        "std::vector", "std::deque", "std::array", "std::span", "std::basic_string",
        "std::basic_string_view", "jit::array", "jit::view", "jit::detail::View",
    )
}  # fmt: skip
_BUILTIN = (TypeKind.CONSTANTARRAY, TypeKind.DEPENDENTSIZEDARRAY, TypeKind.VARIABLEARRAY)


@dataclass(frozen=True)
class Access:
    node: Node
    base: Node
    indices: list[Node]
    is_builtin: bool


def access(node: Node, types: Types) -> Access | None:
    if node.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR and len(node.children) == 2:
        base, *indices = node.children  # in a template, this may also turn out to be a call
    elif node.kind == CursorKind.CALL_EXPR and node.children:
        base, *indices = node.children
        if node.cursor.spelling in ("operator[]", "operator()") and indices:
            if indices[0].bare.cursor.spelling != node.cursor.spelling:
                return None  # as in v.operator[](i)
            indices = indices[1:]
        elif base.cursor.type.kind in (TypeKind.POINTER, TypeKind.FUNCTIONPROTO) or (
            node.cursor.referenced and node.cursor.referenced.kind != CursorKind.PARM_DECL
            and node.cursor.referenced.kind != CursorKind.VAR_DECL
        ):  # fmt: skip
            return None
    else:
        return None
    base = base.bare
    type_ = base.cursor.type.get_canonical()
    if type_.kind in _BUILTIN:
        declared = base.cursor.referenced
        if declared and declared.kind == CursorKind.PARM_DECL and declared.type.kind in _BUILTIN:
            return None  # it is a pointer
        # C declares an array of any length, at the end of a struct, with a length of 0.
        # Old libraries give it 1.
        is_foreign = declared and declared.location.is_in_system_header
        is_open = base.kind == CursorKind.MEMBER_REF_EXPR and type_.get_array_size() in (
            0,
            bool(is_foreign),
        )
        return None if is_open else Access(node, base, indices, True)
    is_class = type_.kind in (TypeKind.RECORD, TypeKind.UNEXPOSED)
    if indices and is_class and types(base.cursor.type).template in _CHECKED:
        return Access(node, base, indices, False)
    return None
