"""The constructor of an aggregate: fields by position or keyword, and C++'s defaults."""

import inspect
from typing import Any

from ...interface import FROM_FIELDS
from .details import Text


def make_init(owner: Any, construct: Any) -> Any:
    name, fields = owner.__qualname__, owner._jit_fields
    computed = [field for field in fields if field in owner._jit_computed]

    def __init__(self: Any, /, *args: Any, **kwargs: Any) -> None:
        if len(args) > len(fields) or (kwargs and not kwargs.keys() <= set(fields[len(args) :])):
            try:
                signature.bind(self, *args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{name}(): {error}; its fields are {', '.join(fields)}") from None
        given = dict(zip(fields, args, strict=False), **kwargs)
        if computed:
            start(self, given)
        else:
            construct(self)
        for field, value in given.items():
            setattr(self, field, value)

    def start(self: Any, given: dict[str, Any]) -> None:
        """A default such as `dx = 1.0 / n` must see the n that was given."""
        last = max((fields.index(f) for f in computed if f not in given), default=len(fields))
        count = max((i + 1 for i, field in enumerate(fields[:last]) if field in given), default=0)
        if last == len(fields):  # no default depends on them, so the rest can be assigned
            count = max(n for n in range(count + 1) if maker(n))
        elif not maker(count):
            raise TypeError(
                f"{name}(): the default of {fields[last]} depends on other fields, and cannot be "
                "worked out from Python here; pass it too, or write a constructor"
            )
        values: list[Any] = []
        for field in fields[:count]:
            if field not in given:
                maker(len(values))(probe := owner.__new__(owner), *values)
            values.append(given.pop(field) if field in given else getattr(probe, field))
        maker(count)(self, *values)

    def maker(count: int) -> Any:
        return vars(owner).get(f"{FROM_FIELDS}{count}") if count else construct

    parameter = inspect.Parameter
    signature = inspect.Signature(
        [parameter("_self", parameter.POSITIONAL_ONLY)]
        + [
            parameter(field, parameter.POSITIONAL_OR_KEYWORD, default=Text("<default>"))
            for field in fields
        ]
    )
    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__
