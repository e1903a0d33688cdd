"""Slices, views, structured arrays, and functions of numbers applied to arrays."""

import pickle

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray
from helpers import compiled, cpp, python
from hypothesis import given
from hypothesis import strategies as st

import jitmagic


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        void bump(jit::array<double, 2> a) { for (double& x : a) x += 1; }
        void bump_view(jit::view<double, 2> v) { for (int i = 0; i < v.shape(0); i++) for (int j = 0; j < v.shape(1); j++) v(i, j) += 1; }
        void bump_rows(jit::view<double, 2> v) { for (int i = 0; i < v.shape(0); i++) for (double& x : v.row(i)) x += 1; }
        template <class T> void bump_any(jit::array<T, 2> a) { for (T& x : a) x += 1; }
        void half_done(std::span<double> a) { a[0] = 9; throw std::runtime_error("no"); }
        void add(std::span<double> to, const double* from) { for (double& x : to) x += *from++; }
        std::vector<double> listed(jit::view<const double, 2> v) { return {v.begin(), v.end()}; }
        long stride_of(jit::view<const double> v) { return v.stride(0); }
        double at(jit::view<const double, 2> v, long i, long j) { return v(i, j); }
        jit::view<double> row(jit::view<double, 2> v, long i) { return v.row(i); }
        jit::array<double> array_row(jit::array<double, 2> a, long i) { return a.row(i); }
        jit::array<double> same(jit::array<double> a) { return a; }
        auto like(jit::view<const float, 2> v) { return jit::zeros_like(v); }
        auto counted(int n) { std::vector<int> v(n, 7); return jit::array(std::move(v)); }
        struct Keeper { jit::array<double> a; jit::view<double> v; double* p = nullptr;
            void keep(jit::array<double> x) { a = x; } void point(double* x) { p = x; }
            void touch(std::span<double> x) { x[0] = 5; } void write() { v[1] = 3; } };
    """)


slices = st.builds(slice, st.integers(-4, 4), st.none(), st.sampled_from([1, 2, -1, -3]))


@given(
    slices, slices, st.booleans(), st.sampled_from(["bump", "bump_view", "bump_rows", "bump_any"])
)
def test_writes_reach_any_slice(cell, rows, columns, transposed, name):
    image = np.arange(90.0).reshape(5, 6, 3)
    expected = image.copy()
    expected[rows, columns, 1] += 1
    part = image[rows, columns, 1].T if transposed else image[rows, columns, 1]
    getattr(cell, name)(part)
    assert (image == expected).all() and cell.listed(part) == part.ravel().tolist()


def test_views(cell):
    grid = np.arange(12.0).reshape(3, 4)
    assert (cell.stride_of(grid[::-1, 0]), cell.stride_of([1, 2]), cell.at(grid.T, 3, 1)) == (
        -4,
        1,
        7,
    )
    with pytest.raises(IndexError, match="index 3 is out of range for axis 1"):
        cell.at(grid.T, 0, 3)
    cell.row(grid.T, 1)[:], cell.array_row(grid, 2)[0] = -1, -2
    assert grid[:, :2].tolist() == [[0, -1], [4, -1], [-2, -1]]
    made = cell.like(np.ones((2, 3), "f4").T)
    assert (made.shape, made.dtype, made.any(), cell.counted(2).tolist()) == (
        (3, 2),
        "f4",
        False,
        [7, 7],
    )
    keeper = cell.Keeper(v=grid[:, 3])
    keeper.write()
    assert grid[1, 3] == 3


def test_a_copy_is_refused_where_it_could_change_the_answer(cell):
    grid, keeper = np.zeros((3, 2)), cell.Keeper()
    column = grid[:, 0]
    for wrong in (
        keeper.keep,
        keeper.point,
        lambda x: setattr(keeper, "a", x),
        lambda x: cell.add(x, grid[0]),
    ):
        with pytest.raises(ValueError, match="jit::view"):
            wrong(column)
    keeper.touch(column), cell.add(from_=column, to=grid[:, 1])
    assert grid[0].tolist() == [5, 5] and cell.same(column) is column
    with pytest.raises(RuntimeError):
        cell.half_done(column)
    assert grid[0, 0] == 9


@pytest.fixture(scope="module")
def bodies():
    return cpp("""
        struct V { float x, y; };
        struct Body { char name[5]; V at; double history[2][2]; std::array<short, 2> tags; bool alive = true; };
        struct Named { std::string name; };
        void move(jit::array<Body> all) { for (Body& b : all) b.at.y += b.history[1][0] + b.tags[1]; }
        float total(std::span<const Body> all) { float s = 0; for (auto& b : all) s += b.at.y; return s; }
        void raw(Body* all, int n) { all[n - 1].at.x = 8; }
        jit::array<Body> made(int n) { auto all = jit::zeros<Body>(n); strcpy(all[0].name, "sun"); return all; }
        void names(jit::array<Named>) {}
        struct Buffer { std::vector<V> all{{1, 2}}; V* data() { return all.data(); } size_t size() { return all.size(); } };
        struct Samples { std::vector<double> all{1, 2}; const double* data() const { return all.data(); } int size() const { return 2; } };
    """)


def test_structured_arrays_pass_with_no_copy(bodies):
    all_ = bodies.made(4)
    assert (
        all_.dtype == bodies.Body.dtype == np.zeros(1, bodies.Body).dtype
        and all_["name"][0] == b"sun"
    )
    all_["history"][:, 1, 0], all_["tags"][:, 1] = 2, 1
    bodies.move(all_), bodies.move(all_[::2]), bodies.raw(all_, 4), bodies.raw(all_[::2], 2)
    assert all_["at"].tolist() == [(0, 6), (0, 3), (8, 6), (8, 3)]
    packed = all_.astype([(name, all_.dtype[name]) for name in all_.dtype.names])
    assert bodies.total(all_) == bodies.total(packed) == bodies.total(all_.view(np.recarray)) == 18
    with pytest.raises(TypeError, match="field 'at' is at byte 5, not 8"):
        bodies.move(packed)
    with pytest.raises(AttributeError, match="no plain struct"):
        bodies.names  # noqa: B018


def test_a_dtype_that_differs_names_the_field(bodies):
    fields = {name: bodies.Body.dtype[name] for name in bodies.Body.dtype.names}
    for changed, message in (
        (fields | {"at": [("x", "f4"), ("y", "f8")]}, "field 'at.y' is float64, not float32"),
        (fields | {"mass": "f8"}, "extra field 'mass'"),
        ({"name": "S5"}, "no field 'at'"),
    ):
        with pytest.raises(TypeError, match=message):
            bodies.total(np.zeros(1, list(changed.items())))


def test_an_object_with_data_and_size_is_an_array(bodies):
    buffer = bodies.Buffer()
    np.asarray(buffer)["y"] = 5
    samples = np.asarray(bodies.Samples())
    assert (buffer.all[0].y, samples.tolist(), samples.flags.writeable) == (5, [1, 2], False)


@pytest.fixture(scope="module")
def numbers():
    return cpp("""
        double line(double x, double slope = 2, double base = 0) { return slope * x + base; }
        double add(double a, double b) { return a + 2 * b; }
        int halve(int n) { return n / 2; }
        float halve(float x) { return x / 2; }
        double root(double x) { if (x < 0) throw std::domain_error("negative"); return std::sqrt(x); }
        long quotient(long a, long b) { return a / b; }
        template <class T> auto mean(T a, T b) { return (a + b) / T(2); }
        template <class A> auto total(A a) { double s = 0; for (auto x : a) s += x; return s; }
        template <class A> auto handed_on(A a) { return total(a); }
        auto scaler(double k) { return [k](double x) { return k * x; }; }
    """)


def test_a_function_of_numbers_applies_to_arrays(numbers):
    x = np.arange(1000.0)
    for given_ in x, x[::-3], x.astype("f4"), x.astype(int), x.reshape(10, 100).T, x[:0]:
        assert (numbers.line(given_, 3.0) == 3 * given_).all()
    assert numbers.line([1, 2], base=np.array([[0], [10]])).tolist() == [[2, 4], [12, 14]]
    assert numbers.scaler(3)(x[:2]).tolist() == [0, 3] and type(numbers.line(1.0)) is float
    assert [
        (r.dtype, r[0]) for r in (numbers.halve(np.array([3], t)) for t in ("i8", "i2", "f4"))
    ] == [("i8", 1), ("i4", 1), ("f4", 1.5)]
    with pytest.raises(OverflowError):
        numbers.halve(np.array([2**40]))
    with pytest.raises(TypeError, match="casting rule"):
        numbers.line(np.array([1j]))


def test_it_is_a_real_ufunc(numbers):
    add, x = jitmagic.ufunc(numbers.add), np.arange(4.0)
    assert isinstance(add, np.ufunc) and (add.reduce(x), add.accumulate(x).tolist()) == (
        12,
        [0, 2, 6, 12],
    )
    assert add(x, 1, out=np.full(4, -1.0), where=x > 1).tolist() == [-1, -1, 4, 5]
    assert add.reduce(np.ones((3, 2))).tolist() == [5, 5] and add.outer(x, x)[1, 2] == 5
    assert (
        python(f"import pickle; print(pickle.loads({pickle.dumps(add)!r})([1], 2))").stdout
        == "[5.]\n"
    )
    with pytest.raises(TypeError, match="function of that many numbers"):
        jitmagic.ufunc(numbers.scaler)


def test_errors_come_out_of_the_loop(numbers):
    for size in 2, 100_000:
        with pytest.raises(ValueError, match="negative"):
            numbers.root(-np.ones(size))
        with pytest.raises(jitmagic.CrashError, match="division by zero"):
            jitmagic.ufunc(numbers.quotient).reduce(np.zeros(size, int))


def test_templates_serve_each_dtype(numbers):
    for dtype, expected in ("i8", 1), ("f4", 1.5), ("c16", 1.5):
        result = numbers.mean(np.array([1], dtype), 2)
        assert (result.dtype, result[0]) == (dtype, expected)
    assert (
        numbers.mean(np.array([1]), np.array([2.0])) == jitmagic.ufunc(numbers.mean)(1.0, 2) == 1.5
    )
    assert numbers.mean[float](np.array([1]), 2) == 1.5
    assert numbers.total(np.ones(3)) == numbers.handed_on(np.ones(3)) == 3


def test_labels_and_laziness_stay(numbers):
    series = pd.Series([1.0, None], ["a", "b"], "Float64", "x")
    assert numbers.add(series, 1).equals(series + 2)
    labelled = xarray.DataArray([1.0, 2.0], {"t": [5, 6]})
    assert numbers.mean(labelled, 3.0).identical((labelled + 3) / 2)
    lazy = numbers.root(dask.array.from_array(np.array([4.0, -1.0]), chunks=1))
    assert lazy[0].compute() == 2


def test_a_loop_follows_edits_and_is_cached():
    source = '#include "gain.h"\ndouble f(double x) { return gain() * x; }'
    cpp("double gain() { return 2; }", name="gain")
    cell = cpp(source)
    ufunc = jitmagic.ufunc(cell.f)
    assert ufunc([1]) == cell.f(np.ones(1)) == 2
    cpp("double gain() { return 3; }", name="gain")
    assert ufunc([1]) == cell.f(np.ones(1)) == 3 and not compiled(cpp(source))


def test_a_slice_of_what_cpp_holds_is_not_copied():
    cell = cpp("""
        struct Sim { jit::array<double> u; void step(jit::array<double> e) { u[0] = 50; e[1] += 1; } };
        Sim fresh() { return {jit::zeros<double>(6)}; }
        struct Raw { double* u; };
        void bump(jit::array<double> a) { for (double& x : a) x += 1; }
    """)
    values = np.zeros(6)
    for holder in cell.Sim, cell.Raw:
        sim = holder(values)
        with pytest.raises(ValueError, match=r"C\+\+ keeps the array.*jit::view"):
            cell.bump(values[::2])
    sim = cell.fresh()
    with pytest.raises(ValueError, match=r"also wrote to the original.*jit::view"):
        sim.step(sim.u[::2])
    with pytest.raises(ValueError, match="its elements overlap"):
        cell.bump(np.lib.stride_tricks.as_strided(values, (3,), (0,)))
    cell.bump(values[::2])
    assert values.tolist() == [1, 0, 1, 0, 1, 0]


def test_a_function_sees_only_the_values_that_are_there():
    cell = cpp("""
        int over(int a, int b) { return a / b; }
        bool positive(double x) { return x > 0; }
    """)
    assert cell.over(np.ma.array([4, 4]), np.ma.masked_equal([2, 0], 0)).tolist() == [2, None]
    twos = dask.array.full(2, 2, chunks=1)
    assert cell.over(8, twos).compute().tolist() == [4, 4]
    assert cell.over(8, xarray.DataArray(twos)).values.tolist() == [4, 4]
    assert jitmagic.ufunc(cell.over).reduce(np.array([24, 2, 3])) == 4
    assert cell.positive(pd.Series([1, None], dtype="Float64")).tolist() == [True, pd.NA]
    with pytest.raises(TypeError, match="1 value is missing, at position 1"):
        cell.positive(pd.Series([1, None], dtype="double[pyarrow]"))
