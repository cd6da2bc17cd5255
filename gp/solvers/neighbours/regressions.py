"""What a batch of points takes from their neighbours. This is all that workers run.

A group is some neighbours and, last, the point itself. With Σ its covariance, the point's
regression on the others has weights b. Then u = (−b, 1) gives the residual, of variance d = uᵀΣu.
A subscript is a derivative: dᵢ = uᵀΣᵢu, and bᵢ = Σ⁻¹Σᵢu in the neighbours' rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gp._backend.rows import over_rows
from gp._evaluate.groups import Groups, partners
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, blocks
from gp._util.threads import over_range
from gp.solvers.neighbours import algebra

_BATCH_ENTRIES = 2**19
_LANES = 16
_BATCHES_FOR_A_THREAD = 8
_TASK_ROWS = 2**14


class Batch:
    """Some groups, one to a column. A row that pads its own group is left out of it."""

    def __init__(
        self, job: "BatchJob", evaluators: dict[Any, Groups], rows: Any, new: Array | None
    ) -> None:
        self.job, self._evaluators, self.rows = job, evaluators, np.ascontiguousarray(rows.T)
        self.points = np.take(job.columns, self.rows, axis=1)
        self.real = np.ones(self.rows.shape, bool)
        noise = job.noise[self.rows]
        if new is None:
            self.real[:-1] = self.rows[:-1] != self.rows[-1]
        else:
            self.points[:, -1], noise[-1] = new.reshape(len(new), -1).T, 0
        self.covariance = self.kernel(job.tiles, 0)[0]
        self.covariance[0] += noise + ~self.real

    def kernel(self, tiles: KernelTiles, order: int) -> Array:
        values = self._evaluators[tiles, order](self.points)
        if not self.real.all():
            values *= self.real & partners(self.real)
        return values

    def solve(self, V: Array) -> tuple[Array, Any]:
        """With the neighbours' covariance. V and the result have a last row, which is 0."""
        solved, dropped = algebra.solve(self.covariance, V[:, :-1], self.job.compiled)
        return np.concatenate([solved, np.zeros_like(V[:, -1:])], axis=1), dropped

    def regressed(self, column: Array) -> tuple[Array, Any]:
        """`solve` for one column, which also serves where the neighbours are singular."""
        (b,), dropped = self.solve(column[None])
        if dropped.any():
            # Without pivoting, dropping points is unstable. Noise as large as rounding is not.
            self.covariance[0, :-1] *= 1 + 2 * algebra.least_pivot(len(b)) * dropped
            (b,), _ = self.solve(column[None])
        return b, dropped

    def regression(self, tiles: KernelTiles) -> tuple[Array, Array, Any]:
        """u and d for the whole kernel or a part of it, and where the neighbours are singular."""
        own = self.covariance if tiles is self.job.tiles else self.kernel(tiles, 0)[0]
        column = algebra.last_column(own)
        b, dropped = self.regressed(column)
        u = -b
        u[-1] = 1
        return u, np.einsum("ab,ab->b", u, column), dropped

    def moved(self, slopes: Array, v: Array) -> Array:
        """Σᵢv for the kernel's ``slopes`` and then the noise's parameters, (p, M, B)."""
        of_kernel = algebra.multiply(slopes, v, self.job.compiled)
        return np.concatenate([of_kernel, self.job.slopes[:, self.rows] * v])


