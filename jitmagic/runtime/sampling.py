"""Samples a piece of work, and charges each sample to the innermost line that a user wrote."""

import contextlib
import struct
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..errors import JitError
from ..recipe import Recipe
from . import binding, lines

_SAMPLE = struct.Struct("16P")  # see native/sampling.h


@dataclass
class CellTime:
    recipe: Recipe
    by_line: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def seconds(self) -> float:
        return sum(self.by_line.values())


@dataclass
class Profile:
    """Times are summed over threads, apart from `elapsed`."""

    elapsed: float = 0
    count: int = 0
    cells: list[CellTime] = field(default_factory=list)  # the slowest first
    unplaced: float = 0  # in compiled code that belongs to no cell's line
    outside: float = 0  # in Python, and what it called

    @property
    def seconds(self) -> float:
        return sum(cell.seconds for cell in self.cells) + self.unplaced + self.outside


@contextlib.contextmanager
def sampled() -> Iterator[Profile]:
    """The profile is filled in when the block ends, in whatever way."""
    if binding.native is None:
        raise JitError("there is nothing to profile: no C++ or Cython cell has been run yet")
    if not hasattr(binding.native, "start_sampling"):
        raise JitError("the profiler needs Linux")
    if not binding.native.start_sampling():
        raise JitError("another profile is being taken")
    profile, started = Profile(), time.perf_counter()
    try:
        yield profile
    finally:
        profile.elapsed = time.perf_counter() - started
        _charge(profile, binding.native.stop_sampling())


def _charge(profile: Profile, samples: bytes) -> None:
    traces = Counter[tuple[int, ...]]()
    for nanoseconds, *trace in _SAMPLE.iter_unpack(samples):
        traces[tuple(filter(None, trace))] += nanoseconds
    places = lines.in_cells({address for trace in traces for address in trace})
    cells: dict[str, CellTime] = {}
    for addresses, nanoseconds in traces.items():
        if place := next((places[at] for at in addresses if at in places), None):
            recipe, line = place
            cell = cells.setdefault(recipe.numbered_source, CellTime(recipe))
            cell.by_line[line] += nanoseconds / 1e9
        elif addresses:
            profile.unplaced += nanoseconds / 1e9
        else:
            profile.outside += nanoseconds / 1e9
    profile.count = len(samples) // _SAMPLE.size
    profile.cells = sorted(cells.values(), key=lambda cell: -cell.seconds)
