"""Where each of the cell's declarations at namespace scope is written, and what its keys are."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from clang.cindex import Cursor, CursorKind

from ...interface import RENAMED
from . import clang
from .parses import Parse

SHARED_NAMESPACE = "jit_unnamed"  # in place of one with no name, whose variables nothing can share
FUNCTIONS = (
    CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE, CursorKind.CXX_METHOD,
    CursorKind.CONSTRUCTOR, CursorKind.DESTRUCTOR, CursorKind.CONVERSION_FUNCTION,
)  # fmt: skip
SETTINGS = (CursorKind.USING_DIRECTIVE, CursorKind.USING_DECLARATION)

_OURS = re.compile(rf"{RENAMED}|(\(anonymous namespace\)|{SHARED_NAMESPACE})::")
# What libclang may leave out of a declaration: attributes before it, and its end.
_BOUNDARY = re.compile(r"[{};]|^[ \t]*#(?:\\\n|.)*", re.MULTILINE)
_REST = re.compile(r"[^{}#;]*;")


@dataclass
class Span:
    start: int
    end: int
    opening: str  # its namespaces
    cursors: list[Cursor]
    keys: list[str] = field(default_factory=list)

    @property
    def closing(self) -> str:
        return "}" * self.opening.count("{")

    @property
    def is_definition(self) -> bool:
        kinds = *FUNCTIONS, *clang.CLASSES, *clang.CLASS_TEMPLATES, CursorKind.ENUM_DECL
        return any(
            cursor.is_definition() or cursor.kind not in (*kinds, CursorKind.VAR_DECL)
            or clang.is_deleted(cursor)
            for cursor in self.cursors
        )  # fmt: skip


def key_of(cursor: Cursor) -> str:
    scopes = (scope for scope in clang.parents(cursor) if scope.kind != CursorKind.ENUM_DECL)
    own = cursor.displayname if cursor.specialized_template else cursor.spelling
    if cursor.kind in FUNCTIONS:
        signature = cursor.type.get_canonical()
        listed = ", ".join(type_.spelling for type_ in signature.argument_types())
        own = f"{cursor.spelling}({listed}){' const' * cursor.is_const_method()}"
    named = [scope.spelling for scope in scopes if scope.spelling][::-1]
    return _OURS.sub("", "::".join([*named, own]))


def without_places(text: str) -> str:
    """The same for a declaration in whichever cell has taken it."""
    return re.sub(r" at [^()]*:\d+:\d+\)", ")", _OURS.sub("", text))


def declared(cursor: Cursor) -> Iterator[Cursor]:
    """It, if it has a name, and the names that it puts beside itself."""
    is_binding = cursor.kind == CursorKind.UNEXPOSED_DECL and cursor.spelling.startswith("[")
    is_unnamed = cursor.kind in (*clang.CLASSES, CursorKind.ENUM_DECL) and cursor.is_anonymous()
    if cursor.spelling and not (is_binding or is_unnamed or cursor.kind in SETTINGS):
        yield cursor
    if is_binding or (cursor.kind == CursorKind.ENUM_DECL and not cursor.is_scoped_enum()):
        yield from (child for child in cursor.get_children() if child.kind.is_declaration())


def spans(parse: Parse, code: str) -> list[Span]:
    found: list[Span] = []
    for cursor, opening in _written(parse, code, parse.top, ""):
        start, end = (at.offset - parse.start for at in (cursor.extent.start, cursor.extent.end))
        if found and (start < found[-1].end or start == found[-1].start):
            found[-1].start, found[-1].end = min(found[-1].start, start), max(found[-1].end, end)
            found[-1].cursors.append(cursor)
        else:
            found.append(Span(start, end, opening, [cursor]))
    seen: Counter[str] = Counter()
    previous = 0
    for span, next_ in zip(found, [*found[1:], None], strict=False):
        for boundary in _BOUNDARY.finditer(code, previous, span.start):
            previous = boundary.end()
        span.start -= len(code[previous : span.start].lstrip())
        rest = _REST.match(code, span.end, next_.start if next_ else len(code))
        previous = span.end = rest.end() if rest else span.end
        span.keys = list(dict.fromkeys(key_of(c) for top in span.cursors for c in declared(top)))
        if span.is_definition:  # templates may differ in nothing but their constraints
            seen.update(span.keys)
            span.keys = [key + "'" * (seen[key] - 1) for key in span.keys]
    return found


def _written(
    parse: Parse, code: str, cursors: Iterable[Cursor], opening: str
) -> Iterator[tuple[Cursor, str]]:
    for cursor in cursors:
        if not (cursor.kind.is_declaration() and parse.line(cursor.location)):
            continue
        if cursor.kind == CursorKind.NAMESPACE:
            own = f"{'inline ' * clang.is_inline_namespace(cursor)}namespace {cursor.spelling} {{ "
        elif cursor.kind == CursorKind.LINKAGE_SPEC:
            start = cursor.extent.start.offset - parse.start
            block = re.compile(r'extern\s*"+\s*\{').match(code, start)
            own = parse.text[start : block.end()].decode() if block else ""
        else:
            yield cursor, opening
            continue
        yield from _written(parse, code, cursor.get_children(), opening + own)
