"""Finds where in a linked cell its globals may hold pointers."""

import re
import shutil
from collections import defaultdict
from dataclasses import replace

from ..builder.build import Workspace
from ..interface import POINTING, UNKNOWN, Interface, Region, Span

# Ours and the linker's, and the tables that the compiler makes for classes and for statics.
_NOT_VARIABLES = re.compile(r"jit_|_Z(T|GV)|_DYNAMIC|_GLOBAL_|__|DW\.|_ZN3jit")


def regions(
    space: Workspace, library: str, interface: Interface, has_unread_code: bool
) -> tuple[Region, ...] | None:
    """None if that cannot be told. A variable that the reader did not see may hold anything."""
    known = {found.symbol: found for found in interface.globals}
    holding = [found for found in known.values() if found.region and found.region.points]
    if not holding and not has_unread_code:
        return ()
    program = shutil.which("nm") or shutil.which("llvm-nm")
    status, listing = (
        space.run("Listing the globals", [program, "-PS", library]) if program else (1, "")
    )
    symbols = re.findall(r"(?m)^(\S+) [bBdDvVu] ([\da-f]+) ([\da-f]+)$", listing)
    if status or not symbols:
        return None
    spans: dict[Region, list[Span]] = defaultdict(list)
    for symbol, offset, size in symbols:
        if found := known.get(symbol):
            if found.region and found.region.points and not found.per_thread:
                spans[found.region].append((int(offset, 16), int(size, 16), found.depth))
        elif not _NOT_VARIABLES.match(symbol) and int(size, 16) >= 8:
            is_unread = has_unread_code or not holding
            aims = UNKNOWN.aims if is_unread else frozenset()
            spans[replace(UNKNOWN, aims=aims)].append((int(offset, 16), int(size, 16), POINTING))
    placed = [replace(region, spans=tuple(listed)) for region, listed in spans.items()]
    # Each thread's own cannot be looked at, which a region with no spans says.
    return (*placed, *(found.region for found in holding if found.per_thread and found.region))
