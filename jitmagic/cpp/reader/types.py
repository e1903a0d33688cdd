"""Clang's types as ours."""

import ctypes
import functools
import re
from dataclasses import replace
from typing import Any

from clang import cindex
from clang.cindex import Cursor, CursorKind, TypeKind

from ...interface import RENAMED, Form, Type
from . import clang, names
from .parses import Origin, Parse

CALLABLE = "::jit::glue::Callable"

# fmt: off
DTYPE_KINDS = {
    getattr(TypeKind, name): kind
    for kind, listed in {
        "b": "BOOL", "f": "FLOAT DOUBLE LONGDOUBLE",
        "i": "CHAR_S SCHAR SHORT INT LONG LONGLONG INT128 WCHAR",
        "u": "CHAR_U UCHAR USHORT UINT ULONG ULONGLONG UINT128 CHAR16 CHAR32",
    }.items()
    for name in listed.split()
}
_INDIRECT: dict[TypeKind, tuple[Form, str]] = {
    TypeKind.POINTER: ("pointer", "*"), TypeKind.LVALUEREFERENCE: ("reference", "&"),
    TypeKind.RVALUEREFERENCE: ("rvalue", "&&"),
}
# The form of each library template, and how many of its arguments are its parts.
_LIBRARY: dict[str, tuple[Form, int | None]] = {
    "std::basic_string": ("string", 1), "std::basic_string_view": ("string view", 1),
    "std::complex": ("number", 1), "std::span": ("span", 1), "std::vector": ("vector", 1),
    "std::deque": ("sequence", 1), "std::list": ("sequence", 1),
    "std::array": ("fixed sequence", 1), "std::valarray": ("fixed sequence", 1),
    "std::set": ("set", 1), "std::unordered_set": ("set", 1),
    "std::multiset": ("multiset", 1), "std::unordered_multiset": ("multiset", 1),
    "std::map": ("map", 2), "std::unordered_map": ("map", 2),
    "std::multimap": ("multimap", 2), "std::unordered_multimap": ("multimap", 2),
    "std::pair": ("tuple", 2), "std::tuple": ("tuple", None), "std::optional": ("optional", 1),
    "std::variant": ("variant", None), "std::function": ("function", 1),
    "std::unique_ptr": ("unique", 1), "std::shared_ptr": ("shared", 1),
    "std::monostate": ("void", 0), "std::nullopt_t": ("void", 0),
    "std::initializer_list": ("unsupported", 1),
    "jit::array": ("array", 1), "jit::view": ("array", 1),
    "jit::device_array": ("device array", 1),
    "at::Tensor": ("tensor", 0),
}
# fmt: on
_UNNAMEABLE = re.compile(r"\((?:lambda|unnamed|anonymous (?!namespace))")
_process = ctypes.CDLL(None)


