"""Points as checked floats, and the layout in which they were given."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from gp._backend.rows import computed
from gp._inputs import cells, dates, frames, labels
from gp._inputs.cells import EXACT_BELOW, as_array, check_distinct, convert_column, describe
from gp._inputs.labels import Labels
from gp._inputs.units import DATES, DURATION, NUMBER, PLAIN, ZONED, Unit, in_unit, split
from gp._util.arrays import Array, read_only
from gp._util.errstate import never_trapping


@dataclass(frozen=True)
class Layout:
    """How the training inputs were given, so that new points are read the same way."""

    ndim: int  # 1 for (n,), 2 for (n, d)
    n_columns: int
    names: tuple[str, ...] | None  # a frame's column names; a named Series gives one
    dated: tuple[bool, ...]  # per column
    timezone: str | None = None  # of the first dated column, for plots
    # Per column, as in `gp._inputs.units`. None where they are not known, as in older files.
    units: tuple[str, ...] | None = field(default=None, compare=False)
    numbered: bool = False  # whether some of the names were integers
    labels: Labels = ()  # sorted when first read; any that come later follow them
    # Per column, the integers as given that float64 may have rounded. Empty if there are none.
    large: tuple[Any, ...] = field(default=(), compare=False, repr=False)

    @property
    def column_names(self) -> tuple[str, ...]:
        """For people to read: the given names, or else x, or x[0], x[1], ..."""
        d = self.n_columns
        return self.names or (("x",) if d == 1 else tuple(f"x[{j}]" for j in range(d)))

    @property
    def in_days(self) -> list[int]:
        """The columns that were dates or durations."""
        return [j for j, dated in enumerate(self.dated) if dated or self.unit(j) == DURATION]

    @property
    def labelled(self) -> list[int]:
        """The columns that hold the codes of labels."""
        return [j for j, own in enumerate(self.labels) if own is not None]

    def labels_of(self, j: int) -> tuple[Any, ...] | None:
        """A column's labels in the order of their codes, or None if it holds numbers."""
        return self.labels[j] if self.labels else None

    def including(self, points: Any, name: str) -> "Layout":
        """With the labels and large integers of some new points. Old labels keep their codes."""
        if not self.labels and getattr(getattr(points, "dtype", None), "kind", None) == "f":
            return self
        found = read(points, name, self.names, self.n_columns, self.labels, growing=True).layout
        if found.n_columns != self.n_columns:
            return self
        large = self.large or found.large
        if self.large and found.large:
            pairs = zip(self.large, found.large, strict=True)
            large = tuple(_joined(*pair, name + self.in_column(j)) for j, pair in enumerate(pairs))
        return replace(self, labels=found.labels, large=large)

    def unit(self, j: int) -> str | None:
        if self.units is not None:
            return self.units[j]
        zoned = self.timezone not in (None, "UTC") and True in self.dated
        return ZONED if zoned and j == self.dated.index(True) else None

    def read(self, points: Any, name: str = "xo", stored: Any = None) -> Array:
        """Read new points into the training shape, (m,) or (m, d), units and codes; m may be 0.

        The model's ``stored`` x, or a slice of its rows, is known to hold codes and days already.
        """
        d = self.n_columns
        row_shape = () if self.ndim == 1 else (d,)
        numeric = not (self.labels or any(self.dated) or DURATION in (self.units or ()))
        if numeric and (array := _plain(points)) is not None and array.shape[1:] == row_shape:
            return array
        if not numeric and _are_rows_of(points, stored):
            return read_only(np.array(points, float, order="C"))
        given = read(points, name, self.names, d, self.labels)
        array = given.array
        if given.layout.n_columns != d and array.shape != (0,):
            shapes = "(m,) or (m, 1)" if d == 1 else f"(m, {d}), or ({d},) for one point"
            raise ValueError(f"{name} must have shape {shapes}, but has shape {array.shape}")
        if len(array) and not isinstance(points, Converted):
            self._check_dated(given.layout, name)
            array = given.in_units([self.unit(j) for j in range(d)], name)
        return array if array.ndim == self.ndim else array.reshape(len(array), *row_shape)

    def check_same(self, other: "Layout", name: str) -> None:
        """Raise a ValueError unless `other` has the same columns, units and codes."""
        if other.n_columns != self.n_columns:
            raise ValueError(
                f"{name} must have {self.n_columns} column(s), but has {other.n_columns}"
            )
        # A Series often loses or changes its name in arithmetic, so only frames are held to theirs.
        both_frames = self.names and other.names and self.ndim == other.ndim == 2
        if both_frames and other.names != self.names:
            raise ValueError(f"{name} must have the columns {self.names}, but has {other.names}")
        self._check_dated(other, name)
        for j, unit in enumerate(other.units or ()):
            in_unit(0.0, Unit(unit), self.unit(j), name + self.in_column(j))
        self.check_labels(other, name)

    def check_labels(self, other: "Layout", name: str) -> None:
        """Raise a ValueError unless each of these codes means the same in `other`."""
        for j in range(min(self.n_columns, other.n_columns)):
            own, given = self.labels_of(j), other.labels_of(j)
            if own != (given and given[: len(own or given)]):
                wanted, got = (
                    "numbers" if each is None else f"the labels {describe(list(each))}"
                    for each in (own, given)
                )
                raise ValueError(f"{name} must hold {wanted}{self.in_column(j)}, but holds {got}")

    def _check_dated(self, other: "Layout", name: str) -> None:
        for j, dated in enumerate(self.dated):
            if other.dated[j] != dated:
                wanted, got = ("dates", "numbers") if dated else ("numbers", "dates")
                raise ValueError(
                    f"{name} must hold {wanted}{self.in_column(j)}, as the other inputs do, "
                    f"but holds {got}"
                )

    def in_column(self, j: int) -> str:
        if self.n_columns == 1:
            return ""
        return f" in column {self.names[j]!r}" if self.names else f" in column {j}"


