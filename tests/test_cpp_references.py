"""References into C++'s memory: each has its value or raises, and names one Python object."""

import gc

import numpy as np
import pytest
from helpers import cpp


@pytest.fixture(scope="module")
def cell():
    return cpp("""
        struct P { double x; };
        struct Named { std::string name; P at; };
        struct Bag {
            std::vector<P> ps; std::vector<Named> named; std::vector<double> numbers{1, 2};
            std::optional<Named> maybe; double* raw = (double*)calloc(2, 8);
            ~Bag() { free(raw); }
            P& operator[](int i) { return ps[i]; }
            void add(double x) { ps.push_back({x}); numbers.resize(2 * numbers.size()); }
            Named& name(std::string s) { return named.emplace_back(Named{s}); }
            Named& fill(std::string s) { return maybe.emplace(Named{s}); }
            void clear() { named.clear(); maybe.reset(); }
            std::span<double> view() { return numbers; }
            std::span<double> raw_view() { return {raw, 2}; }
            void grow() { raw = (double*)realloc(raw, 1 << 20); }
            P* get() { return &ps[0]; }
        };
        int nodes = 0;
        struct Node {
            int v; std::unique_ptr<Node> next; Node* parent = nullptr; std::string pad = std::string(50, ' ');
            Node(int v) : v(v) { nodes++; }
            ~Node() { nodes--; }
            void add(Node* n) { next.reset(n); }
            void adopt(Node* n) { add(n); n->parent = this; }
            void put(std::unique_ptr<Node> n) { next = std::move(n); }
            std::unique_ptr<Node> take() { return std::move(next); }
            void cut() { next.reset(); }
        };
        struct Base { int id = 1; virtual ~Base() = default; };
        struct Other { int pad = 2; virtual ~Other() = default; };
        struct Both : Other, Base {};
        Base& as_base(Both& b) { return b; }
        void destroy(Named* n) { delete n; }
        void* handle() { return malloc(8); }
        void close_handle(void* p) { free(p); }

        struct Seg { P a, b; Named m, n; double u[2], v[2]; };
        struct Wrapper { P only; };
        P origin{1};

        void spans(std::function<void(std::span<const double>)> f) { for (int i = 0; i < 3; i++) f(std::vector<double>(1, i)); }
        double steps(std::function<void(std::span<double>)> f) { std::vector<double> y{0}; for (int i = 0; i < 3; i++) f(y); return y[0]; }
        double locals(std::function<void(P&)> f) { P p{0}; for (int i = 0; i < 3; i++) f(p); return p.x; }
        void elements(std::function<void(Named&)> f) { std::vector<Named> all{{"a"}, {"b"}}; for (auto& n : all) f(n); }
        void parts(std::function<void(Seg&)> f) { Seg s{}; for (int i = 0; i < 2; i++) { s.a.x = s.u[0] = i; f(s); } }
        struct State { double y[2]; };
        double states(std::function<void(State&)> f) { State s{}; for (int i = 0; i < 2; i++) f(s); return s.y[0]; }
        struct Step { std::span<const double> y; const P* p; double first() const { return y[0]; } };
        void records(std::function<void(const Step&)> f) {
            for (int i = 0; i < 2; i++) { double y[] = {1.0 * i}; P p{}; f({y, &p}); f({std::vector(1, y[0])}); }
        }
        Step find(Bag& bag) { return {bag.numbers, bag.get()}; }
        void fixed(std::function<void(Node&)> f) { Node n(1); f(n); }
        void pointed(std::function<void(const double*)> f) { double x = 1; f(&x); }
        int kind(std::function<int(const Base&)> f) { return f(Both()); }
        void each(Bag& bag, std::function<void(P&)> f) { for (auto& p : bag.ps) f(p); }
    """)


def gone(use):
    with pytest.raises(TypeError, match="deleted or moved|has freed"):
        use()


def test_a_container_that_grows_or_is_cleared(cell):
    bag = cell.Bag()
    bag.add(1)
    first, view, raw = bag[0], bag.view()[:2], bag.raw_view()
    named, maybe = bag.name("n" * 99), bag.fill("m" * 99)
    inner = named.at
    bag.add(2), bag.grow(), bag.clear()
    held = [cell.Bag() for _ in range(9)]
    for use in lambda: first.x, lambda: named.name, lambda: maybe.name, lambda: inner.x:
        gone(use)
    assert (list(view), list(raw), bag[0].x, len(held)) == ([1, 2], [0, 0], 1, 9)


