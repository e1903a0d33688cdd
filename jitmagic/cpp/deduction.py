"""Gives Python's arguments the C++ types that a template's parameters ask for.

This only proposes calls. Clang deduces from them, and chooses among the overloads.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..interface import Parameter, Type
from .reader.requests import Call
from .values import LEFT_OUT, WIDENING, Value, spelled

_ANY = "::jit::glue::Any"
_LISTS = ("vector", "sequence", "fixed sequence", "set", "multiset")
_VIEWS = ("array", "span", "pointer", "matrix", "matrix view")


class _Element(NamedTuple):
    parameter: str
    value: Value


def calls(
    own: Sequence[Parameter],
    patterns: Sequence[Parameter],
    explicit: tuple[str, ...],
    values: Sequence[Value],
) -> Iterator[Call]:
    """`own` are the template's parameters. Raises TypeError if there is nothing to propose."""
    paired = [(patterns[min(n, len(patterns) - 1)].type, value) for n, value in enumerate(values)]
    if misfit := next((pair for pair in paired if pair[0].cpp and not could_be(*pair)), None):
        raise TypeError(f"a {misfit[1].name} is no {misfit[0].shown}")
    chosen = _chosen([element for pair in paired for element in _elements(*pair)])
    given = {parameter.type.template for parameter in own[: len(explicit)]}
    problem = None
    try:
        yield Call(explicit, tuple(_argument(*pair, given, chosen) for pair in paired))
    except TypeError as error:
        problem = error
    # A pattern such as std::function<T(T)> deduces nothing. C++ converts once T is spelled out.
    spelled_out = list(explicit)
    for parameter in own[len(explicit) :]:
        name = parameter.type.template
        is_called = any(
            name in _names(p)
            for p, value in paired
            if value.kind == "callable" and p.value.form == "function"
        )
        if parameter.is_pack or not (name in chosen or is_called):
            break
        spelled_out.append(chosen.get(name, "double"))
        given.add(name)
    if len(spelled_out) > len(explicit):
        yield Call(tuple(spelled_out), tuple(_argument(*pair, given, chosen) for pair in paired))
    elif problem:
        raise problem


def deduces(parameter: Parameter, patterns: Sequence[Parameter]) -> bool:
    """Whether an argument could decide this parameter of the template."""
    is_type = bool(parameter.type.template)
    return any(
        parameter.type.template in _names(p.type) if is_type else _has_sizes(p.type)
        for p in patterns
    )


def has_auto(own: Sequence[Parameter], patterns: Sequence[Parameter]) -> bool:
    return bool(set().union(*(_names(p.type) for p in patterns)) - {p.type.template for p in own})


def could_be(type_: Type, value: Value, exactly: bool = False) -> bool:
    """Whether the value suits a type that depends on nothing. The runtime has the last word."""
    target = type_.converted
    if value is LEFT_OUT:
        return True
    if target.form == "number":
        kinds = {"b": WIDENING[:1], "f": WIDENING[:3], "c": WIDENING}.get(
            target.dtype[0], WIDENING[:2]
        )
        return value.kind == "number" and (
            value.widest == kinds[-1] if exactly else value.widest in kinds
        )
    if target.form in ("string", "string view", "char") or (
        target.target.form == "char" and target.target.const
    ):
        is_bytes = value.kind == "array" and value.leaf.cpp == "unsigned char" and not exactly
        return (
            is_bytes
            or value.kind == "string"
            or (value.kind == "none" and target.form == "pointer")
        )
    if target.target.form in ("class", "enum"):
        is_null = value.kind == "none" and target.form == "pointer"
        return is_null or (
            value.kind == "object" and (not exactly or value.cpp == target.target.cpp)
        )
    if exactly:
        return value.kind == {"map": "dict", "set": "set", "tuple": "tuple"}.get(
            target.form, "list" if target.form in _LISTS else "array"
        )
    return value.kind != "number" or target.form in ("optional", "variant", "unique", "shared")


def _names(pattern: Type) -> set[str]:
    if pattern.form == "parameter":
        return {pattern.template}
    return set() if pattern.cpp else set().union(*map(_names, (*pattern.parts, *pattern.arguments)))


def _has_sizes(pattern: Type) -> bool:
    return not pattern.cpp and any(
        part.template and part.form != "parameter" for part in pattern.walk()
    )


