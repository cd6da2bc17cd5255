"""A model's posterior with its data: a curve and a band, or a map."""

from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from gp._inputs import Layout, read_count, read_scalar
from gp._util.arrays import Array
from gp.plotting.captions import caption, explain_points
from gp.plotting.grids import landmarks, traced
from gp.plotting.latent import section_of
from gp.plotting.maps import draw_map
from gp.plotting.markers import FEW, draw_data, spaced
from gp.plotting.residuals import ShownData
from gp.plotting.section import Points, Section
from gp.plotting.text import name_axis, plain
from gp.plotting.view import View

_MOST_IN_A_DRAW = 2000  # grid points; a draw may cost their number cubed


def plot_posterior(
    model: Any,
    layout: Layout | None,
    ax: Axes | None,
    xlim: Any,
    color: Any,
    markercolor: Any,
    *,
    nstd: float = 1,
    noise: bool = False,
    yerr: float | None = None,
    samples: int = 0,
    rng: Any = 0,
    component: Any = None,
    label: str | None = None,
    data: bool = True,
    column: Any = None,
    at: Any = None,
    ylim: Any = None,
    show: str = "mean",
) -> Axes:
    """`GP.plot`, for any model with x, y, mean, var and sample whose inputs have ``layout``."""
    nstd, samples = read_scalar(nstd, "nstd", zero_ok=True), read_count(samples, "samples")
    if show not in ("mean", "std"):
        raise ValueError(f'show must be "mean" or "std", not {show!r}')
    observed = ShownData.of(model)
    view = View.of(model, observed, layout, column, at, xlim, ylim, wants_map=show == "std")
    section = section_of(model, observed, view, component, noise, yerr)
    markercolor = markercolor if data else None
    if len(view.along) == 2:
        if samples:
            raise ValueError("samples are drawn along one column: choose it with column=")
        ax = draw_map(section, ax, show, label, markercolor)
    else:
        if show != "mean":
            raise ValueError('show="std" is for a map of two columns; a curve has its band')
        ax = Curve.of(section, nstd, samples, rng, markercolor is not None).draw(
            ax, color, markercolor, label
        )
        name_axis(ax.yaxis, section.name)
    caption(ax, view)
    return ax


@dataclass(frozen=True)
class Curve:
    """All the numbers of a picture along one column, so that a failure leaves no half of one."""

    section: Section
    grid: Array
    mean: Array
    band: tuple[Array, Array] | None
    draws: tuple[Array, Array] | None
    points: Points | None

    @staticmethod
    def of(section: Section, nstd: float, samples: int, rng: Any, with_data: bool) -> "Curve":
        data, view = section.data, section.view
        x, y = (np.empty(0),) * 2 if data is None else (view.coordinates(data.x)[0], data.y)
        inside = view.covers(x)
        peaks = landmarks(x[inside], np.asarray(y[inside], dtype=float)) if inside.any() else x[:0]
        grid, mean = traced(section.mean, view.ranges[0], peaks)
        band = section.band(grid, mean, nstd) if nstd else None
        coarse = grid[spaced(len(grid), _MOST_IN_A_DRAW)]
        draws = (coarse, section.draws(coarse, samples, rng)) if samples else None
        rows = np.arange(len(x)) if len(x) <= FEW else np.flatnonzero(inside)
        points = section.points(rows) if with_data and len(rows) else None
        return Curve(section, grid, mean, band, draws, points)

    def draw(self, ax: Axes | None, color: Any, markercolor: Any, label: str | None) -> Axes:
        ax = plt.gca() if ax is None else ax
        view, data, alone = self.section.view, self.section.data, not ax.has_data()
        (column,), (ends,) = view.along, view.ranges
        place = column.dress(ax.xaxis, view.x)
        grid = place(self.grid)
        # Thin enough that the wiggles do not merge.
        travel = abs(np.diff(self.mean)).sum() / (np.ptp(self.mean) or 1)
        width = plt.rcParams["lines.linewidth"] * (
            1 if travel < 10 else 0.6 if travel < 150 else 0.3
        )
        text = None if label is None else plain(label)
        (line,) = ax.plot(grid, self.mean, color=color, linewidth=width, label=text)
        color = line.get_color()
        if self.band is not None:
            low, high = self.band
            ax.fill_between(grid, low, high, color=color, alpha=0.25, linewidth=0)
        if self.draws is not None:
            at, values = self.draws
            alpha = max(min(0.6, 1.5 / len(values) ** 0.5), 0.05)
            ax.plot(place(at), values.T, color=color, alpha=alpha, linewidth=0.8)
        if self.points is not None and data is not None:
            rows, y, meaning = self.points
            (x,) = view.coordinates(data.x[rows])
            yerr = None if data.yerr is None else data.yerr[rows]
            draw_data(ax, place(x), y, yerr, view.covers(x), markercolor, meaning is not None)
            self.section.mark_points(ax, rows, place(x), y, markercolor)
            explain_points(ax, meaning, markercolor)
        ax.set_xlim(*place(ends))
        if alone:
            self.section.frame(ax, self.mean)
        return ax
