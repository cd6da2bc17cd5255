"""Derivatives of an exact posterior in the new points. Each result is (d, m)."""

from collections.abc import Iterable

import numpy as np

from gp._backend.cpu import CPU
from gp._util.arrays import Array, blocks
from gp.inference.exact import Posterior
from gp.inference.prediction import Query
from gp.kernels.smoothness import on_diagonal, require_true_curvature
from gp.means.prior_mean import PriorMean
from gp.parameters.pointwise import PointValues

_STRIP_ENTRIES = 2**17  # of the kernel's slopes, held at once


class Slopes:
    def __init__(self, posterior: Posterior, mean: PriorMean, points: Array) -> None:
        self.posterior, self.prior_mean, self.points = posterior, mean, points
        self.tiles = posterior.solver.tiles.on_cpu()
        self.x, self.d = posterior.data.x, self.tiles.layout.n_columns
        self.prior_rise, self.prior_variance = on_diagonal(self.tiles, points)

    def of_mean(self) -> Array:
        weights = self.posterior.weights[:, :1]
        slopes: Array = self.tiles.apply(self.points, self.x, weights, 1, "left")[:, :, 0]
        if self.prior_mean:
            for block in self._rows(self.posterior.weights.shape[1]):
                matrix = self.prior_mean.slopes(self.points[block])
                slopes[:, block] += self.posterior.mean_part(matrix)
        if formulas := self.posterior.parts.means:
            slopes += PointValues(formulas, self.tiles.layout, self.points).slopes()
        return slopes

    def of_variance(self) -> Array:
        """∂k(xo, xo) − 2 ∂K(xo, x) C⁻¹ K(x, xo): two solves, however many columns there are."""
        rise, posterior, solver = self.prior_rise.copy(), self.posterior, self.posterior.solver
        for block in self._rows(max(len(self.x) // self.d, posterior.weights.shape[1])):
            points = self.points[block]
            weights = solver.solve(self.tiles.fill(points, self.x).T).T
            spread = posterior.spread(Query(points, solver.tiles, self.prior_mean))
            if spread.size:
                weights = weights + CPU.matmul(spread, posterior.weights[:, 1:].T)
                moved = posterior.spread_part(self.prior_mean.slopes(points))
                rise[:, block] += 2 * (moved * spread).sum(axis=-1)
            for rows in blocks(len(points), max(_STRIP_ENTRIES // (self.d * len(self.x) + 1), 8)):
                slopes = self.tiles.fill(points[rows], self.x, 1, "left")
                rise[:, block][:, rows] -= 2 * np.einsum("kij,ij->ki", slopes, weights[rows])
        return rise

    def variance(self) -> Array:
        """Of the function's slope (RW 9.1)."""
        require_true_curvature(self.tiles, self.points, self.prior_variance)
        variance = self.prior_variance.copy()
        for block in self._rows(len(self.x)):
            explained, spread = self._whitened(self.points[block])
            left = variance[:, block] - np.einsum("ikm,ikm->km", explained, explained)
            # The data cannot explain more than the prior holds, beyond rounding.
            if (left < -0.5 * self.prior_variance[:, block].max()).any():
                raise ValueError(f"{self.tiles.kernel!r} has no slope: it jumps at zero distance")
            variance[:, block] = np.maximum(left, 0) + (spread**2).sum(axis=-1)
        return variance

    def _rows(self, width: int) -> Iterable[slice]:
        """Blocks of points, for work that needs ``width`` numbers per point and column."""
        return blocks(len(self.points), max(CPU.block_entries // (self.d * max(width, 64)), 1))

    def _whitened(self, points: Array) -> tuple[Array, Array]:
        """L⁻¹∂K(x, xo), (n, d, m), and the slope of the spread."""
        n, posterior = len(self.x), self.posterior
        slopes = self.tiles.fill(points, self.x, 1, "left")
        flat = slopes.reshape(self.d * len(points), n)
        spread = posterior.spread_part(self.prior_mean.slopes(points))
        spread -= CPU.matmul(flat, posterior.weights[:, 1:]).reshape(spread.shape)
        return posterior.solver.whiten(flat.T).reshape(n, *slopes.shape[:2]), spread
