"""Has each holder keep just what it points to.

After a call that changed a pointer, its parties are noted and then surveyed. Until that is done,
all that they were given or had kept stays alive. A survey of a large structure waits until enough
calls have passed to pay for it, or until a full garbage collection.
"""

import os
import sys
import threading
import weakref
from collections.abc import Iterable
from typing import Any

from ... import binding
from .survey import Finding, Survey, TooLargeError
from .things import Buffer, is_borrowed, kept_buffers, memory_of

_WORDS_FOR_A_CALL = 1500
_WORDS_IN_RESERVE = 100_000

# Holders that have a Python callable, and those of them that got it lately. cycles.py reads them.
callers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
new_callers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class _Ledger:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_busy = False
        self.holders: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.things: dict[int, Any] = {}
        self.in_use: dict[int, Any] = {}  # a call in progress may have these on its stack
        self.strays: dict[int, Any] = {}  # holders that belong to no Python object, by address
        self.strays_checked = 0
        self.credit, self.price = _WORDS_IN_RESERVE, 0

    def note(self, holders: Iterable[Any], things: Iterable[Any]) -> None:
        self.credit += _WORDS_FOR_A_CALL
        for thing in things:
            self.things[id(thing)] = thing
            self.credit += (thing.end - thing.start) // 8 if type(thing) is Buffer else 0
        for holder in holders:
            holder._jit_pending = True
            self.holders[id(holder)] = holder
            for held in holder._jit_keep, holder._jit_owners, self.strays.get(holder._jit_value):
                self.things[id(held)] = held

    def settle(self, own_calls: int, at_any_price: bool) -> object:
        """Returns what is no longer needed, for the caller to drop once it has no lock."""
        if self.is_busy or not (at_any_price or self.credit >= self.price):
            return None
        holders, things = list(self.holders.values()), dict(self.things)
        nodes = [*holders, *things.values(), *self.in_use.values()]
        if any(h._jit_shared or (is_borrowed(h) and not h._jit_owners) for h in holders):
            nodes.append(tuple(kept_buffers.values()))  # there is no telling who keeps theirs
        nodes += self.strays.values() if at_any_price else ()
        self.is_busy = True
        try:
            survey = Survey(nodes, sys.maxsize if at_any_price else self.credit)
            dropped = self._apply(survey)
        except TooLargeError:
            self.credit, self.price = 0, max(2 * self.credit, _WORDS_IN_RESERVE)
            return None
        finally:
            self.is_busy = False
        self.credit, self.price = min(survey.budget, _WORDS_IN_RESERVE), 0
        for holder in holders:
            holder._jit_pending = False
            self.holders.pop(id(holder), None)
        self.things = {key: thing for key, thing in self.things.items() if key not in things}
        if binding.native.count_calls() > own_calls:
            self.in_use |= {id(thing): thing for thing in dropped}
            return things
        in_use, self.in_use = self.in_use, {}
        return things, dropped, in_use, survey

    def _apply(self, survey: Survey) -> list[Any]:
        """Returns what was kept before, and is no longer."""
        dropped = []
        for node in survey.instances:
            is_stray = self.strays.get(node._jit_value) is node
            if node._jit_keep and (not node._jit_value or (is_borrowed(node) and not is_stray)):
                dropped += node._jit_keep
                node._jit_keep = None
        for finding in survey.findings:
            holder = finding.holder
            if is_borrowed(holder) and (holder := self._stray(finding, survey, dropped)) is None:
                continue
            spared = _unkept.get(id(finding.holder), ())
            needs = {key: thing for key, thing in finding.needs.items() if key not in spared}
            dropped += (thing for thing in holder._jit_keep or () if id(thing) not in needs)
            # Even an empty tuple has later calls looked at.
            holder._jit_keep = tuple(needs.values()) if needs or finding.has_callables else None
            for thing in needs.values():
                if type(thing) is Buffer:
                    kept_buffers[thing.start] = thing
                else:
                    thing._jit_kept = True
            if finding.has_callables and id(holder) not in callers:
                callers[id(holder)] = new_callers[id(holder)] = holder
        if len(self.strays) > 2 * self.strays_checked or survey.budget > sys.maxsize // 2:
            dropped += (stray for stray in self.strays.values() if not stray._jit_value)
            self.strays = {at: stray for at, stray in self.strays.items() if stray._jit_value}
            self.strays_checked = len(self.strays) // 16 * 16
        return dropped

    def _stray(self, finding: Finding, survey: Survey, dropped: list[Any]) -> Any:
        """An object that C++ holds keeps nothing itself, unless no holder is seen to own it."""
        holder, address = finding.holder, finding.holder._jit_value
        owners = [owner for owner in holder._jit_owners or () if type(owner) is not Buffer]
        is_inside = any(
            0 <= address - o._jit_value < o._jit_kind.size
            for o in owners
            if hasattr(o, "_jit_kind")
        )
        if is_inside or holder._jit_block in survey.owned_blocks or not finding.needs:
            dropped.append(self.strays.pop(address, None))
            return None
        return self.adopt_stray(holder)

    def adopt_stray(self, holder: Any) -> Any:
        address = holder._jit_value
        stray = self.strays.get(address)
        if stray is None or not stray._jit_value or stray._jit_kind.size < holder._jit_kind.size:
            earlier, stray = stray, holder._jit_twin()
            stray._jit_keep = earlier._jit_keep if earlier is not None else None
            self.strays[address] = stray
        return stray


