"""Immutable, checksummed entries on disk.

An entry is `entries/<subject>/<key>.<time>/`. The subject is what is built, such as a cell's text;
the key is how. Several entries can share a key when the files that they read differ. An entry is
built in `work/` and published by one rename. Any damage is a miss with a reason.
"""

import contextlib
import fcntl
import os
import pickle
import re
import shutil
import socket
import stat
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import xxhash

from ..diagnostic import Diagnostic
from ..errors import CacheError, OptionError
from .inputs import Inputs, fingerprint, matches
from .location import FORMAT, cache_root

MANIFEST = "manifest"
_MANIFEST_LAYOUT = 2  # a manifest of any other layout fails its checksum, and so is a miss
LEDGER_UNIT = 2**14
NEVER = 0  # as the time when an entry was last used
_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# A cache of compiled cells, by jitmagic.\n"
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


@dataclass
class Entry[T]:
    path: str
    label: str
    key: dict[str, str]
    inputs: Inputs
    shown: list[Diagnostic]  # warnings, which a hit shows again
    pickled_value: bytes  # apart from the rest, so that listing an entry imports nothing for it
    outputs: dict[str, str] = field(default_factory=dict)  # file name: digest

    @cached_property
    def value(self) -> T:
        """What the task's `make` returned."""
        return cast(T, pickle.loads(self.pickled_value))

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def read(self, name: str) -> bytes:
        """The very bytes that are returned are the ones that are checked."""
        with open(self.file(name), "rb") as file:
            content = file.read()
        if xxhash.xxh3_128_hexdigest(content) != self.outputs[name]:
            raise FileNotFoundError(f"{file.name} changed while it was in use")
        return content

    def is_intact(self) -> bool:
        return all(matches(self.file(name), digest, "") for name, digest in self.outputs.items())


def read_entry(path: str) -> Entry[Any] | None:
    try:
        with open(os.path.join(path, MANIFEST), "rb") as file:
            checksum, _, fields = file.read().partition(b"\n")
    except OSError:
        return None
    return Entry(path, *pickle.loads(fields)) if checksum == _checksum(fields) else None


def _checksum(fields: bytes) -> bytes:
    return xxhash.xxh3_128_hexdigest(fields, seed=_MANIFEST_LAYOUT).encode()


