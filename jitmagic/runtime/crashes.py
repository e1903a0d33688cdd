"""What to say about a crash: at once if the kernel lives, else when the notebook's next starts."""

import contextlib
import glob
import os
import sys
import zlib
from collections.abc import Mapping

from .. import reporting
from ..errors import CrashError
from . import lines, places
from .binding import hooks
from .binding.exceptions import Object

CAUSES = {
    "null": "it used a null pointer (segmentation fault)",
    "memory": "it touched invalid memory (segmentation fault)",
    "stack": "stack overflow, from endless recursion or a very large local array",
    "overrun": "it wrote past the end of a local array",
    "access": "it {}",
    "double free": "it freed the same memory twice, as with a double delete",
    "bad free": "it freed what no allocation begins at, as with a local, or new[] and delete",
    "division": "integer division by zero, or a division that overflows",
    "return": "it reached the end of a function with no return",
    "assert": "assert({}) failed",
    "abort": "abort() was called, or an exception was thrown where none can be caught",
    "terminate": "an exception was thrown where none can be caught: {}",
    "no exception": "std::terminate was called, as when a std::thread is dropped without a join",
    "exit": "it called exit({})",
    "library": "a check in the standard library failed: {}",
    "undefined": "undefined behaviour: {}",
    "trap": "it ran an illegal instruction, which a compiler puts where code has no meaning",
}
_DAMAGING = ("null", "memory", "stack", "overrun")
_PLACES = {
    "allocator": "inside the memory allocator, which is a sign that memory had been overwritten",
    "far": "by so much that Python's own stack was overwritten",
    "unguarded": "in code that a library called, on its own thread or through cfunc",
    "elsewhere": "outside any cell's code, though a cell may have damaged memory earlier",
}


def thrown(kind: str, message: bytes, sources: Mapping[str, str], object_: Object) -> BaseException:
    if kind == "subscript":
        sources = lines.sources_at([object_[1]]) or sources
        return IndexError(places.bad_index(message.decode(errors="replace"), sources))
    return hooks.thrown(kind, message, sources, object_)


def crashed(
    name: str | None, cause: str, detail: bytes, trace: bytes, sources: Mapping[str, str]
) -> CrashError:
    what, _, place = detail.decode(errors="replace").partition("\n")
    said = [f"{_title(name or 'a destructor')} crashed: {CAUSES[cause].format(what)}"]
    if cause in ("assert", "return"):  # the place is known, and its callers add little
        sources = lines.sources_at(memoryview(trace).cast("P")) or sources
        said += lines.shown([places.described(place, sources)])
    else:
        said += lines.of_trace(
            memoryview(trace).cast("P"), name if cause.endswith("free") else None
        )
    if cause in _DAMAGING:
        said.append("\nMemory may be damaged: save your work and restart the kernel.")
    return CrashError("\n".join(said))


def show_error(error: BaseException) -> None:
    """For a thread that crashed when no call was waiting for it."""
    kind = "" if isinstance(error, CrashError) else "A cell's thread ended with "
    print(f"{kind}{type(error).__name__}: {error}", file=sys.stderr, flush=True)


def _title(name: str) -> str:
    return name if " " in name else f"{name}()"


def note_path(folder: str) -> str:
    return f"{_notes_of_this_notebook(folder)}{os.getpid()}"


def take_notes(folder: str) -> list[str]:
    """The crashes that ended this notebook's earlier kernels. Each is told once."""
    notes = []
    for path in sorted(glob.glob(f"{glob.escape(_notes_of_this_notebook(folder))}*")):
        with contextlib.suppress(OSError, ValueError, KeyError):
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read()
            os.unlink(path)
            cause, place, name, detail, *_ = text.split("\n")
            notes.append(
                f"This notebook's earlier kernel crashed{f' in {_title(name)}' if name else ''}: "
                f"{CAUSES[cause].format(detail)}. It could not be saved, because this happened "
                f"{_PLACES[place]}. Try the cell with --debug."
            )
    return notes


def _notes_of_this_notebook(folder: str) -> str:
    return os.path.join(folder, f"{zlib.crc32(os.fsencode(reporting.notebook)):08x}-")
