"""Finds which of the pieces on offer a cell really uses, and which it defines again."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from clang import cindex

from ...interface import RENAMED
from ...pieces import Choice, OwnSpan, name_in
from ..arranging import arranged
from .clashes import without_clashes
from .editing import Editor
from .parses import Parse
from .references import referred
from .requests import Choose
from .spans import spans

_MOST_TRIALS = 6


def choose(request: Choose) -> tuple[Choice, list[str], list[str]]:
    """Also gives the files that were read, and the errors that remain."""
    trial = _Trial(request, Choice(request.named | request.optional, retired=request.retired))
    for _ in range(_MOST_TRIALS):
        if (choice := trial.improved()) == trial.choice:
            break
        trial = _Trial(request, choice)
    for number in sorted(request.optional):
        fewer = _Trial(request, replace(trial.choice, roots=trial.choice.roots - {number}))
        trial = fewer if len(fewer.parse.errors) <= len(trial.parse.errors) else trial
    choice = replace(trial.choice, roots=trial.used(), errors=len(trial.parse.errors))
    return choice, trial.parse.files_read, [error.spelling for error in trial.parse.errors]


class _Trial:
    def __init__(self, request: Choose, choice: Choice) -> None:
        self._request, self._nodes, self.choice = request, request.nodes, choice
        source = request.source
        # Until its own pieces have been found, the cell's stand in for those that retire them.
        seen = (
            choice if choice.spans else replace(choice, replaced=choice.replaced | choice.retired)
        )
        context, self._headers = arranged(self._nodes, seen, source.text)
        self._is_edited = bool(context.edits)
        self._as_written = Parse(
            replace(
                source,
                text=context.edited(source.text),
                opening=context.opening + source.opening,
                included={**source.included, **{part.file: part.text for part in context.taken}},
            ),
            remembered=True,
        )
        self.parse = without_clashes(self._as_written, request.renamed | context.renamed)[0]

    def improved(self) -> Choice:
        choice = replace(self.choice, renamed=self.choice.renamed.union(self._clashes()))
        if self._is_edited:
            return choice
        editor = Editor(self._as_written)
        own = spans(self._as_written, editor.code)
        offered = {key for node in self._nodes if not node.is_own for key in node.piece.keys}
        defined = offered.intersection(k for span in own if span.is_definition for k in span.keys)
        replaced = choice.replaced.union(defined, self._conflicts()) - choice.retired
        if replaced != choice.replaced:  # Clang may have misread a definition that conflicted
            return replace(choice, replaced=replaced)
        listed = (
            OwnSpan(
                tuple(s.keys),
                s.start,
                s.end,
                s.opening,
                s.closing,
                (editor.line(s.start), editor.line(s.end)),
            )
            for s in own
            if s.keys and s.is_definition
        )
        placed = replace(choice, spans=tuple(listed))
        return (
            placed if arranged(self._nodes, placed, self._request.source.text)[0].edits else choice
        )

    def used(self) -> frozenset[int]:
        named = [n for n in self.choice.roots if self._nodes[n].piece.kind == "declaration"]
        known: dict[str, list[str]] = defaultdict(list)
        for piece in (self._nodes[number].piece for number in named):
            for name in piece.names:
                known[name] += [key for key in piece.keys if name_in(key) == name] or piece.keys
        code = Editor(self.parse).code
        keys = set(referred(self.parse, code, 0, len(code), known)) - self.choice.replaced
        unused = (n for n in named if keys.isdisjoint(self._nodes[n].piece.keys))
        return self.choice.roots.difference(unused)

    def _conflicts(self) -> Iterator[str]:
        numbers = {f"./{header.file}": number for number, header in self._headers.items() if header}
        for error in self._as_written.errors:
            notes = (note for note in error.children if note.spelling.startswith("previous"))
            for note in notes if self._as_written.line(error.location) else ():
                if (number := numbers.get(note.location.file.name)) is not None:
                    name = _word_at(self._as_written, note.location)
                    yield from (k for k in self._nodes[number].piece.keys if name_in(k) == name)

    def _clashes(self) -> Iterable[str]:
        """This cell may have more headers than the one that chose the name."""
        names = {name for number in self._headers for name in self._nodes[number].piece.names}
        errors = self.parse.errors
        foreign = (e for e in errors if any(n.location.is_in_system_header for n in e.children))
        clashing = (
            e
            for e in foreign
            if re.search("redefinition|redeclar|is ambiguous|cannot be overloaded", e.spelling)
        )
        return names.intersection(_word_at(self.parse, error.location) for error in clashing)


def _word_at(parse: Parse, location: cindex.SourceLocation) -> str:
    rest = parse.file_text(location)[location.offset : location.offset + 200]
    return re.split(r"\W", rest.decode(errors="ignore"), maxsplit=1)[0].replace(RENAMED, "")
