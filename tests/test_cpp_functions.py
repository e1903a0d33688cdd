import inspect
import threading
import time

import numpy as np
import pytest
from helpers import cpp, skipped, write

import jitmagic


@pytest.fixture(scope="module")
def cell():
    return cpp(r"""
        using real = double;
        constexpr int BASE = 10;
        const std::string GREETING = "hi";
        int calls = 0;

        /// Scales x.
        /// Costs $5, or "less".
        real scale(real x, real by = BASE * 0.5, bool negate = false) {
            calls++;
            return negate ? -x * by : x * by;
        }
        std::string kind(double) { return "double"; }
        std::string kind(int) { return "int"; }
        std::string kind(const std::string&) { return "string"; }
        auto halve(int n) { return n / 2.0; }
        auto twice(int n) noexcept -> long { return 2L * n; }
        extern "C" int plain_c(int n) { return n + 1; }
        constexpr int square(int n) { return n * n; }
        int declared_first(int, int b = 4);  // From the prototype.
        int declared_first(int a, int b) { return a - b; }
        int next_call(int n = ++calls) { return n; }
        size_t count_of(std::vector<int> items = {1, 2, 3}, std::string = {}) { return items.size(); }
        auto cube = [](double x) { return x * x * x; };
        int lambda(int from, int in) { return from + in; }
        int größe(int ä) { return ä; }
        size_t length(const char* text) { return strlen(text); }

        #if BASE_IS_BIG
        int chosen() { return 1; }
        int only_if_big() { return 1; }
        #elif defined(__cplusplus)  // the usual
        int chosen() { return __LINE__; }
        #else
        int chosen() { return 3; }
        #endif
        int line_after() { return __LINE__; }

        namespace outer { namespace inner { int deep() { return 5; } } const int K = 2; }
        namespace outer::inner { int deeper(); }
        int outer::inner::deeper() { return 6; }
        namespace outer { inline namespace v1 { int versioned() { return 7; } } }
        namespace detail { int secret() { return 0; } }
        namespace { [[maybe_unused]] int unnamed() { return 0; } }
        [[maybe_unused]] static int helper() { return 0; }
        int _private() { return 0; }

        void swap_chars(char& a, char& b) { std::swap(a, b); }
        int sum_of(int n, ...) { return n; }
        int apply(int (&f)(int)) { return f(1); }
        size_t unsigned_size(size_t n) { return n; }
        int fails(int how) {
            if (how == 0) throw std::invalid_argument("bad value");
            if (how == 1) return std::vector<int>().at(3);
            if (how == 2) throw std::runtime_error("gone wrong");
            if (how == 3) throw std::bad_alloc();
            throw 42;
        }
    """)


def test_keywords_and_defaults(cell):
    assert cell.scale(2) == 10
    assert cell.scale(negate=True, x=2) == -10
    assert cell.declared_first(b=1, a=3) == 2
    assert cell.declared_first(5) == 1
    assert cell.count_of() == 3


def test_a_default_is_evaluated_at_each_call(cell):
    assert cell.next_call() + 1 == cell.next_call()


def test_overloads_prefer_the_exact_type(cell):
    assert [cell.kind(v) for v in (1, 1.5, "a", np.float32(1), np.int64(1))] == [
        "int", "double", "string", "double", "int",
    ]  # fmt: skip
    with pytest.raises(TypeError, match=r"(?s)no overload takes \(None\).*kind\(arg0: str\)"):
        cell.kind(None)


def test_ways_to_declare(cell):
    assert (cell.halve(3), cell.twice(3), cell.plain_c(3), cell.square(3)) == (1.5, 6, 4, 9)
    assert (cell.cube(2), cell.lambda_(from_=1, in_=2), cell.größe(ä=4)) == (8, 3, 4)


def test_only_the_branch_that_the_preprocessor_keeps_is_bound(cell):
    lines = cell.__source__.split("\n")
    assert "int chosen" in lines[cell.chosen() - 1]
    assert "line_after" in lines[cell.line_after() - 1]
    assert not hasattr(cell, "only_if_big")


def test_namespaces_and_privacy(cell):
    assert (cell.outer.inner.deep(), cell.outer.inner.deeper(), cell.outer.K) == (5, 6, 2)
    assert cell.outer.versioned() == 7
    assert not {"detail", "unnamed", "helper", "_private", "std", "jit", "calls"} & {*cell.__all__}


def test_constants_are_values_and_globals_are_live(cell):
    assert (cell.BASE, cell.GREETING) == (10, "hi")
    cell.calls = 100
    cell.scale(1)
    assert cell.calls == 101


def test_comments_and_signatures(cell):
    assert cell.scale.__doc__ == 'Scales x.\nCosts $5, or "less".'
    assert cell.declared_first.__doc__ == "From the prototype."
    signature = "(x: float, by: float = BASE * 0.5, negate: bool = False) -> float"
    assert str(inspect.signature(cell.scale)) == signature


def test_what_cannot_be_bound_has_a_reason(cell):
    reasons = skipped(cell)
    assert reasons.keys() == {"swap_chars", "sum_of", "apply"}
    assert "could not reach the caller" in reasons["swap_chars"]
    assert "variable number" in reasons["sum_of"]
    with pytest.raises(AttributeError, match="use a pointer"):
        cell.apply  # noqa: B018


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("square", 2**40, "'n' must be int .*2147483647.* not 1099511627776"),
        ("square", 1.5, r"not 1\.5 \(float\)"),
        ("square", np.float64(2), "must be int"),
        ("square", np.float32(2.5), "must be int"),
        ("square", "3", "must be int"),
        ("square", None, "not None"),
        ("unsigned_size", -1, "from 0 to"),
        ("length", "a\0b", "must be str"),
    ],
)
def test_a_wrong_argument_is_named(cell, name, value, expected):
    with pytest.raises(TypeError, match=rf"{name}\(\): argument .*{expected}|{expected}"):
        getattr(cell, name)(value)


