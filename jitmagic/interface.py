"""What a C++ cell offers, as Clang read it, and how Python reaches that. This is data only.

Each `cpp` is text that names the thing from global scope, and is only ever given to a compiler.
An exported package carries a copy of this file.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

# fmt: off
Form = Literal[
    "void", "number", "char", "enum", "class", "duration", "time point",
    "pointer", "reference", "rvalue", "builtin array",
    "string", "string view",
    "array", "device array", "span", "matrix", "matrix view", "matrix expression", "tensor",
    "sparse", "sparse view",
    "vector", "sequence", "fixed sequence", "set", "multiset", "map", "multimap", "range",
    "tuple", "optional", "variant", "unique", "shared",
    "function", "callable", "signature",
    "parameter", "dependent", "unsupported",
]
# fmt: on
Role = Literal["function", "method", "constructor", "operator"]
Limit = Literal["low", "high"]

RENAMED = "_jit_own"  # the suffix of a cell's name that would clash with a library's
OVERRIDER = "::jit_python_"  # starts the name of a class that sends virtual calls to Python
FROM_FIELDS = "_jit_from_"  # with a count, the constructor of an aggregate from its first fields
INDIRECT: tuple[Form, ...] = ("pointer", "reference", "rvalue")
# Python holds a copy of one of these, so a write must be carried back.
CONTAINERS: tuple[Form, ...] = (
    "vector", "sequence", "fixed sequence", "set", "multiset", "map", "multimap", "matrix",
)  # fmt: skip
VIEWS: tuple[Form, ...] = ("string view", "span", "matrix view", "sparse view")


@dataclass(frozen=True)
class Type:
    form: Form
    cpp: str  # without its own const; empty if it depends on a template's parameter
    shown: str = field(default="", compare=False)  # as the user wrote it
    const: bool = False
    parts: tuple[Type, ...] = ()  # what it holds or points to; a signature's result comes first
    dtype: str = ""  # of a number, a char or an enum: NumPy's kind and size, as in "f8"
    extents: tuple[int, ...] = ()  # one for each dimension; -1 where any size will do
    fortran: bool = False  # a matrix that is stored by columns
    template: str = ""  # of an instance, the template's `cpp`; of a parameter, what identifies it
    arguments: tuple[Type, ...] = ()  # of an instance of a class template, those that are types
    tick: tuple[int, ...] = ()  # of a time, the seconds in one, as a numerator and a denominator

    def __hash__(self) -> int:
        return hash((self.form, self.cpp, self.const))

    @property
    def key(self) -> str:
        """The same in each binary that has the type."""
        return self.cpp.replace(RENAMED, "")

    @property
    def memory_key(self) -> str:
        """Types between which pointers are often cast have the same one."""
        if self.form == "builtin array":
            return self.parts[0].memory_key
        return "scalar" if self.form in ("number", "char", "enum") or self.tick else self.key

    @property
    def memory_keys(self) -> tuple[str, ...]:
        """With those of what it holds that is not among its parts."""
        holds_scalars = self.form in ("string", "string view", "tensor", "unsupported")
        return (
            self.memory_key,
            *["scalar"] * holds_scalars,
            *[self.form] * (self.form == "builtin array"),
        )

    @property
    def qualified(self) -> str:
        return f"{self.cpp} const" if self.const else self.cpp

    @property
    def value(self) -> Type:
        """The type itself, or what it refers to."""
        return self.parts[0] if self.form in ("reference", "rvalue") else self

    @property
    def target(self) -> Type:
        """The type itself, or what it refers or points to."""
        return self.parts[0] if self.form in INDIRECT else self

    @property
    def is_element(self) -> bool:
        """Whether NumPy has a dtype for it."""
        return self.form == "number" and self.dtype not in ("i16", "u16")

    @property
    def holds_numbers(self) -> bool:
        """Whether it is a vector whose memory is an array."""
        return self.form == "vector" and self.parts[0].is_element and self.parts[0].dtype != "b1"

    @property
    def holds_times(self) -> bool:
        return self.form in ("vector", "span", "array") and bool(self.parts[0].tick)

    @property
    def is_strided(self) -> bool:
        return self.template == "::jit::view"

    @property
    def is_function_pointer(self) -> bool:
        return self.form == "function" and not self.template

    @property
    def is_object_pointer(self) -> bool:
        return self.form in ("pointer", "unique", "shared") and self.parts[0].form == "class"

    @property
    def converted(self) -> Type:
        """Of a parameter, what is made for it. A pointer to a container works as a reference."""
        by_address = self.form == "pointer" and self.parts[0].form in (*CONTAINERS, "string")
        return self.parts[0] if by_address else self.value

    @property
    def writes(self) -> bool:
        """Whether C++ can change the caller's value through it."""
        return self.form in ("pointer", "reference") and not self.parts[0].const

    @property
    def is_box(self) -> bool:
        """Whether C++ can change a value through it that in Python could not change."""
        value = self.converted
        return self.writes and value is not self and (value.is_element or value.form == "string")

    @property
    def points(self) -> bool:
        """Whether it is, or holds, a pointer or a view that owns nothing."""
        if self.form in ("function", "callable", "class"):
            return False
        return self.form in ("pointer", *VIEWS) or any(part.points for part in self.parts)

    def referred(self, const: bool = False, rvalue: bool = False) -> Type:
        """A reference to it."""
        target, sign = replace(self, const=const), "&&" if rvalue else "&"
        shown = f"{'const ' * const}{self.shown.removeprefix('const ')}{sign}"
        return Type(
            "rvalue" if rvalue else "reference", target.qualified + sign, shown, parts=(target,)
        )

    def walk(self) -> Iterator[Type]:
        yield self
        for part in self.parts:
            yield from part.walk()


