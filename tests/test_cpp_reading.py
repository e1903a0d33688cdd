"""What a cell means comes from Clang's reading of it, and never from how it is spelled."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import IS_GCC, ROOT, cpp, python, skipped, write


def copy(value):
    return pickle.loads(pickle.dumps(value))


def test_names_resolve_as_in_cpp():
    cell = cpp("""
        template <class T> struct Base { T who() { return 1; } T only() { return 3; } };
        template <class T> struct Kid : Base<T> { T who() { return 2; } };
        struct Box { int n = 1; };
        using Crate = Box;
        namespace ns { struct Box { int n = 2; }; using Crate = Box; }
        namespace a {
            struct Buf { int* p = new int(7); ~Buf() { delete p; } };
            int get(Buf b) { return *b.p; }
        }
        namespace b { struct Buf { int x; }; int get(Buf b) { return b.x; } }
    """)
    assert (cell.Kid[int]().who(), cell.Kid[int]().only()) == (2, 3)
    assert (cell.Crate().n, cell.ns.Crate().n, cell.b.get(cell.b.Buf(4))) == (1, 2, 4)
    with pytest.raises(AttributeError, match="no copy constructor"):
        cell.a.get(cell.a.Buf())


def test_defaults_are_the_cells_own():
    cell = cpp("""
        struct Node { int v; };
        const Node NIL = {0};
        bool is_nil(const Node* n = &NIL) { return n == &NIL; }
        #define STEP 1
        int step(int by = STEP) { return by; }
        #undef STEP
        #define STEP 2
        int skipping(int a = STEP, int b = 5) { return 10 * a + b; }
        #undef STEP
        #define STEP 3
    """)
    assert (cell.is_nil(), cell.is_nil(cell.NIL), cell.is_nil(cell.Node(0))) == (True, True, False)
    assert (cell.step(), cell.skipping(), cell.skipping(b=7)) == (1, 25, 27)


def test_macros_declare_and_every_field_is_pickled():
    cell = cpp("""
        #define FIELD(t, n) t n = 0;
        #define MAKE(name, k) int name(int x) { return k * x; }
        struct M { int a = 0; FIELD(int, b) };
        MAKE(triple, 3)
        enum E { first,
        #if 1
            second,
        #else
            never,
        #endif
        };
        struct Rec { int id; char name[8]; };
        struct Mat { std::array<double, 2*3> m; };
    """)
    assert (copy(cell.M(1, 2)).b, cell.triple(2)) == (2, 6)
    assert [member.name for member in cell.E] == ["first", "second"]
    assert copy(cell.Rec(7, "Ada")).name == "Ada"
    assert copy(cell.Mat(range(6))).m == list(range(6))


def test_a_name_that_a_library_has_too():
    cell = cpp("""
        #include <cstring>
        #define NAME(x) #x
        int index = 4;
        double y0 = 1.5, gamma = 2;
        std::string spelled() { return NAME(index); }
        double both() { return index + y0 * gamma; }
    """)
    assert (cell.spelled(), cell.both(), cell.index) == ("index", 7, 4)


def test_types_come_from_the_declarations():
    write("lib/counts.h", "#include <map>\ninline std::map<int, int> counts() { return {{1, 2}}; }")
    cell = cpp(
        """
        #include <counts.h>
        auto f() { return counts(); }
        #ifdef __CUDACC__
        __global__ void kernel() {}
        #endif
        """,
        include="lib",
    )
    assert cell.f() == {1: 2}


@pytest.fixture(scope="module")
def kinds():
    return cpp("""
        #include <valarray>
        float table[3] = {1, 2, 3};
        float* numbers() { return table; }
        void* cookie() { return table + 1; }
        float behind(void* p) { return *static_cast<float*>(p); }
        double corner(double** rows) { return rows[1][1]; }
        struct P { int v; };
        void renew(std::shared_ptr<P>& p) { p = std::make_shared<P>(P{p ? p->v + 1 : 0}); }
        std::valarray<double> doubled(std::valarray<double> v) { return v * 2.0; }
        std::multimap<int, int> pairs(std::multiset<int> keys) {
            std::multimap<int, int> found;
            for (int key : keys) found.emplace(key, found.size());
            return found;
        }
        struct Word { union { unsigned whole; unsigned char low; }; int get() & { return 1; } int peek() const& { return 2; } };
        class Hidden : P { public: Hidden(int v) : P{v} {} int get() { return v; } using P::v; };
    """)


def test_pointers(kinds):
    assert (kinds.numbers()[:3], kinds.behind(kinds.cookie())) == ([1, 2, 3], 2)
    assert kinds.corner(np.arange(4.0).reshape(2, 2)) == 3
    held = [None]
    kinds.renew(held)
    kinds.renew(held)
    assert held[0].v == 1


def test_rarer_containers_and_members(kinds):
    assert skipped(kinds) == {}
    assert kinds.doubled([1, 2]) == [2, 4]
    assert kinds.pairs([2, 1, 2]) == [(1, 0), (2, 1), (2, 2)]
    word = kinds.Word()
    word.whole = 0x0102
    assert (word.low, word.get(), word.peek()) == (2, 1, 2)
    assert (kinds.Hidden(5).get(), kinds.Hidden(5).v) == (5, 5)
    assert not issubclass(kinds.Hidden, kinds.P)


def test_what_is_not_bound_says_why_when_called(kernel):
    kernel.run("""%%cppjit
        int variadic(int n, ...) { return n; }
        int declared_only(int);
        struct S { int log(const char*, ...) { return 0; } };
    """)
    for call, why in (
        ("variadic", "variable number of arguments"),
        ("declared_only", "not defined"),
        ("S().log", "variable number of arguments"),
    ):
        assert why in kernel.run(f"{call}(1)", fails=True).error


@pytest.mark.parametrize(
    "spelling", ["jit::array<const long>", "std::mt19937_64", "std::map<std::string, int>"]
)
def test_messages_spell_types_as_people_do(spelling):
    with pytest.raises(TypeError, match=spelling.removeprefix("std::")) as raised:
        cpp(f"void f({spelling} x) {{}}").f(None)
    assert "mersenne" not in str(raised.value)


def test_templates_deduce_as_in_cpp():
    cell = cpp("""
        template <class X, class R = X> R twice(X x) { return x + x; }
        template <class T> using Column = std::vector<T>;
        template <class T> T last(const Column<T>& c) { return c.back(); }
        struct Scale {
            double k;
            template <class T> auto apply(T x) const { return T(k * x); }
            template <int N> static int times(int x) { return N * x; }
        };
        template <class T> struct Pair { T a, b; template <class U> U sum_as() const { return U(a + b); } };
        template <class T> T make() { return {}; }
    """)
    assert (cell.twice(2), cell.twice("ab"), cell.last([1.5, 2.5])) == (4, "abab", 2.5)
    assert (cell.Scale(1.5).apply(3), cell.Scale(1.5).apply(3.0)) == (4, 4.5)
    assert (cell.Scale.times[3](2), cell.Pair[float](1.25, 1.5).sum_as[int]()) == (6, 2)
    with pytest.raises(TypeError, match="(?s)make.*infer template argument 'T'"):
        cell.make()


@pytest.mark.skipif(not IS_GCC, reason="only GCC accepts these")
def test_the_compiler_has_the_last_word():
    cell = cpp("""
        constexpr double ROOT = std::sqrt(16.0);
        int filled(int n) { int a[n] = {7}; return a[0]; }
        int narrowed(long n) { int a[] = {n}; return a[0]; }
        double root() { return ROOT; }
        #ifdef __clang__
        int judge() { return 1; }
        #else
        int judge() { return 2; }
        #endif
    """)
    assert (cell.filled(3), cell.narrowed(5), cell.root(), cell.judge()) == (7, 5, 4, 2)


@pytest.mark.skipif(not IS_GCC, reason="only GCC takes these for constants")
def test_constants_that_only_the_compiler_can_work_out():
    write("sizes.h", "constexpr int FROM_HEADER = std::sqrt(4.0);")
    cell = cpp("""
        #include "sizes.h"
        constexpr int M = int(std::pow(2, 3)), K = M + 1;
        const int L = std::sqrt(
            25.0);
        const double NO_CONSTANT = std::rand();
        enum E { A = M, B };
        struct S { static constexpr int W = std::pow(2, 2); double w[W]; std::array<int, L> l; };
        std::array<int, K + FROM_HEADER> f() { return {}; }
        enum { DIRECT = int(std::pow(2, 4)) };
    """)
    assert (cell.A, cell.B, len(cell.S().w), len(cell.S().l), len(cell.f())) == (8, 9, 4, 5, 11)
    assert list(skipped(cell)) == ["DIRECT"]


def test_the_cell_is_read_with_the_compilers_macros():
    cell = cpp("#if defined(__OPTIMIZE__) && __cplusplus >= 202002L\nint f() { return 1; }\n#endif")
    assert cell.f() == 1
    cell = cpp(
        "#if __has_builtin(__builtin_shuffle)\nenum { GCC = 1 };\n#else\nenum { GCC };\n#endif"
    )
    assert cell.GCC == IS_GCC


def test_the_cell_is_read_with_the_compilers_headers():
    cell = cpp("""
        #if __has_include(<__config>)
        enum { READ = 1 }; int compiled() { return 1; }
        #else
        enum { READ = 2 }; int compiled() { return 2; }
        #endif
    """)
    assert cell.compiled() == cell.READ


def test_an_instance_reaches_state_through_an_operator():
    cell = cpp("""
        struct Counted { static inline int count; };
        Counted operator+(Counted, Counted) { Counted::count++; return {}; }
        template <class T> T twice(T x) { return x + x; }
        template <class T> struct Two { T sum; template <class U> Two(U a, U b) : sum(a + b) {} };
    """)
    assert (cell.twice(2), cell.Two[float](1, 2).sum) == (4, 3)
    cell.twice(cell.Counted())
    assert cell.Counted.count == 1


def test_enumerators_keep_their_sign():
    cell = cpp("""
        enum class Small : uint8_t { m = 200 };
        enum class Large : uint64_t { m = ~0ull };
        enum class Signed : int8_t { m = -3 };
        Small small() { return Small::m; }
    """)
    assert (cell.Small.m.value, cell.Large.m.value, cell.Signed.m.value) == (200, 2**64 - 1, -3)
    assert cell.small() is cell.Small.m


def test_a_function_hides_a_class_of_its_name():
    cell = cpp("struct st { int v; };\nstruct st st(int v) { return {v + 1}; }")
    assert (cell.st(1).v, copy(cell.st(1)).v) == (2, 2)


def test_a_class_with_its_own_iterator():
    body = """{
        struct It { int i; int operator*() const { return i; } void operator++() { i++; } bool operator!=(It o) const { return i != o.i; } };
        It begin() { return {0}; } It end() { return {3}; }
    };"""
    cell = cpp(f"struct Plain {body}\ntemplate <class T> struct Generic {body}")
    assert list(cell.Plain()) == list(cell.Generic[int]()) == [0, 1, 2]


def test_a_forwarding_reference_writes_to_a_list():
    cell = cpp("template <class C> long grow(C&& c) { c.push_back(7); return c.size(); }")
    items = [1]
    assert (cell.grow(items), items, cell.grow(range(3))) == (2, [1, 7], 4)


def test_every_file_of_the_package_has_a_part_in_the_version():
    shutil.copytree(ROOT / "jitmagic", "jitmagic", ignore=shutil.ignore_patterns("__pycache__"))
    code = "import jitmagic; print(jitmagic.compile_cpp('int f() { return 1; }', quiet=True).__jit_load__.compiled)"
    python(code)
    assert python(code).stdout == "False\n"
    deep = Path("jitmagic/cpp/reader/members.py")
    write(deep, deep.read_text() + "\n# an edit\n")
    assert python(code).stdout == "True\n"
