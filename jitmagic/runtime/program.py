"""Runs a cell that has a main() as a process."""

import contextlib
import glob
import os
import pty
import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..diagnostic import CELL
from ..errors import ProgramError
from . import crashes, lines, places, system, terminal

_SIGNALS = {
    signal.SIGSEGV: "a segmentation fault",
    signal.SIGFPE: "an arithmetic fault, such as integer division by zero",
    signal.SIGABRT: "abort(), a failed assert or an uncaught exception",
    signal.SIGKILL: "SIGKILL; it may have run out of memory",
}


def run(
    path: str, args: Sequence[str], stdin: str | None, folder: str, origin: lines.Origin
) -> None:
    """`path` is in a scratch folder."""
    findings, report = os.path.join(os.path.dirname(path), "sanitizer"), Path(f"{path}.report")
    settings = (
        f'log_path="{findings}":print_stacktrace=1:halt_on_error=1:detect_leaks=0:handle_abort=0'
    )
    environment = {"ASAN_OPTIONS": settings, "UBSAN_OPTIONS": settings, **os.environ}
    with contextlib.ExitStack() as stack:
        # On a terminal C flushes each line, and flushes a prompt before it reads.
        ours, screen = pty.openpty()
        stack.callback(os.close, ours)
        stack.callback(os.close, screen)
        terminal.make_plain(screen)
        keyboard = screen
        if stdin is not None or not system.can_see_reads():
            file = stack.enter_context(open(f"{path}.input", "w+b"))
            file.write((stdin or "").encode())
            file.seek(0)
            keyboard = file.fileno()
        process = subprocess.Popen(
            [path, *args],
            cwd=folder,
            env=environment | {"JIT_REPORT_FILE": str(report)},
            stdin=keyboard,
            stdout=screen,
            stderr=subprocess.PIPE,
            process_group=0,
        )
        with process:
            try:
                terminal.Attendant(process, ours, keyboard).attend()
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
    if status := process.returncode:
        problem = _finding(findings, origin.sources[CELL]) or _ending(status, report, origin)
        raise ProgramError(problem, status)


def _ending(status: int, report: Path, origin: lines.Origin) -> str:
    """See cpp/include/jit/program.cpp for the report."""
    cause, _, rest = (report.read_text(errors="replace") if report.exists() else "").partition("\n")
    text, _, trace = rest.rpartition("\n")
    if cause == "index":
        return places.bad_index(text, origin.sources)
    if status > 0:
        return f"the program exited with status {status}"
    number = signal.Signals(-status)
    reason = _SIGNALS.get(number, str(signal.strsignal(number)))
    problem = f"the program was ended by {reason} ({number.name})"
    if cause in ("null", "stack"):
        problem = f"the program crashed ({number.name}): {crashes.CAUSES[cause]}"
    return "\n".join([problem, *_lines(text, trace, origin)])


def _lines(fault: str, trace: str, origin: lines.Origin) -> list[str]:
    offsets = tuple(int(word, 16) + (word == fault) for word in trace.split())
    return lines.shown(lines.of(origin, offsets)) if offsets else []


def _finding(reports: str, source: str) -> str:
    """A sanitizer's report, cut down to what it says about the cell's lines."""
    text = ""
    for path in glob.glob(f"{glob.escape(reports)}.*"):
        with open(path, errors="replace") as file:
            text += file.read()
    found = re.search(r"AddressSanitizer: (?:attempting )?([\w-]+)|runtime error: (.*)", text)
    if not found:
        return ""
    said = [
        f"AddressSanitizer found {found[1]}" if found[1] else f"undefined behaviour: {found[2]}"
    ]
    if where := re.search(r"is located (\d+ bytes .*?(?:region|variable '.*?'))", text):
        said[0] += f", {where[1]}"
    numbered = source.split("\n")
    for section in re.split(r"\n(?=.* by thread .* here:|Address .* in frame)", text):
        heading = re.match(r"(?:previously )?(freed|allocated) by", section)
        place = re.search(rf"(?:^|[ /]){CELL}:(\d+)", section, re.MULTILINE)
        if place and (heading or len(said) == 1) and int(place[1]) <= len(numbered):
            label = f"{heading[1]} at" if heading else "at"
            said.append(f"{label} line {place[1]}: {numbered[int(place[1]) - 1].strip()}")
    return "\n".join(said)
