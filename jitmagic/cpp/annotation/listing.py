"""Compiles a cell to assembly, and finds the machine's loops for each loop that was written."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...builder import compiling
from ...builder.build import Workspace
from ...builder.flags import Flags
from ...builder.unit import Unit
from ...diagnostic import CELL
from . import assembly
from .assembly import Instruction, Loop

_REMARKS = {
    "gcc": ("-g1", "-fopt-info-vec-missed-internals"),
    "clang": ("-gline-tables-only", "-Rpass-analysis=loop-vectorize"),
}


@dataclass(frozen=True)
class Listing:
    spans: Mapping[int, range]  # the lines of each loop with its pragmas, by the line of its `for`
    functions: Sequence[Sequence[Instruction]]
    said: str

    @classmethod
    def of(cls, space: Workspace, unit: Unit, ends: Mapping[int, int]) -> Listing:
        """`ends` has the last line of each loop, by its first."""
        remarks = Flags(code=_REMARKS["gcc" if unit.compiler.family == "gcc" else "clang"])
        unit = replace(unit, flags=unit.flags + remarks, silent=True, stage="Reading the assembly")
        said = compiling.compile_unit(space, unit, space.file("cell.s"), "-S")
        with open(space.file("cell.s"), errors="replace") as file:
            functions = list(assembly.functions(file.read()))
        lines, spans = ["", *unit.sources[CELL].split("\n")], {}
        for start, end in ends.items():
            first = start
            while re.match(r"\s*#\s*pragma", lines[first - 1]):
                first -= 1
            spans[start] = range(first, end + 1)
        return cls(spans, functions, said)

    def around(self, line: int) -> int:
        """The innermost written loop, or 0."""
        return max((start for start, span in self.spans.items() if line in span), default=0)

    def instructions(self, start: int) -> list[Instruction]:
        return [one for code in self.functions for one in code if one.line in self.spans[start]]

    @cached_property
    def loops(self) -> Mapping[int, list[Loop]]:
        found = defaultdict(list)
        for loop in (loop for code in self.functions for loop in assembly.loops(code)):
            found[self._written(loop)].append(loop)
        return found

    def _written(self, loop: Loop) -> int:
        """An inner loop or a helper's may have been unrolled into it, so the jump back decides."""
        labels = {label: n for n, one in enumerate(loop.instructions) for label in one.labels}
        jumps = [
            one for n, one in enumerate(loop.instructions) if labels.get(one.target, n + 1) <= n
        ]
        written = Counter(
            self.around(one.line) for one in loop.instructions if self.around(one.line)
        )
        return self.around(jumps[-1].line) or max(written, key=written.__getitem__, default=0)

    def remarks(self, start: int) -> str:
        """Why the compiler did not vectorise it, in the compiler's words."""
        # The cell is no file, so Clang puts a remark at its function, and the true place in a note.
        said = re.sub(
            r"(?m)^.*(: remark: .*)\n.*original source location for (.*)", r"\2\1", self.said
        )
        own = re.findall(rf"(?m)^{CELL}:(\d+):\d+: (?:missed|remark): +(.*)", said)
        return "\n".join(text for number, text in own if self.around(int(number)) == start)
