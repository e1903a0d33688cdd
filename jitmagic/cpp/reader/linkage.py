"""Gives the cell's variables a linkage with which other binaries can share them.

An inline variable has a guard, and so has a static local of an inline function. A binary that is
pointed at both in another one neither initialises nor destroys the variable again.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from clang.cindex import Cursor, CursorKind

from . import clang
from .cells import is_main
from .editing import Editor
from .parses import Parse
from .spans import FUNCTIONS, SHARED_NAMESPACE, key_of, spans

_SPECIFIERS = re.compile(r"\b(?:static|inline|extern(?!\s*\"))\b")
_TEMPLATE = re.compile(r"template\b")


def linkable(parse: Parse, holders: Iterable[Cursor]) -> Parse:
    """`holders` are the cell's declarations at namespace scope that have variables."""
    keys = set(map(key_of, holders))
    if not keys or parse.errors:
        return parse
    editor, insertions = Editor(parse), []
    for span in spans(parse, editor.code):
        kinds = *FUNCTIONS, CursorKind.VAR_DECL
        own = next((c for c in span.cursors if c.kind in kinds), None)
        is_holder = any(key.rstrip("'") in keys for key in span.keys)
        if not (own and is_holder) or is_main(own) or clang.is_from_macro(own.location):
            continue
        if own.kind == CursorKind.VAR_DECL and not own.is_definition():
            continue
        start = own.extent.start.offset - parse.start
        head = editor.code[span.start : own.location.offset - parse.start].partition("{")[0]
        for word in _SPECIFIERS.finditer(head):
            if word[0] != "inline" or not _TEMPLATE.match(head):
                editor.blank(span.start + word.start(), span.start + word.end())
        if not _TEMPLATE.match(head):
            # To OpenMP, a variable that is marked as used can no longer become threadprivate.
            is_kept = own.is_definition() and "threadprivate" not in editor.code
            insertions.append((start, "__attribute__((used)) " * is_kept + "inline"))
    for found in re.finditer(r"(?<!inline )\bnamespace(?=\s*\{)", editor.code):
        insertions += [(found.start(), "inline"), (found.end(), f" {SHARED_NAMESPACE}")]
    spaced = [(offset, f" {text}") for offset, text in insertions]
    changed = parse.again(replace(parse.source, text=editor.edited(spaced)))
    return parse if changed.errors else changed
