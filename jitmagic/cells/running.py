"""The one way through: build, open, run."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..builder.build import Build
from ..builder.cache import Cache
from ..builder.events import Reporter
from ..errors import CacheError, OptionError
from ..options import split_words
from ..recipe import Recipe
from ..runtime import loader
from ..runtime.binding.modules import new_scope
from ..runtime.product import Exports, Product
from . import loads, names, pickles
from .loads import Load
from .snapshot import Snapshot

_ATTEMPTS = 4


def run(
    recipe: Recipe, reporter: Reporter, on_built: Callable[[Load], None] = lambda load: None
) -> Load:
    """Run a cell as the user asked. `on_built` comes before any of its code runs."""
    recipe = names.linked(recipe, {name: load.recipe for name, load in names.newest.items()})
    load = Load(recipe, {name: names.newest[name] for name in recipe.all_cells()})
    load.imported = names.imported(recipe)
    start(load, recipe, reporter, on_built)
    if recipe.options.name:
        names.register(recipe.options.name, load)
    return load


def start(
    load: Load,
    recipe: Recipe,
    reporter: Reporter,
    on_built: Callable[[Load], None] = lambda load: None,
) -> None:
    """`recipe` is the load's, in the folder where it is to be built."""

    def prepare(build: Build) -> Callable[[], Exports]:
        load.product = build_cell(build, recipe)
        load.compiled = any(task.label.endswith("cell") for task in build.made)
        if load.process:
            meta = load.product.entry.meta
            folders = tuple(dict.fromkeys(meta.get("folders on sys.path", ())))
            options = replace(recipe.options, include=recipe.options.include + folders)
            load.snapshot = Snapshot.take(replace(recipe, options=options), meta.get("local", ()))
        return _open(build, load, recipe)

    started = time.monotonic()
    execute = building(recipe, reporter, prepare)
    load.seconds = time.monotonic() - started
    on_built(load)
    load.exports = execute()
    vars(load.module)["__source__"] = recipe.source
    sys.modules[load.import_name] = load.module
    loads.by_token[load.token] = load
    pickles.enable(load)


def building(
    recipe: Recipe, reporter: Reporter, work: Callable[[Build], Callable[[], Exports]]
) -> Callable[[], Exports]:
    """Do the work, again if the cache was deleted under it."""
    with _reporting(reporter):
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(FileNotFoundError), Build(recipe.folder, reporter) as build:
                return work(build)
        raise CacheError(f"files keep vanishing from {Cache().location}; see %jitmagic log")


def build_cell(build: Build, recipe: Recipe) -> Product:
    if recipe.language == "cpp":
        from ..cpp import frontend as cpp

        return cpp.build_cell(build, recipe)
    from ..cython import frontend as cython

    return cython.build_cell(build, recipe)


def _open(build: Build, load: Load, recipe: Recipe) -> Callable[[], Exports]:
    if recipe.language == "cython":
        from ..cython import frontend as cython

        return cython.open_cell(build, recipe, load.product)
    if load.is_program:
        from ..runtime.program import EXECUTABLE

        return functools.partial(_run_program, recipe, loader.read(load.product.entry, EXECUTABLE))
    if recipe.options.args is not None or recipe.options.stdin is not None:
        raise OptionError("--args and --stdin are for a cell that runs its main()")
    from ..cpp import frontend as cpp
    from .instances import template_maker

    known = load.included_classes()
    return cpp.open_cell(build, recipe, load.product, load.import_name, known, template_maker(load))


def _run_program(recipe: Recipe, binary: bytes) -> Exports:
    from ..runtime import program

    options = recipe.options
    arguments = split_words(options.args or "", "--args")
    with Cache().scratch() as folder:
        path = os.path.join(folder, options.name or program.EXECUTABLE)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
            file.write(binary)
        program.run(path, arguments, options.stdin, recipe.folder, recipe.numbered_source)
    return Exports(new_scope(options.name or "program"), {})


@contextlib.contextmanager
def _reporting(reporter: Reporter) -> Iterator[None]:
    started, outcome = time.monotonic(), "Failed"
    try:
        yield
        outcome = "Built"
    except KeyboardInterrupt:
        outcome = "Interrupted"
        raise
    finally:
        reporter.close(f"{outcome} after {time.monotonic() - started:.1f} s")
