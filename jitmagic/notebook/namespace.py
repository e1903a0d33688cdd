"""Puts a cell's names in the user's namespace, and remembers where each came from."""

from __future__ import annotations

import builtins
import re
from typing import Any

from ..cells.loads import Load
from ..cpp import lexical
from ..errors import CompileError
from ..recipe import Recipe

_UNDECLARED = re.compile(
    r"'(\w+)' (?:was not declared|does not name a type|has not been declared)|"
    r"(?:undeclared identifier|unknown type name|no template named) '(\w+)'"
)


class Namespace:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._origins: dict[str, tuple[Any, Load]] = {}

    def inject(self, load: Load) -> list[str]:
        """Returns what was replaced, apart from earlier versions."""
        names, user_names = dict(load.exports.names), self._shell.user_ns
        if load.recipe.options.name and not load.is_program:
            names.setdefault(load.recipe.options.name, load.module)
        replaced = []
        for name, value in names.items():
            if name not in user_names and hasattr(builtins, name):
                replaced.append(f"the builtin {name}")
            elif user_names.get(name, value) is not value and not self._origin(name):
                replaced.append(f"the variable {name}")
        # An old version must not pass for what is now a global, or could not be bound.
        for name in {*load.exports.skipped, *load.exports.variables} - names.keys():
            if self._origin(name):
                del user_names[name]
        self._shell.push(names)
        self._origins |= {name: (value, load) for name, value in names.items()}
        return replaced

    def advise(self, error: CompileError, recipe: Recipe) -> None:
        messages = "\n".join(found.message for found in error.diagnostics)
        for name in dict.fromkeys("".join(groups) for groups in _UNDECLARED.findall(messages)):
            origin = self._origin(name)
            if origin and origin.recipe.language == recipe.language == "cpp":
                cell = origin.recipe.options.name
                remedy = (
                    f'Add #include "{cell}.h".'
                    if cell
                    else 'Give that one a name with -n NAME, and add #include "NAME.h" here.'
                )
                error.advise(
                    f"{name} is from another cell, and each cell is a file of its own. {remedy}"
                )
                break
        stale = [name for name in self._origins if self._origin(name) and _defines(recipe, name)]
        verb = "is still the version" if len(stale) == 1 else "are still the versions"
        reminder = f"{listed(stale)} {verb} from the last successful run. " if stale else ""
        error.advise(f"{reminder}Full output: %jitmagic log")

    def _origin(self, name: str) -> Load | None:
        value, load = self._origins.get(name, (None, None))
        return load if load and self._shell.user_ns.get(name) is value else None


def listed(names: list[str], most: int = 8) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return ", ".join(names)


def _defines(recipe: Recipe, name: str) -> bool:
    """A guess, since the cell may not even parse."""
    if name not in recipe.source:
        return False
    if recipe.language == "cython":
        return bool(re.search(rf"(?m)^(c?p?def|class)\b.*\b{name}\s*[(:]", recipe.source))
    pattern = rf"(?m)\b(struct|class|enum|namespace)\s+{name}\b|^(\w[^\n(={{]*[\s*&])?{name}\s*[(=]"
    return bool(re.search(pattern, lexical.code_only(recipe.source)))
