"""Runs a build's work on other threads, while the asking thread reports and can be interrupted."""

import contextlib
import ctypes
import queue
import threading
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, cast

from ..diagnostic import Diagnostic
from ..reporting import SLOW_AFTER_S, Progress, Reporter
from .log import Log
from .process import Cancelled, job_count

MAX_LINES_SHOWN = 200
_TICK_S = 0.1


class Monitor:
    def __init__(self, reporter: Reporter) -> None:
        self.cancelled = threading.Event()
        self.started = time.monotonic()
        self.log = Log()
        self._reporter = reporter
        self._asker = threading.get_ident()
        self._events: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.shown: set[Diagnostic] = set()
        self._lines_shown = 0
        self._stages: list[str] = []
        self._planned = self._begun = self._done = 0
        self._in_python: set[int] = set()

    @cached_property
    def slots(self) -> threading.Semaphore:
        """One is held for each compiler that runs."""
        return threading.Semaphore(job_count())

    def watch[T](self, work: Callable[[], T]) -> T:
        if threading.get_ident() != self._asker:
            return work()
        worker = _Worker(work, lambda: self._events.put(None))
        next_tick = self.started + SLOW_AFTER_S
        try:
            worker.start()
            while True:
                with contextlib.suppress(queue.Empty):
                    event = self._events.get(timeout=max(next_tick - time.monotonic(), 0))
                    if event is None:
                        break
                    event()
                if time.monotonic() >= next_tick:
                    self._reporter.progress(self._progress())
                    next_tick = time.monotonic() + _TICK_S
        except BaseException:
            self.cancel()
            worker.join(1)
            raise
        return cast(T, worker.result())

    def cancel(self) -> None:
        self.cancelled.set()
        for thread in list(self._in_python):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(Cancelled)
            )

    def parallel(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Run the jobs together. The first job's failure outranks the others'."""

        def run_all() -> list[Any]:
            workers = [_Worker(job) for job in jobs]
            for worker in workers[1:]:
                worker.start()
            workers[0].run()
            for worker in workers[1:]:
                worker.join()
            return [worker.result() for worker in workers]

        return self.watch(run_all) if jobs else []

    def on_asking_thread(self, work: Callable[[], None]) -> None:
        """For the user's own code, which may print or be interrupted."""
        done = threading.Event()
        job = _Worker(work, done.set)
        self._report(job.run)
        while not done.wait(_TICK_S):
            if self.cancelled.is_set():
                raise Cancelled
        job.result()

    @contextlib.contextmanager
    def step(self, stage: str) -> Iterator[None]:
        if self.cancelled.is_set():
            raise Cancelled
        self._stages.append(stage)
        self._begun += 1
        started = time.monotonic()
        try:
            yield
        finally:
            self._stages.remove(stage)
            self._done += 1
            self.explain(f"{stage}: {time.monotonic() - started:.3f} s")

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """For long work in Python, which has no process to kill."""
        self._in_python.add(threading.get_ident())
        try:
            yield
        finally:
            self._in_python.discard(threading.get_ident())

    def plan(self, steps: int, done: int = 0) -> None:
        """Announce steps still to come, and count some as done."""
        self._begun += done
        self._done += done
        self._planned = max(self._planned, self._begun + steps)

    def show(self, diagnostic: Diagnostic) -> None:
        """Show a warning, once however often a step repeats it."""
        if diagnostic in self.shown or self._lines_shown > MAX_LINES_SHOWN:
            return
        self.shown.add(diagnostic)
        text = str(diagnostic)[:10_000]
        self._lines_shown += text.count("\n") + 1
        if self._lines_shown > MAX_LINES_SHOWN:
            text += f"\nOutput past {MAX_LINES_SHOWN} lines is not shown. See %jitmagic log"
        self._report(lambda: self._reporter.message(text))

    def explain(self, text: str) -> None:
        """Log what -v shows."""
        self.log.add(text, work=True)
        self._report(lambda: self._reporter.detail(text))

    def _report(self, event: Callable[[], None]) -> None:
        if threading.get_ident() == self._asker:
            event()
        else:
            self._events.put(event)

    def _progress(self) -> Progress:
        stage = next(iter(self._stages), "Building")
        total = max(self._planned, self._begun)
        return Progress(stage, time.monotonic() - self.started, self._done, total)


class _Worker(threading.Thread):
    def __init__(self, work: Callable[[], Any], on_end: Callable[[], None] = lambda: None) -> None:
        super().__init__(name="jitmagic build", daemon=True)
        self._work = work
        self._on_end = on_end
        self._value: Any = None
        self._error: BaseException | None = None

    def run(self) -> None:
        try:
            self._value = self._work()
        except BaseException as error:
            self._error = error
        self._on_end()

    def result(self) -> Any:
        if self.ident is not None:
            self.join()
        if self._error is not None:
            raise self._error
        return self._value
