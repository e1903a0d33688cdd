"""Builds a C++ cell: as a program, as a module of its own making, or with our glue."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..builder import flags, steps
from ..builder.cache import Entry
from ..builder.diagnostics import CELL
from ..builder.flags import Flags
from ..builder.steps import OBJECT, Unit
from ..builder.versions import package_folder
from ..builder.workspace import Workspace
from ..errors import CompileError, OptionError
from ..runtime import support
from ..runtime.loader import LIBRARY
from ..runtime.program import EXECUTABLE
from . import lexical, listing, state, syntax
from .declarations import Cell
from .gluing import Gluing
from .model import Function, python_name
from .request import EXPORTED, Request
from .skeleton import own_module_halves, without_binding_library
from .units import Units

_OWN_MODULE = re.compile(r"\b(NB|PYBIND11)_MODULE\s*\(\s*(\w+)")


def make_binary(request: Request, space: Workspace) -> None:
    maker = _Maker(request, space)
    with _hinting(maker.cell):
        if maker.is_program():
            maker.program()
        elif own := maker.own_module():
            maker.link_own_module(own)
        else:
            maker.bound_module()


def make_listing(request: Request, space: Workspace) -> None:
    maker = _Maker(request, space)
    run = functools.partial(listing.compile_to_listing, space)
    if maker.is_program():
        run(maker.units.program(maker.source))
    elif own := maker.own_module():
        run(own)
    else:
        gluing = Gluing(request, space, maker.units, maker.cell)
        if halves := gluing.halves():
            with contextlib.suppress(CompileError):
                run(halves[0])
                return
        gluing.compile_whole(run)  # inline functions and methods exist only where they are used


class _Maker:
    def __init__(self, request: Request, space: Workspace) -> None:
        self.request, self.space = request, space
        self.project, self.options = request.project, request.project.options
        self.source = self.project.recipe.numbered_source
        self.cell = Cell(self.source)
        self.units = Units(request, space)
        space.meta["libraries"] = {"openmp": self.units.openmp, "eigen": self.units.eigen}
        self.object = space.file("cell.o")
        self.extras: list[Entry] = []

    def is_program(self) -> bool:
        if self.options.bind or self.cell.main is None:
            return False
        if not (marker := self.cell.main[1]):
            return True
        text = syntax.edited(self.cell.source, self.cell.markers)
        unit = self.units.program(f"{text}\n#ifdef {marker}\nJIT_HAS_MAIN\n#endif\n")
        output = self.space.file("preprocessed.ii")
        steps.compile_unit(self.space, replace(unit, silent=True), output, "-E")
        with open(output, "rb") as file:
            return b"\nJIT_HAS_MAIN" in file.read()

    def program(self) -> None:
        objects = self.compile(self.units.program(self.source), program=True)
        link = self.units.link_flags(program=True)
        steps.link(self.space, self.project.compiler, objects, link, self.space.output(EXECUTABLE))
        functions = (item for item in self.cell.root.walk() if isinstance(item, Function))
        self.space.meta |= {"kind": "program", "functions": any(f.public for f in functions)}

    def own_module(self) -> Unit | None:
        found = _OWN_MODULE.search(lexical.code_only(self.source))
        if found is None:
            return None
        library = "nanobind" if found[1] == "NB" else "pybind11"
        self.space.meta |= {"kind": library, "module": found[2]}
        return self.units.own_module(self.source, library)

    def link_own_module(self, whole: Unit) -> None:
        if texts := own_module_halves(self.cell):
            body, block = (self.units.own_module(text, self.space.meta["kind"]) for text in texts)
            if plain := without_binding_library(texts[0]):
                body = self.units.body(plain)
            block = replace(block, stage="Compiling the module", sources={}, silent=True)
            with contextlib.suppress(CompileError):  # a build of the whole gives the verdict
                self._link_halves(body, block)
                return
        self.link_module(self.compile(whole))

    def bound_module(self) -> None:
        if re.search(r"(98|03|0x|11|1y|14)$", self.options.std or ""):
            raise OptionError("bound cells need --std c++17 or later; a program may use any")
        gluing = Gluing(self.request, self.space, self.units, self.cell)
        if not self._link_apart(gluing):
            self._beside(lambda: gluing.compile_whole(self._compile))
            self.link_module([self.object])
        for name, text in zip(EXPORTED, gluing.readable(), strict=True):
            Path(self.space.output(name)).write_text(text, encoding="utf-8")
        variables = [python_name(name) for _, name, _ in state.variables(self.cell)]
        variables += re.findall(r"\b(?:rand|[dl]rand48)(?=\s*\()", lexical.code_only(self.source))[
            :1
        ]
        self.space.meta |= gluing.meta | {"kind": "bound", "module": "cell", "state": variables}

    def _link_apart(self, gluing: Gluing) -> bool:
        """Any failure here leaves the verdict to a build of the whole."""
        halves = gluing.halves()
        if halves is None:
            return False
        try:
            self._link_halves(*halves)
        except CompileError as error:
            if gluing.is_final(error):
                raise
            return False
        return True

    def _link_halves(self, body: Unit, glue: Unit) -> None:
        task = steps.object_task(glue, self.options.force)
        cached: list[Entry] = []
        self._beside(lambda: self._compile(body), lambda: cached.append(self.space.need(task)))
        self.link_module([self.object, cached[0].file(OBJECT)])  # the first inline copy wins

    def compile(self, unit: Unit, program: bool = False) -> list[str]:
        self._beside(lambda: self._compile(unit), program=program)
        return [self.object, *(entry.file(OBJECT) for entry in self.extras if program)]

    def link_module(self, objects: Sequence[str]) -> None:
        compiler = self.project.compiler
        objects = [*objects, *(entry.file(OBJECT) for entry in self.extras)]
        link = [
            *flags.shared_library(),
            *support.link_flags(compiler),
            *self.units.link_flags(False),
        ]
        steps.link(self.space, compiler, objects, link, self.space.output(LIBRARY))

    def _compile(self, unit: Unit) -> None:
        steps.compile_unit(self.space, unit, self.object)

    def _beside(self, *jobs: Callable[[], object], program: bool = False) -> None:
        """Run the jobs together with those for extra sources, and for what loading will need."""
        build, units = self.space.build, self.units
        defaults = units.program_defaults if program else units.module_defaults
        extras = self.project.source_objects(self.space, self.options.src, defaults, units.common)
        if units.own_backend and not program and self.space.meta.get("kind") != "pybind11":
            extras.append(functools.partial(build.get, steps.object_task(self._backend())))
        needs = [] if program else support.missing(self.project.compiler, self.source)
        build.monitor.plan(len(jobs) + len(extras) + 1)
        results = build.monitor.parallel(
            *jobs, *extras, *(functools.partial(build.get, t) for t in needs)
        )
        self.extras = [
            self.space.use(e) for e in results[len(jobs) :][: len(extras)] if isinstance(e, Entry)
        ]

    def _backend(self) -> Unit:
        folder = package_folder("nanobind")
        code = (
            "-O2",
            "-fPIC",
            "-std=c++17",
            "-fvisibility=hidden",
            "-fno-strict-aliasing",
            "-w",
            "-g0",
        )
        own = Flags(code, ("NDEBUG",), system_dirs=(f"{folder}/ext/robin_map/include",))
        path = os.path.join(folder, "src", "nb_combined.cpp")
        chosen = own + self.units.nanobind()
        return Unit(self.project.compiler, chosen, "Compiling nanobind", path=path, local=False)


@contextlib.contextmanager
def _hinting(cell: Cell) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        lines = (found.line for found in error.diagnostics[:1] if found.file == CELL)
        for line in cell.statement_lines.intersection(lines):
            error.advise(
                f"Line {line} is a statement outside any function. In C++, statements go in a "
                "function that Python then calls, or in int main() { ... }."
            )
        raise
