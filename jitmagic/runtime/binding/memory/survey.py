"""Looks at what each of a set of holders points to. It changes nothing."""

import array
import functools
import operator
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ....interface import FLAT, Region, may_point_into
from ... import binding
from ...system import HOST
from .things import Buffer, is_borrowed, memory_of, packed

_NODE_COST = 100  # in words, as the budget is
_MARGIN = 8


class TooLargeError(Exception):
    """The budget ran out."""


class Trace(NamedTuple):
    budget: int
    blocks: list[int]
    ranges: list[int]
    owners: list[Any]  # instances that own a block that was reached
    pythons: list[tuple[int, int, Any]]  # each PythonOwner, the word that has it, and its object


def trace(address: int, region: Region, budget: int, bounds: bytes = b"") -> Trace:
    return Trace(*binding.native.trace(address, packed(region.spans), bounds, budget))


@functools.cache
def _flattened(region: Region) -> Region:
    return region.at(*((offset, size, FLAT) for offset, size, _ in region.spans))


@dataclass
class Finding:
    holder: Any
    needs: dict[int, Any]  # by their ids
    has_callables: bool = False


class Survey:
    """Its nodes are the given things, and all that those keep or belong to."""

    def __init__(self, things: Iterable[Any], budget: int) -> None:
        self.budget = budget
        self.instances: list[Any] = []
        self.buffers: list[Buffer] = []
        self.owned_blocks: set[int] = set()  # which a holder owns, and looks after
        self._claims: dict[int, list[tuple[Any, Region]]] = defaultdict(list)
        self._ranged: list[list[Any]] = []
        self._gather(list(things))
        valued = (node for node in self.instances if node._jit_value)
        holders = [n for n in valued if any(r.points for r in memory_of(n).regions)]
        self._claim(holders)
        self._arrange()
        self.findings = [self._look_at(holder) for holder in holders]

    def _gather(self, pending: list[Any]) -> None:
        seen = set()
        while pending:
            if id(node := pending.pop()) in seen:
                continue
            seen.add(id(node))
            if type(node) is tuple:
                self._spend(len(node) * _NODE_COST)
                pending += node
            elif type(node) is Buffer:
                self.buffers.append(node)
            elif isinstance(node, binding.native.Instance):
                self.instances.append(node)
                pending += node._jit_keep, node._jit_owners

    def _spend(self, words: int) -> None:
        self.budget -= words
        if self.budget < 0:
            raise TooLargeError

    def _trace(self, address: int, region: Region, bounds: bytes = b"") -> Trace:
        found = trace(address, region, self.budget, bounds)
        self._spend(self.budget - found.budget)
        return found

    def _claim(self, holders: list[Any]) -> None:
        """Notes the blocks that each node owns. A pointer into one of them needs that node."""
        aims = frozenset().union(*{r.aims for node in holders for r in memory_of(node).regions})
        owners = [(b, b.start, [b.region]) for b in self.buffers if b.region]
        for node in self.instances:
            is_alone = len(holders) == 1 and holders[0] is node
            if node._jit_owner and node._jit_value and not is_alone:
                owners.append((node, node._jit_value, list(memory_of(node).regions)))
        for node, address, regions in owners:
            for region in regions:
                if region and may_point_into(aims, region.owns):
                    found = self._trace(address, region)
                    for block in found.blocks:
                        self._claims[block].append((node, region))
                    for _, _, held in found.pythons:  # the data of a jit::array
                        start, size, _ = binding.native.extent(held)
                        self.buffers += [Buffer(held, start, size)] if start else []

    def _arrange(self) -> None:
        """Sorts what is known by its range alone. One of those that overlap serves for all."""
        ranges = [(b.start, b.end, b) for b in self.buffers]
        for node in self.instances:
            if not (node._jit_owns_block or is_borrowed(node)) and (start := node._jit_value):
                ranges.append((start, start + max(node._jit_kind.size, 1), node))
        ranges.sort(key=operator.itemgetter(0))
        bounds, reached = array.array("Q"), 0
        for start, end, node in ranges:
            # A pointer may be just past the end, or an element before the start.
            if not bounds or start - _MARGIN >= bounds[-1]:
                bounds.extend((start - _MARGIN, 0))
                self._ranged.append([])
            if start >= reached:
                self._ranged[-1].append(node)
            reached = max(reached, end)
            bounds[-1] = reached + 1
        self._bounds = bounds.tobytes()

    def _watches(self, holder: Any, region: Region) -> list[Any]:
        """What it points at is not freed under it, even if C++ gives that up."""
        found = self._trace(holder._jit_value, _flattened(region))
        blocks = set(found.blocks) - {owner._jit_block for owner in found.owners}
        return list(map(binding.native.refer, blocks))

    def _look_at(self, holder: Any) -> Finding:
        finding, needs = Finding(holder, {}), []
        for region in memory_of(holder).regions:
            if not region.points:
                continue
            if not region.spans or (not HOST.wraps and any(deep for _, _, deep in region.spans)):
                needs += [*self.buffers, *(node for node in self.instances if node._jit_owner)]
                continue
            found = self._trace(holder._jit_value, region, self._bounds)
            needs += found.owners
            finding.has_callables |= any(callable(held) for _, _, held in found.pythons)
            if region.owns and not is_borrowed(holder):
                self.owned_blocks.update(set(found.blocks) - {holder._jit_block})
            if not region.aims:
                continue
            if not region.owns and found.blocks and not is_borrowed(holder):
                needs += self._watches(holder, region)
            # What it shares, it keeps alive by itself.
            ranged = (node for number in set(found.ranges) for node in self._ranged[number])
            needs += (n for n in ranged if not (region.shares and getattr(n, "_jit_shared", False)))
            for block in self._claims.keys() & found.blocks:
                needs += (
                    node
                    for node, claim in self._claims[block]
                    if may_point_into(region.aims, claim.owns)
                    and not (region.shares and claim.shares)
                )
        finding.needs = {id(node): node for node in needs if node is not holder}
        return finding
