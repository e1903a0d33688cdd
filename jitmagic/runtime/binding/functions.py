"""The Python half of a bound function: its signature, and the message when no overload fits."""

from __future__ import annotations

import ast
import inspect
import re
import reprlib
import struct
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .. import binding
from . import arrays, lifetimes
from .aggregates import FROM_FIELDS
from .types import NUMBERS, CppType

if TYPE_CHECKING:
    from .binder import Binder

_OPERATORS = "add sub mul truediv mod and or xor lshift rshift"
_BINARY = {f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r")}
_BINARY |= {f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_RANK = {name: rank for rank, name in enumerate([*NUMBERS, "char"])}


class _Text(str):
    """Shown in a signature without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass
class Overload:
    kind: str
    parameters: list[tuple[str, str]]  # each name, and its default as C++ text
    doc: str
    native: tuple[int, int, bytes]
    types: list[CppType]  # the result's, then the parameters'
    defaults: list[Any] = field(default_factory=list)

    @classmethod
    def read(cls, kind: str, parameters: str, doc: str, described: Any) -> Overload:
        *native, names = described
        pairs = [text.partition("=")[::2] for text in parameters.split(", ") if text]
        pairs += [(f"arg{index}", "") for index in range(len(pairs), len(names) - 1)]
        return cls(kind, pairs, doc, tuple(native), [CppType.parse(*name) for name in names])

    @property
    def address(self) -> int | None:
        """Of a plain function. A lambda or a method has none."""
        callable_ = self.native[2]
        is_pointer = self.kind == "function" and len(callable_) == struct.calcsize("P")
        return int.from_bytes(callable_, sys.byteorder) if is_pointer else None

    def obstacle(self) -> str | None:
        for (name, _), type_ in zip(self.parameters, self.types[1:], strict=True):
            if type_.python is None:
                return f"parameter '{name}': {type_.obstacle(given=True)}"
        return None if self.types[0].python else self.types[0].obstacle(given=False)

    def signature(self) -> inspect.Signature:
        parameters = [
            inspect.Parameter(
                name,
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=_python_default(default) if default else inspect.Parameter.empty,
                annotation=inspect.Parameter.empty if name == "self" else _Text(type_.spelled()),
            )
            for (name, default), type_ in zip(self.parameters, self.types[1:], strict=True)
        ]
        return inspect.Signature(parameters, return_annotation=_Text(self.types[0].spelled(False)))

    def rank(self) -> list[int]:
        """As in C++, an int prefers int and a float double, and a mutable object non-const."""
        return [
            -1 if type_.class_name and type_.is_mutable else _RANK.get(type_.bare, len(_RANK) - 2)
            for type_ in self.types[1:]
        ]


@dataclass(repr=False)
class Details:
    binder: Binder
    path: str
    overloads: Sequence[Overload]
    owner: Any = None  # of a std::function that the overload points to

    def __repr__(self) -> str:
        if len(self.overloads) > 1:
            return f"<C++ function {self.path}, with {len(self.overloads)} overloads>"
        return f"<C++ function {self.path}{self.signature()}>"

    def signature(self) -> inspect.Signature:
        if len(self.overloads) == 1:
            return self.overloads[0].signature()
        return inspect.signature(lambda *args, **kwargs: None)

    def reduce(self) -> Any:
        if self.owner is not None:
            raise TypeError("cannot pickle a std::function: what it has captured lives in C++")
        return self.binder.reduce(self.path)

    def doc(self) -> str:
        if len(self.overloads) == 1:
            return self.overloads[0].doc
        name = self.path.rpartition(".")[2]
        return "\n\n".join(f"{name}{o.signature()}\n{o.doc}".strip() for o in self.overloads)

    def mismatch(
        self, function: Any, values: tuple[Any, ...], keywords: tuple[str, ...] | None, index: int
    ) -> Any:
        split = len(values) - len(keywords or ())
        args, kwargs = values[:split], dict(zip(keywords or (), values[split:], strict=True))
        if (plain := without_numpy_bools((args, kwargs))) is not None:
            return function(*plain[0], **plain[1])
        name = self.path.rpartition(".")[2]
        if name in _BINARY and not any(map(self._is_outdated, values)):
            return NotImplemented
        title = re.sub(rf"\.(__init__|{FROM_FIELDS}\w+)$", "", self.path) + "()"
        if len(self.overloads) > 1:
            given = [*map(describe, args), *(f"{k}={describe(v)}" for k, v in kwargs.items())]
            lines = [f"{title}: no overload takes ({', '.join(given)}). There are:"]
            lines += [f"  {name}{overload.signature()}" for overload in self.overloads]
            raise TypeError("\n".join([*lines, *filter(None, map(self._reason, values))]))
        overload = self.overloads[0]
        try:
            bound = overload.signature().bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{title}: {error}; its signature is {overload.signature()}") from None
        bound.apply_defaults()
        parameter = overload.parameters[index][0]
        value, reason = bound.arguments[parameter], self._reason(bound.arguments[parameter])
        if parameter == "self" and reason and isinstance(value, binding.native.Instance):
            raise TypeError(f"{self.path} cannot use this {type(value).__name__}: {reason}")
        subject = self.path if overload.kind == "set" else f"{title}: argument '{parameter}'"
        raise TypeError(
            f"{subject} must be {overload.types[index + 1].expectation()}, not {describe(value)}"
            + (f": {reason}" if reason else "")
        )

    def _is_outdated(self, value: Any) -> bool:
        ours = self.binder.classes.get(getattr(value, "_jit_path", None) or "")
        return ours is not None and not isinstance(value, ours)

    def _reason(self, value: Any) -> str:
        if isinstance(value, list | tuple) and value and self._is_outdated(value[0]):
            value = value[0]
        if self._is_outdated(value):
            return (
                f"this {type(value).__name__} is from another run of its cell, and each run "
                "makes a new class. Create the object again, or run the cells that use it again."
            )
        if isinstance(value, binding.native.Instance):
            if not value._jit_value:
                return "it was moved into C++, or its __init__ has not run"
            if value._jit_readonly:
                return "it is const, or a copy of an element where a write would have no effect"
            return "" if value._jit_release else "C++ owns it"
        return arrays.refusal(value)


def make_function(
    binder: Binder, path: str, overloads: Sequence[Overload], owner: Any = None
) -> Any:
    table = []
    for overload in sorted(overloads, key=Overload.rank) if len(overloads) > 1 else overloads:
        names = tuple(sys.intern(name) for name, _ in overload.parameters)
        defaults = (None,) * (len(names) - len(overload.defaults)) + tuple(overload.defaults)
        after = lifetimes.hook(binder, path, overload.kind, overload.types)
        table.append((*overload.native, names, defaults, after))
    details = Details(binder, path, overloads, owner)
    function = binding.native.Function(path, details, tuple(table))
    vars(function).update(
        __name__=path.rpartition(".")[2],
        __qualname__=path,
        __module__=binder.import_name,
        __doc__=details.doc(),
        __source__=binder.source,
    )
    return function


def describe(value: Any) -> str:
    if hasattr(value, "dtype") and getattr(value, "shape", None):
        return f"a {value.dtype} {type(value).__name__} of shape {tuple(value.shape)}"
    if isinstance(value, binding.native.Instance):
        return f"a {type(value).__name__}"
    return "None" if value is None else f"{reprlib.repr(value)} ({type(value).__name__})"


def without_numpy_bools(value: Any) -> Any:
    """The value with Python's bools in place of NumPy's, or None if it has none."""
    numpy = sys.modules.get("numpy")
    found = False

    def plain(item: Any) -> Any:
        nonlocal found
        if numpy and isinstance(item, numpy.bool_):
            found = True
            return bool(item)
        if type(item) is dict:
            return dict(map(plain, item.items()))
        return type(item)(map(plain, item)) if type(item) in (tuple, list, set) else item

    result = plain(value)
    return result if found else None


def _python_default(text: str) -> Any:
    words = {"true": True, "false": False, "nullptr": None, "NULL": None, "std::nullopt": None}
    try:
        return (
            words[text]
            if text in words
            else _Text(text)
            if text == "{}"
            else ast.literal_eval(text)
        )
    except (ValueError, SyntaxError):
        return _Text(text)
