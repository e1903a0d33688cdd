"""References into what C++ holds: who keeps them valid, and what becomes of them after that."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

lazy import numpy as np

from ....interface import may_point_into
from ... import binding
from . import images, keeping
from .survey import trace
from .things import Buffer, instance_behind, is_borrowed, kept_buffers, leaves, lent, memory_of

_BUDGET = 10_000
_FUNCTION_SIZE = 32


def find_owners(borrowed: Any, aims: frozenset[str], parties: Callable[[], Sequence[Any]]) -> None:
    """`parties` gives all that the call which returned it could reach."""
    owners, block = borrowed._jit_owners or (), borrowed._jit_block
    if (
        block
        and owners
        and getattr(owners[0], "_jit_owns_block", 0)
        and owners[0]._jit_block == block
    ):
        return
    address, things = borrowed._jit_value, parties()
    buffers = [thing for thing in things if type(thing) is Buffer]
    instances = [o for t in things if type(t) is not Buffer for o in _holders_of(t, aims)]
    if not is_borrowed(borrowed):  # Python made it, and gave it to one that may free it
        found = [*owners, *filter(may_free, instances)]
    elif owners:  # it is older than this call's buffers
        found = [*owners, *instances]
    elif around := [buffer for buffer in buffers if buffer.start <= address < buffer.end]:
        found = around[:1]
    else:
        others = [b for b in buffers if b.region] if block else _buffer_at(address, instances)
        found = [*instances, *others]
    borrowed._jit_owners = tuple({id(o): o for o in found if o is not borrowed}.values())


def may_free(thing: Any) -> bool:
    declared: Any = getattr(thing, "_jit_class", None)
    regions = declared.memory.regions if declared else ()
    return any(region.adopts or (region.aims and declared.destructs) for region in regions)


def _holders_of(instance: Any, aims: frozenset[str]) -> Sequence[Any]:
    if is_borrowed(instance):
        return instance._jit_owners or ()
    contents = memory_of(instance).contents
    return [instance] if not contents or may_point_into(aims, contents) else []


def _buffer_at(address: int, instances: Iterable[Any]) -> list[Buffer]:
    """Python's own memory, which C++ had stored."""
    if images.is_static(address):
        return []
    if buffer := kept_buffers.get(address):
        return [buffer]
    known = (*_arrays_in(instances), *keeping.waiting_buffers(), *kept_buffers.values())
    return [buffer for buffer in known if buffer.start <= address < buffer.end][:1]


def _arrays_in(instances: Iterable[Any]) -> Iterator[Buffer]:
    for instance in instances:
        is_valued = type(instance) is not Buffer and instance._jit_value
        for region in memory_of(instance).regions if is_valued else ():
            for _, _, held in trace(instance._jit_value, region, _BUDGET).pythons:
                yield Buffer(held, *binding.native.extent(held))


def references_within(start: int, size: int, contents: frozenset[str]) -> list[Any]:
    """To a value and its parts. What has that value as its only field is not one of them."""
    found = []
    for instance in binding.native.instances_within(start, size):
        if type(instance) is binding.native.Instance:
            array = instance._jit_extra and instance._jit_extra()
            is_part = array is not None and instance._jit_value + array.nbytes <= start + size
        else:
            type_ = getattr(instance, "_jit_type", None)
            is_part = type_ is not None and type_.key in contents and is_borrowed(instance)
        found += [instance] if is_part else []
    return found


def give_spares(references: Iterable[Any], start: int, copy: Any, at_once: bool) -> None:
    """They move to the copy of what is at `start`, now or when that is gone. With none they end."""
    base = 0 if copy is None else binding.native.extent(copy)[0] or copy._jit_value
    for instance in references:
        address = instance._jit_value
        if base:
            owners: list[Any] = [
                copy if hasattr(copy, "_jit_value") else Buffer(copy, base, copy.nbytes)
            ]
            if instance._jit_extra:  # an array's slices stay where they are
                owners.append(binding.native.refer(address))
                owners[-1]._jit_owners = instance._jit_owners
            instance._jit_spare = base + address - start, *owners
        if at_once:
            instance._jit_retire()


def duplicate(instance: Any) -> Any:
    """None if C++ cannot copy it."""
    methods = vars(instance._jit_kind.type)
    copy = (
        None if instance._jit_vague else methods.get("_jit_copy") or methods.get("_jit_duplicate")
    )
    return copy(instance) if copy else None


def end_loans(loans: list[Any]) -> None:
    """After a callback: its writes go to C++, and what it kept stops depending on C++."""
    for loan in loans:
        if type(loan) is tuple and len(loan) == 3:
            _write_changes(*loan)
        elif type(loan) is tuple:
            copy, address = loan
            ctypes.memmove(address, copy._jit_value, copy._jit_kind.size)
        elif isinstance(loan, ctypes._Pointer):  # with no length, there is nothing to copy
            ctypes.memset(ctypes.addressof(loan), 0, ctypes.sizeof(loan))
        elif (holder := instance_behind(loan)) is not None and not is_borrowed(holder):
            _leave_the_stack(holder)
        elif isinstance(loan, binding.native.Instance) and (start := loan._jit_value):
            is_passing = not (loan._jit_block or images.is_static(start))
            if is_passing or loan._jit_plain:
                parts = references_within(start, loan._jit_kind.size, loan._jit_memory.contents)
                give_spares(parts or [loan], start, duplicate(loan), at_once=is_passing)


def _leave_the_stack(holder: Any) -> None:
    """Its pointers to the caller's numbers and text go to a copy. Any others there become null."""
    low, high = binding.native.stack_of_call()
    words = []
    for region in memory_of(holder).regions if holder._jit_value else ():
        for offset, size, _ in region.spans if region.aims else ():
            for at in range(offset, offset + (size or _FUNCTION_SIZE), 8):
                word = ctypes.c_size_t.from_address(holder._jit_value + at)
                if low <= word.value < high and region.aims == {"scalar"}:
                    words.append(word)
                elif low <= word.value < high:
                    word.value = 0
    copies = []
    if words:
        start = min(word.value for word in words) // 16 * 16
        copies = lent(
            [
                (ctypes.c_char * (high - start)).from_buffer_copy(
                    ctypes.string_at(start, high - start)
                )
            ],
            (),
        )
        for word in words:
            word.value += copies[0].start - start
    keeping.after_callback(holder, copies)


def _write_changes(copy: Any, original: Any, before: Any) -> None:
    bits = f"u{size}" if (size := before.itemsize) <= 8 else f"V{size}"
    if copy.shape == before.shape:
        np.copyto(original.view(bits), copy.view(bits), where=copy.view(bits) != before.view(bits))


def lend_answer(answer: Any, temporaries: list[Any] | None) -> None:
    things = lent([answer], temporaries or ())
    is_needless = things and things[0] is answer and not (answer._jit_keep or answer._jit_pending)
    keeping.keep_during_calls(() if is_needless else things)


def borrowed_in(result: Any) -> Iterator[tuple[Any, Any]]:
    """Each part of a result that C++ may own, with its instance."""
    for value in leaves([result]):
        instance = instance_behind(value)
        if instance is not None and (is_borrowed(instance) or instance._jit_given):
            yield value, instance
