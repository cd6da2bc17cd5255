"""Doing a job by calling the kernel on each tile.

This serves any kernel on any device, and keeps the derivatives of a formula that overflows.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from gp._autodiff import Jet, Products
from gp._autodiff.partials import Family
from gp._backend.cpu import Backend
from gp._evaluate.jobs import Job, Sums, matrices
from gp._evaluate.tiling import Tile, long_rows, shares, tile_entries, tiling


def run(evaluate: Callable[[Any, Any], Jet], job: Job, backend: Backend, p: int) -> Sums:
    """``evaluate`` takes points (d, n, 1) and (d, 1, m), and has ``p`` parameters."""
    (d, n), m = job.left.shape, job.right.shape[1]
    totals: dict[int, Any] = defaultdict(float)
    DV = None if job.V is None else backend.zeros((job.depth, n, job.V.shape[1]))
    DU = None if job.U is None else backend.zeros((job.depth, m, job.U.shape[1]))
    entries = tile_entries(backend, n * m, d, p if job.order else 0)
    with long_rows(m):
        for tile in tiling(n, None if job.upper else m, entries, backend.tile_height):
            rows, columns = tile
            jet = evaluate(job.left[:, rows, None], job.right[:, None, columns])
            partials, products = matrices(jet, job.order, job.depth), Products()
            if job.out is not None:
                for key, each in partials.items():
                    job.out[key][tile] = products.evaluate(each) if job.order else jet.value
            if job.weights is not None:
                for key, value in products.contract(_weights(job, tile, backend), partials).items():
                    totals[key] += value
            if DV is not None:
                # A strip begins with a whole square on the diagonal, which has no mirror image.
                skip = rows.stop - rows.start if job.upper and rows.start == columns.start else 0
                for key, parts in products.apply(partials, partial(_multiply, job, tile, backend)):
                    DV[key, rows] += parts[0]
                    if DU is not None:
                        DU[key, columns.start + skip : columns.stop] += parts[1][skip:]
            del jet, partials, products  # before the next are made, which can reuse their memory
    total = backend.zeros((job.depth,))
    for key, value in totals.items():
        total[key] = value
    return Sums(total, DV, DU)


@lru_cache
def _triangle(backend: Backend) -> Any:
    return backend.put(shares(backend.tile_height, backend.tile_height).copy())


def _weights(job: Job, tile: Tile, backend: Backend) -> Any:
    assert job.weights
    matrix, left, right = job.weights
    if left is None:
        W = matrix[tile].copy()
    else:
        W = backend.matmul(left[tile[0]], right[tile[1]].T)
        W += matrix[tile]
    if job.upper and tile[0].start == tile[1].start:
        W[:, : len(W)] *= _triangle(backend)[: len(W), : len(W)]
    return W


def _multiply(
    job: Job, tile: Tile, backend: Backend, block: Any, family: Family | None
) -> list[Any]:
    """A tile of D, or that times each member of a family, as its share of DV and of DᵀU."""
    shape = tuple(side.stop - side.start for side in tile)
    if getattr(block, "shape", ()) != shape:
        block = block + backend.zeros(shape)
    sides = [(job.V[tile[1]], False)] + ([] if job.U is None else [(job.U[tile[0]], True)])
    if family:
        return [family.apply(block, *side) for side in sides]
    return [backend.matmul(block.T if flip else block, vectors) for vectors, flip in sides]
