"""What a cell is built from."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .diagnostic import CELL
from .errors import CompileError
from .options import Language, Options
from .pieces import Context, Taken

MAX_SOURCE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Recipe:
    language: Language
    source: str
    options: Options
    first_line: int = 1  # the number that the editor gives to the source's first line
    cells: Mapping[str, Recipe] = field(default_factory=dict)  # named cells that it includes
    folder: str = field(default_factory=os.getcwd)  # where relative paths start
    context: Context = field(default_factory=Context)

    @property
    def numbered_source(self) -> str:
        """The source, padded so that its lines have the editor's numbers."""
        return "\n" * (self.first_line - 1) + self.source

    @property
    def text(self) -> str:
        """As it is compiled."""
        return self.context.edited(self.numbered_source)

    def has_line(self, number: int) -> bool:
        return 0 <= number - self.first_line < self.source.count("\n")

    def all_taken(self) -> list[Taken]:
        return [part for cell in (*self.all_cells().values(), self) for part in cell.context.taken]

    def all_cells(self) -> dict[str, Recipe]:
        """The included cells at any depth, each after those that it includes."""
        found: dict[str, Recipe] = {}
        for name, cell in self.cells.items():
            found |= cell.all_cells() | {name: cell}
        return found

    @property
    def sources(self) -> dict[str, str]:
        """Its own text and the included cells', by the names that compilers are given."""
        cells = {f"{name}.h": cell.numbered_source for name, cell in self.all_cells().items()}
        taken = {part.name: f"#line {part.line}\n{part.source}" for part in self.all_taken()}
        return {**taken, CELL: self.numbered_source, **cells}

    def key(self) -> dict[str, str]:
        key = {f"option {name}": repr(value) for name, value in self.options.keyed().items()}
        for name, cell in self.all_cells().items():
            key[f"cell {name}"] = cell.numbered_source + "".join(cell.context.key().values())
        return key | self.context.key() | {"the first line's number": str(self.first_line)}


def clean_source(text: str) -> str:
    """The same text for a cell however it was typed or saved."""
    if not isinstance(text, str):
        raise TypeError(f"the source must be a str, not {type(text).__name__}")
    if len(text) > MAX_SOURCE_BYTES:
        raise CompileError(
            f"this cell has {len(text):,} characters, and the limit is {MAX_SOURCE_BYTES:,}. "
            "Pass data as an array, or move code to a file and add it with -S."
        )
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff")).rstrip("\n") + "\n"
