"""Renames a cell's own names where they clash with headers that it never asked for."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from clang.cindex import Cursor, CursorKind, Token, TokenKind

from ...interface import RENAMED
from .. import lexical
from . import clang
from .outlines import skimmed
from .parses import QUICK, WITH_MACROS, Parse

Edit = tuple[int, str]  # insert this text at this offset in the cell


def without_clashes(parse: Parse, renamed: frozenset[str]) -> tuple[Parse, frozenset[str]]:
    """`renamed` has the names that included cells changed. A change stays only if it helps."""
    names = _suspects(parse) | {name for name in renamed if name.encode() in parse.text}
    if not names:
        return parse, renamed
    original = Parse(parse.source, QUICK | WITH_MACROS)
    tokens = _uses(original, names)
    trial = _edited(parse, _suffixes(original, tokens))
    # Where Clang now objects, the library's name was meant, as in `count(first, last, 1)`.
    objections = {clang.written_offset(error.location) for error in trial.errors}
    moved = (t.location.offset + n * len(RENAMED) for n, t in enumerate(tokens))
    tokens = [token for token, at in zip(tokens, moved, strict=True) if at not in objections]
    trial = _edited(parse, _suffixes(original, tokens))
    if len(trial.errors) >= len(parse.errors) and not names <= renamed:
        return parse, renamed
    return _edited(parse, _sparing_macros(original, trial, tokens)), renamed | names


def _suspects(parse: Parse) -> set[str]:
    """The cell's names at which Clang has an error that also points into a library."""
    found = set()
    for error in parse.errors:
        if parse.line(error.location) and any(
            n.location.is_in_system_header for n in error.children
        ):
            rest = parse.text[max(clang.written_offset(error.location) - parse.start, 0) :]
            found |= set(re.findall(r"^\w+", rest[:200].decode(errors="ignore")))
    return found and found & {name for name, _ in _declared(parse)}


def _declared(parse: Parse) -> set[tuple[str, bool]]:
    """Each name, and whether it is a member. With no headers, none can spoil a declaration."""
    found = set()
    for version in parse, skimmed(parse.source):
        for top in (top for top in version.top if version.line(top.location)):
            for cursor in (top, *clang.descendants(top)):
                if cursor.kind.is_declaration() and cursor.kind != CursorKind.USING_DECLARATION:
                    parent = cursor.semantic_parent
                    in_class = parent and parent.kind in (*clang.CLASSES, *clang.CLASS_TEMPLATES)
                    found.add((cursor.spelling, bool(in_class)))
    return found


def _uses(parse: Parse, names: set[str]) -> list[Token]:
    members = {name for name, is_member in _declared(parse) if is_member}
    whole = parse.unit.get_extent(parse.unit.spelling, (parse.start, parse.end))
    found, before = [], ["", ""]
    for token in parse.unit.get_tokens(extent=whole):
        word = token.spelling if token.kind in (TokenKind.IDENTIFIER, TokenKind.PUNCTUATION) else ""
        is_foreign = before == ["std", "::"] or (before[1] in (".", "->") and word not in members)
        if (
            word in names
            and not is_foreign
            and not _line_of(parse, token.location.offset).startswith(b"#include")
        ):
            found.append(token)
        before = [before[1], word]
    return found


def _suffixes(parse: Parse, tokens: Iterable[Token]) -> list[Edit]:
    return [(token.extent.end.offset - parse.start, RENAMED) for token in tokens]


def _sparing_macros(original: Parse, trial: Parse, tokens: Sequence[Token]) -> list[Edit]:
    """A macro may make a string of its argument, so there the name is changed by a macro too."""
    meant = {
        cursor.location.line
        for top in trial.top
        if trial.line(top.location)
        for cursor in (top, *clang.descendants(top))
        if cursor.kind != CursorKind.STRING_LITERAL and _spelled(cursor).endswith(RENAMED)
    }
    edits, rest = [], list(tokens)
    for use in original.top:
        if use.kind != CursorKind.MACRO_INSTANTIATION or not original.line(use.location):
            continue
        start, end = use.extent.start, use.extent.end
        inside = [token for token in rest if start.offset < token.location.offset < end.offset]
        names = {token.spelling for token in inside}
        is_all = len(inside) == sum(token.spelling in names for token in use.get_tokens())
        if not (inside and is_all) or _line_of(original, start.offset).startswith(b"#"):
            continue
        rest = [token for token in rest if not any(token is other for other in inside)]
        if start.line in meant:
            scoped = lexical.scoped_macros([(n, f" {n}{RENAMED}") for n in sorted(names)])
            for at, lines in zip((start, end), scoped, strict=True):
                resumed = f"#line {original.line(at)}\n{' ' * (at.column - 1)}"
                edits.append((at.offset - original.start, f"\n{lines}{resumed}"))
    return edits + _suffixes(original, rest)


def _spelled(cursor: Cursor) -> str:
    return "" if cursor.kind == CursorKind.UNEXPOSED_EXPR else cursor.spelling


def _line_of(parse: Parse, offset: int) -> bytes:
    before = parse.text[: offset - parse.start]
    return re.sub(rb"\s", b"", before[before.replace(b"\\\n", b"  ").rfind(b"\n") + 1 :])


def _edited(parse: Parse, edits: Iterable[Edit]) -> Parse:
    parts, position = [], 0
    for offset, inserted in sorted(edits, key=lambda edit: edit[0]):
        parts += [parse.text[position:offset], inserted.encode()]
        position = offset
    text = b"".join([*parts, parse.text[position:]]).decode()
    return Parse(replace(parse.source, text=text), parse.options)