def lease(path: str, exclusive: bool = False) -> int | None:
    """A descriptor that marks a folder as in use; None if it is gone or someone is in the way.

    Leases only spare builds from being repeated, so one that the file system refuses is granted.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return None
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    except OSError:
        pass
    return descriptor


def release(descriptor: int) -> None:
    with contextlib.suppress(OSError):  # closing is not enough: a forked child shares the lock
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def children(path: str) -> list[str]:
    try:
        return [os.path.join(path, name) for name in sorted(os.listdir(path), reverse=True)]
    except OSError:
        return []


class Cache:
    def __init__(self) -> None:
        self.root = cache_root()
        self.location = os.path.dirname(self.root)
        self.limit = _size_limit()
        self.roots = [self.root]
        if not _prepare(self.location):
            spare = os.path.join(tempfile.gettempdir(), f"jitmagic-{os.getuid()}")
            if not _prepare(spare) or os.lstat(spare).st_uid != os.getuid():
                raise CacheError(
                    f"neither {self.location} nor {spare} is yours to write to. "
                    "Set JITMAGIC_CACHE_DIR to a folder that is."
                )
            self.root = os.path.join(spare, FORMAT)
            self.roots.insert(0, self.root)

    def folder(self, *names: str) -> str:
        """A folder in the cache. It is made on each use, because users may delete the cache."""
        path = os.path.join(self.root, *names)
        if not os.path.isdir(path):
            _prepare(os.path.dirname(self.root))
            os.makedirs(path, 0o755, exist_ok=True)
        return path

    def holds(self, path: str) -> bool:
        return path.startswith(tuple(f"{root}/" for root in self.roots))

    def candidates(self, subject: str) -> list[str]:
        """The entries of a subject, newest first."""
        paths = [path for root in self.roots for path in children(f"{root}/entries/{subject}")]
        paths = [path for path in paths if not path.endswith(".lock")]
        return sorted(paths, key=lambda path: path.rpartition(".")[2], reverse=True)

    def new_workspace(self) -> str:
        owner = f"{socket.gethostname()}@{os.getpid()}@"
        return tempfile.mkdtemp(prefix=owner, dir=self.folder("work"))

    @contextlib.contextmanager
    def scratch(self) -> Iterator[str]:
        path = self.new_workspace()
        descriptor = lease(path)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)
            if descriptor is not None:
                release(descriptor)

    def publish(self, entry: Entry[Any], subject: str, key: str, is_used: bool = True) -> None:
        """Checksum the files in `entry.path`, and move that folder into the cache."""
        files = [os.path.join(at, name) for at, _, names in os.walk(entry.path) for name in names]
        entry.outputs = {os.path.relpath(path, entry.path): fingerprint(path)[0] for path in files}
        fields = pickle.dumps(
            (entry.label, entry.key, entry.inputs, entry.shown, entry.pickled_value, entry.outputs)
        )
        with open(entry.file(MANIFEST), "wb") as file:
            file.write(_checksum(fields) + b"\n" + fields)
        self.count(len(fields) + sum(map(os.path.getsize, files)))
        target = os.path.join(self.folder("entries", subject), f"{key}.{time.time_ns():x}")
        if not is_used:
            os.utime(entry.path, (NEVER, NEVER))
        os.rename(entry.path, target)
        entry.path = target

    def count(self, size: int) -> None:
        """The ledger's length stands for the cache's size: one append adds, one stat reads."""
        with open(os.path.join(self.folder(), "ledger"), "ab") as ledger:
            ledger.write(b"." * (size // LEDGER_UNIT + 1))

    def seems_full(self) -> bool:
        try:
            return os.path.getsize(os.path.join(self.root, "ledger")) * LEDGER_UNIT > self.limit
        except OSError:
            return False

    def remove(self, path: str) -> bool:
        """Remove an entry, whole, unless a build is using it."""
        descriptor = lease(path, exclusive=True) if path.startswith(self.root) else None
        if descriptor is None:
            return False
        try:
            trash = os.path.join(self.folder("work"), f"removed@0@{os.urandom(8).hex()}")
            os.rename(path, trash)
        except OSError:
            trash = path  # a full disk may refuse even a rename
        finally:
            release(descriptor)
        shutil.rmtree(trash, ignore_errors=True)
        return True


def _prepare(location: str) -> bool:
    """Make the folder ready, refuse it if it is unsafe, and tell whether we can write to it."""
    root = os.path.join(location, FORMAT)
    if os.path.exists(location) and not os.path.isdir(location):
        raise CacheError(f"the cache folder {location} is a file; check JITMAGIC_CACHE_DIR")
    for path in (location, root):
        if os.path.isdir(path) and os.stat(path).st_mode & stat.S_IWOTH:
            raise CacheError(
                f"every user can write to {path}, and so could plant code that you would run. "
                "Run chmod o-w on it, or set JITMAGIC_CACHE_DIR to a private folder."
            )
    if not os.path.isdir(root):
        try:
            os.makedirs(location, 0o700, exist_ok=True)
            # The tag makes backups skip a folder, so it must not sit beside the user's files.
            tagged = [root] if set(os.listdir(location)) - {FORMAT} else [root, location]
            os.makedirs(root, 0o700, exist_ok=True)
            for path in tagged:
                with open(os.path.join(path, "CACHEDIR.TAG"), "w") as tag:
                    tag.write(_TAG)
        except OSError:
            return False
    return os.access(root, os.W_OK)


def _size_limit() -> int:
    text = os.environ.get("JITMAGIC_CACHE_SIZE") or "2GiB"
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)i?b?\s*", text.lower())
    if not match:
        raise OptionError(f"JITMAGIC_CACHE_SIZE must be a size such as 500M or 2GiB, not {text!r}")
    return int(float(match[1]) * _UNITS[match[2]])
