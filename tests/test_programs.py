"""Cells with a main(), in a real kernel."""

import re

import psutil
import pytest
from helpers import unique

ECHO = r"""
#include <iostream>
#include <string>
int main(int argc, char** argv) {
    for (int i = 1; i < argc; i++) std::cout << argv[i] << "|";
    std::cout << "Name? ";
    std::string name;
    std::cout << (std::getline(std::cin, name) ? name : "nobody") << "\n";
}"""


def test_arguments_and_input(kernel):
    result = kernel.run(f"%%cppjit --args \"1 'a b' ;ls\" --stdin Ada{ECHO}")
    assert result.out == "1|a b|;ls|Name? Ada\n"
    assert result.summary.startswith("Program") and "--bind" not in result.summary


def test_input_of_several_lines(kernel):
    assert kernel.run(rf'%%cppjit --stdin "Ada\nGrace"{ECHO}').out == "Name? Ada\n"


def test_reading_asks_the_notebook_or_ends(kernel):
    result = kernel.run(f"%%cppjit{ECHO}", answers=["Grace"])
    assert (result.prompts, result.out) == (["Name? "], "Grace\n")
    result = kernel.run(f"%%cppjit{ECHO}")
    assert result.out == "Name? nobody\n" and "cached" in result.summary


def test_an_answer_on_its_way_is_not_asked_for_again(kernel):
    source = '#include <cstdio>\nint main() { int n, s = 0; for (int i = 0; i < 30; i++) s += scanf("%d", &n) * n; printf("%d", s); }'
    result = kernel.run(f"%%cppjit\n{source}", answers=["1"] * 40)
    assert (len(result.prompts), result.out) == (30, "30")


def test_no_headers_are_added(kernel):
    assert "line 2" in kernel.run("%%cppjit\nint main() { std::vector<int> v; }", fails=True).error


def test_bind(kernel):
    source = "\nint seven() { return 7; }\nint main() { return seven() - 7; }"
    assert "--bind" in kernel.run(f"%%cppjit --std c++11{source}").summary
    kernel.run(f"%%cppjit --bind{source}")
    assert kernel.value("[seven(), 'main' in globals()]") == [7, False]


def test_the_preprocessor_decides_whether_there_is_a_main(kernel):
    source = "\nint eight() { return 8; }\n#ifdef DEMO\nint main() {}\n#endif"
    assert kernel.run(f"%%cppjit{source}").summary.startswith("Defined eight")
    assert kernel.run(f"%%cppjit -D DEMO{source}").summary.startswith("Program")


def test_a_status_or_a_signal_raises(kernel):
    assert kernel.run("%%cppjit\nint main() { return 3; }", fails=True).error == (
        "ProgramError: the program exited with status 3"
    )


@pytest.mark.parametrize("flag", ["", "--debug"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("int* volatile p = nullptr; return *p;", "null pointer"),
        ("return 7 / (n - 1);", "division by zero"),
        ("volatile int keep[9] = {n}; return helper(n + 1) + keep[0];", "endless recursion"),
    ],
)
def test_a_crash_names_its_line(kernel, flag, body, cause):
    cell = f"%%cppjit {flag}\nint helper(int n) {{\n{body}\n}}\nint main(int n, char**) {{ return helper(n); }}"
    result = kernel.run(cell, fails=True)
    problem, *places = result.error.split("\n")
    assert cause in problem and f"line 3: {body}" in "".join(places[:2]) and len(places) < 4
    assert "==" not in result.err and "runtime error" not in result.err


def test_long_lines_and_the_end_of_the_input(kernel):
    cell = "%%cppjit\n#include <iostream>\nint main() { long s = 0, x; while (std::cin >> x) s += x; std::cout << s; }"
    result = kernel.run(cell, answers=[" ".join(map(str, range(1, 15001))), "1", "^D"])
    assert result.out == str(15000 * 15001 // 2 + 1) and "^D" in result.prompts[0]


def test_the_two_streams_keep_their_order(kernel):
    cell = '%%cppjit\n#include <iostream>\nint main() { for (int i = 0; i < 50; i++) { std::cout << "o\\n"; std::cerr << "e\\n"; } }'
    result = kernel.run(cell)
    assert (result.stream("stdout", "stderr"), result.err) == ("o\ne\n" * 50, "e\n" * 50)


def test_output_is_live_and_the_stop_button_kills(kernel):
    cell = '%%cppjit\n#include <stdio.h>\n#include <unistd.h>\nint main() { printf("%d\\n", getpid()); for (;;) {} }'
    result = kernel.run(cell, fails=True, interrupt_when=lambda so_far: so_far.out)
    assert result.error == "KeyboardInterrupt" and not psutil.pid_exists(int(result.out))


def test_the_sanitizers_finding_is_short(kernel):
    cell = "%%cppjit --debug\nint main(int n, char**) {\n  int* p = new int[2];\n  delete[] p;\n  return p[n];\n}"
    lines = kernel.run(cell, fails=True).error.split("\n")
    assert "AddressSanitizer found heap-use-after-free" in lines[0]
    assert lines[1:] == [
        "at line 5: return p[n];",
        "freed at line 4: delete[] p;",
        "allocated at line 3: int* p = new int[2];",
    ]


def test_its_first_headers_are_precompiled_and_add_no_others(kernel):
    source = "%%%%cppjit -v\n#include <array>\n%sint main() { return std::array{0}[0]; %s }"
    kernel.run(source % (unique(), ""))
    kernel.run("import jitmagic.builder.background as helper; helper.wait()")
    assert re.search(
        "-include(-pch)? .*prelude.h", str(kernel.run(source % (unique(), "")).messages)
    )
    assert "line 3" in kernel.run(source % ("", "std::vector<int> v;"), fails=True).error
