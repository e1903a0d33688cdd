"""Builds a C++ cell: with our glue, as a program, or as a module of its own making."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from .. import support
from ..builder import compiling, cuda, flags, linking
from ..builder.build import Workspace
from ..builder.compiling import OBJECT
from ..builder.unit import Unit
from ..errors import CompileError, OptionError
from ..pieces import Checked, Choice, Node
from ..product import EXECUTABLE, LIBRARY, Built, GlueSources, Row
from ..project import Project
from . import library_headers, mistakes, reading, tiers
from .annotation import verdicts
from .annotation.listing import Listing
from .bound import BoundCell
from .reader.requests import Instance, Outline
from .setup import refuse_state, units_for
from .units import Units


def make_binary(project: Project, instance: Instance | None, space: Workspace) -> Built:
    units, outline = _outlined(project, instance, space)
    try:
        return _made(project, units, outline, instance, space)
    except CompileError as error:
        is_in_std = functools.partial(tiers.is_in_std, units, space)
        raise mistakes.explain(
            error, project.recipe, outline.kind == "program", is_in_std
        ) from None


def _made(
    project: Project, units: Units, outline: Outline, instance: Instance | None, space: Workspace
) -> Built:
    if outline.kind == "bound":
        if re.search(r"(98|03|0x|11|1y|14)$", project.options.std or ""):
            raise OptionError("bound cells need --std c++17 or later; a program may use any")
        bound = _with_headers(units, space, reports=True)
        cell, extras = _beside(
            project,
            bound,
            space,
            lambda: BoundCell.compiled(bound, instance, space),
            [units.support("glue/support.cpp")],
        )
        if not cell.reading.has_main or project.options.bind or instance:
            return cell.linked(
                lambda objects: _link_module(cell.units, space, [*objects, *extras], bound=True)
            )
        outline = replace(outline, kind="program")  # it took the headers to find main()
    if outline.kind == "program":
        return _program(project, units, outline, space)
    return _own_module(project, units, outline, space)


def make_listing(project: Project, space: Workspace) -> list[Row]:
    def listed(switches: frozenset[str]) -> Listing:
        options = project.options.merged(dict.fromkeys(switches, True))
        return _listing(replace(project, recipe=replace(project.recipe, options=options)), space)

    return verdicts.rows(project.options, listed)


def _listing(project: Project, space: Workspace) -> Listing:
    units, outline = _outlined(project, None, space)
    if units.compiler.family == "nvcc":
        raise OptionError("-a does not work with CUDA cells")
    if outline.kind == "bound":  # inline functions and methods exist only where they are used
        return BoundCell.listed(_with_headers(units, space, reports=True), space)
    if outline.kind == "program":
        units = _with_headers(units, space, reports=False)
        unit = units.program(reading.checked_program(units, space))
    else:
        unit = units.own_module(outline.kind)
    return Listing.of(space, unit, reading.read(units, space, loops=True)[1].loops)


def make_dtypes(
    project: Project, glue: GlueSources, types: tuple[str, ...], space: Workspace
) -> list[str]:
    units = units_for(project, space).with_prelude("everything")  # which has std::complex
    return reading.dtypes(units, space, glue.text, types)


def make_choice(
    project: Project,
    nodes: tuple[Node, ...],
    named: frozenset[int],
    optional: frozenset[int],
    retired: frozenset[str],
    space: Workspace,
) -> Choice:
    """A program, or a cell with its own module, is a file of its own."""
    units, outline = _outlined(project, None, space, [node.piece.body for node in nodes])
    if outline.kind != "bound":
        return Choice()
    return reading.choice(units, space, nodes, named, optional, retired)


def _outlined(
    project: Project, instance: Instance | None, space: Workspace, offered: Sequence[str] = ()
) -> tuple[Units, Outline]:
    units = units_for(project, space, offered)
    outline = reading.outline(units, space)
    if project.wants_cuda or outline.has_kernel:
        # Clang cannot read kernels well enough to choose a prelude.
        nvcc = cuda.find_nvcc(space.build, units.host)
        units = replace(units.with_prelude("everything"), compiler=nvcc)
    is_program = outline.has_main and not (project.options.bind or instance)
    return units, replace(outline, kind="program") if is_program else outline


def _with_headers(units: Units, space: Workspace, reports: bool) -> Units:
    reports = reports and units.compiler.family != "nvcc"
    chosen = library_headers.flags(space, units.host, units.checks, reports)
    return replace(units, library_headers=chosen)


def _program(project: Project, units: Units, outline: Outline, space: Workspace) -> Built:
    units = _with_headers(units, space, reports=False)
    output, defaults = space.file("cell.o"), units.program_defaults
    sources = project.source_tasks(space, defaults, units.library_headers + units.libraries)
    sources.append(compiling.object_task(units.support("program.cpp")))
    words = [*units.flags(defaults).link, *support.wrap_flags(units.host, ["main"])]
    words += flags.sanitizer_runtime(units.host) if project.options.debug else []
    space.monitor.plan(len(sources) + 2)

    def compile_cell() -> None:
        checked = reading.checked_program(units, space)
        try:
            compiling.compile_unit(space, units.program(checked), output)
        except CompileError:
            if not checked.text:
                raise
            # Errors must be about the text as it was written.
            compiling.compile_unit(space, units.program(Checked(is_partial=True)), output)

    _, entries = space.monitor.parallel(compile_cell, lambda: space.build.get_all(sources))
    objects = [output, *(space.use(entry).file(OBJECT) for entry in entries)]
    linking.link(space, units.host, objects, words, space.output(EXECUTABLE))
    return Built("program", has_functions=outline.has_functions)


def _own_module(project: Project, units: Units, outline: Outline, space: Workspace) -> Built:
    refuse_state(units.included)
    output, unit = space.file("cell.o"), units.own_module(outline.kind)
    backend = (
        [units.nanobind_source()]
        if outline.kind == "nanobind" and units.needs_nanobind_source
        else []
    )
    with_library = replace(units, libraries=units.libraries + units.binding_library(outline.kind))
    _, extras = _beside(
        project, with_library, space, lambda: compiling.compile_unit(space, unit, output), backend
    )
    _link_module(units, space, [output, *extras], bound=False)
    return Built(
        outline.kind,
        outline.module,
        openmp=units.openmp,
        eigen=units.eigen,
        cuda=units.compiler.family == "nvcc",
        included=units.included,
    )


def _beside[T](
    project: Project, units: Units, space: Workspace, work: Callable[[], T], ours: Sequence[Unit]
) -> tuple[T, list[str]]:
    """Does the work while the other objects, and what loading will need, are compiled."""
    common = units.library_headers + units.libraries
    tasks = project.source_tasks(space, units.module_defaults, common)
    tasks += map(compiling.object_task, ours)
    tasks += support.openmp_guard(units.host)[0] if units.openmp else []
    needs = support.missing(units.host, project.recipe.source)
    space.monitor.plan(len(tasks) + 3)
    jobs = (functools.partial(space.build.get, task) for task in (*needs, *tasks))
    result, *entries = space.monitor.parallel(work, *jobs)
    return result, [space.use(entry).file(OBJECT) for entry in entries[len(needs) :]]


def _link_module(units: Units, space: Workspace, objects: Sequence[str], bound: bool) -> str:
    watched = support.watch_flags(units.host, units.recipe.options.debug) if bound else []
    words = [
        *flags.shared_library(redirectable=units.exports),
        *support.link_flags(units.host),
        *watched,
        *(support.openmp_guard(units.host)[1] if units.openmp else []),
        *units.flags([]).link,
    ]
    linking.link(space, units.host, objects, words, space.output(LIBRARY))
    return space.output(LIBRARY)
