import pickle
import zlib

import numpy as np
import pytest
from helpers import cpp, python, skipped, write

from jitmagic import CompileError

SHAPES = """
    #pragma once
    #include "units.h"
    #define SHAPES_VERSION "1.2"
    #define MOST_SIDES (4 * 3)
    namespace shapes {
    struct Square { units::Length side; double area() const { return side.metres * side.metres; } };
    inline Square square(double side) { return {{side}}; }
    inline int sides(int) { return 1; }
    inline int sides(const Square&) { return 4; }
    template <class T> T half(T x) { return x / 2; }
    }
"""
UNITS = """
    #pragma once
    namespace units { struct Length { double metres; }; inline int unrelated() { return 0; } }
"""


@pytest.fixture(autouse=True)
def headers(own_folder):
    write("shapes.h", SHAPES)
    write("units.h", UNITS)


def test_a_header_binds_what_it_declares_and_not_what_it_includes():
    cell = cpp("", header="shapes.h")
    square = cell.shapes.square(3)
    assert (square.area(), square.side.metres, cell.shapes.half(5.0)) == (9, 3, 2.5)
    assert (cell.SHAPES_VERSION, cell.MOST_SIDES) == ("1.2", 12)
    assert not hasattr(getattr(cell, "units", None), "unrelated")
    assert pickle.loads(pickle.dumps(square)).area() == 9


def test_an_edited_header_is_read_again():
    cpp("", header=["shapes.h", "units.h"])
    write("units.h", UNITS + "inline int added() { return 5; }")
    assert cpp("", header=["shapes.h", "units.h"]).added() == 5


def test_a_missing_header_is_named():
    with pytest.raises(CompileError, match="nowhere.h"):
        cpp("", header="nowhere.h")


def test_using_exports_a_name():
    cell = cpp("""
        #include "shapes.h"
        using shapes::sides, shapes::half, std::vector, std::sqrt;
        using Tile = shapes::Square;
    """)
    assert (cell.sides(0), cell.sides(cell.Tile()), cell.half(5)) == (1, 4, 2)
    assert not any(hasattr(cell, name) for name in ("square", "vector", "sqrt"))


def test_a_mentioned_class_is_bound():
    cell = cpp("""
        std::mt19937 seeded(int seed) { return std::mt19937(seed); }
        unsigned draw(std::mt19937& rng) { return rng(); }
    """)
    rng = cell.seeded(5489)
    assert [cell.draw(rng), rng()] == [3499211612, 581869302]
    assert cell.draw(type(rng)(5489)) == 3499211612


def test_an_incomplete_type_is_a_handle():
    write("counter.h", "struct counter; struct timer;\ncounter* open_counter(); int tick(counter*);\ntimer* open_timer(); int absent();")  # fmt: skip
    write(
        "counter.cpp",
        """
        #include "counter.h"
        struct counter { int n; };
        counter* open_counter() { static counter one; return &one; }
        timer* open_timer() { return reinterpret_cast<timer*>(8); }
        int tick(counter* c) { return ++c->n; }
        """,
    )
    cell = cpp("", header="counter.h", src="counter.cpp")
    handle = cell.open_counter()
    assert [cell.tick(handle), cell.tick(handle)] == [1, 2]
    with pytest.raises(TypeError, match="counter"):
        cell.tick(cell.open_timer())
    assert list(skipped(cell)) == ["absent"]
    with pytest.raises(AttributeError, match="absent.*no library"):
        cell.absent()


def test_a_librarys_template_compiles_only_the_members_that_are_used():
    write(
        "fussy.h",
        """
        #pragma GCC system_header
        template <class T> struct Fussy {
            T v;
            Fussy(T v) : v(v) {}
            T twice() const { return v + v; }
            T inverse() const { static_assert(sizeof(T) == 1, "too wide"); return v; }
        };
        """,
    )
    cell = cpp('#include "fussy.h"\nusing Real = Fussy<double>;')
    assert (cell.Real(1.5).twice(), skipped(cell)) == (3, {})
    with pytest.raises(CompileError, match="too wide"):
        cell.Real(1.5).inverse()


def test_a_source_may_call_back_from_a_thread():
    write("spawn.cpp", "#include <functional>\n#include <thread>\nvoid spawn(std::function<void()> f) { std::thread(f).join(); }")  # fmt: skip
    program = """
        import faulthandler, jitmagic
        cell = jitmagic.compile_cpp("void spawn(std::function<void()> f);", src="spawn.cpp")
        faulthandler.dump_traceback_later(20, exit=True)
        cell.spawn(lambda: print("called"))
    """
    assert python(program).stdout == "called\n"


def test_a_thousand_functions():
    write("many.h", "\n".join(f"inline double f{i}(double x, int k) {{ return x * k + {i}; }}" for i in range(1000)))  # fmt: skip
    cell = cpp("", header="many.h")
    assert [getattr(cell, f"f{i}")(0.5, 2) for i in range(1000)] == list(range(1, 1001))


def test_the_line_form(kernel):
    write(kernel.folder / "line.h", "inline int from_line() { return 3; }")
    kernel.run("%cppjit --header line.h")
    assert kernel.value("from_line()") == 3
    assert "--header" in kernel.run("%cppjit --help").out


@pytest.mark.extra
def test_gsl():
    special = cpp("", pkg="gsl", header="gsl/gsl_sf_bessel.h")
    assert special.gsl_sf_bessel_J0(5.0) == pytest.approx(-0.17759677131433830, rel=1e-14)
    result = special.gsl_sf_result()
    assert special.gsl_sf_bessel_J0_e(5.0, result) == 0
    assert result.val == special.gsl_sf_bessel_J0(5.0)
    random = cpp("", pkg="gsl", header="gsl/gsl_rng.h")
    rng = random.gsl_rng_alloc(random.gsl_rng_mt19937)
    random.gsl_rng_set(rng, 5489)
    assert (random.gsl_rng_name(rng), random.gsl_rng_get(rng)) == ("mt19937", 3499211612)
    random.gsl_rng_free(rng)


@pytest.mark.extra
def test_zlib():
    z = cpp("", lib="z", header="zlib.h")
    data = b"abc" * 100
    assert z.crc32(0, data, len(data)) == zlib.crc32(data)
    packed, size = np.zeros(z.compressBound(len(data)), np.uint8), np.array([400], np.uint64)
    assert z.compress(packed, size, data, len(data)) == z.Z_OK
    assert zlib.decompress(packed[: size[0]]) == data
    file = z.gzopen("out.gz", "wb")
    assert (z.gzputs(file, "text"), z.gzclose(file)) == (4, z.Z_OK)
    with open("out.gz", "rb") as written:
        assert zlib.decompress(written.read(), 31) == b"text"
