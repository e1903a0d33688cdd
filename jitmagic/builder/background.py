"""Builds what is worth having but not worth waiting for, such as precompiled headers.

The work runs in a helper process at the lowest priority, which ends when its parent does.
"""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import threading
from collections.abc import Mapping

from . import helpers
from .cache import Cache

_SMALLEST_USEFUL_CACHE = 256 * 2**20  # a smaller one would drop these entries as fast as we build


class _Helper:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.queue: dict[object, tuple[object, dict[str, str]]] = {}
        self.failed: dict[object, str] = {}  # with what went wrong
        self.thread: threading.Thread | None = None
        self.process: subprocess.Popen[bytes] | None = None

    def work(self) -> None:
        while True:
            with self.lock:
                if not self.queue:
                    self.thread = None
                    return
                name, (task, environment) = next(iter(self.queue.items()))
                self.process = subprocess.Popen(
                    helpers.command("jitmagic.builder.background_main"),
                    cwd="/",
                    env=environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    process_group=0,
                )
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self.process.pid, 19)
            said = self.process.communicate(pickle.dumps(task))[0].decode(errors="replace")
            with self.lock:
                if self.queue.pop(name, None) and self.process.returncode:  # and not stopped
                    self.failed[name] = said.strip() or f"status {self.process.returncode}"

    def stop(self) -> None:
        with self.lock, contextlib.suppress(ProcessLookupError):
            self.queue.clear()
            if self.process and self.process.returncode is None:
                os.killpg(self.process.pid, signal.SIGKILL)


_helper = _Helper()
atexit.register(lambda: _helper.stop())
os.register_at_fork(after_in_child=lambda: _Helper.__init__(_helper))


def submit(tasks: Mapping[tuple[str, str], object], cache: Cache) -> None:
    """`tasks` are keyed by their addresses."""
    if cache.limit < _SMALLEST_USEFUL_CACHE:
        return
    environment = {**os.environ, "JITMAGIC_CACHE_DIR": cache.location}
    with _helper.lock:
        for address, task in tasks.items():
            if (name := (cache.root, address)) not in _helper.failed:
                _helper.queue.setdefault(name, (task, environment))
        if _helper.thread is None:
            _helper.thread = threading.Thread(target=_helper.work, name="jitmagic", daemon=True)
            _helper.thread.start()


def failures() -> list[str]:
    return list(_helper.failed.values())


def is_busy() -> bool:
    return _helper.thread is not None


def wait() -> None:
    if thread := _helper.thread:
        thread.join()


def stop() -> None:
    _helper.stop()
    wait()
