"""Cells that use each other, and functions that are passed as values."""

from statistics import geometric_mean, median

from . import tools
from .kernels import KERNELS
from .measure import seconds, settle

_HELPER = "double spring_NAME(double x) { return 0.5 * x * x + 0.1 * x; }"
_LOOP = "void energies_NAME(jit::array<double> x) { for (double& v : x) v = spring_NAME(v); }"
_SUMMING = "{ double s = 0; for (long i = 0; i < n; i++) s += f(i * 1e-7); return s; }"
_TAKERS = {
    "a function pointer": "[[gnu::noipa]] double total(double (*f)(double), long n)",
    "a `std::function`": "[[gnu::noipa]] double total(std::function<double(double)> f, long n)",
    "a template": "template <class F> double total(F f, long n)",
}


def _cell(name: str, source: str) -> dict:
    return tools.run_cell(f"%%cppjit\n{source}", "jitmagic", cell_id=name)


def _ratio(first, second, *arguments) -> float:
    rounds = [(seconds(first, *arguments), seconds(second, *arguments)) for _ in range(15)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return ours / theirs


def inlining() -> float:
    """A loop that calls an earlier cell's function, over the same in one cell."""
    import numpy as np

    _cell("helper", _HELPER.replace("NAME", "a"))
    apart = _cell("loop", _LOOP.replace("NAME", "a"))["energies_a"]
    whole = _cell("whole", f"{_HELPER}\n{_LOOP}".replace("NAME", "b"))["energies_b"]
    settle()
    return _ratio(apart, whole, np.zeros(100_000))


def last_of_thirty() -> tuple[float, float]:
    """An edit to a cell that uses three others, and to one that has those three in itself."""
    helpers = [f"double h{n}(double x) {{ return x * {n} + std::sqrt(x); }}" for n in range(29)]
    user = "double last(double x) { double s = 0; for (int i = 0; i < 99; i++) s += h3(x) + h14(s) + h25(i); return s + SALT; }"
    whole = "\n".join([*(helpers[n] for n in (3, 14, 25)), user])

    def edits(source: str) -> float:
        _cell("last", source.replace("SALT", "0")), settle()
        return median(seconds(_cell, "last", source.replace("SALT", str(n))) for n in range(1, 16))

    alone = edits(whole)
    for n, helper in enumerate(helpers):
        _cell(f"h{n}", helper)
    return edits(user), alone


def passing() -> dict[str, float]:
    """A bound function that Python passes on, over the same call made in C++."""
    found = {}
    for kind, heading in _TAKERS.items():
        source = f"double wave(double x) {{ return x * (1 - x * x / 6); }}\n{heading} {_SUMMING}\n"
        names = _cell("passing", source + "double inside(long n) { return total(wave, n); }")
        total, wave, inside = names["total"], names["wave"], names["inside"]
        total(wave, 1), settle()
        found[kind] = _ratio(lambda n, total=total, wave=wave: total(wave, n), inside, 10**6)
    return found


def cost_of_stopping_cython() -> float:
    """Run time over that of %%cython with the same flags, as a geometric mean of the kernels."""
    flags = " ".join(
        f"-c={flag}" for flag in ("-O3", "-march=native", "-fno-math-errno", "-ffp-contract=off")
    )
    ratios = []
    for n, kernel in enumerate(kernel for kernel in KERNELS if kernel.numeric):
        source = tools.cython_source(kernel, f"stop{n}", 0)
        ours = tools.run_cell(f"%%cythonjit\n{source}", "jitmagic")[f"stop{n}"]
        theirs = tools.run_cell(f"%%cython {flags}\n{source}", "Cython")[f"stop{n}"]
        settle()
        ratios.append(_ratio(ours, theirs, *kernel.arguments(kernel.sizes[1])))
    return geometric_mean(ratios)
