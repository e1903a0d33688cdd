"""Linking, with every library that it read recorded."""

import re
import shutil
from collections.abc import Sequence

from ..diagnostic import Diagnostic
from ..errors import compile_error, missing_symbols
from . import advice, search
from .build import Workspace
from .link_line import link_command
from .toolchain import Compiler


def link(
    space: Workspace, compiler: Compiler, objects: Sequence[str], flags: Sequence[str], output: str
) -> None:
    status, text = space.run("Linking", link_command(space, compiler, objects, flags, output))
    if status:
        advice.raise_if_incomplete(text, compiler.family)
        if missing := re.findall(r"undefined (?:reference to|symbol:) [`']?([^'\n]+)", text):
            raise missing_symbols(missing)
        lines = [
            line for line in text.split("\n") if not re.search("ld returned|command failed", line)
        ]
        message = re.sub(r"\S*/ld(\.\w+)?: (error: )?", "", "\n".join(lines[:10]))
        message = re.sub(re.escape(space.cache.root) + r"\S*?\.o", "the cell", message)
        raise compile_error([Diagnostic("error", message or advice.failure("linker", status))])
    for line in filter(None, text.split("\n")):
        if compiler.family != "zig":  # it reports on building its own libraries
            space.show(Diagnostic("output", line))
    if search.record_libraries(space, compiler, flags):
        space.depend_on(_needed(space, output))


def _needed(space: Workspace, binary: str) -> list[str]:
    """The shared libraries that it loads, also through others."""
    program = shutil.which("ldd")
    report = space.run("Checking the libraries", [program, binary])[1] if program else ""
    return re.findall(r"(?m)=> (.+) \(0x\w+\)$", report)


def unresolved(space: Workspace, library: str) -> set[str]:
    """The symbols that neither a shared library nor those it needs define. None of them runs."""
    program = shutil.which("ldd")
    report = space.run("Checking the libraries", [program, "-r", library])[1] if program else ""
    return set(re.findall(rf"undefined symbol: ([^\s,]+).*\({re.escape(library)}\)", report))
