"""The one way from a cell's text to its names."""

import functools
import os
import sys
import time
from collections.abc import Callable
from ctypes import CDLL
from dataclasses import replace
from types import ModuleType
from typing import Any

from . import loading
from .builder.build import Build
from .builder.cache import Cache
from .builder.process import ending_with_us
from .errors import CompileError, JitError, OptionError
from .options import split_words
from .product import EXECUTABLE, Product
from .rebuilding import origin_of
from .recipe import Recipe
from .reporting import Reporter
from .runtime import loader
from .runtime.binding.modules import new_scope
from .runtime.lines import Origin
from .runtime.loader import Opened
from .session import Exports, Load, Resolved, Session
from .snapshot import Snapshot
from .taking import take
lazy from .cpp import frontend as cpp
lazy from .cpp import mistakes
lazy from .cython import frontend as cython
lazy from .cython import releasing, running, shared, state
lazy from .instances import Instances, as_binary
lazy from .runtime import program
lazy from .runtime.binding.binaries import UnusableError
lazy from .runtime.binding.binder import Binder

OnBuilt = Callable[[Recipe, Product, float], None]  # also given the seconds that it took
Code = bytes | Opened  # a program, or a loaded binary


def run(
    session: Session, cell: Resolved, reporter: Reporter, on_built: OnBuilt | None = None
) -> Load:
    """`on_built` comes before a program, or a module's top-level code, runs."""
    session.collect()
    started = time.monotonic()

    def build_and_load(build: Build) -> tuple[Resolved, Product, Snapshot, Code]:
        whole = _with_pieces(build, session, cell)
        product = build_cell(build, whole.recipe)  # key; on a miss: read, plan, emit, compile
        snapshot = whole.snapshot or _snapshot(whole.recipe, product)
        origin = origin_of(snapshot, whole.homes, product, build_cell)
        try:
            return whole, product, snapshot, _load(build, session, whole, product, origin)
        except CompileError as error:
            raise _explained(error, whole.recipe) from None

    cell, product, snapshot, code = loading.building(cell.recipe, reporter, build_and_load)
    recipe = cell.recipe
    seconds = time.monotonic() - started
    if on_built:
        on_built(recipe, product, seconds)
    if isinstance(code, bytes):
        exports = _run_program(recipe, code, origin_of(snapshot, cell.homes, product, build_cell))
    elif code.module:
        exports = _execute(recipe, product, code.module, code.library)
    else:
        exports = _bind(session, cell, product, snapshot, code)
    load = Load(cell, product, snapshot, exports, seconds, None if cell.snapshot else os.getpid())
    session.add(load)
    return load


def _explained(error: CompileError, recipe: Recipe) -> CompileError:
    """A function that was declared and never defined is missed only when the binary is loaded."""
    return mistakes.explain(error, recipe) if recipe.language == "cpp" else error


def _with_pieces(build: Build, session: Session, cell: Resolved) -> Resolved:
    if cell.run is None:
        return cell
    taking = take(build, cell.recipe, cell.run, session.definitions)
    origins = {file: run.state.first for file, run in taking.runs.items()}
    return replace(cell, recipe=taking.recipe, origins={**cell.origins, **origins}, taking=taking)


def build_cell(build: Build, recipe: Recipe) -> Product:
    if recipe.language == "cpp":
        return cpp.build_cell(build, recipe)
    return cython.build_cell(build, recipe)


def _snapshot(recipe: Recipe, product: Product) -> Snapshot:
    options = replace(recipe.options, include=recipe.options.include + product.built.found_folders)
    return Snapshot.take(replace(recipe, options=options), product.entry.inputs.local)


def _load(build: Build, session: Session, cell: Resolved, product: Product, origin: Origin) -> Code:
    recipe, built = cell.recipe, product.built
    if built.kind == "program":
        return product.entry.read(EXECUTABLE)
    if recipe.options.args is not None or recipe.options.stdin is not None:
        raise OptionError("--args and --stdin are for a cell that runs its main()")
    if built.shares_support:
        shared.load(build, product.compiler)
    home_of = functools.partial(session.home_of, cell)
    with loading.opened(build, recipe, product, origin, home_of) as opened:
        package = "" if built.kind == "cython" else f"{cell.import_name}."
        if built.kind == "bound":
            return opened
        return replace(opened, module=opened.create_module(package + built.module))


def _bind(
    session: Session, cell: Resolved, product: Product, snapshot: Snapshot, opened: Opened
) -> Exports:
    recipe, built = cell.recipe, product.built
    assert built.plan
    known = cell.known_classes(built.plan.interface.enums)
    binder = Binder(cell.import_name, recipe.source, known, session.library_classes)
    instances = Instances(
        snapshot, cell.homes, built, binder, functools.partial(session.home_of, cell)
    )
    try:
        binder.bind_cell(as_binary(recipe, built, opened))
    except UnusableError as error:
        raise JitError(*error.args) from None
    binder.module.__name__ = recipe.options.name or cell.import_name
    vtables = opened.link.vtables if opened.link else {}
    names = _public_names(binder.module)
    return Exports(binder.module, names, built.state, binder, instances, vtables)


def _execute(recipe: Recipe, product: Product, module: ModuleType, library: CDLL) -> Exports:
    if recipe.language == "cpp":
        sys.modules[module.__name__] = module
        loader.execute(module)
        return Exports(module, _public_names(module))
    running.run(recipe, module)
    releasing.release_when_unused(module, library)
    return Exports(module, _public_names(module), (*product.built.state, *state.generators(module)))


def _run_program(recipe: Recipe, binary: bytes, origin: Origin) -> Exports:
    options = recipe.options
    arguments = split_words(options.args or "", "--args")
    with Cache().scratch() as folder, ending_with_us():
        path = os.path.join(folder, options.name or EXECUTABLE)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
            file.write(binary)
        program.run(path, arguments, options.stdin, recipe.folder, origin)
    return Exports(new_scope(options.name or "program"), {})


def _public_names(module: ModuleType) -> dict[str, Any]:
    found = vars(module)
    names = found.get("__all__", [name for name in found if not name.startswith("_")])
    return {name: getattr(module, name) for name in names}
