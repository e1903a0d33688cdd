"""Renames a cell's own names where they clash with headers that it never asked for."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence

from ..builder.diagnostics import Diagnostic
from . import lexical, syntax
from .declarations import Cell
from .model import RENAMED, Class, Enum

_CLASH = re.compile(
    "redeclar|redefin|conflict|ambigu|different|differ only|typedef-name|cannot be overloaded|"
    "follows non-static|declared 'extern'|expected (unqualified-id|identifier|member name|',' or)"
)


def clashing(cell: Cell, errors: Sequence[Diagnostic]) -> set[str]:
    """The cell's names that these errors may be about."""
    declared = set()
    for declaration in cell.root.walk():
        declared |= {declaration.name, *(declaration.members if type(declaration) is Enum else ())}
    suspects = set()
    for error in errors:
        # When both declarations are the user's, so is the mistake.
        if _CLASH.search(error.message) and not (
            error.notes and all(n.source for n in error.notes)
        ):
            at_caret = error.source.encode()[error.column - 1 :].decode(errors="ignore")
            quoted = re.findall(r"'([^'(]*)", error.message)[::2]
            suspects |= {
                *re.findall(r"^\w+", at_caret),
                *re.findall(r"(\w+)(?:\[.*)?$", "\n".join(quoted), re.M),
            }
    return {name for name in suspects & declared if not name.endswith(RENAMED)}


def hidden_types(cell: Cell) -> set[str]:
    """A class named as a C function, such as link, is hidden by it with no error to say so."""
    process = ctypes.CDLL(None)
    names = {item.name for item in cell.root.members if isinstance(item, Class | Enum)}
    return {name for name in names if name[0] != "_" and hasattr(process, name)}


def renamed(cell: Cell, names: set[str]) -> str:
    classes = [item for item in cell.root.walk() if isinstance(item, Class)]
    members = {member.name for item in classes for member in item.members}
    edits = []
    for node in syntax.descendants(cell.tree):
        if node.type == "preproc_arg":
            found = names & lexical.words(syntax.raw(node))
            pattern = rf"(?<![\w.\"])(?<!::)(?<!->)({'|'.join(found)})\b"
            replacement = re.sub(pattern, rf"\1{RENAMED}", syntax.raw(node))
            edits += [(node.start_byte, node.end_byte, replacement)] if found else []
        elif node.type.endswith("identifier") and (name := syntax.raw(node)) in names:
            standard = cell.source[: node.start_byte].endswith(b"std::")
            if not standard and (node.type != "field_identifier" or name in members):
                edits.append((node.end_byte, node.end_byte, RENAMED))
    return syntax.edited(cell.source, edits)
