"""Predictions averaged over the parameters' posterior: a Gaussian in u about each maximum."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import hadamard

from gp._util.arrays import Array
from gp._util.cache import lazy
from gp._util.user_code import fingerprint, user_code
from gp.fitting.definiteness import Definiteness
from gp.fitting.local.climb import Optimum
from gp.fitting.prediction import Mixture
from gp.fitting.protocol import Fittable
from gp.fitting.report.uncertainty import along_valleys, graded_eigh
from gp.fitting.target import Point, Target
from gp.fitting.weak_priors import ROWS_PER_PARAMETER

_PAIRS = 12  # of opposite draws
_WIDEST = 2.0  # the standard deviation of u along a direction that nothing determines
_WIDE = 0.1  # the standard deviation of u, from which first order understates its effect
_LEAST_WEIGHT = 0.01
# A posterior in log θ has longer tails than the Gaussian that matches its peak.
_WIDENING = 1.35
_MOST_SHORTENINGS = 4
_SAME_LIKELIHOOD = 1e-6  # relative


class WeightedModel(NamedTuple):
    """One of the models that are averaged."""

    weight: float
    model: Any
    param_cov: Array | None  # the uncertainty that it carries to first order


class Average:
    """A model that no longer changes, under the uncertainty that a fit left."""

    def __init__(
        self,
        model: Fittable,
        target: Target,
        optima: Sequence[Optimum],
        definiteness: Definiteness | None,
    ) -> None:
        self._model, self._target, self._optima = model, target, optima
        self._definiteness = definiteness
        n, few = target.likelihood.n_rows, ROWS_PER_PARAMETER * len(optima[0].u)
        # Every prediction factorises afresh for each draw, so large data get only a few.
        self._by_draws = n < few or bool(target.weak and n <= 3 * target.likelihood.cheap_rows)
        self._fingerprint = self._present_code()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._fingerprint = self._present_code()  # a fingerprint holds in one process only

    def mean(self, xo: Any) -> Array:
        return np.asarray(sum(each.weight * each.model.mean(xo) for each in self._in_turn()))

    def mixture(self, xo: Any, noise: bool, yerr: Any) -> Mixture:
        parts: list[Mixture] = [
            model._predictive(xo, noise, yerr, param_cov) for _, model, param_cov in self._in_turn()
        ]
        return type(parts[0]).joined(np.array([each.weight for each in self._members]), parts)

    def mean_and_cov(self, xo: Any) -> tuple[Array, Array]:
        """Of new observations, for a model with a kernel."""
        weights, means, cov = [], [], 0
        for weight, model, param_cov in self._in_turn():
            weights.append(weight)
            means.append(model.mean(xo))
            cov += weight * model.cov(xo, noise=True)
            if param_cov is not None:
                slopes = model._mean_gradient(xo)
                cov += weight * slopes.T @ param_cov @ slopes
        mean = np.array(weights) @ means
        spread = np.sqrt(weights)[:, None] * (means - mean)
        return mean, cov + spread.T @ spread

    def _in_turn(self) -> Iterator[WeightedModel]:
        self._require_same_code()
        for member in self._members:
            yield member
            if self._by_draws or self._target.weak:  # so that many factors are never held together
                member.model._forget()

    def _present_code(self) -> object:
        return fingerprint(user_code(self._model._callables()))

    def _require_same_code(self) -> None:
        """What a user's function captures cannot be copied, so a change to it is refused."""
        if self._present_code() == self._fingerprint:
            return
        # Much that changes, such as a count of calls, leaves the function as it was.
        best = self._optima[0]
        fitted = -best.value - self._target.log_prior(best.u)
        now = self._model._likelihood().at(self._model.params).log_lh
        if not abs(now - fitted) <= _SAME_LIKELIHOOD * (1 + abs(fitted)):
            raise ValueError(
                "a value that the prior mean, the basis or the kernel reads has changed since the "
                "fit, so the fitted function is gone: restore that value, or fit again"
            )
        self._fingerprint = self._present_code()

    @lazy
    def _members(self) -> list[WeightedModel]:
        roots = [self._root(optimum) for optimum in self._optima]
        # Laplace's approximation to the probability of each maximum.
        masses = np.array([np.linalg.slogdet(root)[1] for root in roots])
        masses -= [optimum.value for optimum in self._optima]
        weights = np.exp(masses - masses.max())
        about = self._draws if self._by_draws else self._linearised
        members = [
            member._replace(weight=weight * member.weight)
            for weight, optimum, root in zip(weights, self._optima, roots, strict=True)
            if weight > _LEAST_WEIGHT
            for member in about(optimum, root)
        ]
        total = sum(member.weight for member in members)
        return [member._replace(weight=member.weight / total) for member in members]

    def _root(self, optimum: Optimum) -> Array:
        """A square root of the covariance of u that no choice of eigenvectors affects."""
        target, curvature = self._target, optimum.information
        point, likelihood = Point(target, optimum.u), target.likelihood
        # On many rows the Hessian would cost far more than the prediction, and change it little.
        cheap = self._by_draws or likelihood.n_rows <= likelihood.cheap_rows
        if cheap and (exact := point.affordable_hessian()) is not None:
            curvature, _ = along_valleys(exact, curvature, target.constraints.of_means)
        # On a bound there is no peak: the slope there says how far inside the parameter may be.
        if (bound := np.minimum(optimum.u - target.low, target.high - optimum.u) < 1e-6).any():
            own = np.maximum(curvature.diagonal(), 0) + point.gradient**2
            curvature = np.where(bound | bound[:, None], np.diag(own), curvature)
        values, axes = graded_eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
        rotation = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        least = (axes**2).sum(axis=0) / _WIDEST**2
        return np.asarray(axes / np.sqrt(np.maximum(values, least)) @ rotation.T)

    def _linearised(self, optimum: Optimum, root: Array) -> list[WeightedModel]:
        """To first order, but by draws in the parameters for which the data are few."""
        target = self._target
        _, widths, axes = np.linalg.svd(root[target.weak.doubtful] if target.weak else root[:0])
        axes *= np.copysign(1, axes.sum(axis=1, keepdims=True))  # LAPACK's signs are arbitrary
        k = int((widths > _WIDE).sum())
        # Each draw moves by ±1 along every wide direction. Up to four of them stay uncorrelated.
        half = hadamard(4)[: k if k < 3 else 4, np.arange(k) % 4] @ axes[:k]
        points = [self._draw(optimum, root, sign * z) for z in half for sign in (1, -1)]
        points = points or [optimum.u]
        members, limits, rest = [], target.constraints, root @ axes[k:].T
        for u in points:
            spread = np.zeros((len(target.start), rest.shape[1]))
            spread[limits.free] = limits.transform.derivatives(u)[0][:, None] * rest
            members.append(WeightedModel(1 / len(points), self._model_at(u), spread @ spread.T))
        return members

    def _draws(self, optimum: Optimum, root: Array) -> list[WeightedModel]:
        points = (self._draw(optimum, root, z) for z in _standard_draws(len(root)))
        return [WeightedModel(1 / (2 * _PAIRS), self._model_at(u), None) for u in points]

    def _draw(self, optimum: Optimum, root: Array, z: Array) -> Array:
        """The point for a standard normal z, drawn in if it is far less likely than z is."""
        target, step, expected = self._target, _WIDENING * root @ z, z @ z / 2
        for _ in range(_MOST_SHORTENINGS):
            u = np.clip(optimum.u + step, target.low, target.high)
            fall = Point(target, u).value - optimum.value
            if (
                fall < math.inf
                and self._definiteness
                and not self._definiteness.holds(target.params(u))
            ):
                fall = math.inf
            if fall < 2 * (expected + 1):
                return np.asarray(u)
            step *= max(math.sqrt(expected / fall), 0.5)
        return optimum.u

    def _model_at(self, u: Array) -> Fittable:
        model = self._model._snapshot()
        model.params = self._target.params(u)
        return model


def _standard_draws(q: int) -> Array:
    """Opposite pairs of points whose covariance is as near the identity as their number allows."""
    U, _, Vt = np.linalg.svd(
        np.random.default_rng(0).standard_normal((_PAIRS, q)), full_matrices=False
    )
    half = U @ Vt * math.sqrt(max(_PAIRS, q))
    return np.vstack([half, -half])
