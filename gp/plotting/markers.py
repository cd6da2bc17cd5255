"""Data points that stay readable however many there are."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gp._util.arrays import Array, Rows

FEW = 2000  # points that can be told apart


def spaced(n: int, most: int) -> Rows:
    """At most so many of n positions, evenly spread, with the first and the last."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.intp)


def marker_style(n: int, color: Any) -> dict[str, Any]:
    """Smaller and fainter as n grows, and then as an image, so that a PDF stays small."""
    crowding = max(n / 300, 1)
    return {
        "linestyle": "none",
        "marker": "o",
        "color": color,
        "markersize": max(4 * crowding**-0.4, 1),
        "markeredgewidth": 0,
        "alpha": None if n <= FEW else max((FEW / n) ** 0.4, 0.15),
        "rasterized": n > FEW,
    }


def draw_data(
    ax: Axes, x: Any, y: Array, yerr: Array | None, inside: Any, color: Any, moved: bool
) -> None:
    """Markers and error bars. Only the points ``inside`` the picture set its vertical range.

    Points that were ``moved`` are hollow, and leave room below for words that say so.
    """
    before, n = ax.dataLim.frozen(), int(inside.sum())
    # A few points lie over the curve; a crowd would hide it.
    style: dict[str, Any] = marker_style(n, color) | {"zorder": 2.1 if n <= 300 else 0.9}
    if moved and n <= FEW:
        style |= {"markerfacecolor": "none", "markeredgewidth": style["markersize"] / 5}
    ax.plot(x, y, **style)
    reach = np.zeros(len(y))
    if yerr is not None:
        barred = np.flatnonzero(inside)[spaced(n, FEW)]
        reach[barred] = yerr[barred]
        faded: dict[str, Any] = {"alpha": 0.7 if n <= 300 else 0.25, "zorder": style["zorder"]}
        ax.errorbar(x[barred], y[barred], yerr[barred], fmt="none", color=color, lw=0.8, **faded)
    ax.dataLim.set(before)
    if n:
        low, high = (y - reach)[inside].min(), (y + reach)[inside].max()
        low -= moved * (max(high, before.y1) - min(low, before.y0)) / 20
        ax.update_datalim([(0, low), (0, high)], updatex=False)
