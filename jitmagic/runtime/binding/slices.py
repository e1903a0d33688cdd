"""Calls a function with arrays that it cannot take as they lie, and copies its writes back."""

import contextlib
import ctypes
import weakref
from collections.abc import Callable, Mapping
from typing import Any

lazy import numpy as np

from ...interface import Binding, Type
from .. import binding
from . import arrays, columns, records
from .memory import keeping
from .memory.things import Buffer, kept_buffers, lent

_REMEDY = "Take a jit::view, which is never copied."


def as_array(value: Any, dtype: Any, *layout: Any) -> Any:
    """Leaves to `adapted_call` a slice that C++ could change while it reads the copy."""
    array = arrays.as_array(value, dtype, *layout)
    view = _view(value) if array.flags.owndata and array is not value else None
    if view is not None and view.dtype == dtype and _is_kept(view):
        with arrays.remembering_refusal(value):
            raise TypeError(f"it must be copied, and C++ keeps the original. {_REMEDY}")
    return array


def adapted_call(
    function: Any,
    overload: Binding,
    classes: Mapping[str, Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Callable[[], Any] | None:
    """None if no argument needs it."""
    types = {parameter.name: parameter.type.value for parameter in overload.parameters}
    given = dict(zip(types, args, strict=False)) | kwargs
    views = {name: _view(value) for name, value in given.items()}
    if len(given) != len(args) + len(kwargs) or not given.keys() <= types.keys():
        return None
    fitting = {
        n: v for n, v in views.items() if v is not None and _has_its_elements(types[n], v, classes)
    }
    copied = {n: v for n, v in fitting.items() if _needs_a_copy(types[n], v)}
    pointed = [name for name in fitting if types[name].is_object_pointer]
    if not (copied or pointed):
        return None
    title = f"{function.__qualname__}()"
    written = {name: view for name, view in copied.items() if not types[name].parts[0].const}

    def call() -> Any:
        _check_beforehand(title, overload, written, views)
        copies = {n: np.array(view, order=arrays.order_of(types[n])) for n, view in copied.items()}
        passed = given | {name: copy.view() for name, copy in copies.items()}
        before = {name: _bytes(view) for name, view in copied.items()}
        alive = {name: weakref.ref(passed[name]) for name in written}
        for name in pointed:
            passed[name] = _first_of(
                passed[name] if name in copies else fitting[name], classes[types[name].parts[0].key]
            )
        try:
            result = function(
                *list(passed.values())[: len(args)], **{name: passed[name] for name in kwargs}
            )
        finally:
            for name in (name for name, view in copied.items() if _bytes(view) != before[name]):
                raise ValueError(
                    f"{title} got a copy of '{name}', and also wrote to the original. {_REMEDY}"
                )
            for name, view in written.items():
                view[...] = copies[name]
        del passed
        result = next((given[name] for name in written if _is_all_of(result, copies[name])), result)
        if any(reference() is not None for reference in alive.values()):
            keeping.settle_all()
        for name in (name for name, reference in alive.items() if reference() is not None):
            raise ValueError(
                f"{title} kept '{name}', of which it got a copy, so later writes would be lost. "
                f"{_REMEDY}"
            )
        return result

    return call


def _view(value: Any) -> Any:
    with contextlib.suppress(Exception):
        return None if columns.is_column(value) else arrays.shared_view(value, writable=True)
    return None


def _has_its_elements(type_: Type, view: Any, classes: Mapping[str, Any]) -> bool:
    if type_.form not in ("array", "span", "pointer", "matrix view") or type_.is_strided:
        return False
    element = type_.parts[0]
    bound = classes[element.key] if element.form == "class" else None
    if not (element.is_element or (bound and bound._jit_class.dtype)):
        return False
    dtype = records.dtype_of(bound) if bound else np.dtype(element.dtype)
    if type_.form == "pointer" and bound and view.dtype.names:
        records.check_fields(view.dtype, dtype, with_offsets=True)
    has_rank = view.ndim == len(type_.extents) or (type_.form == "pointer" and view.ndim > 0)
    return bool(view.dtype == dtype and has_rank and (element.const or view.flags.writeable))


def _needs_a_copy(type_: Type, view: Any) -> bool:
    """The native code copies a const one itself, unless it is to be an object or may change."""
    if arrays.find_fault(view, view.dtype, False, arrays.order_of(type_)) is None:
        return False
    return not type_.parts[0].const or type_.is_object_pointer or _is_kept(view)


def _check_beforehand(
    title: str, overload: Binding, written: Mapping[str, Any], views: Mapping[str, Any]
) -> None:
    forms = {part.form for parameter in overload.parameters for part in parameter.type.walk()}
    for name, view in written.items():
        others = (
            n for n, v in views.items() if n != name and v is not None and np.shares_memory(v, view)
        )
        if other := next(others, None):
            problem = f"it overlaps '{other}'"
        elif _overlaps_itself(view):
            problem = "its elements overlap"
        elif _is_kept(view):
            problem = "C++ keeps the array that it is part of"
        elif overload.kind == "set":
            problem = "it would be kept"
        elif not forms.isdisjoint(("function", "callable")):
            problem = "a callback could see the difference"
        else:
            continue
        raise ValueError(
            f"{title}: '{name}' is not contiguous, and cannot be copied, since {problem}. {_REMEDY}"
        )


def _bytes(view: Any) -> bytes:
    """NumPy would leave a struct's padding undefined."""
    return bytes(view.view(f"V{view.itemsize}").tobytes())


def _overlaps_itself(view: Any) -> bool:
    covered = view.itemsize
    for step, count in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if count > 1 and step < covered:
            return bool(view.size)
        covered += step * (count - 1)
    return False


def _is_kept(view: Any) -> bool:
    held = binding.native.held_objects()
    if any(isinstance(one, np.ndarray) and np.shares_memory(one, view) for one in held):
        return True
    start, end = np.lib.array_utils.byte_bounds(view)

    def is_shared(buffer: Buffer) -> bool:
        if buffer.end <= start or end <= buffer.start:
            return False
        return (kept := _view(buffer.source)) is None or bool(np.shares_memory(kept, view))

    if not any(map(is_shared, [*kept_buffers.values(), *keeping.waiting_buffers()])):
        return False
    keeping.settle_all()
    return any(map(is_shared, list(kept_buffers.values())))


def _first_of(array: Any, bound: Any) -> Any:
    first = binding.native.refer(array.ctypes.data, ctypes.addressof(bound._jit_kind))
    first._jit_owners, first._jit_readonly = tuple(lent([array], ())), not array.flags.writeable
    return first


def _is_all_of(result: Any, copy: Any) -> bool:
    return type(result) is np.ndarray and (result.ctypes.data, result.shape) == (
        copy.ctypes.data,
        copy.shape,
    )
