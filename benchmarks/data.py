"""Scientific data on its way in and out, at a small and a large size."""

import timeit
from collections.abc import Callable
from statistics import geometric_mean

import numpy as np

from .measure import settle

_ARITHMETIC = {
    "a * a + 3 * b": "double",
    "(a - b) / (a * a + b * b + 1)": "double",
    "a * b - a": "float",
    "a * 7 + b": "long",
}
_DTYPES = {"double": "f8", "float": "f4", "long": "i8"}
_SCALING = "(jit::KIND<double, 2> a) { for (long i = 0; i < a.shape(0); i++) for (long j = 0; j < a.shape(1); j++) a(i, j) = a(i, j) * 0.5 + 1; }"
_PATHS = """
#include <Eigen/Sparse>
using Csr = Eigen::SparseMatrix<double, Eigen::RowMajor>;
struct Star { double x, y; int kind; };
struct Bag { std::vector<double> items; };
void copied(jit::array<double>) {}
void viewed(jit::view<double>) {}
void stars(jit::array<Star>) {}
void mapped(Eigen::Map<const Csr>) {}
Csr both_ways(Csr a) { return a; }
void column(jit::array<const double>) {}
void gaps(const std::vector<std::optional<double>>&) {}
void times(const std::vector<std::chrono::sys_seconds>&) {}
void words(const std::vector<std::string>&) {}
void raw(std::string_view) {}
"""
_CALLS = {
    "A slice, copied there and back": "copied(strided)",
    "A slice, as a view": "viewed(strided)",
    "A structured array": "stars(records)",
    "A sparse matrix, as a `Map`": "mapped(matrix)",
    "A sparse matrix, copied there and back": "both_ways(matrix)",
    "A pandas column of floats": "column(series)",
    "An Arrow column with missing values": "gaps(arrow)",
    "A pandas column of times, in another unit": "times(dates)",
    "A categorical column": "words(categories)",
    "Bytes": "raw(data)",
    "One element of a field": "bag.items[3]",
}
SIZES = 10, 1_000_000


def _best(*calls: Callable[[], object]) -> list[float]:
    timers = [timeit.Timer(call) for call in calls]
    count = max(1, int(0.02 / min(timers[0].repeat(2, 1))))
    rounds = [[timer.timeit(count) / count for timer in timers] for _ in range(9)]
    return list(map(min, zip(*rounds, strict=True)))


def against_vectorize() -> dict[int, tuple[float, float]]:
    """Ours and Numba's, as geometric means, by the count of elements."""
    import numba

    import jitmagic

    found: dict[int, list[list[float]]] = {10: [], 10_000_000: []}
    for text, cpp in _ARITHMETIC.items():
        ours = jitmagic.compile_cpp(f"{cpp} f({cpp} a, {cpp} b) {{ return {text}; }}", quiet=True).f
        theirs = numba.vectorize(eval(f"lambda a, b: {text}"))
        for size, times in found.items():
            a, b = (np.arange(size).astype(_DTYPES[cpp]) for _ in range(2))
            assert np.allclose(ours(a, b), theirs(a, b))
            settle()
            times.append(
                _best(lambda f=ours, a=a, b=b: f(a, b), lambda f=theirs, a=a, b=b: f(a, b))
            )
    return {
        size: tuple(map(geometric_mean, zip(*times, strict=True))) for size, times in found.items()
    }


def view_over_array() -> float:
    import jitmagic

    source = "".join(f"void {kind}_{_SCALING.replace('KIND', kind)}" for kind in ("view", "array"))
    cell = jitmagic.compile_cpp(source, quiet=True)
    settle()
    grids = np.ones((30, 30)), np.ones((300, 300)), np.ones((2000, 2000))
    pairs = (_best(lambda a=a: cell.view_(a), lambda a=a: cell.array_(a)) for a in grids)
    return geometric_mean(view / array for view, array in pairs)


def paths() -> dict[str, list[float]]:
    """The time of a call that does nothing else, at each of the sizes."""
    import pandas as pd
    import pyarrow as pa
    from scipy import sparse

    import jitmagic

    cell, found = jitmagic.compile_cpp(_PATHS, quiet=True), {label: [] for label in _CALLS}
    settle()
    for n in SIZES:
        x = np.arange(n, dtype=float)
        names = vars(cell) | {
            "strided": np.zeros(2 * n)[::2],
            "records": np.zeros(n, cell.Star.dtype),
            "matrix": sparse.eye_array(n, format="csr"),
            "series": pd.Series(x),
            "arrow": pa.array(x, mask=x % 7 == 0),
            "dates": pd.Series(pd.date_range("2020", periods=n, freq="s")),
            "categories": pd.Series(pd.Categorical.from_codes(np.arange(n) % 2, ["a", "b"])),
            "data": bytes(n),
            "bag": cell.Bag(x),
        }
        for label, call in _CALLS.items():
            found[label] += _best(eval(f"lambda: {call}", names))
    return found
