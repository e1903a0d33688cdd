"""How a build reports. A reporter is only ever called on the thread that asked for the build."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

from .options import Options

SLOW_AFTER_S = 0.5
NOTEBOOK_OUTPUT_LIMIT = 16 * 2**20


@dataclass(frozen=True)
class Progress:
    stage: str
    elapsed: float
    done: int
    total: int

    def __str__(self) -> str:
        text = f"{self.stage} \u00b7 {self.elapsed:.1f} s"
        if self.total > 1:
            text += f" \u00b7 {self.done} of {self.total} steps"
        return text


class Reporter:
    """Plain text, for scripts and terminals."""

    keeps_log = True

    def __init__(self, options: Options) -> None:
        self.options = options
        self._stage = ""

    def message(self, text: str) -> None:
        """A warning, or other output of a compiler."""
        print(text, file=sys.stderr, flush=True)

    def detail(self, text: str) -> None:
        if self.options.verbose:
            print(text, flush=True)

    def progress(self, progress: Progress) -> None:
        """Called ten times a second once a build is slow."""
        if progress.stage != self._stage and not self.options.quiet:
            self._stage = progress.stage
            print(f"jitmagic: {progress}", file=sys.stderr, flush=True)

    def close(self, outcome: str) -> None:
        """The build is over, and any live display should give way to `outcome`.

        It may be called again, once more is known of what was built.
        """

    def summary(self, text: str) -> None:
        if not self.options.quiet:
            print(text, flush=True)


class Silent(Reporter):
    """For work that nobody asked for."""

    keeps_log = False

    def __init__(self) -> None:
        super().__init__(Options(quiet=True))

    def message(self, text: str) -> None:
        pass


def listed(names: list[str], most: int = 8) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return ", ".join(names)


# The notebook extension puts its own here, so that compile_cpp and templates show its widget too.
new_reporter: Callable[[Options], Reporter] = Reporter
# The bytes that one call may print. A script's output may be its data, so only notebooks set this.
output_limit: int | None = None
# Jupyter names the notebook. Under any other front end, the first working folder stands for it.
notebook = os.environ.get("JPY_SESSION_NAME") or os.getcwd()
# The threads on which a kernel handles its front end's messages. The stop button is meant for them.
shells: set[int] = set()
