"""Builds the native code that every cell shares, and says how a cell is linked to it."""

import ctypes
import functools
import os
import re
from dataclasses import replace
from pathlib import Path

from .builder import compiling, flags, linking
from .builder.build import Build, Task, Workspace
from .builder.toolchain import Compiler, python_includes
from .builder.unit import Unit
from .builder.versions import PACKAGE, numpy_include, package_key
from .product import LIBRARY
from .runtime import startup, system
from .runtime.system import HOST

NATIVE = os.path.join(PACKAGE, "runtime", "native")
_GLUE = os.path.join(PACKAGE, "cpp", "include", "jit", "glue")
_STREAMS = ("_ZSt4cout", "_ZSt4cerr", "_ZSt4clog", "_ZSt5wcout", "_ZSt5wcerr", "_ZSt3cin")
_USES_STREAMS = re.compile(b"__wrap__ZSt[345]w?c")
# A first cell waits for the runtime. These passes cost that wait more than they save calls.
_SLOW_PASSES = [
    f"-fno-{name}"
    for name in (
        "inline-functions", "inline-small-functions", "partial-inlining", "ipa-sra", "ipa-cp",
        "thread-jumps", "tree-pre", "tree-vrp", "tree-vectorize", "code-hoisting", "gcse",
        "rerun-cse-after-loop", "schedule-insns2", "expensive-optimizations",
    )
]  # fmt: skip


def runtime_task(compiler: Compiler) -> Task[None]:
    """It is plain C for any CPU, so one entry serves every compiler."""
    key = system_key() | package_key("numpy")
    make = functools.partial(_make_library, replace(compiler, dialect="c"), "runtime.c")
    return Task("runtime", "", key, make)


def streams_task(compiler: Compiler) -> Task[None]:
    make = functools.partial(_make_library, replace(compiler, dialect="c++"), "streams.cpp")
    return Task("stream support", "", system_key(), make)


def missing(compiler: Compiler, source: str) -> list[Task[None]]:
    """What loading a cell is likely to need, so that it can be built beside the cell."""
    tasks = [] if startup.has_runtime() else [runtime_task(compiler)]
    if (
        not startup.has_streams()
        and _wraps_streams(compiler)
        and re.search(r"\bw?c(in|out|err|log)\b", source)
    ):
        tasks.append(streams_task(compiler))
    return tasks


def needed(compiler: Compiler, binary: bytes) -> list[Task[None]]:
    """What a new process needs in order to load the binary."""
    return [
        runtime_task(compiler),
        *([streams_task(compiler)] if _USES_STREAMS.search(binary) else []),
    ]


def link_flags(compiler: Compiler) -> list[str]:
    """Send a cell's output, and its ways of ending the process, to the runtime."""
    return wrap_flags(compiler, [*_wrapped(), *(_STREAMS if not compiler.libcxx else ())])


def watch_flags(compiler: Compiler, debug: bool) -> list[str]:
    """Let the runtime see what a bound cell allocates and frees."""
    return wrap_flags(compiler, bound_wrappers() + _wrapped_in("accesses.h") * debug)


def allocation_guard(compiler: Compiler, debug: bool) -> tuple[list[Task[None]], list[str]]:
    """The object and the flags with which it sees that of a Cython cell."""
    if not HOST.wraps:
        return [], []
    code = ("-O2", "-fPIC", "-w", "-fvisibility=hidden", *flags.any_cpu(compiler))
    chosen = flags.Flags(code, ("JIT_DEBUG",) * debug, system_dirs=(NATIVE, _GLUE))
    unit = Unit(
        compiler, chosen, "Compiling the support code", "#include <allocation.h>\n", local=False
    )
    names = [name for name in watched() if compiler.dialect == "c++" or not name.startswith("_Z")]
    return [compiling.object_task(unit)], wrap_flags(
        compiler, names + _wrapped_in("accesses.h") * debug
    )


