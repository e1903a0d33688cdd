"""Constants that only the compiler can work out. To GCC, `std::pow(2, 3)` is one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from clang.cindex import Cursor, CursorKind

from . import clang, names
from .parses import Origin, Parse
from .types import Types


def unknown(parse: Parse) -> dict[str, str]:
    """The dtype of each, by its C++ name."""
    return {name: dtype for name, dtype, _ in _unknown(parse)}


def with_values(parse: Parse, values: Mapping[str, str]) -> Parse:
    """Reads the cell again, with a macro in place of each of those initialisers."""
    extents = {name: initialiser.extent for name, _, initialiser in _unknown(parse)}
    covers, macros = [], []
    for index, (name, literal) in enumerate(values.items()):
        if extent := extents.get(name):
            macro, start, end = f"_j{index}", extent.start, extent.end
            # A shorter one only names another constant, and is known once that is.
            if end.offset - start.offset >= len(macro):
                covers.append((start.file.name, start.offset, end.offset, macro))
                macros.append(f"-D{macro}={literal}")
    arguments = *parse.source.arguments, *macros
    return Parse(replace(parse.source, arguments=arguments, covers=tuple(covers)), parse.options)


def _unknown(parse: Parse) -> Iterator[tuple[str, str, Cursor]]:
    types = Types(parse)
    for top in parse.declarations():
        if parse.origin(top) == Origin.LIBRARY:
            continue
        for cursor in top.get_children() if top.kind in clang.CLASSES else [top]:
            if cursor.kind != CursorKind.VAR_DECL or not clang.is_public(cursor):
                continue
            type_, initialiser = types(cursor.type), clang.initialiser(cursor)
            is_number = type_.form == "number" and type_.dtype[0] != "c"
            if type_.const and is_number and initialiser and clang.evaluate(cursor) is None:
                member = f"::{cursor.spelling}" if cursor != top else ""
                yield names.cpp_name(top) + member, type_.dtype, initialiser
