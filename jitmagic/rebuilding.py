"""Builds a cell again with line numbers, after a crash or for a profile."""

import functools
from collections.abc import Callable
from dataclasses import replace

from .builder.build import Build
from .errors import JitError
from .product import EXECUTABLE, LIBRARY, Product
from .recipe import Recipe
from .reporting import Silent
from .runtime.lines import Homes, Origin
from .snapshot import Snapshot

BuildCell = Callable[[Build, Recipe], Product]


def origin_of(snapshot: Snapshot, homes: Homes, product: Product, build_cell: BuildCell) -> Origin:
    name = EXECUTABLE if product.built.kind == "program" else LIBRARY
    # Cython's shared module may have become ready since, and would change the code.
    is_unshared = product.built.kind == "cython" and not product.built.shares_support
    rebuild = functools.partial(
        _rebuilt, snapshot, name, product.entry.outputs[name], is_unshared, build_cell
    )
    return Origin(rebuild, snapshot.recipe.sources, snapshot.recipe.folder, homes)


def _rebuilt(
    snapshot: Snapshot, name: str, digest: str, is_unshared: bool, build_cell: BuildCell
) -> tuple[bytes, bytes] | None:
    if snapshot.recipe.options.pgo:  # building it would run it
        return None
    try:
        with snapshot.as_it_was() as recipe, Build(recipe.folder, Silent()) as build:
            options = replace(recipe.options, force=False, annotate=False, annotate_fullc=False)
            plain = lined = build_cell(build, replace(recipe, options=options))
            if not options.debug:
                is_gcc = plain.compiler.family == "gcc"
                words = ["-gdwarf-4", "-g2" if is_gcc else "-gline-tables-only"]
                options = options.merged(
                    {"compile_args": words + ["-DCYTHON_UNSHARED"] * is_unshared}
                )
                lined = build_cell(build, replace(recipe, options=options))
            build.later.clear()
            is_the_same = plain.entry.outputs[name] == digest
            return (plain.entry.read(name), lined.entry.read(name)) if is_the_same else None
    except JitError, OSError:
        return None
