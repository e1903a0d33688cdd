"""Points a new binary at the variables that earlier ones already have, so that each exists once."""

import ctypes
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import JitError
from ..interface import RENAMED, Static
from .binding.memory.images import Image, Reference, overwrite, word_at

_GUARD = "_ZGV"


@dataclass
class Storage:
    address: int
    size: int
    layout: str
    words: dict[int, int] = field(default_factory=dict)  # that find a thread's own, by their kinds
    place: Any = None  # the globals of the binary that has it, which this keeps alive


Home = dict[str, Storage]  # by symbol


class Link:
    """For one binary. `home_of` gives the variables of the run or the header that has one."""

    def __init__(self, statics: Sequence[Static], home_of: Callable[[Static], Home]) -> None:
        self._statics, self._home_of = [static for static in statics if static.is_shared], home_of
        self._new: dict[tuple[int, str], tuple[Home, Storage]] = {}
        self._late: list[tuple[int, int]] = []
        self._hosts: list[Any] = []
        self.places: list[Any] = []  # the globals of the other binaries
        self.vtables: dict[str, tuple[int, int]] = {}  # the address and size of each

    def before_initialisers(self, library: ctypes.CDLL) -> None:
        image = Image(library)
        data = [range(image.base + at, image.base + at + size) for at, size in image.data()]
        for found in (found for found in image.references() if found.kind):
            is_writable = found.kind == "per thread" or any(found.address in part for part in data)
            static = self._static(found.symbol) if is_writable else None
            if found.kind != "per thread":  # the process may have a namesake, such as `step`
                overwrite(found.place, found.address + found.addend)
            if found.symbol.startswith("_ZTV"):
                self.vtables[found.symbol] = found.address, found.size
            if static:
                self._share(found, static)

    def _share(self, found: Reference, static: Static) -> None:
        home, symbol = self._home_of(static), _without_suffixes(found.symbol) + static.version
        layout = static.layout * (found.symbol == static.symbol)
        if symbol not in home:
            new = home, Storage(found.address, found.size, layout)
            self._new.setdefault((id(home), symbol), new)[1].words[found.how] = word_at(found.place)
            return
        storage = home[symbol]
        if (storage.size, storage.layout) != (found.size, layout):
            raise JitError(
                f"the type of {static.name} has changed since it was made. Run the cell that "
                "defines it again."
            )
        is_local = found.kind == "per thread"
        word = storage.words[found.how] if is_local else storage.address + found.addend
        if static.is_unguarded:
            self._late.append((found.place, word))
        else:
            overwrite(found.place, word)
        self.places += [storage.place] * all(storage.place is not other for other in self.places)
        # Whichever binary initialises it also destroys it, and must not go before the other.
        if symbol.startswith(_GUARD) and (is_local or not ctypes.string_at(storage.address, 1)[0]):
            self._hosts.append(storage.place)

    def after_initialisers(self, place: Any) -> None:
        for address, word in self._late:
            overwrite(address, word)
        for (_, symbol), (home, storage) in self._new.items():
            storage.place = place
            home.setdefault(symbol, storage)
        for host in self._hosts:
            host._jit_guests = (*getattr(host, "_jit_guests", ()), place)

    def _static(self, symbol: str) -> Static | None:
        variable = f"_Z{symbol[4:]}" if symbol.startswith(_GUARD) else symbol
        scope = tuple(name.replace(RENAMED, "") for name in _names_in(variable))
        exact = (static for static in self._statics if static.symbol == variable)
        # The symbols inside a template's instances are known only by how they start.
        alike = (static for static in self._statics if scope[: len(static.scope)] == static.scope)
        return next(exact, None) or next(alike, None)


def _names_in(symbol: str) -> Iterator[str]:
    """Its leading names, from the outside in, as the Itanium ABI spells them."""
    if not (start := re.match(r"_Z+(N[KVRO]*)?", symbol)):
        yield symbol
        return
    at = start.end()
    while length := re.compile(r"\d+").match(symbol, at):
        at = length.end() + int(length[0])
        if (name := symbol[length.end() : at]) != "jit_unnamed":
            yield name


def _without_suffixes(symbol: str) -> str:
    """The same for a variable that another cell had to rename."""
    if RENAMED in symbol:
        for name in _names_in(symbol.replace(_GUARD, "_Z", 1)):
            plain = name.replace(RENAMED, "")
            symbol = symbol.replace(f"{len(name.encode())}{name}", f"{len(plain.encode())}{plain}")
    return symbol.replace(RENAMED, "")


def replace_virtuals(
    old: Mapping[str, tuple[int, int]], new: Mapping[str, tuple[int, int]]
) -> None:
    """Objects that an old binary made then run the new one's functions."""
    for symbol, (address, size) in old.items():
        source, new_size = new.get(symbol, (0, 0))
        for offset in range(0, size if size == new_size else 0, 8):
            overwrite(address + offset, word_at(source + offset))
