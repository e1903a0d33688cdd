"""Has Clang read a cell, over the least prelude with which the cell makes sense."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from ..builder.build import Workspace
from ..diagnostic import Diagnostic
from ..pieces import Checked, Choice, Node
from . import constants, lexical, parsing, prelude, tiers
from .reader import client
from .reader.requests import (
    Candidate,
    Check,
    Checks,
    Choose,
    Complete,
    Dtypes,
    Instance,
    Outline,
    Read,
    Reading,
    Skim,
)
from .units import Units

_FEATURE_TEST = re.compile(r"__has_(?:builtin|attribute|cpp_attribute) *\([\w: ]+\)")
_MAY_CHANGE_THE_KIND = re.compile(r"\bmain\b|_MODULE\b|__global__")


def outline(units: Units, space: Workspace) -> Outline:
    if not _MAY_CHANGE_THE_KIND.search(units.recipe.source):
        return Outline()
    found: Outline = client.ask(space.monitor, "Reading the cell", Skim(parsing.source(units)))
    return found


def read(
    units: Units, space: Workspace, instance: Instance | None = None, loops: bool = False
) -> tuple[Units, Reading]:
    """Returns the units too, with the prelude that was chosen."""
    options = units.recipe.options
    known = frozenset(instance.known if instance else ()).union(*(c.types for c in units.included))
    known = known.union(*(part.types for part in units.recipe.all_taken()))
    renamed = _renamed(units).union(instance.renamed if instance else ())
    space.depend_on([parsing.bindings()])  # another libclang may read the cell otherwise
    texts = units.recipe.source, *units.headers().values()
    tests = dict.fromkeys(_FEATURE_TEST.findall("\n".join(texts)), "i8")
    features = constants.values(units, space, "", tests) if tests else {}

    def at(units: Units, despite_errors: bool, values: dict[str, str]) -> Reading:
        source = replace(parsing.over_prelude(units, space), features=features)
        request = Read(
            source,
            options.header,
            known,
            renamed,
            instance,
            despite_errors,
            loops,
            values,
            _checks(units),
            units.given,
            units.recipe.context.settings,
            units.shares,
        )
        found: Reading = client.ask(space.monitor, "Reading the cell", request)
        return found

    tried: dict[str, Reading] = {}
    units = tiers.least(units, space)
    while True:
        tried[units.tier] = found = at(units, despite_errors=False, values={})
        is_last = prelude.is_last(units.tier)
        if not found.errors and (is_last or not found.lacks_a_header):
            _show(units, space, () if instance else found.slips)
            return units, found
        if is_last:
            break
        units = tiers.above(units, space, [text for _, text in found.errors])
    # More headers did not help. The compiler has the last word, and may know more than Clang.
    alike = (name for name, other in tried.items() if other.errors == found.errors)
    tier = units.tier if found.lost_its_way else next(alike)
    units, found = replace(units, tier=tier), tried[tier]
    unknown = found.unknown_constants
    values = constants.values(units, space, found.text, unknown) if unknown else {}
    return units, at(units, despite_errors=True, values=values)


def choice(
    units: Units,
    space: Workspace,
    nodes: tuple[Node, ...],
    named: frozenset[int],
    optional: frozenset[int],
    retired: frozenset[str],
) -> Choice:
    space.depend_on([parsing.bindings()])
    quoted = [name[1:] for name in lexical.includes(units.recipe.source) if name[0] == '"']
    space.inputs.add_missing(".", quoted, space.folder)
    tried, units = [], tiers.least(units, space)
    while True:
        source = parsing.over_prelude(units, space)
        request = Choose(source, nodes, named, optional, retired, _renamed(units))
        found, files, errors = client.ask(space.monitor, "Reading the cell", request)
        space.depend_on(os.path.normpath(file) for file in files)
        tried.append(found)
        if not errors or prelude.is_last(units.tier):
            break
        units = tiers.above(units, space, errors)
    best: Choice = min(tried, key=lambda one: one.errors)
    return best


def dtypes(units: Units, space: Workspace, text: str, types: tuple[str, ...]) -> list[str]:
    """`text` is the cell's, as it was compiled."""
    space.depend_on([parsing.bindings()])
    request = Dtypes(replace(parsing.over_prelude(units, space), text=text), types)
    found: list[str] = client.ask(space.monitor, "Reading the cell", request)
    return found


def candidates(
    units: Units, space: Workspace, line: int, column: int, word: str, exact: bool
) -> list[Candidate]:
    source = parsing.over_prelude(units.with_prelude(prelude.TIERS[-1]), space)
    request = Complete(
        replace(source, text=units.recipe.numbered_source), line, column, word, exact
    )
    found: list[Candidate] = client.ask(space.monitor, "Reading the cell", request)
    return found


def _renamed(units: Units) -> frozenset[str]:
    return units.recipe.context.renamed.union(*(cell.renamed for cell in units.included))


def checked_program(units: Units, space: Workspace) -> Checked:
    if not units.checks:
        return Checked()
    whole = units.with_prelude(prelude.for_includes(units.includes))
    request = Check(parsing.over_prelude(whole, space), _checks(units))
    found: tuple[Checked, Sequence[Diagnostic]] = client.ask(
        space.monitor, "Reading the cell", request
    )
    _show(units, space, found[1])
    return found[0]


def _show(units: Units, space: Workspace, slips: Sequence[Diagnostic]) -> None:
    """As a compiler, Clang gives these warnings itself."""
    if units.host.family == "gcc" and "-w" not in units.recipe.options.compile_args:
        for slip in slips:
            line = units.recipe.numbered_source.split("\n")[slip.line - 1]
            space.show(replace(slip, source=line))


def _checks(units: Units) -> Checks:
    """Under --debug, an overflow in a hoisted test would be reported."""
    return "none" if not units.checks else "in place" if units.recipe.options.debug else "hoisted"
