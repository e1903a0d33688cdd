"""A loaded binary, with the address in each slot of its glue."""

import ctypes
from collections.abc import Sequence
from typing import Any

from ...interface import Plan
from .descriptions import Library
from .memory import globals


class UnusableError(Exception):
    """Something that a binding needs is not in the binary. The message says why."""


def library_of(loaded: ctypes.CDLL, types: Any, releases_gil: bool) -> Library:
    """Only a bound cell has functions that catch C++'s exceptions."""
    pair = ctypes.c_void_p * 2
    catchers = pair.in_dll(loaded, "jit_catchers") if hasattr(loaded, "jit_catchers") else pair()
    return Library(*catchers, {}, {}, types, releases_gil)


class Binary:
    """`outside` has the other places in which its code can store pointers. With any of those, or
    with None, what is outside may point into it, and so it is never released. `shared` has the
    globals of other binaries whose variables it uses."""

    def __init__(
        self,
        plan: Plan,
        loaded: ctypes.CDLL,
        nogil: bool,
        threads: bool,
        outside: Sequence[Any] | None = None,
        shared: Sequence[Any] = (),
    ) -> None:
        self.plan = plan
        self.addresses: dict[int | None, int] = {None: 0}
        for symbol, slots in plan.tables.items():
            table = (ctypes.c_size_t * len(slots)).in_dll(loaded, symbol)
            self.addresses.update(zip(slots, table[:], strict=True))
        self.library = library_of(loaded, self, nogil or threads)
        self._kept: list[Any] = []
        self.classes_met: set[type] = set()  # those that `library.kinds` points to
        if outside is None or outside:
            own = globals.place_of(loaded, plan.data)
        else:
            own = globals.releasing_place_of(loaded, plan.data, self.library)
        self.places = own, *(outside or ()), *shared
        self.shares_variables = bool(shared)
        self.start, self.size = own._jit_value, own._jit_kind.size
        self.library.has_variables = bool(plan.interface.statics or outside)

    def required(self, slot: int | None) -> int:
        if slot is not None and slot in self.plan.failures:
            raise UnusableError(self.plan.failures[slot])
        return self.addresses[slot]

    def pin(self, value: Any) -> int:
        """The address of a ctypes value, which native code may use for as long as this lives."""
        self._kept.append(value)
        return ctypes.addressof(value)

    def pin_all(self, addresses: list[int]) -> int:
        return self.pin((ctypes.c_ssize_t * len(addresses))(*addresses))
