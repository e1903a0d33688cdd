import numpy as np
import pytest
from helpers import compiled, cpp, cython, skipped, unique, write

from jitmagic import CompileError
from jitmagic.builder import log


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        /// Adds them up.
        template <class T> T total(jit::array<const T> x, T start = 0) {
            for (T v : x) start += v;
            return start;
        }
        template <typename T> T larger(T a, T b) { return a < b ? b : a; }
        template <class T> void order(std::vector<T>& v) { std::sort(v.begin(), v.end()); }
        template <class C> size_t count_of(const C& items) { return items.size(); }
        template <class F> double at_two(F f) { return f(2.0); }
        template <int N> int times(int x) { return N * x; }
        auto doubled(auto x) { return x + x; }
        struct Point { double x; };
        template <class P> double x_of(const P& p) { return p.x; }

        template <class T, int CAPACITY = 4> class Stack {
            std::vector<T> items;
          public:
            void push(const T& item);
            T pop() { T top = items.back(); items.pop_back(); return top; }
            T negated() const { return -items.back(); }
            size_t size() const { return items.size(); }
            int capacity(int extra = CAPACITY) const { return CAPACITY + extra; }
        };
        template <class T, int CAPACITY> void Stack<T, CAPACITY>::push(const T& item) { items.push_back(item); }
        template <class T> T top_of(Stack<T>& s) { return s.pop(); }
        float drain(Stack<float>& s) { return s.pop(); }

        int counter = 0;
        int bump() { return ++counter; }
        template <class T> T counted(T x) { return x + bump(); }
        template <class T> T shadows(T counter) { return counter; }
    """)


def test_deduction_follows_the_arguments(cell):
    assert cell.total(np.array([0.1], "f4"), 1) == np.float32(1.1)
    assert cell.total(np.array([2**60, 1])) == 2**60 + 1
    assert (cell.larger(1, 2.5), cell.larger("a", b="b")) == (2.5, "b")
    assert (cell.count_of({"a": 1}), cell.doubled(2**40)) == (1, 2**41)
    assert (cell.at_two(lambda x: x + 1), cell.x_of(cell.Point(4))) == (3, 4)


def test_a_reference_is_written_back(cell):
    items = [3, 1, 2]
    cell.order(items)
    assert items == [1, 2, 3]


def test_explicit_arguments(cell):
    assert cell.total[np.float32] is cell.total["float"]
    assert cell.total["float"]([1, 2]) == 3
    assert (cell.times[3](2), cell.total.__doc__) == (6, "Adds them up.")


def test_later_calls_compile_nothing(cell):
    cell.larger(1, 2)
    log._last[:] = ["untouched"]
    assert cell.larger(5, 4) == 5
    assert log._last == ["untouched"]


def test_class_templates(cell):
    stack = cell.Stack[int]()
    stack.push(2**40)
    assert (len(stack), stack.capacity(), cell.top_of(stack)) == (1, 8, 2**40)
    assert type(stack) is cell.Stack[int]
    floats = cell.Stack["float"]()
    floats.push(1.5)
    assert cell.drain(floats) == 1.5
    with pytest.raises(TypeError, match=r"write Stack\[int\]"):
        cell.Stack()


def test_an_instance_loses_only_the_methods_that_do_not_compile(cell):
    points = cell.Stack[cell.Point]()
    points.push(cell.Point(3))
    assert points.pop().x == 3
    with pytest.raises(AttributeError, match="negated was not bound"):
        points.negated()


def test_an_instance_that_cannot_compile_says_where(cell):
    with pytest.raises(CompileError, match=r"(?s)line \d+: .*p\.x.*instantiating x_of"):
        cell.x_of(1)


def test_a_variable_that_cannot_be_shared_is_named():
    write("counter.h", "static int counter;")
    cell = cpp("""
        #include "counter.h"
        template <class T> T counted(T x) { return x + ++counter; }
        template <class T> T shadows(T counter) { return counter; }""")
    with pytest.raises(CompileError, match="'counter'"):
        cell.counted(1)
    assert cell.shadows(2) == 2


def test_an_instance_uses_the_header_that_its_cell_was_built_with():
    write("k.h", "#define K 1")
    cell = cpp('#include "k.h"\ntemplate <class T> T plus(T x) { return x + K; }')
    write("k.h", "#define K 2")
    assert cell.plus(10) == 11


GEOMETRY = "struct Circle { double r; }; enum class Unit { cm };\ndouble area(Circle c) { return %d * c.r; }"
USER = '#include "geometry.h"\nCircle grown(Circle c, Unit = Unit::cm) { return {area(c)}; }'


def test_cells_build_on_cells():
    user = unique() + USER
    for factor in 3, 4:
        geometry = cpp(GEOMETRY % factor, name="geometry")
        cell = cpp(user)
        grown = cell.grown(geometry.Circle(2))
        assert (type(grown), grown.r, compiled(cell)) == (geometry.Circle, 2 * factor, True)
    assert (cell.__all__, skipped(cell), compiled(cpp(user))) == (["grown"], {}, False)


def test_an_outdated_cell_in_between_follows():
    cpp("const int K = 1;", name="bottom")
    cpp('#include "bottom.h"\nint k() { return K; }', name="middle")
    assert cpp('#include "middle.h"\n#include "bottom.h"\nint f() { return k() + K; }').f() == 2
    cpp("const int K = 2;", name="bottom")
    assert cpp('#include "middle.h"\nint f() { return k() + K; }').f() == 4


@pytest.mark.parametrize(
    "source",
    [
        "int hits;",
        "int f() { static int hits; return ++hits; }",
        "struct S { static inline int hits; };",
    ],
)
def test_cython_cannot_include_a_cell_with_state(source):
    cpp(source, name="stateful")
    with pytest.raises(CompileError, match="second copy of its variable '(S::)?hits'"):
        cython('cdef extern from "stateful.h": pass', cplus=True)


def test_a_cell_and_a_file_of_one_name_are_ambiguous():
    cpp("const int K = 1;", name="twin")
    write("twin.h", "const int K = 2;")
    with pytest.raises(CompileError, match="could mean"):
        cpp('#include "twin.h"')


def test_import_gives_the_newest_version_and_hides_nothing():
    for value in 1, 2:
        cpp(f"const int K = {value};", name="importable")
        assert value == __import__("importable").K
    cpp("const int K = 1;", name="colorsys")
    assert hasattr(__import__("colorsys"), "rgb_to_hsv")
