"""Runs a magic's cell, and says what came of it."""

from __future__ import annotations

import types

from ..builder.events import Reporter
from ..cells import running
from ..cells.loads import Load
from ..errors import CompileError
from ..recipe import Recipe
from .namespace import Namespace, listed

_MOST_SKIPPED = 10


def run_and_present(recipe: Recipe, reporter: Reporter, namespace: Namespace) -> None:
    def before_running(load: Load) -> None:
        if load.is_program:
            hint = " \u00b7 to call its functions from Python, add --bind"
            _summarise(load, reporter, "Program", hint * load.product.entry.meta["functions"])
            _annotate(load)

    try:
        load = running.run(recipe, reporter, before_running)
    except CompileError as error:
        namespace.advise(error, recipe)
        raise error.with_traceback(None) from None
    if load.is_program:
        return
    replaced = namespace.inject(load)
    notes = f" \u00b7 replaces {listed(replaced, 4)}" if replaced else ""
    _summarise(load, reporter, _defined(load), notes + _left_out(load))
    _annotate(load)


def _summarise(load: Load, reporter: Reporter, subject: str, notes: str) -> None:
    seconds = load.seconds
    time = f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    how = f"compiled in {time}" if load.compiled else f"cached, {time}"
    reporter.summary(f"{subject} \u00b7 {how}{notes}")


def _defined(load: Load) -> str:
    values = load.exports.names.items()
    names = [n for n, v in values if load.exports.binder or not isinstance(v, types.ModuleType)]
    return f"Defined {listed(names)}" if names else "This cell exports nothing"


def _left_out(load: Load) -> str:
    skipped = list(load.exports.skipped.items())
    lines = [f"Not bound: {path}, because {reason}" for path, reason in skipped[:_MOST_SKIPPED]]
    if rest := [path for path, _ in skipped[_MOST_SKIPPED:]]:
        lines.append(f"Not bound either: {', '.join(rest)}")
    if variables := load.exports.variables:
        name = load.recipe.options.name
        where = f"as {name}.{variables[0]}" if name else "through the module; name it with -n"
        lines.append(f"Globals ({listed(variables)}) are reached {where}")
    return "".join(f"\n{line}" for line in lines)


def _annotate(load: Load) -> None:
    if load.product.annotation is not None:
        from .annotation import show

        show(load.recipe, load.product.annotation)
