"""A recipe with the local files that it read, so that it can be built elsewhere, or later."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from .builder.cache import Cache
from .errors import JitError
from .options import Options
from .pieces import Checked, Context, Taken
from .recipe import Recipe

_ABSOLUTE_INCLUDE = re.compile(rb"""((?:\binclude|\bextern\s+from)\s*)["'<](/[^"'>\n]+)["'>]""")


@dataclass(frozen=True)
class Snapshot:
    recipe: Recipe
    files: Mapping[str, bytes]  # by their paths from the recipe's folder

    @classmethod
    def take(cls, recipe: Recipe, paths: Iterable[str]) -> Snapshot:
        locations = {Path(recipe.folder, path) for path in paths}
        return cls(recipe, {os.path.relpath(p, recipe.folder): p.read_bytes() for p in locations})

    def as_it_was(self) -> contextlib.AbstractContextManager[Recipe]:
        """The recipe in its own folder, unless the files there have changed."""
        with contextlib.suppress(OSError):
            if os.path.isdir(self.recipe.folder) and self == Snapshot.take(self.recipe, self.files):
                return contextlib.nullcontext(self.recipe)
        return self.unpacked()

    def portable(self) -> Snapshot:
        """Its carried files are named from its folder, and what is not carried by where it is."""
        folder, options = self.recipe.folder, self.recipe.options
        if not folder:
            return self

        def carried(path: str) -> str:
            relative = os.path.relpath(os.path.join(folder, path), folder)
            inside = relative == "." or any(
                f"{name}/".startswith(f"{relative}/") for name in self.files
            )
            return (relative if os.path.isabs(path) else path) if inside else in_place(path)

        def in_place(path: str) -> str:
            return os.path.normpath(os.path.join(folder, path))

        def if_a_file(word: str) -> str:
            return in_place(word) if os.path.isfile(in_place(word)) else word

        options = replace(
            options,
            include=tuple(map(carried, options.include)),
            src=tuple(map(carried, options.src)),
            library_dir=tuple(map(in_place, options.library_dir)),
            cmake=tuple(map(in_place, options.cmake)),
            link_args=tuple(map(if_a_file, options.link_args)),
        )
        recipe = replace(self._with_relative_includes(self.recipe), options=options, folder="")
        files = {name: self._relative(text, name) for name, text in self.files.items()}
        return Snapshot(recipe, files)

    def _with_relative_includes(self, recipe: Recipe) -> Recipe:
        def relative(text: str) -> str:
            return self._relative(text.encode(errors="surrogatepass"), "").decode(
                errors="surrogatepass"
            )

        taken = tuple(replace(part, text=relative(part.text)) for part in recipe.context.taken)
        cells = {name: self._with_relative_includes(cell) for name, cell in recipe.cells.items()}
        return replace(
            recipe,
            source=relative(recipe.source),
            cells=cells,
            context=replace(recipe.context, taken=taken),
        )

    def _relative(self, text: bytes, name: str) -> bytes:
        """The text of the file `name`, with no carried file included by its absolute path."""

        home = os.path.join(self.recipe.folder, os.path.dirname(name))

        def relocated(found: re.Match[bytes]) -> bytes:
            path = os.path.relpath(os.fsdecode(found[2]), self.recipe.folder)
            relative = os.path.relpath(found[2], os.fsencode(home))
            return b'%s"%s"' % (found[1], relative) if path in self.files else found[0]

        return _ABSOLUTE_INCLUDE.sub(relocated, text)

    @contextlib.contextmanager
    def unpacked(self) -> Iterator[Recipe]:
        portable = self.portable()
        depth = max((Path(name).parts.count("..") for name in self.files), default=0)
        with Cache().scratch() as root:
            folder = Path(root, *["_"] * depth)
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in portable.files.items():
                path = Path(os.path.normpath(folder / name))
                if not path.is_relative_to(root):
                    raise JitError(f"this pickle is damaged: it holds a file named {name}")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            yield replace(portable.recipe, folder=str(folder))


def recipe_to_data(recipe: Recipe) -> dict[str, Any]:
    options = recipe.options.keyed()
    return {
        "language": recipe.language,
        "source": recipe.source,
        "first_line": recipe.first_line,
        "options": options | {"name": recipe.options.name},
        "cells": {name: recipe_to_data(cell) for name, cell in recipe.cells.items()},
    } | ({"context": _context_to_data(recipe.context)} if recipe.context != Context() else {})


def _context_to_data(context: Context) -> dict[str, Any]:
    """Sets are sorted, so that equal contexts give equal bytes."""
    taken = [asdict(part) | {"types": sorted(part.types)} for part in context.taken]
    return asdict(context) | {"taken": taken, "renamed": sorted(context.renamed)}


def _context_from_data(data: Mapping[str, Any]) -> Context:
    taken = tuple(
        Taken(**part | {"checked": Checked(**part["checked"]), "types": frozenset(part["types"])})
        for part in data["taken"]
    )
    return Context(**{**data, "taken": taken, "renamed": frozenset(data["renamed"])})


def recipe_from_data(data: Mapping[str, Any]) -> Recipe:
    cells = {name: recipe_from_data(cell) for name, cell in data["cells"].items()}
    options = Options(**data["options"])
    context = _context_from_data(data["context"]) if "context" in data else Context()
    return Recipe(data["language"], data["source"], options, data["first_line"], cells, "", context)
