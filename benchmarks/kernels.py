"""The kernels. All take (x, out, n) and return a number, so that one adapter serves each tool.

SALT is what an edit changes. It is added to the result, which shows that the new code ran.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Kernel:
    name: str
    sizes: tuple[int, int]
    cpp: str
    python: str  # also Numba's and Cython's source
    declarations: str = ""  # Cython's
    before: str = ""  # C++ that precedes the function
    numeric: bool = True
    vectorises: bool = False
    earlier: tuple[str, str] = ("", "")  # a helper that was defined before, in C++ and in Python
    tolerance: float = 1e-9

    @property
    def is_scalar(self) -> bool:
        return self.name == "scalar"

    def arguments(self, n: int) -> tuple[np.ndarray, np.ndarray, int] | tuple[int]:
        if self.is_scalar:
            return (n,)
        return np.random.default_rng(0).random(2 * n * n + 8), np.zeros(n * n + 8), n


SCALAR = Kernel("scalar", (1, 1), "return 2 * n + SALT;", "return 2 * n + SALT")

KERNELS = [
    Kernel(
        "pairwise distances",
        (20, 1500),
        """for (long i = 0; i < n; i++)
            for (long j = 0; j < n; j++) {
                double s = 0;
                for (long k = 0; k < 3; k++) {
                    double d = x[k * n + i] - x[k * n + j];
                    s += d * d;
                }
                out[i * n + j] = std::sqrt(s);
            }
        return out[n + 2] + SALT;""",
        """for i in range(n):
    for j in range(n):
        s = 0.0
        for k in range(3):
            d = x[k * n + i] - x[k * n + j]
            s += d * d
        out[i * n + j] = sqrt(s)
return out[n + 2] + SALT""",
        "cdef long i, j, k\ncdef double s, d",
        vectorises=True,
    ),
    Kernel(
        "Mandelbrot",
        (20, 500),
        """double total = 0;
        for (long i = 0; i < n * n; i++) {
            double re = 3.0 * (i % n) / n - 2, im = 2.0 * (i / n) / n - 1, a = 0, b = 0;
            long k = 0;
            for (; k < 100 && a * a + b * b < 4; k++) {
                double t = a * a - b * b + re;
                b = 2 * a * b + im;
                a = t;
            }
            total += out[i] = k;
        }
        return total + SALT;""",
        """total = 0.0
for i in range(n * n):
    re, im, a, b, k = 3.0 * (i % n) / n - 2, 2.0 * (i // n) / n - 1, 0.0, 0.0, 0
    while k < 100 and a * a + b * b < 4:
        a, b = a * a - b * b + re, 2 * a * b + im
        k += 1
    out[i] = k
    total += k
return total + SALT""",
        "cdef long i, k\ncdef double total, re, im, a, b",
    ),
    Kernel(
        "stencil",
        (20, 1500),
        """for (long i = 1; i < n - 1; i++)
            for (long p = i * n + 1; p < i * n + n - 1; p++)
                out[p] = 0.25 * (x[p - 1] + x[p + 1] + x[p - n] + x[p + n]);
        return out[n + 2] + SALT;""",
        """for i in range(1, n - 1):
    for p in range(i * n + 1, i * n + n - 1):
        out[p] = 0.25 * (x[p - 1] + x[p + 1] + x[p - n] + x[p + n])
return out[n + 2] + SALT""",
        "cdef long i, p",
    ),
    Kernel(
        "matrix product",
        (20, 300),
        """for (long i = 0; i < n; i++) {
            for (long j = 0; j < n; j++) out[i * n + j] = 0;
            for (long k = 0; k < n; k++) {
                double a = x[i * n + k];
                for (long j = 0; j < n; j++) out[i * n + j] += a * x[(n + k) * n + j];
            }
        }
        return out[n + 2] + SALT;""",
        """for i in range(n):
    for j in range(n):
        out[i * n + j] = 0
    for k in range(n):
        a = x[i * n + k]
        for j in range(n):
            out[i * n + j] += a * x[(n + k) * n + j]
return out[n + 2] + SALT""",
        "cdef long i, j, k\ncdef double a",
        vectorises=True,
    ),
    Kernel(
        "edit distance",
        (20, 2000),
        """for (long j = 0; j <= n; j++) out[j] = j;
        for (long i = 0; i < n; i++) {
            double diagonal = out[0];
            out[0] = i + 1;
            for (long j = 0; j < n; j++) {
                double swap = diagonal + ((x[i] < 0.5) != (x[n + j] < 0.5));
                diagonal = out[j + 1];
                out[j + 1] = std::min(swap, std::min(diagonal, out[j]) + 1);
            }
        }
        return out[n] + SALT;""",
        """for j in range(n + 1):
    out[j] = j
for i in range(n):
    diagonal = out[0]
    out[0] = i + 1
    for j in range(n):
        swap = diagonal + ((x[i] < 0.5) != (x[n + j] < 0.5))
        diagonal = out[j + 1]
        out[j + 1] = min(swap, min(diagonal, out[j]) + 1)
return out[n] + SALT""",
        "cdef long i, j\ncdef double diagonal, swap",
    ),
    Kernel(
        "n-body",
        (20, 1500),
        """for (long i = 0; i < 2 * n; i++) out[i] = 0;
        for (long i = 0; i < n; i++) {
            double px = x[i], py = x[n + i];
            for (long j = 0; j < n; j++) {
                double dx = px - x[j], dy = py - x[n + j], r = dx * dx + dy * dy + 0.01;
                double pull = 1 / (r * std::sqrt(r));
                out[j] += dx * pull;
                out[n + j] += dy * pull;
            }
        }
        return out[1] + SALT;""",
        """for i in range(2 * n):
    out[i] = 0
for i in range(n):
    px, py = x[i], x[n + i]
    for j in range(n):
        dx, dy = px - x[j], py - x[n + j]
        r = dx * dx + dy * dy + 0.01
        pull = 1 / (r * sqrt(r))
        out[j] += dx * pull
        out[n + j] += dy * pull
return out[1] + SALT""",
        "cdef long i, j\ncdef double px, py, dx, dy, r, pull",
        vectorises=True,
    ),
    Kernel(
        "word count",
        (20, 400),
        """std::map<std::string, long> counts;
        for (long i = 0; i < n * n; i++) counts[std::to_string(long(x[i] * 1000))]++;
        long most = 0;
        for (auto& [word, count] : counts) most = std::max(most, count);
        return most + SALT;""",
        """counts = {}
for i in range(n * n):
    word = str(int(x[i] * 1000))
    counts[word] = counts.get(word, 0) + 1
return max(counts.values()) + SALT""",
        "cdef long i",
        numeric=False,
    ),
    Kernel(
        "a class",
        (20, 1000),
        """NAME_Mean mean;
        for (long i = 0; i < n * n; i++) mean.add(x[i]);
        return mean.value() + SALT;""",
        """mean = 0.0
for i in range(n * n):
    mean += (x[i] - mean) / (i + 1)
return mean + SALT""",
        "cdef long i\ncdef double mean",
        before="""class NAME_Mean {
            long count = 0;
            double mean = 0;
          public:
            void add(double v) { mean += (v - mean) / ++count; }
            double value() const { return mean; }
        };""",
        numeric=False,
    ),
]
