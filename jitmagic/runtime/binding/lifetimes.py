"""Keeps alive what C++ points to. Only functions whose types need it get a hook after the call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .. import binding
from .aggregates import FROM_FIELDS
from .copies import freeze
from .types import CppType

if TYPE_CHECKING:
    from .binder import Binder

After = Callable[[Any, tuple[Any, ...], list[Any]], Any]


def hook(binder: Binder, path: str, kind: str, types: Sequence[CppType]) -> After | None:
    result, *parameters = types
    name = path.rpartition(".")[2]
    steps = [
        _distinct(path, parameters),
        _stored(binder, parameters, constructing=name.startswith(("__init__", FROM_FIELDS))),
        _borrowed(binder, kind, result, parameters),
    ]
    if name == "__iter__":
        steps.append(lambda items, args, temporaries: iter(freeze(items)))
    elif name.startswith("__i") and name not in ("__init__", "__int__", "__invert__"):
        steps.append(lambda result, args, temporaries: args[0])
    elif result.is_mutable and (result.is_container or result.holds_objects):
        steps.append(lambda value, args, temporaries: freeze(value))
    chain = [step for step in steps if step]
    if len(chain) < 2:
        return chain[0] if chain else None

    def run_all(result: Any, args: tuple[Any, ...], temporaries: list[Any]) -> Any:
        for step in chain:
            result = step(result, args, temporaries)
        return result

    return run_all


def _distinct(path: str, parameters: Sequence[CppType]) -> After | None:
    written = [i for i, type_ in enumerate(parameters) if type_.is_mutable and type_.is_container]

    def check(result: Any, args: tuple[Any, ...], temporaries: list[Any]) -> Any:
        if len({id(args[i]) for i in written}) < len(written):
            raise ValueError(f"{path}() got one container for two parameters that it writes to")
        return result

    return check if len(written) > 1 else None


def _stored(binder: Binder, parameters: Sequence[CppType], constructing: bool) -> After | None:
    """An object that has pointers, or a cell with pointer globals, may keep what it is given."""
    holders = [
        i
        for i, type_ in enumerate(parameters)
        if (type_.is_mutable or (constructing and i == 0)) and binder.has(type_, "points")
    ]
    given = [
        i
        for i, type_ in enumerate(parameters)
        if type_.points
        or (type_.is_reference and (constructing or (type_.is_mutable and type_.class_name)))
        or (binder.has(type_, "points") and not binder.has(type_, "destructs"))
    ]
    pointed = [i for i, type_ in enumerate(parameters) if type_.points]
    by_cell = bool(pointed) and "stores" in binder.traits
    surrendered = [
        i
        for i in pointed
        if "deletes" in binder.traits
        and "*" in parameters[i].cpp
        and "{" in str(parameters[i].python)
    ]
    if not (by_cell or surrendered or any(i != holder for holder in holders for i in given)):
        return None

    def keep(result: Any, args: tuple[Any, ...], temporaries: list[Any]) -> Any:
        # In a cell that uses delete, a raw pointer may pass ownership, and freeing twice is fatal.
        for value in _leaves(args[i] for i in surrendered):
            if isinstance(value, binding.native.Instance) and value._jit_release:
                if not value._jit_shared:
                    value._jit_owner = value._jit_release = 0
                binder.kept |= value._jit_keep or {}
        if not any(parameters[i].points and not parameters[i].class_name for i in given):
            temporaries = temporaries if constructing else []
        for index in holders:
            others = _owners([*(args[i] for i in given if i != index), *temporaries])
            roots = [o for o in _owners([args[index]]).values() if hasattr(o, "_jit_keep")]
            for root in roots:
                _keep(root, {key: owner for key, owner in others.items() if owner is not root})
            if not roots:
                binder.kept |= others
        if by_cell:
            binder.kept |= _owners([*(args[i] for i in pointed), *temporaries])
        return result

    return keep


def _borrowed(
    binder: Binder, kind: str, result: CppType, parameters: Sequence[CppType]
) -> After | None:
    """A result that points into the arguments keeps them alive."""
    is_view = binder.has(result, "points") and not binder.has(result, "destructs")
    captures = "function<" in result.cpp and any(p.is_reference or p.points for p in parameters)
    refers = (result.points and result.python != "str") or is_view or captures
    if not parameters or not (refers or (result.is_reference and result.class_name)):
        return None
    # It may point into a container that was converted for the call, where a write would be lost.
    into_copy = any(
        type_.is_container
        and not type_.points
        and "_ptr<" not in type_.cpp
        and "{" in str(type_.python)
        for type_ in parameters
    )

    def attach(value: Any, args: tuple[Any, ...], temporaries: list[Any]) -> Any:
        instance = binding.native.Instance
        readonly = into_copy or (kind == "get" and args[0]._jit_readonly and "*" not in result.cpp)
        if isinstance(value, instance) and not value._jit_owner:
            for given in args:
                if type(given) is type(value) and given._jit_value == value._jit_value:
                    return given
        owners = _owners([*args, *temporaries])
        for leaf in _leaves([value]):
            if isinstance(leaf, instance):
                if leaf._jit_owner:  # a view made from views needs what they need, not them
                    _keep(leaf, _owners(owners.values(), type(leaf)))
                else:
                    _keep(leaf, owners)
                    leaf._jit_readonly |= readonly
            elif isinstance(leaf, binding.native.Function):
                vars(leaf).setdefault("_jit_captured", {}).update(owners)
            elif type(getattr(leaf, "base", None)) is list:
                leaf.base.extend(owners.values())
                if readonly:
                    leaf.flags.writeable = False
        return value

    return attach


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
