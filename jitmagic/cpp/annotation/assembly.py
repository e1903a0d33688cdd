"""A compiler's assembly for x86-64 or ARM: the instructions of each line, and the loops in them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...diagnostic import CELL

_GLUE = re.compile(r"3jit4glue|jit_\d|nanobind|pybind11|PyInit_")
_ENDS = re.compile(r"(jmpq?|retq?|b|br|ud2|brk)\b(?!\.)")
_CALL = re.compile(r"(?:callq?|bl|jmp|b) \*?(?![.L])([\w.$]+)")
# Bitwise ones are left out, since scalar code uses them for abs and negation.
_PACKED = re.compile(
    r"v?(f?n?m?(add|sub)+\d*|mul|div|sqrt|min|max|cmp\w*|round|rndscale|maskmov|cvt\w*|"
    r"gather\w*)p[sd]\w? |"
    r"v?p(add|sub|mul|madd|min|max|sad|cmpgt|maskmov|s[lr][la]|gather|abs)\w* |"
    r"v?mov(nt)?([au]?p[sd]|dq\w*) %[xyz]mm\d+, (?!.*%r[sb]p\)).*\(|"
    r"(?!mov|dup|ins|ext|bi|bs|orr|and|eor)\w+(\.\d+[bhsd])? \{? ?(v\d+\.\d+[bhsd]|z\d+\.[bhsd])|"
    r"st[rp] q\d+, (?!.*\[sp)|callq? _ZGV"
)
_SCALAR_SUM = re.compile(r"v?(add|sub)s[sd] |vfn?m(add|sub)\d+s[sd] |f(add|sub|madd) [sd]\d")
_WIDTHS = {"%zmm": 512, "%ymm": 256, "_ZGVe": 512, "_ZGVd": 256}


@dataclass(frozen=True)
class Instruction:
    line: int  # inlined library code counts for the cell's line that came before it
    text: str
    labels: tuple[str, ...]  # by which others jump to it

    @property
    def callee(self) -> str:
        return found[1] if (found := _CALL.match(self.text)) else ""

    @property
    def target(self) -> str:
        return self.text.rpartition(" ")[2]


@dataclass(frozen=True)
class Loop:
    """One with no other inside it."""

    instructions: Sequence[Instruction]
    exits: int

    @property
    def width(self) -> str:
        """Of its vectors. It is empty if it works on one number at a time."""
        packed = " ".join(one.text for one in self.instructions if _PACKED.match(one.text))
        if re.search(r"\bz\d+\.", packed):
            return "as wide as the CPU's vectors"
        bits = max((bits for sign, bits in _WIDTHS.items() if sign in packed), default=128)
        return f"{bits} bits wide" if packed else ""

    @property
    def sums(self) -> int:
        """How many times a step adds single floating-point numbers."""
        texts = [one.text for one in self.instructions]
        return sum(2 if t.startswith("fadda") else bool(_SCALAR_SUM.match(t)) for t in texts)

    @property
    def is_vectorised(self) -> bool:
        """GCC may multiply whole vectors, and then add up their elements one by one."""
        calls = (one.callee for one in self.instructions if one.callee)
        return bool(self.width) and self.sums < 2 and all(name[:4] == "_ZGV" for name in calls)


def functions(text: str) -> Iterator[list[Instruction]]:
    """Those that have code from the cell."""
    files = set(re.findall(rf'\.file\s+(\d+)\s+(?:"[^"]*"\s+)?"(?:[^"]*/)?{CELL}"', text))
    targets = set(re.findall(r"(?m)^\s+[a-z].*\s(\.?L\w+)\s*(?:(?:#|//).*)?$", text))
    parts = re.split(r"(?m)^(?![.L])([\w.$]+):", text)
    for name, body in zip(parts[1::2], parts[2::2], strict=True):
        found, line, labels = list[Instruction](), 0, list[str]()
        for row in () if _GLUE.search(name) else body.split("\n"):
            if place := re.match(r"\s+\.loc\s+(\d+)\s+(\d+)", row):
                line = int(place[2]) or line if place[1] in files else line
            elif (label := row.partition(":")[0]) in targets:
                labels.append(label)
            elif re.match(r"\s+[a-z]", row) and line:
                plain = " ".join(re.sub(r"\s+(#|//) .*", "", row).split())
                found.append(Instruction(line, plain, tuple(labels)))
                labels = []
        yield found


def loops(function: Sequence[Instruction]) -> Iterator[Loop]:
    places = {label: n for n, one in enumerate(function) for label in one.labels}

    def following(n: int) -> list[int]:
        one = function[n]
        jumps = [places[one.target]] if one.target in places else []
        return jumps + [n + 1] * (n + 1 < len(function) and not _ENDS.match(one.text))

    edges = {n: following(n) for n in range(len(function))}
    for members in _innermost_cycles(edges):
        exits = sum(to not in members for n in members for to in edges[n])
        yield Loop([function[n] for n in sorted(members)], exits)


def _innermost_cycles(edges: dict[int, list[int]]) -> Iterator[set[int]]:
    """A cycle is innermost if none is left without the instructions at which it is entered."""
    for cycle in _cycles(edges):
        entries = {to for n in edges.keys() - cycle for to in edges[n] if to in cycle}
        rest = cycle - (entries or {min(cycle)})
        inner = list(_innermost_cycles({n: [to for to in edges[n] if to in rest] for n in rest}))
        yield from inner or [cycle]


def _cycles(edges: dict[int, list[int]]) -> Iterator[set[int]]:
    """The strongly connected parts. Each has a jump backwards."""
    backwards: dict[int, list[int]] = {n: [] for n in edges}
    for n, listed in edges.items():
        for to in listed:
            backwards[to].append(n)
    seen: set[int] = set()
    for start in sorted(to for n, listed in edges.items() for to in listed if to <= n):
        if start not in seen and (cycle := _reached(edges, start) & _reached(backwards, start)):
            seen |= cycle
            yield cycle


def _reached(edges: dict[int, list[int]], start: int) -> set[int]:
    found: set[int] = set()
    pending = list(edges[start])
    while pending:
        if (n := pending.pop()) not in found:
            found.add(n)
            pending += edges[n]
    return found
