"""Turns a compiler's output into messages about the cell's own lines."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import CompileError

CELL = "cell"  # the file name that compilers are given for the user's text
MAX_ERRORS_SHOWN = 10
_MAX_NOTES_SHOWN = 2
_MAX_WIDTH = 400
_CONTEXT_NOTE = "required from here"

_LOCATED = re.compile(
    r"(?P<file>.+?)(?::(?P<line>\d+)(?::(?P<column>\d+))?|\((?P<row>\d+)\)):"
    r" (?P<kind>fatal error|[^\W\d]+)(?: #[\w-]+)?: (?P<text>.*)"
)
_UNLOCATED = re.compile(r"(?:\S+?: )??(?P<kind>fatal error|error|warning|note): (?P<text>.*)")
_CONTEXT = re.compile(
    r"(?:In file included from|\s+from|\s+inlined from .* at|In (?:\w+ )+'.*)|"
    r".+?: (?:In |At )|.+?:\d+(?::\d+)?:\s+(?:recursively )?(?:required|in |\[ skipping)"
)
_CAUSE = re.compile("in instantiation|in expansion|to match this")
_PLACE = re.compile(r"(?:^|from |at )([^:']+):(\d+)(?::(\d+))?[:,]")
_NOISE = re.compile(r"\s|$|\d+ (?:warning|error)s? .*(?:generated|detected)|compilation terminated")
_QUOTES = str.maketrans("\u2018\u2019", "''")


@dataclass(frozen=True)
class Diagnostic:
    severity: str  # error, warning, note, or output for text that has no known form
    message: str
    file: str = ""
    line: int = 0
    column: int = 0  # in bytes, from 1
    source: str = ""  # the text of that line
    notes: tuple[Diagnostic, ...] = ()

    def __str__(self) -> str:
        if self.severity == "output":
            return self.message
        kind = "" if self.severity == "error" else f"{self.severity}: "
        place = f"line {self.line}: " if self.line else ""
        if self.line and self.file != CELL:
            place = f"{os.path.normpath(self.file)}, {place}"
        lines = [f"{place}{kind}{_shortened(self.message)}", *self._excerpt()]
        shown = [note for note in self.notes if note.source][:_MAX_NOTES_SHOWN]
        lines += [f"  {line}" for note in shown for line in str(note).split("\n")]
        folded = sum(note.message != _CONTEXT_NOTE for note in self.notes) - len(shown)
        if folded > 0:
            lines.append(f"  ({folded} more {'note' if folded == 1 else 'notes'} in the log)")
        return "\n".join(lines)

    def _excerpt(self) -> list[str]:
        if not self.source.strip() or len(self.source) > _MAX_WIDTH:
            return []
        lines = [f"{self.line:5} | {self.source.expandtabs(4)}"]
        if self.column:
            before = self.source.encode()[: self.column - 1].decode(errors="ignore")
            word = re.match(r"\w*", self.source[len(before) :])
            marker = "^".ljust(len(word[0]) if word else 1, "~")
            lines.append(f"      | {' ' * _width(before.expandtabs(4))}{marker}")
        return lines

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"notes": [note.as_json() for note in self.notes]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Diagnostic:
        return replace(cls(**fields), notes=tuple(map(cls.from_json, fields["notes"])))


class Sources:
    """Knows which files are the user's, and what their lines say."""

    def __init__(self, texts: Mapping[str, str], is_users: Callable[[str], bool], folder: str):
        self._lines = {name: text.split("\n") for name, text in texts.items()}
        self._is_users = is_users
        self._folder = folder

    def line(self, file: str, number: int) -> str:
        if file not in self._lines:
            self._lines[file] = self._read(file) if self._is_users(file) else []
        lines = self._lines[file]
        return lines[number - 1] if 0 < number <= len(lines) else ""

    def _read(self, file: str) -> list[str]:
        try:
            with open(os.path.join(self._folder, file), encoding="utf-8", errors="replace") as text:
                return text.read().split("\n")
        except OSError:
            return []

    def place(self, diagnostic: Diagnostic, context: Sequence[Diagnostic] = ()) -> Diagnostic:
        """Add the source; an error inside a library moves to the user's line that caused it."""
        notes = tuple(replace(n, source=self.line(n.file, n.line)) for n in diagnostic.notes)
        causes = [*context, *(note for note in notes if _CAUSE.match(note.message))]
        for spot in (diagnostic, *causes):
            if source := self.line(spot.file, spot.line):
                place: dict[str, Any] = {
                    "file": spot.file,
                    "line": spot.line,
                    "column": spot.column,
                }
                notes = tuple(note for note in notes if note is not spot)
                return replace(diagnostic, source=source, notes=(*notes, *context), **place)
        return replace(diagnostic, notes=(*notes, *context))


