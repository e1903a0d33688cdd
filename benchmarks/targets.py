"""The goals, each with the figure that the measurements give for it."""

from collections.abc import Iterator
from statistics import geometric_mean, median
from typing import Any

from .kernels import KERNELS
from .written import BY_NAME, IDLE, SHORT

Target = tuple[str, str, float, float, str]  # what, ≥ or ≤, the limit, the figure, its unit

_NUMERIC = [kernel.name for kernel in KERNELS if kernel.numeric]
_VECTORISING = [kernel.name for kernel in KERNELS if kernel.vectorises]
_LIBRARY_PEERS = {
    "Eigen": ("no precompiled header", 2.5),
    "torch": ("`load_inline`", 3),
}


def duration(seconds: float) -> str:
    units = (1, "s"), (1e-3, "ms"), (1e-6, "µs")
    scale, unit = next((pair for pair in units if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.{0 if seconds >= 10 * scale else 1}f} {unit}"


def _faster(what: str, limit: float, ours: float, theirs: float) -> Target:
    return f"{what} ({duration(ours)}, {duration(theirs)})", "≥", limit, theirs / ours, "x"


def _share(what: str, limit: float, ours: float, theirs: float) -> Target:
    return f"{what} ({duration(ours)}, {duration(theirs)})", "≤", limit, ours / theirs, ""


# fmt: off
def targets(found: dict[str, Any]) -> Iterator[Target]:
    edits, first, restart, calls = (found[key] for key in ("edits", "first", "restart", "calls"))

    def mean(tool: str, names: list[str], column: str = "new") -> float:
        return geometric_mean(edits[name][tool][column] for name in names)

    def best_peer(names: list[str]) -> float:
        return geometric_mean(min(mean("tvm_ffi", [n]), mean("magicbind", [n])) for n in names)

    scalar = ["scalar"]
    numeric, others = ([name for name, k in BY_NAME.items() if k.numeric == wanted] for wanted in (True, False))
    for column, what in ("body", "An edit to a numeric C++ cell"), ("new", "A new numeric C++ cell"):
        yield _share(f"{what}, as a share of Numba's compile time", 0.6, mean("cppjit", numeric, column), mean("numba", numeric))
    worst = max(numeric, key=lambda name: mean("cppjit", [name], "body") / mean("numba", [name]))
    yield _share(f"The worst of those edits: {worst}", 1, mean("cppjit", [worst], "body"), mean("numba", [worst]))
    yield _share("Unused includes, over the same cell without them", 1.5, *(mean("cppjit", [k.name], "body") for k in (IDLE, SHORT)))
    yield "The first call into a header of 1,000 functions", "≤", 2, found["header"], " s"
    yield _faster("Editing a scalar C++ cell, against tvm-ffi", 5, mean("cppjit", scalar, "body"), mean("tvm_ffi", scalar))
    yield _faster("A new numeric C++ cell, against the faster of tvm-ffi and magicbind", 15, mean("cppjit", numeric), best_peer(numeric))
    yield _faster("The same for STL and class cells", 8, mean("cppjit", others), best_peer(others))
    yield _faster("The first C++ cell on an empty cache, against magicbind", 5, first["cppjit"][0], first["magicbind"][0])
    yield _faster("Editing a scalar Cython cell, against `%%cython`", 2, mean("cythonjit", scalar), mean("cython", scalar))
    yield "Editing a Cython cell as tutorials have them, at the median", "≥", 4, median(theirs / ours for ours, theirs in found["cython"].values()), "x"
    yield _faster("Editing a memoryview cell", 10, *(median(mean(tool, [n]) for n in _NUMERIC) for tool in ("cythonjit", "cython")))
    yield _share("The first Cython cell on an empty cache, as a share of `%%cython`'s", 1.2, first["cythonjit"][0], first["cython"][0])
    yield _share("The same with `%load_ext`, which imports Cython for `%%cython`", 1.2, first["cythonjit"][1], first["cython"][1])
    labels = "`%load_ext`", "A cache hit after a restart", "Restart, load, and run 20 cached cells"
    for label, *figures in zip(labels, (10, 3, 10), restart["cythonjit"], restart["cython"], strict=True):
        yield _faster(f"{label}, against `%%cython`", *figures)
    yield _share("A scalar call, as a share of cppyy's", 0.55, calls["scalar"], calls["cppyy's scalar"])
    yield _share("A call with one array, as a share of cppyy's", 0.35, calls["array"], calls["cppyy's array"])
    yield "A guarded scalar call, over a plain nanobind one", "≤", 10, (calls["scalar"] - calls["nanobind's scalar"]) * 1e9, " ns"
    yield _share("A template called again, over a plain function", 2, calls["template"], calls["scalar"])
    for tool in "cppjit", "cythonjit":
        worst = max(_NUMERIC, key=lambda name: mean(tool, [name], "large") / mean("numba", [name], "large"))
        yield _share(f"Run time of `%%{tool}` over Numba's, at its worst: {worst}", 1.1, mean(tool, [worst], "large"), mean("numba", [worst], "large"))
    fast = dict(found["fast math"])
    peer = min(fast.pop("Numba"), fast.pop("NumPy"))
    for way, time in fast.items():
        yield _faster(f"`exp`, `sin` and their kin in {way} under `--fast-math`, against the faster of Numba and NumPy", 4, time, peer)
    yield "A run under `%jitmagic profile`, over a plain one", "≤", 1.05, found["profile"], ""
    yield "Run time, as a share of a build by hand (the worst kernel)", "≤", 1.03, max(found["by hand"].values()), ""
    for case, ratio in found["checks"].items():
        yield f"Checked indexing over unchecked, with {case}", "≤", 1.15, ratio, ""
    yield "Memory that 100,000 calls add (the worst kind of signature)", "≤", 1, max(found["growth"].values()), " MB"
    ahead = found["ahead"]
    for pause in 1.0, 0.3:
        yield _faster(f"In the browser, {pause:g} s after the last key: C++ against cppyy", 2, ahead["cppjit", pause], ahead["cppyy", 0.3])
        yield _faster("The same for Cython, against `%%cython`", 20, ahead["cythonjit", pause], ahead["cython", 0.3])
    yield "Tab in a C++ cell", "≤", 100, found["completion"] * 1000, " ms"
    yield "Cython that can be stopped, over `%%cython` with the same flags", "≤", 1.03, found["stopping"], ""
    yield "A loop that calls an earlier cell's function, over one cell", "≤", 1.05, found["inlining"], ""
    yield _share("Editing the last of 30 cells, which uses three, over editing it alone", 1.3, *found["thirty"])
    for kind, ratio in found["passing"].items():
        yield f"A bound function passed to {kind}, over the same in C++", "≤", 1.5, ratio, ""
    for size, times in found["vectorize"].items():
        yield _faster(f"A function of numbers on {size:,} elements, against `numba.vectorize`", 1, *times)
    yield "A view whose last stride is 1, over an array", "≤", 1.1, found["view"], ""
    for tool in "cppjit", "cythonjit":
        yield _faster(f"Run time of loops that vectorise: `%%{tool}` against `%%cython`", 2, mean(tool, _VECTORISING, "large"), mean("cython", _VECTORISING, "large"))
    yield "`--openmp` on two cores", "≥", 1.8, found["openmp"], "x"
    yield "Memory that loading adds", "≤", 5, found["memory"][0], " MB"
    yield "Memory that each of 500 edits adds", "≤", 1, found["memory"][1], " MB"
    yield "Descriptors, threads and processes left by them", "≤", 0, found["memory"][2], ""
    yield "The reader's process, at its largest in those edits", "≤", 300, found["memory"][3], " MB"
    yield _share("1,000 small tasks, as a share of a Python function's", 1.2, *found["tasks"])
    for name, times in found["libraries"].items():
        peer, limit = _LIBRARY_PEERS[name]
        yield _faster(f"An edit with {name}, against {peer}", limit, *times)
# fmt: on
