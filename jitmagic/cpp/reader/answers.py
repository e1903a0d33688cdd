"""Answers the kernel's requests."""

import os
from dataclasses import replace

from clang.cindex import Cursor, CursorKind, TranslationUnit

from ...interface import Interface, Name
from . import clang, constants, state, subscripts, virtuals
from .cells import private_names, read_cell
from .choosing import choose
from .clashes import without_clashes
from .classes import Classes
from .completions import candidates
from .description import Description
from .free_operators import add_operators
from .functions import UnboundError
from .headers import offered_names
from .instances import read_instance, uses_callables
from .outlines import outline
from .parses import QUICK, WITH_MACROS, Origin, Parse, translate
from .requests import Check, Choose, Complete, Dtypes, Instance, Read, Reading, Save, Skim
from .sharing import for_other_binaries
from .traits import borrows
from .types import Types

_MOST_PARSES = 8  # an answer may raise new questions, and templates may do so without end
_FOR_SERIALISATION = 0x10
_LOOPS = (
    CursorKind.FOR_STMT,
    CursorKind.CXX_FOR_RANGE_STMT,
    CursorKind.WHILE_STMT,
    CursorKind.DO_STMT,
)


def answer(request: object) -> object:
    if isinstance(request, Save):
        return _save(request)
    assert isinstance(request, Skim | Check | Choose | Complete | Dtypes | Read)
    os.chdir(request.source.folder)
    if isinstance(request, Check):
        parse = Parse(request.source)
        return subscripts.insertions(parse, request.checks).checked(parse), parse.slips
    if isinstance(request, Dtypes):
        parse = Parse(request.source, QUICK, request.types)
        found = (Types(parse)(t) if (t := parse.type_of(cpp)) else None for cpp in request.types)
        return [type_.value.dtype if type_ and type_.value.is_element else "" for type_ in found]
    if isinstance(request, Complete):
        return candidates(request)
    if isinstance(request, Choose):
        return choose(request)
    return outline(request.source) if isinstance(request, Skim) else _read(request)


def _save(request: Save) -> tuple[list[str], dict[str, str]]:
    arguments = [*request.arguments, "-xc++-header"]
    unit: TranslationUnit = translate(request.header, arguments, {}, QUICK | _FOR_SERIALISATION)
    if request.output:
        unit.save(request.output)
    files = [request.header, *{inclusion.include.name for inclusion in unit.get_includes()}]
    return files, dict(offered_names(unit.cursor))


def _read(request: Read) -> Reading:
    instance = request.instance
    options = 0 if instance and uses_callables(instance) else QUICK
    parse = Parse(request.source, options | (WITH_MACROS if request.headers else 0))
    parse, renamed = without_clashes(parse, request.renamed)
    if request.constants:
        parse = constants.with_values(parse, request.constants)
    if instance and instance.text:
        parse = Parse(replace(parse.source, text=parse.source.text + instance.text), parse.options)
    if instance and instance.overrides is not None:
        try:
            parse, request = _with_overrider(parse, request, instance)
        except UnboundError as error:
            return Reading(parse.source.text, frozenset(), refusal=str(error))
    reading = Reading(
        parse.source.text,
        frozenset((parse.line(error.location), error.spelling) for error in parse.errors),
        slips=parse.slips,
        lost_its_way=any(error.category_name == "Parse Issue" for error in parse.errors),
        unknown_constants=constants.unknown(parse) if parse.errors else {},
        renamed=renamed,
    )
    if reading.errors and not request.despite_errors:
        return reading
    for _ in range(_MOST_PARSES):
        described, roots = _describe(found := Description(parse, request), reading)
        if not parse.unanswered:
            break
        parse = parse.again()
    return for_other_binaries(found, described, roots)


def _with_overrider(parse: Parse, request: Read, instance: Instance) -> tuple[Parse, Read]:
    """The cell with the derived class after it, and a request for that class."""
    base = instance.template.cpp
    asked = Parse(parse.source, parse.options, [base, f"char[sizeof({base})]"])
    found, written = Description(asked, request), asked.type_of(base)
    if written is None:
        raise UnboundError(asked.refusal(base))
    name, text = virtuals.overrider(found, found.types(written), instance.overrides or ())
    derived = replace(instance, template=replace(instance.template, cpp=name))
    source = replace(parse.source, text=parse.source.text + text)
    return Parse(source, parse.options), replace(request, instance=derived)


def _describe(found: Description, reading: Reading) -> tuple[Reading, list[Cursor]]:
    """Also gives the declarations that an instance is made from."""
    parse, instance = found.parse, found.request.instance
    roots: list[Cursor] = []
    made, refusal = None, ""
    if instance:
        made, roots, refusal = read_instance(found, instance)
    else:
        read_cell(found)
    classes = Classes(found)
    classes.read_members()
    add_operators(found)
    classes.read_members()
    if found.request.headers and not instance and not _binds_anything(found):
        found.skipped[Name(found.request.headers[0].strip("<>").replace(".", "_"))] = (
            "the header declares nothing itself, or every cell already includes it; "
            "name what you need with `using`"
        )
    variables = list(
        state.variables(
            found, Origin.CELL, Origin.INCLUDED_CELL, Origin.BOUND_HEADER, Origin.LOCAL_HEADER
        )
    )
    interface = Interface(
        tuple(found.functions),
        tuple(found.variables),
        tuple(found.constants),
        *classes.finished(),
        tuple(found.templates.values()),
        tuple(found.aliases),
        tuple(found.skipped.items()),
        private=() if instance else private_names(found),
        state=tuple(dict.fromkeys(state.name_of(cursor) for cursor, _ in variables)),
        borrows=any(borrows(type_) for _, type_ in variables),
        instance=made,
    )
    tops = [top for top in parse.top if parse.line(top.location)]
    loops = (loop.extent for top in tops for loop in clang.descendants(top, *_LOOPS))
    arguments = (
        [found.types.originals[cpp].get_declaration() for cpp in found.wanted] if roots else []
    )
    return replace(
        reading,
        lacks_a_header=found.types.lacks_a_header or bool(refusal),
        interface=interface,
        reaches_outside=found.reaches_outside,
        loops={parse.line(at.start): parse.line(at.end) for at in loops}
        if found.request.loops
        else {},
        stray_statement=_stray_statement(parse),
        refusal=refusal,
    ), [*roots, *arguments]


def _binds_anything(found: Description) -> bool:
    return any(found.parse.origin(top) == Origin.BOUND_HEADER for top in found.parse.top)


def _stray_statement(parse: Parse) -> int:
    """The line of the first error, if inside a function it would be a valid statement."""
    line = parse.line(parse.errors[0].location) if parse.errors else 0
    if not line:
        return 0
    lines = parse.source.text.split("\n")
    lines[line - 1] = f"void jit_trial() {{ {lines[line - 1]}"
    trial = Parse(replace(parse.source, text="\n".join([*lines, "}"])))
    bodies = (
        body for top in trial.top if top.spelling == "jit_trial" for body in top.get_children()
    )
    first = next((statement for body in bodies for statement in body.get_children()), None)
    is_valid = not any(trial.line(error.location) == line for error in trial.errors)
    return line if is_valid and first and first.kind != CursorKind.DECL_STMT else 0
