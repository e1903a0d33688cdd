"""Named cells as headers, for the C++ and Cython cells that include them."""

from __future__ import annotations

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
                    f"variable '{python_name(variable)}'. Make that const, or a field of a class."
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

    def _header(self, name: str, plain: bool = False) -> str:
        cell, recipe = self.cells[name], self.recipes[name]
        edits = []
        if cell.main:
            main = cell.main[0]
            edits.append((main.start_byte, main.end_byte, "\n" * syntax.raw(main).count("\n")))
        path = "<jit/prelude.h>" if plain else f'"{prelude.header("prelude.h")}"'
        return (
            f"#pragma once\n#ifndef JIT_TIER\n#define JIT_TIER {prelude.tier(recipe.source)}\n"
            f"#include {path}\n#endif\n{lexical.define_lines(recipe.options.define)}"
            + ("" if plain else f'#line 1 "{name}.h"\n')
            + syntax.edited(cell.source, edits)
        )
