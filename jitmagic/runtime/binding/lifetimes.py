"""Keeps alive what C++ points to. Only functions whose types need it get a hook after the call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ...interface import CONTAINERS, Binding, Class, Type
from .. import binding
from .copies import freeze

After = Callable[[Any, tuple[Any, ...], list[Any]], Any]

_NOT_IN_PLACE = ("__init__", "__int__", "__invert__", "__iter__")


class Lifetimes:
    """`kept` holds what C++ may point to for as long as the process lives."""

    def __init__(self, classes: Iterable[Class], stores: bool, kept: dict[int, Any]) -> None:
        self._classes = {found.type.cpp: found for found in classes}
        self._stores = stores
        self._kept = kept

    def hook(self, path: str, bound: Binding) -> After | None:
        result, name = bound.result, path.rpartition(".")[2]
        parameters = [parameter.type for parameter in bound.parameters]
        steps = [_distinct(path, parameters), self._stored(parameters, bound.kind == "constructor")]
        if bound.kind != "constructor":
            steps.append(self._borrowed(bound.kind, result, parameters))
        if name == "__iter__":
            steps.append(lambda items, args, temporaries: iter(freeze(items)))
        elif name.startswith("__i") and name not in _NOT_IN_PLACE:
            steps.append(lambda result, args, temporaries: args[0])
        elif result.writes and _is_copied(result.value):
            steps.append(lambda value, args, temporaries: freeze(value))
        chain = [step for step in steps if step]
        if len(chain) < 2:
            return chain[0] if chain else None

        def run_all(result: Any, args: tuple[Any, ...], temporaries: list[Any]) -> Any:
            for step in chain:
                result = step(result, args, temporaries)
            return result

        return run_all

    def _class(self, type_: Type) -> Class | None:
        return self._classes.get(type_.target.cpp) if type_.target.form == "class" else None

    def _is_view(self, type_: Type) -> bool:
        """Whether it is an object that points to things, and frees none."""
        found = self._class(type_)
        return bool(found and found.points and not found.destructs)

    def _stored(self, parameters: Sequence[Type], constructing: bool) -> After | None:
        """An object with pointers, or a cell with pointer globals, may keep what it is given."""
        pointed = [i for i, type_ in enumerate(parameters) if type_.points]
        lent = [i for i in pointed if any(map(_is_raw_pointer, parameters[i].walk()))]
        objects = {i: self._class(type_) for i, type_ in enumerate(parameters) if type_.writes}
        adopters = [i for i, found in objects.items() if found and found.adopts and lent]
        holders = [i for i, found in objects.items() if found and (found.points or i in adopters)]
        given = [
            i
            for i, type_ in enumerate(parameters)
            if type_.points
            or self._is_view(type_)
            or (type_.form == "reference" and (constructing or objects.get(i)))
        ]
        by_cell = bool(pointed) and self._stores
        if not (by_cell or any(i != holder for holder in holders for i in given)):
            return None
        into_temporaries = constructing or any(not self._class(parameters[i]) for i in pointed)

        def keep(result: Any, args: tuple[Any, ...], temporaries: list[Any]) -> Any:
            temporaries = temporaries if into_temporaries else []
            for value in _leaves(args[i] for i in lent if any(i != other for other in adopters)):
                if isinstance(value, binding.native.Instance):
                    value._jit_lent = True
            for index in holders:
                others = _owners([*(args[i] for i in given if i != index), *temporaries])
                roots = [o for o in _owners([args[index]]).values() if hasattr(o, "_jit_keep")]
                for root in roots:
                    _keep(root, {key: owner for key, owner in others.items() if owner is not root})
                if not roots:
                    self._kept |= others
            if by_cell:
                self._kept |= _owners([*(args[i] for i in pointed), *temporaries])
            return result

        return keep

    def _borrowed(self, kind: str, result: Type, parameters: Sequence[Type]) -> After | None:
        """A result that points into the arguments keeps them alive."""
        value = result.value
        is_text = value.form == "string view" or value.target.form == "char"
        in_place = value is not result and (
            value.form == "builtin array" or any(p.form == "class" for p in value.walk())
        )
        captures = value.form == "function" and any(
            p.form == "reference" or p.points for p in parameters
        )
        holds_views = any(map(self._is_view, value.walk()))
        refers = (value.points and not is_text) or in_place or captures or holds_views
        if not parameters or not refers:
            return None
        # It may point into a container converted for the call, where a write would be lost.
        into_copy = any(
            type_.converted.form in CONTAINERS and _holds_objects(type_.converted)
            for type_ in parameters
        )
        through_self = kind == "get" and value.form != "pointer"

        def attach(value: Any, args: tuple[Any, ...], temporaries: list[Any]) -> Any:
            instance = binding.native.Instance
            readonly = into_copy or (through_self and args[0]._jit_readonly)
            if isinstance(value, instance) and not value._jit_owner:
                for given in args:
                    if type(given) is type(value) and given._jit_value == value._jit_value:
                        return given
            owners = _owners([*args, *temporaries])
            for leaf in _leaves([value]):
                if isinstance(leaf, instance) and leaf._jit_owner:
                    if holds_views:  # a view made from views needs what they need, not them
                        _keep(leaf, _owners(owners.values(), type(leaf)))
                elif hasattr(leaf, "_jit_keep"):
                    _keep(leaf, owners)
                    if isinstance(leaf, instance):
                        leaf._jit_readonly |= readonly
                elif isinstance(leaf, binding.native.Function):
                    vars(leaf).setdefault("_jit_captured", {}).update(owners)
                elif type(getattr(leaf, "base", None)) is list:
                    leaf.base.extend(owners.values())
                    if readonly:
                        leaf.flags.writeable = False
            return value

        return attach


def _is_raw_pointer(type_: Type) -> bool:
    return type_.form == "pointer" and type_.is_object_pointer


def _holds_objects(type_: Type) -> bool:
    """By value, at any depth."""
    if type_.is_object_pointer or type_.form == "function":
        return False
    return any(part.form == "class" or _holds_objects(part) for part in type_.parts)


def _is_copied(type_: Type) -> bool:
    return type_.form in CONTAINERS or _holds_objects(type_)


def _distinct(path: str, parameters: Sequence[Type]) -> After | None:
    written = [i for i, p in enumerate(parameters) if p.writes and p.converted.form in CONTAINERS]

    def check(result: Any, args: tuple[Any, ...], temporaries: list[Any]) -> Any:
        given = [id(args[i]) for i in written if args[i] is not None]
        if len(set(given)) < len(given):
            raise ValueError(f"{path}() got one container for two parameters that it writes to")
        return result

    return check if len(written) > 1 else None


def _keep(instance: Any, owners: dict[int, Any]) -> None:
    if instance._jit_keep is None:
        instance._jit_keep = {}
    instance._jit_keep.update(owners)


def _owners(values: Iterable[Any], transparent: type | None = None) -> dict[int, Any]:
    """What must live for these values to stay valid. A borrowed object stands for its owners."""
    found: dict[int, Any] = {}
    for value in _leaves(values):
        borrowed = isinstance(value, binding.native.Instance) and not value._jit_owner
        if borrowed or type(value) is transparent:
            found |= value._jit_keep or {}
        elif value is not None and not isinstance(value, int | float):
            found[id(value)] = value
    return found


def _leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, dict):
            yield from _leaves(value.items())
        elif isinstance(value, list | tuple | set):
            yield from _leaves(value)
        else:
            yield value
