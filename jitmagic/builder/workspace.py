"""The private folder in which one task is made."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import process
from .cache import Entry
from .diagnostics import Diagnostic
from .inputs import Inputs

if TYPE_CHECKING:
    from .build import Build, Task


class Workspace:
    def __init__(self, build: Build, path: str) -> None:
        self.build = build
        self.path = path
        self.outputs = os.path.join(path, "out")  # this folder becomes the entry
        self.inputs = Inputs()
        self.meta: dict[str, Any] = {}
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

    def need(self, task: Task) -> Entry:
        return self.use(self.build.get(task))

    def use(self, entry: Entry) -> Entry:
        """Whatever makes `entry` stale makes this task stale too, and its warnings are ours."""
        self.inputs.update(entry.inputs)
        self.meta.setdefault("shown", []).extend(entry.meta.get("shown", ()))
        self.meta.setdefault("local", []).extend(entry.meta.get("local", ()))
        return entry

    def depend_on(self, paths: Iterable[str], local: bool = False) -> None:
        """`local` marks the user's own sources, which travel with a pickle."""
        for path in paths:
            if not self.build.cache.holds(path):
                self.inputs.add_file(path, self.build.folder, self.started_ns)
                if local:
                    self.meta.setdefault("local", []).append(path)

    def show(self, diagnostic: Diagnostic) -> None:
        """Show a warning now, and on each cache hit."""
        self.build.monitor.show(diagnostic)
        if len(shown := self.meta.setdefault("shown", [])) < 500:
            shown.append(diagnostic.as_json())

    def run(
        self,
        stage: str,
        command: Sequence[str],
        on_line: Callable[[str], None] = lambda line: None,
        on_pause: Callable[[], None] = lambda: None,
        environment: Mapping[str, str] | None = None,
    ) -> tuple[int, str]:
        """The command's exit status and its output."""
        monitor = self.build.monitor
        lines: list[str] = []

        def take(line: str) -> None:
            lines.append(line)
            on_line(line)

        # ccache does not notice a header that shadows another, and this cache does its job.
        environment = {"TMPDIR": self.path, "CCACHE_DISABLE": "1", **(environment or {})}
        with self.build.slots, monitor.step(stage):
            monitor.explain(f"$ {shlex.join(command)}")
            try:
                status = process.run(
                    command, self.build.folder, environment, monitor.cancelled, take, on_pause
                )
            finally:
                if lines:
                    monitor.record("\n".join(lines))
        return status, "\n".join(lines)
