"""Asks the builder for a C++ cell. A cache hit ends here, without the parser."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..builder.build import Build, Task
from ..builder.project import Project
from ..builder.toolchain import Compiler
from ..builder.versions import package_key
from ..builder.workspace import Workspace
from ..recipe import Recipe
from . import lexical

LISTING = "listing.json"
EXPORTED = ("text.cpp", "glue.cpp")  # the cell and its glue as they compiled, kept in its entry


@dataclass(frozen=True)
class Instance:
    """One instance of a template in a cell."""

    path: str
    overload: int = 0
    explicit: tuple[str, ...] = ()
    # Each argument's type: empty for the declared one, and None for an argument left out.
    arguments: tuple[str | None, ...] = ()
    whole: bool = False  # nothing is deduced, so it takes what the template takes
    known: Mapping[str, str] = field(default_factory=dict)  # classes and enums already bound


@dataclass(frozen=True)
class Request:
    project: Project
    compiler: Compiler  # the project's, or nvcc
    instance: Instance | None = None

    @classmethod
    def of(cls, build: Build, recipe: Recipe, instance: Instance | None = None) -> Request:
        project = Project.of(build, recipe, "c++")
        compiler = project.compiler
        if recipe.options.cuda or lexical.has_kernel(recipe.source):
            from ..builder.cuda import find_nvcc

            compiler = find_nvcc(build, compiler)
        return cls(project, compiler, instance)

    def binary(self) -> Task:
        def make(space: Workspace) -> None:
            from .make import make_binary

            make_binary(self, space)

        label = "template instance" if self.instance else "C++ cell"
        forced = self.project.options.force and not self.instance
        return Task(label, self._subject(), self._key(), make, forced)

    def listing(self) -> Task:
        def make(space: Workspace) -> None:
            from .make import make_listing

            make_listing(self, space)

        return Task("C++ listing", self._subject(), self._key(), make)

    def _subject(self) -> str:
        return self.project.recipe.source + (repr(self.instance) if self.instance else "")

    def _key(self) -> dict[str, str]:
        return self.project.key() | self.compiler.key() | package_key("nanobind")
