"""What inference and prediction need of a likelihood."""

from typing import Any, ClassVar

import numpy as np

from gp._util.arrays import Array
from gp.parameters.pointwise import Pointwise


class Likelihood(Pointwise):
    """p(y | f) for one observation. In a model it takes the place of the noise.

    Arrays broadcast. A ``mean`` with a ``variance`` describes a Gaussian f. ``squares`` is each
    observation's squared scale, s² + yerr², which only `StudentT` has.
    """

    _reads_x = False
    _whole: ClassVar[bool] = True  # whether y is a whole number, and never negative
    # Of f. Up to this, the Gaussian at the posterior's mode describes the posterior well enough.
    _trusted_variance: ClassVar[float] = np.inf

    def __init__(self) -> None:
        super().__init__()

    def _of_new_points(self) -> Pointwise:
        return self

    def __call__(self, x: Any) -> Array:
        raise TypeError(f"{self!r} is not a function of x: give it to gp.LatentGP")

    def _jet(self, x: Array, layout: Any, key: int, order: int) -> Any:
        """What its parameters add to the variance of `_rough`, for starts by least squares."""
        return 0.0

    def _check(self, y: Array) -> None:
        """Raise a ValueError that names the first row which cannot occur."""

    def _rough(self, y: Array) -> Array:
        """A guess at f from each y, for starts and scales."""
        raise NotImplementedError

    def _response(self, f: Array) -> Array:
        """The inverse of the link: the expected y."""
        raise NotImplementedError

    def _ceiling(self, y: Array | None) -> float:
        """The response that a very uncertain f may reach, in view of these observations."""
        return np.inf

    def _response_moments(self, mean: Array, var: Array, ceiling: float) -> tuple[Array, Array]:
        """The mean and the variance of `_response`."""
        raise NotImplementedError

    def _scatter(self, mean: Array, variance: Array, squares: Any) -> Any:
        """The expected variance of y about the response, from the response's own moments."""
        raise NotImplementedError

    def _cdf(self, y: Array, mean: Array, variance: Array, squares: Array) -> Array:
        """The probability of y or less. All are (m,)."""
        raise NotImplementedError

    def _log_predictive(self, y: Array, mean: Array, variance: Array, squares: Array) -> Array:
        """The log of p(y | f), averaged over f. All are (m,)."""
        raise NotImplementedError

    def _draw(self, f: Array, squares: Any, rng: np.random.Generator) -> Array:
        raise NotImplementedError


class LogConcave(Likelihood):
    """One whose curvature W = −∂²log p/∂f² is positive, with |∂log W/∂f| ≤ 1."""

    def _log_density(self, y: Array, f: Array) -> Array:
        """Less `_log_constant`."""
        raise NotImplementedError

    def _log_constant(self, y: Array) -> Any:
        """The part of log p that is free of f."""
        return 0.0

    def _derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        """∂log p/∂f, and W."""
        raise NotImplementedError

    def _skew(self, f: Array) -> Any:
        """∂log W/∂f."""
        raise NotImplementedError

    def _in_parameters(self, y: Array, f: Array) -> Array:
        """The derivatives of log p, ∂log p/∂f and log W in the q parameters, (3, q, n)."""
        return np.empty((3, 0, len(y)))

    def _averaged(self, variance: Array) -> tuple[Any, Any]:
        """A scale and a shift of f's mean, at which `_response` is about its own average."""
        raise NotImplementedError

    def _open_side(self, y: Array) -> Array:
        """1 where p(y | f) rises for ever with f, −1 where it does so with −f, and otherwise 0."""
        raise NotImplementedError
