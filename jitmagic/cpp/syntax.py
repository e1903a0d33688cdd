"""Reads the pieces of one declaration from tree-sitter's tree."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from .lexical import code_only, one_line
from .model import Function, Parameter

_LANGUAGE = Language(tree_sitter_cpp.language())
_DEVICE_ONLY = rb"__(?:global|device|constant|shared|managed)__"
_CUDA = rb"(?:__device__ +)?__host__(?: +__device__)?|<<<[^;{}\n]*?>>>|__launch_bounds__\([^()]*\)"
_PARAMETERS = ("parameter_declaration", "optional_parameter_declaration")
_NAMES = (
    "identifier", "field_identifier", "type_identifier", "qualified_identifier", "operator_name",
    "destructor_name", "operator_cast", "template_function", "template_method", "primitive_type",
)  # fmt: skip
_SHALLOW = re.compile(
    r"\b((shared|unique)_ptr|make_(shared|unique)|span|jit::(array|zeros|empty))\s*<(?!\s*const\b)"
    r"|\bnew\b"
)

Edit = tuple[int, int, str]  # replace these bytes with this text


def parse(source: bytes) -> Node:
    """Offsets in the tree hold for `source`, though CUDA's words are swapped for plain C++."""
    source = re.sub(_CUDA, lambda match: b" " * len(match[0]), source)
    source = re.sub(_DEVICE_ONLY, lambda match: b"static".ljust(len(match[0])), source)
    return Parser(_LANGUAGE).parse(source).root_node


def edited(source: bytes, edits: Iterable[Edit]) -> str:
    parts, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        if start >= position:
            parts += [source[position:start], replacement.encode()]
            position = end
    return b"".join([*parts, source[position:]]).decode()


