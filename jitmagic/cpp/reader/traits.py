"""What a class's fields and special functions say about copying it, and what it points to."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from clang.cindex import Cursor, CursorKind

from ...interface import CONTAINERS, VIEWS, Type
from . import clang, names
from .types import Types


@dataclass
class Record:
    """A class's own declarations, private ones too."""

    declared: Cursor
    bases: list[tuple[Cursor, Type]] = field(default_factory=list)
    fields: list[tuple[Cursor, Type]] = field(default_factory=list)
    methods: list[Cursor] = field(default_factory=list)  # but none that Clang declared by itself
    is_standard: bool = False

    @property
    def constructors(self) -> list[Cursor]:
        return [method for method in self.methods if method.kind == CursorKind.CONSTRUCTOR]

    def find(self, test: Callable[[Cursor], bool]) -> Cursor | None:
        return next(filter(test, self.methods), None)


class Traits:
    def __init__(self, types: Types) -> None:
        self._types = types
        self.record = functools.cache(self._record)

    def _record(self, cpp: str) -> Record:
        original = self._types.originals[cpp]
        declared = original.get_declaration()
        if declared.get_definition() is None or clang.is_invalid(declared):
            return Record(declared)
        return Record(
            declared,
            [(base, self._types(base.type)) for base in original.get_bases()],
            [(member, self._types(member.type)) for member in original.get_fields()],
            [method for method in original.get_methods() if method.location != declared.location],
            names.is_standard(declared),
        )

    def reached(self, type_: Type, through: Callable[[Type], bool]) -> Iterator[Type]:
        """The type, and at any depth the parts of those that pass `through`."""
        pending, seen = [type_], set[Type]()
        while pending:
            if (found := pending.pop()) in seen:
                continue
            seen.add(found)
            yield found
            if not through(found):
                continue
            pending += found.parts
            if found.form == "class" and (record := self.record(found.cpp)).is_standard:
                pending += found.arguments  # its own pointers are its own business
            elif found.form == "class":
                pending += [part for _, part in (*record.bases, *record.fields)]

    def _owned(self, type_: Type) -> Iterator[Type]:
        return self.reached(type_, lambda t: t.form not in ("pointer", "reference", "function"))

    def _held(self, type_: Type, until: Callable[[Cursor], bool]) -> Iterator[Type]:
        """What is copied with it, as far as classes with a function of their own for that."""

        def through(found: Type) -> bool:
            if found.form == "class":
                return not self.record(found.cpp).find(until)
            return found.form not in ("pointer", "reference", "function", "unique", "shared")

        return self.reached(type_, through)

    def points(self, type_: Type) -> bool:
        return any(
            found.form in ("pointer", "reference", *VIEWS)
            or found.template == "::std::reference_wrapper"
            for found in self._owned(type_)
        )

    def has_smart_parts(self, type_: Type) -> bool:
        return any(found.form in ("unique", "shared", "function") for found in self._owned(type_))

    def destructs(self, type_: Type) -> bool:
        record = self.record(type_.cpp) if type_.form == "class" else None
        if record is None or record.is_standard:
            return False
        destructor = record.find(lambda method: method.kind == CursorKind.DESTRUCTOR)
        if destructor is None or destructor.is_default_method():
            return False
        definition = (destructor.specialized_template or destructor).get_definition()
        bodies = clang.descendants(definition, CursorKind.COMPOUND_STMT) if definition else []
        return not bodies or next(bodies[0].get_children(), None) is not None

    def is_shallow(self, type_: Type, special: Callable[[Cursor], bool]) -> bool:
        """Whether it holds a class that frees things, and lacks the `special` function."""
        return any(
            self.destructs(found)
            and not self.record(found.cpp).find(special)
            and self.points(found)
            for found in self._held(type_, special)
        )

    def is_copyable(self, type_: Type) -> bool:
        for found in self._held(type_, Cursor.is_copy_constructor):
            if found.form == "unique":
                return False
            if found.form == "class":
                record = self.record(found.cpp)
                copy = record.find(Cursor.is_copy_constructor)
                moves = record.find(Cursor.is_move_constructor)
                moves = moves or record.find(Cursor.is_move_assignment_operator_method)
                is_refused = copy and (
                    clang.is_deleted(copy) or (found is type_ and not clang.is_public(copy))
                )
                if is_refused or (moves and not copy):
                    return False
        return True

    def has_virtuals(self, type_: Type) -> bool:
        record = self.record(type_.cpp)
        bases = (base for _, base in record.bases if base.form == "class")
        return bool(record.find(Cursor.is_virtual_method)) or any(map(self.has_virtuals, bases))

    def needs_arguments(self, type_: Type) -> bool:
        """Whether it is a class whose constructors all need some."""
        constructors = self.record(type_.cpp).constructors if type_.form == "class" else []
        is_standard = constructors and self.record(type_.cpp).is_standard
        return bool(
            constructors
            and not is_standard
            and not any(c.is_default_constructor() for c in constructors)
        )


def borrows(type_: Type) -> bool:
    """Whether it can write to a container that is not its own."""
    return type_.writes and type_.target.form in (*CONTAINERS, "string")
