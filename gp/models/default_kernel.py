"""The kernel of an estimator that is given none."""

import numpy as np

from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.kernels import Kernel, MaternKernel

_SMOOTH = 4  # times the data's spread: scales over which the function is all but linear
_ROWS_PER_COLUMN = 50  # with fewer, the likelihood often has several maxima of like height


def default_kernels(x: Array, layout: Layout, y: Array) -> list[Kernel]:
    """One with scales as long as the data's spread, and perhaps a second start.

    That is for any detail that the points are dense enough to show. Where they are sparse, it is
    smoother, since a climb from the first then tends to keep short scales that fit the noise.
    """
    height = float(y.std() or abs(y).max()) or 1.0
    points = x[:, Inputs.of(layout).select(None).positions]
    n, d = points.shape
    # Distances grow as √d, and the scales with them, so that the points start out correlated.
    scales = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1) * np.sqrt(d)
    detail = 3 * n ** (-1 / d)  # about the gap between neighbours, as a fraction of those scales
    others = [detail] if detail < 0.5 else [_SMOOTH] * (n < _ROWS_PER_COLUMN * d)
    return [MaternKernel(height, factor * scales) for factor in [1, *others]]
