"""Finds the cell's lines behind addresses in its code. Only a crash or a profile pays."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..recipe import Recipe
from . import places

_MOST_SHOWN = 6
# By the name that compilers know a text by: its cell, and the count of that cell's lines above it.
Homes = Mapping[str, tuple[Recipe, int]]


@dataclass(frozen=True, eq=False)
class Origin:
    """What a binary was built from."""

    # Gives the binary again and a build of it that has line numbers, or None if it cannot.
    rebuild: Callable[[], tuple[bytes, bytes] | None]
    sources: Mapping[str, str]
    folder: str
    homes: Homes


_loaded: list[tuple[int, int, Origin]] = []


def remember(start: int, size: int, origin: Origin) -> None:
    _loaded.append((start, size, origin))


def sources_at(addresses: Iterable[int]) -> Mapping[str, str]:
    """Those of the first that is in a cell's binary. A call may have crossed into another."""
    found = (o for at in addresses for start, size, o in _loaded if start < at < start + size)
    return next((origin.sources for origin in found), {})


def of_trace(addresses: Iterable[int], freeing: str | None = None) -> list[str]:
    """Innermost first. Each address is just past the instruction that was running.

    `freeing` names a function that may have left the stack by jumping to `free` as its last step.
    """
    traces = _by_origin(addresses).items()
    found = (of(origin, tuple(offsets), freeing) for origin, offsets in traces)
    return shown([place for listed in found for place in listed])


def in_cells(addresses: Iterable[int]) -> dict[int, tuple[Recipe, int]]:
    """The cell and the line of each that has one. A library's inlined code has its caller's."""
    found: dict[int, tuple[Recipe, int]] = {}
    for origin, offsets in _by_origin(addresses).items():
        with _lined(origin) as (binary, move):
            moved = {offsets[offset]: at for offset in offsets for at in move(offset)}
            # What lies just before the top of a loop is not what ran just before it.
            tops = _jump_targets(binary) if moved else set()
            moved = {address: at + (at + 1 in tops) for address, at in moved.items()}
            frames = _frames(binary, list(moved.values()))
        for address, at in moved.items():
            for function, path, number in frames.get(at, ()):
                recipe, above = origin.homes.get(os.path.basename(path), (None, 0))
                # Cython's helpers follow the cell's code, and go on counting its lines.
                if recipe and "__Pyx" not in function and recipe.has_line(number + above):
                    found.setdefault(address, (recipe, number + above))
    return found


def _by_origin(addresses: Iterable[int]) -> dict[Origin, dict[int, int]]:
    """Each address, by its offset in its binary."""
    found: dict[Origin, dict[int, int]] = {}
    for address in addresses:
        for start, size, origin in _loaded:
            if start < address < start + size:
                found.setdefault(origin, {})[address - start] = address
    return found


def shown(found: Sequence[str]) -> list[str]:
    first, *callers = list(dict.fromkeys(found))[:_MOST_SHOWN] or [""]
    return [f"at {first}", *(f"called from {place}" for place in callers)] if first else []


@functools.lru_cache(maxsize=256)
def of(origin: Origin, offsets: tuple[int, ...], freeing: str | None = None) -> list[str]:
    with _lined(origin) as (lined, move):
        moved = [at for offset in offsets for at in move(offset)]
        found = _written(origin, lined, moved)
        if found and found[0] not in (begun := _statement_at(origin, lined, moved[0])):
            found = begun + found
        is_lost = freeing and lined and not found
        return _written(origin, lined, _last_frees(lined, freeing or "")) if is_lost else found


@contextlib.contextmanager
def _lined(origin: Origin) -> Iterator[tuple[str, Callable[[int], list[int]]]]:
    """A build that has line numbers, and a way to find a return address's instruction in it."""
    binaries = origin.rebuild() if _tool("addr2line") else None
    if not binaries:
        yield "", lambda offset: []
        return
    with tempfile.TemporaryDirectory() as folder:
        plain, lined = (os.path.join(folder, name) for name in ("plain", "lined"))
        for path, binary in zip((plain, lined), binaries, strict=True):
            Path(path).write_bytes(binary)
        tables = [_functions(_output("nm", "-PS", path)) for path in (plain, lined)]
        yield lined, lambda offset: _moved(offset - 1, *tables)


