"""Helps the garbage collector with cycles that pass through C++."""

import ctypes
import gc
import sys
from collections import defaultdict
from typing import Any

from ... import binding
from . import keeping
from .survey import trace
from .things import memory_of

_OLDEST = 2
_YOUNG_BUDGET = 10_000
_increment = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))

_postponed: list[Any] = []


class _Loan:
    """The collector cannot see a std::function's reference to a callable. During a collection,
    this holds that reference in its place, and the holders of the std::function hold this."""

    def __init__(self, use: Any, *borrowed: Any) -> None:
        self._use, self._borrowed = use, borrowed

    def __del__(self) -> None:
        for value in self._borrowed:
            _increment(value)
        del self._use


def watch() -> None:
    if _on_collection not in gc.callbacks:
        gc.callbacks.append(_on_collection)


def postpone(instance: Any) -> None:
    """It is destroyed when the collection ends, after those that point to it."""
    _postponed.append(instance)


def _on_collection(phase: str, info: dict[str, int]) -> None:
    is_full = info["generation"] == _OLDEST
    if phase == "start" and is_full:
        keeping.settle_all()
    callers = keeping.callers if is_full else keeping.new_callers
    if phase == "start" and callers:
        _lend_callables(list(callers.values()), sys.maxsize if is_full else _YOUNG_BUDGET)
    elif phase == "stop" and (callers or _postponed):
        for holder in (*callers.values(), *_postponed):
            holder._jit_extra = None
        if info["generation"]:
            keeping.new_callers.clear()
        for instance in _keepers_first():
            instance._jit_destroy()
            instance._jit_keep = instance._jit_owners = None


def _lend_callables(holders: list[Any], budget: int) -> None:
    words: dict[int, set[int]] = defaultdict(set)
    users: dict[int, list[Any]] = defaultdict(list)
    for holder in holders:
        regions = memory_of(holder).regions if holder._jit_value and not holder._jit_shared else ()
        for region in regions:
            found = trace(holder._jit_value, region, budget) if region.calls else None
            for owner, word, _ in found.pythons if found else ():
                words[owner].add(word)
                users[owner].append(holder)
    for owner, places in words.items():
        if borrowed := binding.native.borrow_owner(owner, len(places)):
            loan = _Loan(*borrowed)
            for holder in users[owner]:
                holder._jit_extra = loan, holder._jit_extra


def _keepers_first() -> list[Any]:
    """Among those that point to each other, one that was never given away goes first."""
    waiting = {id(instance): instance for instance in _postponed}
    _postponed.clear()
    roots = sorted(waiting.values(), key=lambda instance: instance._jit_given)
    finished: list[Any] = []
    for root in roots:
        path = (
            [(root, iter(root._jit_keep or ()))] if waiting.pop(id(root), None) is not None else []
        )
        while path:
            following = next((kept for kept in path[-1][1] if id(kept) in waiting), None)
            if following is None:
                finished.append(path.pop()[0])
            else:
                path.append((waiting.pop(id(following)), iter(following._jit_keep or ())))
    return finished[::-1]
