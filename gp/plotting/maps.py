"""A model's mean or deviation over two columns, in colours that the data set."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from gp._util.arrays import Array
from gp.plotting.captions import explain_points
from gp.plotting.grids import mapped
from gp.plotting.markers import marker_style, spaced
from gp.plotting.section import Section
from gp.plotting.text import name_axis

_MOST_MARKERS = 1000  # more would cover the map
_OUTLIERS = 0.01  # the share of the data at each end that may lie beyond the colours
_EVERYTHING = (-np.inf, np.inf)


def draw_map(
    section: Section, ax: Axes | None, show: str, label: str | None, markercolor: Any
) -> Axes:
    """Without a ``markercolor`` the data still set the colours, but are not marked."""
    view, data = section.view, section.data
    x, y, values = mapped(section.mean if show == "mean" else section.deviation, view.ranges)
    limits, marked, meaning = _EVERYTHING, None, None
    at = [np.empty(0), np.empty(0)]
    if data is not None and len(own := section.of_this_output(np.arange(len(data.x)))[0]):
        inside = own[view.covers(data.x)[own]]
        rows = inside[spaced(len(inside), _MOST_MARKERS)]
        # Rows out of range have a say in the colours, as those in range may be very few.
        everywhere = np.union1d(rows, own[spaced(len(own), _MOST_MARKERS)])
        if show == "mean":
            found, levels, meaning = section.points(everywhere)
            limits = _span(levels, section.mean(*view.coordinates(data.x[found])))
            shown = np.isin(found, rows)
            rows, marked = found[shown], levels[shown]
        else:
            # A deviation as wide as the data says that nothing is known; more adds nothing.
            at_data = section.deviation(*view.coordinates(data.x[everywhere]))
            limits = (
                0,
                max(float(data.y[own].max()) - float(data.y[own].min()), 2 * at_data.max()),
            )
        at = view.coordinates(data.x[rows])
    norm, arrows = _colours(limits, values if marked is None else np.append(values, marked))

    ax = plt.gca() if ax is None else ax
    across, up = view.along
    place_x, place_y = across.dress(ax.xaxis, view.x), up.dress(ax.yaxis, view.x)
    x, y = place_x(x), place_y(y)
    palette = None if show == "mean" else "Blues"
    mesh = ax.pcolormesh(x, y, values, shading="gouraud", cmap=palette, norm=norm, rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, extend=arrows)
    name_axis(bar.ax.yaxis, section.title(show) if label is None else label)
    if show == "mean":
        section.mark_map(ax, x, y, values)
    if markercolor is not None and (n := len(at[0])):
        positions = place_x(at[0]), place_y(at[1])
        if marked is None:
            rims: dict[str, Any] = {"markeredgecolor": "w", "markeredgewidth": 0.3}
            ax.plot(*positions, **marker_style(n, markercolor) | rims)
        else:
            width = 6 * max(n / 100, 1) ** -0.2
            rims = {"edgecolors": section.rims(marked), "linewidths": width**2 / 60}
            ax.scatter(*positions, width**2, marked, norm=norm, cmap=mesh.cmap, **rims)
            explain_points(ax, meaning, markercolor)
        section.mark_points(ax, rows, *positions, markercolor)
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    return ax


def _span(levels: Array, means: Array) -> tuple[float, float]:
    """Of the mean where there are data, and of those data but for outliers."""
    if not len(levels):
        return _EVERYTHING
    low = np.quantile(levels, _OUTLIERS, method="lower")
    high = np.quantile(levels, 1 - _OUTLIERS, method="higher")
    return min(low, means.min()), max(high, means.max())


def _colours(limits: tuple[float, float], drawn: Array) -> tuple[Normalize, Any]:
    """A scale for what is drawn within the limits, and which ends of its bar need an arrow."""
    least, most = drawn.min(), drawn.max()
    low, high = max(limits[0], least), min(limits[1], most)
    if not low < high:
        low, high = least, most
    arrows = ["neither", "min", "max", "both"][(least < low) + 2 * (high < most)]
    return Normalize(low, high), arrows
