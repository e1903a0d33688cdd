"""Keeps the cache under its cap, and collects what killed builds left."""

import contextlib
import os
import shutil
import socket
import time
from dataclasses import dataclass

from .cache import NEVER, Cache, children, lease, release

_ABANDONED_AFTER_S = 24 * 3600


@dataclass(frozen=True)
class Usage:
    path: str
    size: int
    last_used: float


def survey(cache: Cache) -> list[Usage]:
    """Every entry, the one used longest ago first."""
    found = []
    for subject in children(os.path.join(cache.root, "entries")):
        for path in children(subject):
            if os.path.isdir(path):
                with contextlib.suppress(OSError):  # another process may remove it meanwhile
                    found.append(Usage(path, _size(path), os.path.getmtime(path)))
    return sorted(found, key=lambda usage: usage.last_used)


def make_room(cache: Cache, only_drafts: bool) -> None:
    prune(cache, cache.limit * 9 // 10, only_drafts=True)
    if cache.seems_full() and not only_drafts:
        prune(cache, cache.limit * 9 // 10)


def prune(cache: Cache, limit: int, only_drafts: bool = False) -> list[Usage]:
    """Drop the entries used longest ago until the rest fit in `limit` bytes."""
    collect_leftovers(cache)
    entries = survey(cache)
    size = sum(usage.size for usage in entries)
    removed = []
    for usage in entries:
        may_go = usage.last_used == NEVER or not only_drafts
        if size > limit and may_go and cache.remove(usage.path):
            size -= usage.size
            removed.append(usage)
    for subject in children(os.path.join(cache.root, "entries")):
        if all(path.endswith(".lock") for path in children(subject)):
            _remove_unused_subject(subject)
    with contextlib.suppress(OSError):
        os.truncate(os.path.join(cache.root, "ledger"), 0)
        cache.count(size)
    return removed


def collect_leftovers(cache: Cache) -> None:
    for path in children(os.path.join(cache.root, "work")):
        if _is_abandoned(path) and (descriptor := lease(path, exclusive=True)) is not None:
            shutil.rmtree(path, ignore_errors=True)
            release(descriptor)


def _size(path: str) -> int:
    return sum(
        os.lstat(os.path.join(folder, name)).st_size
        for folder, _, names in os.walk(path)
        for name in names
    )


def _is_abandoned(path: str) -> bool:
    host, _, rest = os.path.basename(path).partition("@")
    process = rest.partition("@")[0]
    try:
        if host == "removed" or time.time() - os.path.getmtime(path) > _ABANDONED_AFTER_S:
            return True
        if host == socket.gethostname() and process.isdigit():
            os.kill(int(process), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _remove_unused_subject(subject: str) -> None:
    # A builder leases the subject for as long as it waits for, or holds, a lock in it.
    descriptor = lease(subject, exclusive=True)
    if descriptor is not None:
        with contextlib.suppress(OSError):
            for path in children(subject):
                if path.endswith(".lock"):
                    os.unlink(path)
            os.rmdir(subject)
        release(descriptor)