def openmp_guard(compiler: Compiler) -> tuple[list[Task[None]], list[str]]:
    """The object and the flags with which a cell's OpenMP regions can be abandoned."""
    if not HOST.wraps:
        return [], []
    files = ["gomp.c"] if compiler.family == "gcc" else ["kmp.c", "kmp_loops.h"]
    text = "".join(Path(NATIVE, name).read_text() for name in ("team.h", *files))
    names = set(re.findall(r"\b(?:GOMP_|__kmpc_|omp_(?:un)?set_\w*lock)\w*", text))
    code = flags.Flags(
        code=("-O2", "-fPIC", "-w", "-fexceptions", "-fvisibility=hidden", *flags.any_cpu(compiler))
    )
    path = os.path.join(NATIVE, files[0])
    unit = Unit(
        replace(compiler, dialect="c"), code, "Compiling the OpenMP guard", path=path, local=False
    )
    return [compiling.object_task(unit)], wrap_flags(
        compiler, sorted(names - {"__kmpc_global_thread_num"})
    )


def watched() -> list[str]:
    return _wrapped_in("allocation.h")


def bound_wrappers() -> list[str]:
    return [*watched(), *_wrapped_in("abandoning.h")]


@functools.cache
def _wrapped_in(header: str) -> list[str]:
    pattern = r"(?m)^(?:ALLOCATES\(|FREES\(|WRAP\([^,]*,\s*)(\w+)"
    return re.findall(pattern, Path(_GLUE, header).read_text())


def provides(symbol: str) -> bool:
    """Whether a cell finds it in any process that loads the cell."""
    return symbol.startswith(("jitmagic_", "__wrap_")) or hasattr(ctypes.pythonapi, symbol)


def prepare(build: Build, compiler: Compiler, binary: bytes) -> None:
    """Load whatever the binary will look for."""
    if not startup.has_runtime():
        code = build.get(runtime_task(compiler)).read(LIBRARY)
        with build.cache.scratch() as folder:
            startup.start_runtime(folder, code, os.path.join(build.cache.root, "crashes"))
    if _USES_STREAMS.search(binary):
        if not startup.has_streams():
            code = build.get(streams_task(compiler)).read(LIBRARY)
            with build.cache.scratch() as folder:
                startup.start_streams(folder, code)
        startup.reset_streams()
    startup.begin_calls()


def wrap_flags(compiler: Compiler, names: list[str]) -> list[str]:
    if not HOST.wraps:
        return []
    if compiler.family == "zig":
        return [f"-Wl,-wrap,{name}" for name in names]
    return ["-Wl," + ",".join(f"--wrap={name}" for name in names)]


def _make_library(compiler: Compiler, source: str, space: Workspace) -> None:
    code = ["-O2" if source.endswith(".c") else "-O0", "-fPIC", "-fno-plt", "-w"]
    # C++ exceptions pass through it, and probing its gap in the stack would slow every call.
    code += ["-fexceptions", "-fno-stack-clash-protection", *flags.any_cpu(compiler)]
    code += _SLOW_PASSES if compiler.family == "gcc" else []
    unit = Unit(
        compiler,
        flags.Flags(code=tuple(code), system_dirs=(*python_includes(), numpy_include())),
        "Compiling the runtime",
        path=os.path.join(NATIVE, source),
        local=False,
    )
    compiling.compile_unit(space, unit, space.file("runtime.o"))
    libraries = [*flags.shared_library(), *HOST.runtime_libraries]
    linking.link(space, compiler, [space.file("runtime.o")], libraries, space.output(LIBRARY))


def _wraps_streams(compiler: Compiler) -> bool:
    # libc++ is linked into the cell, and its streams go through the wrapped fwrite.
    return HOST.wraps and compiler.dialect == "c++" and not compiler.libcxx


@functools.cache
def _wrapped() -> list[str]:
    headers = "wrappers.h", "input.h", "interrupts.h", "locks.h"
    text = "".join(Path(NATIVE, name).read_text() for name in headers)
    checks = re.findall(r"(?m)^CHECK\((\w+)", text)
    names = re.findall(r"(?m)^(?:[\w*]+ WRAP|LOCKS|SCANS)\((\w+)", text)
    return [*names, "stdin", "stdout", "stderr", *(f"__ubsan_handle_{name}" for name in checks)]


def system_key() -> dict[str, str]:
    return {"the system": system.description()}
