import pytest

from jitmagic import JitError, flagline, options


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-c-O3 -c=-O3 -c -O3 --compile-args=-O3", {"compile_args": ["-O3"] * 4}),
        ("-lgsl --lib=m -Idir -I 'a b'", {"lib": ["gsl", "m"], "include": ["dir", "a b"]}),
        ("-af -+ -2", {"annotate": True, "force": True, "cplus": True, "language_level": "2"}),
        ("-O2 -std=c++17 --no-openmp  # why", {"optimize": "2", "std": "c++17", "openmp": False}),
        ("--annotate", {"annotate": True}),
        ("--compile=-O2 --link=-lm", {"compile_args": ["-O2"], "link_args": ["-lm"]}),
    ],
)
def test_spellings(line, expected):
    assert flagline.parse("cython", line) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--opnemp", "did you mean '--openmp'"),
        ("-fopenmp", "did you mean '--openmp'"),
        ("-Wextra", "write -c -Wextra"),
        ("--pgo", "option of the other magic"),
        ("\u2013f", "not ASCII"),
        ("-n", "needs a value"),
        ("-I 'open", "cannot split"),
        ("int f();", "code starts on the next line"),
    ],
)
def test_mistakes(line, expected):
    with pytest.raises(JitError, match=expected):
        flagline.parse("cpp", line)


def test_later_layers_win(monkeypatch):
    monkeypatch.setenv("JITMAGIC_OPTIMIZE", "1")
    monkeypatch.setenv("JITMAGIC_DEFINE", "A B=2")
    assert options.resolve("cpp").optimize == "1"
    chosen = options.resolve("cpp", {"optimize": 2}, {"optimize": 0, "define": {"C": True}})
    assert (chosen.optimize, chosen.define) == ("0", ("A", "B=2", "C=1"))


@pytest.mark.parametrize(
    ("name", "value"),
    [("JITMAGIC_DEBUG", "maybe"), ("JITMAGIC_OPTIMISE", "2"), ("JITMAGIC_OPTIMIZE", "9")],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(JitError, match=name):
        options.resolve("cpp")


@pytest.mark.parametrize("keywords", [{"name": "a-b"}, {"define": "A\n#error"}, {"open_mp": True}])
def test_bad_keywords(keywords):
    with pytest.raises(JitError, match="identifier|cannot be|did you mean 'openmp'"):
        options.resolve("cpp", keywords)
