"""The magics, in a real kernel."""

import re
import sys
import time

import psutil
import pytest
from helpers import SLOW, WIDGET, Kernel, command, is_reader, unique, write


def test_both_magics_define_names(kernel):
    first = kernel.run(f"%%cppjit\n{unique()}double add(double a, double b) {{ return a + b; }}")
    kernel.run("%%cythonjit\nimport math\ndef root(double x): return math.sqrt(x)")
    assert kernel.value("root(add(a=7, b=2))") == 3
    assert re.fullmatch(r"Defined add · compiled in [\d.]+ m?s", first.summary)
    assert (
        "cached"
        in kernel.run("%%cythonjit\nimport math\ndef root(double x): return math.sqrt(x)").summary
    )


def test_an_edit_gives_the_new_code(kernel):
    for value in 1, 2, 1:
        kernel.run(f"%%cppjit -q\nint version() {{ return {value}; }}")
        assert kernel.value("version()") == value


def test_the_summary_points_things_out(kernel):
    kernel.run("total = 1")
    summary = kernel.run(
        "%%cppjit -n notes\nint total(), hits; int total() { return 2; } int id(int n) { return n; }\n"
        "void sum_of(int, ...) {}"
    ).summary
    assert "replaces the variable total, the builtin id" in summary
    assert "Not bound: sum_of" in summary and "notes.hits" in summary
    assert "exports nothing" in kernel.run("%%cppjit\nnamespace { struct Hidden {}; }").summary
    kernel.run("del id")


def test_a_function_wins_over_its_modules_name(kernel):
    kernel.run("%%cppjit -n blur\nint blur() { return 3; }")
    assert kernel.value("[blur(), __import__('blur').blur()]") == [3, 3]


def test_a_failure_reads_well_and_changes_nothing(kernel):
    kernel.run("%%cppjit\ndouble area(double r) { return 3 * r; }")
    result = kernel.run(
        "\n\n%%cppjit\nint fresh() { return 1; }\ndouble area(double radius) {\n  return radious;\n}",
        fails=True,
    )
    assert result.error.startswith("CompileError: 1 error in this cell\n\nline 6: ")
    assert result.error.endswith(
        "area is still the version from the last successful run. Full output: %jitmagic log"
    )
    assert kernel.value("[area(1), 'fresh' in globals()]") == [3, False]
    assert "radious" in kernel.run("%jitmagic log").out


def test_a_program_that_needs_another_cell_gets_a_hint(kernel):
    kernel.run("%%cppjit -n earlier\nint helper() { return 1; }")
    error = kernel.run("%%cppjit\nint main() { return helper(); }", fails=True).error
    assert 'Add #include "earlier.h"' in error


def test_a_prompt_in_a_comment_stays(kernel):
    kernel.run("%%cppjit\n/*\n>>> prompted()\n... 1\n*/\nint prompted() { return __LINE__; }")
    assert kernel.value("[prompted.__doc__, prompted()]") == [">>> prompted()\n... 1", 6]


def test_variables_expand_on_the_line_alone(kernel):
    kernel.run("n = 5")
    kernel.run(
        '%%cppjit -D N={n} -D M=$n\nstd::string text() { return "{n} $n" + std::to_string(N + M); }'
    )
    assert kernel.value("text()") == "{n} $n10"


def test_help_and_source(kernel):
    assert "examples:" in kernel.run("%%cppjit --help\n ").out
    kernel.run("%%cppjit\n/// Doubles it.\nint twice(int n) { return n + n; }")
    kernel.run("%%cythonjit\nx = 1\ncpdef int thrice(int n):\n    return 3 * n\ny = 2")
    look = "get_ipython().object_inspect_text({!r}, {})"
    brief, full, cython = (
        re.sub(r"\x1b\[[\d;]*m", "", kernel.value(look.format(*which)))
        for which in (("twice", 0), ("twice", 1), ("thrice", 1))
    )
    assert "twice(n: int) -> int" in brief and "Doubles it." in brief and "n + n" in full
    assert "return 3 * n" in cython and "y = 2" not in cython


def test_a_cython_traceback_shows_the_line_as_the_editor_numbers_it(kernel):
    kernel.run("%%cythonjit\ndef divide(int n):\n    cdef int m = n\n    return 1 // m")
    assert re.search(r"-> +4 +return 1 // m", kernel.run("divide(0)", fails=True).error)


def test_settings(kernel):
    kernel.run("%config JitMagics.define = ['SET=4']")
    kernel.run("%%cppjit\nint setting() { return SET; }")
    assert kernel.value("setting()") == 4
    kernel.run("%config JitMagics.define = []\n%config JitMagics.optimize = 'high'")
    assert "JitMagics.optimize" in kernel.run("%%cppjit\nint x;", fails=True).error
    kernel.run("%config JitMagics.optimize = 3\n%config JitMagics.opnemp = True")
    assert "did you mean 'openmp'" in kernel.run("%%cppjit\nint x;", fails=True).error


