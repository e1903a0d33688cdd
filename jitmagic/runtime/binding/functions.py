"""Makes the native function for a group of overloads."""

import ctypes
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from ...interface import UNKNOWN, WHOLE_BLOCK, Binding, Type
from .. import binding
from . import overlaps
from .binaries import Binary, UnusableError
from .converters import Converters
from .descriptions import Argument, Converter, Mode, Overload
from .details import Details
from .memory.lifetimes import Lifetimes
from .memory.things import new_place

_PREFERRED = "b1 i4 i8 u4 u8 i2 u2 i1 u1 i16 u16 f8 f16 f4 c16 c32 c8".split()  # noqa: SIM905
_WIDEST_ALIGNMENT = 64
_MOST_ON_STACK = 1024  # as in native/loading.h
_CAPTURES = replace(UNKNOWN, spans=(WHOLE_BLOCK,), calls=True)


class Functions:
    """Those of one binary. `attributes` go on each. A guest uses other cells' classes."""

    def __init__(
        self,
        binary: Binary,
        classes: Mapping[str, Any],
        is_a_guest: bool,
        attributes: Mapping[str, Any],
        make_loop: Callable[..., Any] | None,
    ) -> None:
        self._make_loop = make_loop
        self._binary, self._classes = binary, classes
        self._is_a_guest, self._attributes = is_a_guest, attributes
        self._converters = Converters(binary, classes, self._closure)
        self._closures: dict[int, Overload] = {}

    def overload(self, path: str, bound: Binding, *captures: Any) -> Overload:
        """Raises UnusableError if the binary lacks a part of it."""
        binary, constructs = self._binary, bound.kind == "constructor"
        thunks = [binary.required(bound.thunks[0])]
        if not thunks[0]:
            raise UnusableError
        for slot in bound.thunks[1:]:
            if not binary.addresses[slot]:
                break
            thunks.append(binary.addresses[slot])
        types = [parameter.type for parameter in bound.parameters]
        converters = [self._converters.blank(bound.result)] if constructs else []
        converters += map(self._converters.parameter, types[constructs:])
        mode = (
            Mode.COPY
            if bound.result.value.form == "range" or bound.kind == "get item"
            else Mode.BORROW
        )
        result = self._converters.result(bound.result, mode)
        arguments, size = _slots(result, converters)
        places = (*binary.places, *captures)
        lifetimes = Lifetimes(path, bound, self._classes, places, self._is_a_guest)
        for index, argument in enumerate(arguments):
            argument.lent = lifetimes.keeps_converted(index)
        check = overlaps.checker(path, bound.parameters)
        writes = any(converter.write for converter in converters)
        takes = any(_takes(type_.converted) for type_ in types)
        calls_back = any(part.form in ("function", "callable") for t in types for part in t.walk())
        has_copies = check is not None and overlaps.always_copies(bound.parameters)
        needs = writes, takes, calls_back, has_copies, lifetimes.finishes, lifetimes.lends
        return Overload(
            library=ctypes.addressof(binary.library),
            callee=binary.required(bound.callee),
            thunks=binary.pin_all(thunks),
            count=len(types),
            required=len(types) - len(thunks) + 1,
            arguments=binary.pin(arguments),
            result=ctypes.addressof(result),
            size=size,
            names=tuple(sys.intern(parameter.name) for parameter in bound.parameters),
            defaults=tuple(map(self._default, bound.defaults)) or (None,) * len(types),
            holders=lifetimes.holders,
            overlaps=check,
            after=lifetimes,
            careful=any(needs) or size > _MOST_ON_STACK,
            finishes=lifetimes.finishes,
            lends=lifetimes.lends,
            moves_pointers=lifetimes.moves_pointers,
            makes_holder=lifetimes.makes_holder,
            relinks=lifetimes.relinks,
            constructs=constructs,
            writes=writes,
            takes=takes,
        )

    def function(
        self,
        path: str,
        overloads: Sequence[tuple[Binding, Overload]],
        reduce: Callable[[], Any],
        left_out: str = "",
    ) -> Any:
        ranked = sorted(overloads, key=lambda pair: [_rank(p.type) for p in pair[0].parameters])
        table = (Overload * len(ranked))(*(overload for _, overload in ranked))
        bindings = [bound for bound, _ in overloads]
        addresses = [(o.callee or 0) * (b.kind == "function") for b, o in overloads]
        thunks = [(o.callee or 0, _thunks_of(o)) for _, o in overloads]
        places = [[other for _, other in ranked].index(overload) for _, overload in overloads]
        defaults = [overload.defaults for _, overload in overloads]
        make_loop = self._make_loop and functools.partial(self._make_loop, path)
        details = Details(
            path,
            bindings,
            addresses,
            thunks,
            places,
            defaults,
            make_loop,
            self._classes,
            reduce,
            left_out,
        )
        details.keep = [self, overloads, table]
        function = binding.native.Function(path, details, ctypes.addressof(table), len(table))
        names = {"__name__": path.rpartition(".")[2], "__qualname__": path}
        vars(function).update(self._attributes, **names, __doc__=details.doc())
        return function

    def _default(self, bound: Binding | None) -> Any:
        try:
            return bound and self.function("default", [(bound, self.overload("", bound))], _refuse)
        except UnusableError:
            return None

    def _closure(self, bound: Binding, address: int, owner: Any) -> Any:
        place = new_place(address, 0, [_CAPTURES])
        place._jit_owners = (owner, self._binary)
        if id(bound) not in self._closures:
            try:
                stand_in = new_place(1, 0, [_CAPTURES])
                self._closures[id(bound)] = self.overload("function", bound, stand_in)
            except UnusableError as error:
                raise TypeError(f"this std::function cannot be called: {error}") from None
        overload = Overload.from_buffer_copy(self._closures[id(bound)])
        overload.callee, overload.holders = address, (*overload.holders[:-1], place)
        function = self.function("function", [(bound, overload)], _refuse)
        is_raw = bound.name.path == "function pointer"
        function._jit_details.addresses = [ctypes.c_size_t.from_address(address).value * is_raw]
        function._jit_place = place
        return function


def _thunks_of(overload: Overload) -> list[int]:
    count = overload.count - overload.required + 1
    return list((ctypes.c_size_t * count).from_address(overload.thunks))


def _refuse() -> NoReturn:
    raise TypeError("cannot pickle a std::function: what it has captured lives in C++")


def _slots(result: Converter, parameters: Sequence[Converter]) -> tuple[Any, int]:
    """Where each argument goes, and the size of all. A type's alignment divides its size."""
    arguments, end = (Argument * len(parameters))(), result.size
    for argument, converter in zip(arguments, parameters, strict=True):
        end += -end % min(converter.size & -converter.size, _WIDEST_ALIGNMENT)
        argument.converter, argument.offset = ctypes.addressof(converter), end
        end += converter.size
    return arguments, end


def _takes(type_: Type) -> bool:
    if type_.form in ("function", "callable"):
        return False
    return (type_.form == "unique" and type_.is_object_pointer) or any(map(_takes, type_.parts))


def _rank(type_: Type) -> int:
    """As in C++, an int prefers int and a float double, and a mutable object non-const."""
    if type_.target.form == "class":
        return 1 if type_.form == "rvalue" else -type_.writes
    dtype = next((part.dtype for part in type_.walk() if part.form == "number"), "")
    is_char = any(part.form == "char" for part in (type_, type_.value))
    return _PREFERRED.index(dtype) if dtype else len(_PREFERRED) + is_char
