"""Cython's support for functions and memoryviews, built once and not into every cell."""

from __future__ import annotations

import functools
import os
import sys
import threading
from dataclasses import replace

from ..builder import flags, steps
from ..builder.build import Build, Task
from ..builder.toolchain import Compiler, python_includes
from ..builder.versions import package_key
from ..builder.workspace import Workspace
from ..runtime import loader, support

NAME = "_jitmagic_cython_shared"

_lock = threading.RLock()
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def task(compiler: Compiler) -> Task:
    """It is plain C for any CPU, so one entry serves every compiler."""
    make = functools.partial(_make, replace(compiler, dialect="c"))
    return Task("Cython's shared module", "", support.system_key() | package_key("Cython"), make)


def load(build: Build, compiler: Compiler) -> None:
    with _lock:
        if NAME not in sys.modules:
            with loader.opened(
                build, loader.read(build.get(task(compiler))), shared=True
            ) as opened:
                loader.execute(opened.create_module(NAME))


def _make(compiler: Compiler, space: Workspace) -> None:
    from .translate import write_shared_module

    code = ("-O2", "-fPIC", "-fwrapv", "-w", "-fvisibility=hidden", *flags.any_cpu(compiler))
    chosen = flags.Flags(code, ("NDEBUG",), system_dirs=tuple(python_includes()))
    text = write_shared_module(space, NAME)
    unit = steps.Unit(compiler, chosen, "Compiling Cython's shared module", text, local=False)
    steps.compile_unit(space, unit, space.file("shared.o"))
    library = space.output(loader.LIBRARY)
    steps.link(space, compiler, [space.file("shared.o")], flags.shared_library(), library)
