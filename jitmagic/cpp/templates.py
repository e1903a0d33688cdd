"""A C++ template in Python. Each instance is built when it is first needed."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import CompileError
from . import deduction, lexical
from .model import Parameter
from .request import Instance

Instantiate = Callable[[Instance, list[Any]], Any]  # given the Python classes that it may mention


class Template:
    def __init__(
        self,
        path: str,
        doc: str,
        facts: Mapping[str, Any],
        binder: Any,
        instantiate: Instantiate,
        explicit: tuple[str, ...] = (),
    ) -> None:
        self.__qualname__, self.__name__ = path, path.rpartition(".")[2]
        self.__module__, self.__doc__, self.__source__ = binder.import_name, doc, binder.source
        self._facts, self._binder, self._instantiate = facts, binder, instantiate
        self._explicit = explicit
        self._plain = binder.objects.get(path)  # overloads that are not templates
        self._overloads = [
            tuple([Parameter(**fields) for fields in listed] for listed in overload)
            for overload in facts["overloads"]
        ]
        self._instances: dict[Any, Any] = {}

    def __repr__(self) -> str:
        listed = ", ".join(parameter.name or "auto" for parameter in self._overloads[0][0])
        return f"<C++ template {self.__qualname__}[{listed}]>"

    def __reduce__(self) -> Any:
        if self._explicit:
            return operator.getitem, (self._binder.objects[self.__qualname__], self._explicit)
        return operator.attrgetter(self.__qualname__), (self._binder.module,)

    def __getitem__(self, arguments: Any) -> Any:
        key = "[]", arguments
        if key not in self._instances:
            given = arguments if isinstance(arguments, tuple) else (arguments,)
            explicit = tuple(map(deduction.explicit, given))
            if explicit not in self._instances:
                self._instances[explicit] = self._specialised(explicit, given)
            self._instances[key] = self._instances[explicit]
        return self._instances[key]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._facts["is_class"]:
            if all(parameter.default for parameter in self._overloads[0][0]):
                return self[self._overloads[0][0][0].default](*args, **kwargs)
            raise TypeError(f"{self.__name__} is a class template: write {self.__name__}[int](...)")
        key = (*map(_describe_if_possible, (*args, *kwargs.values())), *kwargs)
        function = self._instances.get(key)
        if function is None:
            function = self._instances[key] = self._deduced(args, kwargs)
        return function(*args, **kwargs)

    def _specialised(self, explicit: tuple[str, ...], given: tuple[Any, ...]) -> Any:
        (template, parameters), *others = self._overloads
        if self._facts["is_class"]:
            # Python's int is a long, unless the cell itself speaks of the instance for int.
            as_written = [
                "int" if g is int else name for g, name in zip(given, explicit, strict=True)
            ]
            for arguments in (as_written, explicit):
                if made := self._binder.classes.get(
                    f"{self._facts['cpp']}<{', '.join(arguments)}>"
                ):
                    return made
            return self._build(Instance(self.__qualname__, 0, explicit), given)
        left = [parameter for parameter in template[len(explicit) :] if not parameter.default]
        if others or left or any("..." in p.type or "auto" in p.type for p in parameters):
            doc = self.__doc__ or ""
            made = Template(
                self.__qualname__, doc, self._facts, self._binder, self._instantiate, explicit
            )
            made._plain = None
            return made
        instance = Instance(self.__qualname__, 0, explicit, ("",) * len(parameters), whole=True)
        return self._build(instance, given)

    def _deduced(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._plain and _takes_exactly(self._plain, args):
            return self._plain
        errors: list[Exception] = []
        for index, (template, parameters) in enumerate(self._overloads):
            open_names = {p.name for p in template[len(self._explicit) :]} | {"auto"}
            try:
                values = _arranged(parameters, args, kwargs)
                described = [
                    None if value is _LEFT_OUT else _describe(value, parameters, i, open_names)
                    for i, value in enumerate(values)
                ]
                types = deduction.argument_types(parameters, described, open_names)
                return self._build(
                    Instance(self.__qualname__, index, self._explicit, types), values
                )
            except TypeError as error:
                errors.append(TypeError(f"{self.__qualname__}(): {error}"))
            except CompileError as error:
                errors.insert(0, error)
        if self._plain:
            return self._plain
        raise errors[0] from None

    def _build(self, instance: Instance, given: Any) -> Any:
        if variable := self._facts["state"]:
            raise CompileError(
                f"{self.__qualname__} cannot be instantiated from Python: it would get a second "
                f"copy of the variable '{variable}'. Call it from a plain function in the cell."
            )
        return self._instantiate(instance, list(given))


_LEFT_OUT = object()


def _arranged(
    parameters: list[Parameter], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[Any]:
    if len(args) > len(parameters) and not any("..." in p.type for p in parameters):
        raise TypeError(f"it takes {len(parameters)} arguments, not {len(args)}")
    rest = [parameter for parameter in parameters[len(args) :] if "..." not in parameter.type]
    for name in kwargs.keys() - {parameter.name for parameter in rest}:
        raise TypeError(f"unexpected or repeated argument '{name}'")
    for parameter in rest:
        if parameter.name not in kwargs and not parameter.default:
            raise TypeError(f"missing argument '{parameter.name}'")
    values = [*args, *(kwargs.get(parameter.name, _LEFT_OUT) for parameter in rest)]
    while values and values[-1] is _LEFT_OUT:
        values.pop()
    return values


def _describe(value: Any, parameters: list[Parameter], index: int, open_names: set[str]) -> Any:
    declared = parameters[min(index, len(parameters) - 1)].type
    return deduction.describe(value) if lexical.words(declared) & open_names else ""


def _describe_if_possible(value: Any) -> Any:
    try:
        return deduction.describe(value)
    except TypeError:
        return type(value)


def _takes_exactly(function: Any, args: tuple[Any, ...]) -> bool:
    """As in C++, a plain function that needs no conversion goes before a template."""
    given = [getattr(value, "_jit_path", None) or type(value).__name__ for value in args]
    return any(
        given == [re.sub(r"\[.*", "", type_.spelled(False)) for type_ in overload.types[1:]]
        for overload in function._jit_details.overloads
    )
