"""A noise level that changes along one column."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Layout, read_points
from gp._inputs.columns import Inputs
from gp._inputs.units import physical
from gp._util.arrays import Array, read_only
from gp.noise.base import Noise, read_levels
from gp.parameters.declared import Parameter
from gp.parameters.roles import NOISE


class VaryingNoise(Noise):
    """A standard deviation whose logarithm is linear between knots, and level outside them.

    Parameters
    ----------
    knots : array_like of shape (k,)
        Rising positions in `x`. Dates become days since 1970.
    s : float or array_like of shape (k,), default 1
        The standard deviation at each knot. The parameters are called ``s[0]``, and so on.
    name : str, optional
        A prefix for the parameters' names.
    columns : int or str, optional
        The column of `x` along which it varies; by default its only column of numbers.

    Examples
    --------
    >>> VaryingNoise([0, 10], s=[1, 100])([-5, 5, 15]).round(6)
    array([  1.,  10., 100.])
    """

    s = Parameter(NOISE, per_column=True)

    def __init__(
        self, knots: ArrayLike, s: ArrayLike = 1.0, *, name: str | None = None, columns: Any = None
    ) -> None:
        super().__init__(name=name, columns=columns)
        points, layout = read_points(knots, "knots")
        if layout.ndim != 1 or layout.labels or not len(points) or (np.diff(points) <= 0).any():
            raise ValueError("knots must be a list of positions, each above the one before")
        if physical(layout.unit(0)):
            raise ValueError(
                f"knots must be plain numbers in the units of x, not in {layout.unit(0)}"
            )
        self._knots = tuple(points.tolist())
        self.s = read_levels(s, len(points), "knot")

    @property
    def knots(self) -> Array:
        """The positions, with dates as days since 1970."""
        return read_only(np.array(self._knots))

    def _along(self, x: Array, layout: Layout) -> Array:
        j = self._column(layout, list(Inputs.of(layout).select(None).positions))
        Inputs.of(layout).select(self._columns).require_numbers("VaryingNoise")
        return x.reshape(len(x), layout.n_columns)[:, j]

    def _row_counts(self, x: Array, layout: Layout) -> Array:
        t, edges = np.sort(self._along(x, layout)), np.r_[-np.inf, self._knots, np.inf]
        return np.asarray(t.searchsorted(edges[2:]) - t.searchsorted(edges[:-2], "right"), float)

    def _jet(self, x: Array, layout: Layout, key: int, order: int) -> Any:
        t, logs = self._along(x, layout), np.log(self.params)
        if not order:
            return np.exp(2 * np.interp(t, self._knots, logs))
        hats = (np.interp(t, self._knots, unit) for unit in np.eye(len(logs)))
        terms = zip(self._levels(key, order), hats, strict=True)
        return np.exp(sum(2 * np.log(level) * hat for level, hat in terms))
