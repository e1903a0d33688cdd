"""What the kernel does for a cell that is still being typed."""

import os
import queue
import time
from pathlib import Path

import psutil
import pytest
from helpers import SLOW, Kernel, unique, write

EARLIER = """%%cppjit -n shapes
struct Body { double mass; std::vector<double> path; private: int secret; };
namespace geo { enum { SIDES = 4 }; int area(int w) { return w * w; } }
// The energy of a spring.
double potential(double x, double k = 1) { return k * x * x; }"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("editing")) as started:
        started.run("python_only = 1")
        started.run(EARLIER)
        yield started


def ask(kernel, method, text):
    """The cursor is at the |."""
    send = getattr(kernel.client, method)
    return send(text.replace("|", ""), text.index("|"), reply=True, timeout=60)["content"]


def send_draft(kernel, text):
    content = {"target_name": "jitmagic", "jitmagic": {"cell": "edited", "text": text}}
    request = kernel.client.session.msg("comm_info_request", content)
    kernel.client.shell_channel.send(request)
    return request["header"]["msg_id"]


def marks_for(kernel, request, timeout=60):
    while True:
        message = kernel.client.get_iopub_msg(timeout=timeout)
        if message["parent_header"].get("msg_id") == request:
            assert message["msg_type"] in ("status", "comm_msg")
            if message["msg_type"] == "comm_msg":
                return message["content"]["data"]["marks"]


def drafted(kernel, text):
    units = text.encode("utf-16-le")
    marks = marks_for(kernel, send_draft(kernel, text))
    return [(m["severity"], units[2 * m["from"] : 2 * m["to"]].decode("utf-16-le")) for m in marks]


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("\ndouble f(Body b) { return b.|", "mass", "secret"),
        ("\ndouble f(Body* b) { /* é */ b->path.pu| }", "push_back", "puts"),
        ("\nstruct Body { int legs; };\nint f(Body b) { return b.|", "legs", "mass"),
        ("\nvoid f(jit::array<double> a) { for (int i = 0; i < a.s|", "shape", "sum"),
        ("\nauto x = std::acc|", "accumulate", "access"),
        (" --op\ndouble f(double python) { return p|", "potential", "python_only"),
        ("\nint f() { return pyth|", None, "python_only"),
        ("\nint f() { return 1 >geo::|", "area", "potential"),
        ("\nint f() { return ge|", "geo", "area"),
        ('\nint f() { puts("pot|', None, "potential"),
        ("\n// the p|", None, "potential"),
        ("\n#include <unordered_m|", "unordered_map>", "vector>"),
        ('\n#include "sha|', 'shapes.h"', "shapes"),
        (" --fa|\nint f();", "--fast-math", "--force"),
        (" -a --|", "--header", "--pgo"),
    ],
)
def test_tab(kernel, text, wanted, unwanted):
    matches = ask(kernel, "complete", f"%%cppjit{text}")["matches"]
    assert (wanted in matches if wanted else not matches) and unwanted not in matches


def test_tab_is_pythons_in_other_cells(kernel):
    for text in "python_o|", "%%cythonjit\npython_o|":
        assert "python_only" in ask(kernel, "complete", text)["matches"]
    assert ask(kernel, "complete", "%%cythonjit --pg|")["matches"] == ["--pgo"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("double f() { return pow(|", "double pow(double x, double y)"),
        ("double f() { return potential(sin(1), |", "double potential(double x, double k = 1)"),
        ("double f() { return poten|tial(1); }", "The energy of a spring."),
        ("/// Twice it.\nint g(int n);\nint f() { return g(|); }", "int g(int n)\n    Twice it."),
        ("void f() { std::vector<int> v(|3); }", "vector(size_type n"),
        ("void f(Body b) { b.path.resize(|", "void resize(size_type new_size)"),
    ],
)
def test_shift_tab(kernel, text, wanted):
    assert wanted in ask(kernel, "inspect", f"%%cppjit\n{text}")["data"]["text/plain"]
    assert not ask(kernel, "inspect", "%%cppjit\nint x = python_only|")["found"]


@pytest.mark.parametrize(
    "cell",
    [
        '\n%%cppjit -n drafted\nint n = puts("ran");\ndouble ahead() { return potential(2); }\n// ',
        "%%cythonjit\nprint('ran')\ndef ahead(): return 4.0\n# ",
    ],
)
def test_a_draft_runs_nothing_and_makes_the_run_a_hit(kernel, cell):
    kernel.run("ahead = None")
    cell += repr(unique())
    assert drafted(kernel, cell) == []
    kernel.run("assert ahead is None")
    result = kernel.run(cell, cell="edited")
    assert "cached" in str(result.displays) and result.out == "ran\n"
    assert drafted(kernel, cell.replace("2", "3").replace("4.0", "9.0")) == []
    kernel.run(cell, cell="edited")
    kernel.run("assert ahead() == 4")


def test_errors_and_warnings_are_marked(kernel):
    assert drafted(kernel, '%%cppjit\n\nauto s = "é😀"; int x = missing;') == [("error", "missing")]
    assert drafted(kernel, "%%cppjit\nint f(int n) { return n / 0; }") == [("warning", "/")]
    assert drafted(kernel, "%%cythonjit\ncdef nothing x") == [("error", "nothing")]
    assert drafted(kernel, "\n%%cppjit --fats\nint x;") == [("error", "%%cppjit --fats")]


def test_a_run_joins_its_draft_and_another_cell_stops_it(kernel):
    def compilers():
        children = psutil.Process(kernel.manager.provisioner.pid).children()
        return [child for child in children if child.nice() < 19 and "python" not in child.name()]

    cell = f"%%cppjit\n{unique()}{SLOW}"
    request = send_draft(kernel, cell)
    while not compilers():
        time.sleep(0.01)
    count = "sum(c.nice() < 19 and 'python' not in c.name() for c in psutil.Process().children())"
    kernel.run(f"import psutil, time; time.sleep(0.5); assert not {count}")
    assert marks_for(kernel, request) == []
    cell = f"%%cppjit\n{unique()}{SLOW}"
    send_draft(kernel, cell)
    assert "cached" in kernel.run(cell, cell="edited").summary


def test_what_would_run_a_program_waits_for_the_user(kernel):
    folder, note = kernel.folder, kernel.folder / "called"
    write(folder / "mine", f'#!/bin/sh\ntouch {note}\nexec g++ "$@"\n')
    os.chmod(folder / "mine", 0o755)
    write(folder / "wrapped.pxd", "# distutils: extra_compile_args = -wrapper ./mine\n")
    touch = f"open('{note}', 'w').close()"
    for cell in (
        "%%cppjit --compiler ./mine\nint f() { return 1; }",
        "%%cppjit -c -wrapper -c ./mine\nint f() { return 1; }",
        f'%%cppjit -D "X={{{touch}}}"\nint f() {{ return 1; }}',
        f"%%cythonjit --pgo\n{touch}",
        "%%cythonjit\n# distutils: extra_compile_args = -wrapper ./mine\nx = 1",
        "%%cythonjit\ncimport wrapped",
    ):
        assert drafted(kernel, cell) == []
        ask(kernel, "complete", f"{cell}|")
        assert not note.exists(), cell
    kernel.run("size = 3")
    kernel.run("%%cppjit -D N={size}\nint f() { return N; }")
    assert drafted(kernel, "%%cppjit -D N={size}\nint f() { return N + oops; }") == [
        ("error", "oops")
    ]


def test_it_can_be_turned_off(kernel):
    kernel.run("%config JitMagics.build_ahead = False")
    cell = f"%%cppjit\n{unique()}int f() {{ return 1; }}"
    with pytest.raises(queue.Empty):
        marks_for(kernel, send_draft(kernel, cell), timeout=1)
    assert "compiled" in kernel.run(cell).summary
    kernel.run("%config JitMagics.build_ahead = True")


def test_drafts_never_push_out_what_was_run(empty_cache):
    from jitmagic.builder.build import Build, Task
    from jitmagic.builder.cache import Cache
    from jitmagic.reporting import Silent

    def is_made(name, is_draft=False):
        cache = Cache()
        cache.limit = 2**20
        task = Task(
            "block", name, {}, lambda space: Path(space.output("a")).write_bytes(bytes(240_000))
        )
        with Build(".", Silent(), cache, is_draft) as build:
            build.get(task)
        return bool(build.made)

    assert all(map(is_made, "abc"))
    assert all(is_made(str(number), is_draft=True) for number in range(8))
    assert is_made("d") and not any(map(is_made, "abcd"))