class Parser:
    """Reads the text format of GCC, Clang and nvcc line by line, and groups notes."""

    def __init__(self, sources: Sources, emit: Callable[[Diagnostic], None]) -> None:
        self._sources = sources
        self._emit = emit
        self._pending: tuple[Diagnostic, list[Diagnostic]] | None = None
        self._notes: list[Diagnostic] = []
        self._context: list[Diagnostic] = []

    def feed(self, line: str) -> None:
        line = line.translate(_QUOTES)
        if _CONTEXT.match(line) and not re.match(r"[^']*: (?:error|warning|note): ", line):
            if place := _PLACE.search(line):
                column = int(place[3] or 0)
                self._context.append(
                    Diagnostic("note", _CONTEXT_NOTE, place[1], int(place[2]), column)
                )
        elif match := _LOCATED.fullmatch(line) or _UNLOCATED.fullmatch(line):
            self._start(match.groupdict())
        elif not _NOISE.match(line):
            self.flush()
            self._emit(Diagnostic("output", line))

    def _start(self, fields: dict[str, Any]) -> None:
        kind, text = fields["kind"], fields["text"]
        if kind not in ("fatal error", "error", "warning", "note", "remark"):
            text = f"{kind}: {text}"  # another language: an error, if the compiler then fails
        if text.startswith("'#pragma message"):
            kind = "warning"
        found = Diagnostic(
            kind if kind in ("warning", "note") else "error",
            text,
            fields.get("file", ""),
            int(fields.get("line") or fields.get("row") or 0),
            int(fields.get("column") or 0),
        )
        if found.severity == "note":
            self._notes += [found, *self._context]
        else:
            self.flush()
            self._pending = found, self._context
        self._context = []

    def pause(self) -> None:
        """The compiler went quiet: a warning need not wait for whatever comes next."""
        if self._pending and self._pending[0].severity == "warning":
            self.flush()

    def flush(self) -> None:
        if self._pending:
            diagnostic, context = self._pending
            self._emit(self._sources.place(replace(diagnostic, notes=tuple(self._notes)), context))
        self._pending, self._notes = None, []


def compile_error(errors: Sequence[Diagnostic]) -> CompileError:
    errors = _without_echoes(errors)
    parts = [f"{len(errors)} {'error' if len(errors) == 1 else 'errors'} in this cell"]
    parts += map(str, errors[:MAX_ERRORS_SHOWN])
    if len(errors) > MAX_ERRORS_SHOWN:
        parts.append(f"... and {len(errors) - MAX_ERRORS_SHOWN} more.")
    return CompileError("\n\n".join([*parts, *_pasted_characters(errors)]), errors)


def _without_echoes(errors: Sequence[Diagnostic]) -> list[Diagnostic]:
    """One mistake causes more errors at the same spot, and inside the libraries that it reached."""
    firsts: dict[object, Diagnostic] = {}
    for error in errors:
        if error.source or not error.file or not errors[0].source:
            spot = (error.file, error.line, error.column) if error.column else error
            firsts.setdefault(spot, error)
    return list(firsts.values())


def _pasted_characters(errors: Sequence[Diagnostic]) -> list[str]:
    """Slides and word processors swap in characters that look like the ones that code needs."""
    advice: dict[str, str] = {}
    for error in errors:
        code = re.sub(r'"(?:\\.|[^"\\])*"|//.*|/\*.*?\*/|#\s.*', "", error.source)
        for character in code:
            if not character.isascii() and unicodedata.category(character)[0] in "PZSC":
                name = unicodedata.name(character, "unnamed")
                advice.setdefault(
                    character,
                    f"Line {error.line} has the character U+{ord(character):04X} ({name}), as "
                    "text pasted from slides often does. Type it again in plain ASCII.",
                )
    return list(advice.values())


def _shortened(text: str) -> str:
    text = text.replace("_jit_own", "").replace("std::__cxx11::", "std::")
    text = text.replace("std::basic_string<char>", "std::string")
    text = re.sub(r" ?\[-(?:W[\w=+-]+|fpermissive)\]$", "", text)
    return text if len(text) <= _MAX_WIDTH else f"{text[:_MAX_WIDTH]} ..."


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
