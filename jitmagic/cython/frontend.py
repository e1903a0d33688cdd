"""Asks the builder for a Cython cell. A cache hit ends here, without importing Cython."""

import os
import re
import sys
from dataclasses import replace

from ..builder.build import Build, Task, Workspace
from ..builder.versions import package_key
from ..product import Built, Product, Row
from ..project import Project
from ..recipe import Recipe
from . import directives, settings, shared
from .names import module_name
lazy from .annotation import make_annotation
lazy from .make import make_binary


def build_cell(build: Build, recipe: Recipe) -> Product:
    options = directives.applied(recipe.options, recipe.source)
    options = replace(options, cplus=options.cplus or bool(recipe.cells))
    project = Project.of(build, replace(recipe, options=options), "c++" if options.cplus else "c")
    key = project.key() | shared.cython_key() | package_key("numpy") | _cimported_folders(recipe)
    key |= settings.key()
    key["the module's name"] = module_name(project.recipe)

    def make(space: Workspace) -> Built:
        return make_binary(project, space, wanted)

    def annotate(space: Workspace) -> list[Row]:
        return make_annotation(project, space)

    wanted: list[Task[list[Row]]] = []
    if options.annotate or options.annotate_fullc:
        fuller_key = key | {"all of the C": str(options.annotate_fullc)}
        wanted.append(Task("Cython annotation", recipe.source, fuller_key, annotate))
    task = Task("Cython cell", recipe.source, key, make, options.force)
    entry = build.get(task)
    annotation = build.get(wanted[0]).value if wanted else None
    return Product(entry, project.compiler, task in build.made, annotation)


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
