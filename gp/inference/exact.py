"""An exact GP at fixed parameters: its likelihood, the derivatives of it, and its predictions.

The solver is zero-mean. A basis H with a flat prior on its coefficients (RW 2.7) enters here, as
corrections of low rank. With L⁻¹H = QR and β̂ the coefficients' posterior mean, they all follow
from the matrix Z = [y − Hβ̂, HR⁻¹]. P is C⁻¹ less its projection on that basis.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from scipy import linalg

from gp._backend.cpu import CPU
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.inference import singular
from gp.inference.observations import Observations
from gp.inference.parts import Parts
from gp.inference.prediction import Predictor, Query
from gp.parameters.pointwise import PointValues
from gp.solvers.base import Solver


class _Regression(NamedTuple):
    """The generalised least-squares fit of the basis."""

    Z: Array
    Q: Array
    inverse_R: Array
    coefficients: Array
    misfit: float


class Posterior(Predictor):
    """Some observations under a solver's covariance. Everything is computed on first use."""

    _margin = 1  # by which rounding errors must stay clear of what predictions allow

    def __init__(self, solver: Solver, data: Observations, parts: Parts) -> None:
        """The means among the ``parts`` have already been taken off y."""
        super().__init__(solver, data, parts)
        self._in_covariance: Array | None = None  # the gradient, which `information` finds too
        self._has_basis = self._has_spread = data.basis.shape[1] > 0

    def require_regular(self) -> None:
        if self.solver.singular:
            raise LinAlgError(self.solver.diagnosis())

    @lazy
    def _regression(self) -> _Regression:
        y, H = self.data.y[:, None], self.data.basis
        white = self.solver.whiten(np.hstack([y, H]) if self._has_basis else y)
        residual = white[:, :1]
        if not self._has_basis:
            return _Regression(y, H, np.eye(0), np.empty(0), float((residual * residual).sum()))
        Q, R = linalg.qr(white[:, 1:], mode="economic", check_finite=False)
        inverse_R = linalg.solve_triangular(R, np.eye(len(R)), check_finite=False)
        explained = CPU.matmul(Q.T, residual)
        residual = residual - CPU.matmul(Q, explained)
        coefficients = inverse_R @ explained
        Z = np.hstack([y - CPU.matmul(H, coefficients), CPU.matmul(H, inverse_R)])
        return _Regression(Z, Q, inverse_R, coefficients[:, 0], float((residual * residual).sum()))

    @lazy
    def weights(self) -> Array:
        """C⁻¹Z. The first column is a = C⁻¹(y − the mean)."""
        return self.solver.solve(self._regression.Z)

    @property
    def _mean_fit(self) -> tuple[Array, Array]:
        return self._regression.coefficients, self._regression.inverse_R

    # ---- The likelihood

    @property
    def misfit(self) -> tuple[float, int]:
        """yᵀa, and its degrees of freedom."""
        return self._regression.misfit, len(self.data.y) - self.data.basis.shape[1]

    @lazy
    def log_lh(self) -> float:
        """RW 5.8 or, with a basis, 2.45."""
        if self.solver.singular:
            return -math.inf
        q, n = self.misfit
        value = -(q + self.solver.log_det() + n * math.log(2 * math.pi)) / 2
        if self._has_basis:
            value += np.log(abs(self._regression.inverse_R.diagonal())).sum()
        return value

    @property
    def gradient(self) -> Array:
        if self.solver.singular:
            return np.full(len(self.parts.params), np.nan)
        if self._in_covariance is None:
            self._in_covariance = self.solver.gradient(self._regression.Z)
        if not self.parts.means:
            return self._in_covariance
        return self._joined(self._in_covariance, self._means.weighted_first(self.weights[:, 0]))

    @lazy
    def information(self) -> Array:
        """The average information ½ (Cᵢa)ᵀ P (Cⱼa), and JᵀPJ for the means' Jacobian J."""
        self._in_covariance, white = self.solver.gradient_and_whitened(self._regression.Z)
        information = self._projected_gram(white) / 2
        if not self.parts.means:
            return information
        return self._blocks(information, 0.0, self._between_means)

    @lazy
    def hessian(self) -> Array:
        self.solver.require_hessian()
        if self.solver.singular:
            return np.full((len(self.parts.params),) * 2, np.nan)
        H = self.solver.hessian(self._regression.Z)
        if not (self._has_basis or self.parts.means):
            return H
        # Z moves with the parameters too, by way of Mᵢ = ZᵀC⁻¹CᵢC⁻¹Z.
        products = self.solver.products(self._regression.Z)
        M = np.array([CPU.matmul(self.weights.T, each) for each in products])
        first, rest = M[:, 0, 1:], M[:, 1:, 1:].reshape(len(M), -1)
        H += first @ first.T + rest @ rest.T / 2
        if not self.parts.means:
            return H
        J = self._means.first.T
        PJ = self.solver.solve(J) - self.weights[:, 1:] @ (self.weights[:, 1:].T @ J)
        own = self._means.weighted_second(self.weights[:, 0].copy()) - self._between_means
        return self._blocks(H, -CPU.matmul(products[:, :, 0], PJ), own)

    @lazy
    def _means(self) -> PointValues:
        return PointValues(self.parts.means, self.tiles.layout, self.data.x)

    @lazy
    def _between_means(self) -> Array:
        return self._projected_gram(self.solver.whiten(self._means.first.T))

    def _projected_gram(self, white: Array) -> Array:
        """VᵀPV, from L⁻¹V."""
        if self._has_basis:
            Q = self._regression.Q
            white = white - CPU.matmul(Q, CPU.matmul(Q.T, white))
        return np.asarray(CPU.matmul(white.T, white))

    def _joined(self, of_covariance: Array, of_means: Array) -> Array:
        """Rows for the solver's parameters and for the means', in the order of ``params``."""
        p = self.tiles.n_params
        return np.concatenate([of_covariance[:p], of_means, of_covariance[p:]])

    def _blocks(self, of_covariance: Array, mixed: Array | float, of_means: Array) -> Array:
        """A symmetric matrix over ``params``."""
        mixed = np.broadcast_to(mixed, (len(of_covariance), len(of_means)))
        halves = self._joined(of_covariance, mixed.T), self._joined(mixed, of_means)
        return self._joined(halves[0].T, halves[1].T)

    def precisions(self) -> Array:
        """The diagonal of P: for each y, 1 over its variance given all the others."""
        explained = (self.weights[:, 1:] ** 2).sum(axis=1)  # first: the inverse may overwrite L
        return np.asarray(self.solver.inverse_diagonal() - explained)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each y less its prediction from the others, and that difference's variance (RW 5.12)."""
        self.require_regular()
        precision = self.precisions()
        # A point that alone determines a coefficient cannot be predicted without it.
        alone = precision <= 1e-10 * (self.weights[:, 1:] ** 2).sum(axis=1)
        variance = 1 / np.where(alone, np.nan, precision)
        return self.weights[:, 0] * variance, np.where(alone, np.inf, variance)

    # ---- Predictions

    @property
    def predictor(self) -> "Posterior":
        """The posterior that predictions come from: as a rule, this one."""
        return self._stand_in or self

    @lazy
    def _stand_in(self) -> "Posterior | None":
        return singular.stand_in(self)

    @lazy
    def conflict(self) -> str:
        """Which rows leave the mean to rounding errors, if any do."""
        return "" if self.solver.has_ample_noise() else singular.conflict(self, self._margin)

    @property
    def _size(self) -> float:
        return float(self.data.size or abs(self.data.y).max(initial=0))

    def under(self, solver: Solver, data: Observations) -> "Posterior":
        return Posterior(solver, data, self.parts)

    def mean_gradient(self, query: Query) -> Array:
        """That at fixed weights, less the prediction from the targets ∂C a + ∂μ."""
        targets, solved = self._perturbations
        predicted = self._cross(query, solved)
        if self._has_basis:
            predicted += CPU.matmul(self.spread(query), CPU.matmul(self.weights[:, 1:].T, targets))
        return np.asarray(self._direct_gradient(query) - predicted.T)

    @lazy
    def _perturbations(self) -> tuple[Array, Array]:
        targets = self._joined(self.solver.products(self._regression.Z)[:, :, 0], self._means.first)
        return targets.T, self.solver.solve(targets.T)


class Candidate(Posterior):
    """A posterior that a fit may end on: it has no likelihood where it could not predict."""

    _margin = 4  # so that the fitted model predicts on any other processor too

    def require_regular(self) -> None:
        super().require_regular()
        if self.conflict:
            raise LinAlgError(self.conflict)

    @lazy
    def log_lh(self) -> float:
        value = super().log_lh
        return -math.inf if math.isfinite(value) and self.conflict else value
