"""What one kernel knows: the cells that have run, their names, and which uses which."""

import contextlib
import gc
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any
from weakref import WeakSet, WeakValueDictionary

from .cpp import lexical
from .definitions import Definition, Definitions, Run
from .diagnostic import CELL
from .inclusion import linked
from .interface import Enum, Static
from .product import Product
from .recipe import Recipe
from .runtime import loader, system
from .runtime.lines import Homes
from .runtime.statics import Home
from .snapshot import Snapshot
from .taking import Taking

if TYPE_CHECKING:
    from .instances import Instances
    from .runtime.binding.binder import Binder

_GROWTH = 48 * 2**20


@dataclass(frozen=True)
class Resolved:
    """A recipe, with the runs of the cells that it uses."""

    recipe: Recipe
    included: Mapping[str, Load] = field(default_factory=dict)
    imported: Mapping[str, Load] = field(default_factory=dict)  # by Cython's import
    token: str = field(default_factory=lambda: os.urandom(8).hex())  # the same in every worker
    snapshot: Snapshot | None = None  # if it came from a pickle
    origins: Mapping[str, Load] = field(default_factory=dict)  # by the file of each taken piece
    first: Load | None = None  # of the same run, if this is a rebuild
    run: Run | None = None
    taking: Taking | None = None
    own_variables: Home = field(default_factory=dict)

    @property
    def import_name(self) -> str:
        return f"_jitmagic_{self.token}"

    @property
    def variables(self) -> Home:
        return self.first.cell.variables if self.first else self.own_variables

    @property
    def homes(self) -> Homes:
        found = {f"{name}.h": (cell, 0) for name, cell in self.recipe.all_cells().items()}
        for part in (part for part in self.recipe.all_taken() if part.file in self.origins):
            found[part.name] = self.origins[part.file].recipe, part.line - 1
        return found | {CELL: (self.recipe, 0)}

    def known_classes(self, enums: Iterable[Enum]) -> dict[str, Any]:
        """Those that other loads have bound. A rebuild keeps those of `enums` that it can."""
        binders = [load.exports.binder for load in self.included.values() if load.exports.binder]
        found = {name: made for binder in binders for name, made in binder.classes.items()}
        found |= {n: c for b in binders for n, c in b.classes.items() if c._jit_binder is b}
        for part in self.recipe.all_taken():
            found |= {key: self.origins[part.file].binder.classes[key] for key in part.types}
        earlier = self.first.binder.classes if self.first else {}
        same = (
            e.type.key
            for e in enums
            if getattr(earlier.get(e.type.key), "_jit_layout", "") == e.layout
        )
        return {key: earlier[key] for key in same} | found


@dataclass(frozen=True)
class Exports:
    """What running a cell gave."""

    module: ModuleType
    names: dict[str, Any]
    state: tuple[str, ...] = ()  # what would start over in a worker
    binder: Binder | None = None
    instances: Instances | None = None
    vtables: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def skipped(self) -> dict[str, str]:
        return self.binder.skipped if self.binder else {}

    @property
    def private(self) -> tuple[str, ...]:
        return self.binder.private if self.binder else ()

    @property
    def variables(self) -> list[str]:
        """The module's live attributes."""
        return self.binder.variables if self.binder else []


@dataclass(frozen=True, eq=False)
class Load:
    """One run of a cell. Its classes are its own, and it lives while anything of it is in use."""

    cell: Resolved
    product: Product
    snapshot: Snapshot
    exports: Exports
    seconds: float  # that building and loading took
    process: int | None  # where the user ran it; None if it came from a pickle

    @property
    def recipe(self) -> Recipe:
        return self.snapshot.recipe if self.process is None else self.cell.recipe

    @property
    def module(self) -> ModuleType:
        return self.exports.module

    @property
    def binder(self) -> Binder:
        assert self.exports.binder
        return self.exports.binder

    @property
    def compiled(self) -> bool:
        return self.product.compiled

    @property
    def is_program(self) -> bool:
        return self.product.built.kind == "program"


