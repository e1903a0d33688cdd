"""Builds a saved notebook's cells as running them in order would, and loads none."""

from dataclasses import replace

from ..builder.build import Build
from ..definitions import Definitions, Run
from ..inclusion import linked
from ..pipeline import build_cell
from ..product import Product
from ..recipe import Recipe
from ..taking import take


class Replay:
    def __init__(self) -> None:
        self._definitions = Definitions()
        self._named: dict[str, tuple[Run, Recipe]] = {}

    def build(self, build: Build, typed: Recipe) -> tuple[Recipe, Product]:
        """Also gives the recipe with all that it takes from earlier cells."""
        run = Run(typed, is_in_notebook=typed.language == "cpp")
        named = {n: replace(recipe, folder=typed.folder) for n, (_, recipe) in self._named.items()}
        recipe = linked(typed, named)
        run.included = tuple(self._named[name][0] for name in recipe.all_cells())
        recipe = take(build, recipe, run, self._definitions).recipe
        product = build_cell(build, recipe)
        if product.built.pieces:
            run.pieces = product.built.pieces
            self._definitions.add(run)
        if typed.options.name:
            self._named[typed.options.name] = run, recipe
        return recipe, product
