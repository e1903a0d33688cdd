"""Tells the runtime whose code is where, and starts a cell's binary under the guard."""

import contextlib
import ctypes
import os
import re

from . import binding, lines, openmp
from .binding.binaries import library_of
from .binding.descriptions import Library
from .binding.memory.images import Image

_CELL, _SYSTEM, _UNWINDER = 1, 2, 3  # see Author in native/code.h
_STARTS_THREADS = re.compile(b"pthread_create|_M_start_thread")

_unseen = dict.fromkeys(["libc.so.6", "libpthread.so.0", "libstdc++.so.6", "libgomp.so.1"], _SYSTEM)
_unseen["libgcc_s.so.1"] = _UNWINDER
_for_threads: list[Library] = []  # an initialiser's threads may outlive everything else


def add_system_code(library: ctypes.CDLL, author: int = _SYSTEM) -> None:
    """A call that waits in it can be abandoned."""
    for start, end in Image(library).code():
        binding.native.add_code(start, end, author)


def start(
    cell: ctypes.CDLL, binary: bytes, initialisers: range, origin: lines.Origin | None
) -> None:
    for name, author in list(_unseen.items()):
        with contextlib.suppress(OSError):
            add_system_code(ctypes.CDLL(name, os.RTLD_NOLOAD | os.RTLD_LAZY), author)
            _unseen.pop(name, None)
    image, library = Image(cell), library_of(cell, None, releases_gil=True)
    for start, end in image.code():
        binding.native.add_code(start, end, _CELL)
    if origin:
        lines.remember(image.base, image.size, origin)
        library.sources = dict(origin.sources)
    if _STARTS_THREADS.search(binary):
        image.redirect(binding.native.thread_watch()[2])
        _for_threads.append(library)
    openmp.prepare_for_forks(cell)
    for offset in initialisers:
        function = ctypes.c_size_t.from_address(image.base + offset).value
        binding.native.initialise(ctypes.addressof(library), function, "a global's initialiser")
