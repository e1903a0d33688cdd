"""Keeps the reader's process. libclang cannot be interrupted, but a process can be killed."""

import atexit
import contextlib
import os
import pickle
import select
import subprocess
import threading
import time
from typing import Any

from ...builder import helpers, process
from ...builder.monitor import Monitor
from ...errors import JitError, ToolchainError
from .requests import Request

_POLL_S = 0.05
_ATTEMPTS = 2


class _Reader:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def exchange(self, request: object, cancelled: threading.Event) -> Any:
        if self.process is None:
            self.process = subprocess.Popen(
                helpers.command("jitmagic.cpp.reader.server"),
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        requests.write(pickle.dumps(request))
        requests.flush()
        waiting = select.poll()
        waiting.register(answers, select.POLLIN)
        deadline = time.monotonic() + process.TIME_LIMIT_S
        while not waiting.poll(_POLL_S * 1000):
            if cancelled.is_set():
                raise process.Cancelled
            if time.monotonic() > deadline:
                raise ToolchainError(
                    f"Clang's library ran past the limit of {process.TIME_LIMIT_S} s"
                )
        answer, is_spent = pickle.load(answers)
        if is_spent:
            self.stop()
        return answer

    def stop(self) -> None:
        if running := self.process:
            self.process = None
            with contextlib.suppress(OSError), running:
                running.kill()

    def leave_to_parent(self) -> None:
        _inherited.append(self.process)  # dropping it would warn that it still runs
        _Reader.__init__(self)


_reader = _Reader()
_inherited: list[object] = []
atexit.register(_reader.stop)
os.register_at_fork(after_in_child=_reader.leave_to_parent)


def ask(monitor: Monitor, stage: str, request: Request) -> Any:
    with monitor.step(stage), _reader.lock:
        for _ in range(_ATTEMPTS):
            try:
                answer = _reader.exchange(request, monitor.cancelled)
            except OSError, EOFError, pickle.UnpicklingError:  # it died, now or earlier
                _reader.stop()
                continue
            except BaseException:
                _reader.stop()
                raise
            if isinstance(answer, JitError):
                raise answer
            return answer
    raise ToolchainError("Clang's library died twice on this cell; it may have run out of memory")


def stop() -> None:
    with _reader.lock:
        _reader.stop()
