"""Which definitions of cells a stretch of the cell's text refers to."""

import re
from collections.abc import Collection, Iterator, Mapping

from clang.cindex import Cursor, CursorKind, SourceLocation

from ...interface import RENAMED
from . import clang
from .parses import MAIN, Origin, Parse
from .spans import key_of

_WORD = re.compile(r"(?<![\w\x80-\xff])[A-Za-z_\x80-\xff][\w\x80-\xff]*")
_MEMBERS = (CursorKind.MEMBER_REF_EXPR, CursorKind.MEMBER_REF)
_NAMING = (
    CursorKind.DECL_REF_EXPR, CursorKind.TYPE_REF, CursorKind.TEMPLATE_REF,
    CursorKind.NAMESPACE_REF, CursorKind.VARIABLE_REF,
)  # fmt: skip
_OPEN_SCOPES = (CursorKind.NAMESPACE, CursorKind.ENUM_DECL)


def referred(
    parse: Parse, code: str, start: int, end: int, known: Mapping[str, Collection[str]]
) -> Iterator[str]:
    """`known` has the keys for each name. Where Clang cannot say which is meant, all count."""
    file = parse.unit.get_file(MAIN)
    for found in _WORD.finditer(code, start, end):
        word = parse.text[found.start() : found.end()].decode(errors="replace")
        keys = known.get(word.replace(RENAMED, ""))
        if not keys or code.endswith("std::", 0, found.start()):
            continue
        offset = parse.start + found.start()
        cursor = Cursor.from_location(
            parse.unit, SourceLocation.from_offset(parse.unit, file, offset)
        )
        if cursor is None:
            yield from keys
        elif cursor.kind in _NAMING and (target := cursor.referenced) and target.spelling == word:
            yield from _keys_of(parse, target.get_definition() or target, keys)
        elif not _is_no_use(cursor, word, offset):
            yield from keys


def _is_no_use(cursor: Cursor, word: str, offset: int) -> bool:
    is_named_here = cursor.location.offset == offset and cursor.spelling in (word, "")
    is_declared = cursor.kind.is_declaration() and cursor.kind != CursorKind.USING_DECLARATION
    is_declared = is_declared and not cursor.specialized_template
    return bool(is_named_here and (is_declared or cursor.kind in _MEMBERS))


def _keys_of(parse: Parse, target: Cursor, keys: Collection[str]) -> Collection[str]:
    is_inner = any(scope.kind not in _OPEN_SCOPES for scope in clang.parents(target))
    is_local = is_inner or target.kind in (CursorKind.PARM_DECL, *clang.TEMPLATE_PARAMETERS)
    if is_local or parse.origin(target) not in (Origin.CELL, Origin.INCLUDED_CELL):
        return ()
    key = key_of(target)
    return [key] if key in keys and not target.specialized_template else keys
