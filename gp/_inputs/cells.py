"""Values of any type as floats. Whatever is unusable (text, None, a masked entry) becomes NaN."""

import contextlib
import itertools
import math
import numbers
import reprlib
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import numpy.typing as npt

from gp._inputs import dates, units
from gp._inputs.units import PLAIN, Unit
from gp._util.arrays import Array

EXACT_BELOW = 2.0**53  # float64 holds every integer up to here

_NUMBERS = (float, int, np.bool_, Decimal, numbers.Real)


def as_array(values: Any, name: str) -> tuple[npt.NDArray[Any], Unit]:
    """Make an array of any dtype, with every value and mask as it was given, and find its unit."""
    if type(values) is np.ndarray:
        return values, PLAIN
    if isinstance(values, list | tuple):
        return _from_list(values, name), PLAIN
    bare, unit = units.split(values)
    if hasattr(getattr(bare, "type", None), "index_type"):
        bare = bare.cast(bare.type.value_type)  # Arrow would fill a missing category with another
    array = np.asanyarray(dates.without_zone(bare))
    if _is_masked(array):
        return np.ma.array(np.asarray(array), mask=array.mask), unit
    array = np.asarray(array)
    if array.dtype.kind == "M":  # which has lost its zone
        unit = Unit(dates.unit_of(dates.first_of(bare)))
    return array, unit


def shape_of(values: Any) -> tuple[int, ...]:
    """`numpy.shape`, also for lists that NumPy cannot read."""
    return tuple(getattr(values, "shape", None) or as_array(values, "")[0].shape)


def _is_masked(values: Any) -> bool:
    # astropy has masked arrays of its own.
    return isinstance(values, np.ndarray) and bool(np.any(getattr(values, "mask", False)))


def _has_mask_or_unit(value: Any) -> bool:
    return _is_masked(value) or units.split(value)[1] is not PLAIN


def _from_list(rows: Sequence[Any], name: str) -> npt.NDArray[Any]:
    nested = len(rows) and all(issubclass(kind, list | tuple) for kind in set(map(type, rows)))
    cells = list(itertools.chain.from_iterable(rows)) if nested else rows
    kinds = set(map(type, cells))
    odd = {k for k in kinds if issubclass(k, np.ma.MaskedArray) or units.may_have_unit(k)}
    if not (odd and any(map(_has_mask_or_unit, (v for v in cells if type(v) in odd)))):
        # Rows may be ragged, or dates have no unit in common: both are sorted out below.
        with contextlib.suppress(ValueError, OverflowError):
            array = np.asarray(rows)
            if array.dtype.kind in "biu":
                return array
            if array.dtype.kind == "f" and not (abs(array) >= np.float64(EXACT_BELOW)).any():
                return array
    return _as_objects(rows, name)