def raw(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def text(node: Node | None) -> str:
    return one_line(raw(node))


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def child(node: Node, *types: str) -> Node | None:
    return next((item for item in node.children if item.type in types), None)


def specifiers(node: Node) -> set[str]:
    kinds = ("storage_class_specifier", "type_qualifier", "virtual")
    return {raw(item) for item in node.children if item.type in kinds}


@dataclass
class Declarator:
    """A name, and the operators around it from the inside out."""

    name: Node | None
    layers: list[Node]

    @classmethod
    def of(cls, node: Node | None) -> Declarator:
        layers = []
        while node is not None and node.type not in _NAMES:
            if node.type not in ("parenthesized_declarator", "attributed_declarator"):
                layers.append(node)
            inner = (n for n in node.named_children if n.type in _NAMES or "declarator" in n.type)
            unnamed = node.type.startswith(("reference", "parenthesized", "attributed", "variadic"))
            node = next(inner, None) if unnamed else node.child_by_field_name("declarator")
        last = node
        while last is not None and last.type == "qualified_identifier":
            last = last.child_by_field_name("name")
        if last is not None and last.type == "operator_cast":
            layers += cls.of(last.child_by_field_name("declarator")).layers[::-1]
        return cls(node, layers[::-1])

    @property
    def function(self) -> Node | None:
        return self.layers[0] if self.layers and "function" in self.layers[0].type else None

    def is_const(self, declaration: Node) -> bool:
        if "constexpr" in specifiers(declaration):
            return True
        pointer = next((n for n in self.layers if n.type == "pointer_declarator"), None)
        return "const" in specifiers(pointer or declaration)

    def is_changeable(self, declaration: Node) -> bool:
        """A const pointer or view still lets what is behind it change."""
        if any(n.type == "pointer_declarator" for n in self.layers):
            shallow = "const" not in specifiers(declaration) and not self._points_to_code()
        else:
            shallow = bool(_SHALLOW.search(code_only(raw(declaration))))
        return shallow or not self.is_const(declaration)

    def _points_to_code(self) -> bool:
        return any("function" in n.type for n in self.layers)


def split_name(node: Node) -> tuple[list[str], str]:
    """`a::B<T>::f` as ([a, B], f)."""
    scopes = []
    while node.type == "qualified_identifier" and (inner := node.child_by_field_name("name")):
        if scope := node.child_by_field_name("scope"):
            scopes.append(text(scope).partition("<")[0].strip())
        node = inner
    if node.type == "operator_cast":
        return scopes, text(node).partition("(")[0].strip()
    return scopes, text(node).replace(" ", "")


def parameter(node: Node) -> Parameter:
    source = node.text or b""
    equals = child(node, "=")
    end = equals.start_byte - node.start_byte if equals else len(source)
    name = Declarator.of(node.child_by_field_name("declarator")).name
    declared = source[:end]
    if name is not None:
        start, stop = name.start_byte - node.start_byte, name.end_byte - node.start_byte
        declared = source[:start] + source[stop:end]
    type_ = re.sub(r"\[\[.*?\]\]|\bregister\b", "", one_line(declared.decode())).strip()
    return Parameter(raw(name), type_, one_line(source[end + 1 :].decode()))


def template_parameters(node: Node) -> list[Parameter]:
    found = []
    for item in node.named_children:
        if "type_parameter" in item.type or "template_template" in item.type:
            declared, _, default = text(item).partition("=")
            type_ = "class..." if "..." in declared else "class"
            found.append(Parameter(re.split(r"\W", declared.strip())[-1], type_, default.strip()))
        elif item.type != "comment":
            found.append(parameter(item))
    return found


def function(node: Node, declarator: Declarator, name: str) -> Function:
    assert declarator.function
    signature = declarator.function
    listed = signature.child_by_field_name("parameters")
    items = listed.children if listed else []
    parameters = [parameter(n) for n in items if n.type in _PARAMETERS or "variadic_p" in n.type]
    pure = node.child_by_field_name("default_value") or child(node, "pure_virtual_clause")
    made = Function(
        name=name,
        parameters=[p for p in parameters if p.type != "void"],
        result=_result(node, declarator),
        const="const" in specifiers(signature),
        static="static" in specifiers(node),
        defined=node.type == "function_definition" or pure is not None,
        defaulted=child(node, "default_method_clause") is not None
        or (name[:1] == "~" and text(node.child_by_field_name("body")).replace(" ", "") == "{}"),
        deleted=bool(re.search(r"=\s*delete\s*;$", raw(node)[-20:])),
    )
    if any(item.type == "..." for item in items):
        made.obstacle = "it takes a variable number of arguments"
    elif "consteval" in specifiers(node):
        made.obstacle = "it is consteval, and exists only while compiling"
    return made


def _result(node: Node, declarator: Declarator) -> str:
    signature, outermost = declarator.layers[0], declarator.layers[-1]
    if child(node, "ERROR") or any(
        re.match("function|array", n.type) for n in declarator.layers[1:]
    ):
        return ""
    if trailing := child(signature, "trailing_return_type"):
        result = text(trailing).removeprefix("->")
    else:
        pointers = (outermost.text or b"")[: signature.start_byte - outermost.start_byte]
        qualifiers = sorted(specifiers(node) & {"const", "volatile"})
        type_ = text(node.child_by_field_name("type"))
        result = " ".join([*qualifiers, type_, one_line(pointers.decode())])
    return "" if re.search(r"\b(auto|decltype)\b", result) else result.strip()


def documentation(node: Node) -> str:
    """The comments right above a declaration, or else the one that ends its line."""
    comments: list[str] = []
    row, above = node.start_point.row, node.prev_sibling
    while above and above.type == "comment" and above.end_point.row >= row - 1:
        before = above.prev_sibling
        if before and before.end_point.row == above.start_point.row and before.end_point.column:
            break  # it ends the previous declaration's line
        comments.insert(0, raw(above))
        row, above = above.start_point.row, before
    after = node.next_sibling
    if not comments and after and after.type == "comment":
        comments = [raw(after)] if after.start_point.row == node.start_point.row else []
    lines = []
    for comment in comments:
        if comment.startswith("//"):
            lines.append(re.sub(r"^//[/!]*<?", "", comment))
        else:
            lines.append(re.sub(r"(?m)^[ \t]*\*+", "", re.sub(r"^/\*[*!]*<?|\*+/$", "", comment)))
    return inspect.cleandoc("\n" + "\n".join(lines)).strip()
