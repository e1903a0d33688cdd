"""Where a type keeps pointers, and what those may point to. The runtime looks only there."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from clang import cindex
from clang.cindex import CursorKind, TypeKind

from ...interface import (
    ANYTHING,
    CONTAINERS,
    FLAT,
    POINTING,
    UNKNOWN,
    VECTOR,
    VIEWS,
    WHOLE_BLOCK,
    Memory,
    Region,
    Span,
    Type,
)
from .spans import key_of, without_places
from .traits import Traits
from .types import Types

_WORD = 8
_RAW = ("pointer", "reference", "rvalue")
_SMART = ("unique", "shared")
_ALLOCATING = (
    *(set(CONTAINERS) - {"fixed sequence"}),
    *_SMART,
    "string",
    "array",
    "tensor",
    "sparse",
)
_OF_NUMBERS = (*VIEWS, "string", "array", "matrix", "matrix expression")


class Layouts:
    def __init__(self, types: Types, traits: Traits) -> None:
        self._types, self._traits = types, traits
        self.region = functools.cache(self._region)
        self._insides = functools.cache(_insides)

    def memory(self, type_: Type) -> Memory:
        if self._traits.record(type_.cpp).declared.get_definition() is None:
            return Memory((UNKNOWN.at(WHOLE_BLOCK),), UNKNOWN.owns)
        spans: dict[Region, list[Span]] = defaultdict(list)
        for offset, size, part, frees in self._fields(type_, 0, frees=False):
            if region := self.region(part, frees):
                spans[region].append((offset, size, self.depth(part, size)))
        regions = (replace(region, spans=tuple(listed)) for region, listed in spans.items())
        return Memory(tuple(regions), self._keys(self._traits.reached(type_, _always)))

    def identity(self, type_: Type) -> str:
        """A digest of how it and all that it reaches are declared, without any function's code."""
        # What Clang has instantiated of a library's class differs from one parse to the next.
        named = (part for part in self._reach(type_) if part.form in ("class", "enum"))
        originals = ((part, self._types.originals[part.cpp]) for part in named)
        own = (
            pair for pair in originals if not pair[1].get_declaration().location.is_in_system_header
        )
        text = repr((type_.key, sorted(self._declaration(*pair) for pair in own)))
        return hashlib.sha1(without_places(text).encode()).hexdigest()

    def _declaration(self, type_: Type, original: cindex.Type) -> str:
        if type_.form == "enum":
            members = original.get_declaration().get_children()
            values = [(c.spelling, c.enum_value) for c in members if c.kind.is_declaration()]
            return repr((type_.key, type_.dtype, values))
        record = self._traits.record(type_.cpp)
        bases = [(part.key, cursor.is_virtual_base()) for cursor, part in record.bases]
        fields = [
            (c.spelling, part.key, c.get_field_offsetof(), c.get_bitfield_width())
            for c, part in record.fields
        ]
        virtuals = [
            (key_of(method), method.result_type.get_canonical().spelling)
            for method in record.methods
            if method.is_virtual_method()
        ]
        return repr((type_.key, original.get_size(), original.get_align(), bases, fields, virtuals))

    def depth(self, type_: Type, size: int) -> int:
        if type_.form in (*_RAW, "vector", "unique") and type_.parts[0].form != "void":
            if not (self.region(type_.parts[0], False) or self._is_open(type_.parts[0])):
                return FLAT
            return VECTOR if type_.form == "vector" and size == 3 * _WORD else POINTING
        return FLAT if type_.form in _OF_NUMBERS else POINTING

    def _fields(
        self, type_: Type, start: int, frees: bool
    ) -> Iterator[tuple[int, int, Type, bool]]:
        """At any depth, each with whether a destructor around it may free what it points to."""
        record, original = self._traits.record(type_.cpp), self._types.originals[type_.cpp]
        bases = [(c.get_base_offsetof(record.declared), c, part) for c, part in record.bases]
        fields = [(c.get_field_offsetof(), c, part) for c, part in record.fields]
        is_known = all(bits >= 0 for bits, _, _ in (*bases, *fields))
        if record.is_standard or not is_known or any(c.is_virtual_base() for c, _ in record.bases):
            yield start, max(original.get_size(), 0), type_, frees
            return
        frees = frees or self._traits.destructs(type_)
        for bits, cursor, part in (*bases, *fields):
            if part.form == "class":
                yield from self._fields(part, start + bits // 8, frees)
            else:
                size = _WORD if part.form in _RAW else cursor.type.get_size()
                yield start + bits // 8, max(size, _WORD), part, frees

    def _region(self, type_: Type, frees: bool) -> Region | None:
        everything = list(self._traits.reached(type_, _always))
        owned = list(self._traits.reached(type_, lambda part: part.form not in _RAW))
        if (frees or any(map(self._traits.destructs, owned))) and _has(owned, *_RAW):
            owned, allocates = everything, True
        else:
            allocates = _has(owned, *_ALLOCATING) or any(map(self._allocates, owned))
        borrowed = (t for part in everything if part.form in _RAW for t in self._reach(part))
        region = Region(
            aims=frozenset(key for part in everything for key in self._aims(part)),
            owns=self._keys(owned) if allocates else frozenset(),
            adopts=any(part.form in _SMART and part.is_object_pointer for part in everything),
            shares=any(t.form == "shared" or t.template == "::std::weak_ptr" for t in owned),
            calls=_has(owned, "function")
            and not _has([*borrowed, *owned], "shared")
            and not _has(everything, *_RAW),
        )
        return region if region.aims or region.owns else None

    def _reach(self, type_: Type) -> Iterator[Type]:
        return self._traits.reached(type_, _always)

    def _aims(self, type_: Type) -> Iterable[str]:
        target = type_.parts[0] if type_.parts else None
        if type_.form in ("function", "callable"):
            return [ANYTHING]
        if target and type_.form in (*_RAW, *_SMART) and self._is_open(target):
            return [ANYTHING]
        if target and type_.form in _RAW:
            return [] if target.form == "signature" else [target.memory_key]
        if type_.form in (*VIEWS, "matrix expression"):
            return ["scalar"]
        if type_.form != "class" or not self._traits.record(type_.cpp).is_standard:
            return []
        has_pointers, destructs = self._insides(self._types.originals[type_.cpp].get_declaration())
        if has_pointers and not destructs:  # such as an iterator
            return self._keys(t for argument in type_.arguments for t in self._reach(argument))
        return [ANYTHING] * (has_pointers and not type_.arguments)  # such as std::any

    def _allocates(self, type_: Type) -> bool:
        if type_.form == "class" and self._traits.record(type_.cpp).is_standard:
            return all(self._insides(self._types.originals[type_.cpp].get_declaration()))
        return type_.form == "unsupported" or type_.template == "::std::valarray"

    def _is_open(self, type_: Type) -> bool:
        """Whether what lies there may be of a type that is not known here."""
        if type_.form != "class":
            return type_.form == "void"
        is_complete = self._traits.record(type_.cpp).declared.get_definition() is not None
        return not is_complete or self._traits.has_virtuals(type_)

    def _keys(self, types: Iterable[Type]) -> frozenset[str]:
        return frozenset(
            key for t in types for key in (*t.memory_keys, *[ANYTHING] * self._is_open(t))
        )


def _always(type_: Type) -> bool:
    return type_.form not in ("function", "callable", "signature")


def _has(types: Iterable[Type], *forms: str) -> bool:
    return any(type_.form in forms for type_ in types)


def _insides(declared: cindex.Cursor) -> tuple[bool, bool]:
    """Of a library's class, at any depth: whether it has pointers, and a destructor of its own."""
    has_pointers = destructs = False
    pending = [declared.type]
    while pending:
        type_ = pending.pop().get_canonical()
        if type_.kind == TypeKind.CONSTANTARRAY:
            pending.append(type_.element_type)
        elif type_.kind == TypeKind.RECORD:
            pending += [part.type for part in (*type_.get_bases(), *type_.get_fields())]
            ends = (m for m in type_.get_methods() if m.kind == CursorKind.DESTRUCTOR)
            destructs |= any(not end.is_default_method() for end in ends)
        has_pointers |= type_.kind in (TypeKind.POINTER, TypeKind.LVALUEREFERENCE)
    return has_pointers, destructs
