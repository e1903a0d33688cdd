"""Cython's support for functions and memoryviews, built once and not into every cell."""

import _imp
import functools
import os
import sys
import threading
from dataclasses import replace

from .. import support
from ..builder import compiling, flags, linking
from ..builder.build import Build, Task, Workspace
from ..builder.toolchain import Compiler, python_includes
from ..builder.unit import Unit
from ..builder.versions import package_key
from ..options import Options
from ..product import LIBRARY
from ..recipe import Recipe
from ..runtime import loader
from .names import SHARED_MODULE
lazy from . import helpers
lazy from .translate import translate, write_shared_module

_lock = threading.RLock()
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def cython_key() -> dict[str, str]:
    return package_key("Cython", "Shadow.py")


def task(compiler: Compiler) -> Task[None]:
    """It is plain C for any CPU, so one entry serves every compiler."""
    make = functools.partial(_make, replace(compiler, dialect="c"))
    return Task("Cython's shared module", "", support.system_key() | cython_key(), make)


def load(build: Build, compiler: Compiler) -> None:
    with _lock:
        if SHARED_MODULE not in sys.modules:
            code = build.get(task(compiler)).read(LIBRARY)
            with build.cache.scratch() as folder:
                module = loader.open_shared(folder, code).create_module(SHARED_MODULE)
                _imp.exec_dynamic(module)


def _make(compiler: Compiler, space: Workspace) -> None:
    code = ("-O2", "-fPIC", "-fwrapv", "-w", "-fvisibility=hidden", *flags.any_cpu(compiler))
    chosen = flags.Flags(code, ("NDEBUG",), system_dirs=tuple(python_includes()))
    sample = translate(
        space, Recipe("cython", helpers.SAMPLE, Options(), folder=space.folder), True
    )
    sample.check()
    texts = write_shared_module(space, SHARED_MODULE), helpers.exported(sample.code)
    objects = [space.file("shared.o"), space.file("helpers.o")]
    for text, output in zip(texts, objects, strict=True):
        unit = Unit(compiler, chosen, "Compiling Cython's shared module", text, local=False)
        compiling.compile_unit(space, unit, output)
    linking.link(space, compiler, objects, flags.shared_library(), space.output(LIBRARY))
