"""The preprocessor's lines, as text. A cache hit needs these, and starts no reader."""

import math
import re
from collections.abc import Collection, Iterable

_COMMENT = r"//(?:\\\n|[^\n])*|/\*.*?\*/"
_LITERAL = (
    r"""R"(?P<tag>[^(\s"]{0,16})\(.*?\)(?P=tag)"|"(?:\\.|[^"\\\n])*"|"""
    r"(?<!\w)(?:u8|[LuU])?'(?:\\.|[^'\\\n])+'"
)
_TOKENS = re.compile(f"(?P<gap>{_COMMENT})|{_LITERAL}", re.DOTALL)
_NOT_MACROS = frozenset(
    "defined and and_eq bitand bitor compl not not_eq or or_eq xor xor_eq".split()  # noqa: SIM905
)


def without_comments(text: str) -> str:
    return _TOKENS.sub(lambda match: " " if match["gap"] else match[0], text)


def code_only(text: str) -> str:
    """Without comments, and with every literal emptied."""
    return _TOKENS.sub(lambda match: " " if match["gap"] else '""', text)


def blanked(text: str) -> str:
    """Without comments and the insides of literals, and with one character for each byte."""
    plain = text.encode(errors="replace").decode("latin-1")
    return _TOKENS.sub(lambda match: re.sub(r".", " " if match["gap"] else '"', match[0]), plain)


def words(text: str) -> set[str]:
    return set(re.findall(r"\b[^\W\d]\w*", text))


def includes(text: str) -> list[str]:
    """Each with its opening quote or bracket."""
    if "include" not in text:
        return []
    return re.findall(r'(?m)^\s*#\s*include\s*([<"][^>"\n]+)', without_comments(text))


def library_includes(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(name[1:] for text in texts for name in includes(text) if name[0] == "<")


def without_includes(text: str, headers: Collection[str]) -> str:
    """Every offset stays as it was."""

    def blank(found: re.Match[str]) -> str:
        return " " * len(found[0]) if found["name"] in headers else found[0]

    directive = r"(?m:^[ \t]*#[ \t]*include[ \t]*<(?P<name>[^>\n]+)>)"
    return re.sub(f"(?s){directive}|{_TOKENS.pattern}", blank, text) if headers else text


def define_lines(macros: Iterable[str]) -> str:
    """-D arguments as directives."""
    parts = (macro.partition("=") for macro in macros)
    values = {name: value if equals else "1" for name, equals, value in parts}
    return "".join(f"#define {name} {value}\n" for name, value in values.items())


def undefine_lines(code: str) -> str:
    """Keeps the user's macros out of generated code, whose names Clang has already expanded."""
    names = (word for word in words(code) - _NOT_MACROS if not word.startswith(("jit_", "JIT_")))
    return "".join(f"#undef {name}\n" for name in sorted(names))


def literal(value: object) -> str:
    """A number as exact C++, or else nothing."""
    if isinstance(value, int):
        return f"{value % 2**64}ULL" if value >= 0 else f"({value + 1}LL - 1)"
    return value.hex() if isinstance(value, float) and math.isfinite(value) else ""


def scoped_macros(definitions: Collection[tuple[str, str]]) -> tuple[str, str]:
    """Directives to put before and after a text. Each has a name, and what follows that."""
    before = (f'#pragma push_macro("{n}")\n#undef {n}\n#define {n}{v}\n' for n, v in definitions)
    return "".join(before), "".join(f'#pragma pop_macro("{name}")\n' for name, _ in definitions)