_ledger = _Ledger()
os.register_at_fork(after_in_child=_ledger.lock._at_fork_reinit)  # type: ignore[attr-defined]

# By the id of a holder, the objects that it points to and does not keep, by theirs.
_unkept: dict[int, weakref.WeakValueDictionary[int, Any]] = {}


def after_call(holders: Iterable[Any], things: Iterable[Any]) -> None:
    with _ledger.lock:
        _ledger.note(holders, things)
        unneeded = _ledger.settle(1, at_any_price=False)
    del unneeded


def after_callback(holder: Any, things: Iterable[Any]) -> None:
    """For a new holder that a callback has kept. It may point to what any holder keeps."""
    with _ledger.lock:
        _ledger.note([holder], [*things, tuple(kept_buffers.values())])
        unneeded = _ledger.settle(0, at_any_price=False)
    del unneeded


def settle_all() -> None:
    if _ledger.lock.acquire(blocking=False):
        try:
            is_due = _ledger.things or _ledger.holders or _ledger.strays or _ledger.in_use
            unneeded = _ledger.settle(0, at_any_price=True) if is_due else None
        finally:
            _ledger.lock.release()
        del unneeded


def keep_during_calls(things: Iterable[Any]) -> None:
    with _ledger.lock:
        _ledger.in_use |= {id(thing): thing for thing in things}


def waiting_buffers() -> list[Buffer]:
    with _ledger.lock:
        things = *_ledger.things.values(), *_ledger.in_use.values()
    return [thing for thing in things if type(thing) is Buffer]


def let_go(holder: Any) -> None:
    """For a dying holder that is yet to be surveyed, or whose value C++ may still share."""
    with _ledger.lock:
        heirs = [_ledger.adopt_stray(holder)] if holder._jit_shared else []
        _ledger.note(heirs, [holder._jit_keep])
    holder._jit_destroy()
    holder._jit_keep = None
    with _ledger.lock:
        unneeded = _ledger.settle(0, at_any_price=False)
    del unneeded


def trust_to_leave(made: Any, holders: Iterable[Any]) -> None:
    """An object with a destructor may have told these of itself. Its destructor is to undo that,
    and would never run if they kept it."""
    for holder in holders:
        if holder is not made and any(region.points for region in memory_of(holder).regions):
            if id(holder) not in _unkept:
                _unkept[id(holder)] = weakref.WeakValueDictionary()
                weakref.finalize(holder, _unkept.pop, id(holder), None).atexit = False
            _unkept[id(holder)][id(made)] = made
            made._jit_trusted = True


def entrust(given: Any, holders: Iterable[Any]) -> None:
    """What Python passes on purpose is kept like anything else."""
    for holder in holders if _unkept else ():
        if id(holder) in _unkept:
            _unkept[id(holder)].pop(id(given), None)
