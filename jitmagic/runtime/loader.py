"""Loads a binary afresh: a real copy, under a path that is never used again."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.machinery
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType

import xxhash

from ..builder import steps
from ..builder.build import Build
from ..builder.cache import Entry
from ..builder.inputs import fingerprint
from ..errors import CacheError, CompileError, JitError, ToolchainError
from . import binding, openmp

LIBRARY = "cell.so"

_process = ctypes.CDLL(None)
_libraries: dict[str, str] = {}  # the digest of each that cells link to, by its name


@dataclass
class Opened:
    path: str
    library: ctypes.CDLL

    def create_module(self, name: str) -> ModuleType:
        loader = importlib.machinery.ExtensionFileLoader(name, self.path)
        return importlib.util.module_from_spec(
            importlib.machinery.ModuleSpec(name, loader, origin=self.path)
        )


def execute(module: ModuleType) -> None:
    assert module.__spec__ and module.__spec__.loader
    module.__spec__.loader.exec_module(module)


def read(entry: Entry, name: str = LIBRARY) -> bytes:
    """The very bytes that will run are the ones that are checked."""
    with open(entry.file(name), "rb") as file:
        binary = file.read()
    if xxhash.xxh3_128_hexdigest(binary) != entry.outputs[name]:
        raise FileNotFoundError(f"{file.name} changed while it was in use")
    return binary


def check_libraries(build: Build, entry: Entry) -> None:
    """A process loads a shared library once, and would go on running the old one."""
    for path in entry.inputs.files:
        if path.endswith((".so", ".dylib")):
            location = os.path.normpath(os.path.join(build.folder, path))
            digest = fingerprint(location)[0]
            if _libraries.setdefault(os.path.basename(path), digest) != digest:
                raise ToolchainError(
                    f"{location} has changed since this process loaded it. Restart the kernel, "
                    "or build it with -S or --cmake, which need no restart."
                )


@contextlib.contextmanager
def opened(build: Build, binary: bytes, shared: bool = False) -> Iterator[Opened]:
    """`shared` makes its symbols visible to what is loaded later."""
    with build.cache.scratch() as folder:
        path = os.path.join(folder, f"cell-{os.urandom(8).hex()}.so")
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
            raise _explained(
                str(error).replace(f"{path}: ", "").replace(path, "the cell")
            ) from None
        finally:
            _process.fesetenv(floating_point_mode)
        if not shared:
            binding.native.add_code(os.fsencode(path))
            openmp.prepare_for_forks(library)
        yield Opened(path, library)


def demangled(text: str) -> str:
    program = shutil.which("c++filt") or shutil.which("llvm-cxxfilt")
    if program is None:
        return text
    return subprocess.run([program], input=text, capture_output=True, text=True, check=False).stdout


def _explained(message: str) -> JitError:
    if match := re.search(r"(?:undefined symbol:|symbol not found.*?') ?([^\s,']+)", message):
        return steps.missing_symbols([demangled(match[1]).strip()])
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