VOID = Type("void", "void", "void")


# Where pointers are. A key is a type's `memory_key`.

ANYTHING = "*"
# What a field points to has no pointers, or may have some, or is a vector's items that may.
FLAT, POINTING, VECTOR = range(3)
Span = tuple[int, int, int]  # an offset, a size, and one of those depths
WHOLE_BLOCK: Span = (0, 0, POINTING)  # all of the heap block that a value is in


@dataclass(frozen=True)
class Region:
    """Fields that hold pointers of the same sort."""

    spans: tuple[Span, ...] = ()  # with none, there is no way to look at it
    aims: frozenset[str] = frozenset()  # the keys of what it may point to without owning that
    owns: frozenset[str] = frozenset()  # the keys of what is in the memory that it owns
    adopts: bool = False  # a smart pointer in it may have taken over a raw one
    shares: bool = False  # it owns through a shared_ptr
    calls: bool = False  # it has a std::function that is its alone

    @property
    def points(self) -> bool:
        return bool(self.aims) or self.adopts

    def at(self, *spans: Span) -> Region:
        return replace(self, spans=spans)


UNKNOWN = Region(aims=frozenset([ANYTHING]), owns=frozenset([ANYTHING]), adopts=True)


@dataclass(frozen=True)
class Memory:
    regions: tuple[Region, ...] = ()
    contents: frozenset[str] = frozenset()  # the keys of all that can be reached from it


@dataclass(frozen=True)
class Global:
    """A variable with static storage, whether it is bound or not."""

    symbol: str
    region: Region | None
    depth: int
    per_thread: bool


@dataclass(frozen=True)
class Static:
    """A variable that must exist once, however many binaries have code that reaches it."""

    name: str
    symbol: str  # empty inside a template, where each instance has its own
    scope: tuple[str, ...]  # the full name of the declaration at namespace scope that has it
    file: str  # empty in the cell itself
    header: str  # if it is in a local header, a digest of that and of its declaration
    layout: str
    version: str  # of a constant, a digest of all that it is worked out from
    is_shared: bool  # if not, no other binary can be pointed at it
    is_unguarded: bool  # each binary initialises it


def may_point_into(aims: frozenset[str], contents: frozenset[str]) -> bool:
    is_open = ANYTHING in aims or ANYTHING in contents
    return bool(aims and contents) and (is_open or not aims.isdisjoint(contents))


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    default: str = ""  # as C++, with macros expanded
    constant: str = ""  # the default's value as a literal, where Clang can work that out
    is_pack: bool = False


@dataclass(frozen=True)
class Name:
    """Where Python finds something."""

    path: str  # dotted, from its owner
    owner: str = ""  # a class's `cpp`, or else the cell's module


@dataclass(frozen=True)
class Function:
    name: Name
    role: Role
    cpp: str  # a function's full name, a method's own name, or an operator as in "{0} + {1}"
    parameters: tuple[Parameter, ...]  # a method's first is `self`
    result: Type
    doc: str = ""
    addressable: bool = False
    fixed_arity: bool = False  # it was deduced for a call that gave its last parameter
    attributed: bool = False  # it has attributes, which may force it to be inlined
    symbol: str = ""  # the linker's name for it, if a library must define it
    scope: tuple[str, ...] = ()  # the namespaces in which its defaults were written
    unguarded: tuple[Limit, ...] = ()  # of a subscript: those that nothing holds its index to


@dataclass(frozen=True)
class Variable:
    name: Name
    cpp: str  # a field's own name, or a global's full name
    type: Type
    doc: str = ""
    is_field: bool = False
    addressable: bool = True  # a bit field, a reference, or a constant with no definition is not
    computed: bool = False  # its default depends on another field
    symbol: str = ""


@dataclass(frozen=True)
class Constant:
    """An enumerator of an unnamed enum, or a header's macro."""

    name: Name
    value: int | float | str


@dataclass(frozen=True)
class Enum:
    name: Name
    type: Type
    members: tuple[tuple[str, int], ...]
    scoped: bool
    doc: str = ""
    exported: bool = True
    library: str = ""
    layout: str = ""


