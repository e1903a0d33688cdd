import copy
import ctypes
import multiprocessing
import os
import pickle
import shutil
import signal
import warnings
from concurrent.futures import ProcessPoolExecutor

import cloudpickle
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import ROOT, cpp, cython, python, write
from scipy import LowLevelCallable, integrate

import jitmagic
from jitmagic.sharing.pickles import FORMAT

CPP = """
    struct Point { double x, y; double sum() const { return x + y; } };
    enum class Side { left, right };
    struct Path { std::vector<Point> points; Side side; Path(int) : side(Side::right) {} };
    class Secret { int value = 1; };
    namespace maths { Point flipped(Point p) { return {p.y, p.x}; } }
    template <class T> T twice(T x) { return x + x; }
    template <class T> struct Box { T item; };
"""
CYTHON = """
    cdef class Counter:
        cdef public int n
        def bump(self):
            self.n += 1
            return self
    cdef class Handle:
        cdef void* pointer
    class Plain:
        pass
    cpdef enum Level:
        low, high
    def square(double x): return x * x
"""


@pytest.fixture(scope="module")
def cells():
    return cpp(CPP), cython(CYTHON)


def elsewhere(value, check, **variables):
    """Open the pickle in a new process, in another folder, and get the result back."""
    os.makedirs("away", exist_ok=True)
    with open("away/in", "wb") as file:
        pickle.dump(value, file)
    python(f"""
        import os, pickle, sys
        os.chdir("away")
        value = pickle.load(open("in", "rb"))
        open("out", "wb").write(pickle.dumps({check}))
        assert "IPython" not in sys.modules
    """, **variables)  # fmt: skip
    with open("away/out", "rb") as file:
        return pickle.load(file)


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_things_come_back_as_themselves(cells, pickler):
    c, y = cells
    for thing in (
        c,
        c.maths,
        c.maths.flipped,
        c.Point,
        c.Point.sum,
        c.Side,
        c.Side.left,
        c.twice,
        c.twice[int],
        c.Box[float],
        y,
        y.square,
        y.Counter.bump,
        y.Level.high,
    ):
        assert pickle.loads(pickler.dumps(thing)) is thing


def test_objects_go_out_and_back_also_after_their_cell_ran_again(cells):
    c, y = cells
    path = c.Path(0)
    path.points = [c.Point(1, 2)]
    cpp(CPP), cython(CYTHON)
    sent = (
        path,
        c.maths.flipped,
        c.Box[float](1.5),
        c.twice[int],
        y.Counter(),
        y.square,
        y.Plain(),
        y.Level.high,
    )
    back = elsewhere(
        sent, "(value[1](value[0].points[0]), value[3](4), value[4].bump(), value[5](3), *value)"
    )
    assert (repr(back[0]), back[1], back[2].n, back[3]) == ("Point(x=2.0, y=1.0)", 8, 1, 9)
    assert [type(thing) for thing in back[4:]] == [type(thing) for thing in sent]
    assert (back[4].side, back[6].item) == (c.Side.right, 1.5)


def test_copies(cells):
    counter = cells[1].Counter().bump()
    assert [duplicate(counter).n for duplicate in (copy.copy, copy.deepcopy)] == [1, 1]


def test_what_cannot_be_pickled_says_why(cells):
    with pytest.raises(TypeError, match="fields are all public"):
        pickle.dumps(cells[0].Secret())
    with pytest.raises(TypeError, match="pointer cannot be converted"):
        pickle.dumps(cells[1].Handle())


