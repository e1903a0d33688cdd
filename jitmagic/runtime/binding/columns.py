"""The columns of pandas and Arrow, which may have missing values. Neither is ever imported here."""

import sys
from typing import Any

lazy import numpy as np

_MOST_SHOWN = 5


def is_column(value: Any) -> bool:
    return _library(value) in ("pandas", "pyarrow") and hasattr(value, "__len__")


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def is_missing(value: Any) -> bool:
    """Of a single value."""
    if _library(value) == "pyarrow":
        return not getattr(value, "is_valid", True)
    if _library(value) == "pandas":
        return sys.modules["pandas"].isna(value) is True
    is_time = _library(value) == "numpy" and isinstance(value, np.datetime64 | np.timedelta64)
    return bool(np.isnat(value)) if is_time else type(value).__name__ == "MaskedConstant"


def missing_in(column: Any) -> Any:
    """An array of bools, or None if nothing is missing."""
    if _library(column) == "pyarrow":
        return _nulls_in(column)
    found = np.asarray(sys.modules["pandas"].isna(column))
    return found if found.any() else None


def _nulls_in(column: Any) -> Any:
    if hasattr(column, "schema"):  # a table
        each = [_nulls_in(part) for part in column.columns]
        if all(nulls is None for nulls in each):
            return None
        return np.column_stack([np.zeros(len(column), bool) if n is None else n for n in each])
    if hasattr(getattr(column, "type", None), "index_type"):  # its dictionary may have nulls too
        column = column.cast(column.type.value_type)
    return np.asarray(column.is_null()) if getattr(column, "null_count", 0) else None


def drops_missing(column: Any) -> bool:
    """Whether a ufunc would get its missing values as numbers, and nothing would mark them."""
    own: Any = getattr(column, "dtypes", getattr(column, "dtype", None))
    dtypes = own if hasattr(own, "iloc") else [own]
    return not all(isinstance(t, np.dtype) or hasattr(t, "_internal_fill_value") for t in dtypes)


def refuse_missing(column: Any, missing: Any) -> None:
    if missing is None or not missing.any():
        return
    places = np.argwhere(missing)
    shown = [
        str(place[0] if len(place) == 1 else tuple(place))
        for place in places[:_MOST_SHOWN].tolist()
    ]
    where = ", ".join([*shown, *["..."] * (len(places) > _MOST_SHOWN)])
    count = (
        "1 value is missing, at position"
        if len(places) == 1
        else f"{len(places)} values are missing, at positions"
    )
    if missing.ndim and hasattr(column, "iloc"):
        where += f" (the first has the label {column.index.tolist()[places[0][0]]!r})"
    raise TypeError(f"{count} {where}; drop or fill those, or take a vector of std::optional")


def as_numbers(column: Any, dtype: Any) -> Any:
    """In a column of NumPy's floats, NaN is a number that C++'s floats have too."""
    own: Any = getattr(column, "dtypes", getattr(column, "dtype", None))
    kinds = [
        t.kind if isinstance(t, np.dtype) else "O" for t in (own if hasattr(own, "iloc") else [own])
    ]
    if not set(kinds) <= set("biufc" if dtype.kind in "fc" else "biu"):
        refuse_missing(column, missing_in(column))
    array = np.asarray(column)
    return np.array(array.tolist()) if array.dtype == object else array


def as_items(column: Any, may_miss: bool) -> list[Any]:
    """With None for what is missing."""
    missing = missing_in(column)
    if not may_miss:
        refuse_missing(column, missing)
    if _library(column) == "pyarrow":
        return list(column.to_pylist())
    items = np.array(column.astype(object), object)
    if missing is not None:
        items[missing] = None
    return list(items.tolist())
