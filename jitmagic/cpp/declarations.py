"""Finds what a cell declares. It refuses nothing: the compiler alone judges validity."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from tree_sitter import Node

from . import syntax
from .model import (
    Alias,
    Class,
    Declaration,
    Enum,
    Function,
    Namespace,
    Parameter,
    Scope,
    Variable,
)
from .syntax import Declarator, Edit, child, raw, text

D = TypeVar("D", bound=Declaration)

_CLASSES = ("class_specifier", "struct_specifier", "union_specifier")
_BRANCHES = ("preproc_if", "preproc_ifdef", "preproc_elif", "preproc_elifdef", "preproc_else")
_DECLARATIONS = ("declaration", "field_declaration", "function_definition")


@dataclass
class _Context:
    scopes: tuple[Scope, ...]
    access: list[bool]  # whether members are public here; a list, since #if branches share it
    marker: str = ""
    template: list[Parameter] | None = None
    friend: bool = False
    doc: str = ""

    @property
    def scope(self) -> Scope:
        return self.scopes[-1]


class Cell:
    """`source` has the editor's line numbers."""

    def __init__(self, source: str) -> None:
        self.source = source.encode(errors="replace")
        self.tree = syntax.parse(self.source)
        self.root = Namespace(name="")
        self.markers: list[Edit] = []  # insertions that tell the glue which #if branches were kept
        self.macros: dict[str, str] = {}
        self.definitions: dict[str, list[Node]] = defaultdict(list)  # by their outermost name
        self.statement_lines: set[int] = set()
        self.main: tuple[Node, str] | None = None  # with its marker
        self._named: dict[tuple[Scope, str], list[Declaration]] = defaultdict(list)
        self._read_all(self.tree, _Context((self.root,), [True]))

    def named(self, scope: Scope, name: str) -> list[Declaration]:
        return self._named[scope, name]

    def _read_all(self, node: Node, context: _Context) -> None:
        for item in node.named_children:
            if item.type != "comment":
                self._read(item, replace(context, doc=syntax.documentation(item)))

    def _read(self, node: Node, context: _Context) -> None:
        kind, body = node.type, node.child_by_field_name("body")
        if kind in _DECLARATIONS:
            self._declaration(node, context)
        elif kind in (*_CLASSES, "enum_specifier"):
            self._type(node, context)
        elif kind == "namespace_definition" and body:
            self._namespace(node, body, context)
        elif kind == "linkage_specification" and body:
            (self._read_all if body.type == "declaration_list" else self._read)(body, context)
        elif kind == "template_declaration" and (listed := node.child_by_field_name("parameters")):
            template = syntax.template_parameters(listed)
            self._read(node.named_children[-1], replace(context, template=template))
        elif kind == "friend_declaration" and (inner := child(node, *_DECLARATIONS)):
            self._declaration(inner, replace(context, friend=True))
        elif kind in _BRANCHES:
            self._branch(node, context)
        elif kind in ("preproc_def", "preproc_function_def"):
            self.macros[raw(node.child_by_field_name("name"))] = raw(
                node.child_by_field_name("value")
            )
        elif kind == "access_specifier":
            context.access[0] = raw(node) == "public"
        elif kind in ("type_definition", "alias_declaration"):
            self._alias(node, context)
        elif kind == "using_declaration" and isinstance(context.scope, Class):
            self._using(node, context.scope, context)
        elif kind == "ERROR":
            self._read_all(node, context)
        elif kind.endswith(("_statement", "_loop", "_expression")) and raw(node) != ";":
            self.statement_lines |= {*range(node.start_point.row + 1, node.end_point.row + 2)}

    def _add(self, declaration: D, context: _Context, scope: Scope | None = None) -> D:
        scope = scope or context.scope
        declaration.doc, declaration.marker = context.doc, context.marker
        declaration.template = declaration.template or context.template
        declaration.public &= context.access[0] or context.friend
        declaration.public &= not declaration.name.startswith("_")
        scope.members.append(declaration)
        self._named[scope, declaration.name].append(declaration)
        return declaration

    def _find_scope(self, names: list[str], context: _Context) -> Scope | None:
        for start in reversed(context.scopes):
            found: Scope | None = start
            for name in names:
                members = self.named(found, name) if found else []
                found = next((m for m in members if isinstance(m, Scope)), None)
            if found:
                return found
        return None

    def _namespace(self, node: Node, body: Node, context: _Context) -> None:
        for name in text(node.child_by_field_name("name")).replace(" ", "").split("::"):
            scope = next((m for m in self.named(context.scope, name) if isinstance(m, Scope)), None)
            if scope is None:
                public = name not in ("", "detail", "std", "jit")
                made = Namespace(name=name, public=public, inline=bool(child(node, "inline")))
                scope = self._add(made, replace(context, marker=""))
            context = replace(context, scopes=(*context.scopes, scope))
        self._read_all(body, context)

    def _branch(self, node: Node, context: _Context) -> None:
        """An insertion shifts the lines, also in a skipped branch, so each one resets them."""
        marker = f"JIT_KEPT_{node.start_byte}"
        head = node.child_by_field_name("condition") or node.child_by_field_name("name")
        self._insert_after(head or node.children[0], f"#define {marker}\n")
        if node.children[-1].type == "#endif" and not node.children[-1].is_missing:
            self._insert_after(node.children[-1], "")
        self._read_all(node, replace(context, marker=marker))

    def _insert_after(self, node: Node, lines: str) -> None:
        rest = re.compile(rb"(?:/\*.*?\*/|\\\n|[^\n])*\n", re.DOTALL)
        if found := rest.match(self.source, node.end_byte):
            number = node.end_point.row + found[0].count(b"\n") + 1
            self.markers.append((found.end(), found.end(), f"{lines}#line {number}\n"))

    def _type(self, node: Node, context: _Context, alias: str = "") -> None:
        body, named = node.child_by_field_name("body"), node.child_by_field_name("name")
        scopes, name = syntax.split_name(named) if named else ([], alias)
        scope = self._find_scope(scopes, context)
        if body is None or scope is None or "<" in name:  # a specialisation goes with its template
            return
        if node.type == "enum_specifier":
            self._enum(name, body, context, scope)
        elif name:
            clause = child(node, "base_class_clause")
            bases = (
                [text(n) for n in clause.named_children if "type" in n.type or "ident" in n.type]
                if clause
                else []
            )
            made = Class(name=name, bases=bases, end=body.end_byte - 1)
            made.opaque = node.type == "union_specifier"
            made.public = not scopes
            self._add(made, context, scope)
            self.definitions[name].append(node)
            access = [node.type != "class_specifier"]
            self._read_all(body, _Context((*context.scopes, made), access, context.marker))
        elif isinstance(scope, Class):
            scope.opaque = True
            if node.parent and not node.parent.child_by_field_name("declarator"):
                fields = (n for n in syntax.descendants(body) if n.type == "field_identifier")
                self._refuse(fields, "it is in an unnamed union or struct; name that", context)

    def _refuse(self, names: Iterable[Node], reason: str, context: _Context) -> None:
        for name in names:
            self._add(Declaration(name=raw(name), obstacle=reason), context)

    def _enum(self, name: str, body: Node, context: _Context, scope: Scope) -> None:
        enumerators = (n for n in body.named_children if n.type == "enumerator")
        members = [raw(n.child_by_field_name("name")) for n in enumerators]
        if name:
            self._add(Enum(name=name, members=members), context, scope)
        for member in () if name else members:
            made = Variable(name=member, type="enum", const=True, static=True, addressable=False)
            self._add(made, context, scope)

    def _alias(self, node: Node, context: _Context) -> None:
        target = node.child_by_field_name("type")
        names = node.children_by_field_name("declarator") or node.children_by_field_name("name")
        spelled = text(target)
        if target and target.type == "type_descriptor" and target.named_child_count == 1:
            target = target.named_children[0]
        if target and target.child_by_field_name("body"):
            plain = next((raw(n) for n in names if n.type == "type_identifier"), "")
            spelled = text(target.child_by_field_name("name")) or plain
            self._type(target, context, plain)
        for declarator in map(Declarator.of, names):
            if (name := raw(declarator.name)) != spelled:
                self._add(Alias(name=name, target=spelled + "*" * len(declarator.layers)), context)
                self.definitions[name].append(node)

    def _using(self, node: Node, derived: Class, context: _Context) -> None:
        """`using Base::name;` brings in the base's constructors, or its overloads of a method."""
        scopes, name = syntax.split_name(node.named_children[-1])
        if scopes[-1:] == [name]:
            derived.inherits_constructors = True
        elif scopes and (base := self._find_scope(scopes, context)) and not base.template:
            for member in list(self.named(base, name)):
                if isinstance(member, Function):
                    self._add(replace(member, public=True), replace(context, doc=member.doc))

    def _declaration(self, node: Node, context: _Context) -> None:
        type_ = node.child_by_field_name("type")
        if type_ and type_.type in (*_CLASSES, "enum_specifier"):
            self._type(type_, context)
        for item in node.children_by_field_name("declarator"):
            declarator = Declarator.of(item)
            for layer in declarator.layers:
                if layer.type == "structured_binding_declarator":
                    self._refuse(layer.named_children, "it is a structured binding", context)
            if declarator.name is None:
                continue
            scopes, name = syntax.split_name(declarator.name)
            scope = self._find_scope(scopes, context)
            if scope is None:
                continue
            if not isinstance(context.scope, Class):
                self.definitions[scope.name if isinstance(scope, Class) else name].append(node)
            if declarator.function and not self._is_initialised(node, declarator, context):
                self._function(node, syntax.function(node, declarator, name), scope, context)
            elif scopes:
                for member in self.named(scope, name):
                    if isinstance(member, Variable):
                        member.defined = True
            else:
                self._variable(node, declarator, name, context)

    def _is_initialised(self, node: Node, declarator: Declarator, context: _Context) -> bool:
        """`vector<int> v(n);` looks like a function until one knows what n is."""
        if node.type != "declaration" or isinstance(context.scope, Class):
            return False
        first = re.search(r"\(\s*(\w+)\s*[,)*(]", raw(declarator.function))
        if first is None or first[1] in self.macros:
            return bool(first and re.match(r"\(?\d", self.macros[first[1]]))
        found = (m for scope in context.scopes for m in self.named(scope, first[1]))
        return any(isinstance(member, Variable | Function) for member in found)

    def _function(self, node: Node, made: Function, scope: Scope, context: _Context) -> None:
        if made.name == "main" and scope is self.root:
            self.main = (node, context.marker) if made.defined else self.main
            return
        if "<" in made.name and not made.name.startswith("operator"):
            return
        made.friend = context.friend
        made.public = isinstance(scope, Class) or not made.static
        if any(re.search(r"\bauto\b", parameter.type) for parameter in made.parameters):
            made.template = context.template or [Parameter("", "auto")]
        earlier = self._declared_as(made, scope, out_of_line=scope is not context.scope)
        if earlier:
            earlier.defined |= made.defined
            earlier.doc = earlier.doc or context.doc
            for known, new in zip(earlier.parameters, made.parameters, strict=True):
                known.name, known.default = known.name or new.name, known.default or new.default
        elif scope is context.scope:
            self._add(made, context)

    def _declared_as(self, made: Function, scope: Scope, out_of_line: bool) -> Function | None:
        def types(function: Function) -> list[str]:
            return [re.sub(r"\s|\w+::", "", parameter.type) for parameter in function.parameters]

        alike = [
            other
            for other in self.named(scope, made.name)
            if isinstance(other, Function)
            and not (other.defined and made.defined)
            and (other.const, len(other.parameters)) == (made.const, len(made.parameters))
        ]
        exact = [other for other in alike if types(other) == types(made)]
        return next(iter(exact or (alike if out_of_line else ())), None)

    def _variable(self, node: Node, declarator: Declarator, name: str, context: _Context) -> None:
        words, member = syntax.specifiers(node), isinstance(context.scope, Class)
        outermost = declarator.layers[-1] if declarator.layers else node
        value = outermost.child_by_field_name("value")
        if (
            value
            and value.type == "lambda_expression"
            and "auto" in raw(child(node, "placeholder_type_specifier"))
        ):
            listed = Declarator.of(value.child_by_field_name("declarator"))
            function = syntax.function(value, listed, name) if listed.function else None
            made = function or Function(name=name, parameters=[])
            made.is_lambda, made.defined, made.public = True, True, "static" not in words
            if any(re.search(r"\bauto\b", parameter.type) for parameter in made.parameters):
                made.obstacle = "it is a generic lambda; write it as a function template"
            self._add(made, context)
            return
        operators = "".join(
            raw(n.children[0]) for n in declarator.layers if re.match("po|ref", n.type)
        )
        qualifier = "const " if operators and "const" in words else ""
        following = (outermost if declarator.layers else declarator.name or node).next_named_sibling
        defaults = node.children_by_field_name("default_value")
        variable = Variable(
            name=name,
            type=f"{qualifier}{text(node.child_by_field_name('type'))}{operators}",
            initial=text(following) if following in defaults else "",
            const=declarator.is_const(node),
            changeable=declarator.is_changeable(node),
            is_array=any(layer.type == "array_declarator" for layer in declarator.layers),
            static="static" in words or not member,
            public=member or "static" not in words,
            defined="extern" not in words or value is not None,
        )
        if member and variable.static and not words & {"inline", "constexpr"}:
            variable.defined = variable.const and bool(variable.initial)
            variable.addressable = not variable.defined
        elif member:
            variable.addressable = "&" not in operators and not child(node, "bitfield_clause")
        if "thread_local" in words:
            variable.obstacle = "each thread has its own"
        self._add(variable, context)
