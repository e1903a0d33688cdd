"""Finds the named cells that a cell includes."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from .cpp import lexical
from .errors import CompileError
from .recipe import Recipe

_INHERITED = ("include", "library_dir", "lib", "link_args", "src", "pkg", "cmake")


def linked(recipe: Recipe, named: Mapping[str, Recipe]) -> Recipe:
    """The recipe with the cells that it includes, and with the libraries that those need."""
    if recipe.language == "cpp":
        headers = [name[1:] for name in lexical.includes(recipe.source) if name[0] == '"']
    else:
        headers = re.findall(r"""(?m)^\s*cdef\s+extern\s+from\s+["']([^"']+)""", recipe.source)
    cells, options = {}, recipe.options
    for name in (header[:-2] for header in headers if header.endswith(".h")):
        if name == options.name or name not in named or named[name].language != "cpp":
            continue
        if os.path.exists(os.path.join(recipe.folder, f"{name}.h")):
            raise CompileError(
                f'"{name}.h" could mean the cell named {name} or the file in the working folder. '
                "Rename one of them."
            )
        cell = cells[name] = named[name]
        for inner, version in cell.all_cells().items():
            if inner == options.name:
                raise CompileError(f"{name} includes {inner}, so {inner} cannot include {name}")
            if (version.source, version.key()) != (named[inner].source, named[inner].key()):
                raise CompileError(
                    f"{name} was built before {inner} changed. Run {name} again first."
                )
        for option in _INHERITED:
            own = getattr(options, option)
            inherited = tuple(value for value in getattr(cell.options, option) if value not in own)
            options = replace(options, **{option: own + inherited})
    # An included cell is never built again on this one's account.
    cells = {n: replace(c, options=replace(c.options, force=False)) for n, c in cells.items()}
    return replace(recipe, cells=cells, options=options) if cells else recipe
