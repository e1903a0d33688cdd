"""C++ and Cython cells for IPython. Start with `%load_ext jitmagic`."""

from typing import TYPE_CHECKING

from .errors import CompileError, CrashError, JitError, NotBoundError, ProgramError, ToolchainError
from .runtime.system import IS_WINDOWS

if IS_WINDOWS:
    raise ToolchainError(
        "jitmagic does not run on Windows itself. Run Jupyter inside WSL, where it works as on "
        "Linux: https://learn.microsoft.com/windows/wsl/install"
    )

from .api import cfunc, compile_cpp, compile_cython, ufunc
lazy from .notebook import extension

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "CrashError",
    "JitError",
    "NotBoundError",
    "ProgramError",
    "ToolchainError",
    "cfunc",
    "compile_cpp",
    "compile_cython",
    "ufunc",
]


def load_ipython_extension(shell: InteractiveShell) -> None:
    extension.load(shell)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    extension.unload(shell)