class Types:
    def __init__(self, parse: Parse) -> None:
        self._parse = parse
        self._described: dict[tuple[str, str], Type] = {}
        self.originals: dict[str, cindex.Type] = {}  # of classes and enums, by `cpp`
        self.nicknames: dict[str, str] = {}  # the alias by which each was first mentioned
        self._hidden: dict[str, str] = {}  # why glue cannot name it
        self.lacks_a_header = False  # a library's template was only declared

    def __call__(self, written: cindex.Type) -> Type:
        canonical = written.get_canonical()
        key = written.spelling, canonical.spelling
        if key not in self._described:
            found = self._describe(written, clang.unqualified(canonical))
            const = found.const or canonical.is_const_qualified()
            self._described[key] = replace(found, shown=_shown(key[0]), const=const)
        return self._described[key]

    def obstacle(self, type_: Type) -> str:
        """Why no glue can be written for it."""
        for part in type_.walk():
            if part.cpp in self._hidden or part.form == "unsupported":
                return f"{part.shown} {self._hidden.get(part.cpp, 'has no Python counterpart')}"
        return ""

    def _spelled(self, type_: cindex.Type) -> str:
        cpp: str = type_.get_fully_qualified_name(self._parse.policy, True)
        cpp = cpp.replace("(anonymous namespace)::", "")
        if _UNNAMEABLE.search(cpp):
            self._hidden[cpp] = "has no name"
        return cpp

    def _describe(self, written: cindex.Type, type_: cindex.Type) -> Type:
        kind = type_.kind
        if kind in DTYPE_KINDS:
            form: Form = "char" if kind in (TypeKind.CHAR_S, TypeKind.CHAR_U) else "number"
            return Type(form, type_.spelling, dtype=f"{DTYPE_KINDS[kind]}{type_.get_size()}")
        if kind in (TypeKind.VOID, TypeKind.NULLPTR):
            return Type("void", "void" if kind == TypeKind.VOID else "decltype(nullptr)")
        if kind in _INDIRECT:
            target = (written if written.kind == kind else type_).get_pointee()
            volatile = " volatile" * target.get_canonical().is_volatile_qualified()
            part, (form, sign) = self(target), _INDIRECT[kind]
            form = "function" if (form, part.form) == ("pointer", "signature") else form
            return Type(form, part.cpp and f"{part.qualified}{volatile}{sign}", parts=(part,))
        if kind == TypeKind.FUNCTIONPROTO:
            parts = tuple(map(self, (type_.get_result(), *type_.argument_types())))
            cpp = f"::jit::glue::Named<{self._spelled(type_)}>" if all(p.cpp for p in parts) else ""
            return Type(
                "unsupported" if type_.is_function_variadic() else "signature", cpp, parts=parts
            )
        if kind == TypeKind.CONSTANTARRAY:
            return self._builtin_array(written.get_canonical(), type_)
        if kind == TypeKind.ENUM:
            declared = type_.get_declaration()
            return self._named(
                written, type_, Type("enum", "", dtype=self(declared.enum_type).dtype)
            )
        if kind in (TypeKind.RECORD, TypeKind.UNEXPOSED):
            return self._record(written, type_)
        is_dependent = kind in (TypeKind.DEPENDENT, TypeKind.DEPENDENTSIZEDARRAY)
        return Type("dependent", "") if is_dependent else Type("unsupported", type_.spelling)

    def _builtin_array(self, qualified: cindex.Type, type_: cindex.Type) -> Type:
        inner = self(type_.element_type)
        nested = inner.form == "builtin array"
        element = inner.parts[0] if nested else inner
        element = replace(element, const=element.const or qualified.is_const_qualified())
        extents = (type_.element_count, *(inner.extents if nested else ()))
        cpp = f"::jit::glue::Named<{element.cpp}{''.join(f'[{n}]' for n in extents)}>"
        return Type(
            "builtin array", element.cpp and cpp, "", element.const, (element,), "", extents
        )

    def _record(self, written: cindex.Type, type_: cindex.Type) -> Type:
        declared, is_concrete = type_.get_declaration(), type_.kind == TypeKind.RECORD
        if not is_concrete and declared.kind not in (*clang.CLASS_TEMPLATES, *clang.CLASSES):
            if named := re.fullmatch(r"(type-parameter-\d+-\d+)(?:\.\.\.)?", type_.spelling):
                return Type("parameter", "", template=named[1])
            return Type("dependent", "")
        name = names.cpp_name(declared)
        listed = map(type_.get_template_argument_type, range(type_.get_num_template_arguments()))
        arguments = tuple(self(item) for item in listed if item.kind != TypeKind.INVALID)
        cpp = self._spelled(type_) if is_concrete else ""
        if name == CALLABLE:
            return Type("callable", cpp, parts=self._calls_of(declared))
        form, count = _LIBRARY.get(name[2:], (None, None))
        if form and next(clang.parents(declared)).kind == CursorKind.NAMESPACE:
            template = declared.specialized_template or declared
            self.lacks_a_header |= template.get_definition() is None
            found = Type(form, cpp, parts=arguments[:count], template=name, arguments=arguments)
            return _library_type(found, declared, arguments) if is_concrete else found
        if not is_concrete:
            return Type("dependent", "", template=name, arguments=arguments)
        if special := _time(cpp, name, type_, arguments) or _sparse(cpp, name, declared, arguments):
            return special
        if name.startswith("::Eigen::") and (matrix := self._matrix(cpp, name)):
            return matrix
        return self._named(written, type_, Type("class", "", template=name, arguments=arguments))

    def _named(self, written: cindex.Type, type_: cindex.Type, found: Type) -> Type:
        declared, cpp = type_.get_declaration(), self._spelled(type_)
        scopes = [declared, *clang.parents(declared)]
        if cpp in self._hiding or (len(scopes) == 1 and self._may_be_hidden(declared)):
            tag = {CursorKind.UNION_DECL: "union", CursorKind.ENUM_DECL: "enum"}
            cpp = f"::jit::glue::Named<{tag.get(declared.kind, 'struct')} {cpp}>"
        if not all(map(clang.is_public, scopes)):
            self._hidden[cpp] = "is private"
        if any(s.kind not in (*clang.CLASSES, CursorKind.NAMESPACE) for s in scopes[1:]):
            self._hidden[cpp] = "is local to a function"
        # An enumerator that Clang cannot work out just counts on from the one before.
        if clang.is_invalid(declared) or (
            found.form == "enum" and self._parse.has_error_in(declared)
        ):
            self._hidden[cpp] = "has a declaration that Clang could not read"
        if not declared.location.file or (
            names.is_standard(declared) and _is_internal(declared, type_)
        ):
            self._hidden[cpp] = "has no Python counterpart"
        if found.form == "class" and self._parse.is_whole(declared) and _lacks_code(type_):
            self._hidden[cpp] = "has a constructor or a virtual function that is not defined"
        self.originals[cpp] = type_
        alias = written.get_declaration()
        if alias.kind in clang.ALIASES and alias.semantic_parent.kind not in clang.CLASSES:
            self.nicknames.setdefault(cpp, alias.spelling)
        return replace(found, cpp=cpp)

    @functools.cached_property
    def _hiding(self) -> set[str]:
        """A function or a variable hides a class of its own name."""
        kinds = CursorKind.FUNCTION_DECL, CursorKind.VAR_DECL
        own = (top for top in self._parse.top if self._parse.line(top.location))
        return {names.cpp_name(c) for c in self._parse.declarations(list(own)) if c.kind in kinds}

    def _may_be_hidden(self, declared: Cursor) -> bool:
        """So may a C library's function, as with `stat`."""
        is_tagged = not re.search(r"@[SUE]A@", declared.get_usr()) and not declared.is_anonymous()
        is_foreign = self._parse.origin(declared) in (Origin.LIBRARY, Origin.BOUND_HEADER)
        is_plain = not declared.specialized_template and declared.spelling.isascii()
        return is_tagged and is_plain and (is_foreign or hasattr(_process, declared.spelling))

    def _calls_of(self, callable_: Cursor) -> tuple[Type, ...]:
        """The signatures with which templates call it. A parse that is not QUICK lists them."""
        methods = (c for c in self._parse.top if c.kind == CursorKind.CXX_METHOD)
        return tuple(self(m.type) for m in methods if m.semantic_parent == callable_)

    def _matrix(self, cpp: str, name: str) -> Type | None:
        facts = f"{cpp}::Scalar[{cpp}::IsVectorAtCompileTime ? 1 : 2]"
        facts += f"[{cpp}::PlainObject::IsRowMajor ? 1 : 2][sizeof({cpp}::DenseBase) > 0]"
        found = self._parse.type_of(facts)
        shape = found and self(found)
        if not shape or not shape.parts[0].is_element:
            return None
        forms: dict[str, Form] = {"Matrix": "matrix", "Array": "matrix", "Ref": "matrix view"}
        form = forms.get(name.rpartition(":")[2], "matrix expression")
        element = replace(shape.parts[0], const=cpp.startswith(f"{name}<const "))
        extents, fortran = (-1,) * shape.extents[0], shape.extents[1] == 2
        return Type(form, cpp, parts=(element,), extents=extents, fortran=fortran, template=name)


