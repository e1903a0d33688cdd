"""libclang's Python bindings, with the few functions of its C interface that they lack."""

import ctypes
from collections.abc import Iterator
from typing import Any

from clang import cindex
from clang.cindex import Cursor, CursorKind

CLASSES = (CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.UNION_DECL)
CLASS_TEMPLATES = (CursorKind.CLASS_TEMPLATE, CursorKind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION)
TEMPLATE_PARAMETERS = (
    CursorKind.TEMPLATE_TYPE_PARAMETER,
    CursorKind.TEMPLATE_NON_TYPE_PARAMETER,
    CursorKind.TEMPLATE_TEMPLATE_PARAMETER,
)
ALIASES = (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL)

RECURSE = 2
_UNARY = ("", "++", "--", "++", "--", "&", "*", "+", "-", "~", "!")  # by CXUnaryOperatorKind
_INTEGER, _REAL, _TEXT = 1, 2, 4  # of CXEvalResultKind


def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = cindex.conf.lib[f"clang_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


is_invalid = _function("isInvalidDeclaration", ctypes.c_uint, Cursor)
is_inline_namespace = _function("Cursor_isInlineNamespace", ctypes.c_uint, Cursor)
is_function_like = _function("Cursor_isMacroFunctionLike", ctypes.c_uint, Cursor)
has_global_storage = _function("Cursor_hasVarDeclGlobalStorage", ctypes.c_int, Cursor)
_template_kind = _function("getTemplateCursorKind", ctypes.c_int, Cursor)
_signed_value = _function("getEnumConstantDeclValue", ctypes.c_longlong, Cursor)
_unsigned_value = _function("getEnumConstantDeclUnsignedValue", ctypes.c_ulonglong, Cursor)
_initialiser = _function("Cursor_getVarDeclInitializer", Cursor, Cursor)
_unqualified = _function("getUnqualifiedType", cindex.Type, cindex.Type)
_overload_count = _function("getNumOverloadedDecls", ctypes.c_uint, Cursor)
_overload = _function("getOverloadedDecl", Cursor, Cursor, ctypes.c_uint)
_file_location = _function("getFileLocation", None, cindex.SourceLocation, *[ctypes.c_void_p] * 4)
_spelling_location = _function(
    "getSpellingLocation", None, cindex.SourceLocation, *[ctypes.c_void_p] * 4
)
_unary_kind = _function("getCursorUnaryOperatorKind", ctypes.c_int, Cursor)
_evaluate = _function("Cursor_Evaluate", ctypes.c_void_p, Cursor)
_value = {
    name: _function(f"EvalResult_{name}", result, ctypes.c_void_p)
    for name, result in {
        "getKind": ctypes.c_int,
        "isUnsignedInt": ctypes.c_uint,
        "getAsUnsigned": ctypes.c_ulonglong,
        "getAsLongLong": ctypes.c_longlong,
        "getAsDouble": ctypes.c_double,
        "getAsStr": ctypes.c_char_p,
        "dispose": None,
    }.items()
}


def unqualified(type_: cindex.Type) -> cindex.Type:
    return cindex.Type.from_result(_unqualified(type_), type_)


def templated_kind(cursor: Cursor) -> CursorKind:
    """The kind of its instances if it is a function template, and else its own."""
    is_template = cursor.kind == CursorKind.FUNCTION_TEMPLATE
    return CursorKind.from_id(_template_kind(cursor)) if is_template else cursor.kind


def initialiser(variable: Cursor) -> Cursor | None:
    return Cursor.from_result(_initialiser(variable), variable)


def enumerator_value(cursor: Cursor, is_signed: bool) -> int:
    """The bindings' own takes an alias such as uint8_t for a signed type."""
    return int(_signed_value(cursor) if is_signed else _unsigned_value(cursor))


def overloads(reference: Cursor) -> list[Cursor]:
    found = (_overload(reference, index) for index in range(_overload_count(reference)))
    return [cursor for item in found if (cursor := Cursor.from_result(item, reference))]


def written_offset(location: cindex.SourceLocation) -> int:
    """Unlike `location.offset`, this follows a macro's argument to where it was written."""
    offset = ctypes.c_uint()
    _file_location(location, None, None, None, ctypes.byref(offset))
    return offset.value


def is_from_macro(location: cindex.SourceLocation) -> bool:
    """Whether it is in a macro's definition or among its arguments."""
    offset = ctypes.c_uint()
    _spelling_location(location, None, None, None, ctypes.byref(offset))
    return bool(offset.value != location.offset)


def operator_sign(cursor: Cursor) -> str:
    """Of a built-in operator, and else nothing."""
    if cursor.kind == CursorKind.UNARY_OPERATOR:
        return "".join(_UNARY[_unary_kind(cursor) :][:1])
    is_binary = cursor.kind in (CursorKind.BINARY_OPERATOR, CursorKind.COMPOUND_ASSIGNMENT_OPERATOR)
    return str(cursor.spelling) if is_binary else ""


def last_token(cursor: Cursor) -> str:
    """libclang gives no other name for a member of a type that depends on a template."""
    return next((str(token.spelling) for token in reversed(list(cursor.get_tokens()))), "")


def evaluate(cursor: Cursor) -> int | float | str | None:
    if not (result := _evaluate(cursor)):
        return None
    kind, value = _value["getKind"](result), None
    if kind == _INTEGER:
        value = _value["getAsUnsigned" if _value["isUnsignedInt"](result) else "getAsLongLong"](
            result
        )
    elif kind == _REAL:
        value = _value["getAsDouble"](result)
    elif kind == _TEXT:
        value = _value["getAsStr"](result).decode(errors="replace")
    _value["dispose"](result)
    return value


def descendants(cursor: Cursor, *kinds: CursorKind) -> list[Cursor]:
    """All of them, if no kinds are given. This is several times quicker than `walk_preorder`."""
    wanted, found, unit = {kind.value for kind in kinds}, [], cursor.translation_unit

    def visit(child: Cursor, parent: Cursor, data: object) -> int:
        if not wanted or child._kind_id in wanted:
            child._tu = unit
            found.append(child)
        return RECURSE

    cindex.conf.lib.clang_visitChildren(cursor, cindex.cursor_visit_callback(visit), None)
    return found


def parents(cursor: Cursor) -> Iterator[Cursor]:
    """The scopes around it, from the inside out."""
    while (parent := cursor.semantic_parent) and parent.kind != CursorKind.TRANSLATION_UNIT:
        if parent.kind != CursorKind.LINKAGE_SPEC:
            yield parent
        cursor = parent


def pattern(cursor: Cursor) -> Cursor:
    """What an instance was made from. libclang shows no members or defaults on the instance."""
    while next(cursor.get_children(), None) is None and (template := cursor.specialized_template):
        cursor = template.get_definition() or template
    return cursor


def is_defined(cursor: Cursor) -> bool:
    """An instance gets its body when it is used, from a template that may be an instance too."""
    template = cursor.specialized_template
    return bool(cursor.get_definition() or (template and is_defined(template)))


def is_public(cursor: Cursor) -> bool:
    private = (cindex.AccessSpecifier.PRIVATE, cindex.AccessSpecifier.PROTECTED)
    return cursor.access_specifier not in private


def is_deleted(cursor: Cursor) -> bool:
    return cursor.availability == cindex.AvailabilityKind.NOT_AVAILABLE
