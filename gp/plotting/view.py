"""Which input columns a picture runs along, over what range, and where the others are held."""

# matplotlib.dates has no annotations.
# mypy: allow-untyped-calls

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import matplotlib.dates as mdates
import numpy as np
from matplotlib.axis import Axis

from gp._inputs import Converted, Layout, read_points
from gp._inputs.columns import Inputs
from gp._inputs.labels import tidied
from gp._inputs.units import DURATION
from gp._util.arrays import Array
from gp.bases import IndicatorBasis
from gp.kernels.groups import group_columns
from gp.noise import GroupNoise
from gp.plotting.residuals import ShownData
from gp.plotting.text import name_axis, plain
from gp.plotting.time_axes import Placement, as_dates, date_placement, duration_placement


@dataclass(frozen=True)
class Column:
    """One input column. Its values are floats, with dates in days, until they are `shown`."""

    layout: Layout
    position: int

    @staticmethod
    def find(layout: Layout, wanted: Any) -> "Column":
        d = layout.n_columns
        if isinstance(wanted, Integral) and not isinstance(wanted, bool) and -d <= int(wanted) < d:
            return Column(layout, Inputs.of(layout).locate(int(wanted))[0])
        if isinstance(wanted, str) and wanted in (layout.names or ()):
            return Column(layout, (layout.names or ()).index(wanted))
        have = f"the columns {list(layout.names)}" if layout.names else f"{d} unnamed column(s)"
        raise ValueError(f"there is no column {wanted!r}: x has {have}")

    @staticmethod
    def first(model: Any, layout: Layout) -> "Column":
        """The first that holds numbers or dates, if any does, and is not one to hold."""
        numeric = Inputs.of(layout).locate(None)
        aside = _classes(model, layout) | _unseen(model, layout)
        return Column(layout, min(numeric, key=aside.__contains__, default=0))

    @property
    def labels(self) -> tuple[Any, ...] | None:
        return self.layout.labels_of(self.position)

    @property
    def dated(self) -> bool:
        return self.layout.dated[self.position]

    @property
    def name(self) -> str | None:
        if self.layout.names:
            return self.layout.names[self.position]
        return f"x[{self.position}]" if self.layout.n_columns > 1 else None

    def of(self, x: Array) -> Array:
        return x if x.ndim == 1 else x[:, self.position]

    def read(self, values: Any, name: str) -> Array:
        own = self.layout.column(self.position)
        # An axis of durations shows days, so plain numbers are not ambiguous here.
        return (replace(own, units=None) if own.unit(0) == DURATION else own).read(values, name)

    def shown(self, values: Any) -> Any:
        """Numbers as they are, and days as dates again."""
        return as_dates(values) if self.dated else values

    def describe(self, value: float) -> str:
        if self.labels:
            return f"{self.name} = {self.labels[int(value)]}"
        if not self.dated:
            return f"{self.name} = {value:.{4 if abs(value) < 1e4 else 9}g}"
        date = mdates.num2date(mdates.date2num(self.shown(value)), self.layout.timezone)
        return f"{self.name} = {date:%Y-%m-%d %H:%M}".removesuffix(" 00:00")

    def dress(self, axis: Axis, x: Array | None) -> Placement:
        """Give an axis this column's name and ticks, and say where its values go on that axis."""
        name_axis(axis, self.name)
        if self.labels:
            axis.set_ticks(range(len(self.labels)), [plain(str(each)) for each in self.labels])
        if not self.dated:
            return duration_placement(axis) if self.position in self.layout.in_days else np.asarray
        return date_placement(axis, self.layout.timezone, np.empty(0) if x is None else self.of(x))


@dataclass(frozen=True)
class View:
    """A line or a plane through the inputs."""

    layout: Layout
    along: list[Column]
    ranges: list[Array]
    held: dict[Column, float]
    x: Array | None  # the model's inputs, or a sample of them
    chosen: set[int]  # the held columns whose values the user gave
    classes: set[int]  # see `_classes`
    unseen: set[int]  # see `_unseen`

    @staticmethod
    def of(
        model: Any,
        data: ShownData | None,
        layout: Layout | None,
        column: Any,
        at: Any,
        xlim: Any,
        ylim: Any = None,
        wants_map: bool = False,
    ) -> "View":
        """Check what `plot` was given. Without x, the layout says only what the kernel needs."""
        x = None if data is None else data.x
        if at is not None and not isinstance(at, Mapping):
            raise ValueError(f"at must be a dict from columns to values, not {at!r}")
        if layout is None:
            d = 1 if ylim is None else 2
            layout = Layout(d, d, None, (False,) * d)
        held = {Column.find(layout, key).position: value for key, value in (at or {}).items()}
        classes, unseen = _classes(model, layout), _unseen(model, layout)
        along = _positions(layout, column, held, classes | unseen)
        if len(along) == 1 and (wants_map or ylim is not None):
            along = _positions(layout, column, held, classes)
        if ylim is not None and len(along) == 1:
            raise ValueError("ylim is the range of a map's second column: use ax.set_ylim")
        limits = dict(zip(along, [xlim, ylim], strict=False))
        if x is None:
            layout = _typed_like(layout, limits | held)
        columns = [Column(layout, j) for j in range(layout.n_columns)]
        return View(
            layout,
            [columns[j] for j in along],
            [
                _range(columns[j], x, limits[j], name)
                for j, name in zip(along, ["xlim", "ylim"], strict=False)
            ],
            {each: _held(each, x, held) for each in columns if each.position not in along},
            x,
            set(held),
            classes,
            unseen,
        )

    def points(self, *values: Array) -> Any:
        """The points with these values in the columns that vary, in a form that models read."""
        columns = dict(zip(self.along, values, strict=True))
        columns |= {each: np.full(len(values[0]), value) for each, value in self.held.items()}
        ordered = sorted(columns, key=lambda each: each.position)
        return as_given(np.column_stack([columns[each] for each in ordered]), self.layout)

    def coordinates(self, x: Array) -> list[Array]:
        """Of some rows, in the columns that vary."""
        return [np.asarray(column.of(x), dtype=float) for column in self.along]

    def covers(self, x: Array) -> Any:
        """Which rows of x lie within the ranges."""
        inside = np.ones(len(x), bool)
        for column, ends in zip(self.along, self.ranges, strict=True):
            inside &= (ends.min() <= column.of(x)) & (column.of(x) <= ends.max())
        return inside


