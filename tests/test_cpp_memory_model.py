"""Creates, stores, returns, replaces and drops things at random, beside a model in Python.

.ci/run also runs this under AddressSanitizer, which sees any read of freed memory.
"""

import functools
import gc
import weakref
from dataclasses import dataclass, field

import numpy as np
from helpers import cpp
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

SOURCE = """
    int alive = 0;
    struct Item {
        double v; std::string text = std::string(40, 'x');
        Item(double v) : v(v) { alive++; }
        Item(const Item& o) : Item(o.v) {}
        Item& operator=(const Item&) = default;
        ~Item() { alive--; v = -1; }
        double get() const { return v + (text[39] - 'x'); }
    };
    struct Box {
        const Item* item = nullptr; Box* other = nullptr; std::span<const double> data;
        std::function<double()> f; Item own{0}; std::vector<Item> row; std::unique_ptr<Item> child;
        Box() {}
        void point(const Item& i) { item = &i; }
        void capture(const Item& i) { f = [&i] { return i.get(); }; }
        void view(std::span<const double> x) { data = x; }
        void point_through(const Item& i) { if (other) other->item = &i; }
        void swap(Box& o) { std::swap(item, o.item); std::swap(data, o.data); f.swap(o.f); }
        void adopt(Item* i) { child.reset(i); }
        Item& push(double v) { return row.emplace_back(v); }
        void clear() { row.clear(); child.reset(); }
        void each(std::function<void(Item&)> visit) { Item passing(own.v); visit(passing); }
        std::array<double, 3> read() const {
            return {item ? item->get() : 0, data.empty() ? 0 : data[0], f ? f() : 0};
        }
    };
"""
SLOT, VALUE = st.integers(0, 2), st.integers(1, 99).map(float)


@functools.cache
def module():
    return cpp(SOURCE)


@dataclass(eq=False)
class Model:
    item: float = 0
    data: float = 0
    f: float = 0
    own: float = 0
    other: Model | None = None
    references: list = field(default_factory=list)  # into its row or its child


class Memory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cell = module()
        self.boxes = [(self.cell.Box(), Model()) for _ in range(3)]
        self.items = [self.cell.Item(1) for _ in range(3)]
        self.references, self.arrays = [], []  # each with its value, and whether it may be gone

    def refer(self, reference, value, model=None):
        self.references = [*self.references[-5:], [reference, value, False]]
        if model:
            model.references.append(weakref.ref(reference))

    def endanger(self, model):
        endangered = [reference() for reference in model.references]
        for entry in self.references:
            entry[2] |= any(entry[0] is reference for reference in endangered)

    @rule(i=SLOT)
    def replace_box(self, i):
        self.boxes[i] = self.cell.Box(), Model()

    @rule(i=SLOT, value=VALUE)
    def replace_item(self, i, value):
        self.items[i] = self.cell.Item(value)

    @rule(i=SLOT, k=SLOT, way=st.sampled_from(["point", "capture", "point_through"]))
    def store(self, i, k, way):
        (box, model), item = self.boxes[i], self.items[k]
        getattr(box, way)(item)
        if target := model.other if way == "point_through" else model:
            setattr(target, "f" if way == "capture" else "item", item.v)

    @rule(
        i=SLOT, value=VALUE, dtype=st.sampled_from(["f8", "f4"]), size=st.sampled_from([1, 40000])
    )
    def store_array(self, i, value, dtype, size):
        (box, model), array = self.boxes[i], np.full(size, value, dtype)
        box.view(array)
        model.data = value
        self.arrays.append(weakref.ref(array))

    @rule(i=SLOT, value=VALUE)
    def store_callable(self, i, value):
        box, model = self.boxes[i]
        box.f, model.f = (lambda box=box: value), value

    @rule(i=SLOT, k=SLOT)
    def link(self, i, k):
        (box, model), (other, others) = self.boxes[i], self.boxes[k]
        box.other, model.other = other, others

    @rule(i=SLOT)
    def follow(self, i):
        box, model = self.boxes[i]
        if model.other:
            self.boxes[i] = box.other, model.other

    @rule(i=SLOT, k=SLOT)
    def swap(self, i, k):
        (box, a), (other, b) = self.boxes[i], self.boxes[k]
        box.swap(other)
        a.item, a.data, a.f, b.item, b.data, b.f = b.item, b.data, b.f, a.item, a.data, a.f

    @rule(i=SLOT, value=VALUE)
    def assign(self, i, value):
        box, model = self.boxes[i]
        self.refer(box.own, model.own)
        box.own, model.own = self.cell.Item(value), value

    @rule(i=SLOT)
    def take_out(self, i):
        box, model = self.boxes[i]
        box.each(lambda passing: self.refer(passing, model.own))
        if model.item:
            self.refer(box.item, model.item)
        if model.data:
            self.refer(box.data, model.data)

    @rule(i=SLOT, value=VALUE, adopts=st.booleans())
    def hand_over(self, i, value, adopts):
        box, model = self.boxes[i]
        self.endanger(model)
        if adopts:
            box.adopt(self.cell.Item(value))
        self.refer(box.child if adopts else box.push(value), value, model)

    @rule(i=SLOT)
    def clear(self, i):
        box, model = self.boxes[i]
        self.endanger(model)
        box.clear()

    @rule(generation=SLOT)
    def collect(self, generation):
        gc.collect(generation)

    @invariant()
    def values_are_right(self):
        for box, model in self.boxes:
            assert [*box.read(), box.own.get()] == [model.item, model.data, model.f, model.own]
        for reference, value, may_be_gone in self.references:
            try:
                assert (
                    reference[0] if isinstance(reference, np.ndarray) else reference.get()
                ) == value
            except TypeError:
                assert may_be_gone

    def teardown(self):
        self.boxes = self.items = self.references = None
        gc.collect(), gc.collect()
        assert (self.cell.alive, [a for a in self.arrays if a() is not None]) == (0, [])


TestMemory = Memory.TestCase
TestMemory.settings = settings(max_examples=40, stateful_step_count=40)
