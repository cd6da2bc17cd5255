"""A model's posterior with its data: a curve and a band, or a map."""

from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from gp._arrays import Array
from gp._inputs import Layout, read_count, read_scalar
from gp._rows import is_dask, sample_rows
from gp.plotting.grids import landmarks, mapped, traced
from gp.plotting.markers import FEW, draw_data, marker_style, spaced
from gp.plotting.text import name_axis, plain, y_name
from gp.plotting.view import View, as_given

_MOST_FROM_DASK = 100_000
_MOST_ON_A_MAP = 1000  # data points; more would cover it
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
    yerr = None if yerr is None else read_scalar(yerr, "yerr", zero_ok=True)
    if show not in ("mean", "std"):
        raise ValueError(f'show must be "mean" or "std", not {show!r}')
    model = _Thinned(model) if is_dask(model.x) or is_dask(model.y) else model
    view = View.of(model, layout, column, at, xlim, ylim)
    section = Section(model, view, component, noise, yerr)
    markercolor = markercolor if data and model.x is not None and len(model.x) else None
    if len(view.along) == 2:
        if samples:
            raise ValueError("samples are drawn along one column: choose it with column=")
        ax = _draw_map(section, ax, show, label, markercolor)
    else:
        if show != "mean":
            raise ValueError('show="std" is for a map of two columns; a curve has its band')
        ax = Curve.of(section, nstd, samples, rng, markercolor is not None).draw(
            ax, color, markercolor, label
        )
        name_axis(ax.yaxis, y_name(model))
    caption(ax, view)
    return ax


class _Thinned:
    """A model of Dask arrays, with a sample of their rows to show in their place."""

    def __init__(self, model: Any) -> None:
        self._model = model
        arrays = [model.x, model.y, getattr(model, "yerr", None)]
        self.x, self.y, self.yerr = sample_rows(arrays, _MOST_FROM_DASK)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def caption(ax: Axes, view: View) -> None:
    """Say where a slice lies, unless the axes have a title."""
    if view.held and not ax.get_title():
        ax.set_title(view.caption, fontsize="small")


@dataclass(frozen=True)
class Section:
    """A model, or a component of it, as a function of the columns that a view runs along."""

    model: Any
    view: View
    component: Any = None
    noise: bool = False
    yerr: float | None = None

    @property
    def _part(self) -> dict[str, Any]:
        return {} if self.component is None else {"component": self.component}

    def mean(self, *values: Array) -> Array:
        return np.asarray(self.model.mean(self.view.points(*values), **self._part))

    def deviation(self, *values: Array) -> Array:
        options = self._part | {"noise": self.noise, "yerr": self.yerr}
        return np.asarray(np.sqrt(self.model.var(self.view.points(*values), **options)))

    def draws(self, values: Array, size: int, rng: Any) -> Array:
        return np.asarray(self.model.sample(self.view.points(values), size, rng=rng, **self._part))

    def observed(self, rows: Any) -> Array:
        """Some of y, less what the components and columns that are not shown explain of it."""
        x, y = self.model.x[rows], np.asarray(self.model.y[rows])
        if self.component is None and not self.view.held:
            return y
        residual = y - self.model.mean(as_given(x, self.view.layout))
        return np.asarray(residual + self.mean(self.view.along[0].of(x)))


@dataclass(frozen=True)
class Curve:
    """All the numbers of a picture along one column, so that a failure leaves no half of one."""

    view: View
    grid: Array
    mean: Array
    margin: Array | None
    draws: tuple[Array, Array] | None
    data: tuple[Array, Array, Array | None, Any] | None  # x, y, yerr, and which are in range

    @staticmethod
    def of(section: Section, nstd: float, samples: int, rng: Any, with_data: bool) -> "Curve":
        model, view = section.model, section.view
        x = np.empty(0) if model.x is None else np.asarray(view.along[0].of(model.x))
        inside = view.covers(x)
        peaks = landmarks(x[inside], np.asarray(model.y)[inside]) if inside.any() else x[:0]
        grid, mean = traced(section.mean, view.ranges[0], peaks)
        margin = nstd * section.deviation(grid) if nstd else None
        coarse = grid[spaced(len(grid), _MOST_IN_A_DRAW)]
        draws = (coarse, section.draws(coarse, samples, rng)) if samples else None
        data = None
        if with_data and len(x):
            rows = slice(None) if len(x) <= FEW else inside
            yerr = getattr(model, "yerr", None)
            yerr = None if yerr is None else yerr[rows]
            data = x[rows], section.observed(rows), yerr, inside[rows]
        return Curve(view, grid, mean, margin, draws, data)

    def draw(self, ax: Axes | None, color: Any, markercolor: Any, label: str | None) -> Axes:
        ax = plt.gca() if ax is None else ax
        (column,), (ends,) = self.view.along, self.view.ranges
        place = column.dress(ax.xaxis, self.view.x)
        grid = place(self.grid)
        # Thin enough that the wiggles do not merge.
        travel = abs(np.diff(self.mean)).sum() / (np.ptp(self.mean) or 1)
        width = plt.rcParams["lines.linewidth"] * (
            1 if travel < 10 else 0.6 if travel < 150 else 0.3
        )
        text = None if label is None else plain(label)
        (line,) = ax.plot(grid, self.mean, color=color, linewidth=width, label=text)
        color = line.get_color()
        if self.margin is not None:
            low, high = self.mean - self.margin, self.mean + self.margin
            ax.fill_between(grid, low, high, color=color, alpha=0.25, linewidth=0)
        if self.draws is not None:
            at, values = self.draws
            alpha = max(min(0.6, 1.5 / len(values) ** 0.5), 0.05)
            ax.plot(place(at), values.T, color=color, alpha=alpha, linewidth=0.8)
        if self.data is not None:
            x, y, yerr, inside = self.data
            draw_data(ax, place(x), y, yerr, inside, markercolor)
        ax.set_xlim(*place(ends))
        return ax


def _draw_map(
    section: Section, ax: Axes | None, show: str, label: str | None, markercolor: Any
) -> Axes:
    model, view = section.model, section.view
    x, y, values = mapped(section.mean if show == "mean" else section.deviation, view.ranges)
    ax = plt.gca() if ax is None else ax
    across, up = view.along
    place_x, place_y = across.dress(ax.xaxis, view.x), up.dress(ax.yaxis, view.x)
    x, y = place_x(x), place_y(y)
    palette = None if show == "mean" else "Blues"
    mesh = ax.pcolormesh(x, y, values, shading="gouraud", cmap=palette, rasterized=True)
    quantity, name = "mean" if show == "mean" else "standard deviation", y_name(model)
    default = quantity if name is None else f"{quantity} of {name}"
    name_axis(ax.figure.colorbar(mesh, ax=ax).ax.yaxis, default if label is None else label)
    if markercolor is not None:
        rows = np.flatnonzero(view.covers(model.x))
        points = model.x[rows[spaced(len(rows), _MOST_ON_A_MAP)]]
        style = marker_style(len(points), markercolor)
        style |= {"markeredgecolor": "w", "markeredgewidth": 0.3}
        ax.plot(place_x(across.of(points)), place_y(up.of(points)), **style)
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    return ax
