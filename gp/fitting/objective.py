"""The function that fitting minimises."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from gp._cache import lazy
from gp._inputs import Array
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Fittable, Likelihood


class Objective:
    r"""A model's negative log likelihood and log priors, over :math:`u = \log\theta`.

    ``model.objective()`` builds one. It works on a copy of the model as it was then, and only
    `apply` changes the model itself. `fun`, `jac` and `hess` at the same point share one
    factorisation. It can be pickled.

    .. math:: f(u) = -\log p(y \mid \theta) - \sum_i \log p_i(\theta_i)

    Attributes
    ----------
    names : list of str
        The `q` free parameters.
    x0 : ndarray of shape (q,)
        The logarithms of their values when the objective was built, moved within `bounds`.
    bounds : list of (float, float)
        The limits on `u`, from ``bounds`` and the priors' supports, as `scipy.optimize` takes them.
    """

    def __init__(
        self,
        model: Fittable,
        fixed: str | Iterable[str] = (),
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        priors: Mapping[str, Any] | None = None,
    ) -> None:
        constraints = Constraints(model._slots(), fixed, bounds, priors)
        self._model = model
        self._target = Target(model._likelihood(), model.params, constraints)
        self._last: Point | None = None
        self.names = [slot.name for slot in constraints.slots]
        start = model.params[constraints.free]
        for name, value in zip(self.names, start, strict=True):
            if not value > 0:
                raise ValueError(
                    f"{name} is {value:g}, which has no logarithm: give it a positive start, or "
                    f"name it in fixed"
                )
        self.x0 = np.clip(np.log(start), self._target.low, self._target.high)
        self.bounds = list(zip(self._target.low.tolist(), self._target.high.tolist(), strict=True))

    def fun(self, u: ArrayLike) -> float:
        """:math:`f(u)`; +inf where the covariance is singular, and outside `bounds`."""
        return self._at(u).value

    def jac(self, u: ArrayLike) -> Array:
        """The gradient of `fun`, ``(q,)``; zero where `fun` is infinite."""
        return self._at(u).gradient.copy()

    def hess(self, u: ArrayLike) -> Array:
        """The Hessian of `fun`, ``(q, q)``; zero where `fun` is infinite."""
        return self._at(u).hessian.copy()

    def log_posterior(self, u: ArrayLike) -> float:
        r"""The unnormalised log density of `u`, for samplers: :math:`-f(u) + \sum_i u_i`.

        The sum is the Jacobian of :math:`\theta = e^u`. A parameter without a prior is uniform
        in :math:`\theta` within its bounds.
        """
        point = self._at(u)
        return -point.value + float(point.u.sum()) if point.value < math.inf else -math.inf

    def apply(self, u: ArrayLike) -> None:
        """Give the model the parameters at `u`; fixed ones return to their values."""
        self._model.params = self._target.params(self._read(u))

    def _read(self, u: ArrayLike) -> Array:
        point = np.array(u, dtype=float, ndmin=1)
        if point.shape != self.x0.shape:
            raise ValueError(f"u must hold one value for each of {self.names}, not {point.shape}")
        return point

    def _at(self, u: ArrayLike) -> "Point":
        wanted, last = self._read(u), self._last
        if last is None or last.u.tobytes() != wanted.tobytes():
            self._last = last = Point(self._target, wanted)
        return last

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}


class Target:
    """A likelihood under constraints, over the logarithms of the free parameters."""

    def __init__(self, likelihood: Likelihood, params: Array, constraints: Constraints) -> None:
        self.likelihood, self.start, self.constraints = likelihood, params, constraints
        with np.errstate(divide="ignore"):
            self.low, self.high = np.log(constraints.low), np.log(constraints.high)

    def params(self, u: Array) -> Array:
        """All the plain parameters at u."""
        params, limits = self.start.copy(), self.constraints
        values = np.exp(u)
        # Rounding must not carry a point on a bound beyond it.
        inside = (self.low <= u) & (u <= self.high)
        params[limits.free] = np.where(inside, np.clip(values, limits.low, limits.high), values)
        return params


class Point:
    """A `Target` at one u. Each quantity is computed on first use."""

    _free: Array  # the plain values of the free parameters

    def __init__(self, target: Target, u: Array) -> None:
        self.target, self.u = target, u

    @lazy
    def value(self) -> float:
        target, u = self.target, self.u
        # Optimisers probe wild values; an overflow there is a rejected point, not an event.
        with np.errstate(all="ignore"):
            self.params = target.params(u)
            self._free = free = self.params[target.constraints.free]
            if not ((target.low <= u) & (u <= target.high) & (free > 0) & (free < np.inf)).all():
                return math.inf
            try:
                self.evaluation = target.likelihood.at(self.params)
                total = self.evaluation.log_lh
            except LinAlgError:
                return math.inf
            total += sum(each.log_density(free[k]) for k, each in target.constraints.priors.items())
        return -float(total) if math.isfinite(total) else math.inf

    @lazy
    def _prior_derivatives(self) -> Array:
        derivatives = np.zeros((2, len(self.u)))
        for k, prior in self.target.constraints.priors.items():
            derivatives[:, k] = prior.derivatives(self._free[k])
        return derivatives

    @lazy
    def _likelihood_gradient(self) -> Array:
        return np.asarray(self._free * self.evaluation.gradient[self.target.constraints.free])

    @lazy
    def gradient(self) -> Array:
        # Zeros, because SciPy's trust-region methods ask at points that they go on to reject.
        if self.value == math.inf:
            return np.zeros(len(self.u))
        return np.asarray(-self._likelihood_gradient - self._prior_derivatives[0])

    @lazy
    def hessian(self) -> Array:
        if self.value == math.inf:
            return np.zeros((len(self.u),) * 2)
        H = self._in_log_space(self.evaluation.hessian)
        return np.asarray(-H - np.diag(self._likelihood_gradient + self._prior_derivatives[1]))

    def _in_log_space(self, matrix: Array) -> Array:
        free = self.target.constraints.free
        # One θ at a time, as θθᵀ can overflow. The two triangles then round differently.
        scaled = self._free[:, None] * matrix[np.ix_(free, free)] * self._free
        return np.asarray((scaled + scaled.T) / 2)
