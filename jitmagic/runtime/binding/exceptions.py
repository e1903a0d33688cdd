"""C++ exceptions as Python's. A class that is thrown can be caught by its own name."""

import ctypes
import weakref
from types import SimpleNamespace
from typing import Any

from .. import binding
from . import identities
from .memory.things import Buffer

_BUILTIN: dict[str, type[Exception]] = {
    "memory": MemoryError,
    "index": IndexError,
    "overflow": OverflowError,
    "value": ValueError,
    "other": RuntimeError,
}
# An `except` must also catch what an earlier or a rebuilt run of the cell throws.
_by_layout: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

Object = tuple[Any, int, int, Any]  # the catching binary, a type's name, an address and its owner


class _ErrorClass(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(cls._jit_bound, name)


class _Error(Exception, metaclass=_ErrorClass):
    """Python's exceptions cannot also be bound objects, so each holds one."""

    _jit_bound: Any
    _jit_place: Any = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._jit_place = self._jit_bound(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._jit_place, name)

    def __reduce__(self) -> Any:
        held, bound = self._jit_place, self._jit_bound
        if not bound._jit_plain:  # C++'s object cannot travel, and so only its fields do
            held = SimpleNamespace({name: getattr(held, name) for name in bound._jit_fields})
        return _holding, (self._jit_bound, self.args, held)


def exception_class(bound: Any) -> Any:
    declared = bound._jit_class
    made: Any = _by_layout.get(declared.layout)
    if made is None:
        bases = [base._jit_exception for base in bound.__bases__ if hasattr(base, "_jit_exception")]
        builtin = _BUILTIN[declared.raises]
        bases = bases or [_Error]
        bases += [builtin] * (not any(issubclass(base, builtin) for base in bases))
        attributes = {
            name: getattr(bound, name) for name in ("__module__", "__qualname__", "__doc__")
        }
        made = _by_layout[declared.layout] = _ErrorClass(bound.__name__, tuple(bases), attributes)
    made._jit_bound = bound
    return made


def _holding(bound: Any, args: tuple[Any, ...], held: Any) -> Any:
    error = bound._jit_exception.__new__(bound._jit_exception, *args)
    error._jit_place = held
    return error


def thrown(kind: str, message: bytes, sources: object, object_: Object) -> BaseException:
    binary, type_name, address, owner = object_
    text = message.decode(errors="replace")
    bound = identities.class_named(binary, type_name) if type_name else None
    if bound is None or "_jit_exception" not in vars(bound):
        return _BUILTIN["index" if kind == "subscript" else kind](text)
    held = binding.native.refer(address, ctypes.addressof(bound._jit_kind))
    held._jit_owners = (Buffer((owner, bound), address, bound._jit_kind.size),)
    error: BaseException = _holding(
        bound, (text if bound._jit_class.has_what else repr(held),), held
    )
    return error