def test_verbose_and_quiet(kernel):
    source = f"{unique()}int talk() {{ return 1; }}"
    assert "building, because it is new" in kernel.run(f"%%cppjit -v\n{source}").out
    quiet = kernel.run(f"%%cppjit -q\n{source}")
    assert (quiet.out, quiet.displays) == ("", [])


def test_a_slow_build_streams_its_warnings_and_shows_a_widget_that_gives_way(kernel):
    result = kernel.run(f"%%cppjit\n{unique()}#warning early <b>\n{SLOW}")
    warned = next(at for at, message in result.messages if message["msg_type"] == "stream")
    assert result.messages[-1][0] - warned > 0.3
    assert result.err.count("line 3: warning") == 1
    assert WIDGET in result.of("display_data")[0]["data"]
    assert any("steps" in str(update) for update in result.of("comm_msg"))
    assert [sorted(shown) for shown in result.displays] == [["text/html", "text/plain"]]
    assert len(result.of("comm_open")) == len(result.of("comm_close"))
    assert "early" not in kernel.terminal.read_text()


def test_an_interrupt_ends_the_compiler(kernel):
    def compilers():
        children = psutil.Process(kernel.manager.provisioner.pid).children(recursive=True)
        alive = [c for c in children if c.is_running() and c.status() != "zombie"]
        return [c for c in alive if c.nice() == 0 and not is_reader(c)]

    result = kernel.run(
        f"%%cppjit\n{unique()}{SLOW.replace('<8>', '<80>')}",
        fails=True,
        interrupt_when=lambda so_far: so_far.displays,
    )
    assert "KeyboardInterrupt" in result.error and result.summary.startswith("Interrupted")
    time.sleep(0.2)
    assert compilers() == []


def test_users_text_stays_text_in_html(kernel):
    result = kernel.run(
        '%%cppjit -a\nconst char* tag() { return "<script>"; }\nvoid odd(std::initializer_list<int>) {}'
    )
    markup = "".join(shown["text/html"] for shown in result.displays)
    assert "&lt;script&gt;" in markup and "<script>" not in markup and "<int>" not in markup


def test_line_profiler_sees_a_profiled_cell(kernel):
    result = kernel.run(
        "%%cythonjit --profile\ndef measured(n):\n    total = n + 1\n    return total"
    )
    if "cannot profile" not in result.err:
        kernel.run("%load_ext line_profiler\nstats = %lprun -r -f measured measured(1)")
        assert re.search(r"3 +1 .*total = n \+ 1", kernel.run("stats.print_stats()").out)


def test_unloading_and_reloading(tmp_path):
    with Kernel(tmp_path / "work") as kernel:
        kernel.run("%%cppjit\nint kept() { return 1; }")
        hooks = "sum(map(len, get_ipython().events.callbacks.values()))"
        loaded = kernel.value(hooks)
        kernel.run("%unload_ext jitmagic")
        assert "not found" in kernel.run("%%cppjit\nint x;").err
        assert kernel.value(hooks) == loaded - 5
        kernel.run("%load_ext jitmagic\n%reload_ext jitmagic")
        kernel.run("%%cppjit\nint added() { return 2; }")
        assert kernel.value(f"[kept(), added(), {hooks}]") == [1, 2, loaded]


def test_terminal_ipython_gets_plain_text():
    cell = 'void hello() { printf("b"); }'
    write("script.ipy", f"""
        %load_ext jitmagic
        get_ipython().run_cell_magic("cppjit", "", {cell!r})
        print("a", end=""); hello(); print("c")
    """)  # fmt: skip
    assert re.search(
        r"Defined hello · .*\nabc\n", command(sys.executable, "-m", "IPython", "script.ipy").stdout
    )


@pytest.mark.parametrize("magic", ["cppjit", "cythonjit"])
def test_comments_above_the_magic_and_help_alone(kernel, magic):
    assert "--fast-math" in kernel.run(f"%%{magic} --help").out
    body = "int f() { return oops; }" if magic == "cppjit" else "def f(): return oops"
    above = f"# Exercise 1\n\n// in pairs\n%%{magic}\n"
    assert "line 5: " in kernel.run(above + body, fails=True).error
    kernel.run(above + body.replace("oops", "3"))
    assert kernel.value("f()") == 3


def test_help_on_a_struct_shows_nothing_of_ours(kernel):
    kernel.run("%%cppjit\n/// A place.\nstruct Pt { double x = 1, y; };")
    shown = kernel.client.inspect("Pt", reply=True, timeout=30)["content"]["data"]["text/plain"]
    assert "A place." in shown and "x=<default>" in shown and "jitmagic/" not in shown


def test_a_slow_build_outside_a_magic_says_what_it_was(kernel):
    kernel.run("import jitmagic")
    source = unique() + SLOW + "template <class T> T same(T x) { return x; }"
    built = kernel.run(f"module = jitmagic.compile_cpp({source!r})")
    assert re.fullmatch(r"compile_cpp built .*slow.* in [\d.]+ s", built.summary)
    assert re.fullmatch(
        r"Built same\(.*double.*\) after [\d.]+ s", kernel.run("module.same(1.0)").summary
    )
