"""Copies of C++ containers that refuse writes, since a write would never reach C++."""

from typing import Any, NoReturn

from .. import binding
from .sparse import is_sparse

_WRITERS = (
    "__setitem__ __delitem__ append extend insert pop remove clear sort reverse update add "
    "discard popitem setdefault difference_update intersection_update symmetric_difference_update"
)


def _refuse(self: Any, *args: Any, **keywords: Any) -> NoReturn:
    raise TypeError(
        "this is a copy of a C++ container, so changing it would have no effect. "
        "Assign a whole new value, as in obj.items = [*obj.items, x]"
    )


def _frozen(base: Any) -> Any:
    methods: dict[str, Any] = {name: _refuse for name in _WRITERS.split() if hasattr(base, name)}
    for operator in ("add", "mul", "or", "and", "sub", "xor"):
        if hasattr(base, f"__i{operator}__"):  # `obj.items += [x]` assigns a new value, and works
            methods[f"__i{operator}__"] = getattr(base, f"__{operator}__")
    methods["__reduce_ex__"] = lambda self, protocol: (base, (base(self),))
    methods["__repr__"] = lambda self: repr(base(self))
    return type(f"frozen_{base.__name__}", (base,), methods)


_FROZEN = {base: _frozen(base) for base in (list, dict, set)}


def is_frozen(value: Any) -> bool:
    return type(value) in _FROZEN.values()


def freeze(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return _FROZEN[dict]((key, freeze(item)) for key, item in value.items())
    if kind in (list, set, tuple):
        plain = set(map(type, value)) <= {int, float, str, bool, complex}
        return _FROZEN.get(kind, tuple)(value if plain else map(freeze, value))
    for array in (value.data, value.indices, value.indptr) if is_sparse(value) else ():
        array.flags.writeable = False
    if isinstance(value, binding.native.Instance) and value._jit_owner and not value._jit_shared:
        value._jit_readonly = True
    return value
