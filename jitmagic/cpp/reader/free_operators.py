"""Gives each operator that is no member to the classes of its operands."""

from collections.abc import Iterator

from clang.cindex import Cursor, CursorKind

from ...interface import Function, Name, Parameter, Type
from . import clang, names, operators
from .description import Description
from .functions import UnboundError
from .parses import Origin

_STRING = Type("string", "::std::string", "std::string", template="::std::basic_string")


def add_operators(found: Description) -> None:
    seen: set[str] = set()
    for cursor in [*found.operators, *_in_libraries(found)]:
        if cursor.get_usr() not in seen and not clang.is_deleted(cursor):
            seen.add(cursor.get_usr())
            _add(found, cursor)


def _in_libraries(found: Description) -> Iterator[Cursor]:
    """A class from elsewhere brings the operators of its namespace."""
    kinds = (CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE)
    records = (found.traits.record(t.cpp) for t in _described(found) if t.form == "class")
    homes = {
        tuple(names.namespaces(record.declared))
        for record in records
        if found.request.instance or found.parse.origin(record.declared) != Origin.CELL
    }
    for cursor in found.parse.declarations() if homes else ():
        is_operator = cursor.kind in kinds and operators.symbol(cursor)
        if is_operator and (tuple(names.namespaces(cursor)) in homes or found.is_own(cursor)):
            yield cursor


def _described(found: Description) -> list[Type]:
    return [wanted.type for wanted in found.wanted.values() if found.is_described(wanted.type)]


def _add(found: Description, cursor: Cursor) -> None:
    sign, operands = operators.symbol(cursor), found.signatures.patterns(cursor)
    is_own = found.is_own(cursor) and not found.request.instance
    stream = operands[0].type.target.template if operands else ""
    if stream in ("::std::basic_ostream", "::std::basic_istream"):
        for owner in _owners(found, cursor, operands[-1].type) if sign == "<<" else ():
            self = Parameter("self", owner.referred(const=not operands[-1].type.writes))
            function = Function(Name("__str__", owner.key), "operator", "", (self,), _STRING)
            found.functions += [] if function in found.functions else [function]
        return
    ways = list(operators.ways(sign, len(operands), cursor.is_default_method()))
    is_generic = not all(operand.type.cpp for operand in operands)
    placed = False
    for way in ways:
        ordered = operands[::-1] if way.mirrored else operands
        if (
            way.mirrored
            and not is_generic
            and operands[0].type.target.cpp == operands[1].type.target.cpp
        ):
            continue
        for owner in _owners(found, cursor, ordered[0].type):
            name, placed = Name(way.name, owner.key), True
            if found.parse.origin(cursor) != Origin.LIBRARY:
                found.extended.add(owner.cpp)
            with found.skipping(name):
                if is_generic or cursor.kind == CursorKind.FUNCTION_TEMPLATE:
                    found.add_template(cursor, name, "operator", way.expression, ordered)
                else:
                    found.add_function(
                        found.signatures.operator(cursor, name, way, None), cursor, 1
                    )
    if is_own and not (placed or is_generic):
        with found.skipping(Name(ways[0].name if ways else cursor.spelling)):
            needs = "an operator needs an operand whose class is this cell's"
            raise UnboundError(needs if ways else operators.NO_SUCH_OPERATOR)


def _owners(found: Description, cursor: Cursor, operand: Type) -> Iterator[Type]:
    """The classes and enums that this operand can be."""
    target = operand.target if operand.form != "pointer" else operand
    for type_ in _described(found):
        if target.cpp:
            fits = target.cpp == type_.cpp
        elif target.form == "parameter" and type_.form == "class":
            declared = found.traits.record(type_.cpp).declared
            fits = names.namespaces(cursor) == names.namespaces(declared)
        else:
            fits = bool(target.template) and target.template == type_.template
        if fits:
            yield type_
