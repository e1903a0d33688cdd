"""One parse of a cell, with questions about types put after it."""

import enum
import functools
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from clang import cindex
from clang.cindex import Cursor, CursorKind, TranslationUnit

from ...builder.toolchain import IDENTITY_MACROS
from ...diagnostic import CELL, Diagnostic
from ...errors import ToolchainError
from .. import lexical
from . import clang
from .requests import SLIPS, Source

MAIN = "<cell>.cpp"
KEEP_GOING = 0x200  # also after a missing header
# Without this Clang instantiates all that the prelude left pending, which takes 30 times as long.
QUICK = TranslationUnit.PARSE_INCOMPLETE
WITH_MACROS = TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD

_IDENTITY = re.compile(rf"\b({'|'.join(IDENTITY_MACROS)})\b")
cindex.Config.libcxx_dir = None  # or the bindings add a libc++ of their own to every parse
_index = cindex.Index.create(excludeDecls=True)

Origin = enum.Enum("Origin", "CELL BOUND_HEADER INCLUDED_CELL LOCAL_HEADER LIBRARY")


# Choosing what a cell takes mostly ends with the very parse that reading it needs.
_remembered: deque[tuple[object, TranslationUnit]] = deque(maxlen=4)


def translate(
    name: str, arguments: Sequence[str], files: dict[str, bytes], options: int
) -> TranslationUnit:
    try:
        return _index.parse(name, list(arguments), list(files.items()), options | KEEP_GOING)
    except cindex.TranslationUnitLoadError:
        raise ToolchainError(f"Clang's library gave up, with: {' '.join(arguments)}") from None