def test_what_cpp_deletes_is_not_read_or_freed_again(cell):
    named, handle = cell.Named("n" * 99), cell.handle()
    member = named.at
    cell.destroy(named), cell.close_handle(handle)
    for use in lambda: member.x, lambda: cell.destroy(named), lambda: cell.close_handle(handle):
        gone(use)


@pytest.mark.parametrize("way", ["add", "adopt"])
def test_an_object_that_a_smart_pointer_adopts_dies_once(cell, way):
    root, child = cell.Node(1), cell.Node(2)
    getattr(child, way)(cell.Node(3))
    getattr(root, way)(child)
    del child
    assert (root.next.next.v, cell.nodes) == (3, 3)
    del root
    gc.collect()
    assert cell.nodes == 0


def test_a_unique_pointer_field(cell):
    tree = cell.Node(1)
    tree.next = cell.Node(2)
    old = tree.next
    tree.next = None
    assert old.v == 2
    tree.put(old)
    assert tree.next is old
    tree.cut()
    gone(lambda: old.v)


def test_one_object_is_one_object(cell):
    bag, both, node, child = cell.Bag(), cell.Both(), cell.Node(1), cell.Node(2)
    bag.add(1), node.add(child)
    assert bag.get() is bag.get() is bag[0] and cell.as_base(both) is both
    assert node.take() is child
    node.put(child)
    assert node.take() is child and child.v == 2


def test_assigning_leaves_earlier_references_with_the_old_value(cell):
    P, Named = cell.P, cell.Named
    s = cell.Seg(P(1), P(2), Named("m", P(3)), Named("n", P(4)), [1, 1], [2, 2])
    inner, origin, wrapper = s.m.at, cell.origin, cell.Wrapper(P(1))
    s.a, s.b, s.m, s.n, s.u, s.v = s.b, s.a, s.n, s.m, s.v, s.u
    cell.origin = wrapper.only = P(5)
    assert (s.a.x, s.b.x, s.m.name, s.n.name, s.u[0], s.v[0]) == (2, 1, "n", "m", 2, 1)
    assert (inner.x, origin.x, cell.origin.x, wrapper.only.x) == (3, 1, 5, 5)
    live = s.u
    s.u += 1
    live[1] = 9
    assert list(s.u) == [3, 9]


def test_what_a_callback_keeps_has_the_value_that_it_had(cell):
    def advance(state):
        seen.append(state)
        if isinstance(state, np.ndarray):
            state += 1
        else:
            state.x += 1

    cell.spans((seen := []).append)
    assert [list(step) for step in seen] == [[0], [1], [2]]
    seen = []
    assert cell.steps(advance) == 3 and [step[0] for step in seen] == [1, 2, 3]
    seen = []
    assert cell.locals(advance) == 3 and [p.x for p in seen] == [1, 2, 3]
    cell.elements((seen := []).append)
    assert [named.name for named in seen] == ["a", "b"]
    seen = []
    cell.parts(lambda s: seen.append((s.a, s.u)))
    assert [(a.x, u[0]) for a, u in seen] == [(0, 0), (1, 1)]
    seen = []
    assert cell.states(lambda s: advance(s.y[:1])) == 2 and [y[0] for y in seen] == [1, 2]


def test_a_struct_that_points_into_what_cpp_gives_up(cell):
    cell.records((seen := []).append)
    assert [(step.first(), step.p) for step in seen] == [(0, None), (0, None), (1, None), (1, None)]
    bag = cell.Bag()
    bag.add(1)
    step = cell.find(bag)
    bag.add(2)
    assert step.first() == 1
    gone(lambda: step.p.x)


def test_what_a_callback_cannot_keep_raises(cell):
    cell.fixed((seen := []).append), cell.pointed(seen.append)
    gone(lambda: seen[0].v)
    with pytest.raises(ValueError, match="NULL"):
        seen[1][0]


def test_a_callback_gets_the_object_itself(cell):
    bag = cell.Bag()
    bag.add(1)
    cell.each(bag, (seen := []).append)
    seen[0].x = 7
    assert (bag[0].x, cell.kind(lambda base: base.pad)) == (7, 2)


def test_a_kept_element_has_its_last_value_once_it_has_moved():
    cell = cpp("""
        struct P { double x = 0; };
        struct Many {
            std::vector<P> all;
            void add() { for (P& p : all) p.x += 100; all.emplace_back(); }
            void each(std::function<void(P&)> f) { for (P& p : all) f(p); }
        };""")
    many, kept = cell.Many(), []
    many.add(), many.each(kept.append), many.add()
    assert kept[0].x == 100
    with pytest.raises(TypeError, match="no effect"):
        kept[0].x = 1
