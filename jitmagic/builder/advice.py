"""What to say when a tool fails, and what to install on this system."""

import contextlib
import os
import platform
import re
import sys

from ..errors import ToolchainError
from ..runtime.system import HOST

_PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
_MANAGERS = (
    "sudo apt install",
    "sudo dnf install",
    "sudo pacman -S",
    "brew install",
    "conda install",
)
_PACKAGES = {
    "compiler": ("g++", "gcc-c++", "gcc", "gcc", "cxx-compiler"),
    "clang": ("clang", "clang", "clang", "llvm", "clangxx"),
    "python": (f"{_PYTHON}-dev", "python3-devel", "python", "python", "python"),
    "openmp": ("libomp-dev", "libomp-devel", "openmp", "libomp", "llvm-openmp"),
    "sanitizer": ("libclang-rt-dev", "libasan libubsan", "compiler-rt", "llvm", "compiler-rt"),
    "eigen": ("libeigen3-dev", "eigen3-devel", "eigen", "eigen", "eigen"),
    "cmake": ("cmake",) * 5,
    "pkg-config": ("pkg-config", "pkgconf", "pkgconf", "pkgconf", "pkg-config"),
    "cuda": ("nvidia-cuda-toolkit", "cuda-toolkit", "cuda", "cuda", "cuda-nvcc"),
}
_MISSING_PARTS = {
    r"omp\.h|-lomp|libomp|libgomp|-fopenmp": ("this compiler has no OpenMP", "openmp"),
    r"libclang_rt|libasan|-lasan|-lubsan": ("this compiler has no sanitizers", "sanitizer"),
}


def install(what: str) -> str:
    if HOST.is_apple and what in ("compiler", "clang"):
        return "Install it with: xcode-select --install"
    system = _system()
    return f"Install it with: {_MANAGERS[system]} {_PACKAGES[what][system]}"


def failure(tool: str, status: int) -> str:
    if status < 0:
        return f"the {tool} was killed by signal {-status}; it may have run out of memory"
    return f"the {tool} failed with status {status}"


def raise_if_incomplete(output: str, family: str) -> None:
    for line in output.split("\n"):
        for pattern, (problem, package) in _MISSING_PARTS.items():
            if re.search("not found|cannot (find|open)|No such|unsupported|unable", line) and (
                re.search(pattern, line)
            ):
                remedy = install(package)
                if family == "zig" and not HOST.is_apple:
                    remedy = f"Use GCC. {install('compiler')}"
                raise ToolchainError(f"{problem} ({line.strip()}). {remedy}")


def _system() -> int:
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        return 4
    if HOST.is_apple:
        return 3
    names = ""
    with contextlib.suppress(OSError):
        release = platform.freedesktop_os_release()
        names = f"{release.get('ID')} {release.get('ID_LIKE')}"
    return 1 if "fedora" in names or "rhel" in names else 2 if "arch" in names else 0
