"""-a. Each verdict is held against the instructions that are shown beside it."""

import html
import re
import shutil

import pytest
from helpers import command, write

from jitmagic.cpp.annotation import assembly

# A loop, and a pattern for what must be said of it.
LOOPS = {
    "for (long i = 0; i < n; i++) a[i] *= 2;": r"vectorised, \d+ bits",
    "\n#pragma omp parallel for\nfor (long i = 0; i < n; i++) a[i] += 2 * b[i];": "vectorised",
    "\n#pragma omp simd\nfor (long i = 0; i < n; i++) p[i] *= 3;": "vectorised",
    "for (long i = 0; i < n; i++) s += a[i] * b[i];": "not .*this sum runs in order; --fast-math",
    "for (double v : a) s += v;": "not .*this sum runs in order; --fast-math",
    "for (double& v : a) v = std::exp(v);": r"not .*exp\(\) takes one number at a time; --fast",
    "for (long i = 0; i != n; i++) a[i] = b[i] + 1;": "not .*the index check keeps this loop scalar",
    "for (long i = 0; i < n; i++) s = s * s + 1;": "not .*each step needs the result of the last",
    "for (long i = 0; i < n; i++) a[long(b[i])] += 1;": "not .*earlier step wrote",
    'for (long i = 0; i < n; i++) printf("%ld", i);': r"not .*it calls printf\(\)",
    "while (n != 1) n = n % 2 ? 3 * n + 1 : n / 2, s++;": "not .*(it branches|how many steps|stop early)",
    "for (long i = 0; i < n; i++) if (p[i] == s) return i;": "not .*can stop early",
    "for (long i = 0; i < n; i++) if (a[i] < 0) a[i] = 0;": "vectorised",
    "for (long i = 0; i < n; i++) ((long*)p)[i] %= n;": "not .*cannot divide several integers",
    "for (std::vector<double> v; n--; s += v[0]) v.push_back(s);": "not .*it allocates memory",
    "for (long i = 0; i < n; i++) p[i] = 0;": "the compiler replaced it with memset",
    "for (int k = 0; k < 2; k++) s = s * p[0] + k;": "the compiler unrolled it",
}
HEAD = "double f%d(jit::array<double> a, jit::array<double> b, double* p, long n, double s) {"
PACKED = r"v?(add|mul|cmp\w*|fmadd\d+)pd|_ZGV|\.2d"


def verdicts(kernel, flags):
    """For each loop: what was said, and the assembly of its function."""
    functions = (f"{HEAD % n}\n{loop}\nreturn s; }}\n" for n, loop in enumerate(LOOPS))
    shown = kernel.run(f"%%cppjit -a {flags}\n{''.join(functions)}").displays[-1]
    said = re.findall(r"(?m)^ *\d+  (?:for|while).*?(?:<- (.*))?$", shown["text/plain"])
    parts = re.split(r">f\d+<", shown["text/html"])[1:]
    code = (re.findall(r'(?s)class="code"[^>]*>(.*?)</pre>', part) for part in parts)
    return dict(
        zip(LOOPS, zip(said, (html.unescape("".join(c)) for c in code), strict=True), strict=True)
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_verdicts_and_advice_are_true(kernel, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    found = verdicts(kernel, f"--compiler {compiler}")
    for loop, (said, code) in found.items():
        assert re.match(LOOPS[loop], said), loop
        assert re.search(PACKED, code) or not said.startswith("vectorised")
        assert ".cfi" not in code
    for flag in "--fast-math", "--unchecked":
        followed = verdicts(kernel, f"--compiler {compiler} {flag}")
        for loop in (loop for loop, (said, _) in found.items() if flag in said):
            assert followed[loop][0].startswith("vectorised") and re.search(
                PACKED, followed[loop][1]
            )


def test_a_method_and_a_program_are_annotated(kernel):
    body = "void run(double* x, long n) {\n  for (long i = 0; i < n; i++) x[i] *= 2;\n}"
    for cell in f"struct Walk {{ {body} }};", f"{body}\nint main() {{}}":
        for _ in range(2):
            assert "<- vectorised" in kernel.run(f"%%cppjit -a\n{cell}").displays[-1]["text/plain"]


@pytest.mark.skipif(not shutil.which("clang"), reason="it takes Clang to compile for ARM")
@pytest.mark.parametrize(("cpu", "width"), [("armv8-a", "128 bits"), ("armv8-a+sve", "as wide as")])
def test_loops_on_arm(cpu, width):
    scalable = "#pragma clang loop vectorize_width(2, scalable)" * ("sve" in cpu)
    write(
        "k.c",
        f"""#line 1 "cell"
        void scale(double* a, long n) {{\n{scalable}\n for (long i = 0; i < n; i++) a[i] *= 3; }}
        double sum(double* a, long n, double s) {{ for (long i = 0; i < n; i++) s += a[i] * a[i]; return s; }}""",
    )
    flags = (
        f"--target=aarch64-linux-gnu -march={cpu} -O3 -ffp-contract=off -gline-tables-only -S -o-"
    )
    scale, total = (
        list(assembly.loops(code))
        for code in list(assembly.functions(command("clang", "k.c", *flags.split()).stdout))[:2]
    )
    assert any(loop.is_vectorised and width in loop.width for loop in scale)
    assert total and not any(loop.is_vectorised for loop in total)


def test_cython_returns_its_annotation(kernel):
    for flag in "-a", "-a", "--annotate-fullc":
        result = kernel.run(f"%%cythonjit {flag}\ndef f(x):\n    cdef int n = 1\n    return x + n")
        shown = result.of("execute_result")[0]["data"]
        lines = shown["text/plain"].split("\n")
        assert ["Python interaction" in line for line in lines] == [True, False, True]
        assert ("PyModuleDef" in shown["text/html"]) == ("fullc" in flag)
    assert kernel.value("isinstance(_, __import__('IPython').display.HTML)")
    style = re.search("(?s)<style>(.*)</style>", re.sub(r"/\*.*?\*/", "", shown["text/html"]))[1]
    selectors = [s for rule in re.findall(r"([^{}]+)\{", style) for s in rule.split(",")]
    assert all(selector.strip().startswith(".jitmagic-source") for selector in selectors)
