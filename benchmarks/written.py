"""Cells as people write them. Only their builds are timed."""

from .kernels import KERNELS, SCALAR, Kernel

_SUM = "double s = 0;\nfor (long i = 0; i < n; i++) s += %s;\nreturn s + SALT;"
_PYTHON_SUM = "s = 0.0\nfor i in range(n):\n    s += %s\nreturn s + SALT"
_SQUARES = _SUM % "x[i] * x[i]", _PYTHON_SUM % "x[i] * x[i]"
_SIZES = 20, 20

SHORT = Kernel("a short loop", _SIZES, *_SQUARES)
IDLE = Kernel(
    "the same, with unused includes",
    _SIZES,
    *_SQUARES,
    before="#include <iostream>\n#include <string>\n#include <vector>\nusing namespace std;",
)
WRITTEN = [
    SHORT,
    IDLE,
    Kernel(
        "a method",
        _SIZES,
        "return NAME_Spring{2}.energy(&x[0], n);",
        _PYTHON_SUM % "x[i] * x[i]",
        before=f"struct NAME_Spring {{ double k; double energy(const double* x, long n) const {{ {_SUM % '0.5 * k * x[i] * x[i]'} }} }};",
    ),
    Kernel(
        "a template",
        _SIZES,
        _SUM % "NAME_clip(x[i], 0.2, 0.8)",
        _PYTHON_SUM % "min(max(x[i], 0.2), 0.8)",
        before="template <class T> T NAME_clip(T v, T low, T high) { return v < low ? low : v > high ? high : v; }",
    ),
    Kernel(
        "a helper in an earlier cell",
        _SIZES,
        _SUM % "well(x[i])",
        _PYTHON_SUM % "well(x[i])",
        earlier=(
            "inline double well(double r) { return r * r * (r * r - 2); }",
            "def well(r): return r * r * (r * r - 2)",
        ),
    ),
    Kernel(
        "a global generator",
        _SIZES,
        """std::uniform_real_distribution<double> uniform(0, 1);
        long hits = 0;
        for (long i = 0; i < 100 * n; i++) {
            double a = uniform(NAME_rng), b = uniform(NAME_rng);
            hits += a * a + b * b < 1;
        }
        return hits / (25.0 * n) + SALT;""",
        "hits = 0\nfor i in range(100 * n):\n    a, b = np.random.random(), np.random.random()\n    hits += a * a + b * b < 1\nreturn hits / (25.0 * n) + SALT",
        before="#include <random>\nstd::mt19937_64 NAME_rng(42);",
        tolerance=0.4,
    ),
    Kernel(
        "Newton's method",
        _SIZES,
        "double r = n;\nwhile (abs(r * r - n) > 1e-12) r = (r + n / r) / 2;\nreturn r + SALT;",
        "r = float(n)\nwhile abs(r * r - n) > 1e-12:\n    r = (r + n / r) / 2\nreturn r + SALT",
        before="#include <cmath>\nusing namespace std;",
    ),
    Kernel(
        "a sieve in a vector",
        _SIZES,
        """vector<char> crossed(n + 1);
        long primes = 0;
        for (long p = 2; p <= n; p++) {
            if (crossed[p]) continue;
            primes++;
            for (long m = p * p; m <= n; m += p) crossed[m] = 1;
        }
        return primes + SALT;""",
        "crossed, primes = np.zeros(n + 1, np.int8), 0\nfor p in range(2, n + 1):\n    if not crossed[p]:\n        primes += 1\n        for m in range(p * p, n + 1, p):\n            crossed[m] = 1\nreturn primes + SALT",
        before="#include <vector>\nusing namespace std;",
    ),
    Kernel(
        "a median, by sorting",
        _SIZES,
        "vector<double> v(&x[0], &x[n]);\nsort(v.begin(), v.end());\nreturn v[n / 2] + SALT;",
        "return sorted(x[:n])[n // 2] + SALT",
        before="#include <algorithm>\n#include <vector>\nusing namespace std;",
        numeric=False,
    ),
    Kernel(
        "a class with a string",
        _SIZES,
        'NAME_Account account("Savings");\naccount.pay(n + SALT);\nreturn account.balance();',
        "return n + SALT",
        before="""#include <string>
        class NAME_Account {
            std::string title;
            double total = 0;
          public:
            explicit NAME_Account(std::string title) : title(title) {}
            void pay(double amount) { total += amount; }
            double balance() const { return total; }
        };""",
        numeric=False,
    ),
]
BY_NAME = {kernel.name: kernel for kernel in (SCALAR, *KERNELS, *WRITTEN)}

# Cython as tutorials have it.
CYTHON = {
    "A typed loop": "def f(int n):\n    cdef int i\n    cdef double a = 0, b = SALT\n    for i in range(n):\n        a, b = a + b, a\n    return a",
    "Plain Python": "def f(items):\n    counts = {}\n    for item in items:\n        counts[item] = counts.get(item, 0) + SALT\n    return sorted(counts)",
    "A `cdef` helper with `libc.math`": "from libc.math cimport sin\ncdef double g(double x): return sin(x * x) + SALT\ndef f(double a, int n):\n    cdef double s = 0\n    for i in range(n):\n        s += g(a * i)\n    return s",
    "`cimport numpy`": "import numpy as np\ncimport numpy as np\ndef f(np.ndarray[np.float64_t, ndim=1] a):\n    cdef int i\n    for i in range(len(a)):\n        a[i] += SALT\n    return np.sum(a)",
    "A memoryview": "def f(double[::1] a):\n    cdef double s = SALT\n    for i in range(a.shape[0]):\n        s += a[i]\n    return s",
    "A `cdef class`": "cdef class Body:\n    cdef double mass\n    def __init__(self, mass): self.mass = mass\n    cpdef double weight(self): return self.mass * SALT",
}
