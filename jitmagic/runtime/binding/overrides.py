"""Python classes that override virtual functions.

Their objects hold a derived C++ class, which is compiled when the first is made. See
cpp/reader/virtuals.py. Until Python derives from a class, none of this touches it.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

from .. import binding

_MAKERS = ("__init__", "_jit_blank")


def prepare(derived: type, bound: Any) -> None:
    """For a new Python class, whose nearest bound class has virtual functions."""
    virtuals = dict(bound._jit_class.overridable)
    for name in vars(derived):
        if name in virtuals and not bound._jit_binder.make_overrider:
            raise TypeError(f"{derived.__name__}.{name} needs a compiler, which a package lacks")
        if name[0] != "_" and name not in virtuals and callable(getattr(bound, name, None)):
            raise TypeError(
                f"{derived.__name__}.{name} would override a method of {bound.__name__} that is "
                "final or not virtual, and C++ would never call it"
            )
    for name in (*_MAKERS, *virtuals):
        own = vars(bound).get(name) if name in _MAKERS else getattr(bound, name, None)
        if not hasattr(vars(bound).get(name), "_jit_chooses") and (own or name in virtuals):
            chooser = (_maker if name in _MAKERS else _inherited)(bound, name, own)
            wrapper: Any = functools.wraps(own, updated=())(chooser) if own else chooser
            wrapper._jit_chooses = True
            type.__setattr__(bound, name, wrapper)


def _maker(bound: Any, name: str, own: Any) -> Callable[..., None]:
    def make(self: Any, /, *args: Any, **kwargs: Any) -> None:
        overrider = _overrider(type(self), bound)
        if overrider and name not in vars(overrider):
            raise TypeError(f"a {type(self).__name__} cannot be made without its arguments")
        (vars(overrider)[name] if overrider else own)(self, *args, **kwargs)

    return make


def _inherited(bound: Any, name: str, own: Any) -> Callable[..., Any]:
    """A virtual call would lead straight back to the override that has asked for its base's."""

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        held = self._jit_bound if isinstance(self, binding.native.Instance) else None
        if name not in getattr(held, "_jit_overrides", ()):
            function = own
        else:
            function = getattr(held, f"jit_inherited_{name}", None)
        if function is None:
            raise NotImplementedError(f"{bound.__name__}.{name} is pure virtual, or not public")
        return function(self, *args, **kwargs)

    return call


def _overrider(derived: type, bound: Any) -> Any:
    """None if the class overrides nothing."""
    own = [vars(base) for base in derived.__mro__[: derived.__mro__.index(bound)]]
    if not own or any("_jit_type" in attributes for attributes in own):
        return None
    virtuals = bound._jit_class.overridable
    names = tuple(sorted({name for name, _ in virtuals if any(name in found for found in own)}))
    if missing := [name for name, is_pure in virtuals if is_pure and name not in names]:
        raise TypeError(f"{derived.__name__} must define {missing[0]}, which is pure virtual")
    made = bound._jit_binder.make_overrider(bound, names) if names else None
    if made and "_jit_overrides" not in vars(made):
        for attribute in list(vars(made)):
            if found := re.match(r"jit_set_\d+_(\w+)", attribute):
                _connect(made, attribute, found[1])
        made._jit_overrides = names
    return made


def _connect(made: Any, setter: str, name: str) -> None:
    try:
        connect = getattr(made, setter)
    except AttributeError as error:
        reason = str(error).partition("was not bound: parameter 'f': ")[2] or error
        raise TypeError(f"{name} cannot be overridden: {reason}") from None
    connect(lambda self, /, *args: getattr(self, name)(*args))
