"""The Python half of a bound function: its signature, and the message when no overload fits."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...interface import Binding, Parameter, Type
from .. import binding
from . import arrays, elementwise, slices
from .frames import drop_own_frames
from .spelling import Speller, describe, expectation

_OPERATORS = "add sub mul truediv mod and or xor lshift rshift"
BINARY = {f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r")}
BINARY |= {f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_WORDS = {"true": True, "false": False, "nullptr": None, "__null": None, "std::nullopt": None}


class Text(str):
    """Shown in a signature without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(repr=False)
class Details:
    path: str
    overloads: Sequence[Binding]
    addresses: Sequence[int]  # of each overload that is a plain function
    thunks: Sequence[tuple[int, Sequence[int]]]  # each overload's callee, and its thunks
    places: Sequence[int]  # of each overload in the native half
    defaults: Sequence[Sequence[Any]]  # for each one's parameters, None or what makes the default
    make_loop: elementwise.MakeLoop | None
    classes: Mapping[str, Any]
    reduce: Callable[[], Any]
    left_out: str = ""  # why another overload is not bound
    keep: Any = None  # what the native half points to
    ufuncs: dict[int, Any] = field(default_factory=dict)  # by their counts of arguments
    replaced: Any = None  # the earlier version, if a call may still be using that

    def __repr__(self) -> str:
        if len(self.overloads) > 1:
            return f"<C++ function {self.path}, with {len(self.overloads)} overloads>"
        return f"<C++ function {self.path}{self.signature()}>"

    def signature(self, overload: Binding | None = None) -> inspect.Signature:
        if overload is None and len(self.overloads) > 1:
            return inspect.signature(lambda *args, **kwargs: None)
        overload, spell = overload or self.overloads[0], Speller(self.classes)
        empty = inspect.Parameter.empty
        parameters = [
            inspect.Parameter(
                parameter.name,
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=_python_default(parameter) if parameter.default else empty,
                annotation=empty if parameter.name == "self" else Text(spell(parameter.type)),
            )
            for parameter in overload.parameters
        ]
        result = "None" if overload.kind == "constructor" else spell(overload.result, False)
        return inspect.Signature(parameters, return_annotation=Text(result))

    def doc(self) -> str:
        if len(self.overloads) == 1:
            return self.overloads[0].doc
        name = self.path.rpartition(".")[2]
        return "\n\n".join(f"{name}{self.signature(o)}\n{o.doc}".strip() for o in self.overloads)

    def mismatch(
        self, function: Any, values: tuple[Any, ...], keywords: tuple[str, ...] | None, index: int
    ) -> Any:
        """No overload takes the arguments as they are. `index` is the one that the last refused."""
        split = len(values) - len(keywords or ())
        args, kwargs = values[:split], dict(zip(keywords or (), values[split:], strict=True))
        try:
            if call := self._with_arrays(function, args, kwargs):
                return call()
        except KeyboardInterrupt as stop:
            drop_own_frames(stop)
            raise
        scope, _, name = self.path.rpartition(".")
        if name in BINARY and not any(map(self._is_outdated, values)):
            return NotImplemented
        title = f"{scope if self.overloads[0].kind == 'constructor' else self.path}()"
        if len(self.overloads) == 1:
            problem = self._problem(title, args, kwargs, index)
        else:
            given = [*map(describe, args), *(f"{k}={describe(v)}" for k, v in kwargs.items())]
            lines = [f"{title}: no overload takes ({', '.join(given)}). There are:"]
            lines += [f"  {name}{self.signature(overload)}" for overload in self.overloads]
            problem = "\n".join([*lines, *filter(None, map(self._reason, values))])
        other = f"\nAnother overload is not bound: {self.left_out}" if self.left_out else ""
        raise TypeError(problem + other)

    def _with_arrays(
        self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Callable[[], Any] | None:
        """A call for each element, or one with copies of slices."""
        values = *args, *kwargs.values()
        has_array = any(elementwise.is_array(v) or type(v) in (list, tuple, range) for v in values)
        if (
            has_array
            and elementwise.applies(self.overloads)
            and (ordered := self._in_order(args, kwargs))
        ):
            ufunc = function._jit_ufunc = elementwise.ufunc_of(function, len(ordered))
            function._jit_ufunc_count = len(ordered)
            return lambda: elementwise.apply(ufunc, ordered)
        calls = (
            slices.adapted_call(function, o, self.classes, args, kwargs) for o in self.overloads
        )
        return next(filter(None, calls), None)

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """By position, for some overload of numbers; or nothing."""
        for bound, defaults in zip(self.overloads, self.defaults, strict=True):
            names = [parameter.name for parameter in bound.parameters]
            given = dict(zip(names, args, strict=False)) | kwargs
            if not (elementwise.takes_numbers(bound) and given.keys() <= set(names)):
                continue
            count = 1 + max(map(names.index, given))
            makers = dict(zip(names[:count], defaults, strict=False))
            is_whole = all(name in given or make for name, make in makers.items())
            if (
                is_whole
                and len(given) == len(args) + len(kwargs)
                and count > len(names) - len(bound.thunks)
            ):
                return [given[name] if name in given else make() for name, make in makers.items()]
        return []

    def _problem(
        self, title: str, args: tuple[Any, ...], kwargs: dict[str, Any], index: int
    ) -> str:
        overload, signature = self.overloads[0], self.signature()
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            return f"{title}: {error}; its signature is {signature}"
        parameters = overload.parameters
        if index >= len(parameters) or parameters[index].name not in given:
            missing = next((p.name for p in parameters if p.name not in given), "")
            return f"{title}: only C++ can supply the default of '{missing}' here; pass it too"
        parameter = parameters[index]
        value, reason = given[parameter.name], self._reason(given[parameter.name], parameter.type)
        if parameter.name == "self" and reason and isinstance(value, binding.native.Instance):
            return f"{self.path} cannot use this {type(value).__name__}: {reason}"
        subject = self.path if overload.kind == "set" else f"{title}: argument '{parameter.name}'"
        expected = expectation(parameter.type, self.classes)
        return f"{subject} must be {expected}, not {describe(value)}{reason and f': {reason}'}"

    def _is_outdated(self, value: Any) -> bool:
        type_ = getattr(type(value), "_jit_type", None)
        return not isinstance(value, self.classes.get(type_.key, object) if type_ else object)

    def _reason(self, value: Any, wanted: Type | None = None) -> str:
        if isinstance(value, list | tuple) and value and self._is_outdated(value[0]):
            value = value[0]
        if self._is_outdated(value):
            return (
                f"this {type(value).__name__} is from another version of its class, which has "
                "other fields, bases or virtual functions. Create the object again."
            )
        if isinstance(value, binding.native.Instance):
            if not value._jit_value:
                return "it was moved into C++, deleted or moved there, or its __init__ has not run"
            if value._jit_readonly:
                return "it is const, or a copy of an element where a write would have no effect"
            parts = wanted.walk() if wanted else ()
            adopts = not wanted or any(p.form in ("unique", "shared", "rvalue") for p in parts)
            return "C++ owns it" if adopts and not value._jit_owner else ""
        return arrays.refusal(value)


def _python_default(parameter: Parameter) -> Any:
    text = parameter.default
    if text in _WORDS:
        return _WORDS[text]
    try:
        return Text(text) if text.startswith("{") else ast.literal_eval(text)
    except ValueError, SyntaxError:
        return Text(text)