@dataclass(frozen=True)
class BatchJob:
    """A function of batches, to be run over many groups."""

    function: Callable[..., tuple[Any, ...]]  # its arrays have the groups on their last axis
    tiles: KernelTiles
    columns: Array  # of x, (d, n)
    noise: Array  # (n,)
    slopes: Array  # of the noise, (q, n)
    needs: list[tuple[KernelTiles, int]]  # kernels and orders
    size: int  # the groups of the whole job
    compiled: bool

    def __call__(self, table: Any, new: Array | None, *arrays: Array) -> list[list[Any]]:
        """For each batch, the results with the groups on their first axis, as in the arguments."""
        M = table.shape[1]
        entries, origin = M * (M // 2 + 1), self.columns[:, 0]
        # All the batches share these, so that threads change no digit.
        evaluators = {each: Groups(*each, origin, self.size * entries) for each in self.needs}
        numbers = entries * (max(tiles.n_params**order for tiles, order in self.needs) or 1)
        batches = blocks(len(table), _LANES * max(_BATCH_ENTRIES // (_LANES * numbers), 1))

        def run(block: slice) -> list[Any]:
            count = block.stop - block.start
            rows = np.arange(block.start, block.stop + -count % _LANES).clip(max=block.stop - 1)
            batch = Batch(self, evaluators, table[rows], None if new is None else new[rows])
            found = self.function(batch, *(each[rows].T for each in arrays))
            return [np.moveaxis(each[..., :count], -1, 0).copy() for each in found]

        def stretch(start: int, stop: int) -> list[list[Any]]:
            with np.errstate(all="ignore"):  # trouble shows in the results
                return list(map(run, batches[start:stop]))

        # Users' code need not be safe in threads.
        most = len(batches) // _BATCHES_FOR_A_THREAD * self.tiles._tracer.is_ours
        return [each for part in over_range(stretch, len(batches), most) for each in part]

    def over(self, table: Any, new: Array | None, *arrays: Array, on_dask: bool) -> list[Any]:
        """The results for all the groups, from Dask's scheduler if asked."""
        if on_dask:
            from dask.array.core import from_array

            table = from_array(table, (_TASK_ROWS, -1), name=False)  # type: ignore[no-untyped-call]
        found = over_rows(self, list.__add__, [table, new, *arrays], _TASK_ROWS, as_floats=False)
        return [np.concatenate(each) for each in zip(*found, strict=True)]


def factor(batch: Batch) -> tuple[Array, Array, Array, Any]:
    """u, d, the point's own variance, and where the neighbours are singular."""
    u, d, dropped = batch.regression(batch.job.tiles)
    return u, d, batch.covariance[0, -1].copy(), dropped


def factor_slopes(batch: Batch, row: Array) -> tuple[Array]:
    """The derivatives of the factor's ``row`` u/√d, (p, M, B)."""
    moved = batch.moved(batch.kernel(batch.job.tiles, 1), row)
    return (-batch.solve(moved)[0] - (moved * row).sum(axis=1, keepdims=True) / 2 * row,)


def score(Z: Array, batch: Batch, row: Array) -> tuple[Array, Array]:
    """Each row's gradient of −½ (log d + ‖Zᵀu‖²/d), and its w, both (p, B).

    ½ wwᵀ expects the row's information ρρᵀ + ½ δδᵀ, with ρ the slopes of its residual over √d, and
    δ those of log d.
    """
    (slopes,), Z = factor_slopes(batch, row), Z[batch.rows]
    e, delta = np.einsum("abc,ab->cb", Z, row), -2 * slopes[:, -1] / row[-1]
    gradient = -delta / 2 - np.einsum("iab,ab->ib", slopes, np.einsum("abc,cb->ab", Z, e))
    rho = np.einsum("iab,ab->ib", slopes, Z[:, :, 0]) + e[0] * delta / 2
    return gradient, math.sqrt(2) * rho - e[0] * delta


def curvature(Z: Array, batch: Batch, row: Array) -> tuple[Array, Array]:
    """Each row's Hessian of −½ (log d + ‖Zᵀu‖²/d), (p, p, B).

    The noise's second derivatives are left out. Their weights come second, (M, B).
    """
    tiles, Z = batch.job.tiles, Z[batch.rows] * batch.real[:, :, None]
    slopes, k = batch.kernel(tiles, 1), tiles.n_params
    e, moved = np.einsum("abc,ab->cb", Z, row), batch.moved(slopes, row)
    solved = batch.solve(np.concatenate([moved, np.einsum("abc,cb->ab", Z, e)[None]]))[0]
    b, q, squares = solved[:-1], solved[-1], (e * e).sum(axis=0)
    # The derivatives of log d, and minus those of the residuals over √d.
    delta, rho = (moved * row).sum(axis=1), np.einsum("iab,abc->icb", b, Z)
    other = q + (squares - 1) / 2 * row
    half = np.einsum("iab,jab->ijb", batch.moved(slopes, -other), b)
    half -= np.einsum("icb,jcb->ijb", rho, rho) / 2
    half -= delta[:, None] * (np.einsum("jcb,cb->jb", rho, e) + (squares / 2 - 0.25) * delta)
    second = algebra.multiply(batch.kernel(tiles, 2), row, batch.job.compiled)
    second = np.einsum("iab,ab->ib", second, other).reshape(k, k, len(squares))
    half[:k, :k] += second * (np.tri(k).T - np.eye(k) / 2)[:, :, None]
    return half + half.swapaxes(0, 1), row * other


def kriging(part: KernelTiles, batch: Batch) -> tuple[Array, Array]:
    """b and d, for new points and a part of the kernel."""
    u, d, _ = batch.regression(part)
    return -u[:-1], d


def kriging_slopes(v: Array, batch: Batch, u: Array) -> tuple[Array]:
    """The derivatives of bᵀv, (p, B)."""
    q, _ = batch.regressed(v[batch.rows])
    return ((batch.moved(batch.kernel(batch.job.tiles, 1), u) * q).sum(axis=1),)
