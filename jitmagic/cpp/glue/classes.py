"""Glue for what a class has besides its members: construction, copying and iteration."""

from __future__ import annotations

import itertools
import re

from .. import lexical
from ..lexical import literal
from ..model import Class, Function, Variable, python_name
from .functions import defaults, described, signature
from .ownership import (
    Types,
    assigns_shallowly,
    borrows,
    copies,
    copies_shallowly,
    destructs,
    points,
    spellings,
)
from .script import Place, Script, call

_NOT_DATA = re.compile(r"_ptr\b|\bfunction\b")


def bind_class(script: Script, outer: Place, place: Place, declared: Class, types: Types) -> bool:
    traits = ["points"] if points(declared.name, types) or points(place.cpp, {}) else []
    traits += ["destructs"] if destructs(declared) else []
    traits += ["plain"] if not traits and _is_plain(declared, types) else []
    traits += ["constructs"] if declared.functions(declared.name) or declared.bases else []
    traits += ["borrows"] if any(borrows(field.type, types) for field in declared.fields) else []
    traits += ["shallow-copy"] if copies_shallowly(declared, types) else []
    traits += ["shallow-assignment"] if assigns_shallowly(declared, types) else []
    traits += [f"computes-{python_name(name)}" for name in _computed(declared, types)]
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
    # A destructor may also release what is no pointer, such as a file descriptor.
    has_own = any(copies(declared, function) for function in declared.functions(declared.name))
    if has_own or not (destructs(declared) or "shallow-copy" in traits):
        add("_jit_copy", f"copier<{place.cpp}>")
    if any(f.public for f in declared.functions("begin")) and declared.functions("end"):
        add("__iter__", f"iterable<{place.cpp}>")
    return True


def _bind_constructors(script: Script, place: Place, declared: Class, types: Types) -> None:
    path = place.path_of("__init__")
    own = declared.functions(declared.name)
    constructors = [(declared, function) for function in own]
    for base in declared.bases if declared.inherits_constructors else ():
        if parent := _base(base, types):
            constructors += [(parent, function) for function in parent.functions(parent.name)]
    for owner, function in constructors:
        if not function.public or function.deleted or copies(owner, function):
            continue
        if function.template or not function.defined:
            reason = "it is a template" if function.template else "it is declared, but not defined"
            script.skip(path, function, reason)
        else:
            word = f"constructor<{place.cpp}, void{signature(function)}>"
            statement = described(word, path, function, True) + defaults(function, True)
            script.add(place, path, function, [statement])
    if own:
        return

    def add(word: str, path: str, fields: list[Variable]) -> None:
        listed = [f"decltype({place.cpp_of(field.name)})" for field in fields]
        names = literal(", ".join(["self", *(python_name(field.name) for field in fields)]))
        statement = call(f"{word}<{', '.join([place.cpp, *listed])}>", literal(path), names)
        script.add(place, path, declared, [statement])

    add("implicit_constructor", path, [field for field in declared.fields if field.public])
    if _computed(declared, types):  # only C++ can work such a default out, from the first fields
        fields = list(itertools.takewhile(_is_single, _all_fields(declared, types)))
        for count in range(1, len(fields) + 1):
            names = "_".join(python_name(field.name) for field in fields[:count])
            add("from_fields", place.path_of(f"_jit_from_{names}"), fields[:count])


def _base(spelled: str, types: Types) -> Class | None:
    found = types.get(spelled.partition("<")[0].rpartition("::")[2])
    return found if isinstance(found, Class) else None


def _lineage(declared: Class, types: Types) -> list[Class]:
    """Its bases at any depth, and last the class itself."""
    others = {name: found for name, found in types.items() if name != declared.name}
    bases = filter(None, (_base(base, others) for base in declared.bases))
    return [*(found for base in bases for found in _lineage(base, others)), declared]


def _all_fields(declared: Class, types: Types) -> list[Variable]:
    return [field for owner in _lineage(declared, types) for field in owner.fields]


def _is_single(field: Variable) -> bool:
    """Whether one value in a list of initialisers fills it."""
    return field.public and not field.is_array


def _computed(declared: Class, types: Types) -> list[str]:
    """The fields whose default may depend on another field."""
    members = [member for owner in _lineage(declared, types) for member in owner.members]
    names = {m.name for m in members if isinstance(m, Function | Variable) and not m.static}
    return [
        field.name
        for field in _all_fields(declared, types)
        if lexical.words(lexical.code_only(field.initial)) & {"this", *names}
    ]


def _has_constants(declared: Class) -> bool:
    return any(field.const for field in declared.fields)


def _is_plain(declared: Class, types: Types) -> bool:
    """Whether its public fields are its whole state, and Python can set them."""
    if declared.opaque or (_has_constants(declared) and declared.functions(declared.name)):
        return False
    return (
        all(field.public for field in declared.fields)
        and all(_base(base, types) for base in declared.bases)
        and not any(map(_NOT_DATA.search, spellings(declared.name, types)))
    )