def _time(cpp: str, name: str, type_: cindex.Type, arguments: tuple[Type, ...]) -> Type | None:
    if name == "::std::chrono::duration" and arguments[0].is_element:
        ratio = type_.get_template_argument_type(1).get_canonical().get_declaration()
        tick = ratio.get_template_argument_value(0), ratio.get_template_argument_value(1)
        return Type("duration", cpp, dtype=arguments[0].dtype, template=name, tick=tick)
    if (
        name == "::std::chrono::time_point"
        and arguments[0].template == "::std::chrono::system_clock"
    ):
        return replace(arguments[1], form="time point", cpp=cpp, template=name, const=False)
    return None


def _sparse(cpp: str, name: str, declared: Cursor, arguments: tuple[Type, ...]) -> Type | None:
    """Its parts are those that include/jit/glue/sparse.h converts."""

    def array(element: Type, const: bool) -> Type:
        element = replace(element, const=const)
        cpp = f"::jit::array<{element.qualified}, 1>"
        return Type("array", cpp, parts=(element,), extents=(-1,), template="::jit::array")

    if name == "::Eigen::SparseMatrix" and arguments[0].is_element:
        size = Type("number", "long", dtype="i8")
        parts = array(arguments[0], True), *[array(arguments[1], True)] * 2, size, size
        by_rows = declared.get_template_argument_value(1) & 1
        return Type("sparse", cpp, parts=parts, fortran=not by_rows, template=name)
    if name in ("::Eigen::Map", "::Eigen::Ref") and arguments[0].form == "sparse":
        values, *rest = arguments[0].parts
        parts = array(values.parts[0], arguments[0].const), *rest
        return replace(arguments[0], form="sparse view", cpp=cpp, parts=parts, const=False)
    return None


