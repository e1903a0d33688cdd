"""An Interface while it is being gathered, with the classes that are still to be read."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from clang.cindex import Cursor, CursorKind, TLSKind

from ...interface import Constant, Function, Name, Parameter, Role, Template, Type, Variable
from . import clang, names
from .comments import documentation
from .functions import Functions, UnboundError
from .memory import Layouts
from .parses import Origin, Parse
from .requests import Read
from .traits import Traits
from .types import DTYPE_KINDS, Types

# A class that a signature mentions is read, and so are those that its own members mention.
# Any further one is bound with no members, or one signature could bring in a whole library.
DEEPEST = 2


@dataclass
class Wanted:
    """A class or an enum that is to be bound."""

    type: Type
    depth: int
    name: Name | None = None  # where the cell exports it


class Description:
    def __init__(self, parse: Parse, request: Read) -> None:
        self.parse, self.request = parse, request
        self.types = Types(parse)
        self.traits = Traits(self.types)
        self.layouts = Layouts(self.types, self.traits)
        self.signatures = Functions(parse, self.types)
        self.known = request.known
        self.wanted: dict[str, Wanted] = {}
        self.unread: deque[Wanted] = deque()
        self.functions: list[Function] = []
        self.variables: list[Variable] = []
        self.constants: list[Constant] = []
        self.templates: dict[Name, Template] = {}
        self.aliases: list[tuple[Name, Type]] = []
        self.skipped: dict[Name, str] = {}
        self.operators: list[Cursor] = []  # those that are no members; they wait for the classes
        self.extended: set[str] = set()  # classes that have an operator from the user's code
        self.reaches_outside = False

    def documentation(self, cursor: Cursor) -> str:
        return documentation(self.parse, cursor)

    def is_own(self, cursor: Cursor) -> bool:
        """Whether the cell, or a header that it binds, exports it from namespace scope."""
        origin = self.parse.origin(cursor)
        in_header = origin == Origin.BOUND_HEADER
        return (in_header or origin == Origin.CELL) and names.is_exported(cursor, in_header)

    def want(self, type_: Type, depth: int, name: Name | None = None) -> None:
        for part in type_.walk():
            if part.form not in ("class", "enum"):
                continue
            if part.cpp not in self.wanted:
                self.wanted[part.cpp] = Wanted(replace(part, const=False), depth)
                self.unread.append(self.wanted[part.cpp])
            wanted = self.wanted[part.cpp]
            wanted.depth, wanted.name = min(wanted.depth, depth), wanted.name or name

    def is_described(self, type_: Type) -> bool:
        wanted = self.wanted.get(type_.cpp)
        return bool(wanted and wanted.depth <= DEEPEST and type_.key not in self.known)

    def _check_wanted(self, types: Iterable[Type], allows: Callable[[Type], bool]) -> None:
        for part in (part for type_ in types for part in type_.walk()):
            if part.form == "class" and part.cpp not in self.wanted and not allows(part):
                raise UnboundError(f"no function of this cell takes or returns a {part.shown}")

    @contextlib.contextmanager
    def skipping(self, name: Name) -> Iterator[None]:
        try:
            yield
        except UnboundError as error:
            self.skipped[name] = str(error)

    def add_function(self, function: Function, cursor: Cursor, depth: int) -> None:
        """`depth` is that of the classes that it mentions."""
        is_foreign = self.parse.origin(cursor) != Origin.CELL
        if function.symbol and not (is_foreign or self.parse.source.has_libraries):
            raise UnboundError("it is declared, but not defined")
        types = [function.result, *(parameter.type for parameter in function.parameters)]
        if depth > 1 and names.is_standard(cursor):
            self._check_wanted(types, lambda part: False)
        for type_ in types:
            self.want(type_, depth)
        self.reaches_outside |= bool(function.symbol) or (
            is_foreign and not names.is_standard(cursor)
        )
        self.functions.append(function)

    def add_variable(self, variable: Variable, cursor: Cursor, depth: int) -> None:
        if clang.is_invalid(cursor):
            raise UnboundError("Clang could not read its declaration")
        if cursor.kind == CursorKind.VAR_DECL and cursor.tls_kind != TLSKind.NONE:
            raise UnboundError("each thread has its own")
        if obstacle := self.types.obstacle(variable.type):
            raise UnboundError(obstacle)
        # A generator or a mutex would slow every edit, and is seldom meant for Python.
        self._check_wanted([variable.type], lambda t: not self.traits.record(t.cpp).is_standard)
        self.want(variable.type, depth)
        self.reaches_outside |= bool(variable.symbol)
        self.variables.append(replace(variable, doc=documentation(self.parse, cursor)))

    def add_global(self, cursor: Cursor, name: Name, cpp: str, type_: Type, depth: int) -> None:
        """Or a static member."""
        is_defined = cursor.get_definition() is not None
        is_foreign = self.parse.origin(cursor) != Origin.CELL
        has_value = type_.const and clang.initialiser(cursor) is not None
        if not (is_defined or has_value or is_foreign or self.parse.source.has_libraries):
            raise UnboundError("it is declared, but not defined")
        symbol = "" if is_defined or has_value else cursor.mangled_name
        variable = Variable(
            name, cpp, type_, addressable=is_defined or not has_value, symbol=symbol
        )
        self.add_variable(variable, cursor, depth)

    def add_enumerators(self, cursor: Cursor, place: Callable[[str], Name]) -> None:
        for name, value in enumerators(cursor):
            if self.parse.has_error_in(cursor):
                self.skipped[place(name)] = "Clang could not work out its value"
            else:
                self.constants.append(Constant(place(name), value))

    def add_template(
        self, cursor: Cursor, name: Name, role: Role, cpp: str, patterns: Sequence[Parameter]
    ) -> None:
        own = self.signatures.own_parameters(cursor)
        made = Template(name, role, cpp, own, doc=documentation(self.parse, cursor))
        template = self.templates.setdefault(name, made)
        if (overload := (own, tuple(patterns))) not in template.overloads:
            overloads = (*template.overloads, overload)
            self.templates[name] = replace(
                template, overloads=overloads, doc=template.doc or made.doc
            )
        if role == "function" and _looks_inside(cursor):
            self.templates[name] = replace(self.templates[name], looks_inside=True)

    def add_class_template(self, cursor: Cursor, name: Name, cpp: str) -> None:
        own = self.signatures.own_parameters(cursor)
        self.templates[name] = Template(
            name, "class", cpp, own, (), documentation(self.parse, cursor)
        )


def _looks_inside(function: Cursor) -> bool:
    kinds = CursorKind.MEMBER_REF_EXPR, CursorKind.ARRAY_SUBSCRIPT_EXPR, CursorKind.CALL_EXPR
    uses = (next(use.get_children(), None) for use in clang.descendants(function, *kinds))
    walked = (
        c
        for loop in clang.descendants(function, CursorKind.CXX_FOR_RANGE_STMT)
        for c in loop.get_children()
    )
    named = (c.referenced for c in (*uses, *walked) if c and c.kind == CursorKind.DECL_REF_EXPR)
    return any(target and target.kind == CursorKind.PARM_DECL for target in named)


def enumerators(cursor: Cursor) -> Iterator[tuple[str, int]]:
    is_signed = DTYPE_KINDS.get(cursor.enum_type.get_canonical().kind) == "i"
    for child in cursor.get_children():
        if child.kind == CursorKind.ENUM_CONSTANT_DECL and not child.spelling.startswith("_"):
            yield names.python_name(child.spelling), clang.enumerator_value(child, is_signed)


def bracketed(shown: str) -> str:
    """The arguments that end the name of an instance, as in `[double, 3]`."""
    depth = 0
    for index in reversed(range(len(shown) if shown.endswith(">") else 0)):
        depth += {">": 1, "<": -1}.get(shown[index], 0)
        if not depth:
            return f"[{shown[index + 1 : -1].replace('.', '_')}]"
    return ""
