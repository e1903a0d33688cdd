"""The headers that a cell finds already included. A precompiled header costs by its size."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from . import lexical

INCLUDE = os.path.join(os.path.dirname(__file__), "include")
# A library's prelude adds to the last.
TIERS = ("numbers", "sequences", "containers", "strings", "streams", "everything")
_SLOW_HEADER = r"\w+|bits/stdc\+\+\.h"


def header(name: str) -> str:
    return os.path.join(INCLUDE, "jit", name)


def path(tier: str) -> str:
    return header(f"prelude/{tier}.h")


def rank(tier: str) -> int:
    return TIERS.index(tier) if tier in TIERS else len(TIERS)


def below(tier: str) -> str | None:
    return TIERS[rank(tier) - 1] if rank(tier) else None


def from_here(tier: str) -> tuple[str, ...]:
    return TIERS[rank(tier) :] or (tier,)


def is_last(tier: str) -> bool:
    return rank(tier) >= len(TIERS) - 1


def for_includes(headers: Iterable[str]) -> str:
    """The least tier that spares a cell from compiling a C++ library's header itself."""
    slow = (name for name in headers if re.fullmatch(rf"{_SLOW_HEADER}|.*\.h[px]+", name))
    return max(
        (_tiers_of_headers().get(name, TIERS[-1]) for name in slow), key=rank, default=TIERS[0]
    )


def has(header: str) -> bool:
    """Whether some tier has this one, which is written with its brackets."""
    return header[:1] == "<" and header[1:-1] in _tiers_of_headers()


def opening_includes(program: str) -> str:
    """The standard headers with which a program starts, if any of them is slow to compile."""
    line = rf"\s*#\s*include\s*<({_SLOW_HEADER})>"
    found = re.match(rf"(?:{line})*", lexical.without_comments(program))
    names = re.findall(line, found[0] if found else "")
    if all(_tiers_of_headers().get(name) == TIERS[0] for name in names):
        return ""
    return "".join(f"#include <{name}>\n" for name in names)


def uses_eigen(text: str) -> bool:
    return any(re.match(r".(eigen3/|unsupported/)?Eigen/", name) for name in lexical.includes(text))


def configures_a_library(macro: str) -> bool:
    """Such a macro must come before the prelude. Any other comes after, so that it is shared."""
    return bool(re.match(r"NDEBUG\b|_(?!USE_MATH|CRT_)|EIGEN_|NB_|PYBIND11_", macro))


@functools.cache
def _tiers_of_headers() -> dict[str, str]:
    texts = {tier: Path(path(tier)).read_text() for tier in TIERS}
    return {name: tier for tier, text in texts.items() for name in re.findall(r"<(\w+)>", text)}
