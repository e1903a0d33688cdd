"""Works out from a function's types what may happen to pointers in it, and so what must follow."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ....interface import ANYTHING, CONTAINERS, VIEWS, Binding, Region, Type, may_point_into
from ... import binding
from ..copies import freeze
from . import borrowing, cycles, keeping
from .things import instance_behind, is_borrowed, leaves, lent, memory_of

_NOT_IN_PLACE = ("__init__", "__int__", "__invert__", "__iter__")
_CALLABLES = ("function", "callable")

Keys = frozenset[str]


class Lifetimes:
    """Those of one overload. `places` can hold pointers in any call of it; the first is the
    globals of its own binary. Another cell's object may point into those, if `is_a_guest`."""

    def __init__(
        self,
        path: str,
        bound: Binding,
        classes: Mapping[str, Any],
        places: Sequence[Any],
        is_a_guest: bool,
    ) -> None:
        self._classes, self._own_place, self._is_a_guest = classes, places[0], is_a_guest
        self._name, self._kind = path.rpartition(".")[2], bound.kind
        self._types = types = [parameter.type for parameter in bound.parameters]
        self._has_self = bool(types) and bound.parameters[0].name == "self"
        result = None if bound.kind == "constructor" else bound.result
        is_field = self._has_self and bound.kind in ("get", "get item", "set")
        is_inert = bound.kind.startswith("get") or (
            bound.kind == "set" and not self._may_hold(types[-1])
        )

        self.holders = tuple(p for p in places if not (is_field or is_inert) and _regions_of(p))
        holding = {
            i: self._regions(t) for i, t in enumerate(types) if not is_inert and t.form != "class"
        }
        made = self._made(result) if result else []
        fixed = [*made, *(region for place in self.holders for region in _regions_of(place))]
        others = [
            [*fixed, *(region for i, regions in holding.items() if i != own for region in regions)]
            for own in range(len(types))
        ]
        self._lent = [self._may_store(*pair) for pair in zip(others, types, strict=True)]
        self._aims = self._borrowed(result) if result else frozenset()
        self._into = [may_point_into(self._aims, self._contents(type_)) for type_ in types]

        # The native code looks only at the objects that are arguments themselves.
        self._nested = [
            t.target.form != "class" and not t.value.is_object_pointer and bool(self._regions(t))
            for t in types
        ]
        self.moves_pointers = bool(fixed or any(holding.values()))
        self.lends = self.moves_pointers and (any(self._lent) or any(self._nested) or is_a_guest)
        self.makes_holder = bool(made) or any(self._nested)
        objects = (classes[t.target.key] for t in types if t.target.form == "class")
        frees = any(map(borrowing.may_free, objects))
        self.relinks = not (self.holders or self.makes_holder or is_a_guest or frees)
        self._freezes = bool(result and result.writes and _is_copied(result.value))
        self._in_place = self._name.startswith("__i") and self._name not in _NOT_IN_PLACE
        self.finishes = (
            bool(self._aims) or self._freezes or self._in_place or self._name == "__iter__"
        )
        # It may point into a container converted for the call, where a write would be lost.
        self._into_copy = any(
            into and type_.converted.form in CONTAINERS and _holds_objects(type_.converted)
            for into, type_ in zip(self._into, types, strict=True)
        )
        self._through_self = is_field and bound.result.value.form != "pointer"
        if self.moves_pointers:
            cycles.watch()

    def keeps_converted(self, index: int) -> bool:
        """Whether the value that is made for this argument may have to outlive the call."""
        type_ = self._types[index]
        is_made = type_.converted is not type_ and type_.converted.form not in ("class", "unique")
        is_made &= not (type_.is_box and type_.converted.is_element)
        return is_made and (self._lent[index] or self._into[index])

    # Types

    def _regions(self, type_: Type) -> list[Region]:
        """Of the objects in it."""
        found = []
        for part in _parts(type_):
            if part.form == "class":
                declared = self._classes[part.key]._jit_class
                found += [region for region in declared.memory.regions if region.points]
                is_open = declared.virtuals or not declared.complete
                found += [Region(aims=frozenset([ANYTHING]))] * is_open
        return found

    def _may_hold(self, type_: Type) -> bool:
        forms = (*_CALLABLES, *VIEWS, "pointer")
        return any(p.form in forms or p.is_object_pointer for p in type_.walk()) or bool(
            self._regions(type_)
        )

    def _made(self, result: Type) -> list[Region]:
        """Of a result that is a new holder."""
        found = [Region(aims=frozenset([ANYTHING]))] * any(
            p.form == "function" for p in _parts(result)
        )
        # What is behind a raw pointer or a reference is not new.
        is_old = result.target.form == "class" and result.form != "class"
        is_old |= result.form == "reference" and result.value.form == "unique"
        objects = _parts(result.value, until=("pointer", *_CALLABLES))
        new = (part for part in objects if part.form == "class" and not is_old)
        return found + [region for part in new for region in self._regions(part)]

    def _contents(self, type_: Type, is_lent: bool = False) -> Keys:
        """What of the caller's a function can reach through it."""
        if type_.form in _CALLABLES:
            answers = (self._contents(signature.parts[0]) for signature in type_.parts)
            return frozenset(["callable"]).union(*answers)
        if type_.form == "void":
            return frozenset([ANYTHING] * is_lent)
        if type_.form == "class":
            return self._classes[type_.key]._jit_class.memory.contents if is_lent else frozenset()
        refers = type_.form in (
            "pointer",
            "reference",
            "rvalue",
            "shared",
            "array",
            "tensor",
            *VIEWS,
        )
        own = type_.memory_keys if is_lent or (refers and not type_.parts) else ()
        return frozenset(own).union(*(self._contents(p, is_lent or refers) for p in type_.parts))

    def _may_store(self, regions: Iterable[Region], type_: Type) -> bool:
        contents = self._contents(type_)
        return any(
            may_point_into(region.aims, contents) or (region.adopts and _has_raw_pointer(type_))
            for region in regions
        )

    def _borrowed(self, result: Type) -> Keys:
        """What the references in a result point to."""
        value, keys = result.value, set()
        if value is not result and value.form in ("class", "builtin array"):
            keys.add(value.memory_key)
        for part in _parts(value):
            target = part.parts[0] if part.parts else part
            if part.form == "pointer" and target.form != "char":
                keys.add(ANYTHING if target.form in ("void", "pointer") else target.memory_key)
            elif part.form in ("span", "array"):
                keys.add("scalar")
            elif value is not result and part.form in ("unique", "class"):  # it may not be copied
                keys.add((target if part.form == "unique" else part).memory_key)
        return frozenset(keys)

    # After a call

    def __call__(
        self,
        result: Any,
        args: tuple[Any, ...],
        temporaries: list[Any] | None,
        places: tuple[Any, ...],
        changed: bool,
    ) -> Any:
        if self._aims:
            self._attach(result, args, temporaries, places)
        if changed:
            self._survey(result, args, temporaries, places)
        if self._name == "__iter__" and result is not None:
            return iter(freeze(result))
        return args[0] if self._in_place else freeze(result) if self._freezes else result

    def _attach(
        self,
        result: Any,
        args: tuple[Any, ...],
        temporaries: list[Any] | None,
        places: tuple[Any, ...],
    ) -> None:
        def parties() -> list[Any]:
            given = (a for a, into in zip(args, self._into, strict=True) if into or _is_object(a))
            return [*lent(given, temporaries or ()), self._own_place, *places]

        readonly = self._into_copy or (self._through_self and args[0]._jit_readonly)
        for value, instance in borrowing.borrowed_in(result):
            is_new = not instance._jit_owners
            borrowing.find_owners(instance, self._aims, parties)
            if readonly and is_borrowed(instance) and (is_new or not self._into_copy):
                instance._jit_readonly = True
                if value is not instance and hasattr(value, "flags"):
                    value.flags.writeable = False

    def _survey(
        self,
        result: Any,
        args: tuple[Any, ...],
        temporaries: list[Any] | None,
        places: tuple[Any, ...],
    ) -> None:
        chosen = (
            arg for arg, nested in zip(args, self._nested, strict=True) if nested or _is_object(arg)
        )
        parties = map(instance_behind, leaves([*chosen, result if self.makes_holder else None]))
        holders = [*(p for p in parties if p is not None and _regions_of(p)), *places]
        given = [index for index, is_lent in enumerate(self._lent) if is_lent]
        for index in given:
            for value in filter(_is_object, leaves([args[index]])):
                if index or not self._has_self:
                    value._jit_given |= _has_raw_pointer(self._types[index])
                    keeping.entrust(value, holders)
                elif value._jit_class.destructs and not value._jit_given:
                    keeping.trust_to_leave(
                        value, holders if self._kind == "constructor" else places
                    )
        things = lent((args[index] for index in given), temporaries or ()) if given else []
        keeping.after_call(holders, [*things, *[self._own_place] * self._is_a_guest])


def _is_object(value: Any) -> bool:
    return isinstance(value, binding.native.Instance)


def _regions_of(instance: Any) -> list[Region]:
    return [region for region in memory_of(instance).regions if region.points]


def _parts(type_: Type, until: Sequence[str] = _CALLABLES) -> Iterable[Type]:
    yield type_
    for part in () if type_.form in until else type_.parts:
        yield from _parts(part, until)


def _has_raw_pointer(type_: Type) -> bool:
    return any(part.form == "pointer" and part.is_object_pointer for part in _parts(type_))


def _holds_objects(type_: Type) -> bool:
    """By value, at any depth."""
    if type_.is_object_pointer or type_.form == "function":
        return False
    return any(part.form == "class" or _holds_objects(part) for part in type_.parts)


def _is_copied(type_: Type) -> bool:
    return type_.form in (*CONTAINERS, "sparse") or _holds_objects(type_)
