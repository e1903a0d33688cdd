"""Compiling and linking, with every file that they read recorded."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..errors import CompileError, OptionError, ToolchainError
from . import advice, search
from .build import Build, Task
from .diagnostics import CELL, Diagnostic, Parser, Sources, compile_error
from .flags import Flags
from .toolchain import Compiler
from .workspace import Workspace

OBJECT = "unit.o"
_PRECOMPILED = "prelude.h.gch"
_MISSING_PARTS = {
    r"omp\.h|-lomp|libomp|libgomp|-fopenmp": ("this compiler has no OpenMP", "openmp"),
    r"libclang_rt|libasan|-lasan|-lubsan": ("this compiler has no sanitizers", "sanitizer"),
}


@dataclass(frozen=True)
class Unit:
    """One run of a compiler."""

    compiler: Compiler
    flags: Flags
    stage: str
    text: str = ""  # generated source, or else
    path: str = ""  # a file on disk
    prelude: str = ""  # a header to include first, precompiled when that is ready
    opening: str = ""  # or else the text's own first lines, to be precompiled in the same way
    sources: Mapping[str, str] = field(default_factory=dict)  # the user's text, by its #line name
    headers: Mapping[str, str] = field(default_factory=dict)  # generated files that it includes
    local: bool = True  # it may include files from the working folder
    translated: bool = False  # its lines are the cell's, but its columns and names are not
    silent: bool = False  # another run shows its warnings


def object_task(unit: Unit, forced: bool = False) -> Task:
    key = unit.compiler.key() | {"flags": repr(unit.flags.without_link()), "prelude": unit.prelude}
    key |= {f"header {name}": text for name, text in unit.headers.items()}
    label = f"source {unit.path}" if unit.path else "object"
    return Task(label, unit.text, key, functools.partial(_make_object, unit), forced)


def _make_object(unit: Unit, space: Workspace) -> None:
    compile_unit(space, unit, space.output(OBJECT))


def source_task(build: Build, path: str, compiler: Compiler, flags: Flags, forced: bool) -> Task:
    """A source file that the user named."""
    if not os.path.isfile(os.path.join(build.folder, path)):
        raise OptionError(f"the source file {path} does not exist in {build.folder}")
    unit = Unit(compiler, flags.without_link(), f"Compiling {os.path.basename(path)}", path=path)
    return object_task(unit, forced)


def compile_unit(space: Workspace, unit: Unit, output: str, action: str = "-c") -> str:
    """Show warnings about the user's code as they come, and return all that the compiler said."""
    build, compiler = space.build, unit.compiler
    suffix = ".cu" if compiler.family == "nvcc" else ".c" if compiler.dialect == "c" else ".cpp"
    stem = os.path.splitext(os.path.basename(output))[0]
    source = unit.path or space.write(stem + suffix, unit.text)
    for name, text in unit.headers.items():
        space.write(name, text)
    depfile = space.file(f"{stem}.d")
    arguments = [*unit.flags.compile_arguments(), *_prelude_arguments(space, unit)]
    if compiler.family == "nvcc":
        arguments += ["-I", "."]
    else:
        arguments += ["-iquote", "."] if unit.local else []
        arguments += ["-pipe", "-fdiagnostics-color=never", *_plain_messages(compiler)]
        arguments += ["-x", f"{compiler.dialect}-header" if action == "" else compiler.dialect]
    source_argument = os.path.join(".", source)
    command = [*compiler.command, *arguments, "-MD", "-MF", depfile, *filter(None, [action])]

    libraries = search.library_folders(unit)
    is_users = functools.partial(search.is_local, build, libraries)
    errors: list[Diagnostic] = []

    def take(diagnostic: Diagnostic) -> None:
        if unit.translated and diagnostic.file == CELL:
            message = re.sub(r"__pyx_[vf]_(\d+_\w+?[0-9a-f]{12}_)?", "", diagnostic.message)
            source = (
                ""
                if "__pyx" in message.lower() and diagnostic.severity != "error"
                else diagnostic.source
            )
            diagnostic = replace(diagnostic, message=message, column=0, source=source)
        if diagnostic.severity == "error":
            errors.append(diagnostic)
        elif not (unit.silent or errors) and (diagnostic.source or not diagnostic.file):
            space.show(diagnostic)  # a warning that follows an error is mostly its echo

    parser = Parser(Sources(unit.sources, is_users, build.folder), take)
    status, text = space.run(
        unit.stage, [*command, source_argument, "-o", output], parser.feed, parser.pause
    )
    parser.flush()
    if status and _needs_working_folder(build, unit, errors):
        with_folder = replace(unit, flags=unit.flags + Flags(include_dirs=(".",)))
        return compile_unit(space, with_folder, output, action)
    if status:
        _raise_if_incomplete("\n".join(error.message for error in errors), compiler)
        raise compile_error(errors or [Diagnostic("error", _failure("compiler", status))])
    for diagnostic in () if unit.silent else errors:
        space.show(replace(diagnostic, severity="warning"))
    search.record_headers(space, unit, depfile)
    return text


