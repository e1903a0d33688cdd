"""Cython's record of the .pxd files that a translation has analysed.

A translation changes that record, so it serves once. Analysing NumPy's takes ten times as long as
most cells do, so the next record is made while the C compiler runs.
"""

import os
import re
import sys
from typing import Any

from Cython.Compiler import Main
from Cython.Compiler.StringEncoding import EncodedString

from ..builder.recording import Recording
from ..recipe import Recipe
from . import settings

_CIMPORT = re.compile(
    r"(?m)^(?:cimport +([\w.]+)(?: +as +\w+)? *(?:#.*)?$|from +(\w[\w.]*) +cimport)"
)
# What follows one of these may depend on it, or may be no statement.
_BARRIER = re.compile(
    r"""\bextern\b|\binclude\b|\"\"\"|'''|(?m:^cimport.*,)|language_level|legacy_implicit|$"""
)
_spare: dict[object, Context] = {}


def for_cell(space: Recording, recipe: Recipe, options: Any) -> Context:
    """`options` are Cython's."""
    spare = _spare.pop(_key(recipe, options), None)
    if spare is None or spare.space.inputs.change(space.folder, set()):
        return Context.new(space, options)
    space.inputs.update(spare.space.inputs)
    spare.space, spare.options = space, options
    return spare


def prepare(space: Recording, recipe: Recipe, options: Any) -> None:
    """For the next cell that starts with the same cimports."""
    context = Context.new(space, options)
    for name in cimports(recipe):
        context.find_module(EncodedString(name), need_pxd=1)
    _spare.clear()
    if not space.inputs.local:  # the user's own files may have warnings to show
        _spare[_key(recipe, options)] = context


def cimports(recipe: Recipe) -> tuple[str, ...]:
    opening = _BARRIER.split(recipe.source, maxsplit=1)[0]
    names = (plain or package for plain, package in _CIMPORT.findall(opening))
    return tuple(name for name in names if name.partition(".")[0] != "cython")


def _key(recipe: Recipe, options: Any) -> object:
    chosen = {name: value for name, value in vars(options).items() if name != "output_file"}
    return cimports(recipe), repr(chosen), repr(settings.key()), recipe.folder, *sys.path


class Context(Main.Context):  # type: ignore[misc]
    """Records each file that a search finds, and the places where it found none."""

    space: Recording
    files: list[str]  # the .pxd and .pxi files that were read
    found_folders: list[str]  # those of them that are on sys.path

    @classmethod
    def new(cls, space: Recording, options: Any) -> Context:
        made: Context = cls.from_options(options)
        made.space, made.files, made.found_folders = space, [], []
        return made

    def search_include_directories(
        self, qualified_name: str, suffix: str | None = None, *args: Any, **keywords: Any
    ) -> str | None:
        if qualified_name.startswith("_cell_"):
            return None
        found: str | None = super().search_include_directories(
            qualified_name, suffix, *args, **keywords
        )
        folder = self.space.folder
        if suffix == ".py":
            return found
        stem = qualified_name.replace(".", "/")
        names = (
            [f"{stem}.pxd", f"{stem}/__init__.pxd", f"{qualified_name}.pxd"]
            if suffix
            else [qualified_name]
        )
        beside = [os.path.dirname(path) for path in self.files if not os.path.isabs(path)]
        searched = [*self.include_directories, *(sys.path if keywords.get("sys_path") else ())]
        for directory in {*(relative(path, folder) for path in searched), *beside}:
            self.space.inputs.add_missing(directory or ".", names, folder)
        if found and (path := relative(found, folder)) not in self.files:
            self.files.append(path)
            self.space.depend_on([path], local=not _is_installed(found))
            # A worker has another sys.path, so a pickle must say where a carried file is.
            roots = (found.removesuffix(f"/{name}") for name in names if found.endswith(f"/{name}"))
            for root in () if _is_installed(found) else roots:
                if root in map(os.path.abspath, sys.path) and relative(root, folder) != ".":
                    self.found_folders.append(root)
        return found


def _is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def relative(path: str, folder: str) -> str:
    """Paths that were reached from the working folder stay relative to it."""
    path = os.path.join(os.getcwd(), path)
    inside = path.startswith(os.path.join(folder, "")) or path == folder
    return os.path.relpath(path, folder) if inside and not _is_installed(path) else path
