"""A cell as it was typed. IPython drops blank lines above a magic, and prompts even in comments."""

import re
from typing import Any


class TypedCells:
    def __init__(self) -> None:
        self._running: list[str] = []  # several, since a magic such as %%capture runs its body
        self._ids: list[str | None] = []

    def begin(self, info: Any) -> None:
        self._running.append(info.raw_cell or "")
        self._ids.append(info.cell_id)

    def end(self, result: Any) -> None:
        del self._running[-1:], self._ids[-1:]

    @property
    def innermost(self) -> str:
        return self._running[-1] if self._running else ""

    def cell_id(self, body: str) -> str | None:
        """None for a magic that Python code runs, since one cell may run many of those."""
        is_typed = any(_essence(cell).endswith(_essence(body)) for cell in self._running)
        return next(filter(None, self._ids), None) if is_typed else None

    def body(self, magic: str, given: str) -> tuple[str, int]:
        """The magic's body, and the number that the editor gives to its first line."""
        for cell in list(self._running):
            lines = re.split(r"\r\n?|\n", cell)
            for number, line in enumerate(lines, 1):
                if line.lstrip("\ufeff \t").startswith(f"%%{magic}"):
                    typed = "\n".join(lines[number:])
                    if _essence(typed) == _essence(given):
                        return given if line[0] in " \t" else typed, number + 1
        return given, 2


def _essence(text: str) -> str:
    return re.sub(r"\s|>>>|\.\.\.", "", text)
