"""Pictures of models."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes


def plot_posterior(model: Any, ax: Axes | None, xlim: Any, color: Any, markercolor: Any) -> Axes:
    """The mean, a band of one standard deviation, and the data."""
    if model.x is not None and model.x.size > len(model.x):
        raise ValueError("plot needs a model with one input column")
    if xlim is None:
        if model.x is None or not len(model.x):
            raise ValueError("a model without data needs xlim")
        xlim = model.x.min(), model.x.max()
    grid = np.linspace(xlim[0], xlim[1], 1000)
    mean, deviation = model.mean(grid), np.sqrt(model.var(grid))
    ax = plt.gca() if ax is None else ax
    ax.fill_between(grid, mean - deviation, mean + deviation, color=color, alpha=0.25, linewidth=0)
    ax.plot(grid, mean, color=color)
    if model.x is not None:
        ax.plot(model.x, model.y, "o", color=markercolor, markersize=3)
    ax.set_xlim(xlim)
    return ax