def _library_type(found: Type, declared: Cursor, arguments: tuple[Type, ...]) -> Type:
    """Checks the arguments, and reads those that are numbers."""
    form, first = found.form, next(iter(found.parts), None)
    changes: dict[str, Any] = {}
    fits = True
    if form in ("string", "string view") and first:
        fits, changes["parts"] = first.form == "char", ()
    elif form == "number" and first:
        fits = first.dtype[:1] == "f"
        changes = {"parts": (), "dtype": f"c{2 * int(first.dtype[1:] or 0)}"}
    elif form in ("span", "array", "device array", "fixed sequence") and first:
        has_size = declared.get_num_template_arguments() > 1
        number = declared.get_template_argument_value(1) if has_size else -1
        is_rank = form.endswith("array")
        changes["extents"] = (-1,) * number if is_rank else (number,)
        is_plain = first.form == "class" or bool(first.tick)  # obstacles.py looks at the class
        fits = first.is_element or form == "fixed sequence" or (is_plain and form != "device array")
    elif form == "unique":
        fits = arguments[1].template == "::std::default_delete"
    if fits:
        return replace(found, **changes)
    # A view that Python cannot make still points to something.
    view = (Type("pointer", "", parts=found.parts),) if form in ("span", "string view") else ()
    return replace(found, form="unsupported", parts=view or found.parts)


def _lacks_code(class_: cindex.Type) -> bool:
    """Whether nothing could make or destroy one."""
    special = CursorKind.CONSTRUCTOR, CursorKind.DESTRUCTOR
    needed = (m for m in class_.get_methods() if m.kind in special or m.is_virtual_method())
    return any(
        clang.is_public(m) and not (clang.is_defined(m) or clang.is_deleted(m))
        and not (m.is_pure_virtual_method() or m.is_default_method())
        for m in needed
    )  # fmt: skip


def _is_internal(declared: Cursor, type_: cindex.Type) -> bool:
    """Iterators, streams and their kin are of no use without the templates around them."""
    if declared.spelling.startswith("_") or re.search("stream|streambuf|^ios", declared.spelling):
        return True
    return any(method.is_virtual_method() for method in type_.get_methods())


def _shown(spelling: str) -> str:
    text = re.sub(
        r"\b(struct|class|enum|union) (?!at )| (?=[*&])|\(anonymous namespace\)::", "", spelling
    )
    text = re.sub(r"basic_(string(?:_view)?)<char>", r"\1", text.replace(RENAMED, ""))
    text = re.sub(r"\((lambda|unnamed \w+) at [^()]*\)", r"\1", text)
    return re.sub(r"<[^<>]{100,}>", "<...>", text)
