"""Numbers with outliers."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, logsumexp, ndtr, softmax

from gp._inputs import read_scalar
from gp._util.arrays import Array
from gp.likelihoods.base import Likelihood
from gp.likelihoods.quadrature import about_peak
from gp.noise.base import ConstantNoise, Noise, read_noise
from gp.parameters.roles import Role

_FENCE = 3  # interquartile ranges beyond the quartiles: Tukey's "far out"
_NODES = 160


class StudentT(Likelihood):
    r"""Noise with long tails, for `LatentGP`: outliers hardly move the function.

    .. math:: p(y \mid f) \propto \left(1 + \frac{(y - f)^2}{\nu \sigma^2}\right)^{-(\nu + 1)/2},
              \qquad \sigma^2 = s^2 + \mathrm{yerr}^2

    Parameters
    ----------
    s : float or noise object, optional
        The scale of the noise, in the units of `y`: a parameter of the model. It may be 0 if there
        is `yerr`. By default it starts at 1, and a model whose kernel has several outputs (a full
        `GroupKernel`) takes a copy of the likelihood with a `GroupNoise`, one scale an output.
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

    _whole = False

    def __init__(self, s: float | Noise | None = None, nu: float = 4) -> None:
        self.s, self.nu = 1 if s is None else s, nu
        self._s_is_default = s is None

    @property
    def s(self) -> Any:
        """The scale: a number, or the object that was given."""
        return self._scale.s if isinstance(self._scale, ConstantNoise) else self._scale

    @s.setter
    def s(self, s: float | Noise) -> None:
        self._scale, self._s_is_default = read_noise(s), False

    @property
    def nu(self) -> float:
        """The degrees of freedom."""
        return self._nu

    @nu.setter
    def nu(self, nu: float) -> None:
        self._nu = read_scalar(nu, "nu")

    # ---- Its parameters are those of the scale

    @property
    def params(self) -> Array:
        return self._scale.params

    @params.setter
    def params(self, params: ArrayLike) -> None:
        self._scale.params = params

    def _assign(self, values: Array) -> None:
        self._scale._assign(values)

    def _own_parameters(self) -> dict[str, Role]:
        return self._scale._own_parameters()

    def _state(self) -> object:
        return self.s, self._scale._state(), self.nu

    def _snapshot(self) -> Self:
        twin = super()._snapshot()
        twin._scale = self._scale._snapshot()
        return twin

    def _jet(self, x: Array, layout: Any, key: int, order: int) -> Any:
        return self._scale._jet(x, layout, key, order)

    # ---- The distribution

    def _rough(self, y: Array) -> Array:
        low, high = np.quantile(y, [0.25, 0.75]) if len(y) else (0, 0)
        reach = _FENCE * (high - low)
        return np.clip(y, low - reach, high + reach) if reach else y

    def _response(self, f: Array) -> Array:
        return f

    def _response_moments(self, mean: Array, var: Array, ceiling: float) -> tuple[Array, Array]:
        return mean, var

    def _scatter(self, mean: Array, variance: Array, squares: Any) -> Any:
        return squares * self.nu / (self.nu - 2) if self.nu > 2 else math.inf

    def _log_mixing(self, t: Array) -> Array:
        """The noise is Gaussian with precision eᵗ/σ², and this is the log density of t."""
        half = self.nu / 2
        return np.asarray(half * (t - np.expm1(t)) + half * (math.log(half) - 1) - gammaln(half))

    def _cdf(self, y: Array, mean: Array, variance: Array, squares: Array) -> Array:
        t, log_steps = about_peak(0, (self.nu / 2) ** -0.5)
        weights = softmax(self._log_mixing(t) + log_steps, axis=0)
        deviations = np.sqrt(variance + squares * np.exp(-t))
        with np.errstate(all="ignore"):
            return np.asarray((weights * ndtr(np.nan_to_num((y - mean) / deviations))).sum(axis=0))

    def _log_predictive(self, y: Array, mean: Array, variance: Array, squares: Array) -> Array:
        # The nodes reach down to the precision that would explain y as an outlier.
        width, misfit = (self.nu / 2) ** -0.5, (y - mean) ** 2
        t = np.linspace(-np.log1p(misfit / squares / self.nu) - 20 * width, 8 * width, _NODES)
        total = variance + squares * np.exp(-t)
        terms = self._log_mixing(t) - (misfit / total + np.log(2 * np.pi * total)) / 2
        return np.asarray(logsumexp(terms, axis=0) + np.log(t[1] - t[0]))

    def _draw(self, f: Array, squares: Any, rng: np.random.Generator) -> Array:
        return np.asarray(f + np.sqrt(squares) * rng.standard_t(self.nu, f.shape))
