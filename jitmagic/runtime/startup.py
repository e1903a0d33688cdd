"""Loads the native runtime, once in each process."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import threading
import types

from .. import reporting
from . import binding, crashes, loader, output
from .binding import hooks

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
        if native is None:
            native = sys.modules[_RUNTIME] = loader.open_library(scratch, code, True).create_module(
                _RUNTIME
            )
            with contextlib.suppress(OSError):
                os.makedirs(crash_notes, 0o755, exist_ok=True)
            native.watch_faults(os.fsencode(crash_notes))
        functions = {name: getattr(hooks, name) for name in hooks.__all__}
        functions |= {"crashed": crashes.crashed, "thrown": crashes.thrown}
        native.set_hooks(types.SimpleNamespace(**functions, deliver_output=output.deliver))
        binding.native = native


def start_streams(scratch: str, code: bytes) -> None:
    with _lock:
        if not _streams:
            _streams.append(loader.open_library(scratch, code, shared=True).library)


def reset_streams() -> None:
    _streams[0].jitmagic_reset_streams()


def begin_execution() -> None:
    """Count output from zero, and take SIGINT back: ipykernel resets it for each cell."""
    if binding.native:
        binding.native.limit_output(reporting.output_limit)
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            binding.native.watch_interrupts()
