"""Builds a Cython cell, and opens it. A cache hit ends here, without importing Cython."""

from __future__ import annotations

import json
import linecache
import os
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from ..builder.build import Build, Task
from ..builder.inputs import digest_text
from ..builder.project import Project
from ..builder.versions import package_key
from ..builder.workspace import Workspace
from ..recipe import Recipe
from ..runtime import loader
from ..runtime.product import Exports, Product, public_names
from . import directives, shared, state

ANNOTATION = "annotation.json"


def module_name(recipe: Recipe) -> str:
    """A cell that is named after a .pxd file implements it, and so needs that very name."""
    name = recipe.options.name
    folders = (os.path.join(recipe.folder, path) for path in ("", *recipe.options.include))
    if name and any(os.path.isfile(os.path.join(folder, f"{name}.pxd")) for folder in folders):
        return name
    return _name_from_source(recipe)


def _name_from_source(recipe: Recipe) -> str:
    return f"_cell_{digest_text(recipe.numbered_source)[:12]}"


def file_name(recipe: Recipe) -> str:
    """Tracebacks name it, and linecache knows its text. Profilers take it for a notebook's cell."""
    return f"<ipython-input-cython{_name_from_source(recipe)}>"


def build_cell(build: Build, recipe: Recipe) -> Product:
    options = directives.applied(recipe.options, recipe.source)
    options = replace(options, cplus=options.cplus or bool(recipe.cells))
    project = Project.of(build, replace(recipe, options=options), "c++" if options.cplus else "c")
    key = project.key() | package_key("Cython", "numpy") | _cimported_folders(recipe)
    key["the module's name"] = module_name(project.recipe)

    def make(space: Workspace) -> None:
        from .make import make_binary

        make_binary(project, space, wanted)

    def annotate(space: Workspace) -> None:
        from .annotation import make_annotation

        make_annotation(project, space)

    wanted = []
    if options.annotate or options.annotate_fullc:
        fuller_key = key | {"all of the C": str(options.annotate_fullc)}
        wanted.append(Task("Cython annotation", recipe.source, fuller_key, annotate))
    binary = build.get(Task("Cython cell", recipe.source, key, make, options.force))
    rows = json.loads(build.get(wanted[0]).read(ANNOTATION)) if wanted else None
    return Product(binary, project.compiler, rows)


def open_cell(build: Build, recipe: Recipe, product: Product) -> Callable[[], Exports]:
    """Calling the result runs the cell's top-level code."""
    if product.entry.meta["shared"]:
        shared.load(build, product.compiler)
    module = product.create_module(build, product.entry.meta["name"])
    module.__file__ = file_name(recipe)  # IPython 7 prefers it in tracebacks
    if recipe.options.profile:  # line_profiler wants a real file, beside the module's own
        folder = vars(module)["__jit_folder__"] = tempfile.TemporaryDirectory(prefix="jitmagic-")
        module.__file__ = os.path.join(folder.name, file_name(recipe))
        Path(module.__file__).write_text(recipe.numbered_source, encoding="utf-8")

    def run() -> Exports:
        execute(recipe, module, recipe.options.name)
        names = public_names(module)
        for value in names.values():
            if getattr(value, "__globals__", None) is vars(module):
                value.__source__ = recipe.source
        return Exports(
            module, names, state=[*product.entry.meta["state"], *state.generators(module)]
        )

    return run


def execute(recipe: Recipe, module: ModuleType, name: str | None) -> None:
    lines = recipe.numbered_source.splitlines(keepends=True)
    linecache.cache[file_name(recipe)] = len(recipe.source), None, lines, file_name(recipe)
    # Dataclasses and pickle look for a class's module under the name that it was compiled with.
    own, earlier = module.__name__, sys.modules.get(module.__name__)
    sys.modules[own] = module
    module.__name__ = name or own
    stays = False
    try:
        loader.execute(module)
        stays = own == _name_from_source(recipe)  # a cell's own name must hide no other module
    finally:
        if not stays:
            sys.modules.pop(own, None)
            sys.modules.update({own: earlier} if earlier else {})


def _cimported_folders(recipe: Recipe) -> dict[str, str]:
    """Cython also looks for .pxd files on sys.path, which may differ the next time."""
    lines = re.findall(
        r"(?m)^\s*(?:from\s+(\w+)\S*\s+cimport|cimport\s+(\w+))|cimports\.(\w+)", recipe.source
    )
    folders = [path for path in sys.path if os.path.abspath(path) != recipe.folder]
    found = {}
    for name in {"".join(groups) for groups in lines} - {"libc", "libcpp", "cpython", "cython"}:
        paths = (os.path.join(folder, name) for folder in folders)
        paths = (path for path in paths if os.path.isdir(path) or os.path.exists(f"{path}.pxd"))
        found[f"the folder of {name}"] = next(paths, "")
    return found
