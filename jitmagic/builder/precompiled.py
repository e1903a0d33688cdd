"""Precompiled headers."""

import functools
from dataclasses import replace

from . import search
from .build import Task, Workspace
from .compiler_run import run_compiler
from .flags import Flags
from .unit import Unit

REFUSED = "the compiler refused its precompiled header"  # for the log, and the doctor
_PRECOMPILED = "prelude.h.gch"


def prelude_arguments(space: Workspace, unit: Unit) -> list[str]:
    """The precompiled header if it is ready. If not, it is built in the background."""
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
    if entry is None or not search.exclude(space, unit.flags.include_dirs, entry.value):
        return plain
    space.use(entry)
    if unit.compiler.family == "gcc":
        return ["-include", entry.file("prelude.h")]
    # Clang would compare modification times; the entry's inputs compare contents.
    return ["-include-pch", entry.file(_PRECOMPILED), "-Xclang", "-fno-validate-pch"]


def _make_precompiled(header: Unit, space: Workspace) -> list[str]:
    """Returns the names by which a file in the user's folders could hide one of its headers."""
    if header.compiler.family == "clang":
        # Clang looks for the source again at each use, and a generated one is gone by then.
        embed = ("-Xclang", "-fmodules-embed-all-files") if header.text else ()
        extra = Flags(code=("-fpch-instantiate-templates", *embed))
        header = replace(header, flags=header.flags + extra)
    run_compiler(
        space, header, space.output(_PRECOMPILED), ["-x", f"{header.compiler.dialect}-header", "-c"]
    )
    with open(space.output("prelude.h"), "w") as file:  # read if GCC rejects the other
        file.write(f'#pragma message "{REFUSED}"\n')
        file.write(header.text or f'#include "{header.path}"\n')
    space.inputs.local.clear()
    return search.top_names(space.inputs.files, header.library_folders)
