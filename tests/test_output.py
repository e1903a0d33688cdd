"""What compiled code prints, in a real kernel."""

import pytest


@pytest.fixture(scope="module", autouse=True)
def cells(kernel):
    kernel.run(r"""%%cppjit
        #include <unistd.h>
        void by_printf() { printf("%s", "b"); }
        void by_puts() { puts("b"); }
        void by_cout() { std::cout << 'b'; }
        void mixed() { std::cout << 1; std::cerr << 2; printf("3"); fprintf(stderr, "4"); }
        void slowly() { puts("early"); usleep(700000); }
        void much(int n) { for (int i = 0; i < n; i++) printf("größe %02d\n", i % 100); }
        void around(std::function<void()> f) { printf("a"); f(); printf("c"); }
        void flood() { for (;;) puts("again and again and again and again and again and again"); }
    """)
    kernel.run(r"""%%cppjit
        void threads(int n) {
            #pragma omp parallel for num_threads(4)
            for (int i = 0; i < n; i++) printf("é€\n");
        }
    """)
    kernel.run(r"""%%cythonjit
from libc.stdio cimport printf
from cython.parallel cimport prange
def by_cython():
    printf("b")
def cython_threads():
    cdef int i
    for i in prange(4, nogil=True, num_threads=4):
        printf("b")
""")


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("by_printf", "abc"),
        ("by_puts", "ab\nc"),
        ("by_cout", "abc"),
        ("by_cython", "abc"),
        ("cython_threads", "abbbbc"),
    ],
)
def test_order_with_python(kernel, function, expected):
    assert (
        kernel.run(f"for _ in range(200): print('a', end=''); {function}(); print('c', end='')").out
        == expected * 200
    )
    assert expected not in kernel.terminal.read_text()


def test_order_across_streams_and_callbacks(kernel):
    result = kernel.run("mixed()")
    assert (result.stream("stdout", "stderr"), result.err) == ("1234", "24")
    assert kernel.run("around(lambda: print('b', end=''))").out == "abc"


def test_output_comes_while_the_call_runs(kernel):
    messages = kernel.run("slowly()").messages
    printed = next(at for at, message in messages if message["msg_type"] == "stream")
    assert messages[-1][0] - printed > 0.3


def test_ten_megabytes(kernel):
    assert (
        kernel.run("much(1_000_000)").out == "".join(f"größe {i:02}\n" for i in range(100)) * 10_000
    )


def test_openmp_threads(kernel):
    assert kernel.run("threads(50_000); print('end')").out == "é€\n" * 50_000 + "end\n"


def test_a_flood_is_cut_off_and_can_be_stopped(kernel):
    result = kernel.run(
        "flood()", fails=True, interrupt_when=lambda so_far: "cut off" in so_far.err
    )
    assert len(result.out) == 16 * 2**20 and "KeyboardInterrupt" in result.error
    assert kernel.run("by_printf()").out == "b"


def test_capture(kernel):
    assert kernel.run("%%capture caught\nby_cout(); by_cython()").out == ""
    assert kernel.value("caught.stdout") == "bb"


def test_a_flush_is_shown_however_many_came_before(kernel):
    kernel.run(r"""%%cppjit
        void dots() {
            for (int i = 0; i < 300; i++) std::cout << '.' << std::flush;
            std::cout << '!' << std::flush;
            for (auto start = clock(); clock() < start + CLOCKS_PER_SEC;) for (volatile int i = 0; i < 9999; i = i + 1) {}
        }""")
    messages = kernel.run("dots()").messages
    printed = next(at for at, message in messages if "!" in message["content"].get("text", ""))
    assert messages[-1][0] - printed > 0.5


def test_wide_and_unlocked_output(kernel):
    kernel.run(
        "%%cppjit\nvoid odd() { std::wcout << L'é'; putchar_unlocked('b'); wprintf(L\"€%d\", 1); }"
    )
    assert kernel.run("print('a', end=''); odd(); print('c', end='')").out == "aéb€1c"


def test_a_function_reads_from_the_prompt(kernel):
    kernel.run(r"""%%cppjit
        long add_up() {
            long sum = 0, x;
            std::cout << "First? ";
            if (scanf("%ld", &sum) != 1) return -1;
            while (std::cin >> x) sum += x;
            return sum;
        }""")
    for _ in range(2):
        result = kernel.run("print(add_up())", answers=["1 2", "3 " * 5000, "^D"])
        assert (result.out, result.prompts[0]) == ("15003\n", "First? ") and "^D" in result.prompts[
            1
        ]
    assert kernel.run("print(add_up())").out == "First? -1\n"
