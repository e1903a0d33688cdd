"""Ordinary C++ where a conversion could give a wrong value, lose a write or free memory twice."""

import copy
import gc
import pickle

import pytest
from helpers import cpp, skipped


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        struct Mesh { int n = 10; double size = 1, dx = size / n; std::vector<int> u = std::vector<int>(n); };
        struct Share { int n; int each = 100 / n; };
        struct Fine : Mesh { double half = dx / 2; };
        struct Padded { int pad[2]; int n = 1; int twice = 2 * n; };

        struct Buffer { int* p = new int[1]{7}; ~Buffer() { delete[] p; } int get() const { return *p; } };
        struct Bank { std::vector<Buffer> all = std::vector<Buffer>(2); Buffer one; };
        int first(const std::vector<Buffer>& all) { return all[0].get(); }
        int by_value(Buffer b) { return b.get(); }
        int by_reference(const Buffer& b) { return b.get(); }
        Buffer fresh() { return {}; }
        struct Link { Link* next = nullptr; virtual ~Link() {} };
        int links(std::vector<Link> all) { return all.size(); }

        struct P { int x; };
        struct Maybe { std::optional<P> p = P{1}; std::variant<int, P> either = P{1}; };
        struct Sorter { std::vector<int>& v; Sorter(std::vector<int>& v) : v(v) {} };
        struct Reader { const double& k; Reader(const double& k) : k(k) {} double get() { return k; } };
        std::function<double(double)> line(const std::vector<double>& c, const double& k) {
            return [&](double x) { return c[0] + k * x; };
        }

        template <class T> struct Stack { std::vector<T> v; void push(T x) { v.push_back(x); } };
        struct Ints : Stack<int> { int top() { return v.back(); } };
        template <class D> struct Twice { int twice() { return 2 * static_cast<D*>(this)->once(); } };
        struct Three : Twice<Three> { int once() { return 3; } };
        template <class T, int N> struct Row { int width() { return N; } };
        using Row3 = Row<double,3>;
        struct A { int f(int) { return 1; } };
        struct B : A { using A::f; int f(std::string) { return 2; } };
        struct Tagged { union { int i; float f; }; };
        auto [left, right] = std::pair(1, 2);
        auto generic = [](auto x) { return x; };
    """)


def test_a_default_sees_the_fields_that_were_given(cell):
    assert (cell.Mesh().dx, cell.Mesh(100).dx, len(cell.Mesh(4).u)) == (0.1, 0.01, 4)
    assert (cell.Mesh(size=5).dx, cell.Mesh(2, dx=3).dx, cell.Mesh(2, u=[1]).dx) == (0.5, 3, 0.5)
    assert (cell.Share(4).each, cell.Share(0, 1).each, cell.Fine(2).half) == (25, 1, 0.25)
    assert pickle.loads(pickle.dumps(cell.Mesh(2))).u == [0, 0]
    assert copy.copy(cell.Share(4)).each == 25
    with pytest.raises(TypeError, match=r"Mesh\(\): argument 'n' must be int"):
        cell.Mesh(1.5)
    with pytest.raises(TypeError, match="default of twice depends on other fields"):
        cell.Padded(n=3)
    assert cell.Padded(n=3, twice=6).twice == 6


def test_inherited_fields_are_fields_too(cell):
    fine = pickle.loads(pickle.dumps(cell.Fine(2, size=4)))
    assert repr(fine) == "Fine(n=2, size=4.0, dx=2.0, u=[0, 0], half=1.0)"


def test_what_a_destructor_frees_is_never_copied(cell):
    for name in "Bank.all", "first", "by_value":
        assert "destructor and no copy constructor" in skipped(cell)[name]
    bank = cell.Bank()
    assert (bank.one.get(), cell.by_reference(cell.fresh()), cell.links([cell.Link()])) == (7, 7, 1)
    with pytest.raises(AttributeError, match="read-only"):
        bank.one = cell.Buffer()
    with pytest.raises(TypeError, match="cannot copy"):
        copy.copy(bank)


def test_writes_that_could_not_arrive_are_refused(cell):
    for held in cell.Maybe().p, cell.Maybe().either:
        with pytest.raises(TypeError, match="a write would have no effect"):
            held.x = 5
    assert "later writes could not reach the caller" in skipped(cell)["Sorter.__init__"]


def test_a_kept_reference_to_a_converted_argument_stays_valid(cell):
    line, reader = cell.line([1, 0], 2), cell.Reader(3)
    gc.collect(), cell.line([8, 8], 8), cell.Reader(8)
    assert (line(1), reader.get()) == (3, 3)


def test_members_from_templates_and_using_declarations(cell):
    ints = cell.Ints()
    ints.push(4)
    assert (ints.top(), cell.Three().twice(), cell.Row3().width()) == (4, 6, 3)
    assert (cell.B().f(0), cell.B().f("")) == (1, 2)


def test_nothing_vanishes_unnamed(cell):
    assert (cell.Tagged(f=1).i, cell.left, cell.right, cell.generic("a")) == (0x3F800000, 1, 2, "a")
    cpp("struct Q { int v; };", name="hazard_q")
    other = cpp('#include "hazard_q.h"\nQ operator+(Q a, Q b) { return {a.v + b.v}; }')
    assert "operand whose class is this cell's" in skipped(other)["__add__"]


@pytest.mark.parametrize(
    "declaration",
    ["int* const shared = new int(0);", "const auto shared = std::make_shared<int>(0);"],
)
def test_state_behind_a_const_pointer_is_not_duplicated(declaration):
    first = cpp(f"{declaration} int up() {{ return ++*shared; }}", name="hazard_state")
    second = cpp('#include "hazard_state.h"\nint up2() { return ++*shared; }')
    assert [first.up(), second.up2()] == [1, 2]
