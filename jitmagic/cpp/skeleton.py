"""A cell without its function bodies, so that its glue stays cached while they are edited.

Only cells for which that cannot change the meaning have one. Each function is declared hidden, so
a disagreement between the two halves is a link error, and never a call to something else.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from . import lexical, syntax
from .declarations import Cell
from .model import Function
from .syntax import Declarator, raw, text

_HIDDEN = '__attribute__((visibility("hidden")))'
_COPIED = ("using_declaration", "alias_declaration", "namespace_alias_definition")
_INERT = re.compile(r"[\w\s.,:+\-*/<>=\[\]{};\"|&~%]*")  # no calls, so no effects


class _NeedsWholeCell(Exception):
    pass


def skeleton(cell: Cell) -> str | None:
    code = lexical.code_only(cell.source.decode())
    directives = re.findall(
        r"(?m)^\s*#\s*(?:define|include|undef|pragma\s+(?:pack|push|pop))", code
    )
    top = [n for n in cell.tree.children if re.fullmatch("preproc_(include|.*def)", n.type)]
    if cell.tree.has_error or len(directives) != len(top):
        return None
    try:
        outline = _outline(cell.tree)
    except _NeedsWholeCell:
        return None
    # Without the cell's own helper, a default argument could find a library's of the same name.
    functions = [item for item in cell.root.walk() if isinstance(item, Function)]
    defaults = " ".join(p.default for function in functions for p in function.parameters)
    return None if lexical.words(defaults) & {f.name for f in functions} else outline


def own_module_halves(cell: Cell) -> tuple[str, str] | None:
    """For a cell with its own module block: the rest of its text, and the block with a skeleton."""
    blocks = [node for node in cell.tree.children if re.match(r"(NB|PYBIND11)_MODULE\b", raw(node))]
    if len(blocks) != 1 or any(n.type != "comment" for n in _after(blocks[0])):
        return None
    rest, block = Cell(cell.source[: blocks[0].start_byte].decode()), raw(blocks[0])
    code = lexical.code_only(block)
    functions = (item for item in rest.root.walk() if isinstance(item, Function))
    left_out = {function.name for function in functions if function.static or function.template}
    has_lambda = re.search(r"\]\s*[({]", code)  # it is the user's code, and wants its own lines
    if has_lambda or left_out & lexical.words(" ".join([code, *rest.macros.values()])):
        return None
    outline = skeleton(rest)
    return None if outline is None else (rest.source.decode(), f"{outline}{block}\n")


def without_binding_library(source: str) -> str | None:
    """The text, if it does no more than include pybind11 or nanobind. They take seconds."""
    library = "(?:pybind11|nanobind)"
    aliases = re.findall(rf"\bnamespace\s+(\w+)\s*=\s*{library}\b", source)
    naming = rf"namespace (?:\w+ *= *{library}|(?!std)\w+::literals);"
    rest = re.sub(rf"(?m)^(?:#include <{library}/[\w/.]+>|(?:using )?{naming})", "", source)
    names = "|".join([library, r"(?:_?Py|PY|NB_)\w*", *aliases])
    return None if re.search(rf"\b(?:{names})\b", lexical.without_comments(rest)) else rest


def _after(node: Node) -> Iterator[Node]:
    while (following := node.next_named_sibling) is not None:
        yield (node := following)


def _outline(parent: Node) -> str:
    return "".join(f"{line}\n" for line in map(_reduced, parent.named_children) if line)


def _reduced(node: Node) -> str:
    kind, body = node.type, node.child_by_field_name("body")
    if kind in ("comment", "static_assert_declaration") or raw(node) == ";":
        return ""
    if kind == "namespace_definition" and body:
        return f"{_head(node, body)} {{\n{_outline(body)}}}"
    if kind == "function_definition" and body:
        return _prototype(node, body)
    if kind == "template_declaration" and node.named_children[-1].type == "function_definition":
        return ""  # it is built when it is called
    if kind in ("preproc_def", "preproc_function_def", *_COPIED):
        return text(node)
    if kind == "preproc_include" and "<" in raw(node):
        return text(node)
    if kind == "declaration":
        declarators = [Declarator.of(n) for n in node.children_by_field_name("declarator")]
        if all(declarator.function for declarator in declarators):
            return text(node)
        if not all(declarator.is_const(node) for declarator in declarators):
            raise _NeedsWholeCell
    code = lexical.code_only(raw(node))
    is_data = kind in ("declaration", "struct_specifier", "enum_specifier", "type_definition")
    if is_data and _INERT.fullmatch(code) and not re.search(r"\b(new|inline)\b|.\bstatic\b", code):
        return f"{text(node)};"
    raise _NeedsWholeCell


def _prototype(node: Node, body: Node) -> str:
    declarator = Declarator.of(node.child_by_field_name("declarator"))
    words = syntax.specifiers(node)
    if "static" in words or raw(declarator.name) == "main":
        return ""
    if not declarator.function or words - {"const"}:
        raise _NeedsWholeCell
    if not syntax.function(node, declarator, "").result or "auto" in lexical.words(
        _head(node, body)
    ):
        raise _NeedsWholeCell
    return f"{_head(node, body)} {_HIDDEN};"


def _head(node: Node, body: Node) -> str:
    return lexical.one_line((node.text or b"")[: body.start_byte - node.start_byte].decode())
