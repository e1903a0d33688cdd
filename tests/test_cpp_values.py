"""Values of each type go through C++ and come back."""

import array
import gc
import warnings

import numpy as np
import pytest
from helpers import cpp
from hypothesis import given
from hypothesis import strategies as st


def integers(bits, signed):
    return (
        st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        if signed
        else st.integers(0, 2**bits - 1)
    )


INT, REAL, TEXT = integers(32, True), st.floats(allow_nan=False), st.text()
TYPES = {
    **{f"{'' if s else 'u'}int{b}_t": integers(b, s) for b in (8, 16, 32, 64) for s in (0, 1)},
    "__int128": integers(128, True),
    "bool": st.booleans(),
    "char": st.characters(max_codepoint=127),
    "float": st.floats(width=32, allow_nan=False),
    "double": REAL,
    "long double": REAL,
    "complex<double>": st.complex_numbers(allow_nan=False),
    "string": TEXT,
    "string_view": TEXT,
    "vector<double>": st.lists(REAL),
    "vector<bool>": st.lists(st.booleans()),
    "deque<int>": st.lists(INT),
    "list<string>": st.lists(TEXT),
    "array<int, 3>": st.lists(INT, min_size=3, max_size=3),
    "set<int>": st.sets(INT),
    "unordered_set<string>": st.sets(TEXT),
    "map<string, double>": st.dictionaries(TEXT, REAL),
    "unordered_map<int, vector<int>>": st.dictionaries(INT, st.lists(INT)),
    "pair<int, string>": st.tuples(INT, TEXT),
    "tuple<int, double, bool>": st.tuples(INT, REAL, st.booleans()),
    "optional<int>": st.none() | INT,
    "variant<int, double, string>": INT | REAL | TEXT,
    "unique_ptr<int>": st.none() | INT,
    "shared_ptr<const string>": st.none() | TEXT,
    "vector<map<string, optional<pair<int, vector<double>>>>>": st.lists(
        st.dictionaries(TEXT, st.none() | st.tuples(INT, st.lists(REAL)), max_size=3), max_size=3
    ),
}


@pytest.fixture(scope="module")
def echoes():
    lines = (f"{type_} echo{i}({type_} x) {{ return x; }}" for i, type_ in enumerate(TYPES))
    return cpp("using namespace std;\n" + "\n".join(lines), optimize=1)


