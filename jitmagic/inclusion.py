"""Finds the named cells that a cell includes."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from .cpp import lexical
from .errors import CompileError
from .recipe import Recipe

INHERITED = ("include", "library_dir", "lib", "link_args", "src", "pkg", "cmake")


def linked(recipe: Recipe, named: Mapping[str, Recipe]) -> Recipe:
    """The recipe with the cells that it includes, and with the libraries that those need."""
    if recipe.language == "cpp":
        headers = [name[1:] for name in lexical.includes(recipe.source) if name[0] == '"']
    else:
        headers = re.findall(r"""(?m)^\s*cdef\s+extern\s+from\s+["']([^"']+)""", recipe.source)
    cells, own = {}, recipe.options.name
    for name in (header[:-2] for header in headers if header.endswith(".h")):
        if name == own or name not in named or named[name].language != "cpp":
            continue
        if os.path.exists(os.path.join(recipe.folder, f"{name}.h")):
            raise CompileError(
                f'"{name}.h" could mean the cell named {name} or the file in the working folder. '
                "Rename one of them."
            )
        if own in named[name].all_cells():
            raise CompileError(f"{name} includes {own}, so {own} cannot include {name}")
        cell = linked(named[name], named)
        # An included cell is never built again on this one's account.
        cells[name] = replace(cell, options=replace(cell.options, force=False))
    return inheriting(replace(recipe, cells=cells), cells.values()) if cells else recipe


def inheriting(recipe: Recipe, others: Iterable[Recipe]) -> Recipe:
    """The recipe with the sources and libraries of the others."""
    options = recipe.options
    for other in others:
        for option in INHERITED:
            own = getattr(options, option)
            inherited = tuple(value for value in getattr(other.options, option) if value not in own)
            options = replace(options, **{option: own + inherited})
    return replace(recipe, options=options)
