"""Dates as days since 1970, and durations as days.

pandas is not a dependency, so its types are recognised by their methods.
"""

import datetime as dt
import math
from typing import Any

import numpy as np
import numpy.typing as npt

from gp._inputs import units

DATES = (dt.date, np.datetime64)
DURATIONS = (dt.timedelta, np.timedelta64)

_EPOCH = dt.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_TICKS_PER_DAY = {
    "D": 1,
    "h": 24,
    "m": 24 * 60,
    "s": 86_400,
    "ms": 86_400 * 10**3,
    "us": 86_400 * 10**6,
    "ns": 86_400 * 10**9,
    "ps": 86_400 * 10**12,
}


def _ticks_to_days(ticks: Any, unit: str) -> Any:
    # Splitting in integers leaves a fraction whose two terms are exact in float64, so an instant
    # rounds the same way in every unit. The sign stays apart to keep short negative spans precise.
    whole, rest = divmod(abs(ticks), _TICKS_PER_DAY[unit])
    return (whole + rest / _TICKS_PER_DAY[unit]) * (1 - 2 * (ticks < 0))


def array_to_days(times: npt.NDArray[Any]) -> npt.NDArray[np.float64]:
    """Convert datetime64 or timedelta64 values; NaT and unitless values become NaN."""
    unit = np.datetime_data(times.dtype)[0]
    if unit == "generic":
        return np.full(times.shape, np.nan)
    # Through seconds, a duration in months or years keeps its mean Gregorian length.
    unit = {"Y": "s", "M": "s", "W": "D", "fs": "ps", "as": "ps"}.get(unit, unit)
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    return np.where(np.isnat(times), np.nan, _ticks_to_days(ticks, unit))


def unwrap(value: Any) -> Any:
    """Turn a pandas Period, Timestamp or Timedelta into NumPy's scalar; leave anything else."""
    if hasattr(type(value), "start_time"):
        value = value.start_time
    return value.to_numpy() if hasattr(type(value), "asm8") else value


def scalar_to_days(value: Any) -> float:
    """Convert one of `DATES` or `DURATIONS`; NaT becomes NaN."""
    if value != value:
        return math.nan
    if isinstance(value, (np.datetime64, np.timedelta64)):
        unit, step = np.datetime_data(value.dtype)
        if unit in _TICKS_PER_DAY:  # several times faster than an array of one
            return float(_ticks_to_days(int(value.view(np.int64)) * step, unit))
        return float(array_to_days(np.array([value]))[0])
    if isinstance(value, dt.datetime):
        value = value - (_EPOCH if value.utcoffset() is None else _UTC_EPOCH)
    elif isinstance(value, dt.date):
        value = value - _EPOCH.date()
    return float(_ticks_to_days(value // _MICROSECOND, "us"))


def without_zone(column: Any) -> Any:
    """Give a pandas column of zoned dates or periods in a form that NumPy reads as datetime64.

    Left to itself, NumPy would make a Python object of every row. Other input is returned as is.
    """
    dtype = getattr(column, "dtype", None)
    categories = getattr(dtype, "categories", None)
    if hasattr(categories, "tz"):
        return without_zone(
            column.dtype.categories.array.take(_stored(column).codes, allow_fill=True)
        )
    if hasattr(dtype, "pyarrow_dtype") and column.dtype.kind in "mM":
        return _stored(column).__arrow_array__()
    if hasattr(dtype, "tz"):
        return column.to_numpy(dtype=column.dtype.base)
    if hasattr(dtype, "freq"):
        return _stored(column).to_timestamp()
    return column


def _stored(column: Any) -> Any:
    """Give the array inside a Series or an Index, or the column itself if it is that array."""
    return getattr(column, "array", column)


def first_of(column: Any) -> Any:
    """The first value of a column in its own type, which knows its zone; None if there is none."""
    if not (getattr(column, "ndim", 1) and hasattr(column, "__len__") and len(column)):
        return None
    first = getattr(column, "iloc", column)[0]
    return first.as_py() if hasattr(type(first), "as_py") else first  # Arrow


def unit_of(date: Any) -> str:
    zone = getattr(date, "tzinfo", None)
    if zone is None:
        return units.NAIVE
    return units.UTC if zone.utcoffset(None) == dt.timedelta(0) else units.ZONED


def zone_name(date: Any) -> str | None:
    """Name a date's zone as "Europe/Paris", "UTC" or "UTC+02:00"; None if it has no such name."""
    zone = getattr(date, "tzinfo", None)
    if zone is None:
        return None
    name: str | None = getattr(zone, "key", None) or getattr(zone, "zone", None)
    offset = zone.utcoffset(None)
    return name or (None if offset is None else str(dt.timezone(offset)))
