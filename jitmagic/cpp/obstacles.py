"""Why a type cannot cross between C++ and Python. Each function gives "" if it can."""

from collections.abc import Iterable, Iterator, Mapping

from ..interface import CONTAINERS, Class, Type

_NESTING = (*CONTAINERS, "tuple", "optional", "variant", "range")
_RESEATABLE = (
    "array",
    "tensor",
    "matrix view",
    "span",
    "device array",
    "function",
    "callable",
    "sparse view",
)


class Obstacles:
    def __init__(self, classes: Mapping[str, Class], cell_borrows: bool) -> None:
        self._classes, self._cell_borrows = classes, cell_borrows

    def parameter(self, type_: Type, others: Iterable[Type] = ()) -> str:
        """`others` are the rest of its signature."""
        value = type_.converted
        if value is type_:
            return self._given(value)
        if value.form == "class" or (type_.is_box and value.is_element):
            return ""
        if (
            type_.writes
            and value.form in (*CONTAINERS, "string", "sparse")
            and not value.holds_times
        ):
            keepers = (self._classes.get(other.target.cpp) for other in others)
            if self._cell_borrows or any(keeper and keeper.borrows for keeper in keepers):
                return (
                    f"a reference to its {value.shown} may be kept, and later writes could not "
                    "reach the caller; keep a copy, a const reference or a std::span"
                )
            return self._given(value) or self._returned(value)
        if value.form == "signature":
            return f"{type_.shown} is a reference to a function; use a pointer"
        if type_.writes and not (value.form in _RESEATABLE or value.is_object_pointer):
            return f"a write through {type_.shown} could not reach the caller; return the new value"
        return self._given(value)

    def result(self, type_: Type) -> str:
        return "" if type_.value.form == "class" else self._returned(type_.value)

    def assignment(self, type_: Type) -> bool:
        found = self._classes.get(type_.cpp)
        return bool(type_.const or self._given(type_) or (found and found.shallow_assignment))

    def _given(self, type_: Type) -> str:
        match type_.form:
            case "class":
                found = self._classes[type_.cpp]
                return _shallow(found) or (
                    "" if found.copyable else f"a {type_.shown} cannot be copied"
                )
            case "pointer":
                return _pointer(type_)
            case "shared" if not (type_.is_object_pointer or type_.parts[0].const):
                return f"a write through {type_.shown} would land in a copy; point to const"
            case "unique" | "shared" if type_.is_object_pointer:
                return ""
            case "function" | "callable":
                return _first(map(self._callback, type_.parts))
            case "array" | "span":
                return self._elements(type_)
            case "builtin array" | "matrix expression":
                return _foreign(type_)
        return _first(map(self._given, _nested(type_))) or _odd(type_)

    def _returned(self, type_: Type) -> str:
        match type_.form:
            case "class":
                return _shallow(self._classes[type_.cpp])
            case "pointer":
                return _pointer(type_)
            case "unique" | "shared" if type_.is_object_pointer:
                return ""
            case "function":
                result, *parameters = type_.parts[0].parts
                return self.result(result) or _first(map(self.parameter, parameters))
            case "builtin array":
                element = type_.parts[0]
                return "" if element.is_element or element.form == "char" else _foreign(type_)
            case "array" | "span":
                return self._elements(type_)
            case "device array" | "callable":
                return f"{type_.shown} owns no memory, and so cannot be returned"
            case "range" if type_.parts[0].form == "class":
                return self._given(type_.parts[0])
        return _first(map(self._returned, _nested(type_))) or _odd(type_)

    def _elements(self, type_: Type) -> str:
        element = type_.parts[0]
        has_dtype = element.form != "class" or self._classes[element.cpp].dtype
        return "" if has_dtype else f"{element.shown} is no plain struct, so NumPy cannot hold it"

    def _callback(self, signature: Type) -> str:
        result, *parameters = signature.parts
        if result.form in ("pointer", "reference", "rvalue"):
            return f"the {result.shown} that a callback returns would point into a Python object"
        for parameter in parameters:
            value = parameter.value
            is_lent = value.form == "class" or value.is_element or value.holds_numbers
            is_lent |= value.template == "::std::array" and value.parts[0].is_element
            if parameter.writes and is_lent:
                continue
            if parameter.writes and value is not parameter and value.form not in _RESEATABLE:
                return f"a callback's write through {parameter.shown} could not reach C++"
            if (
                value.form == "class"
                and parameter.form == "reference"
                and not self._classes[value.cpp].copyable
            ):
                continue  # it is lent as it is
            if obstacle := self._returned(value):
                return obstacle
        return self._given(result)


def _nested(type_: Type) -> tuple[Type, ...]:
    return type_.parts if type_.form in (*_NESTING, "unique", "shared") else ()


def _odd(type_: Type) -> str:
    return _foreign(type_) if type_.form in ("reference", "rvalue", "signature") else ""


def _pointer(type_: Type) -> str:
    target = type_.parts[0]
    if target.form == "pointer":
        return _pointer(target) and _foreign(type_)
    return "" if target.is_element or target.form in ("class", "char", "void") else _foreign(type_)


def _shallow(found: Class) -> str:
    name = found.name.path
    return (
        f"it would copy the {name}, which has a destructor and no copy constructor"
        * found.shallow_copy
    )


def _foreign(type_: Type) -> str:
    return f"{type_.shown} has no Python counterpart"


def _first(reasons: Iterator[str]) -> str:
    return next(filter(None, reasons), "")
