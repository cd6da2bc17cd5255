"""A model's mean and band, with its data."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from gp._inputs import Array, Layout, read_points

_MICROSECONDS_PER_DAY = 86_400e6


def plot_posterior(
    model: Any, layout: Layout | None, ax: Axes | None, xlim: Any, color: Any, markercolor: Any
) -> Axes:
    """The mean, a band of one standard deviation, and the data, whose inputs have ``layout``."""
    ends, layout = _span(model.x, layout, xlim)
    grid = _as_given(np.linspace(ends[0], ends[1], 1000), layout)
    mean, deviation = model.mean(grid), np.sqrt(model.var(grid))
    ax = plt.gca() if ax is None else ax
    if layout.dated[0]:
        ax.xaxis_date(layout.timezone)
    ax.fill_between(grid, mean - deviation, mean + deviation, color=color, alpha=0.25, linewidth=0)
    ax.plot(grid, mean, color=color)
    if model.x is not None:
        ax.plot(_as_given(model.x, layout), model.y, "o", color=markercolor, markersize=3)
    if ends[0] != ends[1]:
        ax.set_xlim(grid[0], grid[-1])
    return ax


def _span(x: Array | None, layout: Layout | None, xlim: Any) -> tuple[Array, Layout]:
    """The two ends of the range to draw, and the layout, which a prior takes from ``xlim``."""
    if layout is not None and layout.n_columns > 1:
        raise ValueError("plot needs a model with one input column")
    if xlim is None:
        if x is None or layout is None or not len(x):
            raise ValueError("a model without data needs xlim")
        return np.array([x.min(), x.max()]), layout
    layout = layout or read_points(xlim, "xlim")[1]
    ends = layout.read(xlim, "xlim").ravel()
    if len(ends) != 2:
        raise ValueError(f"xlim must be a pair (low, high), not {xlim!r}")
    return ends, layout


def _as_given(values: Array, layout: Layout) -> Any:
    """Inputs as numbers or, if they came as dates, as dates again."""
    if not layout.dated[0]:
        return values
    return np.round(values * _MICROSECONDS_PER_DAY).astype(np.int64).astype("datetime64[us]")
