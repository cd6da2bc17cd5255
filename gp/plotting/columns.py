"""Input columns as users name them, as models use them, and as axes show them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axis import Axis

from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._inputs.labels import tidied
from gp._inputs.units import DURATION
from gp._util.arrays import Array
from gp.bases import IndicatorBasis
from gp.kernels.groups import group_columns
from gp.noise import GroupNoise
from gp.plotting.axes import name_axis, plain
from gp.plotting.time_axes import Placement, date_placement, date_text, duration_placement


class Columns:
    """A model's input columns, and those among them that a picture holds at one value."""

    def __init__(self, model: Any, layout: Layout) -> None:
        self.layout = layout
        self.categorical = set(layout.labelled)  # with nothing between their values
        self.outputs: set[int] = set()
        self.outside_kernel: set[int] = set()  # which only the mean or the noise can read
        bases = getattr(model, "prior_mean", getattr(model, "basis", None))
        for basis in bases if isinstance(bases, tuple) else [bases]:
            if isinstance(basis, IndicatorBasis):
                self.categorical.update(basis._positions(layout))
        if isinstance(noise := getattr(model, "s", None), GroupNoise) and model.x is not None:
            self.categorical.add(noise._group_column(layout))
        if hasattr(model, "K"):
            groups, varying = group_columns(model.K, layout), model.K._varying_columns(layout)
            self.categorical |= groups
            self.outputs = group_columns(model.K, layout, outputs=True)
            if not varying <= self.categorical:
                self.outside_kernel = set(range(layout.n_columns)) - varying - groups

    def first(self) -> int:
        """The first that holds numbers or dates, if any does, and is not one to hold."""
        to_hold = self.categorical | self.outside_kernel
        return min(Inputs.of(self.layout).locate(None), key=to_hold.__contains__, default=0)

    def find(self, wanted: Any) -> list[int]:
        """The positions of a column, or of a list of them."""
        d, names, found = self.layout.n_columns, self.layout.names or (), []
        for each in wanted if isinstance(wanted, list | tuple) else [wanted]:
            if isinstance(each, Integral) and not isinstance(each, bool) and -d <= int(each) < d:
                found += Inputs.of(self.layout).locate(int(each))
            elif isinstance(each, str) and each in names:
                found.append(names.index(each))
            else:
                have = f"the columns {list(names)}" if names else f"{d} unnamed column(s)"
                raise ValueError(f"there is no column {each!r}: x has {have}")
        return found

    def by_position(self, at: Any) -> dict[int, Any]:
        if at is not None and not isinstance(at, Mapping):
            raise ValueError(f"at must be a dict from columns to values, not {at!r}")
        return dict(zip(self.find(list(at or {})), (at or {}).values(), strict=True))


def read_column(layout: Layout, j: int, values: Any, name: str) -> Array:
    # An axis of durations shows days, so plain numbers are not ambiguous here.
    units = None if (unit := layout.unit(j)) is None or unit == DURATION else (unit,)
    own = Layout(1, 1, None, (layout.dated[j],), units=units, labels=tidied([layout.labels_of(j)]))
    return own.read(values, name)


def describe(layout: Layout, j: int, value: float) -> str:
    if labels := layout.labels_of(j):
        text = labels[int(value)]
    elif layout.dated[j]:
        text = date_text(value, layout.timezone)
    else:
        text = f"{value:.{4 if abs(value) < 1e4 else 9}g}"
    return f"{layout.column_names[j]} = {text}"


def prepare_axis(axis: Axis, layout: Layout, j: int, values: Array) -> Placement:
    """Give an axis a column's name and ticks, and say where its values go on that axis."""
    if layout.names or layout.n_columns > 1:
        name_axis(axis, layout.column_names[j])
    if labels := layout.labels_of(j):
        axis.set_ticks(range(len(labels)), list(map(plain, labels)))
    if layout.dated[j]:
        return date_placement(axis, layout.timezone, values)
    return duration_placement(axis) if j in layout.in_days else np.asarray
