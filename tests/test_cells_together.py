"""Cells that build on each other, in a real kernel."""

import random
import uuid

import pytest
from helpers import Kernel, cli, command, cpp, notebook, python, write


class Book:
    """A notebook in a kernel that has forgotten all earlier C++ cells."""

    def __init__(self, kernel):
        self.kernel, self.value, self.salt = kernel, kernel.value, uuid.uuid4().hex
        kernel.run("__import__('jitmagic.session').session.current.definitions.__init__()")

    def cell(self, name, source, line="", **keywords):
        cell = name and name + self.salt
        return self.kernel.run(f"%%cppjit {line}\n{source}", cell=cell, **keywords)

    def cells(self, *sources):
        return [self.cell(f"c{n}", source) for n, source in enumerate(sources)][-1]

    def said(self, code):
        return [shown["text/plain"] for shown in self.kernel.run(code).displays]

    def error(self, code):
        return self.kernel.run(code, fails=True).error


@pytest.fixture
def book(kernel):
    return Book(kernel)


def test_a_cell_uses_earlier_ones_and_follows_their_edits(book):
    book.cell("a", "double potential(double x) { return x * x; }\nint other() { return 1; }")
    ran = book.cell(
        "b",
        "int calls = 0;\ndouble sample() { static int n; return potential(++calls) + ++n * 100; }\nint alone() { return calls; }",
    )
    assert "uses potential" in ran.summary and "other" not in ran.summary
    assert book.value("[kept := sample, sample(), sample()][1:]") == [101, 204]
    book.cell("a", "\n\ndouble potential(double x) { return x * x; }\nint other() { return 2; }")
    assert book.said("assert sample() == 309") == []
    book.cell("a", "double potential(float x, double k = 10) { return k * x; }")
    assert book.said("assert alone() == 3") == []
    assert book.said("assert kept() == 440")[-1].endswith("since potential changed")
    assert book.said("assert sample() == 550 and alone() == 5") == []


def test_edits_are_followed_after_a_signature_or_a_header_changed(book):
    book.cells("int h(float) { return 1; }", "int f() { return h(1); }")
    for value in 2, 3:
        book.cell("c0", f"int h(double) {{ return {value}; }}")
        assert book.value("f()") == value
    for value in 4, 5:
        write(book.kernel.folder / "k.h", f"inline int k() {{ return {value}; }}")
        book.cell("c0", '#include "k.h"\nint h(double) { return k(); }')
        assert book.said(f"assert f() == {value}")


def test_a_constant_is_worked_out_again_only_if_its_sources_changed(book):
    book.cells(
        "const int N = 3;",
        "const std::vector<int> xs(N);\nconst int SEED = rand();\nint f() { return xs.size() * N; }\nint seed() { return SEED + 0 * N; }",
        "const int* at() { return xs.data() + 0 * N; }\nbool g() { return xs.size() == N; }",
    )
    seed = book.value("seed()")
    book.cell("c0", "const int N = 6;")
    assert book.value("[g(), f(), seed()]") == [True, 36, seed]


@pytest.mark.extra
def test_a_global_of_a_librarys_class(book):
    book.cells(
        "#include <Eigen/Dense>\nEigen::Vector3d v(0, 0, 1);\nvoid up() { v *= 2; }",
        "double f() { return v.z(); }",
    )
    assert book.value("[up(), f()]") == [None, 2]


def test_what_is_not_used_changes_no_key(book):
    source = f"// {book.salt}\nint f(int x) {{ int size = 2; return x * size + helper(); }}"
    book.cells("int helper() { return 1; }", source)
    for unrelated in (
        "int x = 7, size = 9;",
        "#define size 3",
        "using namespace std;",
        "int helper(int) { return 0; }",
    ):
        book.cell(unrelated, unrelated)
        assert "cached" in book.cell("c1", source).summary
    assert book.value("f(2)") == 5


