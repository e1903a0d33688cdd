"""What the safe defaults cost: checked indexing, and memory that calls leave behind."""

import gc
import shutil
from statistics import geometric_mean

import numpy as np

from .kernels import KERNELS, Kernel
from .measure import seconds, settle

_MORE_KERNELS = [
    Kernel(
        "axpy",
        (20, 300),
        "for (long i = 0; i < n * n; i++) out[i] += 0.5 * x[i]; return out[1];",
        "",
    ),
    Kernel(
        "three-point stencil",
        (20, 300),
        "for (long i = 1; i < n * n; i++) out[i] = x[i - 1] - 2 * x[i] + x[i + 1]; return out[1];",
        "",
    ),
    Kernel(
        "histogram",
        (20, 300),
        "for (long i = 0; i < n * n; i++) out[code[i] % 64] += x[i]; return out[1];",
        "",
    ),
    Kernel(
        "sparse product",
        (20, 300),
        """for (long row = 0; row < n * n / 8; row++) {
            double sum = 0;
            for (long k = start[row]; k < start[row + 1]; k++) sum += x[k] * x[code[k]];
            out[row] = sum;
        }
        return out[1];""",
        "",
    ),
]
_CONTAINERS = {
    "`jit::array`": "jit::array<const double> x, jit::array<double> out, jit::array<const int> code, jit::array<const int> start",
    "`vector`": "const std::vector<double>& x, std::vector<double>& out, const std::vector<int>& code, const std::vector<int>& start",
}
# The repeats are in C++, so that converting a vector is not what is timed.
_REPEATED = """
[[gnu::noinline]] static double once(PARAMETERS, long n) { BODY }
void repeated(PARAMETERS, long n, int times) {
    for ([[maybe_unused]] volatile double sink; times--;) { sink = once(x, out, code, start, n); asm volatile("" ::: "memory"); }
}"""
_SIGNATURES = """
const char* label = "demo"; static double scratch[2 * 2];
struct Model { double k; };
struct Solver {
    const char* name = "demo"; const Model* model = nullptr; const double* data = nullptr;
    std::function<void()> f;
    void set(const Model& m) { model = &m; }
    void view(const std::vector<double>& v) { data = v.data(); }
    double read(std::span<const double> x) { delete[] new int[2]; return x[0] + scratch[0]; }
    Model own; Model& get() { return own; }
};
double number(double x) { return x; }
std::string text(const std::string& s, std::string_view t) { return s + std::string(t); }
jit::array<double> array(jit::array<const double> x, const double*) { return jit::zeros<double>(x.size()); }
std::map<int, std::vector<int>> nested(std::map<int, std::vector<int>> m) { return m; }
void written(std::vector<double>& v) { v[0]++; }
std::shared_ptr<Model> shared(std::unique_ptr<Model> m) { return m; }
void called(std::function<void(std::span<double>, Model&)> f) { double x[9] = {}; Model m{}; f(x, m); }
std::function<double()> closure(const Model& m) { return [&m] { return m.k; }; }
double pointed(double (*f)(double)) { return f(1); }
void boxed(int& n, std::string& s) { n++, s = "a"; }
int raises(int i) { return std::vector<int>(1)[i]; }
"""
_CALLS = [
    "number(1.0)", "text('a' * 99, 'b')", "array(np.ones(99), [1.0])", "nested({1: [2]})",
    "written([1.0])", "shared(Model(1))", "called(lambda x, m: None)", "closure(Model(1))()",
    "solver.set(Model(1))", "solver.view([1.0] * 99)", "solver.read(np.ones(99))", "solver.get()",
    "pointed(lambda x: x)", "pointed(number)", "boxed(np.zeros(1, 'i4'), [''])",
    "s = Solver(); s.f = lambda s=s: s", "try: raises(1)\nexcept IndexError: pass",
]  # fmt: skip


def cost_of_checks() -> dict[str, float]:
    """Checked over unchecked, as a geometric mean of both sizes of each kernel."""
    compilers = [name for name in ("gcc", "clang") if shutil.which(name)]
    return {
        f"{container} under {compiler}": geometric_mean(
            ratio
            for kernel in KERNELS + _MORE_KERNELS
            for ratio in _ratios(kernel, parameters, compiler)
        )
        for compiler in compilers
        for container, parameters in _CONTAINERS.items()
    }


def _ratios(kernel: Kernel, parameters: str, compiler: str) -> list[float]:
    import jitmagic

    source = kernel.before + _REPEATED.replace("PARAMETERS", parameters).replace("BODY", kernel.cpp)
    source = source.replace("SALT", "0").replace("NAME_", "")
    pair = [
        jitmagic.compile_cpp(source, quiet=True, compiler=compiler, unchecked=unchecked).repeated
        for unchecked in (False, True)
    ]
    settle()
    ratios = []
    for n, times in (20, 500), (200, 20):
        x, out, _ = kernel.arguments(n)
        code = np.random.default_rng(0).integers(0, n * n, n * n, np.int32)
        arguments = x, out, code, np.arange(0, n * n + 1, 8, np.int32), n, times
        rounds = [[seconds(function, *arguments) for function in pair] for _ in range(7)]
        checked, unchecked = map(min, zip(*rounds, strict=True))
        ratios.append(checked / unchecked)
    return ratios


def growth_by_call() -> dict[str, float]:
    """The MB that 100,000 of each call add, after 10,000 to warm up."""
    import psutil

    import jitmagic

    cell = jitmagic.compile_cpp(_SIGNATURES, quiet=True)
    names, found = {**vars(cell), "np": np, "solver": cell.Solver()}, {}

    def size_after(call: str, count: int) -> int:
        code = compile(call, "", "exec")
        for _ in range(count):
            exec(code, names)
        gc.collect()
        return psutil.Process().memory_info().rss

    for call in _CALLS:
        before = size_after(call, 10_000)
        found[call] = (size_after(call, 100_000) - before) / 1e6
    return found