def missing_header(error: Diagnostic) -> str:
    found = re.match(r"(.+): No such file|'(.+)' file not found", error.message)
    return found[1] or found[2] if found else ""


def _needs_working_folder(build: Build, unit: Unit, errors: Sequence[Diagnostic]) -> bool:
    """For <...> it is searched only when needed, so that a file named `version` breaks nothing."""
    paths = (os.path.join(build.folder, missing_header(error)) for error in errors)
    return unit.local and "." not in unit.flags.include_dirs and any(map(os.path.isfile, paths))


def _plain_messages(compiler: Compiler) -> list[str]:
    if compiler.family != "gcc":
        return ["-fno-caret-diagnostics"]
    major = re.search(r"\d+", compiler.version)
    in_bytes = ["-fdiagnostics-column-unit=byte"] if major and int(major[0]) >= 11 else []
    return ["-fno-diagnostics-show-caret", *in_bytes]


def _prelude_arguments(space: Workspace, unit: Unit) -> list[str]:
    plain = ["-include", unit.prelude] if unit.prelude else []
    if not (unit.prelude or unit.opening) or unit.compiler.family not in ("gcc", "clang"):
        return plain
    # It is built apart from the user's folders, so that every notebook shares it.
    flags = replace(unit.flags, include_dirs=(), link=())
    header = Unit(
        unit.compiler, flags, "Precompiling headers", unit.opening, unit.prelude, local=False
    )
    key = unit.compiler.key() | {"flags": repr(flags)}
    make = functools.partial(_make_precompiled, header)
    entry = space.build.optional(
        Task("precompiled header", unit.prelude or unit.opening, key, make)
    )
    if entry is None or not search.exclude(space, unit.flags.include_dirs, entry.meta["names"]):
        return plain
    space.use(entry)
    if unit.compiler.family == "gcc":
        return ["-include", entry.file("prelude.h")]
    # Clang would compare modification times; the entry's inputs compare contents.
    return ["-include-pch", entry.file(_PRECOMPILED), "-Xclang", "-fno-validate-pch"]


def _make_precompiled(header: Unit, space: Workspace) -> None:
    if header.compiler.family == "clang":
        # Clang looks for the source again at each use, and a generated one is gone by then.
        embed = ("-Xclang", "-fmodules-embed-all-files") if header.text else ()
        extra = Flags(code=("-fpch-instantiate-templates", *embed))
        header = replace(header, flags=header.flags + extra)
    compile_unit(space, header, space.output(_PRECOMPILED), action="")
    with open(space.output("prelude.h"), "w") as file:  # read if GCC rejects the other
        file.write(header.text or f'#include "{header.path}"\n')
    space.meta["names"] = search.top_names(space.inputs.files, search.library_folders(header))
    space.meta.pop("local", None)


def link(
    space: Workspace, compiler: Compiler, objects: Sequence[str], flags: Sequence[str], output: str
) -> None:
    chosen = any(flag.startswith(("-fuse-ld", "-flto")) for flag in flags)
    command = [*compiler.command, *(() if chosen else compiler.linker), *objects, *flags]
    status, text = space.run("Linking", [*command, "-o", output])
    if status:
        _raise_if_incomplete(text, compiler)
        if missing := re.findall(r"undefined (?:reference to|symbol:) [`']?([^'\n]+)", text):
            raise missing_symbols(missing)
        lines = [
            line for line in text.split("\n") if not re.search("ld returned|command failed", line)
        ]
        message = re.sub(r"\S*/ld(\.\w+)?: (error: )?", "", "\n".join(lines[:10]))
        message = re.sub(re.escape(space.build.cache.root) + r"\S*?\.o", "the cell", message)
        raise compile_error([Diagnostic("error", message or _failure("linker", status))])
    for line in filter(None, text.split("\n")):
        if compiler.family != "zig":  # it reports on building its own libraries
            space.show(Diagnostic("output", line))
    search.record_libraries(space, compiler, flags)


def missing_symbols(names: Sequence[str]) -> CompileError:
    error = compile_error(
        [Diagnostic("error", f"'{name}' is used but not defined") for name in names]
    )
    error.advise("Define it in the cell, add its source file with -S, or its library with -l.")
    return error


def _failure(tool: str, status: int) -> str:
    if status < 0:
        return f"the {tool} was killed by signal {-status}; it may have run out of memory"
    return f"the {tool} failed with status {status}"


def _raise_if_incomplete(output: str, compiler: Compiler) -> None:
    for line in output.split("\n"):
        for pattern, (problem, package) in _MISSING_PARTS.items():
            if re.search("not found|cannot (find|open)|No such|unsupported|unable", line) and (
                re.search(pattern, line)
            ):
                remedy = advice.install(package)
                if compiler.family == "zig" and sys.platform == "linux":
                    remedy = f"Use GCC. {advice.install('compiler')}"
                raise ToolchainError(f"{problem} ({line.strip()}). {remedy}")
