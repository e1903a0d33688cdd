"""What C++ stores stays alive, and what it does not store is released."""

import gc
import weakref

import numpy as np
import pytest
from helpers import command, cpp, write

SOURCE = """
    int models = 0;
    struct Model {
        double k; std::vector<double> table; std::string name = std::string(40, 'n');
        Model(double k) : k(k), table(3, k) { models++; }
        Model(const Model& o) : Model(o.k) {}
        ~Model() { models--; k = -1; }
    };
    struct Solver {
        const Model* m = nullptr; const char* label = "demo";
        void set(const Model& x) { m = &x; }
        void set_and_throw(const Model& x) { m = &x; throw std::runtime_error("late"); }
        void take_from(Solver& o) { m = std::exchange(o.m, nullptr); }
        void reset() { m = nullptr; }
        double k() const { return m->k; }
        double first(std::span<const double> x, const Model& o) { return x[0] + o.k; }
    };
    const Model* current; static double scratch[2 * 2];
    void choose(const Model& m) { current = &m; }
    void forget() { current = nullptr; }
    double chosen() { return current->k + scratch[0]; }
    double remembered(const double* x) { static const double* p; if (x) p = x; return p[1]; }
    double peek(std::span<const double> x) { delete[] new int[2]; return x[0]; }

    class Keeper {
        std::function<double()> f; std::vector<double>::const_iterator at; std::any anything;
        std::map<int, const Model*> by_id; const std::vector<std::string_view>* words = nullptr;
        std::list<int>::const_iterator node;
      public:
        void capture(const Model& m) { f = [&m, pad = std::string(99, ' ')] { return m.k; }; }
        void capture_table(const Model& m) { f = [t = std::span(m.table)] { return t[2]; }; }
        void capture_span(std::span<const double> x) { f = [x] { return x[1]; }; }
        void capture_end(std::span<const double> x) { f = [e = x.data() + x.size()] { return e[-1]; }; }
        void capture_from_one(const double* x) { f = [p = x - 1] { return p[1]; }; }
        void capture_reversed(const std::vector<double>& v) { f = [r = v.rbegin()] { return *r; }; }
        void make(std::function<Solver()> g) { f = [s = g()] { return s.k(); }; }
        void capture_number(const double& x) { f = [&x] { return x; }; }
        void iterate(const std::vector<double>& v) { at = v.begin() + 1; f = [this] { return *at; }; }
        void link(const std::list<int>& v) { node = ++v.begin(); f = [this] { return *node; }; }
        void erase(const Model& m) { anything = &m; f = [this] { return any_cast<const Model*>(anything)->k; }; }
        void index(const Model* m) { by_id[1] = m; f = [this] { return by_id[1]->k; }; }
        void read(const std::vector<std::string_view>& w) { words = &w; f = [this] { return words->at(0)[0] - '0'; }; }
        void text(const char* s) { f = [s] { return s[0] - '0'; }; }
        void ask(std::function<std::string_view()> g) { auto s = g(); g(); f = [s] { return s[0] - '0'; }; }
        double get() { return f(); }
    };
    struct Field { jit::array<const double> data; };
    struct Reader { const double* p = nullptr; void on(const Field& f) { p = f.data.data(); } double get() { return p[1]; } };

    struct Link { int v; Link* next = nullptr; };
    Link* reversed(Link* at) { Link* done = nullptr; while (at) done = std::exchange(at, std::exchange(at->next, done)); return done; }
    struct Registry {
        std::vector<const Model*> all;
        void add(const Model& m) { all.push_back(&m); }
        void clear() { all.clear(); }
        double sum() const { double s = 0; for (auto m : all) s += m->k; return s; }
    };
    Solver* leaked() { static Solver* made; return std::exchange(made, nullptr) ?: new Solver; }
    struct Pool {
        std::vector<std::shared_ptr<Solver>> all;
        std::weak_ptr<Solver> seen;
        void add(std::shared_ptr<Solver> s) { all.push_back(s); }
        void see(const std::shared_ptr<Solver>& s) { seen = s; }
        bool expired() const { return seen.expired(); }
        double k() const { return all[0]->k(); }
    };

    struct Button { std::function<int()> f; int click() { return f(); } };
    std::function<int()> saved;
    void save(const Button& b) { saved = b.f; }
    int run_saved() { return saved(); }

    static std::set<const void*> listeners;
    struct Listener { Listener() { listeners.insert(this); } ~Listener() { listeners.erase(this); } };
    size_t listening() { return listeners.size(); }

    struct Term { std::function<void()> back; double v; };
    struct Value {
        std::shared_ptr<Term> term;
        Value(double v) : term(new Term{{}, v}) {}
        Value plus(const Value& o) const {
            Value sum(term->v + o.term->v);
            sum.term->back = [a = term, b = o.term] {};
            return sum;
        }
    };
"""


