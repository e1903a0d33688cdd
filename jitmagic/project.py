"""What both front ends do with a recipe: key it, and gather its flags and its sources."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .builder import compiling, flags, libraries
from .builder.build import Build, Task, Workspace
from .builder.cache import Entry
from .builder.flags import Flags
from .builder.toolchain import Compiler, Dialect, find_compiler
from .options import Options
from .recipe import Recipe
lazy from .builder import cuda
lazy from .builder.cmake import entry_flags, project_entry

_OPENMP = re.compile(r"#\s*pragma\s+omp\b|_Pragma\s*\(\s*\"omp|[<\"]omp\.h[>\"]")


@dataclass(frozen=True)
class Project:
    build: Build
    recipe: Recipe
    compiler: Compiler
    cmake: list[Entry[Flags]]

    def __post_init__(self) -> None:
        self.build.vet(self.recipe)  # a .pxd file may have added options

    @classmethod
    def of(cls, build: Build, recipe: Recipe, dialect: Dialect) -> Project:
        build.vet(recipe)
        compiler = find_compiler(build, dialect, recipe.options.compiler)
        entries = []
        for argument in recipe.options.cmake:
            entries.append(project_entry(build, argument, recipe.options))
        return cls(build, recipe, compiler, entries)

    @property
    def options(self) -> Options:
        return self.recipe.options

    @property
    def wants_cuda(self) -> bool:
        return self.options.cuda or any(path.endswith(".cu") for path in self.options.src)

    def key(self) -> dict[str, str]:
        key = self.recipe.key() | self.compiler.key() | libraries.packages_key(self.options.pkg)
        folder, given = self.build.folder, (*self.options.compile_args, *self.options.link_args)
        outer = [flags.inherited(name, folder) for name in ("CFLAGS", "CXXFLAGS", "LDFLAGS")]
        key["the flags, with those in @files"] = repr([flags.expanded(given, folder), *outer])
        if not all(map(os.path.isabs, self.options.library_dir)):
            key["the working folder"] = self.build.folder  # the binary finds libraries by it
        return key | {entry.label: entry.path for entry in self.cmake}

    def library_flags(self, space: Workspace) -> Flags:
        found = [libraries.package_flags(space, name) for name in self.options.pkg]
        for entry in self.cmake:
            found.append(entry_flags(entry))
        if self.wants_cuda:  # a Cython cell is not itself built by nvcc
            nvcc = cuda.find_nvcc(self.build, self.compiler)
            found.append(Flags(link=cuda.for_nvcc(nvcc, Flags()).link))
        return sum(found, Flags())

    def with_local_headers(self, texts: Iterable[str], paths: Iterable[str] = ()) -> list[str]:
        """The texts, then those of the files, and of what any of them includes from our folders."""
        found, pending, seen = [], [("", text) for text in texts], set()
        paths = list(paths)
        while pending or paths:
            if paths:
                path = os.path.normpath(os.path.join(self.build.folder, paths.pop()))
                if path not in seen and os.path.isfile(path):
                    seen.add(path)
                    with open(path, encoding="utf-8", errors="replace") as file:
                        pending.append((os.path.dirname(path), file.read()))
                continue
            folder, text = pending.pop()
            found.append(text)
            for name in re.findall(r'#\s*include\s*"([^"]+)"', text):
                paths += [os.path.join(f, name) for f in (folder, *self.options.include)]
        return found

    def wants_openmp(self, texts: Sequence[str]) -> bool:
        """Whether these texts or the extra sources ask for threads. Flags precede any parse."""
        if self.options.openmp is not None:
            return self.options.openmp
        texts = [*texts, *self.with_local_headers((), self.options.src)]
        mentions = (text for text in texts if _OPENMP.search(text))
        return any(_OPENMP.search(re.sub(r"//.*|/\*(?s:.*?)\*/", "", text)) for text in mentions)

    def source_tasks(
        self, space: Workspace, defaults: Sequence[str], common: Flags
    ) -> list[Task[None]]:
        """One for each extra source. A .c file is C and a .cu file CUDA, whatever the cell is."""
        tasks = []
        for path in self.options.src:
            dialect: Dialect = "c" if path.endswith(".c") else "c++"
            compiler = find_compiler(self.build, dialect, self.options.compiler)
            if dialect != self.compiler.dialect:
                space.depend_on(filter(os.path.isfile, compiler.command))
            own = (
                flags.for_options(compiler, self.options, list(defaults), self.build.folder)
                + common
            )
            if path.endswith(".cu"):
                compiler = cuda.find_nvcc(self.build, compiler)
                own = cuda.for_nvcc(compiler, own)
            tasks.append(compiling.source_task(self.build, path, compiler, own, self.options.force))
        return tasks