@dataclass(frozen=True, eq=False)
class Converted:
    """Points that are already checked floats in the shape and the units of a layout."""

    points: Array
    layout: Layout

    def __len__(self) -> int:
        return len(self.points)


class Reading(NamedTuple):
    array: Array
    layout: Layout
    units: Sequence[Unit]  # per column

    def in_units(self, wanted: Sequence[str | None], name: str, spread: bool = False) -> Array:
        """The array with each column in a wanted unit; see `gp._inputs.units.in_unit`."""
        array = self.array
        for j, (unit, target) in enumerate(zip(self.units, wanted, strict=True)):
            if unit.name != target and (unit.name or target):
                where = (slice(None), j)[: array.ndim]
                old = array[where]
                new = in_unit(old, unit, target, name + self.layout.in_column(j), spread)
                if new is not old:
                    array = array.copy() if array is self.array else array
                    array[where] = new
        return read_only(array)


def read(
    values: Any,
    name: str,
    names: tuple[str, ...] | None = None,
    row_length: int = 1,
    known: Labels | None = (),
    growing: bool = False,
    first_row: int = 0,
) -> Reading:
    """Read anything into memory, taking the columns called `names` if its columns have names.

    Where `row_length` is over 1, a flat sequence that long is one row. `known` and `growing` are as
    for `labels.of_columns`. Errors count the rows from `first_row`.
    """
    if not known and (array := _plain(values)) is not None:
        array = array[None] if row_length > 1 and array.shape == (row_length,) else array
        layout = plain_layout(array.shape[1:])
        return Reading(array, layout, (PLAIN,) * layout.n_columns)
    if isinstance(values, Converted):
        found = [Unit(values.layout.unit(j) or NUMBER) for j in range(values.layout.n_columns)]
        return Reading(values.points, values.layout, found)
    (values,) = computed([values])
    if frames.is_frame(values):
        table = _split_frame(values, name, names)
    else:
        table = _split_array(values, name, names, row_length)
    return _convert(table, name, known, growing, first_row)


def _are_rows_of(points: Any, x: Any) -> bool:
    if not (isinstance(points, np.ndarray) and isinstance(x, np.ndarray) and points.ndim):
        return False
    same_columns = (points.shape[1:], points.strides[1:]) == (x.shape[1:], x.strides[1:])
    return same_columns and np.may_share_memory(points, x)


def _plain(values: Any) -> Array | None:
    """A read-only copy of ordinary numbers, which need no other care; None for anything else."""
    kind = type(values)
    if kind in (float, int) or (kind is list and set(map(type, values)) <= {float, int}):
        values = np.array(values, ndmin=1)
    elif kind not in (np.ndarray, np.memmap):
        return None
    if values.dtype.char not in "?bBhHiIlLqQfd" or values.ndim not in (1, 2) or not values.size:
        return None
    array = np.array(values, np.float64, order="C")
    # This also catches NaN and infinity.
    return read_only(array) if array.min() > -EXACT_BELOW and array.max() < EXACT_BELOW else None


