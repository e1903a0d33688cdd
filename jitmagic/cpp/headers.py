"""Named cells as headers, for the C++ and Cython cells that include them."""

from __future__ import annotations

import re

from ..builder.diagnostics import Diagnostic, compile_error
from ..recipe import Recipe
from . import lexical, prelude, state, syntax
from .declarations import Cell
from .model import python_name


class Included:
    def __init__(self, recipe: Recipe) -> None:
        self.recipes = recipe.all_cells()
        self.cells = {name: Cell(cell.numbered_source) for name, cell in self.recipes.items()}
        for name, cell in self.cells.items():
            for _, variable, _ in state.variables(cell):
                problem = (
                    f"{name}.h cannot be included: this cell would get a second copy of its "
                    f"variable '{python_name(variable)}'. Make that a field of a class."
                )
                raise compile_error([Diagnostic("error", problem)])

    @property
    def sources(self) -> dict[str, str]:
        return {f"{name}.h": recipe.numbered_source for name, recipe in self.recipes.items()}

    @property
    def headers(self) -> dict[str, str]:
        return {f"{name}.h": self._header(name) for name in self.cells}

    @property
    def plain_headers(self) -> dict[str, str]:
        """For a project that has the jit folder on its include path."""
        return {f"{name}.h": self._header(name, plain=True) for name in self.cells}

    def flattened(self, source: str) -> str:
        """The included cells and then `source`, as one cell."""
        parts = [
            f"// From the cell {name}.\n{lexical.define_lines(self.recipes[name].options.define)}"
            f"{self._without_main(name).strip()}\n\n"
            for name in self.cells
        ]
        inclusion = rf'(?m)^[ \t]*#\s*include\s*"({"|".join(self.cells)})\.h".*\n'
        return re.sub(inclusion, "", "".join([*parts, source]))

    def _without_main(self, name: str) -> str:
        cell = self.cells[name]
        main = [cell.main[0]] if cell.main else []
        blanks = ((n.start_byte, n.end_byte, "\n" * syntax.raw(n).count("\n")) for n in main)
        return syntax.edited(cell.source, blanks)

    def _header(self, name: str, plain: bool = False) -> str:
        recipe = self.recipes[name]
        path = "<jit/prelude.h>" if plain else f'"{prelude.header("prelude.h")}"'
        return (
            f"#pragma once\n#ifndef JIT_TIER\n#define JIT_TIER {prelude.tier(recipe.source)}\n"
            f"#include {path}\n#endif\n{lexical.define_lines(recipe.options.define)}"
            + ("" if plain else f'#line 1 "{name}.h"\n')
            + self._without_main(name)
        )
