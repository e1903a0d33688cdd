"""What one C++ cell can take from another. This is data only.

A key names a definition, as in `shapes::area(double)`. A later one with that key replaces it.
"""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Checked:
    """A text with its checks on indices written in."""

    text: str = ""  # empty if it needs no change
    is_partial: bool = False  # a built-in array is indexed where no check could be written


@dataclass(frozen=True)
class Piece:
    """A declaration at namespace scope, a macro, or a setting such as `using namespace std;`.

    Its lines count from its own first, so it stays equal when the text around it is edited.
    """

    kind: Literal["declaration", "macro", "setting"]
    keys: tuple[str, ...]
    names: tuple[str, ...]  # the words by which code finds it
    body: str
    checked: Checked = Checked()
    opening: str = ""  # its own cell's macros, and its namespaces
    closing: str = ""
    prototype: str = ""
    is_declared: bool = False  # the prototype was written, and must precede the body
    needs: tuple[str, ...] = ()  # the keys of what must stand before it
    mentions: tuple[str, ...] = ()  # the keys of what it needs only the prototype of
    serves: tuple[str, ...] = ()  # the classes with which it comes, as an operator does
    renamed: tuple[str, ...] = ()  # its words that clash with a library's
    is_private: bool = False  # its own cell goes on using it after it is replaced
    is_definition: bool = True
    is_template: bool = False
    is_polymorphic: bool = False
    is_type: bool = False
    has_state: bool = False
    types: frozenset[str] = field(
        default=frozenset(), compare=False, repr=False
    )  # which its cell binds
    lines: tuple[int, int] = field(default=(0, 0), compare=False, repr=False)  # first and last

    @property
    def title(self) -> str:
        """For messages."""
        key = self.keys[0]
        return key[1:] if key[0] in "#+" else key.rpartition("(")[0] or key


@dataclass(frozen=True)
class Taken:
    """A piece as a header for one cell."""

    file: str  # as an #include names it
    name: str  # as compilers report it
    text: str
    checked: Checked
    keys: tuple[str, ...] = ()
    types: frozenset[str] = frozenset()
    source: str = ""  # as it was typed
    line: int = 1  # the editor's number for its first


PREFIX = "jit_taken_"
Edit = tuple[int, int, str]  # this text replaces the bytes between two offsets


@dataclass(frozen=True)
class Context:
    """All that a cell takes from others."""

    taken: tuple[Taken, ...] = ()
    opening: str = ""  # directives to precede the cell
    edits: tuple[Edit, ...] = ()  # for what was replaced, and what must follow the cell's own
    renamed: frozenset[str] = frozenset()
    settings: tuple[str, ...] = ()  # the keys of the macros and settings that it asked for

    def edited(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        for start, end, new in sorted(self.edits, reverse=True):
            data = data[:start] + new.encode(errors="surrogatepass") + data[end:]
        return data.decode(errors="surrogatepass")

    def key(self) -> dict[str, str]:
        texts = [(part.text, part.checked, sorted(part.types)) for part in self.taken]
        whole = self.opening, texts, self.edits, sorted(self.renamed), self.settings
        return {"what it takes from other cells": repr(whole)} if self != Context() else {}


@dataclass(frozen=True)
class Node:
    """A piece that a cell may need. Each number is a place in a tuple of these."""

    piece: Piece
    needs: tuple[int, ...]
    mentions: tuple[int, ...]
    serves: tuple[int, ...]
    is_current: bool  # if not, it is private and was replaced
    is_own: bool = False  # it is in the cell's own text
    header: str = ""  # of the included cell that has it
    outdated: tuple[str, ...] = ()  # those of its several keys that were replaced


@dataclass(frozen=True)
class OwnSpan:
    """Where one of the cell's own pieces is in its text."""

    keys: tuple[str, ...]
    start: int
    end: int
    opening: str
    closing: str
    lines: tuple[int, int]


@dataclass(frozen=True)
class Choice:
    """What the reader found that a cell needs."""

    roots: frozenset[int] = frozenset()
    replaced: frozenset[str] = frozenset()  # the keys that the cell defines again
    retired: frozenset[str] = frozenset()  # its own keys that later cells have defined again
    spans: tuple[OwnSpan, ...] = ()
    renamed: frozenset[str] = frozenset()
    errors: int = 0


def name_in(key: str) -> str:
    return key.partition("(")[0].partition("<")[0].rpartition("::")[2].lstrip("#")
