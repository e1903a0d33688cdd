"""Has a Cython cell's loops test the stop button, so that they end with an ordinary exception.

A test would keep a loop of plain C from being vectorised. The runtime ends those by force.
"""

from typing import Any

from Cython.Compiler import ExprNodes, Nodes, Visitor

_UNROLLED = 16


class _Test(Nodes.StatNode):  # type: ignore[misc]
    child_attrs = ()

    def generate_execution_code(self, code: Any) -> None:
        if code.funcstate.gil_owned:
            test = "jitmagic_interrupted && jitmagic_check_stop() < 0"
            code.putln(code.error_goto_if(test, self.pos))


class _Tester(Visitor.TreeVisitor):  # type: ignore[misc]
    """It notes whether the body of the loop in hand makes Python objects, or has a long loop."""

    def __init__(self) -> None:
        super().__init__()
        self.can_raise, self.depth = True, 0
        self.uses_python = self.has_loop = False

    def visit_Node(self, node: Any) -> None:
        type_ = getattr(node, "type", None) if isinstance(node, ExprNodes.ExprNode) else None
        self.uses_python |= bool(type_ and type_.is_pyobject and node.is_temp)
        self.visitchildren(node)

    def visit_FuncDefNode(self, node: Any) -> None:
        outer = self.can_raise, self.depth
        has_no_way = isinstance(node, Nodes.CFuncDefNode) and not (
            node.type.exception_check or node.type.exception_value or node.return_type.is_pyobject
        )
        self.can_raise, self.depth = not has_no_way and not node.local_scope.nogil, 0
        self.visitchildren(node)
        self.can_raise, self.depth = outer

    def visit_ParallelStatNode(self, node: Any) -> None:
        self.has_loop = True

    def visit_LoopNode(self, node: Any) -> None:
        outer = self.uses_python, self.has_loop
        self.uses_python = self.has_loop = False
        self.depth += 1
        self.visitchildren(
            node, ["condition", "body"] if isinstance(node, Nodes.WhileStatNode) else ["body"]
        )
        self.depth -= 1
        is_endless = isinstance(node, Nodes.WhileStatNode) and not node.condition
        uses_python = self.uses_python or isinstance(node, Nodes.ForInStatNode)
        if self.can_raise and (uses_python or (not self.depth and (self.has_loop or is_endless))):
            node.body = Nodes.StatListNode(node.pos, stats=[_Test(node.pos), node.body])
        self.uses_python |= outer[0]
        self.has_loop |= outer[1] or not _is_unrolled(node)
        self.visitchildren(node, ["else_clause"])


def add_tests(tree: Any) -> Any:
    """A stage of Cython's pipeline."""
    _Tester().visit(tree)
    return tree


def _is_unrolled(loop: Any) -> bool:
    if not isinstance(loop, Nodes.ForFromStatNode):
        return False
    first, last = loop.bound1.constant_result, loop.bound2.constant_result
    return isinstance(first, int) and isinstance(last, int) and abs(last - first) <= _UNROLLED
