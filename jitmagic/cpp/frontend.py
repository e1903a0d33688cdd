"""Builds a C++ cell, and opens it."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..builder.build import Build
from ..recipe import Recipe
from ..runtime import loader
from ..runtime.binding.binder import Binder
from ..runtime.product import Exports, Product, public_names
from .request import LISTING, Instance, Request

_PYBIND11_REGISTRY = b"_jitmagic_load_0000000000000000"  # see include/jit/own_pybind11.h


def build_cell(build: Build, recipe: Recipe, instance: Instance | None = None) -> Product:
    request = Request.of(build, recipe, instance)
    listings = [request.listing()] if recipe.options.annotate and not instance else []
    binary, *listing = build.get_all([request.binary(), *listings])
    rows = json.loads(listing[0].read(LISTING)) if listing else None
    return Product(binary, request.project.compiler, rows)


def open_cell(
    build: Build,
    recipe: Recipe,
    product: Product,
    import_name: str,
    known: Mapping[str, Any],
    make_template: Callable[[Binder, str, str], Any] | None = None,
) -> Callable[[], Exports]:
    """`known` has the classes of included cells. Calling the result runs the cell."""
    meta = product.entry.meta
    own_registry = _PYBIND11_REGISTRY[:-16] + os.urandom(8).hex().encode()
    native = product.create_module(
        build,
        f"{import_name}.{meta['module']}",
        lambda binary: binary.replace(_PYBIND11_REGISTRY, own_registry),
        recipe.numbered_source if recipe.options.debug else "",
    )

    def run_own_module() -> Exports:
        sys.modules[native.__name__] = native
        loader.execute(native)
        return Exports(native, public_names(native))

    def run_glue() -> Exports:
        binder = vars(native)["binder"] = Binder(import_name, recipe.source, known, make_template)
        binder.kept[id(native)] = native
        loader.execute(native)
        module = binder.finish()
        module.__name__ = recipe.options.name or import_name
        names = public_names(module)
        return Exports(module, names, binder.skipped, binder.variables, meta["state"], binder)

    return run_glue if meta["kind"] == "bound" else run_own_module
