"""Changes the cell's text. A line marker follows each change, so messages keep their places."""

import re
from collections.abc import Iterable

from .. import lexical
from .parses import Parse

Insertion = tuple[int, str]  # this text goes at this offset in the cell


class Editor:
    def __init__(self, parse: Parse) -> None:
        self._text = parse.text
        self.code = lexical.blanked(parse.source.text)
        marks = re.finditer(r"(?m)^ *# *line +(\d+).*\n", self.code)
        self._line_marks = [(0, 1), *((mark.end(), int(mark[1])) for mark in marks)]

    def line(self, offset: int) -> int:
        *_, (start, line) = (mark for mark in self._line_marks if mark[0] <= offset)
        return line + self.code.count("\n", start, offset)

    def marker(self, offset: int) -> str:
        column = offset - self.code.rfind("\n", 0, offset) - 1
        return f"\n#line {self.line(offset)}\n{' ' * column}"

    def blank(self, start: int, end: int) -> None:
        self._text = self._text[:start] + b" " * (end - start) + self._text[end:]

    def edited(
        self, insertions: Iterable[Insertion], start: int = 0, end: int | None = None
    ) -> str:
        parts = []
        for offset, inserted in sorted(insertions, key=lambda insertion: insertion[0]):
            parts += [self._text[start:offset].decode(), inserted, self.marker(offset)]
            start = offset
        return "".join([*parts, self._text[start:end].decode()])
