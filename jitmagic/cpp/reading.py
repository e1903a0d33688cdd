"""Has Clang read a cell, over the least prelude with which the cell makes sense."""

import functools
import os
import re
from dataclasses import replace

from ..builder.build import Task, Workspace
from ..builder.flags import Flags
from ..builder.inputs import fingerprint
from ..builder.toolchain import Compiler
from ..builder.versions import package_folder
from ..pieces import Checked, Choice, Node
from ..support import NATIVE
from . import constants, lexical, prelude
from .reader import client
from .reader.requests import (
    Candidate,
    Check,
    Checks,
    Choose,
    Complete,
    Dtypes,
    Instance,
    Outline,
    Read,
    Reading,
    Save,
    Skim,
    Source,
)
from .units import Units

_SAVED = "prelude.pch"
_FIXED = (
    "-nostdinc", "-w", "-ferror-limit=0", "-fno-spell-checking", "-fno-builtin", "-DJIT_READING",
    "-Wno-everything",
)  # fmt: skip
# The flags that change what code means. Clang may not know the others.
_MEANINGFUL = re.compile(
    r"-(std=|U|O|pthread|m(arch|cpu)=native|m(no-)?(avx|sse|fma|bmi|popcnt)|"
    r"f(no-)?((un)?signed-char|short-enums|short-wchar|char8_t|rtti|exceptions|fast-math)$)"
)
_TAKES_A_PATH = ("-include", "-iquote", "-idirafter", "-imacros")
_FEATURE_TEST = re.compile(r"__has_(?:builtin|attribute|cpp_attribute) *\([\w: ]+\)")
_MAY_CHANGE_THE_KIND = re.compile(r"\bmain\b|_MODULE\b|__global__")


def outline(units: Units, space: Workspace) -> Outline:
    if not _MAY_CHANGE_THE_KIND.search(units.recipe.source):
        return Outline()
    found: Outline = client.ask(space.monitor, "Reading the cell", Skim(_source(units, ())))
    return found


def read(
    units: Units, space: Workspace, instance: Instance | None = None, loops: bool = False
) -> tuple[Units, Reading]:
    """Returns the units too, with the prelude that was chosen."""
    options = units.recipe.options
    known = frozenset(instance.known if instance else ()).union(*(c.types for c in units.included))
    known = known.union(*(part.types for part in units.recipe.all_taken()))
    renamed = _renamed(units).union(instance.renamed if instance else ())
    space.depend_on([_bindings()])  # another libclang may read the cell otherwise
    texts = units.recipe.source, *units.headers().values()
    tests = dict.fromkeys(_FEATURE_TEST.findall("\n".join(texts)), "i8")
    features = constants.values(units, space, "", tests) if tests else {}

    def at(tier: str, despite_errors: bool, values: dict[str, str]) -> Reading:
        source = replace(_over_prelude(units, space, tier), features=features)
        request = Read(
            source,
            options.header,
            known,
            renamed,
            instance,
            despite_errors,
            loops,
            values,
            _checks(units),
            units.given,
            units.recipe.context.settings,
            units.shares,
        )
        found: Reading = client.ask(space.monitor, "Reading the cell", request)
        return found

    tried: dict[str, Reading] = {}
    for tier in prelude.from_here(units.tier):
        tried[tier] = found = at(tier, despite_errors=False, values={})
        is_last = prelude.rank(tier) >= prelude.rank("everything")
        if not found.errors and (is_last or not found.lacks_a_header):
            return replace(units, tier=tier), found
    # More headers did not help. The compiler has the last word, and may know more than Clang.
    alike = (name for name, other in tried.items() if other.errors == found.errors)
    tier = tier if found.lost_its_way else next(alike)
    units, found = replace(units, tier=tier), tried[tier]
    unknown = found.unknown_constants
    values = constants.values(units, space, found.text, unknown) if unknown else {}
    return units, at(tier, despite_errors=True, values=values)


