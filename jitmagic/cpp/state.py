"""Mutable globals and static locals. Compiling a cell's text again would duplicate them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from . import lexical, syntax
from .declarations import Cell
from .model import Class, Scope, Variable, python_name
from .syntax import Declarator, raw

_BLOCKS = re.compile("compound_|for_|if_st|while_|function_def|lambda_ex|field_declaration_list")
_BINDS = (
    "declaration",
    "parameter_declaration",
    "optional_parameter_declaration",
    "for_range_loop",
)


def variables(cell: Cell) -> list[tuple[str, str, str]]:
    """Each one's name and type, after the name by which code reaches it."""
    found = list(_globals(cell.root))
    for owner, nodes in cell.definitions.items():
        for node in nodes:
            if re.search(rb"\b(static|thread_local)\b", (node.text or b"")[1:]):
                found += [(owner, *local) for local in _static_locals(node)]
    return found


def needed_by(name: str, cells: Sequence[Cell]) -> str:
    """A variable that the code of `name` may reach, or else nothing."""
    held = {owner: variable for cell in cells for owner, variable, _ in variables(cell)}
    if not held:
        return ""
    # Operators are called without being named.
    pending = [name, *(n for cell in cells for n in cell.definitions if n.startswith("operator"))]
    seen = set(pending)
    while pending:
        name = pending.pop()
        if name in held:
            return python_name(held[name])
        for cell in cells:
            used = lexical.words(cell.macros.get(name, ""))
            used.update(*map(_free_names, cell.definitions.get(name, ())))
            pending += used - seen
            seen |= used
    return ""


def _globals(scope: Scope) -> Iterator[tuple[str, str, str]]:
    for member in scope.members:
        if isinstance(member, Scope):
            yield from _globals(member)
        elif isinstance(member, Variable) and member.static and member.changeable:
            if isinstance(scope, Class):
                yield scope.name, f"{scope.name}::{member.name}", member.type
            elif member.defined:
                yield member.name, member.name, member.type


def _static_locals(definition: Node) -> Iterator[tuple[str, str]]:
    for node in syntax.descendants(definition):
        lasting = node.type == "declaration" and syntax.specifiers(node) & {
            "static",
            "thread_local",
        }
        if lasting and node != definition and node.parent and "field" not in node.parent.type:
            for declarator in map(Declarator.of, node.children_by_field_name("declarator")):
                if declarator.is_changeable(node):
                    yield raw(declarator.name), raw(node).partition("=")[0]


def _free_names(definition: Node) -> set[str]:
    """The names that it uses, but for its own parameters, locals and fields."""
    found: set[str] = set()
    pending: list[tuple[Node, set[str]]] = [(definition, set())]
    while pending:
        node, bound = pending.pop()
        if node.type == "qualified_identifier":
            found |= lexical.words(raw(node))
        elif node.type in ("identifier", "type_identifier") and raw(node) not in bound:
            found.add(raw(node))
        if _BLOCKS.match(node.type):
            bound = set(bound)
        fields = node.named_children if node.type == "field_declaration_list" else []
        is_local = node.type in _BINDS and "extern" not in syntax.specifiers(node)
        for owner in [node] if is_local else fields:
            declared = owner.children_by_field_name("declarator")
            bound.update(raw(Declarator.of(item).name) for item in declared)
        pending += [(item, bound) for item in reversed(node.named_children)]
    return found
