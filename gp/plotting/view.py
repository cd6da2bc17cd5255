"""Which input columns a picture runs along, over what range, and where the others are held."""

import textwrap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from gp._inputs import Converted, Layout, read_points
from gp._inputs.columns import Inputs
from gp._inputs.labels import tidied
from gp._util.arrays import Array, Rows
from gp.kernels.geometry import SphereKernel, mapped_pairs
from gp.plotting.columns import Columns, describe, read_column
from gp.plotting.data import shown_data

_TITLE_LINES = 2  # more would leave the top of a figure
# In font sizes. It is ample, since a layout may yet narrow the axes, or add a title at the left.
_LETTER_WIDTH = 0.65
_HARD_SPACE = "\N{NO-BREAK SPACE}"


class View:
    """A line or a plane through the inputs, with the data. All values are floats, as in a model."""

    def __init__(
        self,
        model: Any,
        layout: Layout | None,
        column: Any,
        at: Any,
        xlim: Any,
        ylim: Any = None,
        wants_map: bool = False,
    ) -> None:
        """Check what `plot` was given. Without x, the layout says only what the kernel needs."""
        if layout is None:
            d = 1 if ylim is None else 2
            layout = Layout(d, d, None, (False,) * d)
        self.columns = Columns(model, layout)
        self.at = self.columns.by_position(at)
        self.along = _along(self.columns, column, self.at, wants_map or ylim is not None)
        if ylim is not None and len(self.along) == 1:
            raise ValueError("ylim is the range of a map's second column: use ax.set_ylim")
        limits = dict(zip(self.along, [xlim, ylim], strict=False))
        self.layout = layout if model.x is not None else _typed_like(layout, limits | self.at)
        self.x, self.y, self.yerr = shown_data(model, layout)
        self._seams: dict[int, float] = {}  # where the data's longitudes jump by 360°
        for kernel, (j, _) in mapped_pairs(model.K, layout) if hasattr(model, "K") else ():
            if isinstance(kernel, SphereKernel) and len(self.x) and np.ptp(self.x[:, j]) > 180:
                self._unwrap(j, limits.get(j))
        self.ranges = [self._range(j, limits[j]) for j in self.along]
        self.held = {j: self._held(j) for j in range(layout.n_columns) if j not in self.along}

        # Another output may be in other units, so its rows have no place in this one's picture.
        outputs = self.columns.outputs
        self.rows: Rows = np.arange(len(self.x))
        for j in outputs & self.held.keys():
            self.rows = self.rows[self.x[self.rows, j] == self.held[j]]
        self.holds_data = self.held.keys() <= outputs  # whether those rows lie in the view

    def coordinates(self, rows: Rows) -> list[Array]:
        """Of some rows, in the columns that vary."""
        return [np.asarray(self.x[rows, j], dtype=float) for j in self.along]

    def covers(self, rows: Rows) -> Any:
        """Which of the rows lie within the ranges."""
        pairs = zip(self.coordinates(rows), self.ranges, strict=True)
        return np.all([(ends.min() <= x) & (x <= ends.max()) for x, ends in pairs], axis=0)

    def points(self, *coordinates: Array) -> Converted:
        """The points of the view at these coordinates, for a model to read."""
        table = np.empty((len(coordinates[0]), self.layout.n_columns))
        table[:, self.along] = np.transpose(coordinates)
        table[:, list(self.held)] = list(self.held.values())
        return self._for_model(table)

    def data_points(self, rows: Rows) -> Converted:
        return self._for_model(np.asarray(self.x[rows], dtype=float))

    def caption(self, ax: Axes) -> None:
        """Say where a slice lies, unless the axes have a title. What does not fit is counted."""
        if not self.held or ax.get_title():
            return
        letter = _LETTER_WIDTH * FontProperties(size="small").get_size_in_points()
        width = max(int(ax.bbox.width * 72 / ax.figure.dpi / letter), 12)
        parts = {j: _unbroken(describe(self.layout, j, x), width) for j, x in self.held.items()}
        given = [part for j, part in parts.items() if j in self.at]
        others = f"other columns at {'their medians' if len(self.x) else '0'}"
        for summary in (
            parts.values(),
            [*given, _unbroken(others, width)],
            *([*given[:k], f"and {len(parts) - k} more"] for k in range(len(given), 0, -1)),
            [f"{len(parts)} held"],
        ):
            text = ", ".join(summary)
            lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
            if len(lines) <= _TITLE_LINES:
                break
        ax.set_title("\n".join(lines).replace(_HARD_SPACE, " ").replace("$", r"\$"), size="small")

    def _unwrap(self, j: int, limits: Any) -> None:
        """Count longitudes eastwards from the limits, or from the widest gap between the sites."""
        sites = np.unique(self.x[:, j]).astype(float)
        gaps = np.diff(sites)
        if limits is not None:
            west = self._range(j, limits).min()
        elif 360 - gaps.max() < 0.75 * np.ptp(sites):  # sites all round the globe stay as given
            west = sites[gaps.argmax() + 1]
            west -= 360 * (west > 180)
        else:
            return
        self._seams[j] = 180 * round((sites[0] + sites[-1]) / 360) - 180
        self.x = self.x.astype(float)
        self.x[:, j] = _east_of(west, self.x[:, j])

    def _for_model(self, table: Array) -> Converted:
        for j, seam in self._seams.items():  # a mean or another kernel may not be periodic
            beyond = abs(table[:, j] - seam - 180) > 180
            table[beyond, j] = _east_of(seam, table[beyond, j])
        return Converted(table[:, 0] if self.layout.ndim == 1 else table, self.layout)

    def _range(self, j: int, limits: Any) -> Array:
        name = "xlim" if j == self.along[0] else "ylim"
        if limits is not None:
            ends = read_column(self.layout, j, limits, name)
            if len(ends) != 2 or ends[0] == ends[1]:
                raise ValueError(f"{name} must be a pair (low, high), not {limits!r}")
            return ends
        if not len(self.x):
            raise ValueError(f"a model without data needs {name}")
        low, high = float(self.x[:, j].min()), float(self.x[:, j].max())
        room = 0 if low < high else 1 if self.layout.dated[j] else abs(low) / 10 or 1
        return np.array([low - room, high + room])

    def _held(self, j: int) -> float:
        if j in self.at:
            name = self.layout.column_names[j]
            value = read_column(self.layout, j, self.at[j], f"at's {name}")
            if len(value) != 1:
                raise ValueError(f"at must give one value for {name}, not {len(value)}")
            return float(value[0])
        if not len(self.x):
            return 0.0
        if self.layout.labels_of(j):
            return float(np.bincount(self.x[:, j].astype(int)).argmax())
        # A value that occurs, since the column may number instruments or classes.
        return float(np.quantile(self.x[:, j], 0.5, method="lower"))


