"""Builds a Cython cell."""

import functools
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import support
from ..builder import compiling, flags, linking
from ..builder.build import Task, Workspace
from ..builder.compiling import OBJECT
from ..builder.flags import Flags
from ..builder.toolchain import find_compiler, python_includes
from ..builder.unit import Unit
from ..builder.versions import numpy_include
from ..diagnostic import CELL, Diagnostic
from ..errors import CompileError, compile_error
from ..product import LIBRARY, Built, IncludedCell
from ..project import Project
from ..runtime.system import HOST
from . import directives, guarding, helpers, mistakes, pgo, setup_code, shared, state, ufuncs
from .names import SHARED_MODULE
from .translate import Translation, translate
lazy from ..cpp.setup import refuse_state, units_for
lazy from ..cpp.units import as_header

_PRELUDE = os.path.join(os.path.dirname(__file__), "prelude.h")
_GENERATED = "<generated C>"
# All of Cython's output includes <omp.h> where OpenMP is on, which does not ask for it.
_DIRECTIVES = re.compile(r"(?<!#ifdef _OPENMP\n)#\s*(?:include|pragma omp)\b.*")
# These change the layout of what the shared module holds. With that module, Cython also leaves out
# what a cast such as <double[:n]> needs.
_NEEDS_OWN_SUPPORT = re.compile(
    r"CYTHON_[A-Z]|Py_LIMITED_API|subinterpreters_compatible|<[\w. ]+\[\s*:[^<>\n]*\]\s*>"
)


def make_binary(project: Project, space: Workspace, beside: Sequence[Task[Any]]) -> Built:
    """The tasks `beside` need Cython too, and get it while the C compiler runs."""
    build = space.build

    def make() -> Built:
        maker = _Maker(project, space)
        built: Built = build.monitor.parallel(
            maker.make,
            *(functools.partial(build.get, t) for t in beside),
            maker.translation.prepare_next,
        )[0]
        return built

    needs = [
        functools.partial(build.get, t)
        for t in support.missing(project.compiler, project.recipe.source)
    ]
    build.monitor.plan(3)
    if project.options.pgo:
        build.monitor.parallel(*needs)
        needs = []
    try:
        built: Built = build.monitor.parallel(make, *needs)[0]
    except CompileError as error:
        raise mistakes.explain(error, project.recipe) from None
    return built


def translated(
    project: Project, space: Workspace, may_share: bool, annotate: str = ""
) -> tuple[Project, Translation, bool]:
    """Translating finds the .pxd files, whose `# distutils:` lines may call for another pass."""
    options, done = project.options, set[str]()
    while True:
        settings = repr(options) + project.recipe.source + os.environ.get("CFLAGS", "")
        use_shared = may_share and not _NEEDS_OWN_SUPPORT.search(settings)
        made = translate(space, replace(project.recipe, options=options), use_shared, annotate)
        before = options
        for path in [path for path in made.files if path not in done]:
            done.add(path)
            text = Path(space.build.folder, path).read_text(encoding="utf-8-sig", errors="replace")
            options = directives.applied(options, text)
            headers = re.findall(r"""extern\s+from\s+["']([^"'<]+)""", text)
            if any(Path(space.build.folder, path).parent.joinpath(h).exists() for h in headers):
                options = replace(options, include=(*options.include, os.path.dirname(path) or "."))
        if options.cplus == before.cplus and not (
            use_shared and _NEEDS_OWN_SUPPORT.search(repr(options))
        ):
            break
    made.check()
    project = replace(project, recipe=replace(project.recipe, options=options))
    if options.cplus and project.compiler.dialect == "c":
        project = replace(project, compiler=find_compiler(space.build, "c++", options.compiler))
        space.depend_on(filter(os.path.isfile, project.compiler.command))
    return project, made, use_shared