def as_given(x: Array, layout: Layout) -> Any:
    """Points as a model holds them, in a form that it accepts whatever their dates and units."""
    points = x.ravel() if layout.ndim == 1 else x.reshape(len(x), layout.n_columns)
    return Converted(points, layout) if layout.names or layout.in_days or layout.labels else points


def _classes(model: Any, layout: Layout) -> set[int]:
    """The columns of instruments or the like, with nothing between their values."""
    given = getattr(model, "prior_mean", getattr(model, "basis", None))
    bases = given if isinstance(given, tuple) else [given]
    indicators = [each for each in bases if isinstance(each, IndicatorBasis)]
    classes = set(layout.labelled).union(*(each._positions(layout) for each in indicators))
    if isinstance(noise := getattr(model, "s", None), GroupNoise) and model.x is not None:
        classes.add(noise._group_column(layout))
    return classes | grouped(model, layout)


def grouped(model: Any, layout: Layout, outputs: bool = False) -> set[int]:
    """The columns whose groups the kernel tells apart; with ``outputs``, by their amplitudes."""
    return group_columns(model.K, layout, outputs) if hasattr(model, "K") else set()


def _unseen(model: Any, layout: Layout) -> set[int]:
    """The columns that only the mean or the noise can read, if the kernel varies with any."""
    seen = grouped(model, layout)
    seen |= model.K._varying_columns(layout) if hasattr(model, "K") else set()
    return set(range(layout.n_columns)) - seen if seen - _classes(model, layout) else set()


def _positions(layout: Layout, column: Any, held: Mapping[int, Any], aside: set[int]) -> list[int]:
    if column is None:
        if len(layout.labelled) == layout.n_columns:
            raise ValueError("x has nothing but labels, so there is no column to draw along")
        free = [j for j in Inputs.of(layout).locate(None) if j not in held]
        free = [j for j in free if j not in aside] or free
        along = free if len(free) <= 2 else free[:1]
    else:
        wanted = column if isinstance(column, list | tuple) else [column]
        along = [Column.find(layout, each).position for each in wanted]
    for j in set(along).intersection(layout.labelled):
        raise ValueError(
            f"{layout.column_names[j]} holds labels, and nothing lies between them to draw along. "
            "Choose one with at="
        )
    if not 1 <= len(set(along)) == len(along) <= 2 or held.keys() & along:
        raise ValueError("column must be one column, or two different ones, that at does not hold")
    return along


def _typed_like(layout: Layout, given: Mapping[int, Any]) -> Layout:
    """A prior has dates or labels wherever it is asked about them."""
    read = {
        j: read_points(value, "xlim, ylim or at")[1]
        for j, value in given.items()
        if value is not None
    }
    dated = tuple(j in read and read[j].dated[0] for j in range(layout.n_columns))
    zone = next((each.timezone for each in read.values() if each.timezone), None)
    labels = (read[j].labels_of(0) if j in read else None for j in range(layout.n_columns))
    return replace(layout, dated=dated, timezone=zone, labels=tidied(labels))


def _range(column: Column, x: Array | None, limits: Any, name: str) -> Array:
    if limits is not None:
        ends = column.read(limits, name)
        if len(ends) != 2 or ends[0] == ends[1]:
            raise ValueError(f"{name} must be a pair (low, high), not {limits!r}")
        return ends
    if x is None or not len(x):
        raise ValueError(f"a model without data needs {name}")
    low, high = column.of(x).min(), column.of(x).max()
    room = 0 if low < high else 1 if column.dated else abs(low) / 10 or 1
    return np.array([low - room, high + room])


def _held(column: Column, x: Array | None, given: Mapping[int, Any]) -> float:
    if column.position in given:
        value = column.read(given[column.position], f"at's {column.name}")
        if len(value) != 1:
            raise ValueError(f"at must give one value for {column.name}, not {len(value)}")
        return float(value[0])
    if x is None or not len(x):
        return 0.0
    if column.labels:
        return float(np.bincount(column.of(x).astype(int)).argmax())
    # A value that occurs, since the column may number instruments or classes.
    return float(np.quantile(column.of(x), 0.5, method="lower"))
