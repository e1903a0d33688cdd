"""Says where in the user's text something happened."""

import linecache
import os
from collections.abc import Mapping

from ..diagnostic import CELL


def described(place: str, sources: Mapping[str, str]) -> str:
    """`place` is a compiler's "file:line". `sources` has the texts that are no files."""
    file, _, number = place.rpartition(":")
    lines = sources[file].split("\n") if file in sources else linecache.getlines(file)
    skipped = 0
    if file != CELL and file in sources and lines[0].startswith("#line "):  # a piece of a cell
        skipped, lines = int(lines[0].split()[1]) - 1, lines[1:]
    text = "".join(lines[int(number) - 1 : int(number)]).strip()
    number = str(int(number) + skipped)
    where = f"line {number}" if file == CELL else f"{os.path.normpath(file)}, line {number}"
    return f"{where}: {text}" if text else where


def bad_index(report: str, sources: Mapping[str, str]) -> str:
    """`report` is the text of a BadIndex; see cpp/include/jit/bad_index.cpp."""
    problem, _, place = report.partition("\n")
    return f"{problem}\nat {described(place, sources)}"
