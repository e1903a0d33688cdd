"""Writes the glue's text: one line for each thunk, and tables with one line for each slot."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..diagnostic import Diagnostic
from . import lexical
from .plan import Glue
from .slots import OWN_NAME
from .units import GLUE


@dataclass(frozen=True)
class Emitted:
    text: str
    table: str  # the name that it exports
    slots: tuple[int, ...]  # in the table's order
    lines: Mapping[int, int]  # the slot on each line

    def blamed(self, errors: Sequence[Diagnostic]) -> Iterator[tuple[int, Diagnostic]]:
        for error in errors:
            lines = (spot.line for spot in (error, *error.notes) if spot.file == GLUE)
            yield from [(self.lines[line], error) for line in lines if line in self.lines][:1]


def emit(
    glue: Glue, shared: bool, left_out: Collection[int], weak: Collection[str] = ()
) -> Emitted:
    """The slots that are `left_out` are null. A `weak` symbol may be missing."""
    chosen = {n: slot for n, slot in enumerate(glue.slots) if slot.shared == shared}
    table = "jit_shared_slots" if shared else "jit_slots"
    definitions: list[tuple[int | None, str]] = []
    entries: list[tuple[int | None, str]] = []
    # Names follow the table's order, so that cells with the same types have the same shared text.
    for position, (number, slot) in enumerate(chosen.items()):
        name = f"jit_{position}"
        if slot.definition and number not in left_out:
            definitions.append((number, slot.definition.replace(OWN_NAME, name)))
        expression = "nullptr" if number in left_out else slot.expression.replace(OWN_NAME, name)
        entries.append((number, f"    (void*)({expression}),"))
    opening = f'extern "C" {{ [[gnu::visibility("default")]] void* {table}[] = {{'
    body = [*definitions, (None, opening), *entries, (None, "    nullptr}; }")]
    headers = sorted({h for n, slot in chosen.items() if n not in left_out for h in slot.headers})
    head = "".join(f"#include <{header}>\n" for header in headers)
    if not shared:
        code = " ".join(["optimize clang optnone asm", glue.opening, *(line for _, line in body)])
        head = lexical.undefine_lines(code) + head + glue.opening
        head += "".join(f'asm(".weak {symbol}");\n' for symbol in sorted(weak))
    first = head.count("\n") + 1
    lines = {line: n for line, (n, _) in enumerate(body, first) if n is not None}
    return Emitted(head + "".join(f"{line}\n" for _, line in body), table, tuple(chosen), lines)
