"""Numbers with outliers."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from gp._inputs import read_scalar
from gp._util.arrays import Array
from gp.likelihoods.base import Likelihood
from gp.likelihoods.quadrature import about_peak
from gp.parameters.declared import Parameter
from gp.parameters.roles import NOISE

_FENCE = 3  # interquartile ranges beyond the quartiles: Tukey's "far out"


class StudentT(Likelihood):
    r"""Noise with long tails, for `LatentGP`: outliers hardly move the function.

    .. math:: p(y \mid f) \propto \left(1 + \frac{(y - f)^2}{\nu \sigma^2}\right)^{-(\nu + 1)/2},
              \qquad \sigma^2 = s^2 + \mathrm{yerr}^2

    Parameters
    ----------
    s : float, default 1
        The scale of the noise, in the units of `y`: a parameter of the model. It may be 0 if there
        is `yerr`.
    nu : float, default 4
        The degrees of freedom: a setting, which is not fitted. Fewer give longer tails, and very
        many give Gaussian noise. The noise has a finite variance only above 2.

    Examples
    --------
    >>> import gp
    >>> y = [1.0, 1.1, 9.0, 0.9, 1.0]
    >>> model = gp.LatentGP(gp.RBFKernel(h=1, w=5), range(5), y, gp.StudentT(s=0.1))
    >>> model.mean([2]).round(1), model.outliers
    (array([1.]), array([2]))
    """

    s = Parameter(NOISE, zero_ok=True)
    _whole = False

    def __init__(self, s: float = 1, nu: float = 4) -> None:
        self.s, self.nu = s, nu

    @property
    def nu(self) -> float:
        """The degrees of freedom."""
        return self._nu

    @nu.setter
    def nu(self, nu: float) -> None:
        self._nu = read_scalar(nu, "nu")

    def _state(self) -> object:
        return self.s, self.nu

    def _jet(self, x: Array, layout: Any, key: int, order: int) -> Any:
        return self.s**2

    def _rough(self, y: Array) -> Array:
        low, high = np.quantile(y, [0.25, 0.75]) if len(y) else (0, 0)
        reach = _FENCE * (high - low)
        return np.clip(y, low - reach, high + reach) if reach else y

    def _response(self, f: Array) -> Array:
        return f

    def _response_moments(self, mean: Array, variance: Array, seen: float) -> tuple[Array, Array]:
        return mean, variance

    def _scatter(self, mean: Array, variance: Array, known: Any) -> Any:
        return (self.s**2 + known) * self.nu / (self.nu - 2) if self.nu > 2 else math.inf

    def _cdf(self, y: Array, mean: Array, variance: Array, known: Array) -> Array:
        # The noise is Gaussian, with a precision that has a gamma distribution.
        half = self.nu / 2
        logs, weights = about_peak(lambda t: half * (t - np.expm1(t)), 0, half**-0.5)
        deviations = np.sqrt(variance + (self.s**2 + known) * np.exp(-logs))
        with np.errstate(all="ignore"):
            return np.asarray((weights * ndtr(np.nan_to_num((y - mean) / deviations))).sum(axis=0))

    def _draw(self, f: Array, known: Any, rng: np.random.Generator) -> Array:
        return np.asarray(f + np.sqrt(self.s**2 + known) * rng.standard_t(self.nu, f.shape))
