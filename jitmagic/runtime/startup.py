"""Loads the native runtime, once in each process."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import types

from .. import reporting
from . import binding, crashes, guarding, loader, output, prompting
from .binding import hooks
from .system import HOST

_RUNTIME = "_jitmagic_runtime"

_lock = threading.RLock()
_streams: list[ctypes.CDLL] = []
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def has_runtime() -> bool:
    return binding.native is not None


def has_streams() -> bool:
    return bool(_streams)


def start_runtime(scratch: str, code: bytes, crash_notes: str) -> None:
    with _lock:
        native = sys.modules.get(_RUNTIME)  # it outlives a reload of this package
        opened = None if native else loader.open_shared(scratch, code)
        if opened:
            native = sys.modules[_RUNTIME] = opened.create_module(_RUNTIME)
        functions = {name: getattr(hooks, name) for name in hooks.__all__}
        functions |= {name: getattr(crashes, name) for name in ("crashed", "thrown", "show_error")}
        functions |= {"deliver_output": output.deliver, "read_input": prompting.read_input}
        functions["deliver_threads_output"] = output.deliver_from_foreign_thread
        assert native
        native.set_hooks(types.SimpleNamespace(**functions))
        if opened:
            with contextlib.suppress(OSError):
                os.makedirs(crash_notes, 0o755, exist_ok=True)
            native.watch_faults(os.fsencode(crashes.note_path(crash_notes)))
        binding.native = native
        prompting.forget_input()
        if opened and HOST.is_elf:
            guarding.add_system_code(opened.library)


def start_streams(scratch: str, code: bytes) -> None:
    with _lock:
        if not _streams:
            _streams.append(loader.open_shared(scratch, code).library)
            guarding.add_system_code(_streams[0])


def reset_streams() -> None:
    _streams[0].jitmagic_reset_streams()


def begin_execution() -> None:
    """For each of a notebook's cells."""
    if binding.native:
        prompting.forget_input()
        for streams in _streams:
            streams.jitmagic_clear_input()
        begin_calls()


def begin_calls() -> None:
    """Count output from zero, and take SIGINT back: ipykernel resets it for each message."""
    if binding.native:
        binding.native.limit_output(reporting.output_limit)
        watch_interrupts()


def watch_interrupts() -> None:
    is_main = threading.current_thread() is threading.main_thread()
    handler, is_shell = signal.getsignal(signal.SIGINT), threading.get_ident() in reporting.shells
    is_ours = handler is signal.default_int_handler or (is_shell and handler is signal.SIG_IGN)
    if binding.native and is_ours and (is_main or is_shell):
        binding.native.watch_interrupts(is_main)
