"""What a class's fields say about the memory that it points to, owns or borrows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from .. import lexical
from ..model import Alias, Class, Declaration, Function

_POINTS = re.compile(r"[*&]|\b(span|string_view|reference_wrapper|Ref)\b")
_INDIRECT = re.compile(r"[*&]|_ptr\b|\bfunction\b")
_CONTAINER = re.compile(r"(std::)?(vector|deque|list|array|(unordered_)?(map|set))\s*<")

Types = Mapping[str, Declaration]  # the cell's classes and aliases, by their own names


def points(type_: str, types: Types) -> bool:
    """Whether a value of this type may point to something that it does not own."""
    return any(map(_POINTS.search, spellings(type_, types)))


def borrows(type_: str, types: Types) -> bool:
    """Whether it can write to a container that is not its own."""
    target = type_.rstrip("*&")
    if isinstance(alias := types.get(target), Alias):
        target = alias.target
    refers = type_.endswith(("*", "&")) and not type_.startswith("const ")
    return refers and bool(_CONTAINER.match(target))


def destructs(declared: Class) -> bool:
    return any(not function.defaulted for function in declared.functions(f"~{declared.name}"))


def copies(declared: Class, function: Function) -> bool:
    types = [parameter.type for parameter in function.parameters]
    return len(types) == 1 and bool(re.fullmatch(rf"(const )?{declared.name}\b[^*]*&", types[0]))


def copies_shallowly(declared: Class, types: Types) -> bool:
    """Whether a copy would share what a destructor frees, which would then be freed twice."""
    return _lacks(declared, types, lambda c: any(copies(c, f) for f in c.functions(c.name)))


def assigns_shallowly(declared: Class, types: Types) -> bool:
    return _lacks(declared, types, lambda c: bool(c.functions("operator=")))


def spellings(type_: str, types: Types) -> Iterator[str]:
    """The type, and those of its parts at any depth."""
    pending, seen = [type_], set[str]()
    while pending:
        yield (type_ := pending.pop())
        for word in lexical.words(type_) - seen:
            seen.add(word)
            pending += _parts(types.get(word))


def _parts(declared: Declaration | None) -> list[str]:
    if isinstance(declared, Class):
        return [*declared.bases, *(field.type for field in declared.fields)]
    return [declared.target] if isinstance(declared, Alias) else []


def _lacks(declared: Class, types: Types, has_own: Callable[[Class], bool]) -> bool:
    """Whether the class, or one that it holds by value, frees things and lacks the function."""
    pending: list[Declaration] = [declared]
    seen = {declared.name}
    while pending:
        found = pending.pop()
        if isinstance(found, Class) and has_own(found):
            continue
        if isinstance(found, Class) and destructs(found) and points(found.name, types):
            return True
        held = lexical.words(" ".join(p for p in _parts(found) if not _INDIRECT.search(p)))
        pending += [types[name] for name in held - seen if name in types]
        seen |= held
    return False
