"""What to say about a crash: at once if the kernel lives, else when the next one starts."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import NoReturn

from ..diagnostic import CELL
from ..errors import CrashError
from . import places
from .binding import hooks

_CAUSES = {
    "null": "it used a null pointer (segmentation fault)",
    "memory": "it touched invalid memory (segmentation fault)",
    "stack": "stack overflow, from endless recursion or a very large local array",
    "overrun": "it wrote past the end of a local array",
    "division": "integer division by zero, or a division that overflows",
    "return": "it reached the end of a function with no return",
    "assert": "assert({}) failed",
    "abort": "abort() was called, or an exception was thrown where none can be caught",
    "exit": "it called exit({})",
    "index": "{}",
    "library": "a check in the standard library failed: {}",
    "undefined": "undefined behaviour: {}",
    "trap": "it ran an illegal instruction, which a compiler puts where code has no meaning",
}
_PLACES = {
    "allocator": "inside the memory allocator, often a sign of a double delete or an overrun",
    "far": "by so much that Python's own stack was overwritten",
    "parallel": "inside an OpenMP region",
    "unguarded": "outside a guarded call: in Cython code, another thread or a global's initialiser",
}

_debug_builds: dict[bytes, tuple[bytes, list[str]]] = {}  # by the path that each was loaded from


class _SymbolInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("rest", ctypes.c_size_t * 2))


def remember_debug_build(path: str, binary: bytes, numbered_source: str) -> None:
    _debug_builds[os.fsencode(path)] = binary, numbered_source.split("\n")


def thrown(kind: str, message: bytes, sources: Mapping[str, str]) -> NoReturn:
    if kind == "subscript":
        raise IndexError(places.bad_index(message.decode(errors="replace"), sources))
    hooks.thrown(kind, message, sources)


def crashed(
    name: str | None, cause: str, detail: bytes, trace: Sequence[int], sources: Mapping[str, str]
) -> NoReturn:
    if cause == "index":
        thrown("subscript", detail, sources)
    if cause == "interrupt":
        ctypes.pythonapi.PyErr_CheckSignals()
        raise KeyboardInterrupt
    what, _, place = detail.decode(errors="replace").partition("\n")
    lines = [f"{f'{name}()' if name else 'a destructor'} crashed: {_CAUSES[cause].format(what)}"]
    if located := _locate(trace) or place.replace(f"{CELL}:", "line "):
        lines.append(f"at {located}")
    if cause in ("null", "memory", "stack", "overrun"):
        lines.append("\nMemory may be damaged: save your work and restart the kernel.")
    if not located:
        lines.append("Run the cell with --debug to see the line.")
    raise CrashError("\n".join(lines))


def _locate(trace: Sequence[int]) -> str:
    """The innermost line of a --debug cell on the stack."""
    program = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    frames = []
    for address in filter(None, trace):
        info = _SymbolInfo()
        ctypes.CDLL(None).dladdr(ctypes.c_size_t(address), ctypes.byref(info))
        if info.file in _debug_builds:
            frames.append((info.file, address - info.base))
    if not frames or not program:
        return ""
    binary, source = _debug_builds[frames[0][0]]
    # Each address is just past the instruction that was running.
    offsets = [hex(offset - 1) for file, offset in frames if file == frames[0][0]]
    with tempfile.NamedTemporaryFile() as file:
        file.write(binary)
        file.flush()
        command = [program, "-i", "-e", file.name, *offsets]
        found = subprocess.run(command, capture_output=True, check=False).stdout
    for number in map(int, re.findall(rf"(?m)(?:^|/){CELL}:(\d+)", found.decode(errors="replace"))):
        if 0 < number <= len(source):
            return f"line {number}: {source[number - 1].strip()}"
    return ""


def take_notes(folder: str) -> list[str]:
    """The crashes that ended earlier processes. Each is told once."""
    notes = []
    for path in sorted(glob.glob(f"{glob.escape(folder)}/*")):
        with contextlib.suppress(OSError, ValueError, KeyError):
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read()
            os.unlink(path)
            cause, place, name, detail, *_ = text.split("\n")
            notes.append(
                f"An earlier session crashed{f' in {name}()' if name else ''}: "
                f"{_CAUSES[cause].format(detail)}. It could not be saved, because this happened "
                f"{_PLACES[place]}."
            )
    return notes
