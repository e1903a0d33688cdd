"""The errors that users can expect. Each message is complete without a traceback."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .builder.diagnostics import Diagnostic


class JitError(Exception):
    """Base of every error that jitmagic raises on purpose."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback through our frames."""
        return f"\x1b[31m{type(self).__name__}\x1b[0m: {self}".split("\n")


class OptionError(JitError, ValueError):
    """A flag, keyword or setting is wrong."""


class ToolchainError(JitError):
    """A compiler, header or library is missing or unusable."""


class CacheError(JitError):
    """The cache folder cannot be used."""


class CrashError(JitError):
    """Compiled code crashed, and the call was abandoned."""


class ProgramError(JitError):
    """A cell with main() ended with a non-zero status or a signal."""

    def __init__(self, message: str, returncode: int = 1) -> None:
        super().__init__(message)
        self.returncode = returncode


class CompileError(JitError):
    """The cell did not compile, link or load."""

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics)

    def advise(self, advice: str) -> None:
        self.args = (f"{self.args[0]}\n\n{advice}",)
