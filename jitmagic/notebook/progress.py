"""A build's progress as a widget. Static text replaces it, so a saved notebook reads well."""

import html
import os
from typing import Any

from IPython.display import display
lazy import ipywidgets

from ..options import Options
from ..reporting import Progress, Reporter
from . import NO_MATHEMATICS

_STYLE = (
    "margin:0;opacity:.7;font:.85em/1.5 var(--jp-ui-font-family,sans-serif);white-space:pre-wrap"
)


class NotebookReporter(Reporter):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._display_id = ""  # set once there is something to replace
        self._widgets: list[Any] = []

    def progress(self, progress: Progress) -> None:
        if self.options.quiet:
            return
        if not self._widgets:
            self._widgets = _new_widgets()
        box, bar, label = self._widgets
        bar.value = (progress.done + 1 - 0.5 ** (progress.elapsed / 4)) / (progress.total + 1)
        label.value = str(progress)
        if not self._display_id:
            self._display_id = os.urandom(8).hex()
            view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}
            data = {"application/vnd.jupyter.widget-view+json": view, "text/plain": str(progress)}
            # See editor/src/progress.ts.
            display(data, raw=True, display_id=self._display_id, metadata={"jitmagic": "progress"})

    def close(self, outcome: str) -> None:
        if self._display_id:
            self._show(outcome)
        while self._widgets:
            widget = self._widgets.pop(0)
            for part in filter(None, (widget, widget.layout, getattr(widget, "style", None))):
                part.close()

    def summary(self, text: str) -> None:
        if not self.options.quiet:
            self._show(text)

    def _show(self, text: str) -> None:
        markup = f'<div class="{NO_MATHEMATICS}" style="{_STYLE}">{html.escape(text)}</div>'
        replacing = {"display_id": self._display_id, "update": True} if self._display_id else {}
        display({"text/plain": text, "text/html": markup}, raw=True, **replacing)


def _new_widgets() -> list[Any]:
    bar = ipywidgets.FloatProgress(max=1, layout={"width": "12em", "height": "14px"})
    label = ipywidgets.Label()
    return [ipywidgets.HBox([bar, label], layout={"align_items": "center"}), bar, label]
