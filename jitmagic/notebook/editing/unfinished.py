"""Turns an editor's text into what running it would build, if that is safe to build unasked."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ...errors import JitError
from ...options import Language, Options
lazy from ... import flagline
lazy from ...builder.build import Build
lazy from ...cython import directives
lazy from ...definitions import Run
lazy from ...recipe import Recipe, clean_source
lazy from ...reporting import Silent
lazy from ...session import current
lazy from ...taking import take

_MAGIC = re.compile(r"(?:\s*(?:#|//).*\n)*\s*%%(cpp|cython)jit(?!\S)([^\n]*)\n?")
# Any other flag might name a program, a plugin or a file to write.
_PLAIN_FLAG = re.compile(r"-([OWg][\w=+-]*|[DUIlL].+|(std=|m)[\w=+.-]+|f[a-z-]+|pthread)")
_EVALUATED_BY_CYTHON = re.compile(r"(?m)^\s*(?:DEF|IF|ELIF)\b.*")


class UntrustedError(JitError):
    """Building it would run something that the user has not run before."""


@dataclass(frozen=True)
class Text:
    """A cell that starts with one of the magics."""

    whole: str
    language: Language
    line: str
    body_start: int

    @classmethod
    def of(cls, whole: str) -> Text | None:
        found: Any = _MAGIC.match(whole)
        return cls(whole, found[1], found[2].strip(), found.end()) if found else None

    @property
    def first_line(self) -> int:
        return self.whole.count("\n", 0, self.body_start) + 1


class Unfinished:
    def __init__(self, defaults: Callable[[Language], Options]) -> None:
        self._defaults = defaults
        self._expanded: dict[str, str] = {}  # lines with Python expressions, as they last ran
        self._trusted: set[tuple[str, str]] = set()

    def note_run(self, typed: str, line: str, recipe: Recipe) -> None:
        if text := Text.of(typed):
            self._expanded[text.line] = line
        self._trusted.update(_risks(recipe))

    def recipe(self, text: Text, with_line: bool = True) -> Recipe:
        line = self._expanded.get(text.line, text.line) if with_line else ""
        if with_line and text.line not in self._expanded and re.search("[{$]", line):
            raise UntrustedError
        defaults = self._defaults(text.language)
        self._trusted.update(_risks(Recipe(text.language, "", defaults)))
        flags = (flagline.parse(text.language, line) or {}) | {"force": False}
        source = clean_source(text.whole[text.body_start :])
        recipe = Recipe(text.language, source, defaults.merged(flags, "--{}"), text.first_line)
        self._vet(recipe)
        return recipe

    def new_build(self, recipe: Recipe) -> Build:
        return Build(recipe.folder, Silent(), is_draft=True, vet=self._vet)

    def _vet(self, recipe: Recipe) -> None:
        if recipe.options.pgo or not self._trusted.issuperset(_risks(recipe)):
            raise UntrustedError


def with_other_cells(build: Build, recipe: Recipe, cell_id: str | None = None) -> Recipe:
    run = Run(recipe, cell_id, is_in_notebook=recipe.language == "cpp")
    return take(build, current.resolve(run, may_load=False).recipe, run, current.definitions).recipe


def _risks(recipe: Recipe) -> Iterator[tuple[str, str]]:
    """What would run anything but the usual compiler."""
    options = recipe.options
    if recipe.language == "cython":
        yield from (("expression", line) for line in _EVALUATED_BY_CYTHON.findall(recipe.source))
        with contextlib.suppress(JitError):  # the build reports it
            options = directives.applied(options, recipe.source)
    flags = *options.compile_args, *options.link_args
    yield from (("flag", flag) for flag in flags if not _PLAIN_FLAG.fullmatch(flag))
    yield from (("cmake", project) for project in options.cmake)
    yield from (("package", name) for name in options.pkg)
    if options.compiler and options.compiler not in ("gcc", "clang", "zig"):
        yield "compiler", options.compiler
