"""One request to the builder: find each task in the cache, or make it and publish it."""

import contextlib
import errno
import os
import pickle
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

lazy import filelock

from ..errors import CacheError, CompileError, JitError
from ..reporting import Reporter
from . import process, upkeep
from .cache import Cache, Entry, lease, read_entry, release
from .inputs import digest_text
from .monitor import Monitor
from .recording import Recording
from .versions import python_key
lazy from . import background

_WAIT_LIMIT_S = 120  # then build it ourselves: the lock's holder may be stopped
_VARIANTS_KEPT = 8
_ATTEMPTS = 4


@dataclass(frozen=True)
class Task[T]:
    """Something to build. With the files that `make` reads, subject and key decide the result."""

    label: str
    subject: str
    key: Mapping[str, str]
    make: Callable[[Workspace], T]  # what it returns is kept as the entry's value
    forced: bool = False

    @cached_property
    def labelled_key(self) -> dict[str, str]:
        key = python_key() | dict(self.key)
        return {name: text if len(text) < 200 else digest_text(text) for name, text in key.items()}

    @cached_property
    def address(self) -> tuple[str, str]:
        parts = [part for item in sorted(self.labelled_key.items()) for part in item]
        return digest_text(self.label, self.subject), digest_text(*parts)


class Workspace(Recording):
    """Where a task is made. Making it may need other tasks."""

    def __init__(self, build: Build, path: str) -> None:
        super().__init__(path, build.folder, build.cache, build.monitor)
        self.build = build

    def need[T](self, task: Task[T]) -> Entry[T]:
        return self.use(self.build.get(task))


