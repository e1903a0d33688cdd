"""Builds what is worth having but not worth waiting for, such as precompiled headers.

The work runs in a helper process at the lowest priority, which ends when its parent does.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable

from ..errors import JitError
from . import process
from .build import Build, Task
from .cache import Cache
from .events import Silent
from .versions import PACKAGE

_SMALLEST_USEFUL_CACHE = 256 * 2**20  # a smaller one would drop these entries as fast as we build
_MAIN = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from jitmagic.builder.background import serve; serve(int(sys.argv[2]))"
)


class _Helper:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.queue: dict[object, tuple[Task, dict[str, str]]] = {}
        self.failed: set[object] = set()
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
                    [sys.executable, "-P", "-c", _MAIN, os.path.dirname(PACKAGE), str(os.getpid())],
                    cwd="/",
                    env=environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    process_group=0,
                )
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self.process.pid, 19)
            self.process.communicate(pickle.dumps(task))
            with self.lock:
                if self.queue.pop(name, None) and self.process.returncode:  # and not stopped
                    self.failed.add(name)

    def stop(self) -> None:
        with self.lock, contextlib.suppress(ProcessLookupError):
            self.queue.clear()
            if self.process and self.process.returncode is None:
                os.killpg(self.process.pid, signal.SIGKILL)


_helper = _Helper()
atexit.register(lambda: _helper.stop())
os.register_at_fork(after_in_child=lambda: _Helper.__init__(_helper))


def submit(tasks: Iterable[Task], cache: Cache) -> None:
    if cache.limit < _SMALLEST_USEFUL_CACHE:
        return
    environment = {**os.environ, "JITMAGIC_CACHE_DIR": cache.location}
    with _helper.lock:
        for task in tasks:
            if (name := (cache.root, task.address)) not in _helper.failed:
                _helper.queue.setdefault(name, (task, environment))
        if _helper.thread is None:
            _helper.thread = threading.Thread(target=_helper.work, name="jitmagic", daemon=True)
            _helper.thread.start()


def is_busy() -> bool:
    return _helper.thread is not None


def wait() -> None:
    if thread := _helper.thread:
        thread.join()


def stop() -> None:
    _helper.stop()
    wait()


def serve(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os.killpg(0, signal.SIGKILL)

    process.own_groups = False
    threading.Thread(target=end_with_parent, daemon=True).start()
    task = pickle.load(sys.stdin.buffer)
    try:
        with Build("/", Silent()) as build:
            build.get(task)
    except JitError:
        sys.exit(1)  # cells build without it, and report the same fault where it matters
