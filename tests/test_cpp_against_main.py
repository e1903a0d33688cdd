"""Generated declarations give Python the same numbers as they give a C++ main()."""

import itertools
import os
import random
from pathlib import Path

import pytest
from helpers import command, cpp

# Few and short, so that the same name means something else in every scope.
SPACES, CLASSES, ALIASES, METHODS = "ab", "ABC", "UV", "fg"
MACROS = """
#define FIELD(name, value) int name = value;
#define METHOD(name, value) int name() const { return value; }
"""


class Writer:
    """Writes declarations, and questions that are spelled alike in both languages but for `::`."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), itertools.count(1)
        self.lines, self.questions = [MACROS], []

    def scope(self, path, outer):
        """`outer` maps each visible class to its members' names."""
        visible, prefix = dict(outer), "".join(f"{name}::" for name in path)
        own = self.random.sample(CLASSES, 2)
        for name in own:
            self.define_class(name, visible)
            self.ask_about(prefix + name, visible[name])
        for name in self.random.sample(ALIASES, self.random.randint(1, 2)):
            target = self.random.choice(sorted(set(visible) - {name}))
            form = self.random.choice([f"using {name} = {target};", f"typedef {target} {name};"])
            self.lines.append(form)
            visible[name] = visible[target]
            self.ask_about(prefix + name, visible[name])
        taken = self.random.choice([name, *own])
        self.lines += [
            f"#undef K\n#define K {next(self.numbers)}",
            f"int use(const {taken}& x, int k = K) {{ return 1000 * x.n + k; }}",
            f"template <class T, class R = T> R twice(T x) {{ return 2 * x + {next(self.numbers)}; }}",
            f"enum E {{ first = {next(self.numbers)},\n#if K % 2\nextra,\n#endif\nlast }};",
        ]
        self.questions += [f"{prefix}use({prefix}{taken}())", f"{prefix}twice(4)", f"{prefix}last"]
        if len(path) < 2:
            for name in self.random.sample(SPACES, self.random.randint(1, 2)):
                self.lines.append(f"namespace {name} {{")
                self.scope([*path, name], visible)
                self.lines.append("}")

    def define_class(self, name, visible):
        base = self.random.choice([None, *sorted(set(visible) - {name})])
        members, body = set(visible[base]) if base else set(), []
        if not base or self.random.random() < 0.5:
            value = next(self.numbers)
            body.append(self.random.choice([f"int n = {value};", f"FIELD(n, {value})"]))
        for method in self.random.sample(METHODS, self.random.randint(0, 2)):
            value = f"n + {100 * next(self.numbers)}"
            plain = f"int {method}() const {{ return {value}; }}"
            body.append(self.random.choice([plain, f"virtual {plain}", f"METHOD({method}, {value})"]))  # fmt: skip
            members.add(f"{method}()")
        self.lines.append(f"struct {name} {f': {base}' if base else ''} {{ {' '.join(body)} }};")
        visible[name] = members | {"n"}

    def ask_about(self, class_, members):
        self.questions += [f"{class_}().{member}" for member in sorted(members)]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", "6"))))
def test_python_gets_what_main_prints(seed):
    writer = Writer(seed)
    writer.scope([], {})
    source = "\n".join(writer.lines)
    prints = "\n".join(f'printf("%d\\n", int({question}));' for question in writer.questions)
    Path("main.cpp").write_text(f"#include <cstdio>\n{source}\nint main() {{\n{prints}\n}}")
    command("c++", "-std=c++20", "main.cpp", "-o", "main")
    printed = map(int, command("./main").stdout.split())
    names = vars(cpp(source))
    answers = {question: int(eval(question.replace("::", "."), dict(names))) for question in writer.questions}  # fmt: skip
    assert answers == dict(zip(writer.questions, printed, strict=True)), source
