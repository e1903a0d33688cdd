"""Cells with a main(), in a real kernel."""

import re

import psutil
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
    assert kernel.run(f"%%cppjit{ECHO}", answers=["Grace"]).out == "Name? Grace\n"
    result = kernel.run(f"%%cppjit{ECHO}")
    assert result.out == "Name? nobody\n" and "cached" in result.summary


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
    assert (
        "SIGSEGV"
        in kernel.run("%%cppjit\nint main() { return *(volatile int*)8; }", fails=True).error
    )


def test_output_is_live_and_the_stop_button_kills(kernel):
    cell = '%%cppjit\n#include <stdio.h>\n#include <unistd.h>\nint main() { printf("%d\\n", getpid()); for (;;) {} }'
    result = kernel.run(cell, fails=True, interrupt_when=lambda so_far: so_far.out)
    assert "KeyboardInterrupt" in result.error and not psutil.pid_exists(int(result.out))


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