def test_numpy_scalars_are_numbers(cell):
    assert cell.scale(np.float32(2), np.int8(3), np.True_) == -6


@pytest.mark.parametrize(
    ("how", "error", "text"),
    [(0, ValueError, "bad value"), (1, IndexError, "vector"), (2, RuntimeError, "gone wrong"),
     (3, MemoryError, "alloc"), (4, RuntimeError, "not a std::exception")],
)  # fmt: skip
def test_exceptions(cell, how, error, text):
    with pytest.raises(error, match=text):
        cell.fails(how)


def test_names_that_libraries_have_too():
    cell = cpp("""
        using namespace std;
        int y1 = 3, count = 4;
        struct link { int next; };
        const int index = 2;
        int read(int n) { return n + y1 + count + index; }
        int follow(link l) { return l.next; }
        long tally(vector<int> v) { return std::count(v.begin(), v.end(), 1); }
        double round(double x, int digits) { return digits + x; }
    """)
    assert (cell.read(1), cell.y1, cell.count, cell.index) == (10, 3, 4, 2)
    assert (cell.follow(cell.link(8)), cell.tally([1, 1, 2]), cell.round(0.5, 1)) == (8, 2, 1.5)


def test_a_function_with_the_very_signature_of_a_libc_one_is_the_cells_own():
    cell = cpp("int link(const char*, const char*) { return 77; }\ndouble y1(double) { return 5; }")
    assert (cell.link("/no/such", "/no/other"), cell.y1(1)) == (77, 5)


def test_the_common_headers_are_there():
    assert cpp("double f() { return std::riemann_zeta(0); }").f() == pytest.approx(-0.5)
    assert cpp("int f(std::vector<int> v) { return std::max({v[0], 1, 2}); }").f([3]) == 3


def test_competitive_programming_macros():
    cell = cpp(
        """
        #include <bits/stdc++.h>
        #define int long long
        #define endl '\\n'
        #define function(x) (x)
        #define type 3
        using namespace std;
        int big(int n, int k = type) { return function(n) * k; }
        signed main() { return 1; }
        """,
        bind=True,
    )
    assert cell.big(2**40) == 3 * 2**40


def test_arithmetic_rounds_as_in_python_unless_asked():
    source = """
        double cross(double a, double b) { return a * b - b * a; }
        bool is_nan(double x) { return std::isnan(x); }
        double magnitude(double x) { return abs(x); }
    """
    assert cpp(source).cross(0.1, 0.3) == 0
    assert cpp(source).magnitude(-0.7) == 0.7
    assert cpp(source, fast_math=True).is_nan(float("nan"))


def test_loading_keeps_subnormal_numbers():
    cpp("double f(double x) { return x; }", link_args=["-ffast-math"])
    assert np.float64(5e-324) * 2 > 0


def test_each_run_starts_afresh_and_old_functions_live_on():
    source = "int next() { static int n = 0; return ++n; }\ninline int also() { static int n; return ++n; }"
    first = cpp(source)
    assert (first.next(), first.next(), first.also()) == (1, 2, 1)
    second = cpp(source)
    assert (second.next(), first.next(), second.also()) == (1, 3, 1)


def test_nogil_lets_other_threads_run():
    cell = cpp(
        "void wait(std::span<long> flag) { while (!*(volatile long*)flag.data()) {} }", nogil=True
    )
    flag = np.zeros(1, np.int64)
    waiter = threading.Thread(target=cell.wait, args=(flag,), daemon=True)
    waiter.start()
    time.sleep(0.05)
    flag[0] = 1
    waiter.join(10)
    assert not waiter.is_alive()


def test_openmp_needs_no_flag_and_can_be_turned_off():
    source = """
        int threads() {
            int n = 0;
            #pragma omp parallel num_threads(3) reduction(+ : n)
            n++;
            return n;
        }
    """
    assert (cpp(source).threads(), cpp(source, openmp=False).threads()) == (3, 1)


def test_options_reach_the_compiler():
    write("inc/k.h", "#define K 5")
    write("extra.c", "int from_c(void) { return 100; }")
    cell = cpp(
        """
        #include "k.h"
        extern "C" int from_c();
        long f() { return K * TILE + from_c() + EXTRA + (__cplusplus == 201703L); }
        """,
        include="inc", define={"TILE": 4}, src="extra.c", std="c++17", compile_args="-DEXTRA=1000",
    )  # fmt: skip
    assert cell.f() == 1121


def test_a_cell_may_turn_assert_off():
    assert cpp("#define NDEBUG\nint f() { assert(false); return 1; }").f() == 1


@pytest.mark.parametrize("dress", [lambda s: s.replace("\n", "\r\n"), lambda s: "\ufeff" + s])
def test_text_as_it_was_saved(dress):
    assert jitmagic.compile_cpp(dress("/// Größe\nint f() {\n\treturn 1;\n}")).f.__doc__ == "Größe"


def test_an_own_nanobind_module_can_run_again():
    source = """
        #include <nanobind/nanobind.h>
        struct Pet { int legs = LEGS; };
        NB_MODULE(pets, m) {
            nanobind::class_<Pet>(m, "Pet").def(nanobind::init<>()).def_rw("legs", &Pet::legs);
        }
    """
    assert [cpp(source, define={"LEGS": n}).Pet().legs for n in (4, 2, 4)] == [4, 2, 4]
