"""Plain structs as the elements of NumPy's structured arrays."""

import ast
import functools
from typing import Any

lazy import numpy as np


class Dtype:
    """`Particle.dtype`. NumPy is imported only when that is asked for."""

    def __get__(self, instance: Any, owner: Any) -> Any:
        if instance is not None or not owner._jit_class.dtype:
            raise AttributeError("only the class of a plain struct has a dtype")
        return dtype_of(owner)


def dtype_of(bound: Any) -> Any:
    return _from_literal(bound._jit_class.dtype)


@functools.cache
def _from_literal(literal: str) -> Any:
    return np.dtype(ast.literal_eval(literal))


def check_fields(given: Any, wanted: Any, with_offsets: bool, path: str = "") -> None:
    """Raises TypeError, with the first field that differs."""
    if not given.names:
        raise TypeError(
            f"{f'its field {path[:-1]!r}' if path else 'it'} has dtype {given}, and no fields"
        )
    for name in (*wanted.names, *given.names):
        if name not in given.names or name not in wanted.names:
            verb = "has an extra" if name in given.names else "has no"
            raise TypeError(f"it {verb} field {path + name!r}")
        (own, offset), (other, expected) = given.fields[name][:2], wanted.fields[name][:2]
        if other.base.names and own.shape == other.shape:
            check_fields(own.base, other.base, with_offsets, f"{path}{name}.")
        elif own != other:
            raise TypeError(f"its field {path + name!r} is {own}, not {other}")
        if with_offsets and offset != expected:
            raise TypeError(
                f"its field {path + name!r} is at byte {offset}, not {expected}; create the array "
                "with the struct's own dtype, and fill it field by field"
            )
    if given.names != wanted.names:  # NumPy converts by position
        raise TypeError(f"its fields are in another order; select them by {list(wanted.names)}")
