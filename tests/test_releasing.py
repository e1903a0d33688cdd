"""A cell's run goes, with its globals, once nothing refers to it."""

import gc
import weakref

import numpy as np
import pytest
from helpers import cpp, cython

TABLES = {
    "C++ array": "%%cppjit\ndouble t[10000000];\nvoid fill() { for (double& x : t) x = 1; }",
    "C++ vector": "%%cppjit\nstatic std::vector<double> t;\nvoid fill() { t.assign(1e7, 1); }",
    "Cython array": "%%cythonjit\ncdef double t[10000000]\ndef fill():\n"
    "    cdef int i\n    for i in range(10000000): t[i] = i\n    return t[7]",
    "Cython objects": "%%cythonjit\nimport numpy as np\ncdef double[:] t = np.ones(4000000)\n"
    "cdef double[:] same = t\ncdef object u = np.ones(3000000)\nv = np.ones(3000000)\n"
    "def fill(): return t[0] + same[0] + u[0]",
}


@pytest.mark.parametrize("kind", TABLES)
def test_running_a_cell_again_does_not_grow_the_kernel(kernel, kind):
    def size_after(runs):
        for _ in range(runs):
            kernel.run(TABLES[kind]), kernel.run("fill();")
        return kernel.value("__import__('psutil').Process().memory_info().rss")

    before = size_after(1)
    assert size_after(10) - before < 2 * 80e6


COUNTER = """
    struct Loud { ~Loud() { puts("globals end"); } } loud;
    std::vector<double> table{1, 2};
    double fixed[100000] = {};
    struct Reader { double get() { return table[1]; } ~Reader() { printf("%g\\n", table[0]); } };
    std::function<double()> reader() { return [] { return table[1]; }; }
    std::span<double> view() { fixed[99999] = 2; return fixed; }
    jit::array<double> made() { return jit::zeros<double>(1); }
"""
HOLDS = {
    "an object": lambda cell: cell.Reader().get,
    "a closure": lambda cell: cell.reader(),
    "an array": lambda cell: cell.view()[-1:].sum,
}


@pytest.mark.parametrize("hold", HOLDS)
def test_globals_live_for_as_long_as_anything_can_reach_them(hold, capsys):
    gc.collect(), capsys.readouterr()
    cell = cpp(COUNTER)
    read, result = HOLDS[hold](cell), cell.made()
    del cell
    gc.collect(), gc.collect()
    assert (read(), capsys.readouterr().out) == (2, "")
    del read
    gc.collect(), gc.collect()
    assert capsys.readouterr().out == "1\n" * (hold == "an object") + "globals end\n"
    assert result[0] == 0


def test_code_that_another_cells_object_holds_keeps_its_globals():
    box = cpp(
        "struct Box { std::function<int()> f; int get() { return f(); } };", name="held"
    ).Box()
    cpp(
        '#include "held.h"\nstatic std::vector<int> v{7};\n'
        "void fill(Box& b) { b.f = [] { return v.at(0); }; }"
    ).fill(box)
    gc.collect(), gc.collect()
    assert box.get() == 7


@pytest.mark.parametrize(
    "way",
    [
        "def get(): return lambda: t[99999]",
        "def steps():\n    yield t[99999]\ndef get(): return steps().__next__",
        "def get(): return __import__('numpy').asarray(<double[:100000]> &t[0]).sum",
    ],
)
def test_what_a_cython_cell_hands_out_keeps_its_globals(way):
    read = cython(f"cdef double t[100000]\nt[99999] = 2\n{way}").get()
    gc.collect(), gc.collect()
    assert read() == 2


def test_a_cython_module_goes_with_its_objects():
    module = cython("cdef object held\ndef hold(x):\n    global held\n    held = x")
    module.hold(values := np.ones(1))
    values = weakref.ref(values)
    del module
    gc.collect()
    assert values() is None
