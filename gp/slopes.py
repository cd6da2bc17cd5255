"""Derivatives of an exact posterior in the new points. Each result is (d, m)."""

from collections.abc import Iterable

import numpy as np

from gp._arrays import Array, blocks
from gp._backend import CPU
from gp._forward import Jet, Products
from gp.kernels.tiles import Application, KernelTiles, Tile, writer
from gp.mean import PriorMean
from gp.posterior import Posterior
from gp.prediction import Query


class Slopes:
    def __init__(self, posterior: Posterior, mean: PriorMean, points: Array) -> None:
        self.posterior, self.prior_mean, self.points = posterior, mean, points
        self.tiles = posterior.solver.tiles.on_cpu()
        self.x, self.d = posterior.data.x, self.tiles.layout.n_columns
        self.prior_rise, self.prior_variance = _on_diagonal(self.tiles, points)

    def of_mean(self) -> Array:
        slopes = self._cross(self.points, self.posterior.weights[:, :1])[:, :, 0]
        if self.prior_mean:
            for block in self._rows(self.posterior.weights.shape[1]):
                matrix = self.prior_mean.slopes(self.points[block])
                slopes[:, block] += self.posterior.mean_part(matrix)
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
            rise[:, block] -= 2 * self._cross(points, np.ones((len(self.x), 1)), weights)[:, :, 0]
        return rise

    def variance(self) -> Array:
        """Of the function's slope (RW 9.1)."""
        variance = self.prior_variance.copy()
        for block in self._rows(len(self.x)):
            explained, spread = self._whitened(self.points[block])
            left = variance[:, block] - np.einsum("ikm,ikm->km", explained, explained)
            # The data cannot explain more than the prior holds, beyond rounding.
            if (left < -0.5 * self.prior_variance[:, block].max()).any():
                raise ValueError(
                    f"{self.tiles.kernel!r} has no slope: it jumps at zero distance, or its "
                    "formula has a constant there, as in np.where(d == 0, 1, ...)"
                )
            variance[:, block] = np.maximum(left, 0) + (spread**2).sum(axis=-1)
        return variance

    def _cross(self, points: Array, V: Array, weights: Array | None = None) -> Array:
        """∂K(xo, x) V, with each entry of ∂K first multiplied by its weight, if there are any."""
        application = Application(self.tiles, len(points), V, 1, symmetric=False, count=self.d)

        def consume(jet: Jet, tile: Tile) -> None:
            application(jet if weights is None else jet.scaled(weights[tile]), tile)

        self.tiles.sweep(points, self.x, 1, consume, moving="left")
        return np.asarray(application.result())

    def _rows(self, width: int) -> Iterable[slice]:
        """Blocks of points, for work that needs ``width`` numbers per point and column."""
        return blocks(len(self.points), max(CPU.block_entries // (self.d * max(width, 64)), 1))

    def _whitened(self, points: Array) -> tuple[Array, Array]:
        """L⁻¹∂K(x, xo), (n, d, m), and the slope of the spread."""
        n, posterior = len(self.x), self.posterior
        slopes = np.zeros((self.d, len(points), n))
        self.tiles.sweep(points, self.x, 1, writer(slopes, 1), moving="left")
        flat = slopes.reshape(self.d * len(points), n)
        spread = posterior.spread_part(self.prior_mean.slopes(points))
        spread -= CPU.matmul(flat, posterior.weights[:, 1:]).reshape(spread.shape)
        return posterior.solver.whiten(flat.T).reshape(n, *slopes.shape[:2]), spread


def _on_diagonal(tiles: KernelTiles, points: Array) -> tuple[Array, Array]:
    """The slope of k(x, x), and ∂²k/∂x∂x′ there, which is the prior variance of the slope."""
    d = tiles.layout.n_columns
    rise, variance = np.zeros((2, d, len(points)))

    def read(jet: Jet, order: int, count: int) -> Array:
        found = np.zeros((d, count, 1))
        for k in range(d):
            if partial := jet.partials(order).get(k if order == 1 else (k, k)):
                found[k] = Products().evaluate(partial)
        return found[..., 0]

    # Both are taken along one variable, where a formula's one-sided limits at zero distance hold:
    # with both points moving, k″ = 2k₁₁ + 2k₁₂.
    sweeps = tiles.each_point(points, 2, "left"), tiles.each_point(points, 2, "both")
    for (rows, left), (_, both) in zip(*sweeps, strict=True):
        count = rows.stop - rows.start
        with np.errstate(invalid="ignore"):
            rise[:, rows] = read(both, 1, count)
            bends = read(both, 2, count) / 2, read(left, 2, count)
            variance[:, rows] = bends[0] - bends[1]
            # At a kink, the slope from one side is not half that of the diagonal.
            kink = abs(rise[:, rows] / 2 - read(left, 1, count))
            scale = np.sqrt(abs(np.transpose(both.value)) * (abs(bends[0]) + abs(bends[1])))
            smooth = kink <= 1e-11 * (scale + abs(rise[:, rows]))
        if not (smooth & np.isfinite(variance[:, rows])).all():
            raise ValueError(f"{tiles.kernel!r} has no slope: its functions are too rough")
    return rise, variance