class _Maker:
    def __init__(self, project: Project, space: Workspace) -> None:
        self.space = space
        options = project.options
        may_share = not (options.debug or options.profile) and (
            SHARED_MODULE in sys.modules or space.build.optional(shared.task(project.compiler))
        )
        self.project, self.translation, self.shares = translated(project, space, bool(may_share))
        for diagnostic in self.translation.diagnostics:
            if diagnostic.source:
                space.show(diagnostic)
        code = helpers.imported(self.translation.code) if self.shares else self.translation.code
        self.code = (
            guarding.guarded(ufuncs.with_contiguous_loops(code)) + self.translation.releasing
        )
        self.options = self.project.options
        self.common = self.project.library_flags(space)
        self.openmp = self.project.wants_openmp(
            self.project.with_local_headers(_DIRECTIVES.findall(self.code))
        )
        if self.openmp:
            self.common += flags.openmp(self.project.compiler)
        self.included: tuple[IncludedCell, ...] = ()
        if project.recipe.cells:
            self.included = units_for(self.project, space).included
            refuse_state(self.included)

    def make(self) -> Built:
        module, extra = self.translation.module, Flags()
        if self.options.pgo:
            extra = pgo.train(self.space, self.project, module, self.shares, self._build)
        self._build(extra, self.space.output(LIBRARY))
        return Built(
            "cython",
            module,
            included=self.included,
            state=tuple(state.variables(self.project.recipe.source, self.code, module)),
            openmp=self.openmp,
            shares_support=self.shares,
            options=self.options,
            found_folders=tuple(dict.fromkeys(self.translation.found_folders)),
        )

    def _build(self, extra: Flags, output: str) -> None:
        project, space = self.project, self.space
        compiler = project.compiler
        # As under Python's own flags, signed overflow wraps.
        defaults = ["-fwrapv", *flags.hidden_symbols(compiler)]
        checks = flags.access_checks(compiler) if self.options.debug and HOST.wraps else []
        chosen = flags.for_options(compiler, self.options, defaults, space.build.folder)
        chosen += Flags(code=tuple(checks))
        chosen = self._ours() + chosen + self.common + extra
        guard, wrapping = support.openmp_guard(compiler) if self.openmp else ([], [])
        watcher, watching = support.allocation_guard(compiler, self.options.debug)
        tasks = [*project.source_tasks(space, defaults, self.common), *guard, *watcher]
        extras = [functools.partial(space.build.get, task) for task in tasks]
        compile_cell = functools.partial(self._compile, chosen.without_link(), extra == Flags())
        entries = space.build.monitor.parallel(compile_cell, *extras)[1:]
        objects = [
            space.file("cell.o"),
            *(space.use(entry).file(OBJECT) for entry in entries if entry),
        ]
        if any(not path.endswith(".c") for path in self.options.src):
            compiler = find_compiler(space.build, "c++", self.options.compiler)
        link = [
            *flags.shared_library(),
            *support.link_flags(compiler),
            *wrapping,
            *watching,
            *chosen.link,
            "-lm",
        ]
        linking.link(space, compiler, objects, link, output)

    def _ours(self) -> Flags:
        defines = (
            [] if self.options.debug or "-UNDEBUG" in self.options.compile_args else ["NDEBUG"]
        )
        defines.append("CYTHON_COMPRESS_STRINGS=0")
        if self.options.profile:
            defines += ["CYTHON_TRACE=1", "CYTHON_TRACE_NOGIL=1"]
        prints = re.search(r"printf|puts|putchar|\bc(out|err)\b", self.project.recipe.source)
        if prints and "#pragma omp" in self.code and HOST.wraps:
            defines.append("PyEval_RestoreThread=jitmagic_restore_thread")
        return Flags(
            defines=tuple(defines),
            system_dirs=(*python_includes(), numpy_include(), support.NATIVE),
        )

    def _compile(self, chosen: Flags, with_prelude: bool) -> None:
        recipe = self.project.recipe
        unit = Unit(
            self.project.compiler,
            chosen,
            "Compiling the cell",
            f'#line 1 "{_GENERATED}"\n{setup_code.unoptimised(self.code, self.project.compiler)}',
            prelude=_PRELUDE if with_prelude else "",
            sources={CELL: recipe.numbered_source},
            reword=self._reworded,
        )
        if self.included:
            sources = {**unit.sources, **{cell.file: cell.source for cell in self.included}}
            headers = {cell.file: as_header(cell) for cell in self.included}
            headers |= {part.file: part.text for part in self.project.recipe.all_taken()}
            unit = replace(unit, sources=sources, headers=headers)
        try:
            compiling.compile_unit(self.space, unit, self.space.file("cell.o"))
        except CompileError as error:
            raise compile_error([self._placed(found) for found in error.diagnostics]) from None

    def _placed(self, error: Diagnostic) -> Diagnostic:
        """A missing header belongs to the line that names it. Generated lines mean nothing."""
        if error.file != _GENERATED:
            return error
        found = re.match(r"(.+): No such file|'(.+)' file not found", error.message)
        header = found[1] or found[2] if found else ""
        if header and (placed := self._where(rf"[<\"']{re.escape(header)}", error)):
            return placed
        if header and "." not in header and self.project.compiler.dialect == "c":
            needed = Diagnostic("error", "this cell uses C++; add --cplus to its first line")
            return self._where(r"\blibcpp\b", needed) or needed
        return Diagnostic("error", f"in the generated C: {error.message}")

    def _where(self, pattern: str, diagnostic: Diagnostic) -> Diagnostic | None:
        for number, line in enumerate(self.project.recipe.numbered_source.split("\n"), 1):
            if re.search(pattern, line):
                return Diagnostic(
                    diagnostic.severity, diagnostic.message, CELL, number, source=line
                )
        return None

    def _reworded(self, diagnostic: Diagnostic) -> Diagnostic:
        """The C has the cell's lines, but other columns and names. Verbatim C has no lines."""
        text = re.sub(r"^#(warning|error) | \[-W.*", "", diagnostic.message)
        if placed := self._where(rf"#\s*(warning|error)\s+{re.escape(text)}", diagnostic):
            return placed
        if diagnostic.file != CELL:
            return diagnostic
        message = re.sub(r"__pyx_[vf]_(\d+_\w+?[0-9a-f]{12}_)?", "", diagnostic.message)
        is_cythons = "__pyx" in message.lower() and diagnostic.severity != "error"
        source = "" if is_cythons else diagnostic.source
        return replace(diagnostic, message=message, column=0, source=source)
