"""--fast-math on library functions, and what a profile costs."""

from statistics import geometric_mean

import numpy as np

from . import tools
from .kernels import KERNELS
from .measure import seconds, settle

_FORMULAS = "exp(-x * x) * sin(x)", "log(1 + x) * cos(x)", "pow(x, 1.7)", "sin(x) * cos(x)"
_CPP = """double one(double x) { return FORMULA; }
void loop(jit::array<const double> a, jit::array<double> out) {
    for (long i = 0; i < a.size(); i++) { double x = a[i]; out[i] = FORMULA; }
}"""
_LOOP = "def loop(a, out):\n    for i in range(a.shape[0]):\n        x = a[i]\n        out[i] = FORMULA\n"
_CYTHON = """# cython: boundscheck=False, wraparound=False
import cython
from libc.math cimport cos, exp, log, pow, sin
@cython.ufunc
cdef double one(double x) noexcept nogil: return FORMULA
""" + _LOOP.replace("a, out", "const double[::1] a, double[::1] out")


def fast_math() -> dict[str, float]:
    """For a million elements, as geometric means. Numba has its own fastmath on."""
    import numba

    import jitmagic

    x, out, rows = np.random.default_rng(0).random(10**6) * 9, np.zeros(10**6), []
    for formula in _FORMULAS:
        cpp = jitmagic.compile_cpp(_CPP.replace("FORMULA", formula), fast_math=True, quiet=True)
        pyx = jitmagic.compile_cython(
            _CYTHON.replace("FORMULA", formula), fast_math=True, quiet=True
        )
        exec(f"{_LOOP}one = lambda x: FORMULA".replace("FORMULA", formula), names := dict(vars(np)))
        ways = {
            "a C++ loop": cpp.loop,
            "a C++ ufunc": lambda x, out, f=jitmagic.ufunc(cpp.one): f(x, out),  # noqa: B008
            "a Cython loop": pyx.loop,
            "a Cython ufunc": pyx.one,
            "Numba": numba.njit(fastmath=True)(names["loop"]),
            "NumPy": lambda x, out, f=names["one"]: f(x),
        }
        for label, way in ways.items():
            out[:] = 0
            result = way(x, out)
            assert np.allclose(out if result is None else result, names["one"](x)), label
        settle()
        rounds = [[seconds(way, x, out) for way in ways.values()] for _ in range(9)]
        rows.append(list(map(min, zip(*rounds, strict=True))))
    return dict(zip(ways, map(geometric_mean, zip(*rows, strict=True)), strict=True))


def cost_of_profiling() -> float:
    """A run that is sampled over one that is not, as a geometric mean of the kernels."""
    from jitmagic.runtime.sampling import sampled

    ratios = []
    for n, kernel in enumerate(KERNELS):
        function, arguments = tools.cppjit(kernel, f"p{n}", 0), kernel.arguments(kernel.sizes[1])
        settle()
        count = 1 + int(0.1 / seconds(function, *arguments))
        rounds = []
        for _ in range(5):
            plain = sum(seconds(function, *arguments) for _ in range(count))
            with sampled():
                rounds.append((sum(seconds(function, *arguments) for _ in range(count)), plain))
        profiled, plain = map(min, zip(*rounds, strict=True))
        ratios.append(profiled / plain)
    return geometric_mean(ratios)
