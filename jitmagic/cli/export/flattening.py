"""A cell and all that it takes from others, as one cell."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...cpp import lexical
from ...interface import RENAMED
from ...pieces import Context
from ...product import IncludedCell
from ...recipe import Recipe

_INCLUSION = re.compile(r'(?m)^[ \t]*#\s*include\s*"([^"]+)".*\n')
# Reading the whole again finds the names that clash. A second suffix tells two versions apart.
_OURS = re.compile(
    rf"(?m)^#(line .*|pragma once)\n|(?<!{RENAMED}){RENAMED}(?!{RENAMED})|"
    r"__attribute__\(\(used\)\) "
)


def flattened(recipe: Recipe, included: Sequence[IncludedCell]) -> Recipe:
    texts = {part.file: part.text for part in recipe.all_taken()}
    for cell, own in zip(included, recipe.all_cells().values(), strict=True):
        opening = own.context.opening + lexical.define_lines(own.options.define)
        texts[cell.file] = f"// From the cell {cell.file[:-2]}.\n{opening}{cell.text.strip()}\n\n"

    def expanded(found: re.Match[str]) -> str:
        if found[1] not in texts:
            return found[0]
        text, texts[found[1]] = texts[found[1]], ""
        return _INCLUSION.sub(expanded, re.sub(r"\n{3,}", "\n\n", _OURS.sub("", text)))

    source = _INCLUSION.sub(expanded, recipe.context.opening + recipe.text.lstrip("\n"))
    headers = (h for cell in (*recipe.all_cells().values(), recipe) for h in cell.options.header)
    options = replace(recipe.options, header=tuple(dict.fromkeys(headers)))
    return replace(recipe, source=source, cells={}, options=options, context=Context())
