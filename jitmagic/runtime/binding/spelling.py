"""C++ types and Python values, as signatures and messages spell them."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from ...interface import Type
from .. import binding
from . import boxes
from .arrays import dtype_name

_NUMBERS = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex"}
_ARRAYS = ("array", "span", "builtin array", "matrix", "matrix view", "matrix expression")
_TIMES = {"duration": "timedelta64", "time point": "datetime64"}
_COLLECTIONS = {"set": ("Set", "set"), "map": ("Mapping", "dict"), "tuple": ("tuple", "tuple")}


class Speller:
    """Writes annotations. Stubs derive from it, since a type checker needs other words."""

    def __init__(self, classes: Mapping[str, Any]) -> None:
        self._classes = classes

    def named(self, type_: Type) -> str:
        return str(self._classes[type_.key].__qualname__)

    def array(self, element: Type, rank: int, given: bool, writable: bool) -> str:
        parts = [self.element(element), *([f"{rank}d"] if rank else [])]
        return f"ndarray[{', '.join([*parts, *['writable'] * (given and writable)])}]"

    def element(self, type_: Type) -> str:
        if type_.form == "class":
            return self.named(type_)
        return _TIMES.get(type_.form) or dtype_name(type_.dtype)

    def opaque(self, text: str) -> str:
        return text

    def __call__(self, type_: Type, given: bool = True) -> str:
        """For a value that is `given` to C++, or else comes from it."""
        if given and type_.is_box:
            value = type_.converted
            return self.array(value, 0, given, True) if value.is_element else "list[str]"
        type_ = type_.converted if given else type_.value
        form, parts = type_.form, type_.parts
        spell: Callable[[Type], str] = lambda part: self(part, given)  # noqa: E731
        if form == "number":
            return _NUMBERS[type_.dtype[0]]
        if form in ("char", "string", "string view"):
            return "str"
        if form in ("class", "enum"):
            return self.named(type_)
        if form in _TIMES:
            return self.opaque(_TIMES[form])
        if form in ("sparse", "sparse view"):
            return self.opaque(
                f"{'csc' if type_.fortran else 'csr'}_array[{self.element(parts[0].parts[0])}]"
            )
        if form == "pointer":
            return self._pointer(parts[0], given)
        if form == "builtin array" and parts[0].form == "char":
            return "str"
        if form in _ARRAYS:
            writable = not parts[0].const and form != "matrix"
            return self.array(parts[0], len(type_.extents), given, writable)
        if form in ("optional", "unique", "shared"):
            return f"{spell(parts[0])} | None"
        if form == "variant":
            return " | ".join(dict.fromkeys(map(spell, parts)))
        if form == "function":
            result, *parameters = parts[0].parts
            listed = ", ".join(self._passed(parameter, not given) for parameter in parameters)
            return f"Callable[[{listed}], {spell(result)}]"
        if form in ("void", "callable", "tensor", "device array"):
            words = {"void": "None", "callable": "Callable[..., float]"}
            return words.get(form) or self.opaque(
                "torch.Tensor" if form == "tensor" else "GPU array"
            )
        listed = ", ".join(map(spell, parts)) or "()"
        listed = f"tuple[{listed}]" if form == "multimap" else listed
        names = ("Iterator",) * 2 if form == "range" else ("Sequence", "list")
        return f"{_COLLECTIONS.get(form, names)[not given]}[{listed}]"

    def _passed(self, type_: Type, given: bool) -> str:
        """To a callable."""
        value = type_.value
        if not given and type_.writes and (value.is_element or value.holds_numbers):
            return self.array(value.parts[0] if value.parts else value, 1, given, True)
        return self(type_, given)

    def _pointer(self, target: Type, given: bool) -> str:
        if target.form == "class":
            return self.named(target)
        if target.form == "char" and (target.const or not given):
            return "str"
        if target.form == "void" or not given:
            return self.opaque("Handle" if target.form == "void" else "pointer")
        if target.form == "pointer":
            return f"list[{self(target)} | None]"
        return self.array(target, 0, given, not target.const)


def expectation(type_: Type, classes: Mapping[str, Any]) -> str:
    if type_.is_box:
        return f"{boxes.advice(type_.converted)} (C++ {type_.shown})"
    detail, dtype = f"C++ {type_.shown}", type_.value.dtype
    if type_.value.form == "number" and dtype[0] in "iu":
        bits = 8 * int(dtype[1:])
        low = 0 if dtype[0] == "u" else -(2 ** (bits - 1))
        detail += f", from {low} to {low + 2**bits - 1}"
    return f"{Speller(classes)(type_)} ({detail})"


def describe(value: Any) -> str:
    if hasattr(value, "dtype") and getattr(value, "shape", None):
        return f"a {value.dtype} {type(value).__name__} of shape {tuple(value.shape)}"
    if isinstance(value, binding.native.Instance):
        return f"a {type(value).__name__}"
    return "None" if value is None else f"{reprlib.repr(value)} ({type(value).__name__})"


def refuse_answer(result: Type, classes: Mapping[str, Any], value: Any) -> NoReturn:
    raise TypeError(
        f"the callback must return {expectation(result, classes)}, not {describe(value)}"
    )
