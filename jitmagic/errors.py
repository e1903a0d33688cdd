"""The errors that users can expect. Each message is complete without a traceback."""

import re
import unicodedata
from collections.abc import Sequence

from .diagnostic import Diagnostic

MAX_ERRORS_SHOWN = 10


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
        self.advice: list[str] = []

    def advise(self, advice: str) -> None:
        self.advice.append(advice)
        self.args = (f"{self.args[0]}\n\n{advice}",)


class NotBoundError(JitError, TypeError):
    """What was called could not be bound."""


class NoInstanceError(JitError):
    """C++ finds no instance of a template for the arguments."""


def compile_error(errors: Sequence[Diagnostic]) -> CompileError:
    errors = _without_echoes(errors)
    parts = [f"{len(errors)} {'error' if len(errors) == 1 else 'errors'} in this cell"]
    parts += map(str, errors[:MAX_ERRORS_SHOWN])
    if len(errors) > MAX_ERRORS_SHOWN:
        parts.append(f"... and {len(errors) - MAX_ERRORS_SHOWN} more.")
    return CompileError("\n\n".join([*parts, *_pasted_characters(errors)]), errors)


def missing_symbols(names: Sequence[str]) -> CompileError:
    error = compile_error(
        [Diagnostic("error", f"'{name}' is used but not defined") for name in names]
    )
    error.advise("Define it in the cell, add its source file with -S, or its library with -l.")
    return error


def _without_echoes(errors: Sequence[Diagnostic]) -> list[Diagnostic]:
    """One mistake causes more errors at the same spot, and inside the libraries that it reached."""
    firsts: dict[object, Diagnostic] = {}
    for error in errors:
        if error.source or not error.file or not errors[0].source:
            spot = (error.file, error.line, error.column) if error.column else error
            firsts.setdefault(spot, error)
    return list(firsts.values())


def _pasted_characters(errors: Sequence[Diagnostic]) -> list[str]:
    """Slides and word processors swap in characters that look like the ones that code needs."""
    advice: dict[str, str] = {}
    for error in errors:
        code = re.sub(r'"(?:\\.|[^"\\])*"|//.*|/\*.*?\*/|#\s.*', "", error.source)
        for character in code:
            if not character.isascii() and unicodedata.category(character)[0] in "PZSC":
                name = unicodedata.name(character, "unnamed")
                advice.setdefault(
                    character,
                    f"Line {error.line} has the character U+{ord(character):04X} ({name}), as "
                    "text pasted from slides often does. Type it again in plain ASCII.",
                )
    return list(advice.values())
