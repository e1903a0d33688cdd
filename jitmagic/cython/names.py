"""What a Cython cell's module and its file are called."""

import os

from ..builder.inputs import digest_text
from ..recipe import Recipe

SHARED_MODULE = "_jitmagic_cython_shared"


def module_name(recipe: Recipe) -> str:
    """A cell that is named after a .pxd file implements it, and so needs that very name."""
    name = recipe.options.name
    folders = (os.path.join(recipe.folder, path) for path in ("", *recipe.options.include))
    if name and any(os.path.isfile(os.path.join(folder, f"{name}.pxd")) for folder in folders):
        return name
    return name_from_source(recipe)


def name_from_source(recipe: Recipe) -> str:
    return f"_cell_{digest_text(recipe.numbered_source)[:12]}"


def file_name(recipe: Recipe) -> str:
    """Tracebacks name it, and linecache knows its text. Profilers take it for a notebook's cell."""
    return f"<ipython-input-cython{name_from_source(recipe)}>"
