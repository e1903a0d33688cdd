"""How Clang is to parse a cell: as its compiler would, and over a saved parse of the prelude."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import replace

from ..builder.build import Task, Workspace
from ..builder.flags import Flags
from ..builder.inputs import fingerprint
from ..builder.toolchain import Compiler
from ..builder.versions import package_folder
from ..support import NATIVE
from . import prelude
from .reader import client
from .reader.requests import SLIPS, Save, Source
from .units import Units

_SAVED = "prelude.pch"
_FIXED = (
    "-nostdinc", "-ferror-limit=0", "-fno-spell-checking", "-fno-builtin", "-DJIT_READING",
    "-Wno-everything", *SLIPS,
)  # fmt: skip
# The flags that change what code means. Clang may not know the others.
_MEANINGFUL = re.compile(
    r"-(std=|U|O|pthread|m(arch|cpu)=native|m(no-)?(avx|sse|fma|bmi|popcnt)|"
    r"f(no-)?((un)?signed-char|short-enums|short-wchar|char8_t|rtti|exceptions|fast-math)$)"
)
_TAKES_A_PATH = ("-include", "-iquote", "-idirafter", "-imacros")


def over_prelude(units: Units, space: Workspace) -> Source:
    return source(units, _over(units, space, units.tier))


def bindings() -> str:
    return os.path.join(package_folder("clang"), "cindex.py")


def declared(units: Units, space: Workspace, name: str) -> Mapping[str, str]:
    """What a tier or a header adds to the tiers below. See reader/headers.py."""
    return space.need(_saved_parse(units, space, name)).value


def source(units: Units, saved: tuple[str, ...] = ()) -> Source:
    chosen, opening = units.bound_flags, units.opening
    if units.compiler.family == "nvcc":
        opening = f"#include <jit/reading_cuda.h>\n#define __CUDACC__ 1\n{opening}"
    words = iter(chosen.code)
    paths = [word for flag in words if flag in _TAKES_A_PATH for word in (flag, next(words, ""))]
    return Source(
        units.recipe.folder,
        (*_folders(chosen, ""), *_arguments(units), *paths, "-idirafter", ".", *saved),
        units.recipe.text,
        opening,
        units.headers(),
        units.host.identity_macros,
        has_libraries=units.has_libraries,
        idle_includes=units.idle_includes,
    )


def _folders(chosen: Flags, start: str) -> list[str]:
    return [
        *(f"-I{os.path.join(start, folder)}" for folder in chosen.include_dirs),
        *(f"-isystem{os.path.join(start, folder)}" for folder in chosen.system_dirs),
    ]


def _arguments(units: Units) -> list[str]:
    """Those that a saved parse must have been made with."""
    chosen = replace(units, compiler=units.host).bound_flags
    macros = (*chosen.defines, *(["_OPENMP=201511"] if units.openmp else []))
    folders = (prelude.INCLUDE, NATIVE, *_compiler_folders(units.compiler))
    return [
        *_FIXED,
        *filter(_MEANINGFUL.match, chosen.code),
        *(f"-D{macro}" for macro in macros),
        *(f"-isystem{folder}" for folder in folders),
    ]


def _compiler_folders(compiler: Compiler) -> list[str]:
    """Clang's own built-in headers take the place of the compiler's, which go last."""
    ours = os.path.join(package_folder("clang"), "native", "resource", "include")
    theirs = [folder for folder in compiler.include_dirs if os.path.exists(f"{folder}/stdarg.h")][
        :1
    ]
    return [*(ours if folder in theirs else folder for folder in compiler.include_dirs), *theirs]


def _over(units: Units, space: Workspace, tier: str) -> tuple[str, ...]:
    saved = space.need(_saved_parse(units, space, tier)).file(_SAVED)
    return "-include-pch", saved, "-Xclang", "-fno-validate-pch"


def _saved_parse(units: Units, space: Workspace, name: str) -> Task[Mapping[str, str]]:
    """Of a tier, or of a <header>. Each is made on top of the tier below, found by its path."""
    arguments = _arguments(units)
    if name not in prelude.TIERS:
        arguments = [*_folders(units.bound_flags, units.recipe.folder), *arguments]
    if lower := prelude.below(name):
        arguments += _over(units, space, lower)
    library = fingerprint(bindings())[0]
    key = units.host.key() | {"the arguments": "\n".join(arguments), "libclang": library}
    return Task("saved parse", name, key, functools.partial(_save, name, tuple(arguments)))


def _save(name: str, arguments: tuple[str, ...], space: Workspace) -> Mapping[str, str]:
    if name[0] == "<":  # only its names are needed
        request = Save(space.write("header.h", f"#include {name}\n"), arguments, None)
    else:
        request = Save(prelude.path(name), arguments, space.output(_SAVED))
    files, names = client.ask(space.monitor, "Reading the standard headers", request)
    space.depend_on(files)
    return dict(names)
