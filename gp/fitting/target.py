"""The negative log likelihood and log priors, over the free parameters as unbounded u."""

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Adaptive, Evaluation, Iterative, MarginalLikelihood
from gp.fitting.weak_priors import WeakPriors

_WILD, _BEYOND_RANGE = 100, 300  # in a logarithm; beyond the second, θ² is about to leave float64's


class Target:
    """A likelihood under constraints, and perhaps under the automatic priors."""

    def __init__(
        self,
        likelihood: MarginalLikelihood,
        params: Array,
        constraints: Constraints,
        weak: WeakPriors | None = None,
    ) -> None:
        self.likelihood, self.start, self.constraints = likelihood, params, constraints
        self.weak = weak
        self.low, self.high = constraints.limits

    def on(self, likelihood: MarginalLikelihood) -> "Target":
        return Target(likelihood, self.start, self.constraints, self.weak)

    def under(self, constraints: Constraints) -> "Target":
        return Target(self.likelihood, self.start, constraints, self.weak)

    @lazy
    def adaptive(self) -> Adaptive | None:
        return self.likelihood if isinstance(self.likelihood, Adaptive) else None

    def adapted(self, u: Array) -> "Target":
        """With any choice that the likelihood holds made afresh, to suit u."""
        return self.on(self.adaptive.adapted(self.params(u))) if self.adaptive else self

    @lazy
    def _iterative(self) -> Iterative | None:
        return self.likelihood if isinstance(self.likelihood, Iterative) else None

    def within(self, tolerance: float) -> "Target":
        return self.on(self._iterative.within(tolerance)) if self._iterative else self

    def params(self, u: Array) -> Array:
        """All the plain parameters at u."""
        params, limits = self.start.copy(), self.constraints
        values = limits.transform.plain(u)
        # Rounding must not carry a point on a bound off it.
        values = np.where(u <= self.high, np.minimum(values, limits.high), values)
        params[limits.free] = np.where(u >= self.low, np.maximum(values, limits.low), values)
        return params

    def log_prior(self, u: Array) -> float:
        if self.weak:
            return self.weak.log_density(u)
        priors = self.constraints.priors
        values = self.params(u)[self.constraints.free].tolist() if priors else []
        return sum(prior.log_density(values[k]) for k, prior in priors.items())


class Point:
    """A `Target` at one u. Each quantity is computed on first use."""

    def __init__(self, target: Target, u: Array) -> None:
        self.target, self.u = target, u
        # Optimisers probe wild values; an overflow there is a rejected point, not an event.
        with np.errstate(all="ignore"):
            self.params = target.params(u)
        self._transform = target.constraints.transform
        self._magnitudes = abs(u) * ~self._transform.is_linear

    @lazy
    def evaluation(self) -> Evaluation:
        return self.target.likelihood.at(self.params)

    def release(self) -> None:
        """Free the matrices, so that the next point has room."""
        vars(self).pop("evaluation", None)

    @lazy
    def value(self) -> float:
        target, u = self.target, self.u
        if not ((target.low <= u) & (u <= target.high) & (self._magnitudes < _BEYOND_RANGE)).all():
            return math.inf
        try:
            with np.errstate(all="ignore"):
                total = self.evaluation.log_lh + target.log_prior(u)
        except LinAlgError:
            return math.inf
        return -float(total) if math.isfinite(total) else math.inf

    def require_finite(self) -> None:
        """Say why a start that has been moved all it can be has no finite value."""
        if self.value < math.inf:
            return
        try:
            self.evaluation.require_regular()
        except LinAlgError as error:
            raise LinAlgError(f"No start gave a finite likelihood. {error}") from None
        raise ValueError("No start gave a finite likelihood and prior density: widen the priors")

    @lazy
    def resolution(self) -> float:
        adaptive = self.target.adaptive
        return adaptive.resolution(self.evaluation) if adaptive else 0.0

    @lazy
    def misfit(self) -> tuple[float, int]:
        return self.evaluation.misfit

    @lazy
    def _prior_derivatives(self) -> tuple[Array, Array, Array]:
        """The gradient, the Hessian, and a positive semi-definite stand-in for −Hessian."""
        if self.target.weak:
            return self.target.weak.derivatives(self.u)
        first, second = np.zeros((2, len(self.u)))
        for k, prior in self.target.constraints.priors.items():
            first[k], second[k] = prior.derivatives(self.u[k], self._transform.take(k))
        return first, np.diag(second), np.diag(np.maximum(-second, 0))

    @lazy
    def _is_wild(self) -> Any:
        """Which parameters are so far out on a plateau that their derivatives come to 0 · ∞."""
        return self._magnitudes > _WILD

    @lazy
    def _chain(self) -> tuple[Array, Array]:
        """θ′, and θ″/θ′."""
        return self._transform.derivatives(self.u)

    @lazy
    def _likelihood_gradient(self) -> Array:
        with np.errstate(all="ignore"):
            gradient = self._chain[0] * self.evaluation.gradient[self.target.constraints.free]
        return np.where(self._is_wild & ~np.isfinite(gradient), 0, gradient)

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
        with np.errstate(all="ignore"):
            H = self._in_u(self.evaluation.hessian)
        H[(self._is_wild | self._is_wild[:, None]) & ~np.isfinite(H)] = 0
        H += np.diag(self._chain[1] * self._likelihood_gradient)
        return np.asarray(-H - self._prior_derivatives[1])

    def affordable_hessian(self) -> Array | None:
        try:
            return self.hessian if np.isfinite(self.hessian).all() else None
        except (MemoryError, NotImplementedError):
            return None

    @lazy
    def information(self) -> Array:
        """A positive semi-definite stand-in for `hessian`."""
        F = self._in_u(self.evaluation.information)
        return np.asarray(F + self._prior_derivatives[2])

    def _in_u(self, matrix: Array) -> Array:
        free, slopes = self.target.constraints.free, self._chain[0]
        # One θ′ at a time, as θ′θ′ᵀ can overflow. The two triangles then round differently.
        scaled = slopes[:, None] * matrix[free][:, free] * slopes
        return np.asarray((scaled + scaled.T) / 2)
