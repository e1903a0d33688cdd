"""Finds a compiler, and asks it what it is."""

import functools
import importlib.util
import os
import platform
import re
import shutil
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..errors import ToolchainError
from ..options import split_words
from ..runtime.system import HOST
from . import advice
from .build import Build, Task, Workspace
from .inputs import digest_text
from .versions import cpu_features

Dialect = Literal["c", "c++"]
Family = Literal["gcc", "clang", "zig", "nvcc"]

IDENTITY_MACROS = ("__GNUC__", "__GNUC_MINOR__", "__GNUG__", "__clang__", "__clang_major__")
_NAMES = {
    "c": {"gcc": "gcc", "clang": "clang", "default": "cc"},
    "c++": {"gcc": "g++", "clang": "clang++", "default": "c++"},
}
_VARIABLES = (
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH",
    "GCC_EXEC_PREFIX", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET", "CCC_OVERRIDE_OPTIONS",
    "CFLAGS", "CXXFLAGS", "LDFLAGS", "LD_RUN_PATH", "PKG_CONFIG_PATH", "CONDA_PREFIX",
)  # fmt: skip


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    dialect: Dialect
    family: Family
    version: str
    identity: str  # a digest of its programs and its predefined macros
    include_dirs: tuple[str, ...]
    library_dirs: tuple[str, ...]
    linker_flags: tuple[str, ...]  # they choose the fastest one
    linker: str  # its path, where the driver tells that
    libcxx: bool = False
    identity_macros: Mapping[str, str] = field(default_factory=dict)  # how code tells it apart

    @property
    def standard_headers(self) -> str:
        """The folder of the C++ library's."""
        return next((f for f in self.include_dirs if os.path.isfile(f"{f}/vector")), "")

    def key(self) -> dict[str, str]:
        key = {"the compiler": f"{self.version} {self.identity}", "the CPU": cpu_features()}
        return key | _environment()


def native_flags() -> list[str]:
    if platform.machine() in ("x86_64", "AMD64"):
        return ["-march=native", "-mtune=native"]
    return ["-mcpu=native"]


def find_compiler(build: Build, dialect: Dialect, choice: str | None) -> Compiler:
    command = _command(dialect, choice)
    key = {"the CPU": cpu_features(), "PATH": os.environ.get("PATH", ""), **_environment()}
    probe = functools.partial(_probe, command, dialect)
    return build.get(Task("compiler probe", repr((command, dialect)), key, probe)).value


@functools.cache
def python_includes() -> tuple[str, ...]:
    folders = tuple(dict.fromkeys(sysconfig.get_path(name) for name in ("include", "platinclude")))
    if not any(os.path.exists(os.path.join(folder, "Python.h")) for folder in folders):
        raise ToolchainError(f"Python.h is not in {folders[0]}. {advice.install('python')}")
    return folders


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _VARIABLES if name in os.environ}


def _command(dialect: Dialect, choice: str | None) -> tuple[str, ...]:
    names = _NAMES[dialect]
    variable = "CC" if dialect == "c" else "CXX"
    origin = "--compiler"
    if not choice and os.environ.get(variable):
        choice, origin = os.environ[variable], variable
    if choice == "zig":
        if zig := _zig(dialect):
            return zig
        raise ToolchainError("zig is not installed: pip install ziglang")
    if choice:
        choice = os.path.expanduser(choice)
        words = [choice] if os.path.isfile(choice) else split_words(choice, origin)
        if origin == "--compiler":  # either driver's name selects the pair
            family = {"g++": "gcc", "clang++": "clang"}.get(words[0], words[0])
            words[0] = names.get(family, words[0])
        if program := shutil.which(words[0]):
            return os.path.abspath(program), *words[1:]
        raise ToolchainError(
            f"{origin} names '{words[0]}', which is not a program here. "
            + advice.install("clang" if "clang" in words[0] else "compiler")
        )
    order = list(names.values())[:: -1 if HOST.is_apple else 1]
    if program := next(filter(None, map(shutil.which, order)), None):
        return (os.path.abspath(program),)
    if zig := _zig(dialect):
        return zig
    raise ToolchainError(
        f"no {dialect.upper()} compiler was found (tried {', '.join(order)}). "
        f"{advice.install('compiler')}\nWithout administrator rights: pip install ziglang "
        "(jitmagic's extra named zig)."
    )


