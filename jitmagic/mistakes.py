"""Cuts a compiler's errors down to the mistakes that were made, and adds what to write instead."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .diagnostic import Diagnostic
from .errors import CompileError, compile_error

# After one of these, a compiler reads the rest as something that it is not.
_SYNTAX = re.compile(
    r"[Ee]xpected (?!\d)|missing terminating|extraneous closing|.*'def'|.*\.pxd' not found"
    r"|.*function.definition is not allowed"
)
_UNDECLARED = re.compile(
    r"'(\w+)' (?:was not declared|does not name a type|has not been declared|is not a type id)|"
    r"(?:undeclared identifier|unknown type name|no template named|no type named) '(\w+)'|"
    r"undeclared name not builtin: (\w+)|"
    r"'(\w+)' (?:is not a member of|in namespace) 'std'|no member named '(\w+)' in namespace 'std'"
)


class Hint(NamedTuple):
    """It applies where both patterns are found. `text` may use the groups of `source`."""

    message: str
    source: str
    text: str


def is_about_syntax(error: Diagnostic) -> bool:
    return bool(_SYNTAX.match(error.message))


def undeclared(error: Diagnostic) -> str:
    found = _UNDECLARED.search(error.message)
    return "".join(found.groups("")) if found else ""


def explained(
    error: CompileError, hints: Sequence[Hint], improved: Callable[[Diagnostic], Diagnostic]
) -> CompileError:
    """`improved` does for one error what only the language can."""
    if not error.diagnostics:
        return error
    found = (improved(one) for one in _first_causes(error.diagnostics))
    made = compile_error([replace(one, hint=one.hint or _hint(one, hints)) for one in found])
    for advice in error.advice:
        made.advise(advice)
    return made


def _first_causes(errors: Sequence[Diagnostic]) -> Iterator[Diagnostic]:
    for n, error in enumerate(errors):
        earlier, name = errors[:n], undeclared(error)
        beside = [e for e in errors if error.line and (e.file, e.line) == (error.file, error.line)]
        is_first_here = not any(other in earlier for other in beside)
        # A variable whose declaration failed is unknown wherever it is used.
        is_repeat = name and any(
            undeclared(other) == name
            or (other not in beside and re.search(rf"\b{name}\b", other.source))
            for other in earlier
        )
        is_new_name = name and all(map(undeclared, beside[: beside.index(error)] if beside else ()))
        # An unknown type upsets the syntax wherever it is used.
        is_upset = is_about_syntax(error) and any(
            word in map(undeclared, earlier) for word in re.findall(r"\w+", error.source)
        )
        follows = is_repeat or is_upset or (error.is_moved and earlier)
        is_echo = follows or not (is_first_here or is_new_name)
        if not is_echo:
            yield next((other for other in beside if _says_more(other, error)), error)
        if is_about_syntax(error):
            return


def _says_more(other: Diagnostic, first: Diagnostic) -> bool:
    """A static assertion was written for just this mistake. An unknown name upsets the syntax."""
    is_the_cause = is_about_syntax(first) and undeclared(other) and other.column < first.column
    return bool(is_the_cause or (other.is_moved and other.message.startswith("static")))


def _hint(error: Diagnostic, hints: Sequence[Hint]) -> str:
    for hint in hints:
        if re.search(hint.message, error.message) and (
            found := re.search(hint.source, error.source)
        ):
            return found.expand(hint.text)
    return ""
