"""std::chrono's durations and its times on the system clock, as NumPy's. A naive time is in UTC."""

import datetime
from fractions import Fraction
from typing import Any

lazy import numpy as np

from ...interface import Type
from . import columns
from .arrays import remembering_refusal, shared_view

# The seconds in each, from the longest down.
_UNITS = {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1} | {
    unit: Fraction(1, 1000**n) for n, unit in enumerate(("ms", "us", "ns", "ps", "fs", "as"), 1)
}


def load_one(type_: Type, value: Any, level: int) -> tuple[bytes, None]:
    ticks = to_ticks(type_, False, value)
    if ticks.ndim:
        raise TypeError("it is not a single time")
    return ticks.tobytes(), None


def dump_one(type_: Type, data: bytes) -> Any:
    return from_ticks(type_, np.frombuffer(data, type_.dtype))[0]


def to_ticks(type_: Type, writable: bool, value: Any) -> Any:
    kind = "M" if type_.form == "time point" else "m"
    with remembering_refusal(value):
        array = _as_numpy(value)
        array = array if array.size else np.empty(array.shape, f"{kind}8[s]")
        if array.dtype.kind != kind:
            raise TypeError(f"it is no {'datetime' if kind == 'M' else 'timedelta'}")
        columns.refuse_missing(value, np.atleast_1d(np.isnat(array)))
        if np.datetime_data(array.dtype)[0] not in _UNITS and kind == "M":
            array = array.astype("M8[D]")
        unit, count = np.datetime_data(array.dtype)
        if unit not in _UNITS:
            raise TypeError(f"its unit, {unit}, has no fixed length")
        ratio = _UNITS[unit] * count / Fraction(*type_.tick)
        ticks = array.astype(array.dtype.newbyteorder("="), copy=False).view(np.int64)
        if ratio == 1 and type_.dtype == "i8" and (value is array or not writable):
            return ticks
        if writable:
            raise TypeError(
                f"a write would land in a copy; it must be an array in units of {_unit(type_)}"
            )
        return _scaled(ticks, ratio, type_)


def _scaled(ticks: Any, ratio: Fraction, type_: Type) -> Any:
    if type_.dtype[0] == "f":
        return np.asarray(ticks * np.longdouble(ratio.numerator) / ratio.denominator, type_.dtype)
    if np.any(ticks % ratio.denominator):
        raise TypeError(f"it is finer than {type_.shown}; round it, or take a finer type")
    limits = np.iinfo(type_.dtype)
    for extreme in (ticks.min(), ticks.max()) if ticks.size else ():
        if not limits.min <= int(extreme) * ratio <= limits.max:
            raise TypeError(f"it is out of the range of {type_.shown}")
    return np.asarray(ticks // ratio.denominator * ratio.numerator, type_.dtype)


def from_ticks(type_: Type, ticks: Any) -> Any:
    unit = _unit(type_)
    ratio = Fraction(*type_.tick) / _UNITS[unit]
    dtype = f"{'M' if type_.form == 'time point' else 'm'}8[{unit}]"
    if ratio == 1 and type_.dtype == "i8":
        return ticks.view(dtype)
    scaled = np.rint(ticks.astype(np.longdouble) * ratio.numerator / ratio.denominator)
    if not np.all(abs(scaled) < 2**63):
        raise OverflowError(f"this {type_.shown} does not fit in NumPy's {np.dtype(dtype)}")
    return scaled.astype(np.int64).view(dtype)


def _unit(type_: Type) -> str:
    """The longest that holds it exactly. A count that has a fraction is rounded to nanoseconds."""
    exact = (unit for unit, size in _UNITS.items() if Fraction(*type_.tick) % size == 0)
    return "ns" if type_.dtype[0] == "f" else next(exact, "ns")


def _as_numpy(value: Any) -> Any:
    if getattr(getattr(value, "dtype", None), "tz", None):
        value = value.array.tz_convert(None) if hasattr(value, "array") else value.tz_convert(None)
    if columns.is_column(value):
        columns.refuse_missing(value, columns.missing_in(value))
    array = (
        shared_view(value, writable=False) if isinstance(value, np.ndarray) else np.asarray(value)
    )
    if array.dtype != object:
        return array
    return np.array([_one(item) for item in array.flat]).reshape(array.shape)


def _one(item: Any) -> Any:
    if hasattr(item, "to_numpy"):  # pandas' own have nanoseconds
        return item.to_numpy()
    if isinstance(item, datetime.datetime) and item.tzinfo:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, datetime.date):
        return np.datetime64(item)
    return np.timedelta64(item) if isinstance(item, datetime.timedelta) else item
