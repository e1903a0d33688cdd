"""SciPy's sparse matrices as Eigen's. See cpp/include/jit/glue/sparse.h."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

lazy import numpy as np

from ...interface import Type
from .arrays import as_array, remembering_refusal
from .descriptions import Level


def is_sparse(value: Any) -> bool:
    scipy = sys.modules.get("scipy.sparse")
    return bool(scipy and scipy.issparse(value))


def _format(type_: Type) -> str:
    return "csc" if type_.fortran else "csr"


def to_parts(type_: Type, value: Any, level: int) -> tuple[Any, ...]:
    values, indices = (part.parts[0] for part in type_.parts[:2])
    with remembering_refusal(value):
        if not (is_sparse(value) and value.ndim == 2):
            raise TypeError("it is no sparse matrix of SciPy's")
        matrix = value
        if value.format != _format(type_) or not value.has_canonical_format:
            if not values.const or level == Level.EXACT:
                raise TypeError(
                    f"a write would land in a copy; it must be in {_format(type_)} format, and "
                    "have had its sum_duplicates() called"
                )
            matrix = value.asformat(_format(type_), copy=True)
            matrix.sum_duplicates()
        data = as_array(
            matrix.data[: matrix.nnz], np.dtype(values.dtype), 1, not values.const, "C", level
        )
        places = (
            as_array(a, np.dtype(indices.dtype), 1, False, "C", Level.ANY)
            for a in (matrix.indices, matrix.indptr)
        )
        return data, *places, *matrix.shape


def from_parts(type_: Type, parts: list[Any]) -> Any:
    made = getattr(importlib.import_module("scipy.sparse"), f"{_format(type_)}_array")
    return made(tuple(parts[:3]), shape=tuple(parts[3:]))


def check_changeable(type_: Type, target: Any) -> Any:
    with remembering_refusal(target):
        dtype = np.dtype(type_.parts[0].parts[0].dtype)
        fits = getattr(target, "format", "") in ("csr", "csc") and target.dtype == dtype
        if not (fits and target.data.flags.writeable):
            raise TypeError(
                f"the function may change it, so it must be a writable csr or csc matrix of {dtype}"
            )
    return target


def replace_contents(target: Any, before: Any, after: Any) -> Callable[[], None] | None:
    names = "data", "indices", "indptr"
    pairs = ((getattr(before, name), getattr(after, name)) for name in names)
    if before.shape == after.shape and all(a.tobytes() == b.tobytes() for a, b in pairs):
        return None
    new = after.asformat(target.format)

    if new.shape == target.shape and all(
        np.array_equal(getattr(new, name), getattr(target, name)) for name in names[1:]
    ):  # its transpose, for one, shares the values
        return lambda: np.copyto(target.data, new.data)

    def commit() -> None:
        target.resize(new.shape)
        target.data, target.indices, target.indptr = new.data, new.indices, new.indptr
        target.has_canonical_format = new.has_canonical_format

    return commit