def _elements(pattern: Type, value: Value) -> Iterator[_Element]:
    """What the value has at each place where the pattern has a parameter."""
    pattern = pattern.value
    if pattern.cpp or value.kind in ("none", "unknown") or value is LEFT_OUT:
        return
    if pattern.form == "parameter":
        yield _Element(pattern.template, value)
    elif pattern.form in ("optional", "unique", "shared") or (
        pattern.form == "pointer" and value.kind == "object"
    ):
        yield from _elements(pattern.parts[0], value)
    elif pattern.form == "number" and value.kind == "number":  # std::complex<T>
        yield from _elements(pattern.parts[0], value.real)
    elif pattern.form in _VIEWS or (pattern.form == "dependent" and value.kind != "object"):
        for part in (*pattern.parts, *pattern.arguments)[:1]:
            yield from _elements(part, value.leaf)
    elif pattern.form == "dependent":
        for part, argument in zip(pattern.arguments, value.parts, strict=False):
            yield from _elements(part, argument)
    elif pattern.form != "function":
        for part, inner in zip(pattern.parts, value.inner, strict=False):
            yield from _elements(part, inner)


def _chosen(elements: Sequence[_Element]) -> dict[str, str]:
    """As in NumPy, a Python number follows the arrays and the other numbers that share its type."""
    chosen: dict[str, Value] = {}
    for name, value in sorted(elements, key=lambda element: element.value.firmness):
        earlier = chosen.get(name, value)
        loses = (
            earlier.kind == value.kind == "number"
            and earlier.widest in WIDENING[2:]
            and value.widest in WIDENING[:2]
        )
        if name and value.is_known and not loses:
            chosen[name] = value
    return {name: spelled(value) for name, value in chosen.items()}


def _argument(pattern: Type, value: Value, given: set[str], chosen: Mapping[str, str]) -> str:
    if pattern.cpp:
        return pattern.cpp
    if value is LEFT_OUT and pattern.value.template in chosen.keys() - given:
        return chosen[pattern.value.template]
    is_open = _names(pattern) - given or (
        _has_sizes(pattern) and value.kind in ("object", "array") and not given
    )
    if value.kind == "object" and pattern.value.form in ("parameter", "dependent"):
        moved = pattern.form == "rvalue" and pattern.value.form != "parameter"
        return f"{value.cpp}{' const' * (not value.writable)}{'&&' if moved else '&'}"
    if value is LEFT_OUT or not is_open:
        return _ANY
    # To a T&&, a list is a variable, and so sees what is written to it.
    forwards = pattern.form == "rvalue" and pattern.value.form == "parameter"
    is_variable = forwards and value.kind in ("list", "set", "dict") and value.writable
    writes = is_variable or (pattern.form == "reference" and pattern.writes)
    return _shaped(pattern.value, value, chosen) + "&" * writes


def _shaped(pattern: Type, value: Value, chosen: Mapping[str, str]) -> str:
    if pattern.cpp:
        return pattern.cpp
    form, template = pattern.form, pattern.template
    if form == "parameter":
        follows = value.kind in ("number", "unknown", "none") and template in chosen
        return chosen[template] if follows else spelled(value)
    if form == "dependent" and template.startswith("::Eigen::") and value.leaf is not value:
        return f"::Eigen::Matrix<{spelled(value.leaf)}, -1, {1 if value.rank == 1 else -1}>"
    if form == "dependent" and not template:
        return spelled(value) if value.kind == "object" else _ANY
    if form == "number":
        return f"{template}<{_shaped(pattern.parts[0], value.real, chosen)}>"
    if form in ("optional", "unique", "shared"):
        return f"{template}<{_shaped(pattern.parts[0], value, chosen)}>"
    if form in ("array", "span", "pointer") and value.kind in ("array", "list", "object", "none"):
        element = pattern.parts[0]
        is_const = element.const or not value.writable
        cpp = _shaped(element, value.leaf, chosen) + " const" * is_const
        return {"array": f"{template}<{cpp}, {value.rank}>", "span": f"{template}<{cpp}>"}.get(
            form, f"{cpp}*"
        )
    if form in (*_LISTS, "map", "multimap", "tuple") and len(value.inner) >= len(pattern.parts):
        inner = value.inner if form == "tuple" else value.inner[: len(pattern.parts)]
        parts = [
            _shaped(pattern.parts[min(n, len(pattern.parts) - 1)], item, chosen)
            for n, item in enumerate(inner)
        ]
        size = [str(value.length)] if template == "::std::array" else []
        return f"{template}<{', '.join([*parts, *size])}>"
    raise TypeError(f"nothing can be deduced from a {value.name} for {pattern.shown}")
