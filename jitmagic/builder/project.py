"""What both front ends do with a recipe: key it, gather its flags, and link its parts."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..options import Options
from ..recipe import Recipe
from . import flags, libraries, steps
from .build import Build
from .cache import Entry
from .flags import Flags
from .toolchain import Compiler, Dialect, find_compiler
from .workspace import Workspace

_OPENMP = re.compile(r"#\s*pragma\s+omp\b|_Pragma\s*\(\s*\"omp|[<\"]omp\.h[>\"]")


@dataclass
class Project:
    build: Build
    recipe: Recipe
    compiler: Compiler
    cmake: list[Entry]

    @classmethod
    def of(cls, build: Build, recipe: Recipe, dialect: Dialect) -> Project:
        compiler = find_compiler(build, dialect, recipe.options.compiler)
        entries = []
        for argument in recipe.options.cmake:
            from .cmake import project_entry

            entries.append(project_entry(build, argument, recipe.options))
        return cls(build, recipe, compiler, entries)

    @property
    def options(self) -> Options:
        return self.recipe.options

    def key(self) -> dict[str, str]:
        key = self.recipe.key() | self.compiler.key() | libraries.packages_key(self.options.pkg)
        if not all(map(os.path.isabs, self.options.library_dir)):
            key["the working folder"] = self.build.folder  # the binary finds libraries by it
        return key | {entry.label: entry.path for entry in self.cmake}

    def library_flags(self, space: Workspace) -> Flags:
        found = [libraries.package_flags(space, name) for name in self.options.pkg]
        for entry in self.cmake:
            from .cmake import entry_flags

            found.append(entry_flags(entry))
        return sum(found, Flags())

    def wants_openmp(self, texts: Sequence[str], sources: Sequence[str]) -> bool:
        """Whether the cell, its extra sources or the local headers of either ask for threads."""
        if self.options.openmp is not None:
            return self.options.openmp
        pending, seen = [("", text) for text in texts], set()
        paths = list(sources)
        while pending or paths:
            if paths:
                path = os.path.normpath(os.path.join(self.build.folder, paths.pop()))
                if path not in seen and os.path.isfile(path):
                    seen.add(path)
                    with open(path, encoding="utf-8", errors="replace") as file:
                        pending.append((os.path.dirname(path), file.read()))
                continue
            folder, text = pending.pop()
            if _OPENMP.search(re.sub(r"//.*|/\*(?s:.*?)\*/", "", text)):
                return True
            for name in re.findall(r'#\s*include\s*"([^"]+)"', text):
                paths += [os.path.join(f, name) for f in (folder, *self.options.include)]
        return False

    def source_objects(
        self, space: Workspace, paths: Sequence[str], defaults: Sequence[str], common: Flags
    ) -> list[functools.partial[Entry]]:
        """A job for each extra source file. A .c file is C, whatever the cell is."""
        jobs = []
        for path in paths:
            dialect: Dialect = "c" if path.endswith(".c") else "c++"
            compiler = find_compiler(self.build, dialect, self.options.compiler)
            if dialect != self.compiler.dialect:
                space.depend_on(filter(os.path.isfile, compiler.command))
            own = flags.for_options(compiler, self.options, list(defaults), self.build.folder)
            task = steps.source_task(self.build, path, compiler, own + common, self.options.force)
            jobs.append(functools.partial(self.build.get, task))
        return jobs
