"""The kernel of an estimator that is given none."""

from functools import reduce
from operator import add, mul
from typing import Any

import numpy as np

from gp._inputs import Layout
from gp._util.arrays import Array
from gp.kernels import GroupKernel, Kernel, MaternKernel

_SMOOTH = 4  # times the data's spread: scales over which the function is all but linear
_ROWS_PER_COLUMN = 50  # with fewer, the likelihood often has several maxima of like height
_ALIKE = 0.8  # the start of the correlation between two labels' functions


def default_kernels(x: Array, layout: Layout, y: Array) -> list[Kernel]:
    """One with scales as long as the data's spread, and perhaps a second start.

    That is for any detail that the points are dense enough to show. Where they are sparse, it is
    smoother, since a climb from the first then tends to keep short scales that fit the noise.
    """
    height = float(y.std() or abs(y).max()) or 1.0
    points = np.delete(x, layout.labelled, axis=1)
    n, d = points.shape
    if not d:
        return [with_labels([], layout, height)]
    scales, detail = spreads_and_gap(points)
    others = detail or [_SMOOTH] * (n < _ROWS_PER_COLUMN * d)
    return [with_labels([MaternKernel(height, f * scales)], layout, height) for f in [1, *others]]


def spreads_and_gap(points: Array) -> tuple[Array, list[float]]:
    """A scale for each column; and, if it is far shorter, the gap between neighbours in those."""
    n, d = points.shape
    # Distances grow as √d, and the scales with them, so that the points start out correlated.
    scales = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1) * np.sqrt(d)
    gap = 3 * n ** (-1 / d) if d else 1.0
    return scales, [gap] * (gap < 0.5)


def with_labels(numeric: list[Kernel], layout: Layout, height: float) -> Kernel:
    """Each label has an offset, and a function of the other columns that is like the others'."""
    factors, offsets = list(numeric), list[Kernel]()
    for j in layout.labelled:
        column = layout.names[j] if layout.names else j
        name = str(column if layout.names else f"x{j}").replace(".", "_")
        labels = np.array(layout.labels[j], dtype=object)
        own: dict[str, Any] = {"columns": column, "name": f"{name}_offset"}
        offsets.append(GroupKernel(labels, correlation="none", h=height / 2, **own))
        own |= {"name": name or "labels", "h": 1.0 if factors else height}
        factors.append(GroupKernel(labels, correlation="equal", rho=_ALIKE, **own))
    if len(factors) == len(offsets) == 1:  # there are no other columns
        return offsets[0]
    return reduce(add, offsets, reduce(mul, factors))
