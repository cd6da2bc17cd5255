"""A prior that the user gives: a `scipy.stats` distribution over one parameter θ."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from gp._util.arrays import Array
from gp.parameters.roles import Role
from gp.parameters.transform import Transform

# By their offset from the centre: seven nodes, and their weights in the first two derivatives.
_NODES = {offset: np.arange(-3.0, 4.0) + offset for offset in (-4, 0, 4)}
_WEIGHTS = {k: np.linalg.inv(polynomial.polyvander(v, 6))[1:3] for k, v in _NODES.items()}


class Prior:
    """Its log density, and how that varies with the unbounded u."""

    def __init__(self, distribution: Any, name: str, role: Role) -> None:
        try:
            self.low, self.high = map(float, distribution.support())
            # SciPy's newer distributions have another name for the same function.
            self.quantiles = getattr(distribution, "icdf", None) or distribution.ppf
            quartiles = self.quantiles(np.array([0.25, 0.75]))
            if not (self.low < self.high and (distribution.logpdf(quartiles) < np.inf).all()):
                raise TypeError
        except (AttributeError, TypeError) as error:
            raise ValueError(
                f"the prior of {name} must be a frozen continuous scipy.stats distribution, such "
                f"as stats.lognorm(1) or stats.Normal(mu=3, sigma=1), with valid arguments; it "
                f"is {distribution!r}"
            ) from error
        self.distribution, self._quartiles = distribution, quartiles
        self._arguments = _frozen_arguments(distribution)

    def log_density(self, value: float) -> float:
        return float(self._logpdf(np.array([value]), value, value)[0])

    def _logpdf(self, values: Array, least: float, most: float) -> Any:
        if self._arguments is None or not self.low < least <= most < self.high:
            return self.distribution.logpdf(values)
        # The method that each family defines. The public one spends ten times as long on checks.
        *shapes, loc, scale = self._arguments
        return self.distribution.dist._logpdf((values - loc) / scale, *shapes) - np.log(scale)

    def tempered(self, u: Array, transform: Transform) -> Array:
        """A range of u, with its starts drawn into the prior's bulk and its limits outside."""
        low, high = transform.unbounded(self.quantiles(np.array([0.02, 0.98])))
        if not low < high:  # the bulk lies outside the domain
            return u
        low = max(low, high - 20) if transform.is_log else low if low > -math.inf else u[1]
        high = high if high < math.inf else u[3]
        return np.array([min(u[0], low - 5), *np.clip(u[1:-1], low, high), max(u[-1], high + 5)])

    def derivatives(self, u: float, transform: Transform) -> Array:
        """The first two derivatives in u.

        SciPy's distributions give none, so they come from a polynomial through seven points.
        """
        ends = transform.unbounded(np.array([self.low, self.high, *self._quartiles])).tolist()
        below, above = u - ends[0], ends[1] - u
        width = min(1, ends[3] - ends[2])  # 1 also if both quartiles lie outside the domain
        # Short steps near an end of the support, where a density may plunge; one-sided at it.
        step = 0.01 * min(width, max(min(below, above), 1e-3 * width))
        offset = 4 if below < 4 * step else -4 if above < 4 * step else 0
        theta = transform.plain(u + step * _NODES[offset])
        values = self._logpdf(theta, theta[0], theta[-1])
        return np.asarray(_WEIGHTS[offset] @ (values - values[3]) * [1 / step, 2 / step**2])


def _frozen_arguments(distribution: Any) -> list[Array] | None:
    """The shapes, loc and scale of a frozen `rv_continuous`, or None for any other kind."""
    from scipy.stats import rv_continuous

    family = getattr(distribution, "dist", None)
    if getattr(type(family), "logpdf", None) is not rv_continuous.logpdf:
        return None
    names = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, distribution.args, strict=False))
    return [np.atleast_1d((given | distribution.kwds)[name]) for name in names]
