"""Points and observations. One search finds the first bad row of any kind, to quote it."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from gp._arrays import Array, read_only
from gp._inputs import dates
from gp._inputs.cells import (
    as_array,
    convert_column,
    convert_columns,
    convert_value,
    describe,
    is_sequence,
)
from gp._inputs.frames import column_labels, is_frame, label_of, labels_of, match_labels
from gp._rows import SCAN_ROWS, fetch, first_failure, is_dask, repeated

_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True)
class Layout:
    """How the training inputs were given, so that new points are read the same way."""

    ndim: int  # 1 for (n,), 2 for (n, d)
    n_columns: int
    names: tuple[str, ...] | None  # a frame's column labels; a named Series gives one
    dated: tuple[bool, ...]  # per column
    timezone: str | None = None  # of dated input, for plots only

    @property
    def column_names(self) -> tuple[str, ...]:
        """For people to read: the given names, or else x, or x[0], x[1], ..."""
        d = self.n_columns
        return self.names or (("x",) if d == 1 else tuple(f"x[{j}]" for j in range(d)))

    def read(self, points: Any, name: str = "xo") -> Array:
        """Read new points into the training shape, (m,) or (m, d); m may be 0."""
        d = self.n_columns
        row_shape = () if self.ndim == 1 else (d,)
        if _is_plain(points) and points.shape[1:] == row_shape and not any(self.dated):
            return read_only(np.array(points, order="C"))
        if self.names is not None and is_frame(points):
            picked = match_labels(labels_of(points), self.names, name)
            array, given = _read_frame(points, picked, name)
        else:
            if self.names is not None and (labels := column_labels(points, self.names)):
                points = [list(points.iloc[match_labels(labels, self.names, name)])]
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
    if (row := first_failure(array, _is_not_negative)) is not None:
        raise ValueError(f"{name} must not be negative, but row {row} is {float(array[row])}")
    return array


def read_errors(yerr: Any, x: Array | None, in_place: bool = False) -> Array | None:
    """``yerr`` for the points x; a plain number is the same for all."""
    if yerr is None:
        return None
    errors = read_deviations(yerr, "yerr", in_place)
    if np.ndim(yerr) or x is None:
        return errors
    return repeated(errors[0], x) if in_place else read_deviations(errors.repeat(len(x)))


def _is_not_negative(block: Array) -> Any:
    return block >= 0


def _read(values: Any, name: str, row_length: int = 1) -> tuple[Array, Layout]:
    """Read anything; where `row_length` is over 1, a flat sequence that long is one row."""
    if row_length == 1 and _is_plain(values):
        return read_only(values.copy()), _plain_layout(values.shape[1:])
    if is_frame(values):
        return _read_frame(values, range(len(values.columns)), name)
    raw = as_array(values, name)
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
        array, dated = convert_columns(columns)
        array = array.reshape(raw.shape)
        # A pandas column has lost its zone by now, so ask the original.
        sources = [values] if raw.ndim == 1 and is_sequence(values) else columns
        layout = Layout(raw.ndim, d, names, dated, _timezone(sources, dated))
    return _checked(array, columns, layout, name), layout


def _read_frame(frame: Any, picked: Sequence[int], name: str) -> tuple[Array, Layout]:
    """Read the columns at positions `picked`, one by one, since each has its own type."""
    _check_shape((len(frame), len(picked)), name)
    labels = labels_of(frame)
    by_position = getattr(frame, "iloc", frame)
    sources = [by_position[:, j] for j in picked]
    columns = [as_array(source, name) for source in sources]
    array, dated = convert_columns(columns)
    names = tuple(labels[j] for j in picked)
    layout = Layout(2, len(picked), names, dated, _timezone(sources, dated))
    return _checked(array, columns, layout, name), layout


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
    if (row := first_failure(array, np.isfinite)) is not None:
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
    return convert_column(chunk)[0]


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) > 2 or shape[1:] == (0,):
        raise ValueError(f"{name} must be a sequence or a table of columns, but has shape {shape}")


def _timezone(columns: Any, dated: tuple[bool, ...]) -> str | None:
    """Name the zone of the first date."""
    if not any(dated):
        return None
    column = columns[dated.index(True)]
    return dates.zone_name(getattr(column, "iloc", column)[0]) if len(column) else None


def _checked(array: Array, columns: Any, layout: Layout, name: str, first_row: int = 0) -> Array:
    """Return `array` read-only, or raise at its first bad row, quoting the original `columns`."""
    for start in range(0, len(array), SCAN_ROWS):
        finite = np.isfinite(array[start : start + SCAN_ROWS])
        if np.count_nonzero(finite) < finite.size:
            i, j = divmod(int(finite.argmin()), layout.n_columns)
            value = columns[j][start + i]
            number, meaning = convert_value(value)
            problem = describe(value)
            if math.isfinite(number):
                problem = f"a {meaning}, unlike the rows before it: {problem}"
            elif isinstance(value, str) and value[:4].isdigit() and value[4:5] in ("-", "/"):
                problem += "; if it is a date, give it as one, such as a numpy.datetime64"
            raise ValueError(
                f"{name} must hold {'dates' if layout.dated[j] else 'finite, real numbers'}, "
                f"but row {first_row + start + i}{layout._in_column(j)} is {problem}"
            )
    return read_only(array)