@pytest.fixture(scope="module")
def module():
    return cpp("#include <any>" + SOURCE)


@pytest.fixture
def cell(module):
    gc.collect()
    before = module.models
    yield module
    module.forget()
    gc.collect()
    assert module.models == before


def churn(cell):
    gc.collect()
    return [(cell.Model(9), np.full(3, 9.0), [9.0] * 3, str(10**i - 1)) for i in range(1, 60)]


def test_a_stored_object_lives_until_it_is_replaced(cell):
    solver, other = cell.Solver(), cell.Solver()
    solver.set(cell.Model(3))
    solver.set(cell.Model(4))
    assert (cell.models, solver.k()) == (1, 4)
    other.take_from(solver)
    del solver
    assert (cell.models, other.k()) == (1, 4)
    with pytest.raises(RuntimeError, match="late"):
        other.set_and_throw(cell.Model(5))
    assert (cell.models, other.k()) == (1, 5)
    other.reset()
    assert cell.models == 0


def test_globals_and_static_locals(cell):
    cell.choose(cell.Model(1)), cell.choose(cell.Model(2)), cell.remembered(np.array([0.0, 7.0]))
    assert cell.models == 1
    churn(cell)
    assert (cell.chosen(), cell.remembered(None)) == (2, 7)


WAYS = {
    "capture": lambda cell: cell.Model(2),
    "capture_table": lambda cell: cell.Model(2),
    "capture_span": lambda cell: np.array([1.0, 2.0, 3.0]),
    "capture_end": lambda cell: np.full(3, 2.0),
    "capture_from_one": lambda cell: np.full(3, 2.0),
    "capture_reversed": lambda cell: [2, 2, 2],
    "make": lambda cell: lambda: (solver := cell.Solver(), solver.set(cell.Model(2)))[0],
    "capture_number": lambda cell: 2,
    "iterate": lambda cell: [1, 2, 3],
    "link": lambda cell: [1, 2, 3],
    "erase": lambda cell: cell.Model(2),
    "index": lambda cell: cell.Model(2),
    "read": lambda cell: np.array(["2" * 30]),
    "text": lambda cell: str(2 * 10**30 + cell.models),
    "ask": lambda cell: (str(n * 10**30) for n in (2, 3)).__next__,
}


@pytest.mark.parametrize("way", WAYS)
def test_however_it_was_stored(cell, way):
    keeper = cell.Keeper()
    getattr(keeper, way)(WAYS[way](cell))
    held = churn(cell)
    assert keeper.get() == 2 and held


def test_a_converted_copy_and_the_array_in_another_object(cell):
    keeper, reader, field = cell.Keeper(), cell.Reader(), cell.Field(np.array([1.0, 5.0, 3.0]))
    keeper.capture_span(np.arange(3))
    reader.on(field)
    field.data = np.zeros(3)
    held = churn(cell)
    assert (keeper.get(), reader.get()) == (1, 5) and held


