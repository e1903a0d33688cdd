"""The files that a build read, and those that it relied on not finding."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import xxhash

_CLOCK_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000
_UNSETTLED = "unsettled"  # the digest of a file that changed under the build; it matches nothing

_digests: dict[str, tuple[str, str]] = {}
_listings: dict[str, tuple[frozenset[str], str]] = {}


def digest_text(*parts: str) -> str:
    return xxhash.xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogatepass"))


def _stamp(status: os.stat_result) -> str:
    # ctime is in the stamp because, unlike size and mtime, no tool can preserve it.
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _is_coarse(status: os.stat_result) -> bool:
    return status.st_ctime_ns % 1_000_000_000 == 0


def _is_settled(status: os.stat_result) -> bool:
    """A second write within one tick of the file system's clock would leave the stamp as it is."""
    tick = _COARSE_TICK_NS if _is_coarse(status) else _CLOCK_TICK_NS
    return time.time_ns() - status.st_ctime_ns > tick


def fingerprint(path: str) -> tuple[str, str]:
    """The file's digest, and a stamp that stands for it while it is equal ("" if none can)."""
    status = os.stat(path)
    stamp = _stamp(status)
    known = _digests.get(path)
    if known and known[1] == stamp:
        return known
    settled = _is_settled(status)
    hasher = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(2**18):
            hasher.update(chunk)
    if not settled:
        return hasher.hexdigest(), ""
    _digests[path] = hasher.hexdigest(), stamp
    return _digests[path]


def matches(path: str, digest: str, stamp: str) -> bool:
    try:
        return _stamp(os.stat(path)) == stamp or fingerprint(path)[0] == digest
    except OSError:
        return False


@dataclass
class Inputs:
    """Relative paths stay relative, so that a cell is judged by the folder where it runs now."""

    files: dict[str, tuple[str, str]] = field(default_factory=dict)  # path: (digest, stamp)
    absent: dict[str, list[str]] = field(default_factory=dict)  # folder: names
    local: set[str] = field(default_factory=set)  # the user's own files, which a pickle carries

    def add_file(self, path: str, folder: str, started_ns: int) -> None:
        location = os.path.join(folder, path)
        try:
            record = fingerprint(location)
            status = os.stat(location)
            slack = _COARSE_TICK_NS if _is_coarse(status) else 0
            changed_ns = max(status.st_ctime_ns, os.lstat(location).st_ctime_ns)
            if started_ns - slack <= changed_ns <= time.time_ns() + _COARSE_TICK_NS:
                record = _UNSETTLED, ""
        except OSError:
            record = _UNSETTLED, ""
        self._record(path, record)

    def add_absent(self, directory: str, names: Iterable[str]) -> None:
        self.absent[directory] = list({*self.absent.get(directory, ()), *names})

    def add_missing(self, directory: str, names: Iterable[str], folder: str) -> None:
        """Record that a search did not find `names`, which may have slashes, in `directory`."""
        present = _listing(os.path.join(folder, directory))
        deeper: dict[str, list[str]] = {}
        missing = set()
        for name in names:
            first, _, rest = name.partition("/")
            if first not in present and first not in (".", ".."):
                missing.add(first)
            elif rest:
                deeper.setdefault(first, []).append(rest)
        if missing:
            self.add_absent(directory, missing)
        for first, rests in deeper.items():
            self.add_missing(os.path.join(directory, first), rests, folder)

    def update(self, other: Inputs) -> None:
        self.local |= other.local
        for path, record in other.files.items():
            self._record(path, record)
        for directory, names in other.absent.items():
            self.add_absent(directory, names)

    def _record(self, path: str, record: tuple[str, str]) -> None:
        earlier = self.files.setdefault(path, record)
        if earlier[0] != record[0]:
            self.files[path] = _UNSETTLED, ""

    def change(self, folder: str, verified: set[Any]) -> str | None:
        """What is no longer as recorded. `verified` spares one build from checking twice."""
        for path, (digest, stamp) in self.files.items():
            if (path, digest) not in verified:
                if not matches(path if path[0] == "/" else f"{folder}/{path}", digest, stamp):
                    during = " during the last build" if digest == _UNSETTLED else ""
                    return f"{os.path.normpath(path)} changed{during}"
                verified.add((path, digest))
        for directory, names in self.absent.items():
            location, fact = os.path.join(folder, directory), (directory, frozenset(names))
            if fact in verified:
                continue
            if len(names) < 8:
                found = frozenset(n for n in names if os.path.lexists(f"{location}/{n}"))
            else:
                found = _listing(location).intersection(names)
            if found:
                path = os.path.normpath(os.path.join(directory, min(found)))
                return f"{path} is new, and may be found first"
            verified.add(fact)
        return None


def _listing(directory: str) -> frozenset[str]:
    try:
        status = os.stat(directory)
        names, stamp = _listings.get(directory, (frozenset(), ""))
        if stamp != _stamp(status):
            stamp = _stamp(status) * _is_settled(status)
            names = frozenset(os.listdir(directory))
            _listings[directory] = names, stamp
    except OSError:
        return frozenset()
    return names
