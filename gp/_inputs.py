"""Inputs as people have them, turned into checked, read-only float64 arrays.

Whatever is unusable (text, None, a masked entry) first becomes NaN. One search then finds the first
bad row of any kind, and the error quotes what was given there. pandas is not a dependency, so its
types are recognised by their methods.
"""

import functools
import math
import numbers
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import numpy.typing as npt

from gp import _dates
from gp._rows import fetch, is_dask, over_rows

Array = npt.NDArray[np.float64]
Rows = npt.NDArray[np.intp]

_NUMBERS = (float, int, np.bool_, Decimal, numbers.Real)
_FLOAT64 = np.dtype(np.float64)
_BLOCK_ROWS = 1 << 16  # checked at a time, so that a memory map may be larger than memory


@dataclass(frozen=True)
class Layout:
    """How the training inputs were given, so that new points are read the same way."""

    ndim: int  # 1 for (n,), 2 for (n, d)
    n_columns: int
    names: tuple[str, ...] | None  # a frame's column labels; a named Series gives one
    dated: tuple[bool, ...]  # per column
    timezone: str | None = None  # of dated input, for plots only

    def read(self, points: Any, name: str = "xo") -> Array:
        """Read new points into the training shape, (m,) or (m, d); m may be 0."""
        d = self.n_columns
        row_shape = () if self.ndim == 1 else (d,)
        if _is_plain(points) and points.shape[1:] == row_shape and not any(self.dated):
            return read_only(points.copy())
        if self.names is not None and _is_frame(points):
            picked = _match(_labels(points), self.names, name)
            array, given = _read_frame(points, picked, name)
        else:
            if self.names is not None and _is_row(points, self.names):
                labels = tuple(map(str, points.index))
                points = [list(points.iloc[_match(labels, self.names, name)])]
            array, given = _read(points, name, row_length=d)
        if given.n_columns != d and array.shape != (0,):
            shapes = "(m,) or (m, 1)" if d == 1 else f"(m, {d}), or ({d},) for one point"
            raise ValueError(f"{name} must have shape {shapes}, but has shape {array.shape}")
        if len(array):
            self._check_dated(given, name)
        if array.ndim == self.ndim:
            return array
        return array[:, 0] if self.ndim == 1 else array.reshape(len(array), d)

    def check_same(self, other: "Layout", name: str) -> None:
        """Raise a ValueError unless `other` has the same columns, with dates in the same ones."""
        if other.n_columns != self.n_columns:
            raise ValueError(
                f"{name} must have {self.n_columns} column(s), but has {other.n_columns}"
            )
        # A Series often loses or changes its name in arithmetic, so only frames are held to theirs.
        both_frames = self.names and other.names and self.ndim == other.ndim == 2
        if both_frames and other.names != self.names:
            raise ValueError(f"{name} must have the columns {self.names}, but has {other.names}")
        self._check_dated(other, name)

    def _check_dated(self, other: "Layout", name: str) -> None:
        for j, dated in enumerate(self.dated):
            if other.dated[j] != dated:
                wanted, got = ("dates", "numbers") if dated else ("numbers", "dates")
                raise ValueError(
                    f"{name} must hold {wanted}{self._in_column(j)}, as the other inputs do, "
                    f"but holds {got}"
                )

    def _in_column(self, j: int) -> str:
        if self.n_columns == 1:
            return ""
        return f" in column {self.names[j]!r}" if self.names else f" in column {j}"


def read_points(x: Any, name: str = "x", in_place: bool = False) -> tuple[Array, Layout]:
    """Read inputs as (n,) or (n, d), as given, and say how they were given; n may be 0.

    ``in_place`` leaves a Dask array, or a memory map of any type of number, where it is. The result
    is then for `gp._rows` to read.
    """
    if in_place and (is_dask(x) or (_is_mapped(x) and x.dtype.kind in "biuf" and x.ndim)):
        return _read_in_place(x, name)
    return _read(x, name)


def read_values(y: Any, name: str = "y", in_place: bool = False) -> Array:
    """Read one number per point, from a sequence, a single column or a scalar, as (n,)."""
    array, layout = read_points(y, name, in_place)
    if layout.n_columns != 1:
        raise ValueError(f"{name} must have shape (n,) or (n, 1), but has shape {array.shape}")
    if layout.dated[0]:
        raise ValueError(f"{name} must hold numbers, but holds dates from row 0")
    return array if array.ndim == 1 else array[:, 0]


