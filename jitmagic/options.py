"""Every option, declared once. Flags, keywords, %config and the environment derive from it."""

import dataclasses
import keyword
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal
lazy import difflib

from .errors import OptionError

Language = Literal["cpp", "cython"]


@dataclass(frozen=True)
class Spec:
    flags: tuple[str, ...]
    help: str
    kind: Literal["switch", "text", "list"]
    metavar: str | None = None
    only: Language | None = None
    setting: bool = True  # may be set once for every cell
    keyed: bool = True  # changes what is built
    pattern: str = ".*"


def _option(flags: str, help: str, default: Any = None, **details: Any) -> Any:
    kind: Any = "list" if default == () else "text" if "metavar" in details else "switch"
    spec = Spec(tuple(flags.split()), help, kind, **details)
    return dataclasses.field(default=default, metadata={"spec": spec})


_ONCE: dict[str, Any] = {"setting": False}
_RUN_TIME: dict[str, Any] = {"setting": False, "keyed": False}


@dataclass(frozen=True)
class Options:
    # fmt: off
    name: str | None = _option(
        "-n --name", 'Name the module. Later cells can #include "NAME.h" a named C++ cell.',
        metavar="NAME", **_RUN_TIME)
    force: bool = _option("-f --force", "Build again, and load the new build.", False, **_RUN_TIME)
    annotate: bool = _option(
        "-a --annotate", "Show Python interaction (Cython) or assembly (C++) per line.", False,
        keyed=False)
    verbose: bool = _option(
        "-v --verbose", "Show commands, timings and why it built.", False, keyed=False)
    quiet: bool = _option("-q --quiet", "Show only warnings and errors.", False, keyed=False)
    include: tuple[str, ...] = _option("-I --include", "Look for headers here.", (), metavar="DIR")
    library_dir: tuple[str, ...] = _option(
        "-L --library-dir", "Look for libraries here, also when loading.", (), metavar="DIR")
    lib: tuple[str, ...] = _option("-l --lib", "Link to a library.", (), metavar="NAME")
    define: tuple[str, ...] = _option(
        "-D --define", "Define a macro.", (), metavar="NAME[=VALUE]",
        pattern=r"[^\W\d]\w*(\([\w, .]*\))?(=.*)?")
    optimize: str = _option(
        "-O --optimize", "Optimisation level: 0, 1, 2, 3 (default), s, z, g or fast.", "3",
        metavar="LEVEL", pattern="[0-3szg]|fast")
    std: str | None = _option(
        "--std", "Language standard (default c++20).", metavar="STD",
        pattern=r"((c|gnu)(\+\+)?)?\d\w")
    compile_args: tuple[str, ...] = _option(
        "-c --compile-args", "Pass to the compiler.", (), metavar="ARG")
    link_args: tuple[str, ...] = _option("--link-args", "Pass to the linker.", (), metavar="ARG")
    src: tuple[str, ...] = _option(
        "-S --src", "Build and link another source file.", (), metavar="FILE", **_ONCE)
    pkg: tuple[str, ...] = _option(
        "--pkg", "Use a Python package's or a pkg-config package's headers and libraries.", (),
        metavar="NAME")
    cmake: tuple[str, ...] = _option(
        "--cmake", "Build a local CMake project and link to it.", (), metavar="DIR[:TARGET]",
        **_ONCE)
    openmp: bool | None = _option("--openmp", "Force threads on, or off for a serial baseline.")
    fast_math: bool = _option(
        "--fast-math", "Allow reordered sums, FMA and vector exp or sin. NaN still works.", False)
    portable: bool = _option("--portable", "Do not tune for this CPU.", False)
    debug: bool = _option("--debug", "Check for undefined behaviour; keep lines.", False)
    compiler: str | None = _option("--compiler", "gcc, clang, zig or a path.", metavar="NAME")

    unchecked: bool = _option("--unchecked", "Do not check indices.", False, only="cpp")
    nogil: bool = _option("--nogil", "Release the GIL during calls.", False, only="cpp")
    bind: bool = _option(
        "--bind", "Bind the functions of a cell that has a main(), and do not run it.", False,
        only="cpp", **_ONCE)
    args: str | None = _option(
        "--args", "A program's arguments.", metavar="TEXT", only="cpp", **_RUN_TIME)
    stdin: str | None = _option(
        "--stdin", "A program's input.", metavar="TEXT", only="cpp", pattern="(?s).*", **_RUN_TIME)
    header: tuple[str, ...] = _option(
        "--header", "Include a header, and bind what it declares.", (), metavar="FILE",
        only="cpp", pattern=r'<[^"<>\n]+>|[^"<>\n]+', **_ONCE)
    cuda: bool = _option("--cuda", "Build with nvcc.", False, only="cpp", **_ONCE)

    cplus: bool = _option("-+ --cplus", "Translate to C++ and not to C.", False, only="cython")
    language_level: str = _option(
        "--language-level", "Python syntax: 2 or 3, also spelled -2 and -3.", "3", metavar="N",
        only="cython", pattern="[23]")
    annotate_fullc: bool = _option(
        "--annotate-fullc", "Like -a, with all of the generated C.", False, only="cython",
        **_RUN_TIME)
    pgo: bool = _option(
        "--pgo", "Run the cell once for a profile, and optimise with it.", False, only="cython",
        **_ONCE)
    profile: bool = _option(
        "--profile", "Make functions visible to profilers.", False, only="cython")
    # fmt: on

    def merged(self, values: Mapping[str, Any], origin: str = "{}") -> Options:
        """These options with `values` on top. `origin` spells a name as the user wrote it."""
        changes: dict[str, Any] = {}
        for name, value in values.items():
            if value is None:
                continue
            value = _checked(name, value, origin.format(name))
            if name in ("include", "library_dir"):
                value += getattr(self, name)  # the first folder wins
            elif SPECS[name].kind == "list":
                value = getattr(self, name) + value
            changes[name] = value
        if changes.get("verbose") or changes.get("quiet"):
            changes = {"verbose": False, "quiet": False} | changes
        return dataclasses.replace(self, **changes) if changes else self

    def keyed(self) -> dict[str, Any]:
        """The options that differ from their defaults and change what is built."""
        return {
            name: getattr(self, name)
            for name, spec in SPECS.items()
            if spec.keyed and getattr(self, name) != getattr(DEFAULTS, name)
        }


