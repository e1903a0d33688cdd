"""Builds the cell that is being edited into the cache, so that running it is a hit."""

import contextlib
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ...diagnostic import Diagnostic
from ...errors import CompileError, JitError, OptionError
from .unfinished import Text, Unfinished, with_other_cells
lazy from ...builder.build import Build
lazy from ...builder.process import Cancelled
lazy from ...pipeline import build_cell
lazy from ...recipe import Recipe


@dataclass(frozen=True)
class Draft:
    text: Text
    cell_id: str | None
    report: Callable[[Iterable[Diagnostic]], None]


class Drafts:
    """There is one at a time. A run of the same text joins it through the builder's locks."""

    def __init__(self, unfinished: Unfinished) -> None:
        self._unfinished = unfinished
        self._lock = threading.RLock()
        self._draft: Draft | None = None  # until its build has ended
        self._build: Build | None = None
        self._cells_running = 0

    def submit(self, draft: Draft | None) -> None:
        with self._lock:
            self._pause()
            self._draft = draft
            self._resume()

    def before_cell(self, info: Any) -> None:
        with self._lock:
            self._cells_running += 1
            if self._draft and self._draft.text.whole != info.raw_cell:
                self._pause()

    def after_cell(self, result: Any) -> None:
        with self._lock:
            self._cells_running = max(self._cells_running - 1, 0)  # %load_ext had no `before`
            if self._draft and result and self._draft.text.whole == result.info.raw_cell:
                self.submit(None)
            self._resume()

    def _pause(self) -> None:
        if self._build:
            self._build.monitor.cancel()
            self._build = None

    def _resume(self) -> None:
        draft = self._draft
        if draft is None or self._build or self._cells_running:
            return
        try:
            recipe = self._unfinished.recipe(draft.text)
            self._build = self._unfinished.new_build(recipe)
        except JitError as error:
            self._draft = None
            draft.report(_diagnostics(error))
            return
        arguments = draft, self._build, recipe
        threading.Thread(target=self._work, args=arguments, name="jitmagic", daemon=True).start()

    def _work(self, draft: Draft, build: Build, recipe: Recipe) -> None:
        errors: list[Diagnostic] = []
        # A run of the cell meets the same failure, and reports it.
        with contextlib.suppress(Cancelled, OSError):
            try:
                with build:
                    build_cell(build, with_other_cells(build, recipe, draft.cell_id))
            except JitError as error:
                errors = _diagnostics(error)
        with self._lock:
            if self._build is build:
                self._draft = self._build = None
                draft.report([*errors, *build.monitor.shown])


def _diagnostics(error: JitError) -> list[Diagnostic]:
    if isinstance(error, CompileError) and error.diagnostics:
        return error.diagnostics
    is_the_cells = isinstance(error, CompileError | OptionError)
    return [Diagnostic("error", str(error))] if is_the_cells else []