def read_deviations(yerr: Any, name: str = "yerr", in_place: bool = False) -> Array:
    """Read standard deviations as (n,): values, none of them negative."""
    array = read_values(yerr, name, in_place)
    if (row := _first_failure(array, _is_not_negative)) is not None:
        raise ValueError(f"{name} must not be negative, but row {row} is {float(array[row])}")
    return array


def read_scalar(value: Any, name: str, *, zero_ok: bool = False) -> float:
    """Read one finite, positive number; a duration becomes days."""
    number = float(value) if isinstance(value, float) else _single_number(value)
    if 0 < number < math.inf:
        return number
    if zero_ok and number == 0:
        return 0.0
    sign = "non-negative" if zero_ok else "positive"
    raise ValueError(f"{name} must be one finite, {sign} number, but is {_describe(value)}")


def read_count(value: Any, name: str, least: int = 0) -> int:
    """Read a whole number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, but is {value!r}")
    return int(value)


def label_of(values: Any) -> str | None:
    """Return the name of a Series or of a frame's only column, if there is one."""
    if _is_frame(values):
        labels = _labels(values)
        return labels[0] if len(labels) == 1 else None
    # Other things have a `name` too: a Dask array's is a hash.
    label = getattr(values, "name", None) if hasattr(values, "to_numpy") else None
    return None if label is None else str(label) or None


def read_only(array: Array) -> Array:
    """Forbid writing to `array`, and return it."""
    if not is_dask(array):
        array.setflags(write=False)
    return array


def _read(values: Any, name: str, row_length: int = 1) -> tuple[Array, Layout]:
    """Read anything; where `row_length` is over 1, a flat sequence that long is one row."""
    if row_length == 1 and _is_plain(values):
        return read_only(values.copy()), _plain_layout(values.shape[1:])
    if _is_frame(values):
        return _read_frame(values, range(len(values.columns)), name)
    raw = _as_array(values, name)
    if raw.ndim == 0:
        raw = raw.reshape(1)
    elif row_length > 1 and raw.shape == (row_length,):
        raw = raw.reshape(1, row_length)
    _check_shape(raw.shape, name)
    d = raw.shape[1] if raw.ndim == 2 else 1
    label = label_of(values) if raw.ndim == 1 else None
    names = None if label is None else (label,)
    columns = raw.T if raw.ndim == 2 else [raw]

    if raw.dtype.kind in "biuf" and not isinstance(raw, np.ma.MaskedArray):
        mapped = _is_mapped(raw) and raw.dtype == _FLOAT64
        array = raw.view() if mapped else np.array(raw, dtype=np.float64, order="C")
        layout = Layout(raw.ndim, d, names, (False,) * d)
    else:
        array, dated = _convert_columns(columns)
        array = array.reshape(raw.shape)
        # A pandas column has lost its zone by now, so ask the original.
        sources = [values] if raw.ndim == 1 and _is_sequence(values) else columns
        layout = Layout(raw.ndim, d, names, dated, _timezone(sources, dated))
    return _checked(array, columns, layout, name), layout


def _is_mapped(values: Any) -> bool:
    # The copy of a memory map keeps the class, but has no file.
    return isinstance(values, np.memmap) and bool(values.filename)


def _read_in_place(values: Any, name: str) -> tuple[Array, Layout]:
    if not hasattr(values, "dtype") or not hasattr(values, "reshape"):
        raise ValueError(f"{name} must be a Dask array: use its to_dask_array(lengths=True)")
    _check_shape(values.shape, name)
    if values.dtype.kind not in "biufmM" or not values.ndim:
        raise ValueError(f"{name} must hold rows of real numbers or dates, but is {values!r}")
    array = _lazy_floats(values) if is_dask(values) else values.view()
    layout = _plain_layout(array.shape[1:])
    layout = replace(layout, dated=(values.dtype.kind == "M",) * layout.n_columns)
    if (row := _first_failure(array, np.isfinite)) is not None:
        (bad,) = fetch([array], slice(row, row + 1))
        _checked(bad, bad.reshape(-1, 1), layout, name, row)
    return read_only(array), layout


