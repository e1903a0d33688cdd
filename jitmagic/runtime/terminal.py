"""Attends to a running program as a terminal would: shows its output, and asks for its input."""

import contextlib
import os
import re
import select
import selectors
import subprocess
import termios
import time

from .. import reporting
from . import output, system
from .prompting import Prompter

_POLL_S = 0.05
# poll() waits for output that is still on its way through the terminal, and epoll() does not.
_Selector = selectors.PollSelector if system.HOST is system.LINUX else selectors.DefaultSelector
_SEND = b"\x04"  # sends what has been typed so far; with nothing typed it is the end of the file
_LONGEST_PIECE = 1000  # a terminal drops what does not fit in its line
_STREAM_AFTER = {b"\xfe": 2, b"\xff": 1}  # see cpp/include/jit/program.cpp


def make_plain(screen: int) -> None:
    """No echo, and no character but _SEND and the newline has a meaning."""
    modes = termios.tcgetattr(screen)
    modes[0] &= ~(termios.ICRNL | termios.IXON)
    modes[1] &= ~termios.OPOST
    modes[3] &= ~(termios.ECHO | termios.ISIG | termios.IEXTEN)
    modes[6][termios.VERASE] = modes[6][termios.VKILL] = b"\0"
    termios.tcsetattr(screen, termios.TCSANOW, modes)


class Attendant:
    def __init__(self, process: subprocess.Popen[bytes], terminal: int, keyboard: int) -> None:
        """`keyboard` is the program's input: the terminal's other end, or a file."""
        self._process, self._terminal = process, terminal
        self._unread = select.poll()
        self._unread.register(keyboard, select.POLLIN)
        self._prompter, self._stream, self._shown = Prompter(), 1, 0
        self._held = b""  # an unfinished line, which may be a prompt
        self._typed: list[bytes] = []
        self._has_ended_input = False

    def attend(self) -> None:
        assert self._process.stderr
        os.set_blocking(self._terminal, False)
        flushed_at = time.monotonic()
        with _Selector() as selector:
            selector.register(self._terminal, selectors.EVENT_READ, 1)
            selector.register(self._process.stderr, selectors.EVENT_READ, 2)
            while True:
                ended = self._process.poll() is not None
                # The end of its stderr is the quickest sign that it is about to exit.
                is_urgent = self._typed or len(selector.get_map()) < 2
                ready = selector.select(0 if ended else 0.001 if is_urgent else _POLL_S)
                for key, _ in sorted(ready, key=lambda event: event[0].data):
                    if data := os.read(key.fd, 2**16):
                        self._take(key.data, data)
                    else:
                        selector.unregister(key.fileobj)
                self._type()
                is_waiting = not (ready or ended or self._typed) and self._is_reading()
                if is_waiting and not selector.select(0):
                    self._ask()
                elif not ready or time.monotonic() - flushed_at > 2 * _POLL_S:
                    self._release()
                    output.flush()
                    flushed_at = time.monotonic()
                if is_waiting:
                    flushed_at = time.monotonic()
                if ended and not ready:
                    return

    def _take(self, descriptor: int, data: bytes) -> None:
        for part in re.split(b"([\xfe\xff])", data) if descriptor == 1 else [data]:
            if descriptor == 1 and part in _STREAM_AFTER:
                self._stream = _STREAM_AFTER[part]
            elif descriptor == self._stream == 1:
                whole, newline, self._held = (self._held + part).rpartition(b"\n")
                self._show(1, whole + newline)
            elif part:
                self._release()
                self._show(2, part)

    def _release(self) -> None:
        self._show(1, self._held)
        self._held = b""

    def _show(self, stream: int, data: bytes) -> None:
        limit = reporting.output_limit
        if data and (limit is None or self._shown <= limit):
            output.write(stream, data)
            self._shown += len(data)
            if limit is not None and self._shown > limit:
                output.cut_off()

    def _ask(self) -> None:
        line = b""
        if not self._has_ended_input:
            line, self._held = self._prompter.ask(self._held).replace(_SEND, b""), b""
        self._has_ended_input = not line
        pieces = [line[at : at + _LONGEST_PIECE] for at in range(0, len(line), _LONGEST_PIECE)]
        self._typed = [piece + _SEND for piece in pieces[:-1]] + (pieces[-1:] or [_SEND])

    def _type(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._typed:
                piece = self._typed[0]
                rest = piece[os.write(self._terminal, piece) :]
                self._typed[:1] = [rest] if rest else []

    def _is_reading(self) -> bool:
        if self._unread.poll(0):  # a file, or text that is still on its way to the program
            return False
        return system.waits_for_input(self._process.pid)
