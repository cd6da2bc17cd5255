"""A model's mean or deviation over two columns, in colours that the data set."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from gp._util.arrays import Array, Rows
from gp.plotting.axes import marker_style, name_axis, spaced
from gp.plotting.columns import prepare_axis
from gp.plotting.section import Points, Section

_MOST_MARKERS = 1000  # more would cover the map
_GRIDS = [100, 300]  # points a side; the second where the first is too coarse
_OUTLIERS = 0.01  # the share of the data at each end that may lie beyond the colours


def draw_map(
    section: Section, ax: Axes | None, show: str, label: str | None, markercolor: Any
) -> Axes:
    """Without a ``markercolor`` the data still set the colours, but are not marked."""
    view, of_mean = section.view, show == "mean"
    # A deviation dips at every row. With many, a finer grid would only show speckle, and slowly.
    sizes = _GRIDS if of_mean or len(view.rows) <= _MOST_MARKERS else _GRIDS[:1]
    x, y, values = _on_grid(section.mean if of_mean else section.deviation, view.ranges, sizes)
    inside = view.rows[view.covers(view.rows)]
    inside = inside[spaced(len(inside), _MOST_MARKERS)]
    # Rows out of range also set the colours, as those in range may be very few.
    sample = np.union1d(inside, view.rows[spaced(len(view.rows), _MOST_MARKERS)])
    if of_mean:
        sampled = section.points(sample)
        marked = np.isin(sampled.rows, inside)
        points = Points(sampled.rows[marked], sampled.values[marked], sampled.meaning)
        norm, arrows = _colours(_mean_limits(section, sampled), np.append(values, points.values))
    else:
        points = Points(inside, view.y[inside])
        norm, arrows = _colours(_deviation_limits(section, sample), values)

    ax = ax or plt.gca()
    place_x, place_y = (
        prepare_axis(axis, view.layout, j, view.x[:, j])
        for axis, j in zip((ax.xaxis, ax.yaxis), view.along, strict=True)
    )
    x, y = place_x(x), place_y(y)
    palette = None if of_mean else "Blues"
    mesh = ax.pcolormesh(x, y, values, shading="gouraud", cmap=palette, norm=norm, rasterized=True)
    title = "mean" if of_mean else "standard deviation"
    if of_mean and len(section.classes) == 2:
        title = str(section.name)
        if values.min() < 0.5 < values.max():
            ax.contour(x, y, values, [0.5], colors="w", linewidths=1)
    elif section.name is not None:
        title += f" of {section.name}"
    bar = ax.figure.colorbar(mesh, ax=ax, extend=arrows)
    name_axis(bar.ax.yaxis, title if label is None else label)
    if markercolor is not None and (n := len(points.rows)):
        across, up = view.coordinates(points.rows)
        across, up = place_x(across), place_y(up)
        if of_mean:
            area = 36 * max(n / 100, 1) ** -0.4
            edges = np.where(points.values, "k", "w").tolist() if section.classes else "w"
            style: dict[str, Any] = {"edgecolors": edges, "linewidths": area / 60}
            ax.scatter(across, up, area, points.values, norm=norm, cmap=mesh.cmap, **style)
        else:
            style = {"markeredgecolor": "w", "markeredgewidth": 0.3}
            ax.plot(across, up, **marker_style(n, markercolor) | style)
        section.annotate(ax, points, across, up, markercolor)
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    return ax


def _on_grid(function: Any, ranges: list[Array], sizes: list[int]) -> tuple[Array, Array, Array]:
    """A grid along each of two ranges, and a function on their product, with a row for each y."""
    for size in sizes:
        x, y = (np.linspace(ends[0], ends[1], size) for ends in ranges)
        across, up = np.meshgrid(x, y)
        values = function(across.ravel(), up.ravel()).reshape(size, size)
        if max(abs(np.diff(values, 2, axis)).max() for axis in (0, 1)) <= np.ptp(values) / 10:
            break
    return x, y, values


def _mean_limits(section: Section, points: Points) -> tuple[float, float]:
    """The span of the mean where there are data, and of those data but for outliers."""
    if not len(points.rows):
        return -np.inf, np.inf
    means = section.mean(*section.view.coordinates(points.rows))
    low = np.quantile(points.values, _OUTLIERS, method="lower")
    high = np.quantile(points.values, 1 - _OUTLIERS, method="higher")
    return min(low, means.min()), max(high, means.max())


def _deviation_limits(section: Section, rows: Rows) -> tuple[float, float]:
    """A deviation as wide as the data says that nothing is known; more adds nothing."""
    if not len(rows):
        return 0, np.inf
    y = section.view.y[section.view.rows]
    at_data = section.deviation(*section.view.coordinates(rows))
    return 0, max(float(y.max()) - float(y.min()), 2 * at_data.max())


def _colours(limits: tuple[float, float], drawn: Array) -> tuple[Normalize, Any]:
    """A scale for what is drawn within the limits, and which ends of its bar need an arrow."""
    least, most = drawn.min(), drawn.max()
    low, high = max(limits[0], least), min(limits[1], most)
    if not low < high:
        low, high = least, most
    arrows = ["neither", "min", "max", "both"][(least < low) + 2 * (high < most)]
    return Normalize(low, high), arrows
