"""A picture along one column: the mean, a band, draws and the data."""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from gp._util.arrays import Array
from gp.plotting.axes import FEW, marker_style, name_axis, plain, spaced
from gp.plotting.columns import prepare_axis
from gp.plotting.section import Section
from gp.plotting.time_axes import Placement

_START, _MOST, _ROUNDS = 1000, 20_000, 6
_MANY = 300
_VISIBLE = 2e-3  # of the picture's height: about a pixel
# Not the middle, or a period that divides the step could hide from every round.
_SPLIT = (3 - 5**0.5) / 2
_MOST_IN_A_DRAW = 2000  # grid points; a draw may cost their number cubed
_HEADROOM = 2  # times the highest count or mean


class Curve:
    """All is computed before anything is drawn, so that a failure leaves no half of a picture."""

    def __init__(
        self, section: Section, nstd: float, with_data: bool, samples: int = 0, rng: Any = None
    ) -> None:
        self.section, view = section, section.view
        inside = view.rows[view.covers(view.rows)]
        peaks = extremes(view.coordinates(inside)[0], np.asarray(view.y[inside], dtype=float))
        self.grid, self.mean = adaptive_grid(section.mean, view.ranges[0], peaks)
        self.band = section.band(self.grid, self.mean, nstd) if nstd else None
        self.coarse = self.grid[spaced(len(self.grid), _MOST_IN_A_DRAW)]
        self.draws = section.draws(self.coarse, samples, rng) if samples else None
        if not with_data:
            self.points = section.points(inside[:0])
        elif len(view.rows) <= FEW:
            self.points = section.points(view.rows)
        else:  # a prediction for each of many rows could cost far more than the curve
            self.points = section.points(inside, (self.grid, self.mean))

    def draw(self, ax: Axes, color: Any, markercolor: Any, label: str | None = None) -> Any:
        """Give the mean's line."""
        view, alone = self.section.view, not ax.has_data()
        (j,), (ends,) = view.along, view.ranges
        place = prepare_axis(ax.xaxis, view.layout, j, view.x[:, j])
        name_axis(ax.yaxis, self.section.name)
        grid = place(self.grid)
        # Thin enough that the wiggles do not merge.
        travel = abs(np.diff(self.mean)).sum() / (np.ptp(self.mean) or 1)
        thinning = 1 if travel < 10 else 0.6 if travel < 150 else 0.3
        width = thinning * plt.rcParams["lines.linewidth"]
        text = None if label is None else plain(label)
        (line,) = ax.plot(grid, self.mean, color=color, linewidth=width, label=text)
        color = line.get_color()
        if self.band is not None:
            low, high = self.band
            ax.fill_between(grid, low, high, color=color, alpha=0.25, linewidth=0)
        if self.draws is not None:
            alpha = max(min(0.6, 1.5 / len(self.draws) ** 0.5), 0.05)
            ax.plot(place(self.coarse), self.draws.T, color=color, alpha=alpha, linewidth=0.8)
        if len(self.points.rows):
            self._draw_points(ax, place, markercolor)
        ax.set_xlim(*place(ends))
        if alone and self.section.of_response and ax.get_autoscaley_on():
            # Where a log rate is vague, its band and its draws would flatten all else.
            top = _HEADROOM * max(self.mean.max(), view.y.max(initial=0) + 1)
            if ax.get_ylim()[1] > _HEADROOM * top:
                ax.set_ylim(-top / 20, top)
        return line

    def _draw_points(self, ax: Axes, place: Placement, color: Any) -> None:
        """Those that are not the data themselves are hollow, and leave room below for a note."""
        view, (rows, y, meaning) = self.section.view, self.points
        x, inside, moved = place(*view.coordinates(rows)), view.covers(rows), meaning is not None
        before, n = ax.dataLim.frozen(), int(inside.sum())
        # A few points lie over the curve; many would hide it.
        style: dict[str, Any] = marker_style(n, color) | {"zorder": 2.1 if n <= 300 else 0.9}
        if moved and n <= FEW:
            style |= {"markerfacecolor": "none", "markeredgewidth": style["markersize"] / 5}
        ax.plot(x, y, **style)
        reach = np.zeros(len(y))
        if view.yerr is not None:
            some = np.flatnonzero(inside)[spaced(n, FEW)]
            reach[some] = view.yerr[rows[some]]
            faded: dict[str, Any] = {"alpha": 0.7 if n <= 300 else 0.25, "zorder": style["zorder"]}
            ax.errorbar(x[some], y[some], reach[some], fmt="none", color=color, lw=0.8, **faded)
        ax.dataLim.set(before)  # only the points inside the picture set its vertical range
        if n:
            low, high = (y - reach)[inside].min(), (y + reach)[inside].max()
            low -= moved * (max(high, before.y1) - min(low, before.y0)) / 20
            ax.update_datalim([(0, low), (0, high)], updatex=False)
        self.section.annotate(ax, self.points, x, y, color)


def extremes(x: Array, y: Array) -> Array:
    """Where narrow peaks may stand: at the highest and the lowest data of each pixel or so."""
    if not len(x):
        return x
    strip = ((x - x.min()) / (np.ptp(x) or 1) * (_START - 1)).astype(np.intp)
    found = []
    for signed in (y, -y):
        top = np.full(_START, -np.inf)
        np.maximum.at(top, strip, signed)
        rows = np.flatnonzero(signed == top[strip])
        found.append(x[rows[np.unique(strip[rows], return_index=True)[1]]])
    return np.concatenate(found)


def adaptive_grid(function: Callable[[Array], Array], ends: Array, x: Array) -> tuple[Array, Array]:
    """Points between the ends, and a function there, such that straight lines join them well.

    The points x are among them, unless there are many and none adds anything.
    """
    even = np.linspace(ends.min(), ends.max(), _START)
    grid = np.union1d(even, x)
    values = function(grid)
    level = values[np.searchsorted(grid, even)]
    detail = abs(values - np.interp(grid, even, level)).max()
    if len(x) > _MANY and detail < _VISIBLE * np.ptp(values):
        grid, values = even, level  # each point of the grid also costs a variance
    error = np.full(len(grid), np.inf)  # of the interval that starts at each point
    for _ in range(_ROUNDS):
        tolerance = max(_VISIBLE * np.ptp(values), 1e-12 * abs(values).max())
        rough = np.flatnonzero(error[:-1] > tolerance)
        rough = rough[spaced(len(rough), _MOST - len(grid))]
        if not len(rough):
            break
        new = grid[rough] + _SPLIT * (grid[rough + 1] - grid[rough])
        found = function(new)
        miss = abs(found - np.interp(new, grid, values))
        # A line can pass through the new point by chance, so the neighbours' errors count too.
        padded = np.pad(miss, 1)
        error[rough] = miss = np.maximum.reduce([padded[:-2], miss, padded[2:]])
        if miss.max() <= tolerance:
            break
        grid, values = np.insert(grid, rough + 1, new), np.insert(values, rough + 1, found)
        error = np.insert(error, rough + 1, miss)
    return grid, values