@dataclass(frozen=True)
class Class:
    name: Name
    type: Type
    doc: str = ""
    exported: bool = True  # if not, it is here only because a signature mentions it
    library: str = ""  # tells apart a library's classes, which all cells share
    layout: str = ""  # the same for classes whose objects can stand for each other
    complete: bool = True
    described: bool = True  # its members are here; if not, another binary has them, or none does
    bases: tuple[Type, ...] = ()
    virtuals: bool = False
    abstract: bool = False
    overridable: tuple[tuple[str, bool], ...] = ()  # each virtual function, and whether it is pure
    raises: str = ""  # of an exception's class, the kind of Python's that it is
    has_what: bool = False  # it derives from std::exception
    aggregate: bool = False
    by_field: bool = False  # as an aggregate, it can start from its defaults and then be assigned
    declares_constructors: bool = False
    plain: bool = False  # its public fields are its whole state
    size: int = 0
    alignment: int = 1
    dtype: str = ""  # of a struct that NumPy can hold, a Python literal that describes it
    memory: Memory = Memory()
    trivial: bool = False  # it is plain old data
    destructs: bool = False  # it has a destructor that does something
    borrows: bool = False  # it can write to a container that is not its own
    copyable: bool = False
    declares_copy: bool = False
    shallow_copy: bool = False  # a copy would share what its destructor frees
    shallow_assignment: bool = False
    item: Type | None = None  # what iterating over it gives


@dataclass(frozen=True)
class Template:
    """Its overloads have patterns for types, with parts of the form "parameter"."""

    name: Name
    role: Role | Literal["class"]
    cpp: str
    parameters: tuple[Parameter, ...]  # the template's own
    # For each overload, the template's own parameters and then the function's.
    overloads: tuple[tuple[tuple[Parameter, ...], tuple[Parameter, ...]], ...] = ()
    doc: str = ""
    looks_inside: bool = False  # its code indexes a parameter, walks it, or uses a member of it


@dataclass(frozen=True)
class Interface:
    functions: tuple[Function, ...] = ()
    variables: tuple[Variable, ...] = ()
    constants: tuple[Constant, ...] = ()
    classes: tuple[Class, ...] = ()  # each after its bases
    enums: tuple[Enum, ...] = ()
    templates: tuple[Template, ...] = ()
    aliases: tuple[tuple[Name, Type], ...] = ()
    skipped: tuple[tuple[Name, str], ...] = ()  # each with the reason
    private: tuple[str, ...] = ()  # what it defines at the top level, and does not export
    state: tuple[str, ...] = ()  # mutable globals and static locals, but no library's
    globals: tuple[Global, ...] = ()
    statics: tuple[Static, ...] = ()
    polymorphic: tuple[tuple[str, str], ...] = ()  # the key and layout of each such class of cells
    borrows: bool = False  # one of those can write to a container that is not its own
    instance: Type | None = None  # the class, when this describes an instance of a class template

    @property
    def types(self) -> tuple[Class | Enum, ...]:
        return *self.classes, *self.enums


# How Python reaches it. The glue exports tables of addresses, and an `int` below is a slot in one.


@dataclass(frozen=True)
class Binding:
    """One way to call into C++."""

    name: Name
    kind: Literal["function", "method", "constructor", "get", "set", "get item", "set item"]
    parameters: tuple[Parameter, ...]
    result: Type
    thunks: tuple[int, ...]  # the first takes every argument, and each next one takes one fewer
    callee: int | None = None  # the address or the offset that a thunk is given
    defaults: tuple[Binding | None, ...] = ()  # for a parameter that keywords pass over
    doc: str = ""
    unguarded: tuple[Limit, ...] = ()
    cpp: str = ""  # of a function that needs no object, for a loop to call


@dataclass(frozen=True)
class ClassSlots:
    destroy: int | None
    identify: int | None  # finds the most derived class of a polymorphic object
    upcasts: tuple[int, ...]  # one for each base
    type_name: int | None = None  # as C++ gives it at run time


@dataclass(frozen=True)
class Conversion:
    """What the glue does for one type. A class has only `copy` and `move`, for use in others."""

    size: int | None = None
    destroy: int | None = None
    build: int | None = None
    split: int | None = None
    copy: int | None = None
    move: int | None = None
    call: Binding | None = None  # of a std::function


@dataclass(frozen=True)
class Plan:
    """A slot is null where C++ forbids the operation, or where its glue failed to compile."""

    interface: Interface
    bindings: tuple[Binding, ...]
    classes: Mapping[str, ClassSlots]  # by `cpp`
    conversions: Mapping[tuple[Form, str], Conversion]  # by form and `cpp`
    skipped: tuple[tuple[Name, str], ...]
    # The slots in each array that the binary exports.
    tables: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    failures: Mapping[int, str] = field(default_factory=dict)
    data: tuple[Region, ...] | None = None  # the globals that have pointers; None if any may
