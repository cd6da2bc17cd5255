"""The solver for large data in any dimension: a sparse factor of C⁻¹, in O(nm³) time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import EPS, Array, Rows, blocks
from gp._util.cache import lazy
from gp.noise.diagonal import Diagonal
from gp.solvers import triangular
from gp.solvers.base import Solver
from gp.solvers.neighbours import regressions
from gp.solvers.neighbours.algebra import compiles, least_pivot
from gp.solvers.neighbours.search import FOR_NEW_POINTS, Neighbours

_NEW_ENTRIES = 2**23  # neighbours of new points, that are held at a time
_STRIP_ENTRIES = 2**21
_LEAST_SHARE = 2**14  # of the rows


def require_room(n: int, count: int, derivatives: int) -> None:
    """With so many ``derivatives`` for each row. Results are held twice while they are joined."""
    each = (count + 1) * (5 if derivatives else 3) + 2 * derivatives
    numbers = n * each + 150 * min(FOR_NEW_POINTS * count, n) ** 2  # predictions have larger groups
    job = f"A model of {n:,} rows with {count:,} neighbours each"
    CPU.require(numbers, job, "Use fewer neighbours, or gp.SparseGP, which can leave data on disk.")


class _Factor(NamedTuple):
    residuals: Array  # each row's u
    left: Array  # its d, or 0 where that is rounding
    variances: Array
    regular: bool


class _Kriged(NamedTuple):
    part: KernelTiles
    xo: Array
    rows: Any
    weights: Array
    variance: Array


class NeighbourSolver(Solver):
    """C is the covariance whose inverse is UᵀU, where U has the rows u/√d of `regressions`.

    A new point has a regression of its own, with weights Λ. So `cross` gives ΛV, and takes V itself
    where other solvers take C⁻¹V. The covariance of predictions is that of their errors f − Λy.
    """

    def __init__(
        self, tiles: KernelTiles, diagonal: Diagonal, neighbours: Neighbours, on_dask: bool = False
    ) -> None:
        super().__init__(tiles, diagonal)
        self.neighbours, self._on_dask = neighbours, on_dask
        self._kriged: _Kriged | None = None  # the last, as means and variances are asked in turn

    def _run(
        self,
        function: Callable[..., Any],
        order: int,
        table: Any,
        *arrays: Array,
        new: Array | None = None,
        part: KernelTiles | None = None,
    ) -> list[Any]:
        n, needs = len(self.x), [(self.tiles, k) for k in range(order + 1)]
        first = self.diagonal.first if order else np.empty((0, 1))
        noise, slopes = np.broadcast_to(self.noise, n), np.broadcast_to(first, (len(first), n))
        needs += [(part, 0)] if part and part is not self.tiles else []
        size = len(table), compiles(*table.shape)
        job = regressions.BatchJob(function, self.tiles, self._columns, noise, slopes, needs, *size)
        return job.over(table, new, *arrays, on_dask=self._on_dask)

    @lazy
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.x.reshape(len(self.x), -1).T)

    def _matrix(self, entries: Array, table: Any = None) -> Any:
        table = self.neighbours.earlier if table is None else table
        starts = np.arange(len(table) + 1, dtype=np.int32 if table.size < 2**31 else int)
        starts *= table.shape[1]
        shape = len(table), len(self.x)
        return sparse.csr_array((entries.ravel(), table.ravel(), starts), shape, copy=False)

    # ---- The factor

    @lazy
    def _factor(self) -> _Factor:
        require_room(len(self.x), self.neighbours.count, 0)
        u, d, variances, dropped = self._run(regressions.factor, 0, self.neighbours.earlier)
        self._require_finite(variances)
        self._require_finite(d)
        d[d <= least_pivot(u.shape[1]) * variances] = 0
        return _Factor(u, d, variances, bool(d.all() and not dropped.any()))

    @lazy
    def _rows(self) -> Array:
        """U's entries. A row that follows from its neighbours counts for nothing."""
        u, d = self._factor[:2]
        return np.asarray(u * np.power(d, -0.5, out=np.zeros(len(d)), where=d > 0)[:, None])

    @property
    def variances(self) -> Array:
        return self._factor.variances

    @lazy
    def singular(self) -> bool:
        return not self._factor.regular

    def _under(self, diagonal: Diagonal) -> Solver:
        return NeighbourSolver(self.tiles, diagonal, self.neighbours, self._on_dask)

    def _ample_noise(self) -> float:
        return 2 * least_pivot(self.neighbours.count + 1)

    def misses(self, y: Array) -> Array:
        """By how much the rows that follow from their neighbours contradict them."""
        u, d, variances, _ = self._factor
        return np.asarray(abs(self._matrix(u) @ y) * (d < 4 * self._ample_noise() * variances))

    def whiten(self, V: Array) -> Array:
        return np.asarray(self._matrix(self._rows) @ V)

    def solve(self, V: Array) -> Array:
        return np.asarray(self._matrix(self._rows).T @ self.whiten(V))

    def log_det(self) -> float:
        return float(np.log(self._factor.left).sum())

    def inverse_diagonal(self) -> Array:
        return np.asarray(self._matrix(self._rows**2).T @ np.ones(len(self.x)))

    # ---- Derivatives

    def gradient(self, Z: Array) -> Array:
        return self.gradient_and_whitened(Z)[0]

    def gradient_and_whitened(self, Z: Array) -> tuple[Array, Array]:
        """For the whitened products, terms whose ½ wᵀw also expects Fisher's information."""
        require_room(len(self.x), self.neighbours.count, 2 * self.n_params)
        table = self.neighbours.earlier
        each, whitened = self._run(partial(regressions.score, Z), 1, table, self._rows)
        return each.sum(axis=0), whitened

    def precision_products(self, Z: Array) -> Array:
        """C⁻¹ times the `products`, which is −∂(UᵀU) Z."""
        n, found = len(Z), np.zeros((self.n_params, *Z.shape))
        require_room(n, self.neighbours.count, self.n_params * Z.shape[1])
        # A share of the rows at a time, as each derivative of U is as large as U.
        for block in blocks(n, max(n // (2 * self.n_params + 1), _LEAST_SHARE)):
            table, rows = self.neighbours.earlier[block], self._rows[block]
            U, (slopes,) = (
                self._matrix(rows, table),
                self._run(regressions.factor_slopes, 1, table, rows),
            )
            e = U @ Z
            for i in range(self.n_params):
                slope = self._matrix(slopes[:, i], table)
                found[i] -= slope.T @ e + U.T @ (slope @ Z)
            del slopes
        return found

    def products(self, Z: Array) -> Array:
        order, found = self.neighbours.order, self.precision_products(Z)
        U = self._matrix(self._rows)[order][:, order]
        U.sum_duplicates()
        flat = found.swapaxes(0, 1).reshape(len(Z), -1)[order]
        flat = spsolve_triangular(U, spsolve_triangular(U.T.tocsr(), flat, lower=False))
        found[:, order] = flat.reshape(len(Z), len(found), Z.shape[1]).swapaxes(0, 1)
        return found

    def require_hessian(self) -> None:
        count, p = self.neighbours.count, self.n_params
        require_room(len(self.x), count, p * p)

    def hessian(self, Z: Array) -> Array:
        table, k = self.neighbours.earlier, self.tiles.n_params
        each, weights = self._run(partial(regressions.curvature, Z), 2, table, self._rows)
        H: Array = each.sum(axis=0)
        H[k:, k:] += self.diagonal.weighted_second(self._matrix(weights).T @ np.ones(len(Z)))
        return H

    # ---- Predictions

    def _stretches(self, xo: Any) -> list[slice]:
        return blocks(len(xo), 1 + _NEW_ENTRIES // self.neighbours.count_for_new)

    def _kriging(self, part: KernelTiles, xo: Array) -> _Kriged:
        last = self._kriged
        if last is None or last.part is not part or not np.array_equal(last.xo, xo):
            require_room(len(self.x), self.neighbours.count, 0)
            rows, kriging = self.neighbours.around(xo), partial(regressions.kriging, part)
            table = np.column_stack([rows, rows[:, 0]])  # the last place is the new point's
            weights, left = self._run(kriging, 0, table, new=xo, part=part)
            last = self._kriged = _Kriged(part, xo.copy(), rows, weights, np.maximum(left, 0))
        return last

    def cross(self, part: KernelTiles, xo: Array, V: Array, order: int = 0) -> Array:
        """At order 1, the derivatives are in the noise's parameters too."""
        found = np.empty((self.n_params,) * order + (len(xo), V.shape[1]))
        for block in self._stretches(xo):
            _, points, rows, weights, _ = self._kriging(part, xo[block])
            if not order:
                found[block] = self._matrix(weights, rows) @ V
                continue
            table = np.column_stack([rows, rows[:, 0]])
            u = np.column_stack([-weights, np.ones(len(rows))])
            for k, v in enumerate(V.T):
                slopes = partial(regressions.kriging_slopes, v)
                found[:, block, k] = self._run(slopes, 1, table, u, new=points)[0].T
        return found

    def left_out(self, rows: Rows, V: Array) -> tuple[Array, Array]:
        """Some rows of V less their predictions from the other rows, and the variances."""
        residuals, variances = np.empty((len(rows), V.shape[1])), np.empty(len(rows))
        for block in self._stretches(rows):
            own = rows[block, None]
            near = self.neighbours.around(self.x[rows[block]])
            others = near != own
            others[others.all(axis=1), -1] = False  # among many repeats, a row may miss itself
            table = np.hstack([near[others].reshape(len(own), -1), own], dtype=near.dtype)
            u, variances[block], *_ = self._run(regressions.factor, 0, table)
            residuals[block] = self._matrix(u, table) @ V
        return residuals, np.maximum(variances, 0)

    def variance(self, part: KernelTiles, xo: Array) -> Array:
        found = [self._kriging(part, xo[block]).variance for block in self._stretches(xo)]
        return np.concatenate([np.empty(0), *found])

    def covariance(self, part: KernelTiles, xo: Array) -> Array:
        m = len(xo)
        if not m:
            return np.empty((0, 0))
        advice = "Ask for fewer points at a time, or for var, which needs no such matrix."
        CPU.require(4 * m * m, f"The covariance of {m:,} points", advice)
        kriged = self._kriging(part, xo)
        used: Rows = np.unique(kriged.rows)
        weights = self._matrix(kriged.weights, kriged.rows).tocsc()[:, used]
        x, noise = self.x[used], np.broadcast_to(self.noise, len(self.x))[used]
        half = part.fill(xo, xo) / 2
        for block in blocks(len(used), max(_STRIP_ENTRIES // max(len(used), m), 32)):
            # Of C, only one triangle is needed, with half of each square on the diagonal.
            strip = self.tiles.fill(x[: block.stop], x[block])
            strip[block] = (strip[block] + np.diag(noise[block])) / 2
            moved = weights[:, : block.stop] @ strip - part.fill(xo, x[block])
            own = weights[:, block].tocsr()
            touched = np.flatnonzero(np.diff(own.indptr))
            half[touched] += own[touched] @ moved.T
        covariance: Array = half + half.T
        covariance[np.diag_indices(m)] = kriged.variance
        return covariance

    def draws(self, part: KernelTiles, xo: Array, size: int, rng: np.random.Generator) -> Array:
        covariance, deviations = self.covariance(part, xo).T, np.sqrt(part.diagonal(xo))
        order, L = triangular.pivoted_factor(covariance, deviations, 64 * len(xo) * EPS, CPU)
        draws = np.empty((size, len(xo)))
        draws[:, order] = CPU.matmul(rng.standard_normal((size, L.shape[1])), np.tril(L).T)
        return draws
