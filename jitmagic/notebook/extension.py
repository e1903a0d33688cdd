"""Loading and unloading, which mirror each other."""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

from .. import reporting
from .editing.channel import taking_drafts
from .editing.completing import completing, inspecting
from .editing.drafts import Drafts
from .magics import JitMagics
lazy from ..builder.location import cache_root
lazy from ..runtime.binding.frames import drop_last_frames
lazy from ..runtime.crashes import take_notes
lazy from .inspection import source_of

_MAGICS = (("cell", "cppjit"), ("cell", "cythonjit"), ("line", "cppjit"), ("line", "jitmagic"))
_COMMENTS = re.compile(r"(?:[ \t]*(?:(?:#|//).*|/\*(?s:.*?)\*/[ \t]*)?\r?\n)*+")
_HELPERS = ("jitmagic.builder.background", "jitmagic.cpp.reader.client")

_undo: dict[Any, contextlib.ExitStack] = {}


def load(shell: Any) -> None:
    unload(shell)
    undo = _undo[shell] = contextlib.ExitStack()
    magics = JitMagics(shell=shell)
    shell.register_magics(magics)
    undo.callback(shell.configurables.remove, magics)
    undo.callback(shell.magics_manager.registry.pop, "JitMagics", None)
    for kind, name in _MAGICS:
        undo.callback(shell.magics_manager.magics[kind].pop, name, None)
    hooks: dict[str, Callable[..., None]] = {
        "pre_execute": _before_execution,
        "pre_run_cell": magics.typed.begin,
        "post_run_cell": magics.typed.end,
    }
    for event, hook in hooks.items():
        _listen(undo, shell, event, hook)
    completer = shell.Completer
    _replace(undo, completer, "completions", completing(completer.completions, magics.unfinished))
    shell.input_transformers_cleanup.append(_as_ipython_wants_it)
    undo.callback(shell.input_transformers_cleanup.remove, _as_ipython_wants_it)
    _replace(undo, reporting, "new_reporter", magics.new_reporter)
    _replace(undo, shell.inspector, "info", _with_source(shell.inspector.info))
    _replace(undo, shell, "showtraceback", _without_our_frames(shell.showtraceback))
    if hasattr(shell, "kernel"):
        _replace(undo, reporting, "output_limit", reporting.NOTEBOOK_OUTPUT_LIMIT)
        reporting.shells.add(threading.get_ident())
        undo.callback(reporting.shells.clear)
        for name in "pre_handler_hook", "post_handler_hook":
            _replace(undo, shell.kernel, name, _then_watching(getattr(shell.kernel, name)))
        _serve_editors(undo, shell, magics)
    _show_crash_notes()


def unload(shell: Any) -> None:
    if undo := _undo.pop(shell, None):
        undo.close()
        for helper in filter(None, map(sys.modules.get, _HELPERS)):
            helper.stop()
        _before_execution()


def _serve_editors(undo: contextlib.ExitStack, shell: Any, magics: JitMagics) -> None:
    kernel, drafts = shell.kernel, Drafts(magics.unfinished)
    _replace(undo, kernel, "do_inspect", inspecting(kernel.do_inspect, magics.unfinished))
    _listen(undo, shell, "pre_run_cell", drafts.before_cell)
    _listen(undo, shell, "post_run_cell", drafts.after_cell)
    handlers, request = kernel.shell_handlers, "comm_info_request"
    undo.callback(handlers.update, {request: handlers[request]})
    handlers[request] = taking_drafts(kernel, handlers[request], drafts, lambda: magics.build_ahead)
    undo.callback(drafts.submit, None)


def _listen(undo: contextlib.ExitStack, shell: Any, event: str, hook: Callable[..., None]) -> None:
    shell.events.register(event, hook)
    undo.callback(shell.events.unregister, event, hook)


def _replace(undo: contextlib.ExitStack, owner: Any, name: str, value: Any) -> None:
    undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _as_ipython_wants_it(lines: list[str]) -> list[str]:
    """IPython refuses comments above a cell magic, and one with no body, as with --help."""
    above = _COMMENTS.match("".join(lines))
    start = len(above[0].splitlines()) if above else 0
    words = "".join(lines[start : start + 1]).split()
    if words[:1] not in (["%%cppjit"], ["%%cythonjit"]):
        return lines
    if any(line.strip() for line in lines[start + 1 :]) or not words[1:]:
        return lines[start:]
    return [lines[start].lstrip()[1:]] if words[0] == "%%cppjit" else [lines[start], "pass\n"]


def _before_execution() -> None:
    if startup := sys.modules.get("jitmagic.runtime.startup"):
        startup.begin_execution()


def _then_watching(hook: Callable[[], None]) -> Callable[[], None]:
    """ipykernel ignores SIGINT between the main shell's messages, also while a subshell works."""

    def hook_and_watch() -> None:
        try:
            hook()  # on a subshell's thread this raises
        finally:
            reporting.shells.add(threading.get_ident())
            if startup := sys.modules.get("jitmagic.runtime.startup"):
                startup.watch_interrupts()

    return hook_and_watch


def _with_source(info: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """`f??` looks for source only in Python's own kinds of object."""

    def info_with_source(value: Any, *args: Any, **keywords: Any) -> dict[str, Any]:
        found = info(value, *args, **keywords)
        level = keywords.get("detail_level", args[2] if len(args) > 2 else 0)
        if level and not found.get("source") and "jitmagic.session" in sys.modules:
            found["source"] = source_of(value)
        if hasattr(value, "_jit_type"):  # IPython falls back on the file of our metaclass
            found["file"] = None
        return found

    return info_with_source


def _without_our_frames(show: Callable[..., None]) -> Callable[..., None]:
    def show_the_users(*args: Any, **keywords: Any) -> None:
        if "jitmagic.runtime.binding" in sys.modules:
            drop_last_frames(sys.exception())
        show(*args, **keywords)

    return show_the_users


def _show_crash_notes() -> None:
    folder = os.path.join(cache_root(), "crashes")
    if os.path.isdir(folder) and os.listdir(folder):
        for note in take_notes(folder):
            print(note, file=sys.stderr)
