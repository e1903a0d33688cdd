"""All that differs between operating systems, with native/jitmagic_system.h and native/system.h.

An exported package carries a copy of this file.
"""

import contextlib
import os
import re
import sys
from dataclasses import dataclass
lazy import glob
lazy import platform
lazy import subprocess
lazy import tempfile

_READ_CALLS = {"x86_64": "0", "aarch64": "63"}


@dataclass(frozen=True)
class System:
    name: str
    is_elf: bool  # we can read and change a loaded binary, to guard, share and release it
    wraps: bool  # the linker can send a cell's calls to the runtime
    is_apple: bool  # Clang and libc++ are its own, and they come without OpenMP
    module_flags: tuple[str, ...]
    own_symbol_flags: tuple[str, ...]  # a cell's `y1` must mean its own, and not the C library's
    runtime_libraries: tuple[str, ...]
    fast_linkers: tuple[str, ...]


LINUX = System(
    "Linux",
    is_elf=True,
    wraps=True,
    is_apple=False,
    module_flags=("-shared",),
    own_symbol_flags=("-Wl,-Bsymbolic",),
    runtime_libraries=("-pthread", "-ldl", "-lrt"),
    fast_linkers=("gold", "lld"),
)
MACOS = System(
    "macOS",
    is_elf=False,
    wraps=False,
    is_apple=True,
    module_flags=("-bundle", "-undefined", "dynamic_lookup"),
    own_symbol_flags=(),
    runtime_libraries=("-pthread",),
    fast_linkers=(),
)
IS_WINDOWS = sys.platform == "win32"
HOST = MACOS if sys.platform == "darwin" else LINUX


def description() -> str:
    """What a binary for any CPU of this kind depends on."""
    libc = [os.confstr("CS_GNU_LIBC_VERSION") or ""] if HOST is LINUX else []
    return " ".join([HOST.name, platform.machine(), *libc])


def cpu_description() -> str:
    if HOST is MACOS:
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True)
    with open("/proc/cpuinfo") as file:
        first = file.read(8192).partition("\n\n")[0]
    wanted = r"(?m)^(?:flags|Features|isa|cpu|cpu family|model|CPU part|CPU implementer)\s*:.*"
    return "\n".join(re.findall(wanted, first))


def gpu_models() -> list[str]:
    models = []
    for path in sorted(glob.glob("/proc/driver/nvidia/gpus/*/information")):
        with open(path) as file:
            models.append(file.readline())
    return models


def resident_size() -> int:
    """0 where no run is released. Importing psutil would double the time of a first hit."""
    if HOST is not LINUX:
        return 0
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def can_see_reads() -> bool:
    return platform.machine() in _READ_CALLS and os.path.exists("/proc/self/syscall")


def waits_for_input(process: int) -> bool:
    for path in glob.glob(f"/proc/{process}/task/*/syscall"):
        with contextlib.suppress(OSError), open(path) as file:
            if file.read().split()[:2] == [_READ_CALLS.get(platform.machine()), "0x0"]:
                return True
    return False


def loadable(changed: bytes) -> bytes:
    """macOS kills a process that loads a binary which was changed after the linker signed it."""
    if HOST is not MACOS:
        return changed
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "cell.so")
        with open(path, "wb") as file:
            file.write(changed)
        subprocess.run(
            ["codesign", "--force", "--sign", "-", path], check=True, capture_output=True
        )
        with open(path, "rb") as signed:
            return signed.read()