def choice(
    units: Units,
    space: Workspace,
    nodes: tuple[Node, ...],
    named: frozenset[int],
    optional: frozenset[int],
    retired: frozenset[str],
) -> Choice:
    space.depend_on([_bindings()])
    quoted = [name[1:] for name in lexical.includes(units.recipe.source) if name[0] == '"']
    space.inputs.add_missing(".", quoted, space.folder)
    tried = []
    for tier in prelude.from_here(units.tier):
        source = _over_prelude(units, space, tier)
        request = Choose(source, nodes, named, optional, retired, _renamed(units))
        found, files = client.ask(space.monitor, "Reading the cell", request)
        space.depend_on(os.path.normpath(file) for file in files)
        tried.append(found)
        if not found.errors:
            break
    best: Choice = min(tried, key=lambda one: one.errors)
    return best


def dtypes(units: Units, space: Workspace, text: str, types: tuple[str, ...]) -> list[str]:
    """`text` is the cell's, as it was compiled."""
    space.depend_on([_bindings()])
    request = Dtypes(replace(_over_prelude(units, space, units.tier), text=text), types)
    found: list[str] = client.ask(space.monitor, "Reading the cell", request)
    return found


def candidates(
    units: Units, space: Workspace, line: int, column: int, word: str, exact: bool
) -> list[Candidate]:
    source = _over_prelude(units, space, units.tier)
    request = Complete(
        replace(source, text=units.recipe.numbered_source), line, column, word, exact
    )
    found: list[Candidate] = client.ask(space.monitor, "Reading the cell", request)
    return found


def _renamed(units: Units) -> frozenset[str]:
    return units.recipe.context.renamed.union(*(cell.renamed for cell in units.included))


def checked_program(units: Units, space: Workspace) -> Checked:
    if not units.checks:
        return Checked()
    request = Check(_over_prelude(units, space, units.tier), _checks(units))
    found: Checked = client.ask(space.monitor, "Reading the cell", request)
    return found


def _checks(units: Units) -> Checks:
    """Under --debug, an overflow in a hoisted test would be reported."""
    return "none" if not units.checks else "in place" if units.recipe.options.debug else "hoisted"


def _over_prelude(units: Units, space: Workspace, tier: str) -> Source:
    saved = space.need(_saved_parse(units, space, tier)).file(_SAVED)
    return _source(units, ("-include-pch", saved, "-Xclang", "-fno-validate-pch"))


def _bindings() -> str:
    return os.path.join(package_folder("clang"), "cindex.py")


def _source(units: Units, saved: tuple[str, ...]) -> Source:
    chosen, opening = units.bound_flags(), units.opening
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
    )


def _folders(chosen: Flags, start: str) -> list[str]:
    return [
        *(f"-I{os.path.join(start, folder)}" for folder in chosen.include_dirs),
        *(f"-isystem{os.path.join(start, folder)}" for folder in chosen.system_dirs),
    ]


def _arguments(units: Units) -> list[str]:
    """Those that a saved parse must have been made with."""
    chosen = replace(units, compiler=units.host).bound_flags()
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


def _saved_parse(units: Units, space: Workspace, tier: str) -> Task[None]:
    """Each is made on top of the one below, and finds that by its path."""
    arguments = _arguments(units)
    if tier not in prelude.TIERS:
        arguments = [*_folders(units.bound_flags(), units.recipe.folder), *arguments]
    if lower := prelude.below(tier):
        base = space.need(_saved_parse(units, space, lower)).file(_SAVED)
        arguments += ["-include-pch", base, "-Xclang", "-fno-validate-pch"]
    library = fingerprint(_bindings())[0]
    key = units.host.key() | {"the arguments": "\n".join(arguments), "libclang": library}
    return Task("saved parse", tier, key, functools.partial(_save, tier, tuple(arguments)))


def _save(tier: str, arguments: tuple[str, ...], space: Workspace) -> None:
    request = Save(prelude.path(tier), arguments, space.output(_SAVED))
    space.depend_on(client.ask(space.monitor, "Reading the standard headers", request))
