"""Compiling a unit, in a workspace or as a task of its own."""

import functools
import os
from dataclasses import replace

from ..errors import OptionError
from .build import Build, Task, Workspace
from .compiler_run import MissingHeaderError, run_compiler
from .flags import Flags
from .precompiled import prelude_arguments
from .toolchain import Compiler
from .unit import Unit

OBJECT = "unit.o"


def object_task(unit: Unit, forced: bool = False) -> Task[None]:
    key = unit.compiler.key() | {"flags": repr(unit.flags.without_link()), "prelude": unit.prelude}
    key |= {f"header {name}": text for name, text in unit.headers.items()}
    label = f"source {unit.path}" if unit.path else "object"
    return Task(label, unit.text, key, functools.partial(_make_object, unit), forced)


def _make_object(unit: Unit, space: Workspace) -> None:
    compile_unit(space, unit, space.output(OBJECT))


def source_task(
    build: Build, path: str, compiler: Compiler, flags: Flags, forced: bool
) -> Task[None]:
    """A source file that the user named."""
    if not os.path.isfile(os.path.join(build.folder, path)):
        raise OptionError(f"the source file {path} does not exist in {build.folder}")
    unit = Unit(compiler, flags.without_link(), f"Compiling {os.path.basename(path)}", path=path)
    return object_task(unit, forced)


def compile_unit(space: Workspace, unit: Unit, output: str, action: str = "-c") -> str:
    """Returns all that the compiler said."""
    language = [] if unit.compiler.family == "nvcc" else ["-x", unit.compiler.dialect]
    arguments = [*prelude_arguments(space, unit), *language, action]
    try:
        return run_compiler(space, unit, output, arguments)
    except MissingHeaderError as missing:
        if not unit.local or "." in unit.flags.include_dirs:
            raise missing.error from None
    # For <...> the working folder is searched only now, so that a file named `version` is harmless.
    with_folder = replace(unit, flags=unit.flags + Flags(include_dirs=(".",)))
    return compile_unit(space, with_folder, output, action)
