"""Points, and how they were given. One search finds the first bad row of any kind, to quote it."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from gp._backend.rows import SCAN_ROWS, computed
from gp._inputs import dates, frames, labels
from gp._inputs.cells import (
    EXACT_BELOW,
    as_array,
    convert_column,
    convert_value,
    describe,
    kind_of,
    merged_pair,
)
from gp._inputs.labels import ANY_LABELS, NO_LABELS, KnownLabels, Labels
from gp._inputs.units import DATES, DURATION, NUMBER, PLAIN, ZONED, Unit, in_unit, split
from gp._util.arrays import Array, read_only
from gp._util.errstate import never_trapping

_FLOAT64 = np.dtype(np.float64)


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
        known = KnownLabels(self.labels, growing=bool(self.labels))
        found = read(points, name, self.names, self.n_columns, known).layout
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

    def column(self, j: int) -> "Layout":
        """The layout of one column alone."""
        unit, own = self.unit(j), labels.tidied([self.labels_of(j)])
        units = None if unit is None else (unit,)
        return Layout(1, 1, None, (self.dated[j],), units=units, labels=own)

    def read(self, points: Any, name: str = "xo") -> Array:
        """Read new points into the training shape, (m,) or (m, d), units and codes; m may be 0."""
        d = self.n_columns
        row_shape = () if self.ndim == 1 else (d,)
        converted = self.labels or any(self.dated) or DURATION in (self.units or ())
        if _is_plain(points) and points.shape[1:] == row_shape and not converted:
            return read_only(np.array(points, order="C"))
        given = read(points, name, self.names, d, KnownLabels(self.labels))
        array = given.array
        if given.layout.n_columns != d and array.shape != (0,):
            shapes = "(m,) or (m, 1)" if d == 1 else f"(m, {d}), or ({d},) for one point"
            raise ValueError(f"{name} must have shape {shapes}, but has shape {array.shape}")
        if len(array) and not isinstance(points, Converted):
            self._check_dated(given.layout, name)
            array = given.in_units([self.unit(j) for j in range(d)], name)
        if array.ndim == self.ndim:
            return array
        return array[:, 0] if self.ndim == 1 else array.reshape(len(array), d)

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

    def check_codes(self, points: Array, name: str) -> None:
        """Raise a ValueError unless each code in some stored points stands for its own label."""
        for j in self.labelled:
            codes = points if points.ndim == 1 else points[:, j]
            if not np.isin(codes, np.arange(len(set(self.labels[j] or ())))).all():
                raise ValueError(f"{name} has a code without a label{self.in_column(j)}")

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
    known: KnownLabels = NO_LABELS,
) -> Reading:
    """Read anything into memory, taking the columns called `names` if its columns have names.

    Where `row_length` is over 1, a flat sequence that long is one row.
    """
    if row_length == 1 and not known.labels and _is_plain(values):
        layout = plain_layout(values.shape[1:])
        return Reading(read_only(values.copy()), layout, (PLAIN,) * layout.n_columns)
    if isinstance(values, Converted):
        layout, array = values.layout, values.points
        found = [Unit(layout.unit(j) or NUMBER) for j in range(layout.n_columns)]
        return Reading(array, layout, found)
    (values,) = computed([values])
    if frames.is_frame(values):
        return _read_frame(values, names, name, known)
    return read_array(values, name, names, row_length, known)


@never_trapping
def read_array(
    values: Any,
    name: str,
    names: tuple[str, ...] | None = None,
    row_length: int = 1,
    known: KnownLabels = NO_LABELS,
    first_row: int = 0,
) -> Reading:
    """`read`, for all but frames. Errors count the rows from `first_row`."""
    values, names = frames.matched_rows(values, names, name)
    raw, unit = as_array(values, name)
    if raw.ndim == 0:
        raw = raw.reshape(1)
    elif row_length > 1 and raw.shape == (row_length,):
        raw = raw.reshape(1, row_length)
    check_shape(raw.shape, name)
    if raw.ndim == 1:
        names = None if (own := frames.label_of(values)) is None else (own,)
    columns = raw.T if raw.ndim == 2 else [raw]
    coded = known.for_table(columns, [values] if raw.ndim == 1 else columns)
    if raw.dtype.kind in "biuf" and not (coded or isinstance(raw, np.ma.MaskedArray)):
        array, found = np.array(raw, dtype=np.float64, order="C"), [unit] * len(columns)
    else:
        array, found = _side_by_side([(column, unit) for column in columns], coded)
    # A column of dates has lost its zone by now, so ask the original.
    sources = [split(values)[0]] if raw.ndim == 1 and raw.dtype.kind == "M" else columns
    layout = _layout(array := array.reshape(raw.shape), found, names, sources, coded)
    _check(array, layout, columns, name, known, first_row)
    layout = _with_large(layout, array, columns)
    return Reading(read_only(array), layout, found)


@never_trapping
def _read_frame(
    frame: Any, names: tuple[str, ...] | None, name: str, known: KnownLabels
) -> Reading:
    """Read columns one by one, since each has its own type."""
    own = frames.labels_of(frame)
    picked = frames.match_labels(own, names or own, name)
    check_shape((len(frame), len(picked)), name)
    sources = [frames.column_of(frame, j) for j in picked]
    columns = [as_array(source, name) for source in sources]
    for column, _ in columns:
        check_shape((len(frame), len(picked), *column.shape[1:]), name)
    raw = [column for column, _ in columns]
    coded = known.for_table(raw, sources)
    array, found = _side_by_side(columns, coded)
    layout = _layout(array, found, names or own, sources, coded)
    _check(array, layout, raw, name, known)
    layout = _with_large(layout, array, raw)
    return Reading(read_only(array), replace(layout, numbered=frames.is_numbered(frame)), found)


def _side_by_side(columns: Sequence[tuple[Any, Unit]], coded: Labels) -> tuple[Array, list[Unit]]:
    each = (
        convert_column(column, unit) if own is None else (labels.codes_of(column, own), PLAIN)
        for (column, unit), own in itertools.zip_longest(columns, coded)
    )
    floats, found = zip(*each, strict=True)
    return np.stack(floats, axis=1), list(found)


def _is_plain(values: Any) -> bool:
    """Recognise what needs only copying: on small problems, the general route would dominate."""
    return (
        type(values) is np.ndarray
        and values.dtype == _FLOAT64
        and 1 <= values.ndim <= 2
        and 0 < int(np.count_nonzero(np.isfinite(values))) == values.size
    )


@functools.cache
def plain_layout(row_shape: tuple[int, ...], unit: str = NUMBER) -> Layout:
    d = math.prod(row_shape)
    return Layout(1 + len(row_shape), d, None, (unit in DATES,) * d, units=(unit,) * d)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) > 2 or shape[1:] == (0,):
        raise ValueError(f"{name} must be a sequence or a table of columns, but has shape {shape}")


def _layout(
    array: Array, found: Sequence[Unit], names: tuple[str, ...] | None, sources: Any, coded: Labels
) -> Layout:
    dated = tuple(unit.name in DATES for unit in found)
    zone = dates.zone_name(dates.first_of(sources[dated.index(True)])) if any(dated) else None
    units = tuple(unit.name for unit in found) if len(array) else None
    return Layout(array.ndim, len(found), names, dated, zone, units, labels=coded)


def _check(
    array: Array, layout: Layout, columns: Any, name: str, known: KnownLabels, first_row: int = 0
) -> None:
    """Raise at the first bad row, quoting the unconverted `columns`."""
    dated = layout.dated
    for start in range(0, len(array), SCAN_ROWS):
        finite = np.isfinite(array[start : start + SCAN_ROWS])
        if np.count_nonzero(finite) < finite.size:
            i, j = divmod(int(finite.argmin()), layout.n_columns)
            if (own := layout.labels_of(j)) is not None:
                wanted, fault = "labels", labels.fault(columns[j][start + i], own)
            else:
                wanted = "dates" if dated[j] else "finite, real numbers"
                fault = _fault(columns[j], start + i)
                fault += labels.why_not_labels(columns[j]) if known is ANY_LABELS else ""
            row = f"row {first_row + start + i}{layout.in_column(j)}"
            raise ValueError(f"{name} must hold {wanted}, but {row} is {fault}")
    for j, floats in enumerate(array.T if array.ndim == 2 else [array]):
        check_distinct(merged_pair(columns[j], floats, dated[j]), name + layout.in_column(j))


def _with_large(layout: Layout, array: Array, columns: Any) -> Layout:
    if all(column.dtype.kind not in "iuO" for column in columns):
        return layout
    floats = array.T if array.ndim == 2 else [array]
    large = tuple(
        np.asarray(column)[(abs(each) >= EXACT_BELOW) & (column.dtype.kind in "iuO")]
        for column, each in zip(columns, floats, strict=True)
    )
    return replace(layout, large=large) if any(map(len, large)) else layout


def _joined(old: Any, new: Any, name: str) -> Any:
    """The large integers of two parts of a column, unless rounding merges two of them."""
    both = np.concatenate([old, new], dtype=old.dtype if old.dtype == new.dtype else object)
    check_distinct(merged_pair(both, convert_column(both)[0]), f"{name}, with the earlier rows,")
    return both


def _fault(column: Any, row: int) -> str:
    value = column[row]
    number, unit = convert_value(value)
    if math.isfinite(number):
        kind = unit.name if unit.name in DATES else kind_of(unit.name)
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


def check_distinct(pair: Sequence[Any], name: str) -> None:
    if len(pair):
        raise ValueError(
            f"{name} holds {pair[0]} and {pair[1]}, which are the same number in float64. Subtract "
            "an origin first or, if they are labels, give them as pandas categories"
        )
