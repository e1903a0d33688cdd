"""Loads a binary afresh: a real copy, under a path that is never used again."""

from __future__ import annotations

import ctypes
import importlib.machinery
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType

from ..errors import CacheError, CompileError, JitError, ToolchainError, missing_symbols
from . import binding, openmp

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

    def create_module(self, name: str) -> ModuleType:
        """Its file must still be there."""
        loader = importlib.machinery.ExtensionFileLoader(name, self.path)
        return importlib.util.module_from_spec(
            importlib.machinery.ModuleSpec(name, loader, origin=self.path)
        )


def register(name: str, module: ModuleType) -> None:
    """Makes it importable for as long as something else refers to it."""

    def forget(_: object) -> None:
        # A collection may come while sys.modules is being walked, so no key is removed now.
        if sys.modules.get(name) is proxy:
            sys.modules[name] = _GONE

    for gone in [key for key, value in sys.modules.copy().items() if value is _GONE]:
        del sys.modules[gone]
    proxy = sys.modules[name] = weakref.proxy(module, forget)


def execute(module: ModuleType) -> None:
    assert module.__spec__ and module.__spec__.loader
    module.__spec__.loader.exec_module(module)


def check_libraries(digests: Mapping[str, str]) -> None:
    """A process loads a shared library once, and would go on running the old one."""
    for path, digest in digests.items():
        if _libraries.setdefault(os.path.basename(path), digest) != digest:
            raise ToolchainError(
                f"{path} has changed since this process loaded it. Restart the kernel, "
                "or build it with -S or --cmake, which need no restart."
            )


def open_library(scratch: str, binary: bytes, shared: bool = False) -> Opened:
    """`shared` makes its symbols visible to what is loaded later."""
    path = os.path.join(scratch, f"cell-{os.urandom(8).hex()}.so")
    with open(path, "wb") as file:
        file.write(binary)
    # A library that was linked with -ffast-math turns off subnormal numbers as it loads.
    floating_point_mode = ctypes.create_string_buffer(512)
    _process.fegetenv(floating_point_mode)
    try:
        library = ctypes.CDLL(path, os.RTLD_NOW | (os.RTLD_GLOBAL if shared else 0))
    except OSError as error:
        if not os.path.exists(path):
            raise FileNotFoundError("the cache was deleted during the load") from None
        raise _explained(str(error).replace(f"{path}: ", "").replace(path, "the cell")) from None
    finally:
        _process.fesetenv(floating_point_mode)
    if not shared:
        binding.native.add_code(os.fsencode(path))
        openmp.prepare_for_forks(library)
    return Opened(path, library)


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
