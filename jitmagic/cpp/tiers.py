"""Which preludes to try for a cell. GCC instantiates a prelude's templates again in every build."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..builder.build import Workspace
from . import lexical, parsing, prelude
from .units import Units


def least(units: Units, space: Workspace) -> Units:
    """The first that declares each word of the cell which a header that it includes declares.

    Below that, a call could silently get another overload than in plain C++.
    """
    if prelude.is_last(units.tier):
        return units
    included = prelude.TIERS[: prelude.rank(prelude.for_includes(units.includes)) + 1]
    others = (f"<{name}>" for name in sorted(units.includes) if not prelude.has(f"<{name}>"))
    wanted = set(re.findall(r"\bstd\s*::\s*([a-z]\w*)", lexical.code_only(units.recipe.source)))
    words = set(units.words)
    for name in (*included, *others) if units.includes else ():
        declared = parsing.declared(units, space, name)
        words |= _classes_behind(words, declared)
        wanted |= words & declared.keys()
    for tier in prelude.TIERS[:-1]:
        if wanted:
            wanted -= parsing.declared(units, space, tier).keys()
        if not wanted and prelude.rank(tier) >= prelude.rank(units.tier):
            return replace(units, tier=tier)
    return replace(units, tier=prelude.TIERS[-1])


def _classes_behind(words: set[str], declared: Mapping[str, str]) -> set[str]:
    """As basic_ostream is behind ostream, which a much smaller header declares."""
    return {declared[word] for word in words & declared.keys()} - {""}


def above(units: Units, space: Workspace, errors: Sequence[str]) -> Units:
    """The next that declares something which the errors speak of, or else the last."""
    quoted = lexical.words(" ".join(re.findall(r"'([^']*)'", "\n".join(errors))))
    for tier in prelude.from_here(units.tier)[1:-1]:
        if not errors or quoted & parsing.declared(units, space, tier).keys():
            return replace(units, tier=tier)
    return replace(units, tier=prelude.TIERS[-1])


def is_in_std(units: Units, space: Workspace, name: str) -> bool:
    """The first tier is the C library, whose names need no prefix."""
    declared = (name in parsing.declared(units, space, tier) for tier in prelude.TIERS)
    return not next(declared) and any(declared)
