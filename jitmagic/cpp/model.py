"""What a cell declares. The parser finds names, and types stay text for the compiler to judge."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from dataclasses import dataclass, field

RENAMED = "_jit_own"  # the suffix of a name that would clash with a library's


def python_name(name: str) -> str:
    name = name.removesuffix(RENAMED)
    return f"{name}_" if keyword.iskeyword(name) else name


@dataclass
class Parameter:
    name: str
    type: str
    default: str = ""


@dataclass(kw_only=True, eq=False)
class Declaration:
    name: str
    doc: str = ""
    marker: str = ""  # a macro that is defined if the preprocessor keeps this declaration
    public: bool = True
    obstacle: str = ""  # why it cannot be bound, where the syntax already shows that
    template: list[Parameter] | None = None  # a type parameter's type is "class"


@dataclass(kw_only=True, eq=False)
class Function(Declaration):
    parameters: list[Parameter]
    result: str = ""  # empty if it is deduced, or was not understood
    const: bool = False
    static: bool = False
    friend: bool = False
    defined: bool = True
    defaulted: bool = False
    deleted: bool = False
    is_lambda: bool = False


@dataclass(kw_only=True, eq=False)
class Variable(Declaration):
    type: str
    initial: str = ""  # a field's default
    const: bool = False
    changeable: bool = False  # it is not const, or what it points to is not
    static: bool = False
    defined: bool = True
    is_array: bool = False
    addressable: bool = True  # a bit field, a reference member or an enumerator is not


@dataclass(kw_only=True, eq=False)
class Enum(Declaration):
    members: list[str]


@dataclass(kw_only=True, eq=False)
class Alias(Declaration):
    target: str


@dataclass(kw_only=True, eq=False)
class Scope(Declaration):
    members: list[Declaration] = field(default_factory=list)

    def walk(self) -> Iterator[Declaration]:
        for member in self.members:
            yield member
            if isinstance(member, Scope):
                yield from member.walk()


@dataclass(kw_only=True, eq=False)
class Namespace(Scope):
    inline: bool = False


@dataclass(kw_only=True, eq=False)
class Class(Scope):
    bases: list[str] = field(default_factory=list)
    inherits_constructors: bool = False
    opaque: bool = False  # its named fields do not tell its state, as in a union
    end: int = 0  # the offset of its closing brace

    @property
    def fields(self) -> list[Variable]:
        return [m for m in self.members if isinstance(m, Variable) and not m.static]

    def functions(self, name: str) -> list[Function]:
        return [m for m in self.members if isinstance(m, Function) and m.name == name]
