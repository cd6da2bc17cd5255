"""The fitted means as a least-squares problem, with the covariance held."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

from gp._util.arrays import EPS, Array, Rows
from gp._util.cache import lazy
from gp.inference.observations import weighing_deviations
from gp.parameters.pointwise import PointValues
from gp.solvers import Solver

if TYPE_CHECKING:
    from gp.inference.likelihood import ExactLikelihood

_ROUNDING = 1e-13


class MeanRegression:
    """See `gp.fitting.protocol.LeastSquares`. Without a solver, known errors weigh the rows."""

    def __init__(self, likelihood: "ExactLikelihood", solver: Solver | None = None) -> None:
        self._likelihood, self._solver, self._data = likelihood, solver, likelihood.data
        self._deviations, yerr = np.ones(1), self._data.yerr
        if yerr is not None and yerr.any():
            self._deviations = weighing_deviations(yerr)
        basis = self._whitened(self._data.basis)
        self._Q = linalg.orth(basis) if basis.size else basis  # SciPy 1.13 refuses an empty one
        self.n_spare_rows = len(self._data.y) - self._data.basis.shape[1]
        self.target = self._projected(self._data.y[:, None])[:, 0]

    def subset(self, rows: Rows) -> "MeanRegression":
        return MeanRegression(self._likelihood.subset(rows))

    def under(self, params: Array) -> "MeanRegression":
        return MeanRegression(self._likelihood, self._likelihood.at(params).solver)

    def profiled(self) -> "MeanRegression":
        return _Profiled(self._likelihood, self._solver)

    def best_factor(self, params: Array) -> float:
        return _factor(self.curve(params), self.target)

    def at(self, params: Array) -> "_ProfiledEvaluation":
        return _ProfiledEvaluation(self, params)

    def curve(self, params: Array) -> Array:
        return self._projected(self._means(params).value[:, None])[:, 0]

    def jacobian(self, params: Array) -> Array:
        jacobian, start = np.zeros((len(params), len(self.target))), self._n_kernel_params
        first = self._means(params).first
        jacobian[start : start + len(first)] = self._projected(first.T).T
        return jacobian

    def residual(self, params: Array | None) -> Array:
        residual = self._data.y - (0 if params is None else self._means(params).value)
        if self._solver:
            return self._solver.solve(residual[:, None])[:, 0]
        return np.asarray(self._projected(residual[:, None])[:, 0] * self._deviations)

    @lazy
    def _n_kernel_params(self) -> int:
        return len(self._likelihood.parts.kernel.params)

    def _means(self, params: Array) -> PointValues:
        means = self._likelihood.parts.at(params).means
        return PointValues(means, self._likelihood.layout, self._data.x)

    def _whitened(self, V: Array) -> Array:
        return self._solver.whiten(V) if self._solver and V.size else V / self._deviations[:, None]

    def _projected(self, V: Array) -> Array:
        """Whitened, and without what the basis explains."""
        white = self._whitened(V)
        if not self._Q.size:
            return white
        left = white - self._Q @ (self._Q.T @ white)
        # Rounding errors would pass for a curve, at a vast amplitude.
        return np.asarray(left * ~(abs(left).max(axis=0) < _ROUNDING * abs(white).max(axis=0)))


class _Profiled(MeanRegression):
    """Variable projection, with Kaufman's Jacobian."""

    def curve(self, params: Array) -> Array:
        curve = super().curve(params)
        return _factor(curve, self.target) * curve

    def jacobian(self, params: Array) -> Array:
        curve, jacobian = super().curve(params), super().jacobian(params)
        along = np.outer([_factor(curve, row) for row in jacobian], curve)
        return _factor(curve, self.target) * (jacobian - along)


def _factor(curve: Array, y: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(curve @ y / (curve @ curve), posinf=0, neginf=0))


class _ProfiledEvaluation:
    """The log likelihood at the best overall scale of the covariance, up to a constant."""

    def __init__(self, problem: MeanRegression, params: Array) -> None:
        self._problem, self._params = problem, params
        self._residual, y = problem.target - problem.curve(params), problem.target
        # An exact fit stays finite.
        squares = (self._residual**2).sum() + EPS * (y * y).sum() + np.finfo(float).tiny
        self._precision = len(y) / squares
        self.log_lh = len(y) / 2 * math.log(self._precision) if squares < math.inf else -math.inf

    @lazy
    def _jacobian(self) -> Array:
        return self._problem.jacobian(self._params)

    @property
    def gradient(self) -> Array:
        return np.asarray(self._precision * (self._jacobian @ self._residual))

    @property
    def information(self) -> Array:
        return np.asarray(self._precision * (self._jacobian @ self._jacobian.T))