def _lazy_floats(values: Any) -> Any:
    """A Dask array of its own, since assigning to the user's would otherwise change the model."""
    array = values.copy()
    if np.isnan(array.shape).any():
        array.compute_chunk_sizes()
    return array.map_blocks(_convert_chunk, meta=np.empty((0,) * array.ndim))


def _convert_chunk(chunk: npt.NDArray[Any]) -> Array:
    return _convert_column(chunk)[0]


def _first_failure(array: Any, test: Callable[[Array], Any]) -> int | None:
    """The first row that has an entry which fails a test."""
    n_good, failed = over_rows(functools.partial(_run_of, test), _longer_run, [array], _BLOCK_ROWS)
    return n_good if failed else None


def _run_of(test: Callable[[Array], Any], block: Array) -> tuple[int, bool]:
    """How many rows pass before one fails, and whether one does."""
    passed = test(block)
    if passed.all():
        return len(block), False
    return int(passed.argmin()) // (passed.size // len(block)), True


def _longer_run(first: tuple[int, bool], second: tuple[int, bool]) -> tuple[int, bool]:
    return first if first[1] else (first[0] + second[0], second[1])


def _is_not_negative(block: Array) -> Any:
    return block >= 0


def _is_plain(values: Any) -> bool:
    """Recognise what needs only copying: on small problems, the general route would dominate."""
    return (
        type(values) is np.ndarray
        and values.dtype == _FLOAT64
        and 1 <= values.ndim <= 2
        and 0 < int(np.count_nonzero(np.isfinite(values))) == values.size
    )


@functools.cache
def _plain_layout(row_shape: tuple[int, ...]) -> Layout:
    d = math.prod(row_shape)
    return Layout(1 + len(row_shape), d, None, (False,) * d)


def _read_frame(frame: Any, picked: Sequence[int], name: str) -> tuple[Array, Layout]:
    """Read the columns at positions `picked`, one by one, since each has its own type."""
    _check_shape((len(frame), len(picked)), name)
    labels = _labels(frame)
    by_position = getattr(frame, "iloc", frame)
    sources = [by_position[:, j] for j in picked]
    columns = [_as_array(source, name) for source in sources]
    array, dated = _convert_columns(columns)
    names = tuple(labels[j] for j in picked)
    layout = Layout(2, len(picked), names, dated, _timezone(sources, dated))
    return _checked(array, columns, layout, name), layout


def _is_frame(values: Any) -> bool:
    # Ask the class: a Series answers to its row labels as attributes.
    return hasattr(type(values), "columns") and hasattr(values, "to_numpy")


def _is_row(values: Any, names: tuple[str, ...]) -> bool:
    """Tell a pandas row from a Series of points, which only a single column can have."""
    if not hasattr(values, "iloc"):
        return False
    return len(names) > 1 or (values.index.dtype.kind == "O" and names[0] in values.index)


def _labels(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, frame.columns))


def _match(labels: tuple[str, ...], wanted: tuple[str, ...], name: str) -> list[int]:
    """Find the position of each wanted column among `labels`."""
    if labels == wanted:
        return list(range(len(labels)))
    if missing := [label for label in wanted if label not in labels]:
        raise ValueError(f"{name} lacks the column(s) {missing}; it has {_describe(list(labels))}")
    for label in wanted:
        if labels.count(label) > 1 or wanted.count(label) > 1:
            raise ValueError(
                f"{name} cannot be matched by column name, since several are called {label!r}"
            )
    return [labels.index(label) for label in wanted]


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) > 2 or shape[1:] == (0,):
        raise ValueError(f"{name} must be a sequence or a table of columns, but has shape {shape}")


