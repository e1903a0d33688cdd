"""Runs a Cython cell's top-level code."""

import linecache
import os
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from ..recipe import Recipe
from ..runtime import loader
from .names import file_name, name_from_source


def run(recipe: Recipe, module: ModuleType) -> None:
    module.__file__ = file_name(recipe)
    if recipe.options.profile:  # line_profiler wants a real file, beside the module's own
        folder = vars(module)["__jit_folder__"] = tempfile.TemporaryDirectory(prefix="jitmagic-")
        module.__file__ = os.path.join(folder.name, file_name(recipe))
        Path(module.__file__).write_text(recipe.numbered_source, encoding="utf-8")
    execute(recipe, module, recipe.options.name)
    for value in vars(module).values():
        if getattr(value, "__globals__", None) is vars(module):
            value.__source__ = recipe.source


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
        stays = own == name_from_source(recipe)  # a cell's own name must hide no other module
    except ModuleNotFoundError as error:
        if error.name in ("libc", "libcpp", "cpython"):
            error.add_note(f"{error.name} is C, and not Python: write cimport in place of import.")
        raise
    finally:
        if stays:
            loader.register(own, module)
        else:
            sys.modules.pop(own, None)
            sys.modules.update({own: earlier} if earlier else {})