@dataclass
class Build:
    folder: str
    reporter: Reporter
    cache: Cache = field(default_factory=Cache)
    is_draft: bool = False  # what it makes is the first to be dropped, unless it is used
    vet: Callable[[Any], None] = lambda recipe: None  # may refuse what a front end is to build

    def __post_init__(self) -> None:
        self.monitor = Monitor(self.reporter)
        self.made: list[Task[Any]] = []
        self.later: list[Task[Any]] = []  # worth having, but not worth waiting for
        self._leases: list[int] = []
        self._used: list[Entry[Any]] = []
        self._verified: set[Any] = set()
        self._found: dict[tuple[str, str], Entry[Any]] = {}
        self._reasons: dict[tuple[str, str], str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for descriptor in self._leases:
            release(descriptor)
        if self.reporter.keeps_log:
            self.monitor.log.save(self.cache, error)
        if self.made and self.cache.seems_full():
            upkeep.make_room(self.cache, only_drafts=self.is_draft)
        if self.later and (error is None or isinstance(error, CompileError)):
            background.submit({task.address: task for task in self.later}, self.cache)

    def get[T](self, task: Task[T]) -> Entry[T]:
        return self.get_all([task])[0]

    def get_all(self, tasks: Sequence[Task[Any]]) -> list[Entry[Any]]:
        """Those that are missing are made in parallel."""
        found = [None if task.forced else self.find(task) for task in tasks]
        missing = (task for task, entry in zip(tasks, found, strict=True) if entry is None)
        made = iter(self.monitor.parallel(*(partial(self._make_with_retries, t) for t in missing)))
        return [entry or next(made) for entry in found]

    def find[T](self, task: Task[T]) -> Entry[T] | None:
        if known := self._found.get(task.address):
            return known
        subject, key = task.address
        paths = self.cache.candidates(subject)
        reasons = []
        for path in paths:
            if os.path.basename(path).startswith(key):
                found = self._open(path)
                if isinstance(found, Entry):
                    self.monitor.log.add(f"{task.label}: cached")
                    for diagnostic in found.shown:
                        self.monitor.show(diagnostic)
                    self._found[task.address] = found
                    return found
                reasons.append(found)
        self._reasons[task.address] = reasons[0] if reasons else _difference(task, paths)
        return None

    def optional[T](self, task: Task[T]) -> Entry[T] | None:
        """The entry if it is there. If not, it is built in the background, for next time."""
        entry = self.find(task)
        if entry is None:
            self.later.append(task)
        return entry

    def _open(self, path: str) -> Entry[Any] | str:
        descriptor = lease(path)
        entry = read_entry(path)
        if entry is None or descriptor is None:
            reason: str | None = "its entry was damaged"
        else:
            reason = entry.inputs.change(self.folder, self._verified)
            if reason is None and entry.is_intact():
                self._leases.append(descriptor)
                self._used.append(entry)
                with contextlib.suppress(OSError):  # a read-only cache still serves
                    if not self.is_draft:
                        os.utime(path)
                return entry
        if descriptor is not None:
            release(descriptor)
        if entry is None or reason is None:
            self.cache.remove(path)
        return reason or "its entry was damaged"

    def _make_with_retries[T](self, task: Task[T]) -> Entry[T]:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                with self._lock(task):
                    return (None if task.forced else self.find(task)) or self._make(task)
            except (JitError, OSError) as error:
                if is_out_of_space(error):
                    raise full_disk(self.cache) from None
                # Leases do not stop rm -r, and some file systems ignore them.
                lost = [entry for entry in self._used if not entry.is_intact()]
                self._used = [entry for entry in self._used if entry not in lost]
                self._found.clear()
                if attempt == _ATTEMPTS or not (lost or isinstance(error, FileNotFoundError)):
                    raise
        raise AssertionError("unreachable")

    def _make[T](self, task: Task[T]) -> Entry[T]:
        subject, key = task.address
        reason = "-f was given" if task.forced else self._reasons[task.address]
        self.monitor.explain(f"{task.label}: building, because {reason}")
        if not self.made:
            upkeep.collect_leftovers(self.cache)
        with self.cache.scratch() as path:
            space = Workspace(self, path)
            try:
                value = task.make(space)
            except JitError as error:
                if not os.path.isdir(space.outputs):
                    raise FileNotFoundError("the cache was deleted during the build") from error
                if shutil.disk_usage(path).free < 2**16:
                    raise OSError(errno.ENOSPC, "No space left on device") from error
                raise
            entry: Entry[T] = Entry(
                space.outputs,
                task.label,
                task.labelled_key,
                space.inputs,
                space.shown,
                pickle.dumps(value),
            )
            if (descriptor := lease(entry.path)) is not None:
                self._leases.append(descriptor)
            older = [
                p for p in self.cache.candidates(subject) if os.path.basename(p).startswith(key)
            ]
            self.cache.publish(entry, subject, key, is_used=not self.is_draft)
        for path in () if self.is_draft else older[0 if task.forced else _VARIANTS_KEPT :]:
            self.cache.remove(path)
        self.made.append(task)
        self._found.pop(task.address, None)
        self._used.append(entry)
        return entry

    @contextlib.contextmanager
    def _lock(self, task: Task[Any]) -> Iterator[None]:
        """Spares duplicate work. Nothing else rests on it, so a lock that fails is skipped."""
        subject, key = task.address
        folder = self.cache.folder("entries", subject)
        lock = filelock.UnixFileLock(os.path.join(folder, f"{key}.lock"))
        deadline = time.monotonic() + _WAIT_LIMIT_S
        with contextlib.ExitStack() as held:
            if (descriptor := lease(folder)) is not None:
                held.callback(release, descriptor)
            with contextlib.ExitStack() as waiting:
                waited = False
                while time.monotonic() < deadline:
                    try:
                        held.enter_context(
                            lock.acquire(timeout=0.1 if waited else 0, poll_interval=0.01)
                        )
                        break
                    except filelock.Timeout:
                        if self.monitor.cancelled.is_set():
                            raise process.Cancelled from None
                        if not waited:
                            stage = f"Waiting for another build of the same {task.label}"
                            waiting.enter_context(self.monitor.step(stage))
                        waited = True
                    except OSError, NotImplementedError:
                        break
            yield


def _difference(task: Task[Any], siblings: list[str]) -> str:
    for entry in filter(None, map(read_entry, siblings)):
        now, then = task.labelled_key, entry.key
        changed = [name for name in sorted(now | then) if now.get(name) != then.get(name)]
        return "; ".join(
            f"{name} changed ({then.get(name, 'unset')} -> {now.get(name, 'unset')})"
            for name in changed
        )
    return "it is new or edited, or was dropped from the cache"


def full_disk(cache: Cache) -> CacheError:
    return CacheError(
        f"the disk that holds {cache.location} is full. Free some space, "
        "run jitmagic cache clear, or set JITMAGIC_CACHE_DIR."
    )


def is_out_of_space(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return any(text in str(error) for text in ("No space left on device", "Disk quota exceeded"))
