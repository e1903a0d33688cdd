"""Puts a cell's names in the user's namespace, and remembers where each came from."""

import builtins
import re
from typing import Any, NoReturn

from ..cpp import lexical
from ..definitions import Run
from ..errors import CompileError, NotBoundError
from ..mistakes import undeclared
from ..recipe import Recipe
from ..reporting import listed
from ..runtime.binding.modules import Module
from ..session import Load

_PRIVATE = "it is now private, so its old version was removed"


class _Unbound:
    """Stands where a function that could not be bound would be."""

    def __init__(self, name: str, reason: str) -> None:
        self.__doc__ = f"{name} was not bound: {reason}"

    def __repr__(self) -> str:
        return f"<{self.__doc__}>"

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotBoundError(self.__doc__)

    __getitem__ = __call__
    __iter__ = None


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
        for name, value in names.items():
            if self._origin(name):
                _reopen(value, user_names[name])
        names |= self._extras(load, names)
        for name in set(load.exports.variables) - names.keys():
            if self._origin(name):  # an old version must not pass for what is now a global
                del user_names[name]
        self._shell.push(names)
        self._origins |= {name: (value, load) for name, value in names.items()}
        return replaced

    def _extras(self, load: Load, names: dict[str, Any]) -> dict[str, Any]:
        """What the cell did not ask to export takes only a name that is free, or was a cell's."""
        binder = load.exports.binder
        found = {name: _Unbound(name, why) for name, why in self.left_out(load).items()}
        user_names = self._shell.user_ns
        return {
            name: value
            for name, value in (found | (binder.mentioned if binder else {})).items()
            if name.isidentifier() and name not in names and not name.startswith("_")
            if self._gives_way(name, name in found)
            or not (name in user_names or hasattr(builtins, name))
        }

    def left_out(self, load: Load) -> dict[str, str]:
        """With the reasons. What is now private must not pass for its old version."""
        outdated = [
            name for name in self.namesakes(load) if _is_an_edit(load, self._origins[name][1])
        ]
        return dict.fromkeys(outdated, _PRIVATE) | load.exports.skipped

    def namesakes(self, load: Load) -> list[str]:
        """What earlier cells exported under names that this one keeps private."""
        private = (name for name in load.exports.private if name not in load.exports.names)
        return [name for name in private if self._is_usable(name)]

    def _gives_way(self, name: str, to_unbound: bool) -> bool:
        origin = self._origin(name)
        return bool(origin and (to_unbound or name not in origin.exports.names))

    def advise(self, error: CompileError, run: Run) -> None:
        recipe = run.recipe
        for name in map(undeclared, error.diagnostics):
            origin = self._origin(name)
            is_own = origin and origin.cell.run and run.replaces(origin.cell.run)
            if origin and origin.recipe.language == recipe.language == "cpp" and not is_own:
                cell = origin.recipe.options.name
                remedy = (
                    f'Add #include "{cell}.h".'
                    if cell
                    else 'Give that one a name with -n NAME, and add #include "NAME.h" here.'
                )
                error.advise(
                    f"{name} is from another cell, and this one is a file of its own. {remedy}"
                )
                break
        stale = [name for name in self._origins if self._is_usable(name) and _defines(recipe, name)]
        verb = "is still the version" if len(stale) == 1 else "are still the versions"
        reminder = f"{listed(stale)} {verb} from the last successful run. " if stale else ""
        error.advise(f"{reminder}Full output: %jitmagic log")

    def _is_usable(self, name: str) -> bool:
        return bool(self._origin(name)) and not isinstance(self._origins[name][0], _Unbound)

    def _origin(self, name: str) -> Load | None:
        value, load = self._origins.get(name, (None, None))
        return load if load and self._shell.user_ns.get(name) is value else None


def _reopen(scope: Any, earlier: Any) -> None:
    """A namespace keeps the members that other cells gave it."""
    if not all(isinstance(x, Module) and not hasattr(x, "__jit_load__") for x in (scope, earlier)):
        return
    for name in (name for name in dir(earlier) if name[0] != "_"):
        if name in dir(scope):
            _reopen(vars(scope).get(name), vars(earlier).get(name))
        elif name in vars(earlier):
            setattr(scope, name, vars(earlier)[name])
        else:  # a variable
            setattr(type(scope), name, vars(type(earlier))[name])


def _is_an_edit(load: Load, earlier: Load) -> bool:
    name, earlier_name = load.recipe.options.name, earlier.recipe.options.name
    if name and earlier_name:
        return name == earlier_name
    return not earlier.exports.names.keys().isdisjoint(load.exports.names)


def _defines(recipe: Recipe, name: str) -> bool:
    """A guess, since the cell may not even parse."""
    if name not in recipe.source:
        return False
    if recipe.language == "cython":
        return bool(re.search(rf"(?m)^(c?p?def|class)\b.*\b{name}\s*[(:]", recipe.source))
    pattern = rf"(?m)\b(struct|class|enum|namespace)\s+{name}\b|^(\w[^\n(={{]*[\s*&])?{name}\s*[(=]"
    return bool(re.search(pattern, lexical.code_only(recipe.source)))
