"""Glue as a list of items, one for each thing bound, so that one that fails costs only itself."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ...builder.diagnostics import Diagnostic
from .. import lexical
from ..lexical import literal
from ..model import Class, Declaration, Namespace, python_name
from ..syntax import Edit

GLUE = "<glue>"  # the file name that compilers are given for it

# A macro of the cell's with one of these names must not reach the glue.
_VOCABULARY = """traits function with_default expression variable field item_setter structure
existing constructor implicit_constructor from_fields blank copier iterable enumeration note
pick of of_const Scope Type TypeIn jit glue std auto static struct const void return decltype
typename template using cold gnu str ostringstream"""


@dataclass(frozen=True)
class Place:
    """A scope, as C++ and Python name it."""

    cpp: str = ""
    path: str = ""
    namespaces: tuple[str, ...] = ()
    classes: tuple[tuple[Class, str, str], ...] = ()  # each with its C++ name, and aliases for it

    def cpp_of(self, name: str) -> str:
        return f"{self.cpp}::{name}"

    def path_of(self, name: str) -> str:
        return f"{self.path}.{python_name(name)}".lstrip(".")

    def in_namespace(self, namespace: Namespace) -> Place:
        path = self.path if namespace.inline else self.path_of(namespace.name)
        return Place(self.cpp_of(namespace.name), path, (*self.namespaces, namespace.name))

    def in_class(self, declared: Class, arguments: str = "", aliases: str = "") -> Place:
        cpp = self.cpp_of(declared.name) + (f"<{arguments}>" if arguments else "")
        path = self.path_of(declared.name)
        path += f"[{arguments.replace('.', '_')}]" if arguments else ""
        return replace(self, cpp=cpp, path=path, classes=(*self.classes, (declared, cpp, aliases)))


@dataclass
class _Item:
    key: tuple[str, str, int]
    place: Place
    statement: str
    marker: str
    caster: str


@dataclass
class Failures:
    """What the compiler has refused so far."""

    counts: Counter[tuple[str, str, int]] = field(default_factory=Counter)
    reasons: dict[tuple[str, str, int], str] = field(default_factory=dict)


class Script:
    def __init__(self, failures: Failures) -> None:
        self.failures = failures
        self.types: dict[str, str] = {}  # "class" or "enum", by the C++ name of each one bound
        self.friends: list[Edit] = []
        self._types: list[_Item] = []  # these go first, since any function may use them
        self._others: list[_Item] = []
        self._seen: Counter[tuple[str, str]] = Counter()
        self._lines: dict[int, Sequence[_Item]] = {}

    def add(
        self, place: Place, path: str, declared: Declaration, forms: Sequence[str], caster: str = ""
    ) -> bool:
        """Add the first of these statements that has not failed, and tell whether there was one."""
        self._seen[path, declared.name] += 1
        key = path, declared.name, self._seen[path, declared.name]
        if (failed := self.failures.counts[key]) >= len(forms):
            if "._jit" not in path:
                reason = self.failures.reasons[key]
                ours = "jit::glue" in reason  # the compiler's words would be about our code
                reason = "this form of declaration is not supported" if ours else reason
                self.skip(path, declared, f"its binding did not compile: {reason}")
            return False
        item = _Item(key, place, forms[failed], declared.marker, caster)
        (self._types if caster else self._others).append(item)
        return True

    def add_type(
        self, place: Place, path: str, declared: Declaration, kind: str, name: str, statement: str
    ) -> bool:
        caster = f"JIT_{kind.upper()}({literal(name)}, ::{name});"
        added = name not in self.types and self.add(place, path, declared, [statement], caster)
        if added:
            self.types[name] = kind
        return added

    def note(self, kind: str, path: str, declared: Declaration, text: str) -> None:
        statement = call("note", literal(kind), literal(path), literal(text))
        self._others.append(_Item(("", "", 0), Place(), statement, declared.marker, ""))

    def skip(self, path: str, declared: Declaration, reason: str) -> None:
        self.note("skipped", path, declared, reason)

    def render(self, traits: Iterable[str], macros: Iterable[str]) -> str:
        lines = [f"#undef {name}" for name in _VOCABULARY.split() if name in macros]

        def write(items: Sequence[_Item], code: str) -> None:
            for line in code.split("\n"):
                lines.append(line)
                self._lines[len(lines)] = items

        for item in self._types:
            write([item], _if_kept(item.marker, item.caster))
        calls = [f"{call('traits', literal(' '.join(traits)))};"]
        runs = itertools.groupby([*self._types, *self._others], lambda i: (i.place, i.marker))
        for number, ((place, marker), run) in enumerate(runs):
            items = list(run)
            opening, closing, name = self._scope(place, items, f"jit_{number}")
            write(items, f"\n#ifdef {marker}\n{opening}" if marker else f"\n{opening}")
            for item in items:
                write([item], f"    {item.statement};")
            write(items, f"{closing}\n#endif" if marker else closing)
            calls.append(_if_kept(marker, f"{name}();"))
        return "\n".join(
            [*lines, "", "static void jit_bind() {", *(f"    {c}" for c in calls), "}\n"]
        )

    def blame(self, errors: Sequence[Diagnostic]) -> bool:
        """Record the items behind these errors, and tell whether another try can do better."""
        blamed: dict[tuple[str, str, int], str] = {}
        for error in errors:
            lines = (spot.line for spot in (error, *error.notes) if spot.file == GLUE)
            for item in next(filter(None, map(self._lines.get, lines)), ()):
                blamed.setdefault(item.key, error.message.removeprefix("static assertion failed: "))
        if not blamed:  # a compiler may not say where it needed an implicit copy
            implicit = (i for i in self._others if i.key[0].endswith(("_jit_copy", "__iter__")))
            blamed = {item.key: errors[0].message for item in implicit}
        blamed.pop(("", "", 0), None)
        self.failures.counts.update(blamed.keys())
        self.failures.reasons |= {key: reason[:200] for key, reason in blamed.items()}
        return bool(blamed)

    def _scope(self, place: Place, items: Sequence[_Item], name: str) -> tuple[str, str, str]:
        """The start, the end and the name of a function that sees what the declarations saw."""
        names = list(place.namespaces)
        opening = [f"namespace {namespace} {{" for namespace in place.namespaces]
        for depth, (declared, cpp, aliases) in enumerate(place.classes):
            names.append(name + "_" * depth)
            opening.append(f"struct {names[-1]} : ::jit::glue::Scope<{cpp}> {{ {aliases}".strip())
            private = {member.name for member in declared.members if not member.public}
            used = lexical.words(lexical.code_only(" ".join(item.statement for item in items)))
            if private & used - {declared.name}:
                self.friends.append((declared.end, declared.end, f"friend struct {name};"))
        names.append("jit_run" if place.classes else name)
        opening.append(f"[[gnu::cold]] static void {names[-1]}() {{")
        closing = ["}", *["};"] * len(place.classes), *["}"] * len(place.namespaces)]
        return "\n".join(opening), "\n".join(closing), "::".join(names)


def _if_kept(marker: str, code: str) -> str:
    return f"#ifdef {marker}\n{code}\n#endif" if marker else code


def call(word: str, *arguments: str) -> str:
    return f"jit_cell::{word}({', '.join(arguments)})"
