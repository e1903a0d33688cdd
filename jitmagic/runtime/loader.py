"""Loads a binary afresh: a real copy, under a path that is never used again."""

import _imp
import contextlib
import ctypes
import importlib.machinery
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, cast

from ..errors import CacheError, CompileError, JitError, ToolchainError, missing_symbols
from . import binding, guarding, openmp
from .binding.memory import images
from .lines import Origin
from .statics import Link
from .system import HOST

_process = ctypes.CDLL(None)
_GONE = ModuleType("a released cell")
_libraries: dict[str, str] = {}  # the digest of each that cells link to, by its name


@dataclass
class Opened:
    path: str
    library: ctypes.CDLL
    libraries: Sequence[str] = ()  # the shared ones that it was linked to
    watched: Sequence[str] = ()  # the allocator's functions that it wraps
    module: ModuleType | None = None  # the binary's own, which is yet to run
    link: Link | None = None

    def create_module(self, name: str) -> ModuleType:
        """Its file must still be there."""
        loader = importlib.machinery.ExtensionFileLoader(name, self.path)
        return importlib.util.module_from_spec(
            importlib.machinery.ModuleSpec(name, loader, origin=self.path)
        )


class _WeakModule:
    """Unlike `weakref.proxy` it is hashable, as code that walks `sys.modules` expects."""

    def __init__(self, module: ModuleType) -> None:
        self._jit_module = weakref.ref(module)

    def __getattribute__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_jit_module")() or _GONE, name)


def register(name: str, module: ModuleType) -> None:
    """Makes it importable for as long as something else refers to it."""
    # A collection may come while sys.modules is being walked, so keys are removed only here.
    for key, value in sys.modules.copy().items():
        if isinstance(value, _WeakModule) and vars(value) is vars(_GONE):
            del sys.modules[key]
    sys.modules[name] = cast(ModuleType, _WeakModule(module))


def execute(module: ModuleType) -> None:
    binding.native.call_guarded(_imp.exec_dynamic, module)


def give_back_free_memory() -> None:
    """glibc would keep the pages of an old run's blocks."""
    if trim := getattr(_process, "malloc_trim", None):
        trim(0)


def check_libraries(digests: Mapping[str, str]) -> None:
    """A process loads a shared library once, and would go on running the old one."""
    for path, digest in digests.items():
        if _libraries.setdefault(os.path.basename(path), digest) != digest:
            raise ToolchainError(
                f"{path} has changed since this process loaded it. Restart the kernel, "
                "or build it with -S or --cmake, which need no restart."
            )


def open_shared(scratch: str, binary: bytes) -> Opened:
    """For code of our own, whose symbols are visible to what is loaded later."""
    return _open(scratch, binary, os.RTLD_GLOBAL)


def open_cell(
    scratch: str, binary: bytes, origin: Origin | None = None, link: Link | None = None
) -> Opened:
    with _keeping_floating_point_mode():
        if HOST.is_elf:
            # A fault inside dlopen would leave its lock held, so the initialisers are run after.
            inert, initialisers = images.without_initialisers(binary)
            opened = _open(scratch, inert, 0)
            if link:
                link.before_initialisers(opened.library)
            guarding.start(opened.library, binary, initialisers, origin)
        else:
            opened = _open(scratch, binary, 0)
            openmp.prepare_for_forks(opened.library)
    return opened


def _open(scratch: str, binary: bytes, mode: int) -> Opened:
    path = os.path.join(scratch, f"cell-{os.urandom(8).hex()}.so")
    with open(path, "wb") as file:
        file.write(binary)
    try:
        return Opened(path, ctypes.CDLL(path, os.RTLD_NOW | mode))
    except OSError as error:
        if not os.path.exists(path):
            raise FileNotFoundError("the cache was deleted during the load") from None
        raise _explained(str(error).replace(f"{path}: ", "").replace(path, "the cell")) from None


@contextlib.contextmanager
def _keeping_floating_point_mode() -> Iterator[None]:
    """A library that was linked with -ffast-math turns off subnormal numbers as it loads."""
    mode = ctypes.create_string_buffer(512)
    _process.fegetenv(mode)
    try:
        yield
    finally:
        _process.fesetenv(mode)


def demangled(text: str) -> str:
    program = shutil.which("c++filt") or shutil.which("llvm-cxxfilt")
    if program is None:
        return text
    return subprocess.run(
        [program], input=text, capture_output=True, text=True, check=False
    ).stdout.rstrip()


def _explained(message: str) -> JitError:
    if match := re.search(r"(?:undefined symbol:|symbol not found.*?') ?([^\s,']+)", message):
        return missing_symbols([demangled(match[1]).strip()])
    if re.search("GLIBCXX_|CXXABI_", message):
        return ToolchainError(
            f"{message}\nThis Python has loaded an older C++ library than the compiler's. In "
            "conda, run: conda install -c conda-forge libstdcxx-ng (or cxx-compiler), and restart "
            "the kernel. Elsewhere, choose an older compiler with --compiler."
        )
    if "failed to map segment" in message:
        return CacheError(
            f"{message}\nThe cache may be on a noexec file system; set JITMAGIC_CACHE_DIR."
        )
    return CompileError(f"the cell was built, but cannot be loaded: {message}")
