"""Checks on the cell's built-in arrays, and copies of its loops with their checks hoisted."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from clang.cindex import Cursor, CursorKind

from ...pieces import Checked
from . import clang, loops, syntax
from .accesses import Access, access
from .editing import Editor, Insertion
from .parses import Origin, Parse
from .requests import Checks
from .syntax import Node
from .types import Types

_OURS = "::jit::detail::_"
_UNEVALUATED = (CursorKind.CXX_UNARY_EXPR,)  # sizeof
# These may stand before a loop and before its copy alike.
_REPEATABLE = re.compile(
    r"#\s*pragma\s+(omp\s+(parallel\s+for|simd)|GCC\s+(ivdep|unroll)|clang\s+loop|unroll)\b"
)
# These bind a pragma to the loops inside its own, or a name to the way it is used.
_NESTING = re.compile(r"\b(collapse|ordered|tile)\s*\(|__COUNTER__")


@dataclass(frozen=True)
class Insertions:
    edits: Sequence[Insertion] = ()
    is_partial: bool = False

    def checked(self, parse: Parse) -> Checked:
        text = Editor(parse).edited(self.edits) if self.edits else ""
        return Checked(text and f"#include <jit/checks.h>\n#line 1\n{text}", self.is_partial)


def insertions(parse: Parse, checks: Checks) -> Insertions:
    if checks == "none":
        return Insertions()
    if parse.errors:  # Clang may have misread anything
        return Insertions(is_partial=True)
    return _Rewriter(parse, Types(parse)).insertions(checks == "hoisted")


class _Rewriter:
    def __init__(self, parse: Parse, types: Types) -> None:
        self._parse, self._types, self._editor = parse, types, Editor(parse)
        self._code = self._editor.code
        self._missed = False

    def insertions(self, hoists: bool) -> Insertions:
        nodes = [node for top in self._tops(Origin.CELL) for node in syntax.tree(top).walk()]
        accesses = [found for node in nodes if (found := access(node, self._types))]
        wrappers = {index: call for found in accesses for index, call in self._checks(found)}
        edits = self._wrapped(wrappers.items())
        hoists = hoists and bool(accesses) and not _NESTING.search(self._code)
        for node in nodes if hoists else ():
            if node.kind == CursorKind.FOR_STMT and not self._is_in_a_copy(node, edits):
                edits += self._with_copy(node, wrappers)
        for top in self._tops(Origin.LOCAL_HEADER, Origin.BOUND_HEADER):
            subscripts = clang.descendants(top, CursorKind.ARRAY_SUBSCRIPT_EXPR)
            found_there = (access(syntax.tree(cursor), self._types) for cursor in subscripts)
            self._missed |= any(found and self._needs_check(found) for found in found_there)
        return Insertions(edits, self._missed)

    def _tops(self, *origins: Origin) -> Iterator[Cursor]:
        return (top for top in self._parse.declarations() if self._parse.origin(top) in origins)

    def _needs_check(self, found: Access) -> bool:
        index, size = found.indices[0], found.base.cursor.type.get_canonical().get_array_size()
        value = clang.evaluate(index.cursor)
        is_safe = isinstance(value, int) and 0 <= value < size
        user = found.node.user
        return found.is_builtin and not is_safe and not (user and user.kind in _UNEVALUATED)

    def _checks(self, found: Access) -> Iterator[tuple[Node, str]]:
        """Each index that needs it, with the start of the calls to put around it."""
        calls = f"{_OURS}or_end(" * self._may_be_the_end(found)
        if self._needs_check(found):
            size = self._length(found.base)
            self._missed |= not (size and self._span(found.indices[0]))
            calls = size and f"{_OURS}within({size}, {calls}"
        elif found.is_builtin:
            return
        if calls:
            yield found.indices[-1], calls

    def _may_be_the_end(self, found: Access) -> bool:
        """As in `std::sort(&v[0], &v[n])`, and not in `swap_these(&v[i], &v[i + 1])`."""
        user, index = found.node.user, found.indices[-1].bare.cursor
        if user and (outer := access(user, self._types)) and outer.base is found.node:
            is_first = found.is_builtin and clang.evaluate(outer.indices[0].cursor) == 0
            return is_first and self._may_be_the_end(outer)
        if not (user and user.kind == CursorKind.UNARY_OPERATOR and user.operator == "&"):
            return False
        call = user.user if user.user and user.user.kind == CursorKind.CALL_EXPR else None
        callee = call.cursor.referenced if call else None
        is_handed_on = callee and self._parse.origin(callee) != Origin.LIBRARY
        is_a_limit = index.spelling == "size" or clang.evaluate(index) == 0
        return found.is_builtin or is_a_limit or not is_handed_on

    def _length(self, base: Node) -> str:
        if (size := base.cursor.type.get_canonical().get_array_size()) >= 0:
            return str(size)
        if inner := access(base, self._types):
            name = self._name(inner.base)
            return name and f"sizeof({name}[0]) / sizeof({name}[0][0])"
        name = self._name(base)
        return name and f"sizeof({name}) / sizeof({name}[0])"

    def _name(self, node: Node) -> str:
        start, end = self._offsets(node)
        text = self._code[start:end]
        return (
            text
            if re.fullmatch(r"[\w.:]+(->\w+)?", text) and text.endswith(node.cursor.spelling)
            else ""
        )

    # Places in the text

    def _offsets(self, node: Node) -> tuple[int, int]:
        extent = node.cursor.extent
        return extent.start.offset - self._parse.start, extent.end.offset - self._parse.start

    def _span(self, index: Node) -> tuple[int, int] | None:
        """Where an index is written, unless it or its brackets belong to a macro."""
        assert index.parent
        start, end = self._offsets(index)
        first, last = self._offsets(index.parent)
        before, after = self._code[first:start].rstrip()[-1:], self._code[end:last].lstrip()[:1]
        is_plain = first < start < end < last and before in ("[", "(", ",")
        is_plain = is_plain and not clang.is_from_macro(index.parent.cursor.extent.end)
        return (start, end) if is_plain and after in ("]", ")", ",") else None

    def _wrapped(self, wrappers: Iterable[tuple[Node, str]]) -> list[Insertion]:
        edits = []
        for index, calls in wrappers:
            if span := self._span(index):
                depth = calls.count("(") - calls.count(")")
                edits += [(span[0], f"{calls}("), (span[1], ")" * (depth + 1))]
        return edits

    # Loops

    def _is_in_a_copy(self, loop: Node, edits: list[Insertion]) -> bool:
        return bool(edits) and edits[-1][1] == "}" and self._offsets(loop)[0] < edits[-1][0]

    def _with_copy(self, loop: Node, wrappers: dict[Node, str]) -> list[Insertion]:
        span = self._statement(loop)
        if not span or not (hoisted := loops.hoisted(loop, self._types)):
            return []
        inside = {node: wrappers[node] for node in loop.walk() if node in wrappers}
        for index in hoisted.indices:
            assert index.parent
            found = access(index.parent, self._types)
            if found and found.is_builtin:
                inside.pop(index, None)
            else:
                inside[index] = f"{_OURS}tested("
        copy = self._editor.marker(span[0]) + self._editor.edited(
            self._wrapped(inside.items()), *span
        )
        return [(span[0], f"{{ if ({hoisted.test}) {{{copy}\n}} else"), (span[1], "}")]

    def _statement(self, loop: Node) -> tuple[int, int] | None:
        """From its pragmas to its semicolon. None if macros or directives make it hard to copy."""
        start, end = self._offsets(loop)
        if not re.match(r"for\b", self._code[start : start + 4]) or "#" in self._code[start:end]:
            return None
        end += len(found[0]) if (found := re.match(r"\s*;", self._code[end : end + 200])) else 0
        while True:
            before = self._code[:start].rstrip()
            line_start = before.replace("\\\n", "  ").rfind("\n") + 1
            if not _REPEATABLE.match(before[line_start:].lstrip()):
                break
            start = line_start
        follows_code = before.endswith((";", "{", "}", ")", "else"))
        is_plain = follows_code and not before[line_start:].lstrip().startswith("#")
        is_in_block = loop.parent and loop.parent.kind == CursorKind.COMPOUND_STMT
        is_plain = is_plain and not (is_in_block and before.endswith(")"))  # that is a macro's
        return (start, end) if is_plain and self._code[end - 1] in ";}" else None
