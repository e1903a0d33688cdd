"""For -a: each line's assembly, and what the vectoriser made of each loop."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ..builder import compiling
from ..builder.build import Workspace
from ..builder.flags import Flags
from ..builder.unit import Unit
from ..diagnostic import CELL
from ..product import Row
from ..runtime.loader import demangled

_REMARKS = {
    "gcc": ("-g1", "-fopt-info-vec-optimized-missed"),
    "clang": (
        "-gline-tables-only",
        *(f"-Rpass{k}=loop-vectorize" for k in ("", "-missed", "-analysis")),
    ),
}
_GLUE = re.compile(r"3jit4glue|jit_\d|nanobind|pybind11|PyInit_")


def rows(space: Workspace, unit: Unit, spans: Mapping[int, int]) -> list[Row]:
    """`spans` has the last line of each loop, by its first."""
    family = unit.compiler.family
    remarks = Flags(code=_REMARKS["gcc" if family == "gcc" else "clang"])
    unit = replace(unit, flags=unit.flags + remarks, silent=True, stage="Reading the assembly")
    said = compiling.compile_unit(space, unit, space.file("cell.s"), "-S")
    with open(space.file("cell.s"), errors="replace") as file:
        assembly = _by_line(file.read())
    loops = _loops(spans, said, assembly)
    found: list[Row] = []
    for line in sorted(assembly.keys() | loops.keys()):
        vectorised, remark = loops.get(line, (False, ""))
        weight = -1 if vectorised else 0.3 if remark else 0
        found.append((line, "\n".join(assembly.get(line, ())), remark, weight))
    return found


def _by_line(text: str) -> dict[int, list[str]]:
    """Inlined library code counts for the cell's line that came before it."""
    files = set(re.findall(rf'\.file\s+(\d+)\s+(?:"[^"]*"\s+)?"(?:[^"]*/)?{CELL}"', text))
    targets = set(re.findall(r"(?m)^\s+[a-z].*\s(\.?L\w+)\s*(?:#.*)?$", text))
    rows: list[tuple[int, str]] = []
    line, in_glue, label = 0, False, ""
    for row in text.split("\n"):
        if place := re.match(r"\s+\.loc\s+(\d+)\s+(\d+)", row):
            line = int(place[2]) or line if place[1] in files else line
        elif name := re.match(r"([\w.$]+):", row):
            if name[1] in targets:
                label = name[0]
            elif not name[1].startswith((".", "L")):
                line, in_glue = 0, bool(_GLUE.search(name[1]))
        elif re.match(r"\s+[a-z]", row) and line and not in_glue:
            rows += [(line, label)] if label else []
            rows.append(
                (line, "    " + re.sub(r"\s+", " ", re.sub(r"\s+(#|//) .*", "", row).strip()))
            )
            label = ""
    found = defaultdict(list)
    readable = demangled("\n".join(row for _, row in rows)).split("\n")
    for (line, _), row in zip(rows, readable, strict=False):
        found[line].append(row)
    return found


def _loops(
    spans: Mapping[int, int], said: str, assembly: dict[int, list[str]]
) -> dict[int, tuple[bool, str]]:
    messages = defaultdict(list)
    loop = 0
    # The cell is no file, so Clang puts a remark at its function, and the true place in a note.
    said = re.sub(r"(?m)^.*(: remark: .*)\n.*original source location for (.*)", r"\2\1", said)
    for file, number, message in re.findall(
        r"(?m)^(.*?):(\d+):\d+: (?:optimized|missed|remark): +(.*)", said
    ):
        # GCC names the loop, and then gives its reason at the statement, which may be a library's.
        if re.match(
            "couldn't vectorize|loop vectorized|vectorized loop|loop not vectorized", message
        ):
            around = [start for start, end in spans.items() if start <= int(number) <= end]
            loop = max(around, default=0) if file == CELL else 0
        messages[loop].append(re.sub(r" *\[-R.*", "", message))
        loop = loop if message.startswith("couldn't") else 0
    return {
        start: _verdict(messages[start], any(line in assembly for line in range(start, end + 1)))
        for start, end in spans.items()
    }


def _verdict(messages: list[str], has_code: bool) -> tuple[bool, str]:
    text = "\n".join(messages)
    if widths := re.findall(r"vectorized using (\d+) byte", text):
        return True, f"vectorised, {max(map(int, widths)) * 8} bits wide"
    if widths := re.findall(r"vectorization width: (\d+)", text):
        return True, f"vectorised, {max(map(int, widths))} elements wide"
    reasons = [re.sub("(loop )?not vectorized:? *", "", m).strip(" .:") for m in messages]
    reasons = [reason for reason in reasons if reason and not reason.startswith("couldn't")]
    if reasons:
        return False, f"not vectorised: {reasons[0].partition(': ')[0][:160]}"
    if not has_code:
        return False, "no code: the compiler removed it, or nothing uses it yet"
    return False, "not vectorised: it holds another loop, or was unrolled or replaced"
