"""Compiles a cell with its glue, and mends whatever failure is ours and not the user's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..builder import steps
from ..builder.diagnostics import Diagnostic, compile_error
from ..builder.steps import Unit
from ..builder.workspace import Workspace
from ..errors import CompileError
from . import clashes, syntax
from .declarations import Cell
from .glue.cells import Writer
from .glue.instances import bind_instance
from .glue.script import Failures, Script
from .request import Request
from .skeleton import skeleton
from .units import Units

_MAX_ATTEMPTS = 12


class Gluing:
    def __init__(self, request: Request, space: Workspace, units: Units, cell: Cell) -> None:
        self.request, self.space, self.units, self.cell = request, space, units, cell
        self.meta: dict[str, Any] = {}
        self._failures = Failures()
        self._known = dict(request.instance.known) if request.instance else {}
        for recipe in () if request.instance else units.included.recipes.values():
            included = space.build.get(Request.of(space.build, recipe).binary())
            self._known |= included.meta.get("types", {})

    def halves(self) -> tuple[Unit, Unit] | None:
        """The user's code and its glue as two units, if the cell is simple enough."""
        if self.request.instance or self.units.compiler.family == "nvcc":
            return None
        outline = skeleton(self.cell)
        if outline is None:
            return None
        glue = self._write()[1]
        return self.units.body(self.cell.source.decode()), self.units.glue_alone(outline, glue)

    def readable(self) -> tuple[str, str]:
        """The cell's text and its glue, as they last compiled."""
        script, glue = self._written
        return syntax.edited(self.cell.source, [*self.cell.markers, *script.friends]), glue

    def is_final(self, error: CompileError) -> bool:
        """Whether building the cell another way would end in the same error."""
        return bool(error.diagnostics[0].source) and not clashes.clashing(
            self.cell, error.diagnostics
        )

    def compile_whole(self, run: Callable[[Unit], object]) -> None:
        first_error: CompileError | None = None
        is_valid = False  # the user's code compiles with no glue
        for _ in range(_MAX_ATTEMPTS):
            script = self._write()[0]
            unit = self.units.whole(*self.readable())
            try:
                run(replace(unit, silent=self.request.instance is not None))
                return
            except CompileError as raised:
                error = raised
            names = clashes.hidden_types(self.cell)
            if not (is_valid or names or _is_plainly_the_users(error.diagnostics[0])):
                try:
                    self._check_alone()
                    is_valid = True
                except CompileError as raised:
                    error = raised
            if is_valid:
                # A class only loses the methods that fail, but a function has nothing to lose.
                is_function = self.request.instance and script.types.keys() == self._known.keys()
                if is_function or not script.blame(error.diagnostics):
                    raise _without_glue(error)
                continue
            error = _without_glue(error)
            first_error = first_error or error
            if not (names := names | clashes.clashing(self.cell, error.diagnostics)):
                # After a renaming that helped, what is left is the user's to see.
                helped = error.diagnostics[0].line != first_error.diagnostics[0].line
                raise error if helped else first_error
            self.cell = Cell(clashes.renamed(self.cell, names))
        raise _without_glue(error)

    def _check_alone(self) -> None:
        unit = self.units.whole(self.cell.source.decode(), "")
        unit = replace(unit, stage="Checking the cell", silent=True)
        steps.compile_unit(self.space, unit, self.space.file("check.o"), "-fsyntax-only")

    def _write(self) -> tuple[Script, str]:
        options = self.request.project.options
        script = Script(self._failures)
        cells = [*self.units.included.cells.values(), self.cell]
        writer = Writer(script, cells, bool(options.src or options.lib or options.cmake))
        writer.bind_known(self._known)
        if self.request.instance:
            bind_instance(writer, self.request.instance)
        else:
            writer.bind_cell()
        self.meta = {"types": script.types, "templates": writer.templates}
        macros = {*self.cell.macros, *(macro.partition("=")[0] for macro in options.define)}
        traits = writer.traits(options.nogil or self.units.openmp)
        self._written = script, script.render(traits, macros)
        return self._written


def _is_plainly_the_users(error: Diagnostic) -> bool:
    return bool(error.source) and all(note.source for note in error.notes)


def _without_glue(error: CompileError) -> CompileError:
    """A mistake in the cell makes the glue fail too, which tells the user nothing."""
    theirs = [found for found in error.diagnostics if found.source]
    return compile_error(theirs or [replace(error.diagnostics[0], line=0)])
