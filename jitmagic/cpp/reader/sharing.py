"""Adds to a reading what other binaries need of the cell: its variables and its pieces."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from clang.cindex import Cursor, CursorKind

from ...interface import RENAMED
from ...pieces import Piece
from .. import lexical
from . import clang, state, subscripts
from .cells import is_main
from .cutting import Cutter, private_keys
from .description import Description
from .linkage import linkable
from .parses import Origin, Parse
from .requests import Reading
from .spans import key_of


def for_other_binaries(written: Description, reading: Reading, roots: Sequence[Cursor]) -> Reading:
    """`roots` are the declarations that an instance is made from."""
    request, holders = written.request, list(state.holders(written))
    parse = linkable(written.parse, holders if request.shares else ())
    found = written if parse is written.parse else Description(parse, request)
    checks, statics = subscripts.insertions(parse, request.checks), tuple(state.statics(found))
    pieces: Iterator[Piece] = iter(())
    if not request.instance:
        stateful = set(map(key_of, holders))
        private, types = private_keys(written.parse), _bound_types(written, reading)
        pieces = Cutter(parse, request, checks, private, stateful, types).pieces()
    is_at_risk = not all(static.is_shared for static in statics)
    return replace(
        reading,
        interface=replace(
            reading.interface,
            globals=tuple(state.globals_(found)),
            statics=statics,
            polymorphic=tuple(_polymorphic(written)),
        ),
        linkable=parse.source.text,
        checked=checks.checked(parse),
        pieces=tuple(_with_renamed(piece, reading.renamed) for piece in pieces),
        without_main=(_without_main(written.parse), _without_main(parse)),
        has_main=_main(parse) is not None,
        needed_state=state.needed_by(found, _foreign(parse, roots)) if is_at_risk else "",
    )


def _foreign(parse: Parse, roots: Sequence[Cursor]) -> list[Cursor]:
    """The declarations that another binary has too. `roots` may be of another parse."""
    keys = {key_of(_outermost(root.specialized_template or root)) for root in roots}
    tops = [top for top in parse.declarations() if parse.origin(top) != Origin.LIBRARY]
    return [top for top in tops if parse.origin(top) == Origin.INCLUDED_CELL or key_of(top) in keys]


def _outermost(cursor: Cursor) -> Cursor:
    """The declaration at namespace scope that it is in."""
    scopes = (scope for scope in clang.parents(cursor) if scope.kind != CursorKind.NAMESPACE)
    return [cursor, *scopes][-1]


def _bound_types(found: Description, reading: Reading) -> dict[str, set[str]]:
    types = defaultdict(set)
    for bound in reading.interface.types:
        declared = found.types.originals[bound.type.cpp].get_declaration()
        if found.is_described(bound.type) and not _outermost(declared).specialized_template:
            types[key_of(_outermost(declared))].add(bound.type.key)
    return types


def _polymorphic(found: Description) -> Iterator[tuple[str, str]]:
    parse = found.parse
    for top in parse.declarations():
        if (
            top.kind in clang.CLASSES
            and top.is_definition()
            and parse.origin(top) != Origin.LIBRARY
        ):
            type_ = found.types(top.type)
            if type_.form == "class" and found.traits.has_virtuals(type_):
                yield type_.key, found.layouts.identity(type_)


def _with_renamed(piece: Piece, renamed: frozenset[str]) -> Piece:
    words = lexical.words(piece.body) if renamed else ()
    return replace(
        piece, renamed=tuple(name for name in sorted(renamed) if name + RENAMED in words)
    )


def _main(parse: Parse) -> Cursor | None:
    own = (top for top in parse.top if parse.line(top.location))
    return next((top for top in own if is_main(top) and top.is_definition()), None)


def _without_main(parse: Parse) -> str:
    if (cursor := _main(parse)) is None:
        return parse.source.text
    start, end = (at.offset - parse.start for at in (cursor.extent.start, cursor.extent.end))
    blank = b"\n" * parse.text.count(b"\n", start, end)
    return (parse.text[:start] + blank + parse.text[end:]).decode()
