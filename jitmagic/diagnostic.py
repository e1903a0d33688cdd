"""One message of a compiler, and how it is shown."""

import os
import re
import unicodedata
from dataclasses import dataclass

CELL = "cell"  # the file name that compilers are given for the user's text
CONTEXT_NOTE = "required from here"
_MAX_NOTES_SHOWN = 2
_MAX_WIDTH = 400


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
        folded = sum(note.message != CONTEXT_NOTE for note in self.notes) - len(shown)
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


def _shortened(text: str) -> str:
    text = re.sub(r" ?\[-(?:W[\w=+-]+|fpermissive)\]$", "", text)
    return text if len(text) <= _MAX_WIDTH else f"{text[:_MAX_WIDTH]} ..."


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
