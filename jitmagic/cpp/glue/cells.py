"""Glue for a whole cell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from .. import lexical, state
from ..declarations import Cell
from ..lexical import literal
from ..model import (
    Alias,
    Class,
    Declaration,
    Enum,
    Function,
    Namespace,
    Parameter,
    Scope,
    Variable,
    python_name,
)
from . import classes, ownership
from .functions import bind_function, bind_variable
from .operators import bind_operator, is_operator
from .script import Place, Script, call

_ITERATORS = re.compile("c?r?(begin|end)")


class Writer:
    """`cells` are those whose text is compiled: the included ones, and last the cell itself."""

    def __init__(self, script: Script, cells: Sequence[Cell], defined_elsewhere: bool) -> None:
        self.script = script
        self.cells = cells
        self.cell = cells[-1]
        self.templates: dict[str, Any] = {}  # what deduction needs to know of each, by its path
        self._defined_elsewhere = defined_elsewhere  # extra sources may define declared methods
        self._deriving: list[str] = []
        declarations = (item for cell in cells for item in cell.root.walk())
        self._types = {d.name: d for d in declarations if isinstance(d, Class | Alias)}

    def traits(self, nogil: bool) -> list[str]:
        code = " ".join(lexical.code_only(cell.source.decode()) for cell in self.cells)
        threads = re.search(r"\b(j?thread|async|pthread_create|execution::par\w*)\b", code)
        variables = [type_ for cell in self.cells for _, _, type_ in state.variables(cell)]
        traits = {
            "nogil": nogil or threads,
            "threads": threads,
            "deletes": re.search(r"\bdelete\b(?!\s*;)|\bfree\s*\(", code),
            "stores": any(ownership.points(type_, self._types) for type_ in variables),
            "borrows": any(ownership.borrows(type_, self._types) for type_ in variables),
        }
        return [name for name, holds in traits.items() if holds]

    def bind_known(self, known: Mapping[str, str]) -> None:
        for name, kind in known.items():
            statement = call(f"existing<::{name}>", literal(name))
            self.script.add_type(Place(), "._jit", Declaration(name=name), kind, name, statement)

    def bind_cell(self) -> None:
        self._bind_scope(self.cell.root, Place())
        for place, declared in exported(self.cell.root, Place()):
            if isinstance(declared, Class) and declared.template:
                for arguments in self._spelled_arguments(declared.name):
                    self.bind_instance(place, declared, arguments)
        paths = {d.name: p.path_of(d.name) for p, d in exported(self.cell.root, Place())}
        for place, declared in exported(self.cell.root, Place()):
            if isinstance(declared, Alias):
                spelled = re.sub(r"\s*,\s*", ", ", declared.target)
                target, _, listed = spelled.removesuffix(">").partition("<")
                name = place.cpp_of(spelled).removeprefix("::")
                if target in paths and name in self.script.types:
                    path = paths[target] + (f"[{listed}]" if listed else "")
                    self.script.note("alias", place.path_of(declared.name), declared, path)

    def bind_instance(self, outer: Place, declared: Class, arguments: Sequence[str]) -> None:
        place = outer.in_class(declared, ", ".join(arguments), aliases(declared, arguments))
        names = (parameter.name for parameter in declared.template or ())
        self._bind_class(outer, place, declared, dict(zip(names, arguments, strict=False)))

    def _bind_class(
        self, outer: Place, place: Place, declared: Class, arguments: Mapping[str, str]
    ) -> None:
        """A base that is an instance of a template is bound first, so that it can be inherited."""
        self._deriving.append(declared.name)  # templates may derive from each other without end
        for base in declared.bases:
            spelled = re.sub(r"\w+", lambda word: arguments.get(word[0], word[0]), base)
            found = re.fullmatch(r"(?:\w+::)*(\w+) ?<([^<>]+)>", spelled)
            if found and found[1] not in self._deriving:
                for home, template in exported(self.cell.root, Place()):
                    if isinstance(template, Class) and template.name == found[1]:
                        self.bind_instance(home, template, re.split(r"\s*,\s*", found[2].strip()))
        self._deriving.pop()
        if classes.bind_class(self.script, outer, place, declared, self._types):
            self._bind_scope(declared, place)

    def _bind_scope(self, scope: Scope, place: Place) -> None:
        for member in scope.members:
            if not member.public:
                continue
            path = place.path_of(member.name)
            if member.obstacle:
                self.script.skip(path, member, member.obstacle)
            elif isinstance(member, Function):
                self._bind_function(scope, place, member)
            elif member.template:
                self._note_template(place, member)
            elif isinstance(member, Namespace):
                self._bind_scope(member, place.in_namespace(member))
            elif isinstance(member, Class):
                self._bind_class(place, place.in_class(member), member, {})
            elif isinstance(member, Enum):
                self._bind_enum(place, member)
            elif isinstance(member, Variable) and self._is_defined(place, member):
                bind_variable(self.script, place, member)

    def _bind_function(self, scope: Scope, place: Place, function: Function) -> None:
        in_class = isinstance(scope, Class)
        special = function.name.lstrip("~") == scope.name or _ITERATORS.fullmatch(function.name)
        if function.deleted or (in_class and special) or (function.friend and not function.defined):
            return
        overloaded = len(self.cell.named(scope, function.name)) > 1
        if function.template:
            self._note_template(place, function)
        elif not self._is_defined(place, function):
            return
        elif is_operator(function):
            bind_operator(self.script, place, function, overloaded)
        elif function.friend:
            reason = "a friend that is defined inside its class has no address; define it outside"
            self.script.skip(place.path_of(function.name), function, reason)
        else:
            bind_function(self.script, place, function, overloaded)
            counts = not function.parameters and not re.search("double|float", function.result)
            if in_class and function.name == "size" and counts and not function.static:
                bind_function(self.script, place, function, overloaded, place.path_of("__len__"))

    def _is_defined(self, place: Place, declared: Function | Variable) -> bool:
        if declared.defined or not place.classes:
            return declared.defined
        if not self._defined_elsewhere:
            path = place.path_of(declared.name)
            self.script.skip(path, declared, "it is declared, but not defined")
        return self._defined_elsewhere

    def _bind_enum(self, place: Place, declared: Enum) -> None:
        path, cpp = place.path_of(declared.name), place.cpp_of(declared.name)
        members = [member for member in declared.members if not member.startswith("_")]
        texts = path, cpp[2:], declared.doc, " ".join(map(python_name, members))
        values = ", ".join(f"{cpp}::{member}" for member in members)
        statement = call(f"enumeration<{cpp}>", *map(literal, texts), f"{{{values}}}")
        self.script.add_type(place, path, declared, "enum", cpp[2:], statement)

    def _note_template(self, place: Place, declared: Declaration) -> None:
        path = place.path_of(declared.name)
        if isinstance(declared, Alias) or (isinstance(declared, Function) and not declared.defined):
            return
        if (
            place.classes
            or not isinstance(declared, Function | Class)
            or not path.split(".")[-1].isidentifier()
        ):
            reason = "templates of members, operators and variables are not bound"
            self.script.skip(path, declared, reason)
            return
        facts = {"cpp": place.cpp_of(declared.name)[2:], "is_class": isinstance(declared, Class)}
        facts = self.templates.setdefault(path, facts | {"overloads": []})
        facts["state"] = state.needed_by(declared.name, self.cells)
        parameters = declared.parameters if isinstance(declared, Function) else []
        facts["overloads"].append(
            [[asdict(p) for p in listed or ()] for listed in (declared.template, parameters)]
        )
        self.script.note("template", path, declared, declared.doc)

    def _spelled_arguments(self, template: str) -> list[list[str]]:
        """The instances that the cell's plain signatures, fields and aliases name."""
        texts = []
        for _, declared in exported(self.cell.root, Place()):
            if declared.template:
                continue
            if isinstance(declared, Function):
                texts += [declared.result, *(parameter.type for parameter in declared.parameters)]
            elif isinstance(declared, Class):
                texts += [field.type for field in declared.fields if field.public]
            else:
                texts.append(getattr(declared, "target", "") or getattr(declared, "type", ""))
        found = re.findall(rf"\b{template} ?<([^<>]+)>", " ".join(texts))
        return [[word.strip() for word in text.split(",")] for text in dict.fromkeys(found)]


def exported(scope: Scope, place: Place) -> Iterator[tuple[Place, Declaration]]:
    """The public declarations that are not members of a class."""
    for member in scope.members:
        if member.public and isinstance(member, Namespace):
            yield from exported(member, place.in_namespace(member))
        elif member.public:
            yield place, member


def aliases(declared: Declaration, arguments: Sequence[str]) -> str:
    """Declarations that give a template's parameters their values."""
    lines = []
    parameters: Sequence[Parameter] = declared.template or ()
    for index, parameter in enumerate(parameters):
        value = arguments[index] if index < len(arguments) else parameter.default
        if (
            value
            and parameter.name not in ("", "class", "typename")
            and "..." not in parameter.type
        ):
            keyword = "using" if parameter.type == "class" else f"static constexpr {parameter.type}"
            lines.append(f"{keyword} {parameter.name} = {value}; ")
    return "".join(lines)
