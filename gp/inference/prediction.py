"""Predictions, which take the same form for the exact and the sparse GP.

Given its values at the solver's points, the function has the solver's conditional covariance. The
mean is a weighted sum of kernels and basis functions, and uncertain weights add a term of low rank.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, blocks
from gp._util.cache import lazy
from gp.inference.observations import Observations
from gp.inference.parts import Parts
from gp.means import FormulaMean
from gp.means.prior_mean import PriorMean
from gp.parameters.pointwise import PointValues
from gp.solvers import Solver
from gp.solvers.triangular import mirror


class Query(NamedTuple):
    """New points, and which parts of the function are asked about there."""

    points: Array
    kernel: KernelTiles | None  # the whole kernel, some of its summands, or none of it
    mean: PriorMean | None  # its fixed part and its basis, if they are included
    formulas: tuple[FormulaMean, ...] = ()

    def take(self, rows: slice) -> "Query":
        return self._replace(points=self.points[rows])


class Predictor(ABC):
    """A posterior at new points. Of ``data`` it needs only the terms of the basis."""

    _has_spread: bool
    _block = 2**14  # of new points, where a prediction needs several numbers for each

    # (solver's points, 1 + c): the kernels' weights in the mean and, negated, in the spread.
    weights: lazy[Array]

    def __init__(self, solver: Solver, data: Observations, parts: Parts) -> None:
        self.solver, self.tiles, self.data, self.parts = solver, solver.tiles, data, parts

    @property
    @abstractmethod
    def _mean_fit(self) -> tuple[Array, Array]:
        """The weights of the basis in the mean, (M,), and in the spread, (M, c)."""

    @abstractmethod
    def mean_gradient(self, query: Query) -> Array:
        """The derivatives of the whole function's `mean` in the parameters, (p, m)."""

    def coefficients(self) -> tuple[Array, Array]:
        """The posterior mean and covariance of the coefficients of the user's basis."""
        (coefficients, root), data = self._mean_fit, self.data
        free = data.left_free(data.to_given)
        spread = free @ root
        return data.to_given @ data.fitted + free @ coefficients, spread @ spread.T

    def mean(self, query: Query) -> Array:
        """RW 2.23 and 2.41."""
        mean = self._cross(query, self.weights[:, :1])[:, 0]
        if query.mean:
            for block in blocks(len(mean), self._block):
                mean[block] += self.mean_part(query.mean.matrix(query.points[block]))
        if query.formulas:
            mean += PointValues(query.formulas, self.tiles.layout, query.points).value
        return mean

    def _direct_gradient(self, query: Query) -> Array:
        """The derivatives of `mean` at fixed weights, (p, m): the noise has no part in them."""
        of_kernel = self.solver.cross(self.tiles, query.points, self.weights[:, :1], order=1)
        of_means = PointValues(query.formulas, self.tiles.layout, query.points).first
        of_noise = np.zeros((len(self.parts.noise.params), len(query.points)))
        return np.vstack([of_kernel[:, :, 0], of_means, of_noise])

    def mean_part(self, matrix: Array) -> Array:
        """The posterior mean of the prior mean, from its matrix or from that matrix's slopes."""
        mixed = self.data.mixed(matrix)
        return np.asarray(mixed[..., 0] + mixed[..., 1:] @ self._mean_fit[0])

    def spread_part(self, matrix: Array) -> Array:
        return self.data.mixed(matrix)[..., 1:] @ self._mean_fit[1]

    def spread(self, query: Query) -> Array:
        """S, (m, c): the uncertain weights add SSᵀ to the covariance (RW 2.42)."""
        if not self._has_spread:
            return np.empty((len(query.points), 0))
        spread = -self._cross(query, self.weights[:, 1:])
        return spread + self.spread_part(query.mean.matrix(query.points)) if query.mean else spread

    def _cross(self, query: Query, V: Array) -> Array:
        if query.kernel is None:
            return np.zeros((len(query.points), V.shape[1]))
        return self.solver.cross(query.kernel, query.points, V)

    def variance(self, query: Query, param_cov: Array | None = None) -> Array:
        m = len(query.points)
        variance = (
            np.zeros(m)
            if query.kernel is None
            else self.solver.variance(query.kernel, query.points)
        )
        # Blocks no shorter than the data, since a solver may pass over all of those for each.
        for block in blocks(m, max(self._block, len(self.solver.x))):
            if self._has_spread:
                variance[block] += (self.spread(query.take(block)) ** 2).sum(axis=1)
            if param_cov is not None:
                dm = self.mean_gradient(query.take(block))
                variance[block] += np.maximum((CPU.matmul(param_cov, dm) * dm).sum(axis=0), 0)
        return variance

    def covariance(self, query: Query) -> Array:
        """RW 2.24 and 2.42."""
        m = len(query.points)
        advice = "Ask for fewer points at a time, or for var, which needs no such matrix."
        CPU.require(2 * m * m, f"The covariance of {m:,} points", advice)
        if query.kernel is None:
            covariance = np.zeros((m, m))
        else:
            covariance = self.solver.covariance(query.kernel, query.points)
        if self._has_spread:
            covariance += mirror(CPU.gram(self.spread(query).T))
        return covariance

    def draws(self, query: Query, size: int, rng: np.random.Generator) -> Array:
        m = len(query.points)
        CPU.require(2 * size * m, f"{size:,} draws at {m:,} points", "Ask for fewer at a time.")
        if query.kernel is None:
            draws = np.zeros((size, m))
        else:
            draws = self.solver.draws(query.kernel, query.points, size, rng)
        spread = self.spread(query)
        draws += CPU.matmul(rng.standard_normal((size, spread.shape[1])), spread.T)
        return draws + self.mean(query)