def test_a_pickle_carries_its_files_and_cells_as_they_were(tmp_path):
    write("../above/k.h", "#define K 1")
    write("extra.cpp", '#include "k.h"\nint extra() { return K; }')
    write("k.pxi", "K = 5")
    base = cpp("struct Base { int v; };", name="pickled_base")
    source = '#include "pickled_base.h"\nint extra();\nBase f(Base b) { return {b.v + extra()}; }'
    cell = cpp(source, src="extra.cpp", include=tmp_path / "above")
    other = cython('include "k.pxi"')
    shutil.rmtree("../above"), os.remove("extra.cpp"), os.remove("k.pxi")
    assert str(tmp_path).encode() not in pickle.dumps(cell)
    made, k = elsewhere((cell.f, base.Base(1), other), "(value[0](value[1]), value[2].K)")
    assert (type(made), made.v, k) == (base.Base, 2, 5)


def test_files_on_sys_path_or_named_in_full_travel_too(tmp_path, monkeypatch):
    write("../pxds/on_path.pxd", "cdef inline int one(): return 1")
    write("../full/a.h", f'#include "{tmp_path}/full/b.h"')
    write("../full/b.h", "#define TWO 2")
    monkeypatch.syspath_prepend(tmp_path / "pxds")
    cell = cython(f"""
        from on_path cimport one
        cdef extern from "{tmp_path}/full/a.h":
            int TWO
        def f(): return one(), TWO
    """)
    write("../pxds/on_path.pxd", "cdef inline int one(): return 77")
    write("../full/b.h", "#define TWO 77")
    assert elsewhere(cell.f, "value()") == (1, 2)


def test_imported_cells_travel_in_their_version():
    versions = []
    for n in 1, 2:
        cython(f"def base(): return {n}", name="pickled_import")
        versions.append(cython("from pickled_import import base\ndef f(): return base()").f)
    assert elsewhere(versions, "[f() for f in value]") == [1, 2]


def test_what_cython_would_pickle_by_name():
    cell = cython("""
        import dataclasses, functools, cython
        @dataclasses.dataclass
        class Pair:
            a: int
        class Oops(Exception): pass
        @functools.lru_cache
        def cached(n): return n + 1
        unnamed = lambda n: n + 2
        def fused(cython.floating x): return sizeof(x)
    """)
    sent = cell.Pair, cell.Oops, cell.cached, cell.unnamed, cell.fused["float"]
    back = elsewhere(sent, "([f(1) for f in value], value[:3])")
    assert back[0][0] == cell.Pair(1) and type(back[0][1]) is cell.Oops
    assert (back[0][2:], back[1]) == ([2, 3, 4], sent[:3])


@pytest.mark.parametrize(
    "source",
    [
        "# distutils: language = c++\nfrom libcpp.random cimport mt19937\ncdef mt19937 seed\ndef f(): return seed()",
        "cdef long seed\ncdef long step(long* p):\n    p[0] += 1\n    return p[0]\ndef f(): return step(&seed)",
    ],
)
def test_cythons_c_variables_warn(source):
    with pytest.warns(UserWarning, match="state in seed, which starts over"):
        pickle.dumps(cython(source).f)


def test_a_worker_with_no_compiler_says_so(cells):
    code = f"import pickle, sys; sys.modules['ziglang'] = None; pickle.loads({pickle.dumps(cells[0])!r})"
    done = python(code, check=False, PATH="/nowhere", JITMAGIC_COMPILER="", CXX="")
    assert "ToolchainError" in done.stderr and "Install it with" in done.stderr


def test_globals_warn(cells):
    with pytest.warns(UserWarning, match="generator.*starts over"):
        pickle.dumps(
            cpp("static std::mt19937 generator;\nlong draw() { return generator(); }").draw
        )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pickle.dumps(cells)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_process_pools_also_after_openmp(cells, method):
    cell = cpp("""
        long total(long n) {
            long sum = 0;
            #pragma omp parallel for reduction(+ : sum) num_threads(2)
            for (long i = 0; i < n; i++) sum += i;
            return sum;
        }
    """)
    assert cell.total(10) == 45
    context = multiprocessing.get_context(method)
    with ProcessPoolExecutor(2, context, signal.alarm, (90,)) as pool:  # a hang must not last
        assert list(pool.map(cell.total, [10, 100], timeout=60)) == [45, 4950]
        assert list(pool.map(cells[1].square, [3], timeout=60)) == [9]


