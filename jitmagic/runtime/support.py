"""Builds and loads the native runtime, once in each process."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import platform
import re
import signal
import sys
import threading
import types
from dataclasses import replace

from ..builder import events, flags, steps
from ..builder.build import Build, Task
from ..builder.toolchain import Compiler, python_includes
from ..builder.versions import numpy_include, package_key
from ..builder.workspace import Workspace
from . import binding, crashes, loader, output
from .binding import hooks

NATIVE = os.path.join(os.path.dirname(__file__), "native")
RUNTIME = "_jitmagic_runtime"
_STREAMS = ("_ZSt4cout", "_ZSt4cerr", "_ZSt4clog")
_USES_STREAMS = b"__wrap__ZSt4c"

_lock = threading.RLock()
_streams: ctypes.CDLL | None = None
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def runtime_task(compiler: Compiler) -> Task:
    """It is plain C for any CPU, so one entry serves every compiler."""
    key = system_key() | package_key("numpy")
    make = functools.partial(_make_library, replace(compiler, dialect="c"), "runtime.c")
    return Task("runtime", "", key, make)


def streams_task(compiler: Compiler) -> Task:
    make = functools.partial(_make_library, replace(compiler, dialect="c++"), "streams.cpp")
    return Task("stream support", "", system_key(), make)


def missing(compiler: Compiler, source: str) -> list[Task]:
    """What loading a cell is likely to need, so that it can be built beside the cell."""
    tasks = [] if binding.native else [runtime_task(compiler)]
    if not _streams and _wraps_streams(compiler) and re.search(r"\bc(out|err|log)\b", source):
        tasks.append(streams_task(compiler))
    return tasks


def needed(compiler: Compiler, binary: bytes) -> list[Task]:
    """What a new process needs in order to load the binary."""
    return [runtime_task(compiler), *([streams_task(compiler)] if _USES_STREAMS in binary else [])]


def link_flags(compiler: Compiler) -> list[str]:
    """Send a cell's output, and its ways of ending the process, to the runtime."""
    if sys.platform != "linux":
        return []
    names = [*_wrapped(), *(_STREAMS if not compiler.libcxx else ())]
    if compiler.family == "zig":
        return [f"-Wl,-wrap,{name}" for name in names]
    return ["-Wl," + ",".join(f"--wrap={name}" for name in names)]


def prepare(build: Build, compiler: Compiler, binary: bytes) -> None:
    """Load whatever the binary will look for."""
    global _streams
    with _lock:
        if binding.native is None:
            _start(build, compiler)
        if _USES_STREAMS in binary:
            if _streams is None:
                with loader.opened(
                    build, loader.read(build.get(streams_task(compiler))), True
                ) as it:
                    _streams = it.library
            _streams.jitmagic_reset_streams()
    begin_execution()


def begin_execution() -> None:
    """Count output from zero, and take SIGINT back: ipykernel resets it for each cell."""
    if binding.native:
        binding.native.limit_output(events.output_limit)
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            binding.native.watch_interrupts()


def _start(build: Build, compiler: Compiler) -> None:
    native = sys.modules.get(RUNTIME)  # it outlives a reload of this package
    if native is None:
        with loader.opened(build, loader.read(build.get(runtime_task(compiler))), True) as opened:
            native = sys.modules[RUNTIME] = opened.create_module(RUNTIME)
        with contextlib.suppress(OSError):
            build.cache.folder("crashes")
        native.watch_faults(os.fsencode(os.path.join(build.cache.root, "crashes")))
    functions = {name: getattr(hooks, name) for name in hooks.__all__}
    native.set_hooks(
        types.SimpleNamespace(**functions, crashed=crashes.crashed, deliver_output=output.deliver)
    )
    binding.native = native


def _make_library(compiler: Compiler, source: str, space: Workspace) -> None:
    code = ["-O2" if source.endswith(".c") else "-O0", "-fPIC", "-fno-plt", "-w"]
    # C++ exceptions pass through it, and probing its gap in the stack would slow every call.
    code += ["-fexceptions", "-fno-stack-clash-protection", *flags.any_cpu(compiler)]
    unit = steps.Unit(
        compiler,
        flags.Flags(code=tuple(code), system_dirs=(*python_includes(), numpy_include())),
        "Compiling the runtime",
        path=os.path.join(NATIVE, source),
        local=False,
    )
    steps.compile_unit(space, unit, space.file("runtime.o"))
    libraries = [
        *flags.shared_library(),
        "-pthread",
        *(["-ldl", "-lrt"] * (sys.platform == "linux")),
    ]
    steps.link(space, compiler, [space.file("runtime.o")], libraries, space.output(loader.LIBRARY))


def _wraps_streams(compiler: Compiler) -> bool:
    # libc++ is linked into the cell, and its streams go through the wrapped fwrite.
    return sys.platform == "linux" and compiler.dialect == "c++" and not compiler.libcxx


@functools.cache
def _wrapped() -> list[str]:
    with open(os.path.join(NATIVE, "wrappers.h")) as file:
        text = file.read()
    checks = re.findall(r"^CHECK\((\w+)", text, re.MULTILINE)
    names = re.findall(r"^\w+ WRAP\((\w+)\)", text, re.MULTILINE)
    return names + [f"__ubsan_handle_{name}" for name in checks]


def system_key() -> dict[str, str]:
    libc = os.confstr("CS_GNU_LIBC_VERSION") if sys.platform == "linux" else sys.platform
    return {"the system": f"{platform.machine()} {libc}"}
