"""Runs a cell that has a main() as a process."""

from __future__ import annotations

import contextlib
import glob
import os
import platform
import pty
import re
import selectors
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import reporting
from ..diagnostic import CELL
from ..errors import ProgramError
from . import output, places

_POLL_S = 0.05
_READ_CALL = {"x86_64": "0", "aarch64": "63"}.get(platform.machine())
# poll() waits for output that is still on its way through the terminal, and epoll() does not.
_Selector = selectors.PollSelector if sys.platform == "linux" else selectors.DefaultSelector
_END_OF_FILE = b"\x04"
_SIGNALS = {
    signal.SIGSEGV: "a segmentation fault",
    signal.SIGFPE: "an arithmetic fault, such as integer division by zero",
    signal.SIGABRT: "abort(), a failed assert or an uncaught exception",
    signal.SIGKILL: "SIGKILL; it may have run out of memory",
}


def run(
    path: str, args: Sequence[str], stdin: str | None, folder: str, sources: Mapping[str, str]
) -> None:
    """`path` is in a scratch folder. `sources` are the cells, by the names that compilers saw."""
    bad_index = Path(f"{path}.index")
    reports = os.path.join(os.path.dirname(path), "sanitizer")
    settings = (
        f'log_path="{reports}":print_stacktrace=1:halt_on_error=1:detect_leaks=0:handle_abort=0'
    )
    environment = {"ASAN_OPTIONS": settings, "UBSAN_OPTIONS": settings, **os.environ}
    environment["JIT_BAD_INDEX_FILE"] = str(bad_index)
    with contextlib.ExitStack() as stack:
        # On a terminal C flushes each line, and flushes a prompt before it reads.
        terminal, screen = pty.openpty()
        stack.callback(os.close, terminal)
        stack.callback(os.close, screen)
        modes = termios.tcgetattr(screen)
        modes[1] &= ~termios.OPOST
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(screen, termios.TCSANOW, modes)
        keyboard = screen
        if stdin is not None or not _can_see_reads():
            file = stack.enter_context(open(f"{path}.input", "w+b"))
            file.write((stdin or "").encode())
            file.seek(0)
            keyboard = file.fileno()
        process = subprocess.Popen(
            [path, *args],
            cwd=folder,
            env=environment,
            stdin=keyboard,
            stdout=screen,
            stderr=subprocess.PIPE,
            process_group=0,
        )
        with process:
            try:
                _attend(process, terminal, interactive=keyboard == screen)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
    if bad_index.exists():
        message = places.bad_index(bad_index.read_text(errors="replace"), sources)
        raise ProgramError(message, process.returncode)
    if process.returncode:
        raise ProgramError(
            _finding(reports, sources[CELL]) or _ending(process.returncode), process.returncode
        )


def _attend(process: subprocess.Popen[bytes], terminal: int, interactive: bool) -> None:
    assert process.stderr
    shown, limit, flushed_at = 0, reporting.output_limit, 0.0
    with _Selector() as selector:
        selector.register(terminal, selectors.EVENT_READ, 1)
        selector.register(process.stderr, selectors.EVENT_READ, 2)
        while True:
            ended = process.poll() is not None
            # The end of its stderr is the quickest sign that it is about to exit.
            wait = 0 if ended else _POLL_S if len(selector.get_map()) == 2 else 0.001
            ready = selector.select(wait)
            for key, _ in sorted(ready, key=lambda event: event[0].data):
                data = os.read(key.fd, 2**16)
                if not data:
                    selector.unregister(key.fileobj)
                elif limit is None or shown <= limit:
                    output.write(key.data, data)
                    shown += len(data)
                    if limit is not None and shown > limit:
                        output.cut_off()
            if not ready or time.monotonic() - flushed_at > _POLL_S:
                output.deliver(flush=True)
                flushed_at = time.monotonic()
            if ended and not ready:
                return
            if not ready and interactive and _is_reading(process.pid) and not selector.select(0):
                os.write(terminal, _ask())


def _ask() -> bytes:
    try:
        return f"{input()}\n".encode()
    except (EOFError, NotImplementedError, OSError):  # nobody can answer, as under nbconvert
        return _END_OF_FILE


def _can_see_reads() -> bool:
    return (
        sys.platform == "linux" and _READ_CALL is not None and os.path.exists("/proc/self/syscall")
    )


def _is_reading(process: int) -> bool:
    for path in glob.glob(f"/proc/{process}/task/*/syscall"):
        with contextlib.suppress(OSError), open(path) as file:
            if file.read().split()[:2] == [_READ_CALL, "0x0"]:
                return True
    return False


def _ending(status: int) -> str:
    if status > 0:
        return f"the program exited with status {status}"
    number = signal.Signals(-status)
    cause = _SIGNALS.get(number, str(signal.strsignal(number)))
    advice = (
        " Run it with --debug to see the line." if number in (signal.SIGSEGV, signal.SIGFPE) else ""
    )
    return f"the program was ended by {cause} ({number.name}).{advice}"


def _finding(reports: str, source: str) -> str:
    """A sanitizer's report, cut down to what it says about the cell's lines."""
    text = ""
    for path in glob.glob(f"{glob.escape(reports)}.*"):
        with open(path, errors="replace") as file:
            text += file.read()
    found = re.search(r"AddressSanitizer: (?:attempting )?([\w-]+)|runtime error: (.*)", text)
    if not found:
        return ""
    lines = [
        f"AddressSanitizer found {found[1]}" if found[1] else f"undefined behaviour: {found[2]}"
    ]
    if where := re.search(r"is located (\d+ bytes .*?(?:region|variable '.*?'))", text):
        lines[0] += f", {where[1]}"
    numbered = source.split("\n")
    for section in re.split(r"\n(?=.* by thread .* here:|Address .* in frame)", text):
        heading = re.match(r"(?:previously )?(freed|allocated) by", section)
        place = re.search(rf"(?:^|[ /]){CELL}:(\d+)", section, re.MULTILINE)
        if place and (heading or len(lines) == 1) and int(place[1]) <= len(numbered):
            label = f"{heading[1]} at" if heading else "at"
            lines.append(f"{label} line {place[1]}: {numbered[int(place[1]) - 1].strip()}")
    return "\n".join(lines)
