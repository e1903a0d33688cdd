"""Turns a compiler's output into messages about the cell's own lines."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..diagnostic import CONTEXT_NOTE, Diagnostic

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
        """Add the source. An error inside a library moves to the user's line that caused it.

        A warning stays, since it is about the library's code.
        """
        notes = tuple(replace(n, source=self.line(n.file, n.line)) for n in diagnostic.notes)
        causes = [*context, *(note for note in notes if _CAUSE.match(note.message))]
        for spot in (diagnostic, *causes * (diagnostic.severity == "error")):
            if source := self.line(spot.file, spot.line):
                place: dict[str, Any] = {
                    "file": spot.file,
                    "line": spot.line,
                    "column": spot.column,
                }
                notes = tuple(note for note in notes if note is not spot)
                place["is_moved"] = spot is not diagnostic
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
                    Diagnostic("note", CONTEXT_NOTE, place[1], int(place[2]), column)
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
