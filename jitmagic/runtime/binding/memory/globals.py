"""The globals of a loaded binary, as a holder of pointers and as something to release."""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ....interface import POINTING, UNKNOWN, Region
from ... import binding
from ...system import HOST
from . import cycles
from .images import Image
from .things import new_place, place_type

_forever: list[Any] = []


def place_of(library: ctypes.CDLL, regions: Sequence[Region] | None) -> Any:
    """With no `regions`, any of its data may point anywhere. It lives as long as the process."""
    _forever.append(place := _place(library, regions, None))
    return place


def releasing_place_of(library: ctypes.CDLL, regions: Sequence[Region] | None, native: Any) -> Any:
    """Its globals are destroyed when nothing refers to it. `native` is the binary's Library."""
    if not HOST.is_elf:
        return place_of(library, regions)
    place = _place(library, regions, _releasing_type())
    place.library, place.native = library, native
    cycles.watch()
    return place


def keep_forever(value: Any) -> None:
    _forever.append(value)


def release(library: ctypes.CDLL, native: Any = None) -> None:
    image = Image(library)
    for function in image.take_finalizers():
        if native is None:
            ctypes.PYFUNCTYPE(None)(function)()
        else:
            binding.native.finalize(ctypes.addressof(native), function)
    image.give_back_zeroed_data()


def _place(library: ctypes.CDLL, regions: Sequence[Region] | None, type_: Any) -> Any:
    if not HOST.is_elf:
        return new_place(library._handle, 0, [UNKNOWN] * (regions != ()))
    image = Image(library)
    if regions is None:
        regions = [UNKNOWN.at(*((offset, size, POINTING) for offset, size in image.data()))]
    # What a global points to is as good as its own.
    owning = (replace(region, owns=UNKNOWN.owns) for region in regions)
    return new_place(image.base, image.size, owning, type_)


@functools.cache
def _releasing_type() -> Any:
    class Globals(place_type()):  # type: ignore[misc]
        def __del__(self) -> None:
            self._jit_given = True  # so that the cell's objects go first
            cycles.postpone(self)

        def _jit_destroy(self) -> None:
            release(self.library, self.native)
            # Their destructors may need the globals.
            _forever.extend(t for t in self._jit_keep or () if _would_run_code(t))
            super()._jit_destroy()

    return Globals


def _would_run_code(thing: Any) -> bool:
    declared = getattr(thing, "_jit_class", None)
    return bool(declared and declared.destructs and thing._jit_value)
