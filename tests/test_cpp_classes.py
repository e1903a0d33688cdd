import copy
import gc

import numpy as np
import pytest
from helpers import cpp, python, skipped


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        /// A point.
        struct Point { double x, y = 2; };
        typedef struct { int a; int bits : 3; } Old;
        using Node2 = struct Node2 { int id; };
        using Position = Point;
        enum class Colour { red, green = 5, None };
        enum Flags { A = 1, B = 2 };
        enum { LIMIT = 9 };
        Colour after(Colour c) { return c == Colour::red ? Colour::green : Colour::red; }
        Flags both() { return Flags(A | B); }
        double norm1(const Point& p) { return p.x + p.y; }
        void nudge(Point& p) { p.x++; }

        class Vec {
            static constexpr double START = 1;
            double v[2];
          public:
            static inline int made = 0;
            static const int DIMENSIONS = 2;
            explicit Vec(double x = START, double y = 0) : v{x, y} { made++; }
            static Vec unit() { return Vec(1, 0); }
            double dot(const Vec& o) const;
            double never_defined() const;
            Vec operator+(const Vec& o) const { return Vec(v[0] + o.v[0], v[1] + o.v[1]); }
            Vec operator-() const { return Vec(-v[0], -v[1]); }
            Vec& operator*=(double k) { v[0] *= k; v[1] *= k; return *this; }
            friend Vec operator*(double k, Vec a) { return a *= k; }
            bool operator==(const Vec&) const = default;
            double& operator[](int i) { return v[i]; }
            double operator[](int i) const { return v[i]; }
            double operator()(double t) const { return v[0] + t * v[1]; }
            explicit operator bool() const { return v[0] || v[1]; }
            size_t size() const { return 2; }
            const double* begin() const { return v; }
            const double* end() const { return v + 2; }
        };
        /// The dot product.
        double Vec::dot(const Vec& o) const { return v[0] * o.v[0] + v[1] * o.v[1]; }
        std::ostream& operator<<(std::ostream& out, const Vec& a) { return out << a[0] << "|" << a[1]; }
        struct Version { int major, minor; auto operator<=>(const Version&) const = default; };
        struct Grid { double cells[2][2] = {}; double& operator()(int i, int j) { return cells[i][j]; } };

        struct Shape {
            virtual ~Shape() = default;
            virtual double area() const = 0;
            std::string name = "shape";
        };
        struct Tagged { int tag = 3; };
        struct Square : Tagged, Shape {
            struct Side { double length; };
            enum Fill { solid, hollow };
            Side side;
            Fill fill;
            Square(Side s, Fill f = hollow) : side(s), fill(f) {}
            double area() const override { return side.length * side.length; }
        };
        struct Tile : Square { using Square::Square; };
        double area_of(const Shape* s) { return s ? s->area() : -1; }
        std::unique_ptr<Shape> make_shape() { return std::make_unique<Square>(Square::Side{3}); }
        double consume(std::unique_ptr<Shape> s) { return s->area(); }

        struct Bag { std::vector<int> items; std::vector<Point> points; Point corner; };
        struct Node { int value; Node* next = nullptr; };
        int alive = 0;
        class List {
            Node* first = nullptr;
          public:
            List() { alive++; }
            ~List() { alive--; while (first) delete std::exchange(first, first->next); }
            void push(int v) { first = new Node{v, first}; }
            Node* head() { return first; }
        };
        struct Holder {
            jit::array<double> data;
            std::shared_ptr<Point> point;
            double at(int i) const { return data[i]; }
        };
        struct Owner { std::vector<std::unique_ptr<Point>> parts; int id = 4; };
    """)


def test_aggregates(cell):
    assert repr(cell.Point(1)) == "Point(x=1.0, y=2.0)"
    assert cell.norm1(cell.Point(y=5, x=1)) == 6
    assert (cell.Point.__doc__, cell.Position, cell.Node2(3).id) == ("A point.", cell.Point, 3)
    with pytest.raises(TypeError, match="its fields are x, y"):
        cell.Point(z=1)
    with pytest.raises(TypeError, match="'p' must be Point.*not None"):
        cell.norm1(None)


def test_a_bit_field_takes_only_what_fits(cell):
    old = cell.Old(1, 3)
    with pytest.raises(OverflowError):
        old.bits = 9
    assert old.bits == 3


def test_references_reach_the_object(cell):
    bag = cell.Bag()
    cell.nudge(bag.corner)
    bag.corner.y = 9
    assert (bag.corner.x, bag.corner.y) == (1, 9)


def test_a_misspelled_field_is_an_error(cell):
    with pytest.raises(AttributeError):
        cell.Point().X = 1


def test_enums(cell):
    assert cell.after(cell.Colour.red) is cell.Colour.green
    assert (cell.Colour.green.value, cell.Colour.None_.value) == (5, 6)
    assert (cell.A, cell.Flags.B, cell.both(), cell.LIMIT) == (1, 2, 3, 9)
    with pytest.raises(TypeError, match="must be Colour"):
        cell.after(0)


def test_methods_and_statics(cell):
    Vec = cell.Vec
    Vec.made = 0
    assert (Vec().dot(Vec.unit()), Vec.made, Vec.DIMENSIONS) == (1, 2, 2)
    assert Vec.dot.__doc__ == "The dot product."
    assert skipped(cell)["Vec.never_defined"] == "it is declared, but not defined"


def test_operators(cell):
    Vec = cell.Vec
    a = b = Vec(1, 2)
    a *= 2
    a[1] = 5
    assert (a is b, list(a), len(a), a(2), str(a)) == (True, [2, 5], 2, 12, "2|5")
    assert list(-(a + 2 * a)) == [-6, -15]
    assert (a == Vec(2, 5), a != a, a == "a", bool(Vec(0))) == (True, False, False, False)
    assert cell.Version(1, 2) < cell.Version(1, 3) == cell.Version(1, 3)
    grid = cell.Grid()
    grid[0, 1] = 4
    assert grid(0, 1) == grid.cells[0, 1] == 4


def test_inheritance_and_nested_types(cell):
    square = cell.Tile(cell.Square.Side(2))
    assert (cell.area_of(square), square.name, square.tag) == (4, "shape", 3)
    assert square.fill == cell.Square.hollow
    assert type(cell.make_shape()) is cell.Square
    assert cell.area_of(None) == -1
    with pytest.raises(TypeError, match="cannot be created|abstract"):
        cell.Shape()


def test_a_unique_pointer_takes_the_object(cell):
    shape = cell.make_shape()
    assert cell.consume(shape) == 9
    with pytest.raises(TypeError, match="moved into C"):
        shape.area()


def test_no_write_lands_in_a_copy_of_a_field(cell):
    bag = cell.Bag([1], [cell.Point(1)])
    with pytest.raises(TypeError, match="copy"):
        bag.items.append(2)
    with pytest.raises(TypeError, match="copy"):
        bag.points[0].x = 5
    bag.items += [2]
    assert bag.items == [1, 2]


def test_a_pointer_keeps_its_owner_alive_and_is_never_freed(cell):
    items = cell.List()
    items.push(1), items.push(2)
    items.head()
    second = items.head().next
    del items
    gc.collect()
    assert (cell.alive, second.value, second.next) == (1, 1, None)
    del second
    assert cell.alive == 0


def test_an_object_keeps_what_it_is_given(cell):
    holder = cell.Holder(np.arange(100_000.0), cell.Point(8))
    node = cell.Node(1, cell.Node(2))
    gc.collect()
    np.ones(100_000), [cell.Node(9) for _ in range(9)]
    assert (holder.at(5), holder.point.x, node.next.value) == (5, 8, 2)


def test_copies(cell):
    point = cell.Point(1)
    duplicate = copy.deepcopy(point)
    duplicate.x = 2
    assert (point.x, cell.Owner().id) == (1, 4)
    for uncopyable in cell.List(), cell.Owner():
        with pytest.raises(TypeError, match="cannot copy"):
            copy.copy(uncopyable)


def test_versions_of_a_class_stay_apart_and_nothing_warns():
    done = python("""
        import jitmagic, pytest
        source = "struct P { int v() const { return %d; } }; int ask(const P& p) { return p.v(); }"
        cells = [jitmagic.compile_cpp(source % n, quiet=True) for n in (1, 2, 1)]
        objects = [cell.P() for cell in cells]
        assert [p.v() for p in objects] == [1, 2, 1]
        assert cells[1].ask(objects[0]) == 2
        other = jitmagic.compile_cpp(source.replace("{ int", "{ int w; int") % 1, quiet=True)
        with pytest.raises(TypeError, match="from another version of its class"):
            other.ask(objects[0])
    """)
    assert done.stderr == ""
