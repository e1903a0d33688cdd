"""What kind of cell it is. That decides which headers it gets, so this reads it with none."""

from dataclasses import replace

from clang.cindex import CursorKind

from . import names
from .cells import is_main
from .parses import QUICK, WITH_MACROS, Parse
from .requests import Kind, Outline, Source

_MODULES: dict[str, Kind] = {"NB_MODULE": "nanobind", "PYBIND11_MODULE": "pybind11"}
_MARKS = "".join(f"#define {macro}(...) void _module()\n" for macro in _MODULES)
_MARKS += "#define __global__\n"


def skimmed(source: Source) -> Parse:
    """A library's folder is always given in one word, with -isystem or -include-pch."""
    words = source.arguments
    cut = words.index("-include-pch") if "-include-pch" in words else len(words)
    kept = tuple(word for word in words[:cut] if not word.startswith("-isystem"))
    return Parse(
        replace(source, arguments=kept, opening=_MARKS + source.opening), QUICK | WITH_MACROS
    )


def outline(source: Source) -> Outline:
    parse = skimmed(source)
    found = Outline()
    for cursor in (cursor for cursor in parse.top if parse.line(cursor.location)):
        if cursor.kind == CursorKind.MACRO_INSTANTIATION and cursor.spelling in _MODULES:
            name = [token.spelling for token in cursor.get_tokens()][2]
            found = replace(found, kind=_MODULES[cursor.spelling], module=name)
        elif cursor.kind == CursorKind.MACRO_INSTANTIATION and cursor.spelling == "__global__":
            is_ours = cursor.referenced and not parse.line(cursor.referenced.location)
            found = replace(found, has_kernel=found.has_kernel or bool(is_ours))
    functions = [
        c
        for c in parse.declarations()
        if c.kind == CursorKind.FUNCTION_DECL and parse.line(c.location)
    ]
    if not any(is_main(cursor) and cursor.is_definition() for cursor in functions):
        return found
    others = (c for c in functions if not is_main(c) and names.is_exported(c, in_header=False))
    return replace(found, has_main=True, has_functions=any(others))