def _frames(binary: str, addresses: Sequence[int]) -> dict[int, list[tuple[str, str, int]]]:
    """For each, the function, the file and the line of every inlined call, innermost first."""
    listed = "\n".join(map(hex, addresses))
    said = _output("addr2line", "-a", "-i", "-f", "-e", binary, given=listed) if listed else ""
    parts = re.split(r"(?m)^(0x\w+)\n", said)
    return {
        int(at, 16): [
            (f, path, int(n)) for f, path, n in re.findall(r"(?m)^(.*)\n(.*):([1-9]\d*).*$", text)
        ]
        for at, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def _jump_targets(binary: str) -> set[int]:
    """Apart from those to which a call returns."""
    code = _output("objdump", "-d", "--no-show-raw-insn", binary)
    targets = re.findall(r"(?m)^ *\w+:\s+(?!call|bl\s).*\s(?:0x)?([0-9a-f]+) <.*>$", code)
    returns = re.findall(r"(?m)\s(?:call\w*|blr?)\s.*\n *([0-9a-f]+):", code)
    return {int(at, 16) for at in {*targets} - {*returns}}


def _statement_at(origin: Origin, binary: str, address: int) -> list[str]:
    """GCC may give an inlined helper's one instruction to its caller, and still marks its start."""
    table = _output("objdump", "--dwarf=decodedline", binary)
    marks = re.findall(rf"(?m)^(\S+) +(\d+) +{address:#x}\b.* x$", table)[-1:]
    own = (f"{file}:{line}" for file, line in marks if file in origin.sources)
    return [places.described(place, origin.sources) for place in own]


def _last_frees(binary: str, function: str) -> list[int]:
    """Nothing, unless there is only one such jump to choose."""
    blocks = _output("objdump", "-d", "-C", "--no-show-raw-insn", binary).split("\n\n")
    pattern = r"(?m)^ *(\w+):\s+(?:j\w+|b)\s.*<__wrap_(?:free|_Zd)"
    name = re.escape(function.rpartition(".")[2])
    own = (block for block in blocks if re.match(rf"\s*\w+ <(?:.*\W)?{name}\b", block))
    jumps = [int(at, 16) for block in own for at in re.findall(pattern, block)]
    return jumps if len(jumps) == 1 else []


def _written(origin: Origin, binary: str, addresses: Sequence[int]) -> list[str]:
    """The places in the user's own text."""
    frames, found = _frames(binary, addresses), []
    for function, path, number in (frame for at in addresses for frame in frames.get(at, ())):
        name, folder = os.path.basename(path), f"{origin.folder}/"
        is_local = path.startswith(folder) and "site-packages" not in path and os.path.isfile(path)
        if (name in origin.sources or is_local) and not _is_a_wrapper(function):
            file = name if name in origin.sources else path.removeprefix(folder)
            found.append(places.described(f"{file}:{number}", origin.sources))
    return found


def _is_a_wrapper(function: str) -> bool:
    return "__pyx_pw" in function or ("__pyx_gb" in function and "_body" not in function)


def _tool(name: str) -> str | None:
    return shutil.which(name) or shutil.which(f"llvm-{name}")


def _output(name: str, *arguments: str, given: str = "") -> str:
    if not (program := _tool(name)):
        return ""
    done = subprocess.run(
        [program, *arguments], input=given.encode(), capture_output=True, check=False
    )
    return done.stdout.decode(errors="replace")


def _functions(listing: str) -> dict[str, tuple[int, int]]:
    """The offset and the size of each."""
    start = re.search(r"(?m)^__executable_start \w (\w+)", listing)
    base = int(start[1], 16) if start else 0
    found = re.findall(r"(?m)^(\S+) [tTwW] (\w+) (\w+)$", listing)
    return {name: (int(at, 16) - base, int(size, 16)) for name, at, size in found} | {
        "": (-base, 0)
    }


def _moved(
    offset: int, plain: Mapping[str, tuple[int, int]], lined: Mapping[str, tuple[int, int]]
) -> list[int]:
    """Line numbers change no function's code, but the functions may be in another order."""
    return [
        lined[name][0] + offset - start - lined[""][0]
        for name, (start, size) in plain.items()
        if start <= offset < start + size and lined.get(name, (0, 0))[1] == size
    ][:1]
