"""One message of a compiler, and how it is shown."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

CELL = "cell"  # the file name that compilers are given for the user's text
CONTEXT_NOTE = "required from here"
_MAX_NOTES_SHOWN = 2
_MAX_WIDTH = 400
_ONLY_A_PLACE = re.compile(f"{CONTEXT_NOTE}|requested here|first required here|^while ")


@dataclass(frozen=True)
class Diagnostic:
    severity: str  # error, warning, note, or output for text that has no known form
    message: str
    file: str = ""
    line: int = 0
    column: int = 0  # in bytes, from 1
    source: str = ""  # the text of that line
    notes: tuple[Diagnostic, ...] = ()
    is_moved: bool = False  # from inside a library, to the user's line that led there
    hint: str = ""

    @property
    def word(self) -> tuple[int, int]:
        """Where in `source` the word or the character at its column starts and ends."""
        before = self.source.encode(errors="replace")[: self.column - 1].decode(errors="ignore")
        found = re.match(r"\w+", self.source[len(before) :])
        return len(before), len(before) + (found.end() if found else 1)

    def __str__(self) -> str:
        if self.severity == "output":
            return self.message
        kind = "" if self.severity == "error" else f"{self.severity}: "
        place = f"line {self.line}: " if self.line else ""
        if self.line and self.file != CELL:
            place = f"{os.path.normpath(self.file)}, {place}"
        lines = [f"{place}{kind}{_shortened(self.message)}", *self._excerpt()]
        for note in list(self._notes_worth_showing())[:_MAX_NOTES_SHOWN]:
            is_here = (note.file, note.line) == (self.file, self.line)
            text = f"note: {_shortened(note.message)}" if is_here else str(note)
            lines += [f"  {line}" for line in text.split("\n")]
        return "\n".join([*lines, *[self.hint] * bool(self.hint)])

    def _notes_worth_showing(self) -> Iterator[Diagnostic]:
        """Those about the user's code. GCC indents its reasons under each candidate."""
        is_users = False
        for note in self.notes:
            is_here = (note.file, note.line) == (self.file, self.line)
            if not note.message.startswith(" "):
                is_users = bool(note.source) and "built-in" not in note.message
            if is_users and note.source and not (is_here and _ONLY_A_PLACE.search(note.message)):
                yield replace(note, message=note.message.strip())

    def _excerpt(self) -> list[str]:
        if not self.source.strip() or len(self.source) > _MAX_WIDTH:
            return []
        lines = [f"{self.line:5} | {self.source.expandtabs(4)}"]
        if self.column:
            start, end = self.word
            indent = " " * _width(self.source[:start].expandtabs(4))
            lines.append(f"      | {indent}{'^'.ljust(end - start, '~')}")
        return lines


def _shortened(text: str) -> str:
    text = re.sub(r" ?\[-(?:W[\w=+-]+|fpermissive)\]$", "", text)
    return text if len(text) <= _MAX_WIDTH else f"{text[:_MAX_WIDTH]} ..."


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
