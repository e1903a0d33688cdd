"""What options mean to a compiler. Each function returns an argument list."""

import os
import platform
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ..options import Options, split_words
from ..runtime.system import HOST, System
from .toolchain import Compiler, native_flags

_LINKED_TOO = re.compile(r"-(fopenmp|fsanitize=|flto|pthread|stdlib=|fprofile-|-coverage|m32)")
_VECTOR_MATH = os.path.join(os.path.dirname(__file__), "vector_math")
_HOMEBREW_OPENMP = ("/opt/homebrew/opt/libomp", "/usr/local/opt/libomp")


@dataclass(frozen=True)
class Flags:
    """Flags, grouped by what they affect."""

    code: tuple[str, ...] = ()  # a precompiled header serves only the same ones
    defines: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()  # the user's
    system_dirs: tuple[str, ...] = ()  # libraries', which give no warnings
    link: tuple[str, ...] = ()

    def __add__(self, other: Flags) -> Flags:
        return Flags(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def without_link(self) -> Flags:
        return replace(self, link=())

    def compile_arguments(self) -> list[str]:
        return [
            *self.code,
            *(f"-D{macro}" for macro in self.defines),
            *(word for folder in self.include_dirs for word in ("-I", folder)),
            *(word for folder in self.system_dirs for word in ("-isystem", folder)),
        ]


def from_words(words: list[str] | tuple[str, ...]) -> Flags:
    """Sort a compiler's arguments into groups."""
    groups: dict[str, list[str]] = {"-D": [], "-I": [], "-isystem": [], "": []}
    remaining = iter(words)
    for word in remaining:
        prefix = next(prefix for prefix in groups if word.startswith(prefix))
        groups[prefix].append(word[len(prefix) :] or next(remaining, ""))
    code = groups[""]
    return Flags(
        tuple(code),
        tuple(groups["-D"]),
        tuple(groups["-I"]),
        tuple(groups["-isystem"]),
        tuple(filter(_LINKED_TOO.match, code)),
    )


def expanded(words: Iterable[str], folder: str, depth: int = 16) -> tuple[str, ...]:
    """With each @file replaced by its words, so that those are in every key that they affect."""
    found: list[str] = []
    for word in words:
        prefix, name = re.fullmatch(r"(?s)(-W[lap],(?=@)|)(.*)", word).groups()  # type: ignore[union-attr]
        path = Path(folder, name[1:])
        if name.startswith("@") and depth and path.is_file():
            inner = split_words(path.read_text(encoding="utf-8-sig", errors="replace"), name)
            found += (prefix + part for part in expanded(inner, folder, depth - 1))
        else:
            found.append(word)
    return tuple(found)


def inherited(variable: str, folder: str) -> tuple[str, ...]:
    return expanded(split_words(os.environ.get(variable, ""), variable), folder)


def for_options(compiler: Compiler, options: Options, defaults: list[str], folder: str) -> Flags:
    """The environment's flags, then ours and the caller's `defaults`, then the user's."""
    variable = "CFLAGS" if compiler.dialect == "c" else "CXXFLAGS"
    outer = from_words(inherited(variable, folder))
    # assert is on by default, also where conda or a distribution exports -DNDEBUG.
    outer = replace(outer, defines=tuple(d for d in outer.defines if d != "NDEBUG"))
    link = list(inherited("LDFLAGS", folder))
    for directory in options.library_dir:
        link += library_folder(os.path.join(folder, directory))
    link += [*expanded(options.link_args, folder), *(f"-l{name}" for name in options.lib)]
    chosen = Flags(
        code=(*_optimisation(compiler, options), *standard(compiler, options), *defaults),
        defines=options.define,
        include_dirs=options.include,
        link=tuple(link),
    )
    chosen += _vector_math(compiler) if options.fast_math else Flags()
    return outer + chosen + from_words(expanded(options.compile_args, folder))


def library_folder(path: str) -> list[str]:
    path = os.path.normpath(path)
    return [f"-L{path}", "-Xlinker", "-rpath", "-Xlinker", path]


def standard(compiler: Compiler, options: Options) -> list[str]:
    std = options.std or "c++20"
    std = std if std[0] in "cg" else f"c++{std}"
    if ("++" in std) == (compiler.dialect == "c++"):
        return [f"-std={std}"]
    return ["-std=c++20"] if compiler.dialect == "c++" else []


def _optimisation(compiler: Compiler, options: Options) -> list[str]:
    level = "1" if options.debug and options.optimize == "3" else options.optimize
    flags = [f"-O{level}", "-fPIC", *arithmetic(options)]
    if compiler.family == "zig":  # its driver has other defaults than Clang's
        flags += ["-UNDEBUG", "-fno-sanitize=undefined", "-g0"]
    if not options.portable:
        flags += native_flags()
    elif compiler.family == "zig":
        flags.append("-mcpu=baseline")
    if options.debug:
        flags += ["-gdwarf-4", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]
    return flags


def arithmetic(options: Options) -> list[str]:
    if not options.fast_math:
        return ["-fno-math-errno", "-ffp-contract=off"]
    # Not -ffast-math, which also assumes that there is no NaN or infinity.
    reordering = ["-fassociative-math", "-freciprocal-math", "-fno-signed-zeros"]
    return ["-fno-math-errno", *reordering, "-fno-trapping-math", "-ffp-contract=fast"]


def _vector_math(compiler: Compiler) -> Flags:
    """Lets loops call the C library's vector versions of exp, sin and their kin, if it has any."""
    if not any(os.path.exists(f"{folder}/libmvec.so") for folder in compiler.library_dirs):
        return Flags()
    if compiler.family == "gcc":
        return Flags(system_dirs=(_VECTOR_MATH,), link=("-lm",))
    return Flags(code=("-fveclib=libmvec",) * (platform.machine() == "x86_64"), link=("-lm",))


def any_cpu(compiler: Compiler) -> list[str]:
    """For our own support code. zig tunes for this CPU, and adds checks, unless told not to."""
    return ["-mcpu=baseline", "-fno-sanitize=undefined", "-g0"] if compiler.family == "zig" else []


def sanitizer_runtime(compiler: Compiler) -> list[str]:
    """GCC's shared one ignores log_path, and gold has a warning for each symbol in Clang's."""
    if not HOST.is_elf or compiler.family not in ("gcc", "clang"):
        return []
    return ["-static-libasan", "-static-libubsan"] if compiler.family == "gcc" else ["-fuse-ld=bfd"]


def access_checks(compiler: Compiler) -> list[str]:
    """A call before each use of a pointer, which needs no sanitizer's runtime."""
    settings = "instrumentation-with-call-threshold=0", "stack=0", "globals=0"
    # Each of these must stay a call, which is checked as a whole.
    calls = [f"-fno-builtin-{name}" for name in ("free", "memcpy", "memmove", "memset", "strcpy")]
    if compiler.family == "gcc":
        parameters = (f"--param=asan-{one}" for one in settings)
        return ["-fsanitize=kernel-address", "-fno-tree-dse", *calls, *parameters]
    words = (word for one in settings for word in ("-mllvm", f"-asan-{one}"))
    return ["-fsanitize=kernel-address", *calls, *words] if compiler.family == "clang" else []


def hidden_symbols(compiler: Compiler) -> list[str]:
    """Without these, a static variable would live on into the next load of the same cell."""
    return ["-fvisibility=hidden", *(["-fno-gnu-unique"] if compiler.family == "gcc" else [])]


def openmp(compiler: Compiler, system: System = HOST) -> Flags:
    if not system.is_apple or compiler.family == "gcc":
        # Clang's code for a region depends on line numbers, which a crash or a profile asks for.
        lines = ("-gdwarf-4", "-gline-tables-only") * (compiler.family == "clang")
        return Flags(code=("-fopenmp", *lines), link=("-fopenmp",))
    prefixes = [sys.prefix, *_HOMEBREW_OPENMP]  # Apple's Clang has no runtime of its own
    prefix = next((p for p in prefixes if os.path.exists(f"{p}/include/omp.h")), prefixes[1])
    return Flags(
        code=("-Xpreprocessor", "-fopenmp"),
        system_dirs=(f"{prefix}/include",),
        link=(*library_folder(f"{prefix}/lib"), "-lomp"),
    )


def shared_library(system: System = HOST, redirectable: bool = False) -> list[str]:
    """A `redirectable` one finds its own symbols through words that can be changed later."""
    return [*system.module_flags, *system.own_symbol_flags * (not redirectable)]
