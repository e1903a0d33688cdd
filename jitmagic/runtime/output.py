"""Passes what compiled code prints to sys.stdout and sys.stderr."""

import codecs
import os
import sys
import threading
from collections.abc import Iterable

from .. import reporting
from . import binding

_CUT_OFF = 0
_decoders = {number: codecs.getincrementaldecoder("utf-8")("replace") for number in (1, 2)}
_lock = threading.RLock()
_last = 1
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def deliver(is_flushed: bool) -> None:
    with _lock:
        _write_all(binding.native.take_output())
        if is_flushed:
            flush()


def deliver_from_foreign_thread() -> None:
    """ipykernel keeps a socket for each thread that prints, and sees only Python's threads end."""
    ours = threading.Thread(target=deliver, args=(True,), name="jitmagic output", daemon=True)
    ours.start()
    ours.join()


def deliver_whole_lines() -> bytes:
    """Returns the unfinished line at the end of stdout's text."""
    with _lock:
        chunks, rest = binding.native.take_output(), b""
        if chunks and chunks[-1][0] == 1:
            whole, newline, rest = chunks[-1][1].rpartition(b"\n")
            chunks[-1] = 1, whole + newline
        _write_all(chunks)
        return rest


def _write_all(chunks: Iterable[tuple[int, bytes]]) -> None:
    for number, data in chunks:
        if number == _CUT_OFF:
            cut_off()
        else:
            write(number, data)


def flush() -> None:
    # ipykernel's flush only queues the message for a thread that needs the GIL, which the
    # caller may now keep for long. A second flush waits for that thread.
    for _ in range(2):
        (sys.stdout if _last == 1 else sys.stderr).flush()


def write(number: int, data: bytes) -> None:
    """`data` may end in the middle of a character."""
    global _last
    streams = {1: sys.stdout, 2: sys.stderr}
    if number != _last:
        streams[_last].flush()  # or the other stream could overtake this one
        _last = number
    streams[number].write(_decoders[number].decode(data))


def cut_off() -> None:
    for decoder in _decoders.values():
        decoder.reset()
    write(2, f"\n[Output was cut off after {(reporting.output_limit or 0) >> 20} MiB.]\n".encode())
    sys.stderr.flush()
