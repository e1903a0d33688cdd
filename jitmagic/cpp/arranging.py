"""Puts the pieces that a cell takes in an order in which C++ accepts them.

The order follows from what needs what, and never from when cells ran, so that it keeps keys stable.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..builder.inputs import digest_text
from ..interface import RENAMED
from ..pieces import PREFIX, Checked, Choice, Context, Edit, Node, Taken, name_in
from . import lexical

_NOWHERE = 2**62  # after a piece of the cell's own that is yet to be found


def arranged(
    nodes: Sequence[Node], choice: Choice, source: str
) -> tuple[Context, Mapping[int, Taken | None]]:
    """Also gives each node that was needed, with its header if it has one."""
    layout = _Layout(nodes, choice, source)
    overloads = Counter(name for node in nodes for name in node.piece.names)
    # A piece must not see an overload that came after it, so those go last.
    for number in sorted(
        choice.roots, key=lambda n: (any(overloads[name] > 1 for name in nodes[n].piece.names), n)
    ):
        layout.place(number)
    while unplaced := layout.declared - layout.offsets.keys():
        layout.place(min(unplaced))
    return layout.context(), layout.headers


class _Layout:
    def __init__(self, nodes: Sequence[Node], choice: Choice, source: str) -> None:
        self._nodes, self._choice, self._source = nodes, choice, source
        self._spans = {key: span for span in choice.spans for key in span.keys}
        self._visiting: set[int] = set()
        self._lines: dict[int, list[str]] = defaultdict(list)  # by their offset in the cell
        self._taken: list[Taken] = []
        self._suffixes: dict[int, str] = {}
        self.offsets: dict[int, int] = {}
        self.declared: set[int] = set()
        self.headers: dict[int, Taken | None] = {}

    def place(self, number: int) -> int:
        """Returns the offset in the cell from which it can be used."""
        if number in self.offsets:
            return self.offsets[number]
        if number in self._visiting:
            return self._declare(number)
        node = self._nodes[number]
        if self._is_own(node):
            offset = self._end_of_own(node)
        elif node.header:
            offset = self._add(0, f'#include "{node.header}"\n')
        else:
            offset = self._place_piece(number, node)
        self.offsets[number] = offset
        for other, server in enumerate(self._nodes):
            is_due = server.serves and self.offsets.keys() >= set(server.serves)
            if is_due and other not in self.offsets and self._visiting.isdisjoint(self._all(other)):
                self.place(other)
        return offset

    def _place_piece(self, number: int, node: Node) -> int:
        self._visiting.add(number)
        offset = max([0, *map(self.place, node.needs), *map(self._declare, node.mentions)])
        if offset or node.piece.is_declared:
            self._declare(number)
        self._visiting.remove(number)
        self.headers[number] = None
        if node.piece.kind != "macro":
            header = self.headers[number] = self._header(number, node.piece.body)
            self._add(offset, f'#include "{header.file}"\n')
        return offset

    def _declare(self, number: int) -> int:
        node = self._nodes[number]
        if self._is_own(node) or node.header:
            return self.place(number)
        if number in self.declared or number in self.offsets or not node.piece.prototype:
            return 0
        self.declared.add(number)
        words = lexical.words(node.piece.prototype)
        pieces = {other: self._nodes[other].piece for other in (*node.needs, *node.mentions)}
        offsets = [
            (self.place if other in node.needs else self._declare)(other)
            for other, piece in pieces.items()
            if piece.kind == "setting" or not words.isdisjoint(piece.names)
        ]
        header = self._header(number, node.piece.prototype)
        return self._add(max([0, *offsets]), f'#include "{header.file}"\n')

    def _add(self, offset: int, line: str) -> int:
        self._lines[offset].append(line)
        return offset

    def _all(self, number: int) -> set[int]:
        """It, and what it needs at any depth."""
        found, pending = set(), [number]
        while pending:
            if (next_ := pending.pop()) not in found:
                found.add(next_)
                pending += self._nodes[next_].needs
        return found

    # The cell's own pieces

    def _is_own(self, node: Node) -> bool:
        is_replaced = self._choice.replaced.issuperset(node.piece.keys)
        return node.is_own or (is_replaced and not node.piece.is_private and not node.header)

    def _end_of_own(self, node: Node) -> int:
        """What replaces a function may be a variable, so its name counts too."""
        names = set(map(name_in, node.piece.keys))
        found = [self._spans[key] for key in node.piece.keys if key in self._spans]
        found = found or [span for key, span in self._spans.items() if name_in(key) in names]
        return max((span.end for span in found), default=_NOWHERE)

    def _edits(self) -> Iterator[Edit]:
        for span in self._choice.spans:
            retired = self._choice.retired.intersection(span.keys)
            resumed = f"\n#line {span.lines[1]}\n"
            if len(retired) == len(span.keys):
                yield span.start, span.end, "\n" * (span.lines[1] - span.lines[0])
            elif retired:  # as when only one name of `int a, b;` was defined again
                before, after = _macros({n: f" _{n}{RENAMED}" for n in map(name_in, retired)})
                yield span.start, span.start, f"\n{before}#line {span.lines[0]}\n"
                yield span.end, span.end, f"\n{after}{resumed}"
            if lines := "".join(self._lines.get(span.end, ())):
                yield span.end, span.end, f"\n{span.closing}\n{lines}{span.opening}{resumed}"

    # Texts

    def _hidden_names(self, number: int) -> dict[str, str]:
        """A name that now means something else gets a suffix in the pieces that mean the old."""
        node = self._nodes[number]
        hidden = {*node.outdated, *self._choice.replaced.intersection(node.piece.keys)}
        hidden = hidden if node.is_current else set(node.piece.keys)
        if not hidden or node.piece.kind != "declaration" or self._is_own(node):
            return {}
        suffix = self._suffixes.setdefault(number, RENAMED * (2 + len(self._suffixes)))
        names = map(name_in, hidden)
        return {name + old: f" {name}{suffix}" for name in names for old in ("", RENAMED)}

    def _macros_among(self, numbers: Iterable[int]) -> Iterator[Node]:
        for node in (self._nodes[number] for number in numbers):
            if node.piece.kind == "macro":
                yield node
                yield from self._macros_among(node.needs)

    def _header(self, number: int, body: str) -> Taken:
        node = self._nodes[number]
        piece, macros = node.piece, dict[str, str]()
        for name in self._choice.renamed & lexical.words(body):
            macros[name] = f" {name}{RENAMED}"
        for other in (*node.needs, *node.mentions) if piece.kind == "declaration" else ():
            macros |= self._hidden_names(other) if self._nodes[other].piece.is_private else {}
        macros |= self._hidden_names(number)
        macros |= {m.piece.names[0]: m.piece.body for m in self._macros_among(node.needs)}
        before, after = _macros(macros)
        if body.startswith('#include "') and body in self._source:  # it may have no guard
            body = body.replace("#include", "#import")
        name = re.sub(r"[^\w.]+", ".", piece.title).strip(".") if piece.names else "an earlier cell"
        namesakes = sum(other.name.partition(" #")[0] == name for other in self._taken)
        name += f" #{namesakes + 1}" * bool(namesakes)

        def around(text: str) -> str:
            numbered = f'{piece.opening}\n#line 1 "{name}"\n{text}\n{piece.closing}'
            return f"#pragma once\n{before}{numbered}\n{after}"

        is_whole = body is not piece.prototype
        checked = piece.checked if is_whole else Checked()
        text = checked.text and f"#include <jit/checks.h>\n{around(checked.text)}"
        types = piece.types if is_whole and not self._hidden_names(number) else frozenset()
        file = f"{PREFIX}{digest_text(around(body))[:16]}.h"
        taken = Taken(file, name, around(body), replace(checked, text=text), piece.keys, types)
        self._taken.append(taken)
        return taken

    def context(self) -> Context:
        roots = sorted(self._choice.roots)
        macros = {node.piece.names[0]: node.piece.body for node in self._macros_among(roots)}
        pieces = [self._nodes[number].piece for number in roots]
        return Context(
            tuple(self._taken),
            "".join(self._lines[0]) + "".join(f"#define {n}{v}\n" for n, v in macros.items()),
            tuple(self._edits()),
            self._choice.renamed.union(*(self._nodes[n].piece.renamed for n in self.headers)),
            tuple(piece.keys[0] for piece in pieces if piece.kind != "declaration"),
        )


def _macros(definitions: Mapping[str, str]) -> tuple[str, str]:
    return lexical.scoped_macros(sorted(definitions.items()))
