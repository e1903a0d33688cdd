"""Runs a magic's cell, and says what came of it."""

import types

from IPython.display import display

from ..api import run_cell
from ..definitions import Run
from ..errors import CompileError
from ..product import Product
from ..recipe import Recipe
from ..reporting import Reporter, listed
from ..session import Load, current
from .namespace import Namespace
lazy from .annotation import Annotation

_MOST_SKIPPED = 10
_MOST_NAMED = 30


def run_and_present(run: Run, reporter: Reporter, namespace: Namespace) -> Annotation | None:
    """A Cython cell's annotation is returned, as %%cython does."""

    def before_running(recipe: Recipe, product: Product, seconds: float) -> None:
        if product.built.kind == "program":
            hint = " \u00b7 to call its functions from Python, add --bind"
            reporter.summary(
                f"Program{_timing(product, seconds)}{hint * product.built.has_functions}"
            )
            _annotate(recipe, product)

    try:
        load = run_cell(run, reporter, before_running)
    except CompileError as error:
        namespace.advise(error, run)
        raise error.with_traceback(None) from None
    if load.is_program:
        return None
    left_out = _left_out(load, namespace.left_out(load))
    replaced = namespace.inject(load)
    if namesakes := listed(namespace.namesakes(load)):
        left_out += f"\nPrivate here, and so still an earlier cell's in Python: {namesakes}"
    notes = f" \u00b7 replaces {listed(replaced, 4)}" if replaced else ""
    titles = list(load.cell.taking.titles) if load.cell.taking else []
    notes = f" \u00b7 uses {listed(titles)}" * bool(titles) + notes
    reporter.summary(_defined(load) + _timing(load.product, load.seconds) + notes + left_out)
    current.collect()
    if load.recipe.language == "cython" and load.product.annotation is not None:
        return Annotation(load.recipe, load.product.annotation)
    _annotate(load.recipe, load.product)
    return None


def _timing(product: Product, seconds: float) -> str:
    time = f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    return f" \u00b7 compiled in {time}" if product.compiled else f" \u00b7 cached, {time}"


def _defined(load: Load) -> str:
    values = load.exports.names.items()
    names = [n for n, v in values if load.exports.binder or not isinstance(v, types.ModuleType)]
    return f"Defined {listed(names)}" if names else "This cell exports nothing"


def _left_out(load: Load, reasons: dict[str, str]) -> str:
    skipped = list(reasons.items())
    lines = [f"Not bound: {path}, because {reason}" for path, reason in skipped[:_MOST_SKIPPED]]
    if rest := [path for path, _ in skipped[_MOST_SKIPPED:]]:
        lines.append(f"Not bound either: {listed(rest, _MOST_NAMED)}")
    if variables := load.exports.variables:
        name = load.recipe.options.name
        where = f"as {name}.{variables[0]}" if name else "through the module; name it with -n"
        lines.append(f"Globals ({listed(variables)}) are reached {where}")
    return "".join(f"\n{line}" for line in lines)


def _annotate(recipe: Recipe, product: Product) -> None:
    if product.annotation is not None:
        display(Annotation(recipe, product.annotation))