def _as_objects(rows: Sequence[Any], name: str) -> npt.NDArray[np.object_]:
    """Keep each value of a list apart.

    NumPy would find one dtype for all: numbers beside text turn into text, masks and units are
    dropped, large integers are rounded, and dates overflow in the finest unit among them.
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


def convert_column(column: npt.NDArray[Any], unit: Unit = PLAIN) -> tuple[Array, Unit]:
    """Give a column from `as_array` as floats, NaN where it is unusable, and with their unit."""
    if isinstance(column, np.ma.MaskedArray):
        floats, unit = convert_column(column.data, unit)
        return np.where(column.mask, np.nan, floats), unit
    kind = column.dtype.kind
    if kind in "biuf" or (kind == "O" and set(map(type, column)) == {float}):
        return np.asarray(column, dtype=np.float64), unit
    if kind == "m":
        return dates.array_to_days(column), Unit(units.DURATION)
    if kind == "M":
        return dates.array_to_days(column), unit if unit.name in units.DATES else Unit(units.NAIVE)
    if kind == "c" and column.imag.any():  # point at the row that made the array complex
        return np.where(column.imag == 0, column.real, np.nan).astype(np.float64), unit
    cells = [convert_value(value) for value in column]
    found = [own for number, own in cells if math.isfinite(number)] or [unit]
    # UTC goes with any date, so the first other one says which kind they are.
    first = next((own for own in found if own.name != units.UTC), found[0])
    first = first if first.name in units.DATES and found[0].name in units.DATES else found[0]
    return np.array([_like(*cell, first.name) for cell in cells]), first if first.name else unit


def _like(number: float, unit: Unit, wanted: str) -> float:
    """One value in the unit of its column, or NaN if it is of another kind."""
    if unit.name == wanted:
        return number
    if _kind_of(unit.name) == _kind_of(wanted):
        with contextlib.suppress(ValueError):
            return float(units.in_unit(number, unit, wanted, ""))
    return math.nan


def _kind_of(unit: str) -> str:
    if unit in units.DATES:
        return "date"
    return "quantity" if units.physical(unit) else unit or "number"


def convert_value(given: Any) -> tuple[float, Unit]:
    """Give a value as a float, NaN if it is unusable, and say what it stands for."""
    value, unit = units.split(given)
    if isinstance(value, np.ndarray) and value.ndim == 0 and not _is_masked(value):
        value = np.asarray(value)[()]
    value = dates.unwrap(value)
    if isinstance(value, dates.DATES):
        return dates.scalar_to_days(value), Unit(dates.unit_of(given))
    if isinstance(value, dates.DURATIONS):  # before numbers: timedelta64 counts as an integer
        return dates.scalar_to_days(value), Unit(units.DURATION)
    try:
        return float(value) if isinstance(value, _NUMBERS) else math.nan, unit
    except (OverflowError, ValueError):  # an enormous integer, a signalling Decimal NaN
        return math.nan, unit


def merged_pair(column: npt.NDArray[Any], floats: Array, dated: bool = False) -> list[Any]:
    """Two different values of a column that became the same float, if rounding merged any."""
    if dated:
        # Instants are rounded to about 300 ns, which matters only if all lie close together.
        if not len(floats) or np.ptp(floats) > 1e6 * np.spacing(abs(floats[0])):
            return []
        rows = np.arange(len(floats)) if column.dtype.kind == "M" else np.arange(0)
    elif column.dtype.kind in "iuO":
        rows = np.flatnonzero(abs(floats) >= EXACT_BELOW)
    else:
        return []
    rows = rows[np.argsort(floats[rows])]
    left, right = rows[:-1], rows[1:]
    merged = np.flatnonzero((floats[left] == floats[right]) & (column[left] != column[right]))
    return [column[side[k]] for k in merged[:1] for side in (left, right)]


def check_distinct(column: npt.NDArray[Any], floats: Array, name: str, dated: bool = False) -> None:
    if pair := merged_pair(column, floats, dated):
        raise ValueError(
            f"{name} holds {pair[0]} and {pair[1]}, which are the same number in float64. Subtract "
            "an origin first or, if they are labels, give them as pandas categories"
        )


def large_integers(column: npt.NDArray[Any], floats: Array) -> npt.NDArray[Any]:
    """Those that float64 may have rounded, as they were given."""
    large = column[abs(floats) >= EXACT_BELOW] if column.dtype.kind in "iuO" else column[:0].copy()
    return np.asarray(large)


def fault(column: Any, row: int) -> str:
    """Describe a cell that became NaN."""
    value = column[row]
    number, unit = convert_value(value)
    if math.isfinite(number):
        kind = unit.name if unit.name in units.DATES else _kind_of(unit.name)
        return f"a {kind}, unlike the rows before it: {describe(value)}"
    if isinstance(value, str) and value[:4].isdigit() and value[4:5] in ("-", "/"):
        return f"{describe(value)}; if it is a date, give it as one, such as a numpy.datetime64"
    if isinstance(value, str) and _spells_number(value):
        # One such cell in a file turns its whole column into text.
        texts = ((i, cell) for i, cell in enumerate(column) if isinstance(cell, str))
        for i, cell in texts:
            if not _spells_number(cell):
                return f"{describe(value)}, perhaps because row {i} is {describe(cell)}"
    return describe(value)


def _spells_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def describe(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {reprlib.repr(str(value))}"
    if _is_masked(value):
        return "masked"
    plain = isinstance(value, (np.generic, *dates.DATES)) or units.split(value)[1].name
    return str(value) if plain else reprlib.repr(value)
