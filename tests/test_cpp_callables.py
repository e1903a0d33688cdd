"""Functions as values, references that C++ writes to, overrides, and exceptions' classes."""

import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest
from helpers import cpp


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        struct P { double x, y; };
        double square(double x) { return x * x; }
        double by_reference(const double& x, double k = 3) { return k * x; }
        P swapped(P p) { return {p.y, p.x}; }
        long big(long x) { return (1L << 60) + x; }
        auto halve = [](double x) { return x / 2; };
        double raw(double (*f)(double), double x) { return f ? f(x) : -1; }
        P raw_objects(P f(P, int, int, int, int, int, int, int)) { return f({1, 2}, 1, 2, 3, 4, 5, 6, 7); }
        double wrapped(const std::function<double(double)>& f, double x) { return f(x); }
        P wrapped_objects(std::function<P(P)> f) { return f({1, 2}); }
        template <class F, class T> auto generic(F f, T x) { return f(x); }
        auto adder(double k) { return [k, calls = 0](double x) mutable { return x + k + calls++; }; }
        auto chosen(bool any) { return any ? square : nullptr; }
        struct Holder { double (*f)(double) = nullptr; double call() { return f(3); } };
        using Vec = std::vector<double>;
        Vec step(std::function<void(const Vec&, Vec&)> f) { Vec d(2); f({1, 2}, d); return d; }
        Vec filled(std::function<void(std::span<double>, double*, int&, std::array<float, 2>&)> f) {
            Vec a(2); double b = 0; int c = 0; std::array<float, 2> d{};
            f(a, &b, c, d);
            return {a[0], a[1], b, double(c), d[1]};
        }
        void count(int& n, double& x) { n++, x *= 2; }
        int twice(int& a, int& b) { return ++a, ++b; }
        void extend(std::string& s, std::string& t) { s += "a", t += "b"; }
    """)


def test_a_function_pointer_takes_any_callable(cell):
    given = (
        cell.square,
        cell.by_reference,
        cell.halve,
        np.sqrt,
        lambda x: -x,
        cell.chosen(True),
        None,
    )
    assert [cell.raw(f, 4) for f in given] == [16, 12, 2, 2, -4, 16, -1]
    assert cell.raw(lambda x: cell.raw(lambda y: x + y, 1), 2) == 3
    assert cell.raw_objects(lambda p, *more: cell.P(p.y, sum(more))).y == 28
    with pytest.raises(ZeroDivisionError):
        cell.raw(lambda x: 1 / 0, 1)
    with pytest.raises(TypeError, match="not callable"):
        cell.raw(3, 1)
    assert all(cell.raw(lambda x, n=n: n, 0) == n for n in range(10_000))


def test_a_stored_pointer_keeps_its_callable_and_no_more(cell):
    holders = [cell.Holder(lambda x, n=n: x + n) for n in range(200)]
    gc.collect()
    assert [holder.call() for holder in holders] == list(range(3, 203))

    class Cycle(cell.Holder):
        def method(self, x):
            return x

    made = Cycle()
    made.f = made.method
    alive = weakref.ref(made)
    assert made.call() == 3
    del made
    gc.collect(), gc.collect()
    assert alive() is None


def test_returned_functions_are_callable(cell):
    add = cell.adder(10)
    assert [add(1), add(1), cell.wrapped(add, 1), cell.chosen(True)(3), cell.chosen(False)] == [
        11,
        12,
        13,
        9,
        None,
    ]


def test_bound_functions_are_called_with_no_python_between(cell):
    counter = cpp("""
        #include <thread>
        extern "C" void* PyGILState_GetThisThreadState();
        double probe(double) { return !PyGILState_GetThisThreadState(); }
        double near(const double& x, int = 0) { return probe(x); }
        template <class F> double on_a_thread(F f) { double r; std::thread([&] { r = f(0.0); }).join(); return r; }
        double raw(double (*f)(double)) { return on_a_thread(f); }
        double wrapped(std::function<double(double)> f) { return on_a_thread(f); }""")
    callers = counter.raw, counter.wrapped, counter.on_a_thread
    assert [call(counter.probe) for call in callers] + [counter.wrapped(counter.near)] == [1] * 4
    assert [call(lambda x: counter.probe(x)) for call in callers] == [0] * 3
    assert cell.generic(cell.big, 1) == 2**60 + 1
    assert cell.generic(cell.swapped, cell.P(1, 2)).x == cell.wrapped_objects(cell.swapped).x == 2
    assert cell.generic(cell.halve, 3.0) == 1.5


def test_a_callback_fills_in_place(cell):
    def derivative(y, d):
        d[:] = y[1], -y[0]

    def fill(span, pointer, number, fixed):
        span[:], pointer[0], number[0], fixed[1] = (1, 2), 3, 4, 5

    assert (cell.step(derivative), cell.filled(fill)) == ([2, -1], [1, 2, 3, 4, 5])


def test_references_to_numbers_and_strings(cell):
    n, x = ctypes.c_int(1), np.array([[1.5]])
    cell.count(n, x)
    assert (n.value, x.item(), cell.twice(n, n)) == (2, 3, 4)
    for wrong in 1, np.int32(1), [1], np.zeros(2, "i4"), ctypes.c_long(1):
        with pytest.raises(
            TypeError, match=r"ctypes.c_int or an array such as np.zeros\(1, np.int32\)"
        ):
            cell.count(wrong, x)
    listed, wide, buffer = ["é"], ctypes.c_wchar_p("x"), ctypes.create_string_buffer(b"y", 3)
    array = np.array(["z"], object)
    cell.extend(listed, listed), cell.extend(wide, buffer), cell.extend(array, [""])
    assert (listed, wide.value, buffer.value, array[0]) == (["éab"], "xa", b"yb", "za")
    with pytest.raises(ValueError, match="does not fit"):
        cell.extend(listed, np.array(["z"]))
    assert listed == ["éab"]
    with pytest.raises(TypeError, match="a list of one str"):
        cell.extend("a", listed)


@pytest.fixture(scope="module")
def shapes():
    return cpp("""
        #include <thread>
        struct Shape {
            virtual ~Shape() = default;
            virtual double area(double k = 1) const = 0;
            virtual std::string name() const { return "shape" + std::to_string(id); }
            virtual const char* raw() { return ""; }
            double twice() const { return 2 * area() + hook(); }
            int id;
          protected:
            explicit Shape(int id = 7) : id(id) {}
          private:
            virtual int hook() const noexcept { return 0; }
        };
        struct Square : Shape { double area(double k) const override { return k; } std::string name() const final { return "square"; } };
        std::string describe(const Shape& s) { return s.name() + ":" + std::to_string(int(s.area(2))); }
        double on_a_thread(Shape& s) { double r; std::thread([&] { r = s.area(); }).join(); return r; }
        struct Scene {
            Shape* seen = nullptr;
            std::unique_ptr<Shape> owned;
            std::shared_ptr<Shape> shared;
            void own(std::unique_ptr<Shape> s) { owned = std::move(s); }
            std::unique_ptr<Shape> give() { return std::move(owned); }
            void clear() { seen = nullptr, owned.reset(), shared.reset(); }
            double total() { return seen->area() + owned->area() + shared->area(); }
        };
    """)


@pytest.fixture(scope="module")
def disc(shapes):
    class Disc(shapes.Shape):
        def __init__(self, size):
            shapes.Shape.__init__(self, id=3)
            self.size = size

        def area(self, k=1):
            return k / self.size

        def name(self):
            return f"round {super().name()}"

        def hook(self):
            return 100

    return Disc


def test_cpp_calls_the_override(shapes, disc):
    assert shapes.describe(disc(0.5)) == "round shape3:4"
    assert (disc(0.5).twice(), shapes.on_a_thread(disc(0.25))) == (104, 4)
    assert shapes.describe(shapes.Square()) == "square:2"
    with pytest.raises(ZeroDivisionError):
        shapes.describe(disc(0))

    class Bigger(shapes.Square):
        def area(self, k):
            return 10 * super().area(k)

    assert shapes.describe(Bigger()) == "square:20"


def test_an_overriding_object_lives_as_long_as_cpp_holds_it(shapes, disc):
    scene, made = shapes.Scene(), [disc(1), disc(0.1), disc(0.01)]
    alive = list(map(weakref.ref, made))
    scene.seen, _, scene.shared = made[0], scene.own(made[1]), made[2]
    del made
    gc.collect()
    assert scene.total() == 111 and scene.shared is alive[2]() and scene.owned.id == 3
    scene.own(scene.give())
    assert scene.total() == 111
    scene.clear()
    gc.collect(), gc.collect()
    assert [ref() for ref in alive] == [None] * 3


def test_what_cannot_be_overridden_says_why(shapes):
    with pytest.raises(TypeError, match="must define area, which is pure virtual"):
        type("Vague", (shapes.Shape,), {})()
    for name in "twice", "name":
        with pytest.raises(TypeError, match="final or not virtual"):
            type("Wrong", (shapes.Square,), {name: lambda self: 0})
    with pytest.raises(TypeError, match="raw cannot be overridden: .* would point into"):
        type("Wrong", (shapes.Square,), {"raw": lambda self: ""})()


def test_an_exception_is_caught_by_its_own_class():
    cell = cpp("""
        struct Problem : std::invalid_argument { int code; Problem(int c) : invalid_argument("bad"), code(c) {} };
        struct Worse : Problem { using Problem::Problem; };
        struct Plain { int line; };
        void fail(int how) { if (how == 0) throw Problem(4); if (how == 1) throw Worse(5); throw Plain{6}; }
        int code_of(const Problem& p) { return p.code; }
    """)
    with pytest.raises(cell.Problem, match="bad") as caught:
        cell.fail(1)
    error = caught.value
    assert isinstance(error, ValueError) and type(error) is cell.Worse
    assert (error.code, cell.code_of(error), cell.code_of(cell.Problem(9))) == (5, 5, 9)
    back = pickle.loads(pickle.dumps(error))
    assert (type(back), back.code) == (cell.Worse, 5)
    with pytest.raises(cell.Plain, match=r"Plain\(line=6\)") as caught:
        cell.fail(2)
    assert (
        isinstance(caught.value, RuntimeError)
        and pickle.loads(pickle.dumps(caught.value)).line == 6
    )
