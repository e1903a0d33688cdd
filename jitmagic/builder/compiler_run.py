"""Runs a compiler once: its command line, its messages, and the files that it read."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from ..diagnostic import Diagnostic
from ..errors import CompileError, JitError, compile_error
from ..mistakes import is_about_syntax
from . import advice, search
from .messages import Parser, Sources
from .recording import Recording
from .toolchain import Compiler
from .unit import Unit

_INCLUDE = re.compile(r"\s*#\s*include\b")


class MissingHeaderError(JitError):
    """The compiler gave up before it had read all of its input. Its errors are in `error`."""

    def __init__(self, error: CompileError) -> None:
        super().__init__(str(error))
        self.error = error


def run_compiler(space: Recording, unit: Unit, output: str, arguments: Sequence[str]) -> str:
    """Show warnings about the user's code as they come, and return all that the compiler said."""
    compiler = unit.compiler
    suffix = ".cu" if compiler.family == "nvcc" else ".c" if compiler.dialect == "c" else ".cpp"
    stem = os.path.splitext(os.path.basename(output))[0]
    source = unit.path or space.write(stem + suffix, unit.text)
    for name, text in unit.headers.items():
        space.write(name, text)
    depfile = space.file(f"{stem}-{os.urandom(4).hex()}.d")
    command = [
        *compiler.command,
        *unit.flags.compile_arguments(),
        *_habits(unit),
        *arguments,
        *("-MD", "-MF", depfile, os.path.join(".", source), "-o", output),
    ]
    errors: list[Diagnostic] = []
    warnings: list[Diagnostic] = []
    said: set[Diagnostic] = set()

    def take(diagnostic: Diagnostic) -> None:
        diagnostic = unit.reword(diagnostic) if unit.reword else diagnostic
        if diagnostic.source and replace(diagnostic, notes=()) in said:
            return  # a line may be compiled twice
        said.add(replace(diagnostic, notes=()))
        if diagnostic.severity == "error":
            errors.append(diagnostic)
        elif not (unit.silent or errors) and (diagnostic.source or not diagnostic.file):
            warnings.append(diagnostic)  # a warning that follows an error is mostly its echo

    def show_warnings() -> None:
        while warnings:
            space.show(warnings.pop(0))

    def pause() -> None:
        parser.pause()
        if not errors:
            show_warnings()

    is_users = functools.partial(search.is_local, space.cache, unit.library_folders)
    parser = Parser(Sources(unit.sources, is_users, space.folder), take)
    status, text = space.run(unit.stage, command, parser.feed, pause)
    parser.flush()
    if not (status and any(map(is_about_syntax, errors[:1]))):  # then they are misreadings too
        show_warnings()
    if status:
        advice.raise_if_incomplete("\n".join(e.message for e in errors), compiler.family)
        error = compile_error(errors or [Diagnostic("error", advice.failure("compiler", status))])
        # A compiler lists the headers, errors or not, unless one of them was missing.
        # Clang goes on if quotes would have found it, after an error on the directive's line.
        is_missing = not os.path.exists(depfile) or any(_INCLUDE.match(e.source) for e in errors)
        raise MissingHeaderError(error) if is_missing else error
    for diagnostic in () if unit.silent else errors:
        space.show(replace(diagnostic, severity="warning"))
    search.record_headers(space, unit, depfile)
    return text


def _habits(unit: Unit) -> list[str]:
    if unit.compiler.family == "nvcc":
        return ["-I", "."]
    folder = ["-iquote", "."] if unit.local else []
    messages = ["-fdiagnostics-color=never", *_plain_messages(unit.compiler)]
    return [*folder, "-pipe", *messages]


def _plain_messages(compiler: Compiler) -> list[str]:
    if compiler.family != "gcc":
        return ["-fno-caret-diagnostics"]
    major = re.search(r"\d+", compiler.version)
    in_bytes = ["-fdiagnostics-column-unit=byte"] if major and int(major[0]) >= 11 else []
    return ["-fno-diagnostics-show-caret", *in_bytes]