def _along(columns: Columns, column: Any, at: Mapping[int, Any], wants_map: bool) -> list[int]:
    layout = columns.layout
    if column is not None:
        along = columns.find(column)
    elif len(layout.labelled) == layout.n_columns:
        raise ValueError("x has nothing but labels, so there is no column to draw along")
    else:
        free = [j for j in Inputs.of(layout).locate(None) if j not in at]
        for to_hold in columns.categorical | columns.outside_kernel, columns.categorical:
            along = [j for j in free if j not in to_hold] or free
            along = along if len(along) <= 2 else along[:1]
            if len(along) == 2 or not wants_map:
                break
    for j in set(along).intersection(layout.labelled):
        raise ValueError(
            f"{layout.column_names[j]} holds labels, and nothing lies between them to draw along. "
            "Choose one with at="
        )
    if not 1 <= len(set(along)) == len(along) <= 2 or at.keys() & along:
        raise ValueError("column must be one column, or two different ones, that at does not hold")
    return along


def _typed_like(layout: Layout, given: Mapping[int, Any]) -> Layout:
    """A prior has dates or labels wherever it is asked about them."""
    columns = [
        read_points(0 if given.get(j) is None else given[j], "xlim, ylim or at")[1]
        for j in range(layout.n_columns)
    ]
    return replace(
        layout,
        dated=tuple(each.dated[0] for each in columns),
        timezone=next((each.timezone for each in columns if each.timezone), None),
        labels=tidied(each.labels_of(0) for each in columns),
    )


def _east_of(west: float, longitudes: Array) -> Array:
    return longitudes - 360 * ((longitudes - west) // 360)


def _unbroken(text: str, width: int) -> str:
    """For one line, without as much of its middle as does not fit."""
    text, half = _HARD_SPACE.join(text.split()), width // 2 - 1
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"