USES = {
    "a class with operators and members": (
        "struct V { double x; double twice() const; static int made; };\nint V::made = 4;\ndouble V::twice() const { return 2 * x; }",
        "V operator+(V a, V b) { return {a.x + b.x}; }\nbool operator<(const V& a, const V& b) { return a.x < b.x; }",
        "int f() { return std::max(V{1} + V{2}, V{1}).twice() + V::made; }", 10),
    "a specialisation": (
        "struct K { int v; bool operator==(const K&) const = default; };\ntemplate <> struct std::hash<K> { size_t operator()(K k) const { return k.v; } };",
        "int f() { return std::unordered_set<K>{{1}, {1}, {2}}.size(); }", 2),
    "a function that a template finds": (
        "template <class T> int measure(T x) { return weight(x); }",
        "struct W {};\nint weight(W) { return 5; }", "int f() { return measure(W()); }", 5),
    "overloads from two cells": ("int g(int) { return 1; }", "int g(double) { return 20; }", "int f() { return g(1) + g(1.0); }", 21),
    "an overload that came later": ("int g(double) { return 1; }\nint h() { return g(1); }", "int g(int) { return 20; }", "int f() { return h() + g(1); }", 21),
    "macros": ("#define N 3\n#define TWICE(x) (2 * (x) * N)\n#define FAST", "#ifdef FAST\nint f() { return TWICE(1); }\n#endif", 6),
    "a cell's own macro": ("#define N 3\nint g() { return N; }", "#define N 40\nint f() { return g() + N; }", 43),
    "an inactive macro": ("#if 0\n#define N 1\n#else\n#define N 2\n#endif\n#if 0\n#define N 3\n#endif\nint g() { return N; }", "int f() { return g(); }", 2),
    "settings": ("#include <unistd.h>\n#include <numbers>\nusing namespace std;", "int f() { return vector<int>(3).size() + (getpid() > 0); }", 4),
    "a library's name": ("double y0 = 4;\ndouble gamma(double x) { return x; }", "int f() { return y0 + gamma(3); }", 7),
    "a name that more headers have": ("int index = 2;\nint count = 1;", "#include <iostream>\n#include <cstring>\nusing namespace std;\nint f() { return index + count; }", 3),
    "private names": ("static int n = 1;\nnamespace { int m = 2; struct P { int v = 4; }; }\nint up() { return ++n + ++m; }", "int f() { up(); return n + m + P().v; }", 9),
    "private namesakes": ("static int h() { static int n; return ++n; }\nint g() { return h(); }", "static int h() { return 10; }\nint f() { return g() + h() + g(); }", 13),
    "recursion": ("int odd(int n, int k = 0);\nint even(int n) { return n ? odd(n - 1) : 1; }\nint odd(int n, int k) { return n ? even(n - 1) : k; }", "int f() { return even(4) + odd(3); }", 2),
    "classes that point to each other": ("struct B;\nstruct A { B* b; };\nstruct B { A a; int v; };", "int f() { B b{{&b}, 3}; return b.a.b->v; }", 3),
    "enums and aliases": ("enum { LOW = 1, HIGH };\nenum class C { red = 4 };\nusing real = double;\ntypedef struct { int v; } T;", "int f() { return HIGH + real(C::red) + T{1}.v; }", 7),
    "namespaces": ("namespace lib { int a() { return 1; } }\nextern \"C\" { int c() { return 4; } }", "namespace lib { int b() { return a() + 1; } }\nusing namespace lib;", "int f() { return lib::a() + b() + c(); }", 7),
    "packing": ("#pragma pack(push, 1)\nstruct S { char c; int v; };\n#pragma pack(pop)", "struct U { char c; int v; };\nint f() { return sizeof(S) + sizeof(U); }", 13),
    "attributes and concepts": ("template <class T> concept Whole = std::is_integral_v<T>;\n[[nodiscard]] constexpr int two() { return 2; }", "template <Whole T> T g(T x) { alignas(two() * 4) T y = x; return y; }\nint f() { return g(6); }", 6),
    "a pragma's word": ("const int THREADS = 2;", "int f() { int n = 0;\n#pragma omp parallel num_threads(THREADS) reduction(+ : n)\nn++;\nreturn n; }", 2),
    "a defaulted destructor": ("struct A { virtual ~A() = default; virtual int g() const = 0; };", "struct B : A { int g() const override { return 3; } };\nint f() { return B().g(); }", 3),
    "a lambda with a capture": ("auto g = [k = 2](int x) mutable { return k++ * x; };", "int f() { return g(0), g(2); }", 6),
    "a specialisation alone": ("template <class T> struct Tr { static const int v = 0; };\ntemplate <class T> int g(T) { return 0; }", "template <> struct Tr<double> { static const int v = 7; };", "template <> int g<int>(int) { return 10; }", "int f() { return Tr<double>::v + g(1); }", 17),
    "threadprivate": ("int tp = 1;\n#pragma omp threadprivate(tp)\nint up() { return ++tp; }", "int f() { return up(), tp; }", 2),
    "NDEBUG": ("#define NDEBUG\n#include <cassert>\nint g() { assert(false); return 1; }", "int f() { return g(); }", 1),
    "members that come later": ("struct K { K(); virtual int g(); int v; };", "K::K() : v(4) {}\nint K::g() { return v; }", "int f() { return K().g(); }", 4),
    "a name defined again": ("int h() { return 1; }\nint g() { return h() + 10; }", "int f() { return g(); }\nint h() { return 2; }", 12),
    "a class defined again": ("struct P { int v = 1; };\nint g(P p) { return p.v; }", "struct P { double w = 0; int v = 5; };\nint f() { return g(P()); }", 5),
    "a variable in place of a function": ("int h() { return 1; }", "double h = 3;\nint f() { return h; }", 3),
    "one of two variables defined again": ("int a = 1, b = 2;\nint g() { return a + b; }", "int a = 10;", "int f() { return g() + a + b; }", 24),
}  # fmt: skip


