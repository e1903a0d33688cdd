"""The cell's macros, inclusions and pragmas, which its pieces must take with them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from clang.cindex import CursorKind

from ...pieces import PREFIX
from .. import lexical, prelude
from .parses import QUICK, WITH_MACROS, Parse

_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(define|undef|include|pragma)\b(?:\\\n|.)*")
_RECORDED = (CursorKind.MACRO_DEFINITION, CursorKind.INCLUSION_DIRECTIVE)


@dataclass(frozen=True)
class Directive:
    offset: int  # negative for one from the magic's line
    kind: str
    text: str  # what follows its kind

    @property
    def macro(self) -> tuple[str, str]:
        """Its name, and what follows that."""
        name = re.split(r"\W", self.text, maxsplit=1)[0]
        return name, self.text[len(name) :]


def directives(parse: Parse, code: str, given: str) -> Iterator[Directive]:
    """Those that count. `given` has those from the magic's line."""
    for line in _DIRECTIVE.finditer(given):
        yield Directive(-1, line[1], given[line.end(1) : line.end()].strip())
    active = None
    if re.search(r"(?m)^\s*#\s*if", code):
        recorded = Parse(parse.source, QUICK | WITH_MACROS)
        own = (c for c in recorded.top if c.kind in _RECORDED and recorded.line(c.location))
        active = [cursor.location.offset - recorded.start for cursor in own]
    for line in _DIRECTIVE.finditer(code):
        text = lexical.without_comments(parse.text[line.end(1) : line.end()].decode()).strip()
        if line[1] == "include" and _is_supplied(parse, text):
            continue
        is_recorded = active is None or any(line.start() <= at < line.end() for at in active)
        if is_recorded or line[1] in ("undef", "pragma"):
            yield Directive(line.start(), line[1], text)


def _is_supplied(parse: Parse, header: str) -> bool:
    name = header[1:-1]
    return name in parse.source.included or name.startswith(PREFIX) or prelude.has(header)


def macros_at(listed: list[Directive], offset: int) -> dict[str, str]:
    found = {}
    for directive in listed:
        if directive.offset < offset and directive.kind == "define":
            found[directive.macro[0]] = directive.macro[1]
        elif directive.offset < offset and directive.kind == "undef":
            found.pop(directive.macro[0], None)
    return found
