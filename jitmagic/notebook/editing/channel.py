"""The kernel's end of editor/src/drafts.ts.

A draft rides on a comm_info_request. Any kernel answers that harmlessly, and Jupyter does not count
it as work, so the kernel is not shown as busy. The marks go back as a comm message.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ...diagnostic import CELL, Diagnostic
from .drafts import Draft, Drafts
from .unfinished import Text

_NAME = "jitmagic"


def taking_drafts(
    kernel: Any, handler: Callable[..., Any], drafts: Drafts, is_wanted: Callable[[], bool]
) -> Callable[..., Any]:
    def handle(stream: Any, identity: Any, request: dict[str, Any]) -> Any:
        if sent := request["content"].get(_NAME):
            text = Text.of(sent["text"]) if is_wanted() else None
            drafts.submit(_draft(kernel, request, text, sent["cell"]) if text else None)
        return handler(stream, identity, request)

    return handle


def _draft(kernel: Any, request: dict[str, Any], text: Text, cell_id: str) -> Draft:
    def report(diagnostics: Iterable[Diagnostic]) -> None:
        marks = [_mark(text, d) for d in diagnostics if d.severity in ("error", "warning")]
        content = {"comm_id": _NAME, "data": {"marks": marks}}
        kernel.session.send(kernel.iopub_socket, "comm_msg", content, parent=request)

    return Draft(text, cell_id, report)


def _mark(text: Text, diagnostic: Diagnostic) -> dict[str, Any]:
    """What has no place in the cell is marked on the magic's line. Browsers count in UTF-16."""
    lines = text.whole.split("\n")
    spots = (d for d in (diagnostic, *diagnostic.notes) if d.file == CELL and d.line)
    spot = next(spots, None)
    number = (
        min(spot.line, len(lines)) if spot else text.whole.count("\n", 0, text.whole.find("%")) + 1
    )
    while not lines[number - 1].strip():
        number -= 1
    line = lines[number - 1].rstrip()
    start, end = len(line) - len(line.lstrip()), len(line)
    if spot and spot.column:
        start, end = replace(spot, source=line).word
        start, end = min(start, len(line) - 1), min(end, len(line))
    above = "".join(f"{earlier}\n" for earlier in lines[: number - 1])
    first, last = (
        len((above + line[:n]).encode("utf-16-le", "replace")) // 2 for n in (start, end)
    )
    is_in_place = spot is diagnostic or not diagnostic.file
    message = diagnostic.message if is_in_place else str(diagnostic).partition("\n")[0]
    message = f"{message}\n{diagnostic.hint}".strip()
    return {"from": first, "to": last, "severity": diagnostic.severity, "message": message}