@pytest.mark.parametrize("case", USES)
def test_cells_read_as_one_file(book, case):
    *sources, expected = USES[case]
    book.cells(*sources)
    assert book.value("f()") == expected


def test_a_cell_does_not_see_its_own_earlier_runs(book):
    for name, line in ("a", ""), (None, "-n own"):
        book.cell(name, f"int gone{len(line)}() {{ return 1; }}", line)
        error = book.cell(name, f"int f() {{ return gone{len(line)}(); }}", line, fails=True).error
        assert "gone" in error and "#include" not in error


def test_a_later_definition_reaches_the_cell_that_it_replaces(book):
    book.cells(
        "struct P { int v; };\nint n = 0;\nint h(P p) { return p.v; }\nint g() { return h({++n}); }"
    )
    assert book.value("g()") == 1
    book.cell(None, "int h(P p) { return 100 * p.v + n; }")
    assert book.value("[g(), h(P(1)), g()]") == [202, 102, 303]


def test_each_variable_exists_once(book):
    write(
        book.kernel.folder / "state.h",
        f"// {book.salt}\n#pragma once\ninline std::mt19937 rng(42);\nint plain = 0;\nstd::vector<int> log_{{1}};\n",
    )
    book.cells(
        '#include "state.h"\nconst int SEED = rand();\nthread_local int mine = 0;\nint step = 0;\nstruct Loud { Loud() { puts("made"); } } loud;\n'
        "template <class T> int tally() { static int n; return ++n; }\ninline int& lazy() { static std::vector<int> v{7}; return v[0]; }\n"
        "unsigned draw() { return rng(); }\nstd::vector<long> a() { log_.push_back(0); return {SEED, ++mine, ++step, ++plain, long(log_.size())}; }\n"
        "template <class T> T bump(T x) { return x + ++step + ++plain; }"
    )
    user = '#include "state.h"\nunsigned draw2() { return rng(); }\nstd::vector<long> b() { (void)loud; log_.push_back(0); return {SEED, ++mine, ++step, ++plain, long(log_.size()), tally<int>(), ++lazy()}; }'
    assert book.cell("b", user).out == ""
    seed = book.value("SEED")
    assert book.value("[a(), b(), bump(0), tally['int']()]") == [
        [seed, 1, 1, 1, 2],
        [seed, 2, 2, 2, 3, 1, 8],
        6,
        2,
    ]
    assert book.value("[draw(), draw2(), draw()]") == [1608637542, 3421126067, 4083286876]
    book.cell("b", user + "\n// edited")
    book.kernel.run("__import__('gc').collect()")
    assert book.value("b()") == [seed, 3, 4, 4, 4, 3, 9]