def test_joblib(cells):
    jobs = (joblib.delayed(f)(3) for f in (cells[0].twice, cells[1].square))
    assert joblib.Parallel(2)(jobs) == [6, 9]


def test_a_dask_cluster_that_began_before_the_cell(tmp_path):
    def move_out(dask_worker):
        home = tmp_path / str(dask_worker.name)
        home.mkdir()
        os.chdir(home)
        os.environ.update(JITMAGIC_CACHE_DIR=str(home / "cache"), JITMAGIC_CACHE_SIZE="200M")

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        client.run(move_out)
        write("k.h", "#define K 10")
        cell = cpp('#include "k.h"\nstruct P { int v; };\nP scaled(int n) { return {K * n}; }')
        results = client.gather(client.map(cell.scaled, range(20)))
        assert [(type(p), p.v) for p in results] == [(cell.P, 10 * n) for n in range(20)]
        assert client.submit(cython("def f(n): return n + 1").f, 1).result() == 2


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_samples_open(version):
    stored = pickle.loads((ROOT / f"tests/samples/format-{version}.pickle").read_bytes())
    assert repr(stored["function"](stored["struct"])) == "Point(x=3.0, y=6.0)"
    assert (stored["enum"].name, stored["instance"](4), stored["box"].item) == ("right", 8, 1.5)
    assert (stored["cython function"](3), stored["cython object"].n) == (9, 1)


def sample(name):
    return pickle.loads((ROOT / f"tests/samples/format-1-{name}.pickle").read_bytes())


def test_stored_templates_open():
    stored = sample("templates")
    assert (stored["function"](0.1), stored["template"](4)) == (2 * float(np.float32(0.1)), 8)
    assert (stored["partial"](1, 2), stored["class"](5).width(), stored["nested"].value) == (
        3,
        3,
        4,
    )
    assert (stored["object"].fill, stored["object"].width()) == (2.5, 2)
    assert (stored["of a class"].item.y, stored["spelled in the cell"].get()) == (2, 1.5)
    assert stored["method"].__qualname__ == "Box[long].get"


def test_stored_structs_open():
    survey, record = sample("containers").values()
    assert (survey.title, survey.points[0].y, survey.counts) == ("walk", 2, {"a": [1, 2]})
    assert (survey.centre.x, survey.seen, survey.best) == (3, {5}, (6, "six"))
    assert (survey.range, survey.table.tolist(), survey.mode) == ([0.5, 1.5], [[1, 2], [3, 4]], 1)
    assert (record.id, record.name) == (7, "Ada")


def test_stored_includes_and_cython_open():
    stored = sample("includes")
    assert stored["function"](stored["argument"]).v == 23
    assert sample("cython")["function"](np.ones(3)) == 6


def test_what_was_stored_before_indices_were_checked_is_not_checked():
    assert sample("unchecked")["function"]() == 2


def test_a_pickle_from_the_future_is_refused():
    with pytest.raises(jitmagic.JitError, match="newer jitmagic"):
        jitmagic.sharing.pickles.restore(FORMAT + 1, "token", b"", {})


def test_cfunc():
    cell = cpp("""
        double parabola(double x) { return x * x; }
        double nth(int n, double* values, void*) { return values[n - 1]; }
        template <class T> T twice(T x) { return x + x; }
        int count(std::string s) { return s.size(); }
    """)
    assert integrate.quad(LowLevelCallable(jitmagic.cfunc(cell.parabola)), 0, 3)[
        0
    ] == pytest.approx(9)
    assert integrate.quad(LowLevelCallable(jitmagic.cfunc(cell.nth)), 0, 2)[0] == pytest.approx(2)
    assert jitmagic.cfunc(cell.twice[np.float32]).restype is ctypes.c_float
    with pytest.raises(TypeError, match="count uses std::string"):
        jitmagic.cfunc(cell.count)
