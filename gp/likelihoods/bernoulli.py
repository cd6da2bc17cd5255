"""Two classes."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from gp._util.arrays import Array
from gp.likelihoods.base import LogConcave
from gp.likelihoods.quadrature import expected_step


class Bernoulli(LogConcave):
    r"""Two classes, for `LatentGP`: the function is the log odds of the second (PRML 6.73).

    .. math:: p(\text{second} \mid f) = 1 / (1 + e^{-f})

    `y` holds two labels of any type. They are taken in sorted order, as `LatentGP.classes`.

    Examples
    --------
    >>> import gp
    >>> y = ["no", "no", "yes", "yes"]
    >>> model = gp.LatentGP(gp.RBFKernel(h=3, w=2), [0, 1, 2, 3], y, gp.Bernoulli())
    >>> model.predict([0, 1.5, 3]).mean.round(2)
    array([0.23, 0.5 , 0.77])
    """

    _trusted_variance = 25.0

    def _check(self, y: Array) -> None:
        for row in np.flatnonzero((y != 0) & (y != 1))[:1]:
            raise ValueError(f"y must hold two classes, but row {row} has the code {y[row]:g}")

    def _rough(self, y: Array) -> Array:
        return 4 * y - 2  # where Newton's step from 0 leads

    def _log_density(self, y: Array, f: Array) -> Array:
        return np.asarray(y * np.minimum(f, 0) - (1 - y) * np.maximum(f, 0) + log_expit(abs(f)))

    def _derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        second, first = expit(f), expit(-f)
        return y * first - (1 - y) * second, first * second

    def _skew(self, f: Array) -> Any:
        return -np.tanh(f / 2)

    def _open_side(self, y: Array) -> Array:
        return 2 * y - 1

    def _averaged(self, variance: Array) -> tuple[Any, Any]:
        return (1 + np.pi * variance / 8) ** -0.5, 0.0  # PRML 4.154

    def _response(self, f: Array) -> Array:
        return np.asarray(expit(f))

    def _response_moments(self, mean: Array, var: Array, ceiling: float) -> tuple[Array, Array]:
        # Of the less likely class, whose probability keeps its digits.
        first, second = (_expected_power(k, -abs(mean), var) for k in (1, 2))
        return np.where(mean > 0, 1 - first, first), np.maximum(second - first**2, 0)

    def _scatter(self, mean: Array, variance: Array, squares: Any) -> Any:
        return np.maximum(mean * (1 - mean) - variance, 0)

    def _cdf(self, y: Array, mean: Array, variance: Array, squares: Array) -> Array:
        return np.where(y < 1, _expected_power(1, -mean, variance), 1)

    def _log_predictive(self, y: Array, mean: Array, variance: Array, squares: Array) -> Array:
        return np.asarray(np.log(_expected_power(1, (2 * y - 1) * mean, variance)))

    def _draw(self, f: Array, squares: Any, rng: np.random.Generator) -> Array:
        return np.asarray(rng.random(f.shape) < expit(f), float)


def _expected_power(power: int, mean: Array, var: Array) -> Array:
    """Of the logistic function."""

    def log_slope(k: Array, f: Array) -> Array:
        return np.asarray(k * log_expit(f) + log_expit(-f))

    powers, centre, width = np.outer([power, np.log(power), 1.3], np.ones(len(mean)))
    return expected_step(lambda k, f: expit(f) ** k, log_slope, powers, centre, width, mean, var)
