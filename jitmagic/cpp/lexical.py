"""What can be told of C++ text without parsing it, as a cache hit must."""

from __future__ import annotations

import re

_COMMENT = r"//(?:\\\n|[^\n])*|/\*.*?\*/"
_LITERAL = (
    r"""R"(?P<tag>[^(\s"]{0,16})\(.*?\)(?P=tag)"|"(?:\\.|[^"\\\n])*"|"""
    r"(?<!\w)(?:u8|[LuU])?'(?:\\.|[^'\\\n])+'"
)
_TOKENS = re.compile(f"(?P<gap>{_COMMENT})|{_LITERAL}", re.DOTALL)
_GAPS = re.compile(rf"(?P<gap>(?:{_COMMENT}|\\\n|\s)+)|{_LITERAL}", re.DOTALL)


def without_comments(text: str) -> str:
    return _TOKENS.sub(lambda match: " " if match["gap"] else match[0], text)


def code_only(text: str) -> str:
    """Without comments, and with every literal emptied."""
    return _TOKENS.sub(lambda match: " " if match["gap"] else '""', text)


def one_line(text: str) -> str:
    return _GAPS.sub(lambda match: " " if match["gap"] else match[0], text).strip()


def words(text: str) -> set[str]:
    return set(re.findall(r"\b[^\W\d]\w*", text))


def includes(text: str) -> list[str]:
    """Each with its opening quote or bracket."""
    if "include" not in text:
        return []
    return re.findall(r'(?m)^\s*#\s*include\s*([<"][^>"\n]+)', without_comments(text))


def has_kernel(text: str) -> bool:
    return "__global__" in text and "__global__" in words(code_only(text))


def literal(text: str) -> str:
    """A string literal that means `text` to every compiler."""
    data = text.replace("\0", "").encode(errors="replace")
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return '"' + "".join(escaped).replace("\\012", "\\n") + '"'


def define_lines(macros: tuple[str, ...]) -> str:
    """-D arguments as directives."""
    parts = (macro.partition("=") for macro in macros)
    values = {name: value if equals else "1" for name, equals, value in parts}
    return "".join(f"#define {name} {value}\n" for name, value in values.items())