def test_what_is_not_stored_is_released_at_once(cell):
    solver = cell.Solver()
    solver.set(cell.Model(1)), cell.choose(cell.Model(1))
    for call in cell.peek, lambda x: solver.first(x, cell.Model(2)):
        values = np.ones(3)
        call(values)
        values = weakref.ref(values)
        assert (values(), cell.models) == (None, 2)


def test_links_that_cpp_rearranges(cell):
    head = cell.reversed(cell.Link(1, cell.Link(2, cell.Link(3))))
    gc.collect(), [cell.Link(9) for _ in range(9)]
    assert (head.v, head.next.v, head.next.next.v, head.next.next.next) == (3, 2, 1, None)


def test_many_objects(cell):
    registry = cell.Registry()
    for n in range(20_000):
        registry.add(cell.Model(n))
    assert (registry.sum(), cell.models) == (sum(range(20_000)), 20_000)
    registry.clear()
    gc.collect()
    assert cell.models == 0


def test_a_holder_that_python_does_not_own():
    cell = cpp("#include <any>" + SOURCE)
    pool, shared, address = cell.Pool(), cell.Solver(), cell.leaked()
    pool.add(shared), pool.see(shared)
    shared.set(cell.Model(1))
    address.set(cell.Model(2))
    del shared, address
    churn(cell)
    assert (pool.k(), cell.models) == (1, 2)
    pool.all = []
    gc.collect()
    assert (pool.expired(), cell.models) == (True, 1)


def test_a_cycle_through_a_function_is_collected_unless_cpp_has_a_copy(cell):
    class Window:
        def __init__(self):
            self.button = cell.Button()
            self.button.f = self.method

        def method(self):
            return len(vars(self))

    lone, copied, held = Window(), Window(), Window()
    cell.save(copied.button)
    lone, copied, button = weakref.ref(lone), weakref.ref(copied), held.button
    del held
    gc.collect(), gc.collect()
    assert (lone(), cell.run_saved(), copied().button.click(), button.click()) == (None, 1, 1, 1)


def test_an_object_that_signs_itself_in_and_out_still_dies(cell):
    listener = cell.Listener()
    assert cell.listening() == 1
    del listener
    assert cell.listening() == 0


def test_results_that_share_a_graph_do_not_keep_each_other(cell):
    weight = cell.Value(1)
    result = weakref.ref(weight.plus(cell.Value(2)))
    assert result() is None


def test_a_thread_that_outlives_its_call():
    cell = cpp("""
        #include <atomic>
        #include <thread>
        static std::atomic<double> answer;
        static std::atomic<bool> go;
        void start(std::span<const double> x) {
            std::thread([x] { while (!go) {} answer = x[0]; }).detach();
        }
        double finish() { go = true; while (!answer) {} return answer; }
    """)
    cell.start(np.full(10**6, 4.0))
    gc.collect()
    assert cell.finish() == 4


def test_a_shared_library_that_stores_and_frees():
    write(
        "box.cpp",
        """
        #include "box.h"
        struct Box { const double* data; };
        static const double* last;
        Box* make() { return new Box; }
        void put(Box* box, const double* data) { box->data = data; }
        void note(const double* data) { last = data; }
        double read(Box* box) { return box->data[0] + last[0]; }
        void end(Box* box, Item* item) { delete box; delete item; }""",
    )
    write(
        "box.h",
        """struct Box; struct Item { int v; };
        Box* make(); void put(Box*, const double*), note(const double*), end(Box*, Item*);
        double read(Box*);""",
    )
    command("g++", "-shared", "-fPIC", "box.cpp", "-o", "libkeeping_box.so")
    cell = cpp("", header="box.h", lib="keeping_box", library_dir=".")
    box, item, values = cell.make(), cell.Item(1), np.full(10**6, 1.0)
    cell.put(box, values), cell.note(np.full(10**6, 2.0))
    values = weakref.ref(values)
    gc.collect()
    assert cell.read(box) == 3
    cell.end(box, item)
    for use in lambda: item.v, lambda: cell.read(box):
        with pytest.raises(TypeError, match="deleted"):
            use()
    gc.collect()
    assert values() is None