def test_running_a_cell_again_starts_its_variables_over_for_all(book):
    book.cells("int n = 0;\nint up() { return ++n; }", "int twice() { return n += 2; }")
    assert book.value("[up(), twice()]") == [1, 3]
    assert "cached" in book.cell("c0", "int n = 0;\nint up() { return ++n; }").summary
    assert book.said("assert [twice(), up()] == [2, 3]") == []


def test_a_shared_variable_keeps_what_it_points_to(book):
    book.cells(
        "const double* kept;\ndouble first() { return *kept; }",
        "void keep(const double* p) { kept = p; }",
    )
    book.kernel.run("import gc, numpy as np\nkeep(np.full(99, 7.0)); gc.collect(); np.zeros(99)")
    assert book.value("first()") == 7


def test_what_cannot_follow_names_the_cell_to_run(book):
    book.cells(
        "const int N = 2;\nint h() { return 1; }",
        "int table[N];\nint f() { return table[0] + h(); }",
    )
    book.cell("c0", "const int N = 3;\nint h() { return 1; }")
    error = book.error("f()")
    assert "Run the cell of f again" in error and "table" in error
    book.cell("c0", "const int N = 2;\nint h(int) { return 1; }")
    assert "line 3" in book.error("f()")
    book.cell("c0", "const int N = 2;\nint h() { return 5; }")
    assert book.value("f()") == 5


def test_objects_outlive_a_run_of_their_cell(book):
    source = "enum class E { a };\nstruct P { int v; int get() const { return v * %d; } };\nint take(P p, E) { return p.get(); }"
    book.cells(source % 1, "P doubled(P p) { return {2 * p.get()}; }")
    book.kernel.run("old, e = P(3), E.a")
    book.cell("c0", source % 10)
    assert book.value(
        "[take(old, e), old.get(), doubled(old).v, type(doubled(old)) is P, isinstance(old, P)]"
    ) == [30, 3, 60, True, True]
    book.cell("c0", (source % 1).replace("int v;", "int v, w;"))
    assert "other fields" in book.error("take(old, e)")


def test_methods_virtuals_and_templates_follow(book):
    book.cells(
        "int k() { return 1; }\nstruct Base { virtual int get() = 0; virtual ~Base() {} };",
        "enum Mode { on };\nstruct Kid : Base { int get() override { return k(); } Mode mode() { return k(), on; } };\ntemplate <class T> T plus(T x) { return x + k(); }",
        "int ask(Base& b) { return b.get(); }",
    )
    assert book.value("[ask(kid := Kid()), plus(1), (held := plus[float])(1)]") == [1, 2, 2]
    book.cell(None, "int k() { return 5; }")
    assert book.value(
        "[ask(kid), ask(Kid()), plus(1), held(1), plus[int](2), kid.mode() is on]"
    ) == [5, 5, 6, 6, 7, True]


def test_a_namespace_is_reopened(book):
    book.cells(
        "namespace lib { int n = 1; int a() { return n; } }",
        "namespace lib { int b() { return 2; } }",
    )
    assert book.value("[setattr(lib, 'n', 4), lib.a(), lib.b()]") == [None, 4, 2]


def test_errors_name_the_line_in_the_other_cell(book):
    book.cells(
        "\nint at(int i) {\n  int a[2] = {};\n  return a[i] + *(volatile int*)8;\n}",
        "int f(int i) { return at(i); }",
    )
    for call in "f(2)", "f(0)":
        assert "at at, line 5: return a[i] +" in book.error(call)