@dataclass(eq=False)
class Versions:
    """The loads of one run. following.py adds one when something that it uses has changed."""

    first: Load
    latest: Load
    seen: Mapping[str, Definition | None] = field(default_factory=dict)  # for the latest, by key
    included: Mapping[str, Load] = field(default_factory=dict)  # their latest, at that time
    alive: WeakSet[Load] = field(default_factory=WeakSet)
    vtables: list[Mapping[str, tuple[int, int]]] = field(default_factory=list)
    update: Callable[[], Load] | None = None  # while the latest may be outdated


def versions_of(load: Load) -> Versions:
    found: Versions | None = load.cell.run.state if load.cell.run else None
    return found or Versions(load, load)


def newest(load: Load) -> Load:
    """It is rebuilt first if it is outdated."""
    versions = versions_of(load)
    return versions.update() if versions.update else versions.latest


class Session:
    def __init__(self) -> None:
        self.named: dict[str, Load] = {}  # the newest of each name
        self.by_token: WeakValueDictionary[str, Load] = WeakValueDictionary()
        self.library_classes: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self.definitions = Definitions()
        self.runs: WeakSet[Run] = WeakSet()
        self._in_headers: dict[tuple[str, str], Home] = {}
        self._unpickled: list[Load] = []
        self._collected_at = system.resident_size()

    def resolve(self, run: Run, may_load: bool = True) -> Resolved:
        names = linked(run.recipe, {n: load.recipe for n, load in self.named.items()}).all_cells()
        version = newest if may_load else lambda load: versions_of(load).latest
        latest = {name: version(self.named[name]) for name in names}
        recipe = linked(run.recipe, {name: load.recipe for name, load in latest.items()})
        included = {name: self.named[name] for name in recipe.all_cells()}
        run.included = tuple(load.cell.run for load in included.values() if load.cell.run)
        origins = {file: x for load in latest.values() for file, x in load.cell.origins.items()}
        first = run.state.first if run.state else None
        return Resolved(
            recipe, included, self._imported(recipe), origins=origins, first=first, run=run
        )

    def home_of(self, cell: Resolved, static: Static) -> Home:
        """The variables of the run, or of the header, that this one belongs to."""
        if static.header:
            folder = (cell.snapshot or cell).recipe.folder
            return self._in_headers.setdefault((folder, static.header), {})
        load = cell.origins.get(static.file) or cell.included.get(static.file.removesuffix(".h"))
        return (load.cell if load else cell).variables

    def _imported(self, recipe: Recipe) -> dict[str, Load]:
        if recipe.language != "cython":
            return {}
        lines = re.findall(r"(?m)^\s*(?:from\s+(\w+)|c?import\s+([\w., ]+))", recipe.source)
        words = lexical.words(" ".join(a or b for a, b in lines))
        return {
            name: load
            for name, load in self.named.items()
            if name in words and sys.modules.get(name) is load.module
        }

    def add(self, load: Load) -> None:
        vars(load.module).update(__source__=load.recipe.source, __jit_load__=load)
        loader.register(load.cell.import_name, load.module)
        self.by_token[load.cell.token] = load
        if load.process is None:  # the next task will bring the same pickle
            self._unpickled.append(load)

    def collect(self) -> None:
        """Python cannot see how much an old run holds, so growth of the process prompts it."""
        size = system.resident_size()
        if size > self._collected_at + _GROWTH and len(self.by_token) > 1:
            gc.collect()
            loader.give_back_free_memory()
            size = self._collected_at = system.resident_size()
        self._collected_at = min(self._collected_at, size)

    def give_name(self, name: str, load: Load) -> None:
        earlier = self.named.get(name)
        self.named[name] = load
        if name in sys.modules:
            free = earlier is not None and sys.modules[name] is earlier.module
        else:
            spec = importlib.util.find_spec(name)
            free = spec is None or spec.origin is None  # a mere folder is no module
        if free:
            sys.modules[name] = load.module


@contextlib.contextmanager
def importable(cells: Mapping[str, Load]) -> Iterator[None]:
    """For a cell from a pickle. What the names meant in this process itself comes back after."""
    loads = {name: getattr(sys.modules.get(name), "__jit_load__", None) for name in cells}
    own = {
        name: sys.modules[name]
        for name, load in loads.items()
        if name in sys.modules and (load is None or load.process)
    }
    sys.modules.update({name: load.module for name, load in cells.items()})
    try:
        yield
    finally:
        sys.modules.update(own)


current = Session()
