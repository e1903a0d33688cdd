"""Applies a function of numbers to arrays, as a NumPy ufunc."""

import copyreg
import ctypes
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

lazy import numpy as np

from ...interface import Binding, Type
from .. import binding
from . import columns

# Given a function's C++ name, and the dtypes of the arrays, its parameters and its result.
MakeLoop = Callable[[str, tuple[str, ...], tuple[str, ...], str], Any]


@dataclass(frozen=True)
class Signature:
    dtypes: tuple[str, ...]  # of the arrays, with the result's last
    make: Callable[[], Any]  # gives the compiled loop, or else the function for one element
    overload: int | None = None  # of the latter
    narrows: bool = False  # it gives way to one that takes these dtypes as they are


class _Loop(ctypes.Structure):
    """See native/ufuncs.h."""

    _fields_ = (
        *((name, ctypes.py_object) for name in ("make", "function", "name")),
        *((name, ctypes.c_ssize_t) for name in ("overload", "count")),
    )


def is_array(value: Any) -> bool:
    is_sized = getattr(value, "ndim", 0) or columns.is_column(value)
    return bool(is_sized and (hasattr(value, "__array_ufunc__") or hasattr(value, "__array__")))


def is_number(type_: Type) -> bool:
    return type_.value.is_element and not type_.writes


def takes_numbers(bound: Binding) -> bool:
    numbers = (is_number(parameter.type) for parameter in bound.parameters)
    return (
        bound.kind == "function"
        and bool(bound.parameters)
        and bound.result.is_element
        and all(numbers)
    )


def applies(overloads: Iterable[Binding]) -> bool:
    """An overload that takes a whole array is what a call with one means."""
    listed = list(overloads)
    is_whole = (p.type.value.parts for bound in listed for p in bound.parameters)
    return any(map(takes_numbers, listed)) and not any(is_whole)


def signatures(function: Any, count: int, make_loop: MakeLoop | None) -> Iterator[Signature]:
    details = function._jit_details
    for bound, place in zip(details.overloads, details.places, strict=True):
        if takes_numbers(bound) and len(bound.parameters) - len(bound.thunks) < count <= len(
            bound.parameters
        ):
            dtypes = tuple(parameter.type.value.dtype for parameter in bound.parameters[:count])
            spelled = tuple(parameter.type.value.cpp for parameter in bound.parameters[:count])
            if make_loop and bound.cpp:
                yield from compiled(
                    functools.partial(make_loop, bound.cpp), dtypes, spelled, bound.result.dtype
                )
            else:
                yield Signature((*dtypes, bound.result.dtype), lambda: function, place)


def compiled(
    make: Callable[..., Any], dtypes: tuple[str, ...], spelled: tuple[str, ...], result: str
) -> Iterator[Signature]:
    """NumPy's integers have 64 bits. They serve a narrower parameter too, if their values fit."""
    wide = tuple("i8" if dtype[0] in "iu" else dtype for dtype in dtypes)
    for given in dict.fromkeys([dtypes, wide]):
        # reduce() gives a result back as the first argument.
        made = given[0] if result == dtypes[0] != "u8" else result
        yield Signature(
            (*given, made),
            functools.partial(make, given, spelled, made),
            narrows=given is not dtypes,
        )


def new_ufunc(name: str, doc: str, found: Iterable[Signature], reduce: Callable[[], Any]) -> Any:
    by_inputs = {s.dtypes[:-1]: s for s in sorted(found, key=lambda s: not s.narrows)}
    # NumPy takes the first to which the arrays can be cast.
    ordered = sorted(by_inputs.values(), key=lambda s: [np.dtype(dtype).num for dtype in s.dtypes])
    if not ordered:
        raise TypeError(f"{name} is no function of that many numbers that returns a number")
    count, loops = len(ordered[0].dtypes) - 1, (_Loop * len(ordered))()
    for loop, signature in zip(loops, ordered, strict=True):
        loop.make, loop.name = functools.partial(_prepare, loop, signature), name
        if signature.overload is not None:
            loop.overload, loop.count = signature.overload, count
    pointers = ctypes.c_void_p * len(ordered)
    numbers = bytes(np.dtype(dtype).num for signature in ordered for dtype in signature.dtypes)
    tables: tuple[Any, ...] = (
        pointers(),
        pointers(*map(ctypes.addressof, loops)),
        ctypes.create_string_buffer(numbers),
    )
    # pandas would take a ufunc that is called `add` for NumPy's.
    own = name.rpartition(".")[2]
    texts = (own + " (C++)" * (hasattr(np, own) or hasattr(operator, own))).encode(), doc.encode()
    keep = loops, tables, texts
    made = binding.native.new_ufunc(
        *map(ctypes.addressof, tables), len(ordered), count, *texts, keep
    )
    made._jit_reduce = reduce
    _enable_pickles()
    return made


def _prepare(loop: _Loop, signature: Signature) -> None:
    loop.function = signature.make()


def apply(ufunc: Any, values: Sequence[Any]) -> Any:
    for value in values:
        if columns.is_column(value) and columns.drops_missing(value):
            columns.refuse_missing(value, columns.missing_in(value))
    if any(getattr(value, "chunks", None) and hasattr(value, "dtype") for value in values):
        # Dask would learn the result's dtype by calling the function with zeros.
        given = (type(v) if type(v) in (int, float, complex) else np.result_type(v) for v in values)
        return ufunc(*values, dtype=ufunc.resolve_dtypes((*given, None))[-1])
    if masks := [v.mask for v in values if isinstance(v, np.ndarray) and hasattr(v, "mask")]:
        return ufunc(*values, where=~functools.reduce(np.logical_or, masks), out=None)
    return ufunc(*values)


def ufunc_of(function: Any, count: int | None = None) -> Any:
    if hasattr(function, "as_ufunc"):  # a template
        return function.as_ufunc(count)
    if not isinstance(function, binding.native.Function):
        raise TypeError(f"ufunc needs a function from a C++ cell, not {function!r}")
    function._jit_catch_up()
    details = function._jit_details
    count = count or max(
        (len(o.parameters) for o in filter(takes_numbers, details.overloads)), default=0
    )
    if count not in details.ufuncs:
        found = signatures(function, count, details.make_loop)
        details.ufuncs[count] = new_ufunc(
            details.path, details.doc(), found, lambda: (ufunc_of, (function, count))
        )
    return details.ufuncs[count]


@functools.cache
def _enable_pickles() -> None:
    """NumPy pickles a ufunc by its name, under which a worker would find nothing."""
    usual = copyreg.dispatch_table[np.ufunc]
    copyreg.pickle(np.ufunc, lambda made: getattr(made, "_jit_reduce", lambda: usual(made))())
