"""Reads each class and enum that is wanted, and gives it its place."""

import functools

from clang.cindex import Cursor, CursorKind

from ...interface import Class, Enum, Name, Type
from . import clang, names, records, virtuals
from .comments import documentation
from .description import Description, Wanted, bracketed, enumerators
from .members import Members, inherits_constructors, is_unnamed_member
from .parses import Origin
from .traits import Record, borrows

# As in include/jit/glue/support.cpp.
_EXCEPTIONS = {
    **dict.fromkeys(("invalid_argument", "domain_error", "length_error", "range_error"), "value"),
    "bad_alloc": "memory",
    "out_of_range": "index",
    "overflow_error": "overflow",
    "exception": "other",
}


class Classes:
    def __init__(self, found: Description) -> None:
        self._found, self._traits = found, found.traits
        self._items: dict[str, Type | None] = {}
        self._classes: dict[str, Class] = {}
        self._enums: list[Enum] = []

    def read_members(self) -> None:
        while self._found.unread:
            wanted = self._found.unread.popleft()
            if wanted.type.form != "class":
                continue
            record = self._traits.record(wanted.type.cpp)
            if record.declared.get_definition() is None and record.declared.specialized_template:
                self._found.parse.answer(f"char[sizeof({wanted.type.cpp})]")  # this instantiates it
            for base in self._bases(record):
                self._found.want(base, wanted.depth)
            if self._found.is_described(wanted.type) and record.declared.get_definition():
                members = Members(self._found, wanted)
                members.read()
                self._items[wanted.type.cpp] = members.item()

    def finished(self) -> tuple[tuple[Class, ...], tuple[Enum, ...]]:
        for wanted in self._found.wanted.values():
            (self._add_class if wanted.type.form == "class" else self._add_enum)(wanted)
        return tuple(self._classes.values()), tuple(self._enums)

    def _bases(self, record: Record) -> list[Type]:
        return [
            base
            for cursor, base in record.bases
            if base.form == "class"
            and clang.is_public(cursor)
            and not self._found.types.obstacle(base)
            and (record.is_standard or not self._traits.record(base.cpp).is_standard)
        ]

    def _standard_ancestors(self, type_: Type) -> list[str]:
        """The nearest first."""
        record = self._traits.record(type_.cpp)
        bases = (
            base
            for cursor, base in record.bases
            if base.form == "class" and clang.is_public(cursor)
        )
        further = [name for base in bases for name in self._standard_ancestors(base)]
        return [record.declared.spelling] * record.is_standard + further

    def _raises(self, type_: Type) -> str:
        record = self._traits.record(type_.cpp)
        kinds = (
            _EXCEPTIONS[name] for name in self._standard_ancestors(type_) if name in _EXCEPTIONS
        )
        is_thrown = type_.cpp in self._thrown or any(map(self._raises, self._bases(record)))
        return "" if record.is_standard else next(kinds, "other" * is_thrown)

    @functools.cached_property
    def _thrown(self) -> set[str]:
        """The classes that the cell throws, and their bases."""
        parse = self._found.parse
        own = (top for top in parse.top if b"throw" in parse.text and parse.line(top.location))
        throws = (
            throw for top in own for throw in clang.descendants(top, CursorKind.CXX_THROW_EXPR)
        )
        pending = [self._found.types(value.type) for t in throws for value in t.get_children()]
        for type_ in pending:
            pending += self._bases(self._traits.record(type_.cpp)) if type_.form == "class" else []
        return {type_.cpp for type_ in pending}

    def _place(self, wanted: Wanted, declared: Cursor) -> tuple[Name, bool]:
        """Its name, and whether the cell exports it."""
        types = self._found.types
        shown = types(types.originals[wanted.type.cpp]).shown
        arguments = bracketed(shown) if declared.specialized_template else ""
        own = names.python_name(declared.spelling) + arguments
        parent = next(clang.parents(declared), None)
        if parent and parent.kind in clang.CLASSES:
            outer = self._found.wanted.get(types(parent.type).cpp)
            if outer and (
                self._found.is_described(outer.type) or outer.type.key in self._found.known
            ):
                self._add_class(outer)
                return Name(own, outer.type.key), self._classes[outer.type.cpp].exported
        elif self._found.is_own(clang.pattern(declared).get_definition() or declared):
            return Name(names.path(declared) + arguments), True
        if wanted.name:
            return wanted.name, True
        nickname = types.nicknames.get(wanted.type.cpp)
        return Name(names.python_name(nickname) if nickname else own), False

    def _library(self, wanted: Wanted, declared: Cursor, layout: object) -> str:
        """Cells share a library's type if no code of theirs can be a part of it."""
        if not declared.location.is_in_system_header or wanted.type.cpp in self._found.extended:
            return ""
        parts = (part for argument in wanted.type.arguments for part in argument.walk())
        if any(part.form in ("class", "enum") for part in parts):
            return ""
        size = self._found.types.originals[wanted.type.cpp].get_size()
        file = declared.location.file.name if size > 0 else ""
        return repr((wanted.type.cpp, file, size, layout))

    def _add_enum(self, wanted: Wanted) -> None:
        declared = self._found.types.originals[wanted.type.cpp].get_declaration()
        declared = declared.get_definition() or declared
        name, exported = self._place(wanted, declared)
        members, doc = tuple(enumerators(declared)), documentation(self._found.parse, declared)
        library = self._library(wanted, declared, members)
        self._enums.append(
            Enum(
                name,
                wanted.type,
                members,
                declared.is_scoped_enum(),
                doc,
                exported,
                library,
                self._found.layouts.identity(wanted.type),
            )
        )

    def _add_class(self, wanted: Wanted) -> None:
        type_, traits = wanted.type, self._traits
        if type_.cpp in self._classes:
            return
        record = traits.record(type_.cpp)
        name, exported = self._place(wanted, record.declared)
        bases = tuple(self._found.wanted[base.cpp].type for base in self._bases(record))
        for base in bases:
            self._add_class(self._found.wanted[base.cpp])
        written = list(clang.pattern(record.declared).get_children())
        constructs = bool(record.constructors) or any(map(_is_a_constructor, written))
        is_open = len(bases) == len(record.bases) and all(
            clang.is_public(c) for c, _ in record.fields
        )
        aggregate = is_open and not constructs and not traits.has_virtuals(type_)
        fields = [field for _, field in record.fields]
        has_constants = any(field.const or field.value is not field for field in fields)
        is_union = record.declared.kind == CursorKind.UNION_DECL
        is_union |= any(is_unnamed_member(cursor) for cursor, _ in record.fields)
        points, destructs = traits.points(type_), traits.destructs(type_)
        is_data = not (is_union or points or destructs or traits.has_smart_parts(type_))
        complete = record.declared.get_definition() is not None
        has_code = bool(record.methods) or any(c.kind == CursorKind.VAR_DECL for c in written)
        layout = [(cursor.spelling, field.cpp) for cursor, field in record.fields]
        self._classes[type_.cpp] = Class(
            name,
            type_,
            doc=documentation(self._found.parse, clang.pattern(record.declared)),
            exported=exported,
            library=""
            if has_code and not record.is_standard
            else self._library(wanted, record.declared, layout),
            layout=self._found.layouts.identity(type_),
            complete=complete,
            described=self._found.is_described(type_),
            bases=bases,
            virtuals=traits.has_virtuals(type_),
            abstract=record.declared.is_abstract_record(),
            overridable=tuple(
                (virtuals.python_name(method), method.is_pure_virtual_method())
                for method, _ in virtuals.overridable(traits, type_)
            ),
            raises=self._raises(type_),
            has_what="exception" in self._standard_ancestors(type_),
            aggregate=aggregate,
            by_field=aggregate
            and not has_constants
            and not any(map(traits.needs_arguments, fields)),
            declares_constructors=constructs,
            plain=complete and is_open and is_data and not (has_constants and constructs),
            size=max(self._found.types.originals[type_.cpp].get_size(), 0),
            alignment=max(self._found.types.originals[type_.cpp].get_align(), 1),
            dtype=records.dtype_of(self._found.types, traits, type_),
            memory=self._found.layouts.memory(type_),
            trivial=complete and self._found.types.originals[type_.cpp].is_pod(),
            destructs=destructs,
            borrows=any(map(borrows, fields)),
            copyable=complete and traits.is_copyable(type_),
            declares_copy=bool(record.find(Cursor.is_copy_constructor)),
            shallow_copy=traits.is_shallow(type_, Cursor.is_copy_constructor),
            shallow_assignment=traits.is_shallow(type_, lambda m: m.spelling == "operator="),
            item=self._items.get(type_.cpp),
        )
        origin = self._found.parse.origin(record.declared)
        self._found.reaches_outside |= origin != Origin.CELL and has_code and not record.is_standard


def _is_a_constructor(member: Cursor) -> bool:
    if member.kind == CursorKind.USING_DECLARATION:
        return inherits_constructors(member)
    return clang.templated_kind(member) == CursorKind.CONSTRUCTOR
