"""The private folder of one task, and the record of what making it read and said."""

import os
import shlex
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..diagnostic import Diagnostic
from . import process
from .cache import Cache, Entry
from .inputs import Inputs
from .monitor import Monitor

_MAX_WARNINGS_KEPT = 500


class Recording:
    def __init__(self, path: str, folder: str, cache: Cache, monitor: Monitor) -> None:
        self.path = path
        self.folder = folder  # the user's, where relative paths start
        self.cache = cache
        self.monitor = monitor
        self.outputs = os.path.join(path, "out")  # this folder becomes the entry
        self.inputs = Inputs()
        self.shown: list[Diagnostic] = []
        self.started_ns = time.time_ns()
        os.mkdir(self.outputs)

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def output(self, name: str) -> str:
        return os.path.join(self.outputs, name)

    def write(self, name: str, text: str) -> str:
        with open(self.file(name), "w", encoding="utf-8", errors="replace") as file:
            file.write(text)
        return file.name

    def use[T](self, entry: Entry[T]) -> Entry[T]:
        """Whatever makes `entry` stale makes this task stale too, and its warnings are ours."""
        self.inputs.update(entry.inputs)
        self.shown += entry.shown
        return entry

    def depend_on(self, paths: Iterable[str], local: bool = False) -> None:
        """`local` marks the user's own sources."""
        for path in paths:
            if not self.cache.holds(path):
                self.inputs.add_file(path, self.folder, self.started_ns)
                if local:
                    self.inputs.local.add(path)

    def show(self, diagnostic: Diagnostic) -> None:
        """Show a warning now, and on each cache hit."""
        self.monitor.show(diagnostic)
        if len(self.shown) < _MAX_WARNINGS_KEPT:
            self.shown.append(diagnostic)

    def run(
        self,
        stage: str,
        command: Sequence[str],
        on_line: Callable[[str], None] = lambda line: None,
        on_pause: Callable[[], None] = lambda: None,
        environment: Mapping[str, str] | None = None,
    ) -> tuple[int, str]:
        """The command's exit status and its output."""
        monitor = self.monitor
        lines: list[str] = []

        def take(line: str) -> None:
            lines.append(line)
            on_line(line)

        # ccache does not notice a header that shadows another, and this cache does its job.
        environment = {"TMPDIR": self.path, "CCACHE_DISABLE": "1", **(environment or {})}
        with monitor.slots, monitor.step(stage):
            monitor.explain(f"$ {shlex.join(command)}")
            try:
                status = process.run(
                    command, self.folder, environment, monitor.cancelled, take, on_pause
                )
            finally:
                if lines:
                    monitor.log.add("\n".join(lines))
        return status, "\n".join(lines)
