"""Whether a Cython cell may hand out its code or its memory in a way that no reference shows."""

from typing import Any

from Cython.Compiler import ExprNodes, Nodes, Visitor


class _Escapes(Visitor.TreeVisitor):  # type: ignore[misc]
    found = False

    def visit_Node(self, node: Any) -> None:
        self.found = self.found or _escapes(node)
        if not self.found:
            self.visitchildren(node)


def may_escape(tree: Any) -> bool:
    """Any other function of the cell's refers to its globals, which the collector can see."""
    visitor = _Escapes()
    visitor.visit(tree)
    return visitor.found or not tree.directives["binding"]


def _escapes(node: Any) -> bool:
    if isinstance(node, Nodes.GeneratorBodyDefNode):
        return not node.is_inlined
    if isinstance(node, Nodes.CompilerDirectivesNode):
        return bool(node.directives.get("ufunc") or not node.directives.get("binding", True))
    if isinstance(node, ExprNodes.TypecastNode):
        return _is_address(node.operand.type) and not _is_address(node.type)
    if isinstance(node, ExprNodes.SimpleCallNode):
        entry = getattr(node.function, "entry", None)
        is_foreign = entry and entry.visibility == "extern" and not _is_standard(entry)
        return bool(is_foreign and any(_is_address(argument.type) for argument in node.args or ()))
    return isinstance(node, ExprNodes.CythonArrayNode)


def _is_address(type_: Any) -> bool:
    return bool(type_ and (type_.is_ptr or type_.is_array or type_.is_cfunction))


def _is_standard(entry: Any) -> bool:
    return not entry.pos or str(entry.scope.qualified_name).startswith(("libc.", "libcpp."))