class Parse:
    """A question is a type as C++ spells it, or else a whole declaration of `NAME`."""

    def __init__(
        self,
        source: Source,
        options: int = QUICK,
        questions: Sequence[str] = (),
        remembered: bool = False,
    ) -> None:
        self.source, self.options = source, options
        self.unanswered: dict[str, None] = {}
        # The cell is told which compiler will build it. The libraries must hear that it is Clang.
        stand_ins = [f"{_stand_in(name)}={value}" for name, value in source.identity_macros.items()]
        opening = _encoded(lexical.define_lines(stand_ins) + self._lean(source.opening))
        self.text = _encoded(source.text)
        self.start, self.end = len(opening), len(opening) + len(self.text)
        self._lines_before = opening.count(b"\n")
        self._questions = {text: f"jit_question_{n}_" for n, text in enumerate(questions)}
        self._files = {f"./{name}": self._disguised(text) for name, text in source.included.items()}
        self._files[MAIN] = opening + self._disguised(source.text) + _encoded(self._asked())
        self._texts = dict(self._files)
        request = MAIN, source.arguments, self._covered(), options
        self.unit = next((u for r, u in _remembered if r == request), None) or translate(*request)
        self.top = list(self.unit.cursor.get_children())
        self.policy = cindex.PrintingPolicy.create(self.unit.cursor)
        self.diagnostics = [d for d in self.unit.diagnostics if d.severity >= d.Error]
        if remembered and not (
            self.files_read
            or any(d.severity == d.Fatal or "not found" in d.spelling for d in self.diagnostics)
        ):
            _remembered.append((request, self.unit))

    @functools.cached_property
    def files_read(self) -> list[str]:
        """Beyond the prelude."""
        inclusions = (found for found in self.unit.get_includes() if found.source)
        reached = {MAIN}
        for inclusion in inclusions:
            if inclusion.source.name in reached:
                reached.add(inclusion.include.name)
        return sorted(reached - self._files.keys())

    def _disguised(self, text: str) -> bytes:
        for test, answer in self.source.features.items():
            text = text.replace(test, answer.ljust(len(test)))
        return _encoded(_IDENTITY.sub(lambda found: _stand_in(found[0]), self._lean(text)))

    def _lean(self, text: str) -> str:
        return lexical.without_includes(text, self.source.idle_includes)

    def _covered(self) -> dict[str, bytes]:
        files = dict(self._files)
        for name, start, end, word in self.source.covers:
            text = files.get(name) or Path(name).read_bytes()
            lines = b"\n" * text.count(b"\n", start, end)
            files[name] = text[:start] + (word.encode() + lines).ljust(end - start) + text[end:]
        return files

    def _asked(self) -> str:
        lines = []
        for text, name in self._questions.items():
            declaration = text if text.endswith(";") else f"using NAME = {text};"
            undefined = "" if text.endswith(";") else lexical.undefine_lines(declaration)
            lines.append(f"{undefined}{declaration.replace('NAME', name, 1)}\n")
        # Declarations come first, since they may use the macros that the others undefine.
        return "\n" + "".join(sorted(lines, key=lambda line: line.startswith("#")))

    # Places

    def line(self, location: cindex.SourceLocation) -> int:
        """As the editor numbers it, or 0 outside the cell."""
        inside = _file(location) == MAIN and self.start <= location.offset <= self.end
        return location.line - self._lines_before if inside else 0

    def origin(self, cursor: Cursor) -> Origin:
        location = cursor.location
        name = _file(location)
        if name == MAIN:
            return Origin.CELL if location.offset <= self.end else Origin.LIBRARY
        if name in self.bound_headers:
            return Origin.BOUND_HEADER
        if name in self._files:
            return Origin.INCLUDED_CELL
        return Origin.LIBRARY if location.is_in_system_header or not name else Origin.LOCAL_HEADER

    def is_whole(self, cursor: Cursor) -> bool:
        """Whether it is a cell's, and no library could define what the cell has only declared."""
        is_cells = self.origin(cursor) in (Origin.CELL, Origin.INCLUDED_CELL)
        return is_cells and not self.source.has_libraries

    @functools.cached_property
    def bound_headers(self) -> set[str]:
        """The files that the opening includes. Only a parse WITH_MACROS has them."""
        found = set()
        for cursor in self.top:
            is_inclusion = cursor._kind_id == CursorKind.INCLUSION_DIRECTIVE.value
            if is_inclusion and _file(cursor.location) == MAIN and not self.line(cursor.location):
                file = cindex.conf.lib.clang_getIncludedFile(cursor)
                found |= {cindex.File(file).name} if file else set()
        return found - self._files.keys()

    def file_text(self, location: cindex.SourceLocation) -> bytes:
        name = _file(location)
        if name not in self._texts:
            self._texts[name] = Path(name).read_bytes() if os.path.isfile(name) else b""
        return self._texts[name]

    def declarations(self, scope: Sequence[Cursor] | None = None) -> Iterator[Cursor]:
        """Those at namespace scope that were written, and so none that Clang instantiated."""
        for cursor in self.top if scope is None else scope:
            kind = cursor.kind
            if kind in (CursorKind.NAMESPACE, CursorKind.LINKAGE_SPEC):
                if kind == CursorKind.LINKAGE_SPEC or cursor.spelling not in ("std", "__gnu_cxx"):
                    yield from self.declarations(list(cursor.get_children()))
            elif kind.is_declaration() and not cursor.specialized_template:
                yield cursor

    def complete(self, line: int, column: int) -> cindex.CodeCompletionResults | None:
        files = list(self._covered().items())
        return self.unit.codeComplete(
            MAIN, line + self._lines_before, column, files, True, include_brief_comments=True
        )

    # Errors

    @functools.cached_property
    def errors(self) -> list[cindex.Diagnostic]:
        """Those that the cell has by itself, with no question asked."""
        return [error for error in self.diagnostics if self._question_at(error) is None]

    @property
    def slips(self) -> tuple[Diagnostic, ...]:
        return tuple(
            Diagnostic("warning", d.spelling, CELL, line, d.location.column, hint=SLIPS[d.option])
            for d in self.unit.diagnostics
            if d.option in SLIPS and (line := self.line(d.location))
        )

    def has_error_in(self, cursor: Cursor) -> bool:
        return any(error.location in cursor.extent for error in self.errors)

    def _question_at(self, error: cindex.Diagnostic) -> int | None:
        spots = (spot.location for spot in (error, *error.children))
        after = (at for at in spots if _file(at) == MAIN and at.offset > self.end + 1)
        return next((at.line for at in after), None)

    # Questions

    def answer(self, question: str) -> Cursor | None:
        """None if C++ refuses it, or if it is new. A new one is asked in the next parse."""
        if question not in self._questions:
            self.unanswered[question] = None
        cursor = self._answers.get(self._questions.get(question, ""))
        is_refused = cursor is None or clang.is_invalid(cursor) or self._refusals(question)
        return None if is_refused else cursor

    def type_of(self, question: str) -> cindex.Type | None:
        cursor = self.answer(question)
        return cursor and cursor.underlying_typedef_type

    def refusal(self, question: str) -> str:
        spots = [s for error in self._refusals(question)[:1] for s in (error, *error.children)]
        lines = ((self.line(spot.location), spot.spelling) for spot in spots)
        kept = [text for n, (line, text) in enumerate(lines) if line or not n]
        return "\n  ".join(kept[:5]).replace("::jit::glue::", "")

    def _refusals(self, question: str) -> list[cindex.Diagnostic]:
        if question not in self._questions or not self._refused:
            return []
        before = self._files[MAIN].rpartition(self._questions[question].encode())[0]
        return self._refused.get(before.count(b"\n") + 1, [])

    @functools.cached_property
    def _refused(self) -> dict[int | None, list[cindex.Diagnostic]]:
        found: dict[int | None, list[cindex.Diagnostic]] = {}
        for error in self.diagnostics:
            found.setdefault(self._question_at(error), []).append(error)
        return found

    @functools.cached_property
    def _answers(self) -> dict[str, Cursor]:
        kinds = (CursorKind.TYPE_ALIAS_DECL, CursorKind.VAR_DECL, CursorKind.FUNCTION_DECL)
        return {c.spelling: c for c in self.top if c.kind in kinds} if self._questions else {}

    def again(self, source: Source | None = None) -> Parse:
        return Parse(source or self.source, self.options, [*self._questions, *self.unanswered])


def _file(location: cindex.SourceLocation) -> str:
    return location.file.name if location.file else ""


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _stand_in(macro: str) -> str:
    return f"_j{macro[2:]}"  # as long as the macro, so that offsets hold
