"""The Python functions that native code calls by name."""

from __future__ import annotations

from typing import NoReturn

from .arrays import as_array, only_item
from .memory.borrowing import end_loans, lend_answer
from .memory.cycles import postpone
from .memory.keeping import let_go
from .writes import write_back

__all__ = [
    "as_array", "end_loans", "lend_answer", "let_go", "only_item", "postpone", "thrown",
    "write_back",
]  # fmt: skip

_EXCEPTIONS = {
    "interrupt": KeyboardInterrupt,
    "memory": MemoryError,
    "index": IndexError,
    "overflow": OverflowError,
    "value": ValueError,
    "other": RuntimeError,
}


def thrown(kind: str, message: bytes, sources: object) -> NoReturn:
    raise _EXCEPTIONS[kind](message.decode(errors="replace"))
