"""The negative log likelihood and log priors, over the logarithms of the free parameters."""

import math

import numpy as np
from numpy.linalg import LinAlgError

from gp._arrays import Array
from gp._cache import lazy
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Adaptive, Evaluation, Likelihood


class Target:
    """A likelihood under constraints."""

    def __init__(self, likelihood: Likelihood, params: Array, constraints: Constraints) -> None:
        self.likelihood, self.start, self.constraints = likelihood, params, constraints
        self.low, self.high = constraints.log_bounds

    def on(self, likelihood: Likelihood) -> "Target":
        return Target(likelihood, self.start, self.constraints)

    @lazy
    def adaptive(self) -> Adaptive | None:
        return self.likelihood if isinstance(self.likelihood, Adaptive) else None

    def adapted(self, u: Array) -> "Target":
        """With any choice that the likelihood holds made afresh, to suit u."""
        return self.on(self.adaptive.adapted(self.params(u))) if self.adaptive else self

    def params(self, u: Array) -> Array:
        """All the plain parameters at u."""
        params, limits = self.start.copy(), self.constraints
        values = np.exp(u)
        # Rounding must not carry a point on a bound off it.
        values = np.where(u <= self.high, np.minimum(values, limits.high), values)
        params[limits.free] = np.where(u >= self.low, np.maximum(values, limits.low), values)
        return params

    def log_prior(self, u: Array) -> float:
        priors = self.constraints.priors
        values = self.params(u)[self.constraints.free] if priors else u
        return sum(prior.log_density(values[k]) for k, prior in priors.items())


class Point:
    """A `Target` at one u. Each quantity is computed on first use."""

    def __init__(self, target: Target, u: Array) -> None:
        self.target, self.u = target, u
        # Optimisers probe wild values; an overflow there is a rejected point, not an event.
        with np.errstate(all="ignore"):
            self.params = target.params(u)
        self._free: Array = self.params[target.constraints.free]

    @lazy
    def _evaluation(self) -> Evaluation:
        return self.target.likelihood.at(self.params)

    def release(self) -> None:
        """Free the matrices, so that the next point has room."""
        vars(self).pop("_evaluation", None)

    @lazy
    def value(self) -> float:
        target, u, free = self.target, self.u, self._free
        if not ((target.low <= u) & (u <= target.high) & (free > 0) & (free < np.inf)).all():
            return math.inf
        try:
            with np.errstate(all="ignore"):
                total = self._evaluation.log_lh + target.log_prior(u)
        except LinAlgError:
            return math.inf
        return -float(total) if math.isfinite(total) else math.inf

    @lazy
    def resolution(self) -> float:
        adaptive = self.target.adaptive
        return adaptive.resolution(self._evaluation) if adaptive else 0.0

    @lazy
    def misfit(self) -> tuple[float, int]:
        return self._evaluation.misfit

    @lazy
    def _prior_derivatives(self) -> Array:
        derivatives = np.zeros((2, len(self.u)))
        for k, prior in self.target.constraints.priors.items():
            derivatives[:, k] = prior.derivatives(self._free[k])
        return derivatives

    @lazy
    def _likelihood_gradient(self) -> Array:
        return np.asarray(self._free * self._evaluation.gradient[self.target.constraints.free])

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
        H = self._in_log_space(self._evaluation.hessian)
        return np.asarray(-H - np.diag(self._likelihood_gradient + self._prior_derivatives[1]))

    def affordable_hessian(self) -> Array | None:
        try:
            return self.hessian if np.isfinite(self.hessian).all() else None
        except (MemoryError, NotImplementedError):
            return None

    @lazy
    def information(self) -> Array:
        """A positive semi-definite stand-in for `hessian`."""
        F = self._in_log_space(self._evaluation.information)
        return np.asarray(F + np.diag(np.maximum(-self._prior_derivatives[1], 0)))

    def _in_log_space(self, matrix: Array) -> Array:
        free = self.target.constraints.free
        # One θ at a time, as θθᵀ can overflow. The two triangles then round differently.
        scaled = self._free[:, None] * matrix[free][:, free] * self._free
        return np.asarray((scaled + scaled.T) / 2)