def test_an_include_shares_and_follows(book):
    book.cell("a", "int n = 0;\nint V(int x) { return x * x; }", "-n physics")
    book.cell("b", "int twice(int x) { return 2 * V(x); }")
    book.cell("c", '#include "physics.h"\nint E(int x) { return twice(x) + ++n; }', "-n energy")
    book.kernel.run(
        "import jitmagic\nm = jitmagic.compile_cpp('#include \"energy.h\"\\nint f() { return E(1); }')"
    )
    assert book.value("[E(1), m.f(), physics.n]") == [3, 4, 2]
    book.cell("a", "int n = 0;\nint V(int x) { return 100 * x * x; }", "-n physics")
    assert book.kernel.run("print(m.f(), E(1))").out == "201 202\n"
    assert (
        book.cell(
            "d", '#include <cstdio>\n#include "energy.h"\nint main() { printf("%d", E(1)); }'
        ).out
        == "201"
    )
    assert "twice" in book.cell("d", "int main() { return twice(1); }", fails=True).error


def test_a_pickle_runs_the_version_that_was_pickled(book):
    book.cells(
        "struct P { int v; };\nint n = 0;\nint k() { return 1; }\nint up() { return ++n; }",
        "P f() { return {k() + 10 * n}; }",
    )
    book.kernel.run("import pickle; first = pickle.dumps((f, up, P))")
    book.cell(None, "int k() { return 2; }")
    book.kernel.run("open('both', 'wb').write(pickle.dumps([first, pickle.dumps((f, up, P))]))")
    assert book.value("[pickle.loads(first)[0]().v % 10, f().v]") == [1, 2]
    done = python(f"""
        import pickle
        for data in pickle.load(open({str(book.kernel.folder / "both")!r}, "rb")):
            f, up, P = pickle.loads(data)
            print(up(), f().v, type(f()) is P)""")  # fmt: skip
    assert done.stdout == "1 11 True\n2 22 True\n"


def test_warm_and_export_carry_the_cells(tmp_path):
    sources = [
        f"%%cppjit\n// {uuid.uuid4()}\nstruct P {{ int v; }};\ndouble y0 = 2;\nint unused();",
        "%%cppjit -n tools\nP f() { return {int(y0++)}; }",
    ]
    notebook("a.ipynb", *sources)
    cli("warm", "a.ipynb")
    with Kernel(tmp_path / "work") as kernel:
        assert all("cached" in kernel.run(source).summary for source in sources)
    cli("export", "tools", "--from", "a.ipynb")
    exported = (tmp_path / "work/tools/src/tools.cpp").read_text()
    assert "unused" not in exported
    flat = cpp(exported.replace("_jit_own", ""))
    assert [flat.f().v, flat.f().v] == [2, 3]


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_agree_with_one_file(book, seed):
    """Cell n defines function n, which may call those below it and count its calls."""
    chance, newest, steps, answers = random.Random(seed), {}, [], []

    def definition(n):
        terms = [f"f{m}(x + {chance.randrange(3)})" for m in chance.sample(range(n), min(n, 2))]
        return f"long f{n}(long x) {{ long s = {chance.randrange(99)} * x * ++ticks; {''.join(f's += {t}; ' for t in terms)}return s; }}"

    book.cell("ticks", "long ticks = 0;")
    for turn in range(16):
        n = turn if turn < 5 else chance.randrange(5)
        newest[n] = newest[n] if turn > 4 and chance.random() < 0.2 else definition(n)
        book.cell(chance.choice([f"c{n}", None]), newest[n])
        called = chance.choice(list(newest))
        answers.append(book.value(f"f{called}(1)"))
        steps.append(
            f"namespace v{turn} {{ {' '.join(newest.values())} long answer = f{called}(1); }}"
        )
    shown = "".join(f'printf("%ld ", v{turn}::answer);' for turn in range(16))
    write(
        "all.cpp",
        f"#include <cstdio>\nlong ticks = 0;\n{' '.join(steps)}\nint main() {{ {shown} }}",
    )
    command("g++", "all.cpp")
    assert answers == list(map(int, command("./a.out").stdout.split()))
