"""Glue for what a class has besides its members: construction, copying and iteration."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from .. import lexical
from ..lexical import literal
from ..model import Alias, Class, Declaration, Function, python_name
from .functions import defaults, described, signature
from .script import Place, Script, call

_POINTS = re.compile(r"[*&]|\b(span|string_view|reference_wrapper|Ref)\b")
_NOT_DATA = re.compile(r"_ptr\b|\bfunction\b")

Types = Mapping[str, Declaration]  # the cell's classes and aliases, by their own names


def points(type_: str, types: Types) -> bool:
    """Whether a value of this type may point to something that it does not own."""
    return any(map(_POINTS.search, _spellings(type_, types)))


def bind_class(script: Script, outer: Place, place: Place, declared: Class, types: Types) -> bool:
    traits = ["points"] if points(declared.name, types) or points(place.cpp, {}) else []
    traits += ["destructs"] if _destructs(declared) else []
    traits += ["plain"] if not traits and _is_plain(declared, types) else []
    traits += ["constructs"] if declared.functions(declared.name) or declared.bases else []
    name = place.cpp.removeprefix("::")
    aliases = place.classes[-1][2]
    arguments = map(literal, (place.path, name, declared.doc, " ".join(traits)))
    statement = call(f"structure<{', '.join([place.cpp, *declared.bases])}>", *arguments)
    statement = f"{{ {aliases}{statement}; }}" if aliases else statement
    if not script.add_type(outer, place.path, declared, "class", name, statement):
        return False
    _bind_constructors(script, place, declared, types)

    def add(attribute: str, *words: str) -> None:
        path = place.path_of(attribute)
        script.add(Place(), path, declared, [call(word, literal(path)) for word in words])

    if "plain" in traits and not _has_constants(declared):
        listed = declared.functions(declared.name) and not declared.bases
        fields = [f"&{place.cpp_of(field.name)}" for field in declared.fields if listed]
        add("_jit_blank", f"blank<{', '.join([place.cpp, *fields])}>", f"blank<{place.cpp}>")
    # The implicit copy of a class that frees things would free them twice.
    constructors = declared.functions(declared.name)
    if not _destructs(declared) or any(_copies(declared, function) for function in constructors):
        add("_jit_copy", f"copier<{place.cpp}>")
    if any(f.public for f in declared.functions("begin")) and declared.functions("end"):
        add("__iter__", f"iterable<{place.cpp}>")
    return True


def _bind_constructors(script: Script, place: Place, declared: Class, types: Types) -> None:
    path = place.path_of("__init__")
    own = declared.functions(declared.name)
    constructors = [(declared, function) for function in own]
    for base in declared.bases if declared.inherits_constructors else ():
        parent = types.get(base.partition("<")[0].rpartition("::")[2])
        if isinstance(parent, Class):
            constructors += [(parent, function) for function in parent.functions(parent.name)]
    for owner, function in constructors:
        if not function.public or function.deleted or _copies(owner, function):
            continue
        if function.template or not function.defined:
            reason = "it is a template" if function.template else "it is declared, but not defined"
            script.skip(path, function, reason)
        else:
            word = f"constructor<{place.cpp}, void{signature(function)}>"
            statement = described(word, path, function, True) + defaults(function, True)
            script.add(place, path, function, [statement])
    if not own:
        fields = [field.name for field in declared.fields if field.public]
        arguments = ", ".join([place.cpp, *(f"decltype({place.cpp_of(name)})" for name in fields)])
        names = literal(", ".join(["self", *map(python_name, fields)]))
        statement = call(f"implicit_constructor<{arguments}>", literal(path), names)
        script.add(place, path, declared, [statement])


def _copies(declared: Class, constructor: Function) -> bool:
    types = [parameter.type for parameter in constructor.parameters]
    return len(types) == 1 and bool(re.fullmatch(rf"(const )?{declared.name}\b[^*]*&", types[0]))


def _destructs(declared: Class) -> bool:
    return any(not function.defaulted for function in declared.functions(f"~{declared.name}"))


def _has_constants(declared: Class) -> bool:
    return any(field.const for field in declared.fields)


def _is_plain(declared: Class, types: Types) -> bool:
    """Whether its public fields are its whole state, and Python can set them."""
    if declared.opaque or (_has_constants(declared) and declared.functions(declared.name)):
        return False
    foreign = (base.partition("<")[0].rpartition("::")[2] not in types for base in declared.bases)
    return (
        all(field.public for field in declared.fields)
        and not any(foreign)
        and not any(map(_NOT_DATA.search, _spellings(declared.name, types)))
    )


def _spellings(type_: str, types: Types) -> Iterator[str]:
    """The type, and those of its parts at any depth."""
    pending, seen = [type_], set[str]()
    while pending:
        yield (type_ := pending.pop())
        for word in lexical.words(type_) - seen:
            seen.add(word)
            if isinstance(found := types.get(word), Alias):
                pending.append(found.target)
            elif isinstance(found, Class):
                pending += [*found.bases, *(field.type for field in found.fields)]
