"""`plot` of every model: a curve with a band, or a map."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from gp._inputs import Layout, read_count, read_scalar
from gp.plotting.curves import Curve
from gp.plotting.maps import draw_map
from gp.plotting.section import Section
from gp.plotting.view import View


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
    """`GP.plot`, for any model whose inputs have ``layout``."""
    nstd, samples = read_scalar(nstd, "nstd", zero_ok=True), read_count(samples, "samples")
    if show not in ("mean", "std"):
        raise ValueError(f'show must be "mean" or "std", not {show!r}')
    view = View(model, layout, column, at, xlim, ylim, wants_map=show == "std")
    section = Section(model, view, component, noise, yerr)
    markercolor = markercolor if data else None
    if len(view.along) == 2:
        if samples:
            raise ValueError("samples are drawn along one column: choose it with column=")
        ax = draw_map(section, ax, show, label, markercolor)
    else:
        if show != "mean":
            raise ValueError('show="std" is for a map of two columns; a curve has its band')
        curve = Curve(section, nstd, markercolor is not None, samples, rng)
        ax = ax or plt.gca()
        curve.draw(ax, color, markercolor, label)
    view.caption(ax)
    return ax
