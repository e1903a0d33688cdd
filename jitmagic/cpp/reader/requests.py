"""What the kernel asks the reader, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...diagnostic import Diagnostic
from ...interface import Interface, Template
from ...pieces import Checked, Node, Piece

Kind = Literal["bound", "program", "nanobind", "pybind11"]
Checks = Literal["none", "in place", "hoisted"]  # where a loop's indices are checked
# Clang's warnings about code that gives nonsense, which GCC lacks, each with its hint.
SLIPS = {
    "-Wstring-plus-int": "To join text and a number, write std::to_string(n).",
    "-Wself-assign": "If one of the two is a field, write this-> before it.",
    "-Wself-assign-field": "",
    "-Wempty-body": "The ';' ends the statement, so what follows is not its body.",
}


@dataclass(frozen=True)
class Source:
    folder: str
    arguments: tuple[str, ...]
    text: str  # with the editor's line numbers
    opening: str = ""  # directives that come before it
    included: Mapping[str, str] = field(default_factory=dict)  # named cells, by their file names
    identity_macros: Mapping[str, str] = field(default_factory=dict)  # the real compiler's
    features: Mapping[str, str] = field(default_factory=dict)  # its answers to __has_builtin(x)
    covers: tuple[tuple[str, int, int, str], ...] = ()  # a file, two offsets, and what Clang sees
    has_libraries: bool = False  # so what is only declared may be defined after all
    idle_includes: frozenset[str] = frozenset()  # Clang is not shown their directives


@dataclass(frozen=True)
class Save:
    """Parse a header. The answer is the files that it read, and the names that it declares."""

    header: str
    arguments: tuple[str, ...]
    output: str | None


@dataclass(frozen=True)
class Skim:
    """Find what kind of cell it is, with no library's headers. The answer is an Outline."""

    source: Source


@dataclass(frozen=True)
class Outline:
    kind: Kind = "bound"
    module: str = ""  # the name in its own NB_MODULE or PYBIND11_MODULE
    has_kernel: bool = False
    has_main: bool = False
    has_functions: bool = False


@dataclass(frozen=True)
class Call:
    explicit: tuple[str, ...]
    arguments: tuple[str, ...] | None  # their types; None if `explicit` says it all


@dataclass(frozen=True)
class Instance:
    """One instance of a template: the first of these calls that C++ allows."""

    template: Template
    calls: tuple[Call, ...]
    known: tuple[str, ...] = ()  # the keys of types that are already bound
    tier: str = "numbers"  # the cell's own prelude
    renamed: tuple[str, ...] = ()  # the cell's own clashing names
    overrides: tuple[str, ...] | None = None  # if it is for a class derived from `template`
    text: str = ""  # to follow the cell's own


@dataclass(frozen=True)
class Read:
    """Describe a cell, or one instance in it. The answer is a Reading."""

    source: Source
    headers: tuple[str, ...] = ()  # which `source.opening` includes, to be bound
    known: frozenset[str] = frozenset()
    renamed: frozenset[str] = frozenset()  # by included cells
    instance: Instance | None = None
    despite_errors: bool = False
    loops: bool = False  # find them, for -a
    constants: Mapping[str, str] = field(default_factory=dict)  # the compiler's, as literals
    checks: Checks = "none"
    given: str = ""  # the directives from the magic's line
    settings: tuple[str, ...] = ()  # the keys of the macros and settings that it takes
    shares: bool = False  # whether binaries can share variables here


@dataclass(frozen=True)
class Choose:
    """Find what a cell takes from others. The answer is a Choice, and the files that were read."""

    source: Source
    nodes: tuple[Node, ...]
    named: frozenset[int]  # those with a name that is among the cell's words
    optional: frozenset[int]  # each is taken only if the cell has more errors without it
    retired: frozenset[str]
    renamed: frozenset[str]  # by included cells


@dataclass(frozen=True)
class Dtypes:
    """The answer has NumPy's name for each of these types, or nothing."""

    source: Source
    types: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    """Write the checked text of a program. The answer is a Checked."""

    source: Source
    checks: Checks


@dataclass(frozen=True)
class Complete:
    """Find the names that may stand here and start with the word. The answer has Candidates."""

    source: Source
    line: int
    column: int  # in bytes, from 1
    word: str
    exact: bool  # the word is the whole name


@dataclass(frozen=True)
class Candidate:
    name: str
    kind: str
    signature: str = ""
    comment: str = ""
    rank: int = 50  # as Clang's: the least is the likeliest


Request = Save | Skim | Check | Choose | Complete | Dtypes | Read


@dataclass(frozen=True)
class Reading:
    text: str  # the cell as it is to be compiled, with clashing names changed
    errors: frozenset[tuple[int, str]]  # Clang's opinion, each with its line
    slips: tuple[Diagnostic, ...] = ()
    lost_its_way: bool = False  # an error made Clang skip some text
    unknown_constants: Mapping[str, str] = field(default_factory=dict)  # their dtypes
    lacks_a_header: bool = False  # it may, although Clang found no error
    interface: Interface = field(default_factory=Interface)
    renamed: frozenset[str] = frozenset()
    linkable: str = ""  # `text`, with variables that other binaries can share
    checked: Checked = field(default_factory=Checked)  # made from that
    pieces: tuple[Piece, ...] = ()
    without_main: tuple[str, str] = ("", "")  # `text` and `linkable`, for other cells to include
    has_main: bool = False
    reaches_outside: bool = False  # it binds something that a library may fail to define
    loops: Mapping[int, int] = field(default_factory=dict)  # the last line of each, by its first
    stray_statement: int = 0  # the line of a first error that is a statement outside any function
    refusal: str = ""  # why there is no such instance
    needed_state: str = ""  # another binary's variable, of which this would get a second copy