@functools.cache
def plain_layout(row_shape: tuple[int, ...], unit: str = NUMBER) -> Layout:
    d = math.prod(row_shape)
    return Layout(1 + len(row_shape), d, None, (unit in DATES,) * d, units=(unit,) * d)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) > 2 or shape[1:] == (0,):
        raise ValueError(f"{name} must be a sequence or a table of columns, but has shape {shape}")


# ---- All other input goes column by column, since each may have its own type


class _Table(NamedTuple):
    columns: Sequence[Any]  # from `as_array`
    units: Sequence[Unit]
    sources: Sequence[Any]  # the columns in their own types, which know of zones and categories
    ndim: int
    names: tuple[str, ...] | None
    numbered: bool = False


def _split_frame(frame: Any, name: str, names: tuple[str, ...] | None) -> _Table:
    own = frames.labels_of(frame)
    picked = frames.match_labels(own, names or own, name)
    check_shape((len(frame), len(picked)), name)
    sources = [frames.column_of(frame, j) for j in picked]
    columns, units = zip(*(as_array(source, name) for source in sources), strict=True)
    for column in columns:
        check_shape((len(frame), len(picked), *column.shape[1:]), name)
    return _Table(columns, units, sources, 2, names or own, frames.is_numbered(frame))


def _split_array(values: Any, name: str, names: tuple[str, ...] | None, row_length: int) -> _Table:
    values, names = frames.matched_rows(values, names, name)
    raw, unit = as_array(values, name)
    if raw.ndim == 0 or (row_length > 1 and raw.shape == (row_length,)):
        raw = raw[None]
    check_shape(raw.shape, name)
    if raw.ndim == 2:
        return _Table(columns := list(raw.T), [unit] * len(columns), columns, 2, names)
    label = frames.label_of(values)
    return _Table([raw], [unit], [split(values)[0]], 1, None if label is None else (label,))


@never_trapping
def _convert(
    table: _Table, name: str, known: Labels | None, growing: bool, first_row: int
) -> Reading:
    columns, n, d = table.columns, len(table.columns[0]), len(table.columns)
    coded = labels.of_columns(columns, table.sources, known, growing)
    floats, units = np.empty((n, d)), [PLAIN] * d
    for j, column in enumerate(columns):
        if coded and (own := coded[j]) is not None:
            floats[:, j] = labels.codes_of(column, own)
        else:
            floats[:, j], units[j] = convert_column(column, table.units[j])
    dated, zone = tuple(unit.name in DATES for unit in units), None
    if any(dated):
        j = dated.index(True)
        source = table.sources[j] if columns[j].dtype.kind == "M" else columns[j]
        zone = dates.zone_name(dates.first_of(source))
    unit_names = tuple(unit.name for unit in units) if n else None
    layout = Layout(table.ndim, d, table.names, dated, zone, unit_names, table.numbered, coded)

    if not (finite := np.isfinite(floats)).all():
        i, j = divmod(int(finite.argmin()), d)
        if (own := layout.labels_of(j)) is not None:
            wanted, fault = "labels", labels.fault(columns[j][i], own)
        else:
            wanted = "dates" if dated[j] else "finite, real numbers"
            fault = cells.fault(columns[j], i)
            fault += labels.why_not_labels(columns[j]) if known is None else ""
        row = f"row {first_row + i}{layout.in_column(j)}"
        raise ValueError(f"{name} must hold {wanted}, but {row} is {fault}")
    for j, column in enumerate(columns):
        check_distinct(column, floats[:, j], name + layout.in_column(j), dated[j])
    large = tuple(map(cells.large_integers, columns, floats.T))
    if any(map(len, large)):
        layout = replace(layout, large=large)
    return Reading(read_only(floats if table.ndim == 2 else floats[:, 0].copy()), layout, units)


def _joined(old: Any, new: Any, name: str) -> Any:
    """The large integers of two parts of a column, unless rounding merges two of them."""
    both = np.concatenate([old, new], dtype=old.dtype if old.dtype == new.dtype else object)
    check_distinct(both, convert_column(both)[0], f"{name}, with the earlier rows,")
    return both
