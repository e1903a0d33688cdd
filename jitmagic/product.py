"""What a front end hands over: a built cell."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from .pieces import Checked, Piece

if TYPE_CHECKING:
    from .builder.cache import Entry
    from .builder.toolchain import Compiler
    from .interface import Plan
    from .options import Options

LIBRARY, EXECUTABLE = "cell.so", "program"

# One row of an annotation: a line's number, the code behind it, a remark, and its weight from -1
# (good) to 1 (costly).
Row = tuple[int, str, str, float]


@dataclass(frozen=True)
class IncludedCell:
    file: str  # as an #include names it
    source: str  # as it was typed
    opening: str  # directives from its magic's line
    text: str  # as it is compiled
    checked: Checked
    tier: str
    renamed: frozenset[str]
    types: frozenset[str]  # the keys of those that it binds
    state: tuple[str, ...]
    linkable: str  # `text`, with variables that other binaries can share


@dataclass(frozen=True)
class GlueSources:
    """How a bound cell was compiled, for the instances of its templates and for export."""

    tier: str
    renamed: frozenset[str]
    opening: str
    text: str
    own: str
    shared: str


@dataclass(frozen=True)
class Built:
    """The value of a cell's entry in the cache."""

    kind: Literal["bound", "program", "nanobind", "pybind11", "cython"]
    module: str = ""  # the name that the binary gives its own module
    plan: Plan | None = None
    glue: GlueSources | None = None
    included: tuple[IncludedCell, ...] = ()
    pieces: tuple[Piece, ...] = ()
    state: tuple[str, ...] = ()  # what would start over in a worker
    openmp: bool = False
    eigen: bool = False
    cuda: bool = False
    threads: bool = False
    has_functions: bool = False  # a program that --bind would be of use for
    shares_support: bool = False  # it needs Cython's shared module
    options: Options | None = None  # with those that Cython found in `# distutils:` lines
    found_folders: tuple[str, ...] = ()  # on sys.path, where Cython found a .pxd file


@dataclass(frozen=True)
class Product:
    entry: Entry[Built]
    compiler: Compiler
    compiled: bool  # now, and not found in the cache
    annotation: list[Row] | None = None

    @property
    def built(self) -> Built:
        return self.entry.value
