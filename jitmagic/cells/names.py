"""Named cells: what `#include "NAME.h"` and `import NAME` find."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..cpp import lexical
from ..errors import CompileError
from ..recipe import Recipe
from .loads import Load

newest: dict[str, Load] = {}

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


def imported(recipe: Recipe) -> dict[str, Load]:
    lines = re.findall(r"(?m)^\s*(?:from\s+(\w+)|c?import\s+([\w., ]+))", recipe.source)
    words = lexical.words(" ".join(a or b for a, b in lines)) if recipe.language == "cython" else ()
    return {
        name: load
        for name, load in newest.items()
        if name in words and sys.modules.get(name) is load.module
    }


@contextlib.contextmanager
def importable(cells: Mapping[str, Load]) -> Iterator[None]:
    """For a cell from a pickle. What the names meant in this process itself comes back after."""
    loads = {name: getattr(sys.modules.get(name), "__jit_load__", None) for name in cells}
    own = {
        name: sys.modules[name]
        for name, load in loads.items()
        if name in sys.modules and (load is None or load.process)
    }
    sys.modules.update({name: load.module for name, load in cells.items()})
    try:
        yield
    finally:
        sys.modules.update(own)


def register(name: str, load: Load) -> None:
    earlier = newest.get(name)
    newest[name] = load
    if name in sys.modules:
        free = earlier is not None and sys.modules[name] is earlier.module
    else:
        spec = importlib.util.find_spec(name)
        free = spec is None or spec.origin is None  # a mere folder is no module
    if free:
        sys.modules[name] = load.module
