"""Reads the flags on a magic's line."""

import argparse
import re
from typing import Any

from .errors import OptionError
from .options import SPECS, Language, specs_for, split_words, suggestion

_EXAMPLES = {
    "cpp": """examples:
  %%cppjit
  double square(double x) { return x * x; }

  %%cppjit -n geometry -D TILE=16 --fast-math
  %%cppjit -I include -S helpers.cpp -l z
  %cppjit --pkg gsl --header gsl/gsl_sf_bessel.h      (no body)
  %%cppjit --args "10 20" --stdin "Ada"      (a cell with main())""",
    "cython": """examples:
  %%cythonjit
  def square(double x): return x * x

  %%cythonjit -a --cplus
  %%cythonjit -n kernels -c=-funroll-loops -l m""",
}
# An abbreviation means what it does to %%cython.
_OF_CYTHONS_MAGIC = ("--compile-args", "--force", "--src", "--cplus", "--pgo", "--name")
_SHORTHANDS = {"-2": "--language-level=2", "-3": "--language-level=3", "-O": "-O1"}


def parse(language: Language, line: str) -> dict[str, Any] | None:
    """The options on the line as keywords, or None if it asks for help.

    argparse does not serve here: it refuses a value that starts with a dash, as in `-c -O3`.
    """
    specs = specs_for(language)
    names = {flag: name for name, spec in specs.items() for flag in spec.flags}
    negated = {
        f"--no-{spec.flags[-1][2:]}": name
        for name, spec in specs.items()
        if spec.kind == "switch" and spec.setting
    }
    words = _without_comment(split_words(line, "the magic's line"))
    values: dict[str, Any] = {}
    while words:
        word = words.pop(0)
        if word in ("-h", "--help"):
            return None
        if word in negated:
            values[negated[word]] = False
            continue
        if word != "-O" or not words or words[0].startswith("-"):
            word = _SHORTHANDS.get(word, word)
        flag, value = _split(re.sub("^-std=", "--std=", word), names)
        if flag not in names:
            raise OptionError(_unknown(word, [*names, *negated], language))
        name = names[flag]
        if specs[name].kind == "switch":
            if value is not None and flag.startswith("--"):
                raise OptionError(f"{flag} takes no value")
            if value:
                words.insert(0, f"-{value}")  # as in -af
            values[name] = True
        elif value is None and not words:
            raise OptionError(f"{flag} needs a value: {flag} {specs[name].metavar}")
        else:
            value = words.pop(0) if value is None else value
            if name == "stdin":  # the line itself cannot hold a line break
                value = value.replace(r"\n", "\n")
            values[name] = [*values.get(name, []), value] if specs[name].kind == "list" else value
    return values


def usage(language: Language) -> str:
    parser = argparse.ArgumentParser(
        prog=f"%%{language}jit",
        usage=f"%%%%{language}jit [options]",
        epilog=_EXAMPLES[language],
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for name, spec in specs_for(language).items():
        if spec.kind != "switch":
            parser.add_argument(*spec.flags, metavar=spec.metavar, help=spec.help)
        else:
            action: Any = argparse.BooleanOptionalAction if name == "openmp" else "store_true"
            parser.add_argument(*spec.flags, action=action, help=spec.help)
    return parser.format_help()


def _without_comment(words: list[str]) -> list[str]:
    ends = [index for index, word in enumerate(words) if word in ("#", "//")]
    return words[: ends[0]] if ends else words


def _split(word: str, names: dict[str, str]) -> tuple[str, str | None]:
    if word.startswith("--"):
        flag, equals, value = word.partition("=")
        longer = [known for known in names if known.startswith(flag)]
        longer = [known for known in longer if known in _OF_CYTHONS_MAGIC] or longer
        return longer[0] if len(
            longer
        ) == 1 and flag not in names else flag, value if equals else None
    flag, rest = word[:2], word[2:]
    if flag in names and SPECS[names[flag]].kind == "switch":
        return (flag, rest or None) if not rest or f"-{rest[0]}" in names else (word, None)
    return flag, rest.removeprefix("=") if rest else None


def _unknown(word: str, known: list[str], language: Language) -> str:
    flag = word.partition("=")[0]
    if any(flag in spec.flags for spec in SPECS.values()):
        return f"{flag} is an option of the other magic, not of %%{language}jit"
    if not word.isascii():
        return f"unknown option {word!a}: it has a character that is not ASCII; type it again"
    if not word.startswith("-"):
        return f"unexpected word '{word}' on the magic's line; code starts on the next line"
    hint = suggestion("--" + flag.lstrip("-").removeprefix("f" if flag[1:2] == "f" else ""), known)
    if re.match("-[fmWg]", word) and "openmp" not in word and "fast-math" not in word:
        hint = f"; to pass it to the compiler, write -c {word}"
    return f"unknown option '{flag}'{hint or f'; see %%{language}jit --help'}"
