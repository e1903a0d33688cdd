"""Reads the public members of one class."""

from collections.abc import Iterator
from dataclasses import replace

from clang.cindex import Cursor, CursorKind

from ...interface import Name, Role, Type, Variable
from . import clang, names, operators
from .description import Description, Wanted
from .functions import UnboundError, value_of, with_self
from .index_use import unguarded_limits
from .parses import Origin
from .traits import Record

_ITERATORS = {"begin", "end", "cbegin", "cend", "rbegin", "rend", "crbegin", "crend"}
_PROTOCOLS = {"operator[]", "size"}  # Python asks whether a class has these
_LONG = Type("number", "long long", "int", const=True, dtype="i8")


class Members:
    def __init__(self, found: Description, wanted: Wanted) -> None:
        self._found, self._type, self._depth = found, wanted.type, wanted.depth + 1
        self._record = found.traits.record(wanted.type.cpp)
        self._pattern = clang.pattern(self._record.declared)
        self._is_instance = self._pattern != self._record.declared
        # A library's template may have hundreds, and most are slow to compile or do not compile.
        from_library = found.parse.origin(self._pattern) == Origin.LIBRARY
        self._on_demand = self._is_instance and from_library and not self._record.is_standard
        self._seen: set[object] = set()

    def read(self) -> None:
        for cursor, type_ in self._fields(self._record):
            with self._found.skipping(self._name(cursor)):
                self._field(cursor, type_)
        for cursor in self._record.methods:
            self._callable(cursor)
        for cursor in self._pattern.get_children():
            if cursor.kind == CursorKind.FRIEND_DECL:
                self._friend(cursor)
            elif cursor.kind.is_declaration() and _is_wanted(cursor):
                with self._found.skipping(self._name(cursor)):
                    self._other(cursor)

    def item(self) -> Type | None:
        """What iterating over it gives."""
        if not {"begin", "end"} <= set(self._method_names(self._record)):
            return None
        begin = f"{value_of(f'{self._type.cpp}&')}.begin()"
        written = self._found.parse.type_of(f"::std::decay_t<decltype(*{begin})>")
        item = written and self._found.types(written)
        if not item or self._found.types.obstacle(item):
            return None
        self._found.want(item, self._depth)
        return item

    def _method_names(self, record: Record) -> Iterator[str]:
        yield from (method.spelling for method in record.methods if clang.is_public(method))
        for cursor in clang.pattern(record.declared).get_children():
            if cursor.kind == CursorKind.USING_DECLARATION and clang.is_public(cursor):
                yield cursor.spelling

    def _name(self, cursor: Cursor | str) -> Name:
        name = cursor if isinstance(cursor, str) else names.python_name(cursor.spelling)
        return Name(name, self._type.key)

    # Fields

    def _fields(self, record: Record) -> Iterator[tuple[Cursor, Type]]:
        """Those of an unnamed union or struct count as the class's own."""
        for cursor, type_ in record.fields:
            if is_unnamed_member(cursor) and clang.is_public(cursor):
                yield from self._fields(self._found.traits.record(type_.cpp))
            elif cursor.spelling.isidentifier() and _is_wanted(cursor):
                yield cursor, type_

    def _field(self, cursor: Cursor, type_: Type) -> None:
        in_union = cursor.semantic_parent.kind == CursorKind.UNION_DECL
        if in_union and not cursor.type.get_canonical().is_pod():
            raise UnboundError("Python cannot tell whether it is the union's active member")
        same = (c for c in self._pattern.get_children() if c.kind == cursor.kind)
        written = (
            next((c for c in same if c.spelling == cursor.spelling), cursor)
            if self._is_instance
            else cursor
        )
        variable = Variable(
            self._name(cursor),
            cursor.spelling,
            type_,
            is_field=True,
            addressable=not cursor.is_bitfield() and type_.value is type_,
            computed=_uses_this(written),
        )
        self._found.add_variable(variable, cursor, self._depth)

    # Functions

    def _callable(self, cursor: Cursor) -> None:
        """A method, a constructor or a conversion; or a template of one."""
        sign, is_template = operators.symbol(cursor), cursor.kind == CursorKind.FUNCTION_TEMPLATE
        is_special = cursor.is_copy_constructor() or cursor.is_move_constructor() or sign == "="
        if is_special or cursor.kind == CursorKind.DESTRUCTOR or cursor.spelling in _ITERATORS:
            return
        if not _is_wanted(cursor) or clang.is_deleted(cursor) or not names.is_for_host(cursor):
            return
        role: Role = "function" if cursor.is_static_method() else "method"
        name, cpp = self._name(operators.called_as(sign) or cursor), cursor.spelling
        if clang.templated_kind(cursor) == CursorKind.CONSTRUCTOR:
            role, name, cpp = "constructor", self._name("__init__"), self._type.cpp
        elif role == "function":
            cpp = f"{self._type.cpp}::{cpp}"
        elif cursor.kind == CursorKind.CONVERSION_FUNCTION:
            result = self._found.types(cursor.result_type)
            name, cpp = self._name(operators.conversion(result) or cursor), f"operator {result.cpp}"
        is_protocol = cursor.kind == CursorKind.CONVERSION_FUNCTION or cursor.spelling in _PROTOCOLS
        is_template |= self._on_demand and not is_protocol
        with self._found.skipping(name):
            if sign and not name.path.startswith("__"):
                self._operator(cursor, sign, is_template)
            elif is_template:
                patterns = self._found.signatures.patterns(cursor)
                patterns = (
                    patterns if role == "function" else with_self(patterns, cursor, self._type)
                )
                self._found.add_template(cursor, name, role, cpp, patterns)
            else:
                self._function(cursor, name, role, cpp)

    def _function(self, cursor: Cursor, name: Name, role: Role, cpp: str) -> None:
        declarations = [cursor, *filter(None, [cursor.get_definition()])]
        owner = None if role == "function" else self._type
        function = self._found.signatures.read(declarations, name, role, cpp, owner)
        indices = [parameter.type.value.dtype[:1] for parameter in function.parameters[1:]]
        if name.path in ("__getitem__", "__call__") and indices in (["i"], ["u"]):
            limits = unguarded_limits(cursor, self._found.parse, self._found.types)
            function = replace(function, unguarded=limits)
        # A member of the class itself hides one that `using` brings in.
        if (signature := (name, *(p.type for p in function.parameters))) not in self._seen:
            self._seen.add(signature)
            self._found.add_function(function, cursor, self._depth)
            for other in operators.more_names(function):
                self._found.functions.append(replace(function, name=self._name(other)))

    def _operator(self, cursor: Cursor, sign: str, is_template: bool) -> None:
        patterns = with_self(self._found.signatures.patterns(cursor), cursor, self._type)
        ways = [
            w
            for w in operators.ways(sign, len(patterns), cursor.is_default_method())
            if not w.mirrored
        ]
        if not ways:
            raise UnboundError(operators.NO_SUCH_OPERATOR)
        for way in ways:
            name = self._name(way.name)
            if is_template:
                self._found.add_template(cursor, name, "operator", way.expression, patterns)
            elif way.compares:
                function = self._found.signatures.operator(cursor, name, way, self._type)
                self._found.add_function(function, cursor, self._depth)
            else:
                self._function(cursor, name, "method", cursor.spelling)

    def _friend(self, declaration: Cursor) -> None:
        kinds = (CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE)
        for cursor in (child for child in declaration.get_children() if child.kind in kinds):
            if operators.symbol(cursor):
                self._found.operators.append(cursor)
            elif cursor.is_definition() and self._found.is_own(cursor):
                self._hidden_friend(cursor)

    def _hidden_friend(self, cursor: Cursor) -> None:
        """Only a call finds it, through its arguments."""
        name, found = Name(names.path(cursor)), self._found
        with found.skipping(name):
            if self._is_instance or cursor.kind == CursorKind.FUNCTION_TEMPLATE:
                patterns = found.signatures.patterns(cursor)
                found.add_template(cursor, name, "function", cursor.spelling, patterns)
            elif not any(f.name == name and f.addressable for f in found.functions):
                function = found.signatures.read([cursor], name, "function", cursor.spelling, None)
                found.add_function(replace(function, addressable=False), cursor, self._depth)

    # The rest

    def _other(self, cursor: Cursor) -> None:
        found, kind, cpp = self._found, cursor.kind, f"{self._type.cpp}::{cursor.spelling}"
        if kind == CursorKind.FUNCTION_TEMPLATE:
            self._callable(cursor)
        elif kind == CursorKind.USING_DECLARATION:
            self._inherit(cursor, self._record)
            self._open_field(cursor)
        elif self._record.is_standard and kind != CursorKind.VAR_DECL:
            return
        elif kind == CursorKind.VAR_DECL:
            written = found.parse.type_of(f"decltype({cpp})") if self._is_instance else cursor.type
            if written:
                found.add_global(cursor, self._name(cursor), cpp, found.types(written), self._depth)
        elif kind == CursorKind.ENUM_DECL and cursor.is_anonymous():
            self._enumerators(cursor)
        elif kind in (*clang.CLASSES, CursorKind.ENUM_DECL) and not cursor.is_anonymous():
            written = found.parse.type_of(cpp) if self._is_instance else cursor.type
            if written and not found.types.obstacle(nested := found.types(written)):
                found.want(nested, self._depth - 1)
        elif kind in (CursorKind.CLASS_TEMPLATE, CursorKind.TYPE_ALIAS_TEMPLATE_DECL):
            found.add_class_template(cursor, self._name(cursor), cpp)

    def _enumerators(self, cursor: Cursor) -> None:
        if not self._is_instance:
            self._found.add_enumerators(cursor, self._name)
        for child in cursor.get_children() if self._is_instance else ():
            if child.kind == CursorKind.ENUM_CONSTANT_DECL and _is_wanted(child):
                cpp = f"{self._type.cpp}::{child.spelling}"
                self._found.variables.append(
                    Variable(self._name(child), cpp, _LONG, addressable=False)
                )

    def _open_field(self, using: Cursor) -> None:
        """`using Base::name;` also makes a private base's field public."""
        closed = (b for c, b in self._record.bases if b.form == "class" and not clang.is_public(c))
        for base in closed:
            for cursor, type_ in self._found.traits.record(base.cpp).fields:
                if cursor.spelling == using.spelling:
                    self._field(cursor, type_)

    def _inherit(self, using: Cursor, record: Record) -> None:
        """`using Base::name;` brings in the base's constructors, or its overloads of a method."""
        bases = [self._found.traits.record(b.cpp) for _, b in record.bases if b.form == "class"]
        is_constructor = inherits_constructors(using)
        if is_constructor:
            named = {c.referenced.spelling for c in using.get_children() if c.referenced}
            bases = [base for base in bases if base.declared.spelling in named] or bases
        for base in bases:
            written = list(clang.pattern(base.declared).get_children())
            templates = [c for c in written if c.kind == CursorKind.FUNCTION_TEMPLATE]
            matching = [
                member
                for member in (*base.methods, *templates)
                if (is_constructor and clang.templated_kind(member) == CursorKind.CONSTRUCTOR)
                or (not is_constructor and member.spelling == using.spelling)
            ]
            for member in matching:
                self._callable(member)
            for further in written:
                if further.kind == using.kind and (
                    inherits_constructors(further)
                    if is_constructor
                    else further.spelling == using.spelling
                ):
                    self._inherit(further, base)
            if not matching and not is_constructor:
                self._inherit(using, base)


def is_unnamed_member(field: Cursor) -> bool:
    return field.type.get_declaration().is_anonymous_record_decl()


def inherits_constructors(using: Cursor) -> bool:
    return using.spelling.partition("<")[0] == using.semantic_parent.spelling


def _is_wanted(member: Cursor) -> bool:
    return clang.is_public(member) and not member.spelling.startswith("_")


def _uses_this(field: Cursor) -> bool:
    kinds = CursorKind.MEMBER_REF_EXPR, CursorKind.CXX_THIS_EXPR
    # A member with no object before its dot is this one's.
    return any(next(c.get_children(), None) is None for c in clang.descendants(field, *kinds))
