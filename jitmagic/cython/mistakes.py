"""The mistakes that newcomers to Cython make. All of this follows Cython's verdict."""

import re
from dataclasses import replace
from pathlib import Path

from ..builder.versions import package_folder
from ..cpp import lexical
from ..diagnostic import CELL, Diagnostic
from ..errors import CompileError
from ..mistakes import Hint, explained, undeclared
from ..recipe import Recipe

# fmt: off
_HINTS = [
    Hint("cdef statement not allowed", "", "Declare it at the top of the function, and only assign to it here."),
    Hint("'np' is not a cimported", "", "NumPy's types need this line as well: cimport numpy as np"),
    Hint("Python object argument to type '.*\\*'", r"(\w+) *\* *(\w+)", r"Python has no pointers. Take a memoryview: \1[::1] \2"),
    Hint("without gil", "", "Code without the GIL can use only C variables and memoryviews, and no Python objects."),
    Hint("Syntax error", r"^\s*print +[^(]", "print is a function: write print(...)."),
    Hint("Syntax error", r"^\s*((?:int|long|double|float|bint) +\w+)", r"A C variable is declared with cdef: cdef \1"),
    Hint("not builtin: np$", "", "A cell has its own imports. Add: import numpy as np"),
    Hint("Invalid operand types for '\\^'", "", "^ is not a power. Write x ** n."),
    Hint("Did you use cdef syntax", r"\bdef\b", "Only a cdef or cpdef function has its type before its name."),
]
# fmt: on
_C_LIBRARY = "math", "stdlib", "stdio", "string"


def explain(error: CompileError, recipe: Recipe) -> CompileError:
    def improved(error: Diagnostic) -> Diagnostic:
        if module := _declaring(name := undeclared(error)):
            return replace(error, hint=f"For C's {name}, add: from libc.{module} cimport {name}")
        return (error.file == CELL and _open_bracket(error, recipe)) or error

    return explained(error, _HINTS, improved)


def _declaring(name: str) -> str:
    for module in _C_LIBRARY if name else ():
        text = Path(package_folder("Cython"), f"Includes/libc/{module}.pxd").read_text()
        if re.search(rf"(?m)^    [\w *]+[ *]{name} *(\(|$)", text):
            return module
    return ""


def _open_bracket(error: Diagnostic, recipe: Recipe) -> Diagnostic | None:
    """Cython notices it at the next statement."""
    wanted = re.match(r"Expected '([)\]}])'", error.message)
    lines, opened = recipe.numbered_source.split("\n"), []
    for number, line in enumerate(lines if wanted else (), 1):
        for bracket in re.finditer(r"[][(){}]|#.*", lexical.blanked(line.replace("//", "  "))):
            if bracket[0] in "([{":
                opened.append((number, bracket.start() + 1, bracket[0]))
            elif bracket[0] in ")]}" and opened:
                opened.pop()
    if not opened or opened[-1][0] >= error.line:
        return None
    number, column, sign = opened[-1]
    return Diagnostic(
        "error", f"this '{sign}' is never closed", CELL, number, column, lines[number - 1]
    )
