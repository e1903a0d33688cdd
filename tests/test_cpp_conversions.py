"""Conversions lose nothing: the choice of overload, write-back, and arguments that overlap."""

import itertools
import math

import numpy as np
import pytest
from helpers import cpp

SCALARS = ["bool", "int", "long", "float", "double", "std::complex<double>"]
ELEMENTS = ["int", "long", "float", "double"]


@pytest.mark.parametrize("step", [1, -1])
def test_the_overload_that_loses_least_wins(step):
    forms = {"one": SCALARS, "many": [f"jit::array<const {t}>" for t in ELEMENTS]}
    forms["listed"] = [f"std::vector<{t}>" for t in ELEMENTS]
    forms["pair"] = ["int, float", "double, double"]
    lines = [
        f"int {name}({type_}) {{ return {n}; }}"
        for name, types in forms.items()
        for n, type_ in list(enumerate(types))[::step]
    ]
    cell = cpp("\n".join([*lines, "double lone(double x) { return x; }"]))
    for value, type_ in [
        (True, "bool"), (np.True_, "bool"), (1, "int"), (2**40, "long"), (2**70, "double"),
        (np.int8(1), "int"), (np.int64(1), "long"), (np.uint32(1), "long"), (np.uint64(1), "long"),
        (0.1, "double"), (np.float32(1), "float"), (np.float64(1), "double"),
        (np.complex64(1), SCALARS[-1]), (np.complex128(1), SCALARS[-1]),
        (np.array(1j), SCALARS[-1]), (np.array(1), "long"), (np.array(0.5), "double"),
    ]:  # fmt: skip
        assert SCALARS[cell.one(value)] == type_, repr(value)
    for dtype, type_ in {
        "i2": "int",
        "u4": "long",
        "i8": "long",
        "f4": "float",
        ">f8": "double",
    }.items():
        for function in cell.many, cell.listed:
            assert ELEMENTS[function(np.ones(4, dtype)[::2])] == type_
    assert (cell.many([0.1]), cell.listed([0.1]), cell.listed([1, 0.1]), cell.pair(1, 0.1)) == (
        3,
        3,
        3,
        1,
    )
    for lossy in np.complex128(1j), np.array(1j), np.ma.masked:
        with pytest.raises(TypeError, match="must be float"):
            cell.lone(lossy)


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        using Vec = std::vector<double>;
        struct P { int x; std::string name; };
        void peek(std::vector<float>&, std::map<std::string, float>&, std::vector<P>&) {}
        void touch(std::vector<float>& v, std::map<std::string, float>& m, std::vector<P>& ps) {
            v[0] = -v[0]; m["a"] = 2; m["new"] = 3; m.erase("old"); ps[0].x++;
        }
        void corner(std::vector<Vec>& m) { m[0][0] = 7; }
        void both(Vec& a, Vec& b) { a[0] = 1; b.push_back(1); }
        void axpy(Vec& y, const Vec& x) { for (size_t i = 1; i < y.size(); i++) y[i] += x[i - 1]; }
        void shift(std::span<double> y, std::span<const double> x) { for (size_t i = 0; i < y.size(); i++) y[i] += x[i]; }
        void copy(std::span<double> y, const Vec& x) { y[0] = x[1]; }
        void eliminate(std::vector<Vec>& m, const Vec& row) { for (auto& r : m) r[0] -= row[0]; }
        Vec euler(std::function<Vec(const Vec&)> f, Vec y) { Vec d = f(y); d[0] += y[0]; return d; }
        struct Stepper { std::function<double(const std::array<double, 2>&)> f; double step(const Vec& y) { return f({y[0], 1}); } };
        double grid(jit::array<const double, 2> a) { return a(0, 0); }
        long hits(std::vector<std::string_view> v, std::string w) { return std::count(v.begin(), v.end(), w); }
        bool exact(long double x) { return x - 1 > 0; }

        class Raw { double* p = new double[2]{1, 2}; double& at(int i) { return p[i]; } public:
            ~Raw() { delete[] p; } double& operator[](int i) { return at(i); } int size() const { return 2; } };
        template <class T> struct Owned { std::unique_ptr<T[]> p{new T[2]{1, 2}};
            T operator[](long i) const { return p[i]; } int size() const { return 2; } };
        struct Wrapping { const int* p = TWO; static constexpr int TWO[] = {1, 2};
            int operator[](int i) const { return p[i < 0 ? i + 2 : i]; } int size() const { return 2; } };
        struct Sparse { std::map<int, int> m; int& operator[](int k) { return m[k]; } size_t size() const { return m.size(); } };
    """)


def test_write_back_leaves_alone_what_did_not_change(cell):
    values, table = [0.0, 0.1, 1e300, math.nan, 2], {"z": 0.1, "old": 1, "a": 1}
    objects = [cell.P(1, "a" * 30), cell.P(2, "b" * 30)]
    originals = [*values, *table.values(), *objects]
    cell.peek(values, table, objects)
    assert list(map(id, [*values, *table.values(), *objects])) == list(map(id, originals))
    cell.touch(values, table, objects)
    assert repr(values) == "[-0.0, 0.1, 1e+300, nan, 2]"
    assert list(table.items()) == [("z", 0.1), ("a", 2), ("new", 3)]
    assert objects[0].x == 2 and objects[1] is originals[-1]
    row = [0, 0]
    cell.corner(rows := [row, row])
    assert rows == [[7, 0], [0, 0]] and rows[1] is row


def test_write_back_is_all_or_nothing(cell):
    for first in [0.0], np.zeros(1):
        with pytest.raises(ValueError, match="shape"):
            cell.both(first, np.zeros(1))
        assert first[0] == 0


def test_arguments_that_overlap(cell):
    for make in list, np.array:
        cell.axpy(x := make([1.0, 1.0, 1.0]), x)
        assert list(x) == [1, 2, 3]
    cell.shift((y := np.ones(3))[1:], y[:-1])
    assert list(y) == [1, 2, 3]
    y, rows = np.arange(4.0), [[1.0], [2.0]]
    for call in (
        lambda: cell.axpy(y[1:], y[:-1]),
        lambda: cell.shift(y[:2], y[::2]),
        lambda: cell.copy(y, y),
        lambda: cell.eliminate(rows, rows[0]),
    ):
        with pytest.raises(ValueError, match="overlap"):
            call()
    assert (list(y), rows) == ([0, 1, 2, 3], [[1], [2]])
    cell.axpy(y[::2], y[1::2])
    assert list(y) == [0, 1, 3, 3]


def test_arrays_in_give_arrays_to_a_callback(cell):
    assert cell.euler(lambda y: 2 * y, np.ones(1)) == [3]
    assert cell.euler(lambda y: 2 * y, [1]) == [2, 1]
    assert cell.Stepper(lambda y: (2 * y)[0]).step(np.ones(1)) == 2


def test_nothing_is_dropped_on_the_way_in(cell):
    with pytest.raises(TypeError, match="masked"):
        cell.grid([np.ma.array([1.0], mask=True)])
    assert cell.hits(np.array(["a", "b", "a"]), "a") == 2
    assert cell.exact(np.nextafter(np.longdouble(1), 2))


def test_a_subscript_is_never_garbage(cell):
    raw, sparse = cell.Raw(), cell.Sparse()
    for sequence, index in itertools.product([raw, cell.Owned[int]()], [-1, 2]):
        assert list(sequence) == [1, 2]
        with pytest.raises(IndexError, match=f"index {index} is out of range for size 2"):
            sequence[index]
    with pytest.raises(IndexError):
        raw[2] = 1
    with pytest.raises(IndexError):
        cell.Wrapping()[2]
    sparse[-5] = sparse[99] = 1
    assert (sparse[-5], sparse[99], cell.Wrapping()[-1]) == (1, 1, 2)
