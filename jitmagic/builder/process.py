"""The one place that starts compilers."""

import contextlib
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

lazy import psutil

from ..errors import OptionError, ToolchainError

TIME_LIMIT_S = 1800
MAX_OUTPUT_BYTES = 8 * 2**20
_MEMORY_PER_JOB = 2**30
_POLL_S = 0.05
# A short link spends a quarter of its time on page faults. The user's own setting wins.
LARGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216"}

# The background helper keeps compilers in its own group, so that one signal ends them all.
own_groups = True


class Cancelled(BaseException):
    """The build was interrupted, or another of its steps failed."""


class _Terminated(BaseException):
    pass


@contextlib.contextmanager
def ending_with_us() -> Iterator[None]:
    """Children have their own groups, so a SIGTERM must first unwind to where they are killed."""

    def unwind(number: int, frame: object) -> None:
        raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def run(
    command: Sequence[str],
    folder: str,
    environment: Mapping[str, str],
    cancelled: threading.Event,
    on_line: Callable[[str], None],
    on_pause: Callable[[], None],
) -> int:
    """Run to the end, passing on each line of output as it comes."""
    # Messages must be in English to be understood, and in UTF-8 to keep the user's names.
    language = {"LC_ALL": "C.UTF-8", "LANGUAGE": "C"}
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**LARGE_PAGES, **os.environ, **language, **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0 if own_groups else None,
        )
    except OSError as error:
        raise ToolchainError(f"cannot run {command[0]}: {error.strerror}") from None
    deadline = time.monotonic() + TIME_LIMIT_S
    with process, selectors.DefaultSelector() as selector:
        assert process.stdout
        selector.register(process.stdout, selectors.EVENT_READ)
        try:
            partial, size = b"", 0
            while not cancelled.is_set():
                if time.monotonic() > deadline:
                    raise ToolchainError(f"the compiler ran past the limit of {TIME_LIMIT_S} s")
                if not selector.select(_POLL_S):
                    on_pause()
                    if process.poll() is None or selector.select(0):
                        continue
                    chunk = b""  # a wrapper left a daemon that holds the pipe
                else:
                    chunk = os.read(process.stdout.fileno(), 2**16)
                size += len(chunk)
                if size <= MAX_OUTPUT_BYTES:
                    *lines, partial = (partial + (chunk or b"\n")).split(b"\n")
                    for line in filter(None, lines):
                        on_line(line.decode(errors="replace").rstrip("\r"))
                if not chunk:
                    return process.wait()
            raise Cancelled
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                (os.killpg if own_groups else os.kill)(process.pid, signal.SIGKILL)
            raise


def job_count() -> int:
    """How many compilers may run at once."""
    if chosen := os.environ.get("MAX_JOBS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise OptionError(f"MAX_JOBS must be a positive whole number, not {chosen!r}")
        return int(chosen)
    limits = [os.process_cpu_count() or 1, psutil.virtual_memory().available // _MEMORY_PER_JOB]
    return max(1, min(limits + container_limits("/sys/fs/cgroup")))


def container_limits(cgroup: str) -> list[int]:
    """The jobs that a container's quotas allow, under cgroups version 2 or 1."""

    def numbers(*names: str) -> list[int]:
        try:
            words = []
            for name in names:
                with open(os.path.join(cgroup, name)) as file:
                    words += file.read().split()
            return [number for number in map(int, words) if number >= 0]
        except OSError, ValueError:  # no such controller, or "max"
            return []

    cpu = numbers("cpu.max") or numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    memory = numbers("memory.max") or numbers("memory/memory.limit_in_bytes")
    limits = [-(-cpu[0] // cpu[1])] if len(cpu) == 2 else []
    return limits + [size // _MEMORY_PER_JOB for size in memory]
