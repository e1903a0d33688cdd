"""Where a cell can store a pointer outside its own binary: in its libraries, and in threads."""

import ctypes
import functools
import os
import re
from typing import Any

from ..interface import POINTING, UNKNOWN
from . import binding
from .binding.memory import globals
from .binding.memory.images import Image
from .binding.memory.things import new_place
from .loader import Opened
from .system import HOST

# These belong to the whole process.
_SYSTEM = re.compile(
    r"lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(abi)?|g?omp|gfortran|quadmath)\.so|ld-"
)

_watched: dict[int, Any] = {}  # the place of each library's globals, by its handle


def outside_places(cell: Opened, starts_threads: bool) -> list[Any]:
    if not HOST.is_elf:
        return []
    places = [_watch(library, cell) for library in map(_loaded, cell.libraries) if library]
    if starts_threads:
        places.append(_threads())
    return places


def _loaded(path: str) -> ctypes.CDLL | None:
    is_pythons = "site-packages" in path.split(os.sep)
    if _SYSTEM.match(os.path.basename(path)) or is_pythons:
        return None
    try:
        return ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:  # the cell had no need of it, or it is a linker script
        return None


def _watch(library: ctypes.CDLL, cell: Opened) -> Any:
    """From now on the runtime sees what it allocates and frees, as it does for a cell."""
    if library._handle not in _watched:
        wrappers = {name.encode(): getattr(cell.library, f"__wrap_{name}") for name in cell.watched}
        addresses = {n: ctypes.cast(f, ctypes.c_void_p).value or 0 for n, f in wrappers.items()}
        Image(library).redirect(addresses)
        _watched[library._handle] = globals.place_of(library, None)
    return _watched[library._handle]


@functools.cache
def _threads() -> Any:
    address, size, _ = binding.native.thread_watch()
    return new_place(address, size, [UNKNOWN.at((0, size, POINTING))])