def _as_array(values: Any, name: str) -> npt.NDArray[Any]:
    """Make an array of any dtype, with every value as it was given."""
    if type(values) is np.ndarray or isinstance(values, np.memmap):
        return values
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.ma.array(np.asarray(values), mask=values.mask)
    if not isinstance(values, list | tuple):
        return np.asarray(_dates.without_zone(values))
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
    widths = [len(row) if _is_sequence(row) else None for row in rows]
    for i, width in enumerate(widths):
        if width != widths[0]:
            got, wanted = (
                "a scalar" if w is None else f"of length {w}" for w in (width, widths[0])
            )
            raise ValueError(f"{name} is ragged: row {i} is {got}, but row 0 is {wanted}")
    if widths[0] is None:
        return np.fromiter(rows, object)
    return np.fromiter((v for row in rows for v in row), object).reshape(len(rows), widths[0])


def _is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0


def _convert_columns(columns: Any) -> tuple[Array, tuple[bool, ...]]:
    converted, dated = zip(*map(_convert_column, columns), strict=True)
    return np.stack(converted, axis=1), dated


def _convert_column(column: npt.NDArray[Any]) -> tuple[Array, bool]:
    """Give a column as floats, NaN where it is unusable, and say whether it holds dates."""
    if isinstance(column, np.ma.MaskedArray):
        floats, dated = _convert_column(column.data)
        return np.where(column.mask, np.nan, floats), dated
    kind = column.dtype.kind
    if kind in "biuf" or (kind == "O" and set(map(type, column)) == {float}):
        return np.asarray(column, dtype=np.float64), False
    if kind in "mM":
        return _dates.array_to_days(column), kind == "M"
    if kind == "c" and column.imag.any():  # point at the row that made the array complex
        return np.where(column.imag == 0, column.real, np.nan).astype(np.float64), False
    cells = [_convert_value(value) for value in column]
    first = next((meaning for number, meaning in cells if math.isfinite(number)), None)
    floats = np.array([number if meaning == first else np.nan for number, meaning in cells])
    return floats, first == "date"


def _convert_value(value: Any) -> tuple[float, str | None]:
    """Give a value as a float, NaN if it is unusable, and say what it stands for."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    value = _dates.unwrap(value)
    if isinstance(value, _dates.DATES):
        return _dates.scalar_to_days(value), "date"
    if isinstance(value, _dates.DURATIONS):  # before numbers: timedelta64 counts as an integer
        return _dates.scalar_to_days(value), "duration"
    try:
        return (float(value), "number") if isinstance(value, _NUMBERS) else (math.nan, None)
    except (OverflowError, ValueError):  # an enormous integer, a signalling Decimal NaN
        return math.nan, None


def _single_number(value: Any) -> float:
    """Give the one number or duration that `value` holds, or else NaN."""
    if _is_sequence(value) and len(value) == 1:
        flat = np.ravel(value)
        value = flat[0] if flat.size == 1 else None
    number, meaning = _convert_value(value)
    if meaning is None or meaning == "date" or np.asarray(value).dtype == bool:
        return math.nan
    return number


def _timezone(columns: Any, dated: tuple[bool, ...]) -> str | None:
    """Name the zone of the first date."""
    if not any(dated):
        return None
    column = columns[dated.index(True)]
    return _dates.zone_name(getattr(column, "iloc", column)[0]) if len(column) else None


def _checked(array: Array, columns: Any, layout: Layout, name: str, first_row: int = 0) -> Array:
    """Return `array` read-only, or raise at its first bad row, quoting the original `columns`."""
    for start in range(0, len(array), _BLOCK_ROWS):
        finite = np.isfinite(array[start : start + _BLOCK_ROWS])
        if np.count_nonzero(finite) < finite.size:
            i, j = divmod(int(finite.argmin()), layout.n_columns)
            value = columns[j][start + i]
            number, meaning = _convert_value(value)
            problem = _describe(value)
            if math.isfinite(number):
                problem = f"a {meaning}, unlike the rows before it: {problem}"
            elif isinstance(value, str) and value[:4].isdigit() and value[4:5] in ("-", "/"):
                problem += "; if it is a date, give it as one, such as a numpy.datetime64"
            raise ValueError(
                f"{name} must hold {'dates' if layout.dated[j] else 'finite, real numbers'}, "
                f"but row {first_row + start + i}{layout._in_column(j)} is {problem}"
            )
    return read_only(array)


def _describe(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {reprlib.repr(str(value))}"
    if value is np.ma.masked:
        return "masked"
    return str(value) if isinstance(value, (np.generic, *_dates.DATES)) else reprlib.repr(value)
