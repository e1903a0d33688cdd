"""Builds a cell that Python calls through our glue: read, plan, emit, compile, link."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import support
from ..builder import compiling, linking
from ..builder.build import Workspace
from ..builder.compiling import OBJECT
from ..builder.unit import Unit
from ..diagnostic import CELL, Diagnostic
from ..errors import CompileError, NoInstanceError, missing_symbols
from ..interface import Plan
from ..pieces import Checked
from ..product import Built, GlueSources
from ..runtime.loader import demangled
from . import data, gluing, prelude, reading
from .annotation.listing import Listing
from .gluing import Part
from .plan import make_plan
from .reader.requests import Instance, Reading
from .units import Units

_STARTS_A_THREAD = ("pthread_create", "thrd_create", "_M_start_thread", "_ZN3tbb6detail2r1")
_HIDDEN_STATE = ("rand", "drand48", "lrand48")
_UNDEFINED = Diagnostic("error", "no library of the cell defines it; add its own with -l or --pkg")

Run = Callable[[Unit, Reading], object]


@dataclass(frozen=True)
class BoundCell:
    space: Workspace
    units: Units
    reading: Reading
    plan: Plan
    own: Part
    shared: Part
    objects: list[str]

    @classmethod
    def compiled(cls, units: Units, instance: Instance | None, space: Workspace) -> BoundCell:
        def run(unit: Unit, found: Reading) -> None:
            unit = replace(unit, silent=instance is not None)
            compiling.compile_unit(space, unit, space.file("cell.o"))

        return cls._made(units, instance, space, run, listing=False)

    @classmethod
    def listed(cls, units: Units, space: Workspace) -> Listing:
        made: list[Listing] = []

        def run(unit: Unit, found: Reading) -> None:
            made.append(Listing.of(space, unit, found.loops))

        cls._made(units, None, space, run, listing=True)
        return made[-1]

    @classmethod
    def _made(
        cls, units: Units, instance: Instance | None, space: Workspace, run: Run, listing: bool
    ) -> BoundCell:
        units = units.with_prelude(instance.tier) if instance else units
        units, found = reading.read(units, space, instance, loops=listing)
        _check(instance, found)
        is_shared = bool(found.interface.statics or found.interface.polymorphic)
        units = replace(units, exports=units.shares and is_shared)
        plan, glue = make_plan(found.interface, units.tier == "eigen")
        objects = [space.file("cell.o"), ""]

        def run_shared(unit: Unit) -> None:
            task = compiling.object_task(unit, units.recipe.options.force and not instance)
            objects[1] = space.need(task).file(OBJECT)

        unit_with = functools.partial(units.bound, found.linkable, found.checked)
        own = Part(glue, False, unit_with, lambda unit: run(unit, found))
        shared = Part(glue, True, units.shared_glue, run_shared)
        if found.errors:  # the cell is most likely wrong, and its glue would only add echoes
            with _hinting(found):
                own.run(units.bound(found.linkable, Checked(), ""))
        emitted = own.emitted
        jobs = [shared.compile] if shared.emitted.slots and not listing else []
        error, *_ = space.monitor.parallel(lambda: own.attempt(emitted), *jobs)
        if error and not prelude.is_last(units.tier):
            # Clang instantiates no template's body, and so cannot tell which headers those need.
            return cls._made(replace(units, tier="everything"), instance, space, run, listing)
        if error and found.checked.text and own.attempt(replace(emitted, text="")):
            # Errors must be about the text as it was written.
            own.unit_with = functools.partial(units.bound, found.linkable, Checked(is_partial=True))
            error = own.attempt(emitted)
        if error:
            own.leave_out(emitted, error)
            own.compile()
        return cls(space, units, found, plan, own, shared, objects)

    def linked(self, link: Callable[[Sequence[str]], str]) -> Built:
        objects = list(filter(None, self.objects))
        library = link(objects)
        if self.reading.reaches_outside and (missing := self._unresolved(library)):
            self.own.run(self.own.unit_with(""))
            if needed := self._unresolved(link(objects)):
                raise missing_symbols(demangled("\n".join(sorted(needed))).split("\n"))
            # A header may declare more than its library has.
            slots = enumerate(self.own.glue.slots)
            self.own.failures |= {n: _UNDEFINED for n, slot in slots if slot.symbol in missing}
            self.own.weak = missing
            self.own.compile()
            link(objects)
        return self._built(library)

    def _unresolved(self, library: str) -> set[str]:
        return {
            name for name in linking.unresolved(self.space, library) if not support.provides(name)
        }

    def _built(self, library: str) -> Built:
        failures = self.own.failures | self.shared.failures
        for bound in self.plan.bindings:  # an instance of a function has nothing else to offer
            if not bound.name.path and (
                failed := failures.keys() & {bound.callee, bound.thunks[0]}
            ):
                raise gluing.as_error(failures[min(failed)])
        parts = [emitted for emitted in (self.own.emitted, self.shared.emitted) if emitted.slots]
        plan = replace(
            self.plan,
            tables={emitted.table: emitted.slots for emitted in parts},
            failures={
                n: f.message if f is _UNDEFINED else gluing.reason(f) for n, f in failures.items()
            },
            data=data.regions(self.space, library, self.plan.interface, self.units.has_libraries),
        )
        linked = Path(library).read_bytes()
        # An object file names, as plain text, each symbol that it needs.
        code, units = Path(self.objects[0]).read_bytes(), self.units
        # Code that we do not see may call back from a thread, which would wait for the GIL.
        calls_back = any(form in ("function", "callable") for form, _ in plan.conversions)
        calls_back |= any(found.overridable for found in plan.interface.classes)
        hidden = [name for name in _HIDDEN_STATE if f"\0{name}\0".encode() in code]
        return Built(
            "bound",
            plan=plan,
            openmp=units.openmp,
            eigen=units.eigen,
            cuda=units.compiler.family == "nvcc",
            threads=(calls_back and units.has_libraries)
            or any(name.encode() in linked for name in _STARTS_A_THREAD),
            state=(*plan.interface.state, *hidden),
            included=units.included,
            pieces=() if units.compiler.family == "nvcc" else self.reading.pieces,
            glue=GlueSources(
                units.tier,
                self.reading.renamed,
                units.opening,
                self.reading.text,
                self.own.emitted.text,
                self.shared.emitted.text,
            ),
        )


def _check(instance: Instance | None, found: Reading) -> None:
    if found.refusal:
        raise NoInstanceError(found.refusal)
    if found.needed_state:
        subject = instance.template.name.path if instance else "this cell"
        raise CompileError(
            f"{subject} would get a second copy of the variable '{found.needed_state}', which "
            "cannot be shared. If that is static in a header, or its type has no name, declare it "
            "inline with a named type."
        )


@contextlib.contextmanager
def _hinting(found: Reading) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        first = error.diagnostics[0]
        is_a_body = first.source[first.word[0] :].startswith("{")
        if (first.file, first.line) == (CELL, found.stray_statement) and not is_a_body:
            error.advise(
                f"Line {first.line} is a statement outside any function. In C++, statements go in "
                "a function that Python then calls, or in int main() { ... }."
            )
        raise
