"""The Python functions that native code calls by name."""

from __future__ import annotations

from typing import NoReturn

from .arrays import as_array

__all__ = ["as_array", "thrown"]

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
