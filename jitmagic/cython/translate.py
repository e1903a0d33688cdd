"""Runs Cython's compiler in this process, where it stays warm."""

import contextlib
import functools
import gc
import io
import os
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from Cython import Utils
from Cython.Compiler import Errors, Main, Options, Pipeline, Scanning
from Cython.Compiler.StringEncoding import EncodedString
lazy from Cython.Build.SharedModule import generate_shared_module

from ..builder.build import Build, Workspace
from ..builder.messages import Sources
from ..diagnostic import CELL, Diagnostic
from ..errors import compile_error
from ..recipe import Recipe
from . import contexts, escapes, releasing, stopping
from .names import SHARED_MODULE, file_name, module_name

_MESSAGE = re.compile(
    r"(?:(?P<kind>warning|performance hint|note): |\nError compiling Cython file:\n.*?\^\n-{60}\n)"
    r"(?P<file>[^\n]*?):(?P<line>\d+):(?P<column>\d+): ?(?P<text>.*)",
    re.DOTALL,
)
_PATH_CACHES = (
    Utils.find_root_package_dir, Utils.check_package_dir, Utils.contains_init, Utils.path_exists,
    Utils.find_versioned_file, Main.search_include_directories, Main.search_module_in_dir,
)  # fmt: skip

_lock = threading.RLock()  # Cython keeps its state in module globals
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


@dataclass
class Translation:
    module: str
    path: str  # of the C file; an annotation is beside it
    files: list[str] = field(default_factory=list)  # the .pxd and .pxi files that were read
    found_folders: list[str] = field(default_factory=list)  # those of them that are on sys.path
    diagnostics: list[Diagnostic] = field(default_factory=list)
    releasing: str = ""  # C that lets the module be released, if that is safe
    prepare_next: Callable[[], None] = lambda: None

    def survey(self, tree: Any) -> Any:
        """A stage of Cython's pipeline."""
        if not escapes.may_escape(tree):
            own = [
                e
                for e in tree.scope.var_entries
                if e.is_cglobal and e.visibility == "private" and e.used
            ]
            self.releasing = releasing.code(
                [entry.cname for entry in own if entry.type.is_pyobject],
                [entry.cname for entry in own if entry.type.is_memoryviewslice],
            )
        return tree

    @property
    def code(self) -> str:
        return Path(self.path).read_text(encoding="utf-8", errors="replace")

    def check(self) -> None:
        if errors := [found for found in self.diagnostics if found.severity == "error"]:
            raise compile_error(errors)


def translate(
    space: Workspace, recipe: Recipe, use_shared: bool, annotate: str = ""
) -> Translation:
    options = recipe.options
    directives: dict[str, Any] = {}
    if options.debug:
        directives |= dict.fromkeys(
            ("boundscheck", "nonecheck", "overflowcheck", "initializedcheck"), True
        )
    if options.profile:
        directives |= dict.fromkeys(("profile", "linetrace", "binding"), True)
    name = module_name(recipe)
    made = Translation(name, space.file("translated.cpp" if options.cplus else "translated.c"))
    settings = Options.CompilationOptions(
        Options.default_options,
        output_file=made.path,
        include_path=[os.path.join(space.folder, path) for path in ("", *options.include)],
        cplus=options.cplus,
        language_level=int(options.language_level),
        compiler_directives=directives,
        emit_linenums=True,
        annotate=annotate,
        shared_utility_qualified_name=SHARED_MODULE if use_shared else None,
    )
    settings.configure_language_defaults("pyx")
    if contexts.cimports(recipe):
        made.prepare_next = functools.partial(_prepare_next, space.build, recipe, settings)
    source = _CellSource(space.write(f"{name}.pyx", _as_utf8(recipe)), file_name(recipe))
    with _compiler(space) as messages:
        context = contexts.for_cell(space, recipe, settings)
        made.files, made.found_folders = context.files, context.found_folders
        unit = Main.CompilationSource(source, EncodedString(name), space.path)
        result = Main.create_default_resultobj(unit, settings)
        *stages, writing = Pipeline.create_pyx_pipeline(context, settings, result)
        stages += [made.survey] if annotate else [made.survey, stopping.add_tests]
        error = Pipeline.run_pipeline([*stages, writing], unit)[0]
    space.monitor.log.add("".join(messages).strip())
    sources = Sources({CELL: recipe.numbered_source}, space.inputs.local.__contains__, space.folder)
    made.diagnostics = [_diagnostic(text, sources, space) for text in messages]
    if error and not any(found.severity == "error" for found in made.diagnostics):
        made.diagnostics.append(Diagnostic("error", f"Cython failed: {error}"))
    return made


def _prepare_next(build: Build, recipe: Recipe, settings: Any) -> None:
    with (
        build.cache.scratch() as path,
        _compiler(space := Workspace(build, path), "Reading cimports"),
    ):
        contexts.prepare(space, recipe, settings)


def write_shared_module(space: Workspace, name: str) -> str:
    made = Translation(name, space.file(f"{name}.c"))
    settings = Options.CompilationOptions(
        Options.default_options, shared_c_file_path=made.path, language_level=3
    )
    with _compiler(space):
        error = generate_shared_module(settings)[0]
    if error:
        raise compile_error([Diagnostic("error", f"Cython failed on its shared module: {error}")])
    return made.code


class _Messages(list[str]):
    write = list.append

    def __bool__(self) -> bool:
        return True  # or Cython would take an empty one for no file


@contextlib.contextmanager
def _compiler(space: Workspace, stage: str = "Translating with Cython") -> Iterator[list[str]]:
    monitor = space.build.monitor
    with monitor.interruptible(), monitor.step(stage), _lock:
        for function in _PATH_CACHES:  # files come and go while the kernel lives
            function.cache_clear()
        Errors.reset()
        messages = Errors.threadlocal.cython_errors_echo_file = _Messages()
        collecting = gc.isenabled()
        try:
            gc.disable()  # it would walk the growing trees again and again, for half of the time
            yield messages
        finally:
            if collecting:
                gc.enable()
            Errors.reset()
            Options.cimport_from_pyx = False


class _CellSource(Scanning.FileSourceDescriptor):  # type: ignore[misc]
    """Named for tracebacks in one way, and for the C compiler in another."""

    def __init__(self, path: str, shown: str) -> None:
        super().__init__(path)
        self.file_path = shown

    def get_description(self) -> str:
        return CELL

    get_error_description = get_description


def _as_utf8(recipe: Recipe) -> str:
    """A cell is text already, whatever encoding its first lines claim."""
    lines = io.StringIO(recipe.numbered_source).readlines()
    return "".join(
        [
            *(re.sub(r"^(\s*#.*?)(?<!c_string_en)coding[:=]", r"\1", line) for line in lines[:2]),
            *lines[2:],
        ]
    )


def _diagnostic(text: str, sources: Sources, space: Workspace) -> Diagnostic:
    found = _MESSAGE.fullmatch(text.rstrip())
    if found is None:
        return Diagnostic("output", text.strip())
    file = CELL if found["file"] == CELL else contexts.relative(found["file"], space.folder)
    kind, message, number = found["kind"], found["text"], int(found["line"])
    message = f"{kind}: {message}" if kind == "performance hint" else message
    column = len(sources.line(file, number)[: int(found["column"])].encode()) + 1
    message = message.partition("\nCompiler crash traceback")[0].strip()
    return sources.place(Diagnostic("warning" if kind else "error", message, file, number, column))