@pytest.mark.parametrize("type_", TYPES)
@given(data=st.data())
def test_round_trip(echoes, type_, data):
    value = data.draw(TYPES[type_])
    back = getattr(echoes, f"echo{list(TYPES).index(type_)}")(value)
    assert (back, type(back)) == (value, type(value))


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        double total(jit::array<const double> x) { double s = 0; for (double v : x) s += v; return s; }
        double corner(jit::array<const double, 2> x) { return x(0, x.shape(1) - 1); }
        long total_int(std::span<const int> x) { return std::accumulate(x.begin(), x.end(), 0L); }
        size_t address(std::span<const double> x) { return size_t(x.data()); }
        void fill(jit::array<double> x) { for (double& v : x) v = 7; }
        void fill_span(std::span<double> x) { for (double& v : x) v = 7; }
        void fill_pointer(double* x, int n = 1) { for (int i = 0; i < n; i++) x[i] = 7; }
        jit::array<float, 2> make(int n) { auto a = jit::zeros<float>(n, 2); a(0, 1) = 3; return a; }
        jit::array<double> same(jit::array<double> x) { return x; }
        std::span<double> tail(std::span<double> x) { return x.subspan(1); }
        double first(const std::vector<double>& v) { return v.at(0); }
        void sort(std::vector<int>& v) { std::sort(v.begin(), v.end()); }
        void grow(std::vector<int>& v) { v.push_back(1); }
        void tally(std::map<std::string, int>& m) { m["a"]++; }
        void shout(std::string& s) { s += "!"; }
        double integrate(std::function<double(double)> f, int n) {
            double s = 0;
            for (int i = 0; i < n; i++) s += f(i);
            return s;
        }
        std::function<int(int)> adder(int n) { return [n](int x) { return x + n; }; }
    """)


def unaligned():
    return np.frombuffer(bytearray(b"\0" + np.arange(4.0).tobytes()), offset=1)


def read_only():
    values = np.arange(4.0)
    values.flags.writeable = False
    return values


AWKWARD = {
    "byte-swapped": lambda: np.arange(4.0).astype(">f8"),
    "unaligned": unaligned,
    "strided": lambda: np.repeat(np.arange(4.0), 2)[::2],
    "reversed": lambda: np.arange(4.0)[::-1],
    "float32": lambda: np.arange(4, dtype="f4"),
    "integers": lambda: np.arange(4),
    "list": lambda: [0, 1, 2, 3],
    "read-only": read_only,
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_arrays_are_read_rightly_and_lose_no_write(cell, kind):
    assert cell.total(AWKWARD[kind]()) == 6
    for fill in cell.fill, cell.fill_span, cell.fill_pointer:
        if kind in ("unaligned", "strided", "reversed"):
            fill(values := AWKWARD[kind]())
            assert values[0] == 7
            continue
        with pytest.raises(TypeError, match="argument 'x' must be ndarray"):
            fill(AWKWARD[kind]())


def test_writes_reach_the_caller(cell):
    for fill in cell.fill, cell.fill_span, cell.fill_pointer:
        for values in np.zeros(1), array.array("d", [0]):
            fill(values)
            assert values[0] == 7


def test_shapes_and_orders(cell):
    assert cell.total(np.empty(0)) == cell.total([]) == 0
    assert cell.corner(np.asfortranarray([[1.0, 2.0], [3.0, 4.0]])) == 2
    with pytest.raises(TypeError, match="it has 2 dimensions"):
        cell.total(np.ones((2, 2)))


def test_casts_lose_nothing(cell):
    assert cell.total_int(np.array([1, 2])) == 3
    for values in [2**40], [1.5], np.ma.array([1, 2], mask=[0, 1]):
        with pytest.raises(TypeError, match="does not fit|without loss|masked"):
            cell.total_int(values)


def test_no_copies(cell):
    values = np.arange(4.0)
    assert cell.address(values) == values.ctypes.data
    assert np.shares_memory(cell.same(values), values)


def test_copying_a_large_array_warns_once(cell):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            cell.total(np.ones(2**21, "i2"))
    assert ["copied" in str(warning.message) for warning in caught] == [True]


def test_returned_arrays_keep_their_memory(cell):
    made, tail = cell.make(2), cell.tail(np.arange(100_000.0))
    gc.collect()
    np.ones(100_000)
    assert (made.dtype, made.tolist(), tail[0]) == (np.float32, [[0, 3], [0, 0]], 1)
    with pytest.raises(ValueError, match="negative"):
        cell.make(-1)


def test_a_vector_takes_arrays_and_other_sequences(cell):
    assert cell.first(np.arange(5.0)[::-1]) == cell.first((4, 1)) == cell.first(range(4, 6)) == 4


def test_a_reference_parameter_changes_the_callers_container_or_raises(cell):
    items, values, counts = [3, 1], np.array([3, 1], np.int32), {"a": 1}
    cell.sort(items), cell.sort(values), cell.tally(counts), cell.grow(items)
    assert (items, values.tolist(), counts) == ([1, 3, 1], [1, 3], {"a": 2})
    for wrong in (3, 1), np.array([3, 1], np.int64), None:
        with pytest.raises(TypeError, match="argument 'v'"):
            cell.sort(wrong)
    with pytest.raises(ValueError, match="shape"):
        cell.grow(values)


def test_callbacks(cell):
    class Mine(Exception):
        pass

    def fails(x):
        raise error

    error = Mine()
    assert cell.integrate(lambda x: x * x, 4) == 14
    assert cell.adder(2)(3) == 5
    with pytest.raises(Mine) as caught:
        cell.integrate(fails, 1)
    assert caught.value is error
    with pytest.raises(TypeError, match="callback must return float"):
        cell.integrate(str, 1)