SPECS: dict[str, Spec] = {
    field.name: field.metadata["spec"] for field in dataclasses.fields(Options)
}
DEFAULTS = Options()
SETTINGS = [name for name, spec in SPECS.items() if spec.setting]
_SWITCH_WORDS = dict.fromkeys(("1", "true", "yes", "on"), True)
_SWITCH_WORDS |= dict.fromkeys(("0", "false", "no", "off"), False)


def specs_for(language: Language) -> dict[str, Spec]:
    return {name: spec for name, spec in SPECS.items() if spec.only in (None, language)}


def resolve(language: Language, *layers: Mapping[str, Any]) -> Options:
    """Defaults, then JITMAGIC_<OPTION>, then each layer."""
    known = specs_for(language)
    options = _from_environment(known)
    for layer in layers:
        for name in layer.keys() - known.keys():
            raise OptionError(f"unknown option '{name}'{suggestion(name, known)}")
        options = options.merged(layer)
    return options


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""


def split_words(text: str, origin: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise OptionError(f"cannot split {origin} into words: {str(error).lower()}") from None


def _from_environment(known: Mapping[str, Spec]) -> Options:
    options = DEFAULTS
    variables = {f"JITMAGIC_{name.upper()}": name for name in SETTINGS}
    for variable in [name for name in os.environ if name.startswith("JITMAGIC_")]:
        text, name = os.environ[variable], variables.get(variable)
        if name is None and variable not in ("JITMAGIC_CACHE_DIR", "JITMAGIC_CACHE_SIZE"):
            hint = suggestion(variable, [*variables, "JITMAGIC_CACHE_DIR", "JITMAGIC_CACHE_SIZE"])
            raise OptionError(f"{variable} is not a setting{hint}")
        if text and name and name in known:
            value = split_words(text, variable) if known[name].kind == "list" else text
            options = options.merged({name: value}, variable)
    return options


def _checked(name: str, value: Any, origin: str) -> Any:
    spec = SPECS[name]
    if spec.kind == "switch":
        if (switch := _SWITCH_WORDS.get(str(value).strip().lower())) is None:
            raise OptionError(f"{origin} must be true or false, not {value!r}")
        return switch
    texts = _as_list(name, value, origin) if spec.kind == "list" else [str(value)]
    for text in texts:
        if name == "name" and (not text.isidentifier() or keyword.iskeyword(text)):
            raise OptionError(f"the name {text!r} is not a Python identifier")
        if not re.fullmatch(spec.pattern, text):
            raise OptionError(f"{origin} cannot be {text!r} ({spec.metavar}: {spec.help})")
    if spec.metavar in ("DIR", "FILE", "DIR[:TARGET]"):
        texts = [os.path.expanduser(text) for text in texts]
    return tuple(texts) if spec.kind == "list" else texts[0]


def _as_list(name: str, value: Any, origin: str) -> list[str]:
    if isinstance(value, Mapping):
        return [
            str(macro) if text is None else f"{macro}={int(text) if type(text) is bool else text}"
            for macro, text in value.items()
        ]
    several = isinstance(value, Iterable) and not isinstance(value, str)
    texts = [str(item) for item in value] if several else [str(value)]
    if name in ("compile_args", "link_args"):  # "-O2 -g" is two arguments
        words = (split_words(t, origin) if re.match(r"-\S+\s+-", t) else [t] for t in texts)
        return [word for group in words for word in group]
    return texts