def _zig(dialect: Dialect) -> tuple[str, ...] | None:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        return None
    return os.path.join(os.path.dirname(spec.origin), "zig"), _NAMES[dialect]["default"]


def _probe(command: tuple[str, ...], dialect: Dialect, space: Workspace) -> Compiler:
    source = space.write("empty.cpp" if dialect == "c++" else "empty.c", "")
    macros_path = space.file("macros")
    status, output = space.run(
        "Inspecting the compiler",
        [*command, *native_flags(), "-x", dialect, "-E", "-dM", "-v", source, "-o", macros_path],
    )
    if status or not os.path.exists(macros_path):
        raise ToolchainError(
            f"{' '.join(command)} does not work as a {dialect.upper()} compiler:\n{output[-1000:]}"
            f"\n{advice.install('compiler')}"
        )
    with open(macros_path, errors="replace") as file:
        macros = sorted(file)
    defined = {words[1]: words[-1].strip() for line in macros if (words := line.split(" ", 2))[1:]}
    zig = os.path.basename(command[0]) == "zig"
    family: Family = "zig" if zig else "clang" if "__clang__" in defined else "gcc"
    search = output.partition("<...> search starts here:")[2].partition("End of search list")[0]
    libraries = [] if zig else _library_dirs(command, space)
    linker = [] if zig else _fastest_linker(command, space)

    program = "" if zig or not HOST.fast_linkers else _linker_program(command, linker, space)
    # The driver, whatever a wrapper hands over to, and the programs that the driver runs.
    named = re.findall(r'^(?:COLLECT_GCC=| "?)(\S+?)"?(?: -|$)', output, re.MULTILINE)
    programs = _programs([*command, *named, "as", program or "ld"])
    space.depend_on(programs)
    digests = [space.inputs.files[path][0] for path in programs if path in space.inputs.files]
    for directory in filter(None, os.environ.get("PATH", "").split(os.pathsep)):
        space.inputs.add_missing(directory, filter(lambda w: "/" not in w, command[1:]), "/")
    return Compiler(
        command,
        dialect,
        family,
        version=f"{family} {defined.get('__VERSION__', '').strip(chr(34))}",
        identity=digest_text(*command[1:], *sorted(set(digests)), *macros)[:12],
        include_dirs=tuple(
            os.path.normpath(line.strip()) for line in search.split("\n") if line[:1] == " "
        ),
        library_dirs=tuple(libraries),
        linker_flags=tuple(linker),
        linker=program,
        libcxx=zig or HOST.is_apple or "/c++/v1" in search,
        identity_macros={name: defined[name] for name in IDENTITY_MACROS if name in defined},
    )


def _programs(words: list[str]) -> list[str]:
    found: dict[str, None] = {}
    while words:
        path = shutil.which(words.pop(0))
        if path and (path := os.path.abspath(path)) not in found:
            found[path] = None
            with open(path, "rb") as file:
                start = file.read(4096)
            if start.startswith(b"#!"):
                words += re.findall(r"[\w/.+-]*(?:cc|\+\+|clang)[\w/.+-]*", os.fsdecode(start))
    return list(found)


def _library_dirs(command: tuple[str, ...], space: Workspace) -> list[str]:
    output = space.run("Inspecting the compiler", [*command, "-print-search-dirs"])[1]
    match = re.search(r"^libraries: =?(.*)", output, re.MULTILINE)
    folders = match[1].split(os.pathsep) if match else []
    folders += [*os.environ.get("LIBRARY_PATH", "").split(os.pathsep), "/usr/local/lib"]
    return list(dict.fromkeys(os.path.normpath(path) for path in folders if os.path.isdir(path)))


def _fastest_linker(command: tuple[str, ...], space: Workspace) -> list[str]:
    for name in HOST.fast_linkers:
        flag = f"-fuse-ld={name}"
        trial = [*command, flag, "-shared", "-lm", "-o", space.file("trial.so")]
        if shutil.which(f"ld.{name}") and space.run("Inspecting the compiler", trial)[0] == 0:
            return [flag]
    return []


def _linker_program(command: tuple[str, ...], choice: list[str], space: Workspace) -> str:
    name = "".join(["ld", *(f".{flag.removeprefix('-fuse-ld=')}" for flag in choice)])
    said = space.run("Inspecting the compiler", [*command, f"-print-prog-name={name}"])[1]
    return shutil.which(said.strip()) or ""
