"""What all the pictures share: panels, labels and the style of markers."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axis import Axis

from gp._util.arrays import Rows

FEW = 2000  # points that can be told apart

_ZERO_WIDTH_SPACE = "\u200b"


def panels(axes: Any, rows: int, columns: int, **options: Any) -> Any:
    """The user's axes, or those of a new figure, as a flat array."""
    if axes is None:
        axes = plt.subplots(rows, columns, layout="constrained", **options)[1]
    if np.size(axes) != rows * columns:
        raise ValueError(f"axes must hold {rows * columns} axes, not {np.size(axes)}")
    return np.ravel(axes)


def plain(name: Any) -> str:
    """Text that matplotlib neither reads as mathematics nor leaves out of a legend."""
    text = str(name)
    if text.count("$") > 1 or r"\$" in text:
        text = text.replace("$", r"\$")
    return _ZERO_WIDTH_SPACE + text if text.startswith("_") else text


def name_axis(axis: Axis, name: str | None) -> None:
    """Label an axis, unless it has a label already."""
    if name is not None and not axis.get_label_text():
        axis.set_label_text(plain(name).removeprefix(_ZERO_WIDTH_SPACE))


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


def spaced(n: int, most: int) -> Rows:
    """At most so many of n positions, evenly spread, with the first and the last."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.intp)
