"""What `jitmagic log` shows: the last build's commands, their output, and its reasons."""

import contextlib
import logging
import os

from .cache import Cache

logger = logging.getLogger("jitmagic")
logger.addHandler(logging.NullHandler())
_last: list[str] = []


class Log:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._has_work = False  # a log of hits alone is not worth a write to the disk

    def add(self, text: str, work: bool = False) -> None:
        self._lines.append(text)
        self._has_work |= work

    def save(self, cache: Cache, error: BaseException | None) -> None:
        if error is not None:
            self.add(f"{type(error).__name__}: {error}")
        text = "\n".join(self._lines)
        if text:
            _last[:] = self._lines
            logger.log(logging.INFO if self._has_work else logging.DEBUG, text)
        if self._has_work:
            with contextlib.suppress(OSError), cache.scratch() as scratch:
                with open(f"{scratch}/log", "w", encoding="utf-8", errors="replace") as file:
                    file.write(text)
                os.replace(file.name, os.path.join(cache.root, "last.log"))


def last_log(cache: Cache) -> str:
    """This process's last build, or else the last one that anybody made in this cache."""
    if _last:
        return "\n".join(_last)
    try:
        with open(os.path.join(cache.root, "last.log"), encoding="utf-8") as file:
            return file.read()
    except FileNotFoundError:
        return "Nothing has been built yet."
