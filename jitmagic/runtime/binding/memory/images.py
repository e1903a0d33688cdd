"""A shared library as it lies in memory. All but `is_static` need ELF, and so Linux."""

import ctypes
import mmap
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_process = ctypes.CDLL(None)
_LOAD, _RELRO, _WRITABLE = 1, 0x6474E552, 2
_PLTRELSZ, _STRTAB, _SYMTAB, _RELA, _RELASZ, _JMPREL, _FINI_ARRAY, _FINI_ARRAYSZ = (
    2, 5, 6, 7, 8, 23, 26, 28,
)  # fmt: skip
_DYNAMIC, _EXECUTABLE, _INIT_ARRAY, _INIT_ARRAYSZ = 2, 1, 25, 27
_SYMBOL_SIZE = 24
_KINDS = {1: "variable", 2: "function", 6: "per thread"}


class Reference(NamedTuple):
    """A word that the dynamic linker has filled in for a symbol."""

    symbol: str
    kind: str  # "variable", "function" or "per thread" if the library defines it itself
    address: int  # of that definition
    size: int
    place: int
    how: int
    addend: int


def without_initialisers(binary: bytes) -> tuple[bytes, range]:
    """The file, changed so that loading it runs none. Also where their addresses will be."""
    (table,), (count,) = struct.unpack_from("Q", binary, 32), struct.unpack_from("H", binary, 56)
    segments = struct.iter_unpack("2I6Q", binary[table : table + 56 * count])
    start, size = next((s[2], s[5]) for s in segments if s[0] == _DYNAMIC)
    entries = enumerate(struct.iter_unpack("qQ", binary[start : start + size]))
    tags = {tag: (value, start + 16 * number + 8) for number, (tag, value) in entries}
    if _INIT_ARRAY not in tags:
        return binary, range(0)
    (first, _), (size, place) = tags[_INIT_ARRAY], tags[_INIT_ARRAYSZ]
    return binary[:place] + bytes(8) + binary[place + 8 :], range(first, first + size, 8)


def is_static(address: int) -> bool:
    return bool(_process.dladdr(ctypes.c_size_t(address), (ctypes.c_size_t * 4)()))


class Image:
    def __init__(self, library: ctypes.CDLL) -> None:
        self.base, _, self._dynamic = _read("3N", library._handle)  # the start of a link_map
        (table,), (count,) = _read("Q", self.base + 32), _read("H", self.base + 56)
        # Each has a type, flags, an offset, two addresses, two sizes and an alignment.
        self._segments = list(_read_all("2I6Q", self.base + table, 56 * count))

    @property
    def size(self) -> int:
        return max(s[3] + s[6] for s in self._segments if s[0] == _LOAD)

    def data(self) -> Iterator[tuple[int, int]]:
        """The offset and size of each part that its code can write to."""
        fixed = max((s[3] + s[6] for s in self._segments if s[0] == _RELRO), default=0)
        for kind, flags, _, start, _, _, size, _ in self._segments:
            if kind == _LOAD and flags & _WRITABLE and start + size > fixed:
                yield max(start, fixed), start + size - max(start, fixed)

    def code(self) -> Iterator[tuple[int, int]]:
        """The start and end of each part that can run."""
        for kind, flags, _, start, _, _, size, _ in self._segments:
            if kind == _LOAD and flags & _EXECUTABLE:
                yield self.base + start, self.base + start + size

    def references(self) -> Iterator[Reference]:
        tags = {tag: value for tag, value, _ in self._entries()}
        strings, symbols = self._placed(tags[_STRTAB]), self._placed(tags[_SYMTAB])
        for table, size in (_JMPREL, _PLTRELSZ), (_RELA, _RELASZ):
            found = (
                _read_all("QIIq", self._placed(tags[table]), tags[size]) if table in tags else ()
            )
            for offset, how, symbol, addend in (entry for entry in found if entry[2]):
                name, kind, _, section, at, length = _read(
                    "IBBHQQ", symbols + symbol * _SYMBOL_SIZE
                )
                yield Reference(
                    ctypes.string_at(strings + name).decode(errors="replace"),
                    _KINDS.get(kind & 15, "") if section else "",
                    self.base + at,
                    length,
                    self.base + offset,
                    how,
                    addend,
                )

    def redirect(self, functions: Mapping[bytes, int]) -> None:
        """Its calls of these names go to these addresses from now on."""
        for found in self.references():
            if not found.addend and (function := functions.get(found.symbol.encode())):
                overwrite(found.place, function)

    def take_finalizers(self) -> list[int]:
        """What unloading it would call, in order. They are then not called at exit."""
        entries = {tag: (value, place) for tag, value, place in self._entries()}
        if _FINI_ARRAY not in entries:
            return []
        size, place = entries[_FINI_ARRAYSZ]
        overwrite(place, 0)
        return [f for (f,) in _read_all("Q", self.base + entries[_FINI_ARRAY][0], size)][::-1]

    def give_back_zeroed_data(self) -> None:
        """Its code stays, so that no stray pointer to that can end the process."""
        for kind, _, _, start, _, stored, size, _ in self._segments:
            first = -(-(self.base + start + stored) // mmap.PAGESIZE) * mmap.PAGESIZE
            if kind == _LOAD and (length := self.base + start + size - first) > 0:
                _process.madvise(
                    ctypes.c_size_t(first), ctypes.c_size_t(length), mmap.MADV_DONTNEED
                )

    def _entries(self) -> Iterator[tuple[int, int, int]]:
        """Each tag of the dynamic section, its value, and where that is."""
        place = self._dynamic
        while (entry := _read("qQ", place))[0]:
            yield entry[0], entry[1], place + 8
            place += 16

    def _placed(self, address: int) -> int:
        """glibc adds the base to the addresses in the dynamic section, and musl does not."""
        return address if address >= self.base else self.base + address


def _read(layout: str, address: int) -> tuple[int, ...]:
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


def _read_all(layout: str, address: int, size: int) -> Iterator[tuple[int, ...]]:
    return struct.iter_unpack(layout, ctypes.string_at(address, size))


def word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def overwrite(address: int, word: int) -> None:
    if word_at(address) == word:
        return
    page = ctypes.c_size_t(address - address % mmap.PAGESIZE)
    if (
        _process.mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE)
        == 0
    ):
        ctypes.c_size_t.from_address(address).value = word
