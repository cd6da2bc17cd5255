"""Values of any type as floats. Whatever is unusable (text, None, a masked entry) becomes NaN."""

import math
import numbers
import reprlib
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import numpy.typing as npt

from gp._arrays import Array
from gp._inputs import dates

_NUMBERS = (float, int, np.bool_, Decimal, numbers.Real)


def as_array(values: Any, name: str) -> npt.NDArray[Any]:
    """Make an array of any dtype, with every value as it was given."""
    if type(values) is np.ndarray or isinstance(values, np.memmap):
        return values
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.ma.array(np.asarray(values), mask=values.mask)
    if not isinstance(values, list | tuple):
        return np.asarray(dates.without_zone(values))
    if not any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, values))):
        try:
            array = np.asarray(values)
            if array.dtype.kind in "biuf":
                return array
        except (ValueError, OverflowError):
            pass  # ragged, or dates with no unit in common: both are sorted out below
    return _as_objects(values, name)


def _as_objects(rows: Sequence[Any], name: str) -> npt.NDArray[np.object_]:
    """Keep each value of a list apart.

    NumPy would find one dtype for all: numbers beside text turn into text, masks are dropped, and
    dates overflow in the finest unit among them.
    """
    widths = [len(row) if is_sequence(row) else None for row in rows]
    for i, width in enumerate(widths):
        if width != widths[0]:
            got, wanted = (
                "a scalar" if w is None else f"of length {w}" for w in (width, widths[0])
            )
            raise ValueError(f"{name} is ragged: row {i} is {got}, but row 0 is {wanted}")
    if widths[0] is None:
        return np.fromiter(rows, object)
    return np.fromiter((v for row in rows for v in row), object).reshape(len(rows), widths[0])


def is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0


def convert_columns(columns: Any) -> tuple[Array, tuple[bool, ...]]:
    converted, dated = zip(*map(convert_column, columns), strict=True)
    return np.stack(converted, axis=1), dated


def convert_column(column: npt.NDArray[Any]) -> tuple[Array, bool]:
    """Give a column as floats, NaN where it is unusable, and say whether it holds dates."""
    if isinstance(column, np.ma.MaskedArray):
        floats, dated = convert_column(column.data)
        return np.where(column.mask, np.nan, floats), dated
    kind = column.dtype.kind
    if kind in "biuf" or (kind == "O" and set(map(type, column)) == {float}):
        return np.asarray(column, dtype=np.float64), False
    if kind in "mM":
        return dates.array_to_days(column), kind == "M"
    if kind == "c" and column.imag.any():  # point at the row that made the array complex
        return np.where(column.imag == 0, column.real, np.nan).astype(np.float64), False
    cells = [convert_value(value) for value in column]
    first = next((meaning for number, meaning in cells if math.isfinite(number)), None)
    floats = np.array([number if meaning == first else np.nan for number, meaning in cells])
    return floats, first == "date"


def convert_value(value: Any) -> tuple[float, str | None]:
    """Give a value as a float, NaN if it is unusable, and say what it stands for."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    value = dates.unwrap(value)
    if isinstance(value, dates.DATES):
        return dates.scalar_to_days(value), "date"
    if isinstance(value, dates.DURATIONS):  # before numbers: timedelta64 counts as an integer
        return dates.scalar_to_days(value), "duration"
    try:
        return (float(value), "number") if isinstance(value, _NUMBERS) else (math.nan, None)
    except (OverflowError, ValueError):  # an enormous integer, a signalling Decimal NaN
        return math.nan, None


def describe(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {reprlib.repr(str(value))}"
    if value is np.ma.masked:
        return "masked"
    return str(value) if isinstance(value, (np.generic, *dates.DATES)) else reprlib.repr(value)
