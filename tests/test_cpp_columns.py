"""Data frames, times, bytes, and single elements of fields."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import cpp


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        using namespace std::chrono;
        using Maybe = std::vector<std::optional<double>>;
        Maybe maybe(Maybe x) { return x; }
        double total(jit::array<const double> x) { return std::accumulate(x.begin(), x.end(), 0.0); }
        long count(std::vector<long> x) { return x.size(); }
        template <class T> T last(jit::array<const T> x) { return x[x.size() - 1]; }
        std::string joined(std::vector<std::string> x) { return x[0] + x[1]; }
        int known(std::vector<std::optional<std::string>> x) { return bool(x[0]) + bool(x[1]); }
        long millis(milliseconds d) { return d.count(); }
        duration<double> twice(duration<double> d) { return 2 * d; }
        std::vector<sys_seconds> later(std::vector<sys_seconds> t, hours by) { for (auto& x : t) x += by; return t; }
        int dated(std::vector<std::optional<system_clock::time_point>> t) { return bool(t[0]) + bool(t[1]); }
        void shift(jit::array<sys_days> t) { t[0] += days(1); }
        std::string echo(std::string s, std::string_view t, const char* u, const void* v) { return s + std::string(t) + u + *(const char*)v; }
        struct P { int v; };
        struct Big { std::vector<double> x; std::map<std::string, std::vector<int>> m{{"a", {1}}}; std::vector<P> ps{{4}}; };
        std::vector<int> table{5, 6};
    """)


WITH_GAPS = [
    pd.Series([1, None], dtype="Int64"), pd.Series([1, None], dtype="double[pyarrow]"),
    pd.Series([1, None], dtype=object), pd.array([1.0, None]), pd.Categorical([1, None]),
    pa.array([1, None]), pa.chunked_array([[1.0], [None]]),
    pa.DictionaryArray.from_arrays([0, 1], pa.array([1.0, None])),
]  # fmt: skip


@pytest.mark.parametrize("column", WITH_GAPS, ids=range(len(WITH_GAPS)))
def test_missing_values_are_nullopt_or_an_error(cell, column):
    assert cell.maybe(column) == [1, None] and cell.total(column[:1]) == 1
    for function in cell.total, cell.count:
        with pytest.raises(TypeError, match="1 value is missing, at position 1"):
            function(column)


def test_other_missing_values(cell):
    floats = pd.Series([1, np.nan], ["a", "b"])
    assert (
        cell.maybe(floats)
        == cell.maybe([1, pd.NA])
        == cell.maybe(np.ma.array([1, 2], mask=[0, 1]))
        == [1, None]
    )
    assert np.isnan(cell.total(floats)) and cell.last(pd.Series([1, 2], [1, 0])) == 2
    with pytest.raises(TypeError, match="label 'b'"):
        cell.count(floats)


@pytest.mark.parametrize(
    "make",
    [pd.Series, pd.Categorical, pd.Index, pa.array, lambda x: pa.array(x).dictionary_encode()],
)
def test_strings_and_categories(cell, make):
    assert (cell.joined(make(["a", "é"])), cell.known(make(["a", None]))) == ("aé", 1)
    with pytest.raises(TypeError, match="missing, at position 1"):
        cell.joined(make(["a", None]))


def test_durations_keep_their_units(cell):
    for given in datetime.timedelta(minutes=2), np.timedelta64(2, "m"), pd.Timedelta("120s"):
        assert (cell.millis(given), cell.twice(given)) == (120_000, np.timedelta64(4, "m"))
    for wrong, reason in (
        (np.timedelta64(1, "us"), "finer"),
        (5, "no timedelta"),
        (np.timedelta64(1, "M"), "no fixed"),
        (np.timedelta64(2**60, "D"), "range"),
    ):
        with pytest.raises(TypeError, match=reason):
            cell.millis(wrong)


def test_times_keep_their_units_and_zones(cell):
    naive = pd.Series(pd.to_datetime(["2020-03-01 12:00"]))
    aware = naive.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for given in (
        naive,
        aware,
        pd.Index(aware),
        pa.array(aware),
        list(aware),
        [aware[0].to_pydatetime()],
        naive.to_numpy("M8[m]"),
    ):
        assert cell.later(given, pd.Timedelta("1h")).tolist() == [datetime.datetime(2020, 3, 1, 13)]
    gap = pd.Series([naive[0], None])
    assert cell.dated(gap) == cell.dated(gap.to_numpy()) == 1
    with pytest.raises(TypeError, match="missing, at position 1"):
        cell.later(gap, pd.Timedelta(0))
    days = np.array(["2020-02-28"], "M8[D]")
    cell.shift(days)
    assert str(days[0]) == "2020-02-29"
    with pytest.raises(TypeError, match="units of D"):
        cell.shift(days.astype("M8[s]"))


def test_bytes_lose_nothing(cell):
    text = cell.echo(b"\xff\0", b"b", b"\xfe", b"d")
    assert text.encode(errors="surrogateescape") == b"\xff\0b\xfed"
    assert cell.echo(text, text, "", b"!") == f"{text}{text}!"


def test_one_element_of_a_field_is_read_alone(cell):
    big, where = cell.Big(np.arange(1e6)), [3]
    tracemalloc.start()
    found = (
        big.x[5],
        big.x[-1],
        big.x[where[0] + len(where)],
        big.m["a"][0],
        big.ps[0].v,
        cell.table[1],
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == (5, 999_999, 4, 1, 4, 6) and peak < 1e6
    assert big.x[1:3] == [1, 2] and isinstance([big.x][0], list) and {0: 1}[len(big.ps) - 1] == 1
    for wrong, error in (
        (lambda: big.x[10**6], IndexError),
        (lambda: big.m["b"], KeyError),
        (lambda: big.m["a"].append(1), TypeError),
        (lambda: setattr(big.ps[0], "v", 1), TypeError),
    ):
        with pytest.raises(error):
            wrong()
    with pytest.raises(TypeError, match="no effect"):
        big.x[0] += 1


def test_tables_masks_and_categories_keep_their_gaps():
    cell = cpp("""
        double corner(jit::array<const double, 2> a) { return a(1, 0); }
        long first(std::vector<std::chrono::milliseconds> d) { return d[0].count(); }
        auto same(std::vector<std::optional<long>> x) { return x; }
    """)
    assert cell.corner(pa.table({"a": [1, 3], "b": [1.0, 2]})) == 3
    with pytest.raises(TypeError, match=r"missing, at position \(1, 0\)"):
        cell.corner(pa.table({"a": [1, None], "b": [1.0, 2]}))
    with pytest.raises(TypeError, match="masked"):
        cell.first(np.ma.array(np.array([1, 2], "m8[ms]"), mask=[0, 1]))
    assert cell.same(pd.Series([2**60 + 1, None], dtype="Int64").astype("category")) == [
        2**60 + 1,
        None,
    ]
