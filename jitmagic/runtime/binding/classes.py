"""What bound classes and enums have in common."""

import copyreg
import enum
import reprlib
from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn

from .. import binding
from . import overrides
from .variables import Variable


class Class(type):
    """The metaclass of bound classes."""

    _jit_class: Any  # what the reader found
    _jit_computed: set[str]  # fields whose defaults depend on others

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        super().__init__(name, bases, namespace)
        if "_jit_type" not in namespace and cls._jit_class.virtuals:
            overrides.prepare(cls, next(base for base in cls.__mro__ if "_jit_type" in vars(base)))

    def __setattr__(cls, name: str, value: Any) -> None:
        existing = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
        if isinstance(existing, Variable) and not isinstance(value, Variable):
            existing.__set__(None, value)
        else:
            super().__setattr__(name, value)

    def __instancecheck__(cls, value: Any) -> bool:
        return _stands_for(type(value), cls)

    def __repr__(cls) -> str:
        return f"<C++ class {cls.__qualname__}>"


def _stands_for(given: type, wanted: type) -> bool:
    """Another run's class does, if it is declared alike."""
    layout = vars(wanted).get("_jit_layout")
    return any(
        base is wanted or vars(base).get("_jit_layout", 0) == layout for base in given.__mro__
    )


class Object:
    __slots__ = ()
    _jit_fields: ClassVar[list[str]]
    _jit_plain: ClassVar[bool]  # its fields are its whole state
    _jit_value: int

    def __repr__(self) -> str:
        name = type(self).__qualname__
        if not self._jit_value:
            return f"<{name} with no value>"
        if not self._jit_plain:
            return f"<{name} at {self._jit_value:#x}>"
        shown = reprlib.Repr()
        shown.maxother = shown.maxstring = 120
        values = (f"{field}={shown.repr(getattr(self, field))}" for field in self._jit_fields)
        return f"{name}({', '.join(values)})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self).__reduce__ is not object.__reduce__:
            return self.__reduce__()
        if not self._jit_plain:
            raise TypeError(
                f"cannot pickle this {type(self).__qualname__}: only a struct whose fields are "
                "all public, bound and free of pointers can be rebuilt from Python"
            )
        bound = vars(_bound_class(self))
        if "_jit_blank" not in bound and not bound["_jit_class"].aggregate:
            raise TypeError(
                f"cannot pickle this {type(self).__qualname__}: give it a default constructor"
            )
        state = {
            field: getattr(_bound_class(self), field).whole(self) for field in self._jit_fields
        }
        return copyreg.__newobj__, (type(self),), (state, getattr(self, "__dict__", {}))  # type: ignore[attr-defined]

    def __setstate__(self: Any, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        fields, attributes = state
        bound = _bound_class(self)
        if blank := vars(bound).get("_jit_blank"):
            blank(self)
        else:
            bound.__init__(self, **fields)
            fields = {}
        for name, value in (fields | attributes).items():
            setattr(self, name, value)

    def __copy__(self) -> Any:
        bound = vars(type(self))
        if "_jit_copy" in bound:
            return bound["_jit_copy"](self)
        raise TypeError(
            f"cannot copy this {type(self).__qualname__}: it has no safe copy constructor"
        )

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()


def _bound_class(value: Any) -> Any:
    return next(base for base in type(value).__mro__ if "_jit_type" in vars(base))


def inherit_fields(bound: Any) -> None:
    bases = [base for base in bound.__bases__ if isinstance(base, Class)]
    fields = [field for owner in (*bases, bound) for field in vars(owner)["_jit_fields"]]
    bound._jit_fields = list(dict.fromkeys(fields))
    bound._jit_computed.update(*(base._jit_computed for base in bases))
    # Python reaches only one of two fields that have the same name.
    bound._jit_plain &= bound._jit_fields == fields and all(vars(b)["_jit_plain"] for b in bases)


class Either:
    """Through the class it is the static function, and through an object the method."""

    def __init__(self, static: Any, method: Any) -> None:
        self._static, self._method = static, method

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self._static if instance is None else self._method.__get__(instance)


class Unbound:
    """A member that is not bound. It hides a base's member of the same name, as it does in C++."""

    def __init__(self, path: str, reason: str) -> None:
        self._message = f"{path} was not bound: {reason}"

    def __get__(self, instance: Any, owner: Any = None) -> NoReturn:
        raise AttributeError(self._message)


def refusing_init(name: str, reason: str) -> Any:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        raise TypeError(f"{name} cannot be created from Python: {reason}")

    return __init__


def make_class(path: str, bases: Sequence[Any], attributes: dict[str, Any]) -> Any:
    # Python cannot have a base beside one that derives from it.
    needed = [base for base in bases if not any(base in other.__mro__[1:] for other in bases)]
    parents = tuple(needed) or (Object, binding.native.Instance)
    return Class(
        path.rpartition(".")[2], parents, attributes | {"__slots__": (), "__qualname__": path}
    )


class EnumClass(enum.EnumType):
    """A metaclass of our own, so that pickling can tell these enums from others."""

    def __instancecheck__(cls, value: Any) -> bool:
        return _stands_for(type(value), cls)


class ScopedEnum(enum.Enum, metaclass=EnumClass):
    @classmethod
    def _missing_(cls, value: object) -> Any:
        """A C++ enum can hold a value that has no name, as combined flags do."""
        if not isinstance(value, int):
            return None
        member = int.__new__(cls, value) if issubclass(cls, int) else object.__new__(cls)
        member._name_, member._value_ = str(value), value
        return cls._value2member_map_.setdefault(value, member)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self), (self._value_,)

    def __int__(self) -> int:
        return int(self._value_)


class UnscopedEnum(int, ScopedEnum):
    __reduce_ex__ = ScopedEnum.__reduce_ex__


def _reduce_class(made: Any) -> Any:
    return made._jit_reduce() if "_jit_type" in vars(made) else made.__qualname__


copyreg.pickle(Class, _reduce_class)
copyreg.pickle(EnumClass, _reduce_class)
