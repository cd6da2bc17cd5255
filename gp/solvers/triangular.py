"""Cholesky factors and what follows from them, in place and at any size.

Matrices are column-major, and only their lower triangle counts. Up to the backend's
``direct_limit`` each operation is one library call. Beyond it, they are built from matrix
products on blocks, with no more extra memory than a panel.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gp._backend.cpu import Backend
from gp._evaluate.tiling import shares, tile_entries, tiling
from gp._util.arrays import Array, blocks

_MIRROR_BLOCK = 256

# Shares of a variance. A product of four lifted entries is still a normal number.
_FAR, _LIFT = 1e-30, 1e-60


def diagonal(matrix: Any) -> Any:
    """A writable view of a row-major matrix's diagonal."""
    return matrix.reshape(-1)[:: len(matrix) + 1]


def lift(K: Any, variance: float) -> Any:
    """Add to row-major covariances, if some are tiny, a constant that changes no digit of a result.

    Factorising or solving with them would otherwise make subnormal numbers, even out of zeros, and
    a processor can take a hundred times as long over each. A GPU does not.
    """
    if isinstance(K, np.ndarray) and K.size > 10_000:
        # If any two points are far apart, then one of them is half as far from any third.
        least = min(abs(K[0]).min(), abs(K[:, -1]).min())
        if least < _FAR * variance < np.inf:
            K += _LIFT * variance
    return K


def upper_tiles(n: int, count: int, backend: Backend) -> Iterator[tuple[slice, slice, Any]]:
    """Rows, columns and `shares` that cover the upper triangles of ``count`` row-major matrices."""
    entries = tile_entries(backend, n * n, 0, count)
    for rows, columns in tiling(n, None, entries, backend.tile_height):
        shape = rows.stop - rows.start, columns.stop - columns.start
        on_diagonal = rows.start == columns.start
        yield rows, columns, backend.put(shares(*shape)) if on_diagonal else 1.0


def cholesky(A: Any, backend: Backend) -> Any:
    """The factor of A, or None if A is not positive definite."""
    if len(A) <= backend.direct_limit:
        return backend.cholesky(A)
    for block in blocks(len(A), backend.block_size):
        done, rest, below = slice(block.start), slice(block.start, None), slice(block.stop, None)
        A[rest, block] -= (A[block, done] @ A[rest, done].T).T
        corner = backend.cholesky(A[block, block])
        if corner is None:
            return None
        A[block, block] = corner
        A[below, block] = backend.solve(corner, A[below, block].T).T
    return A


def cholesky_inverse(L: Any, backend: Backend) -> Any:
    """(LLᵀ)⁻¹."""
    if len(L) <= backend.direct_limit:
        return backend.cholesky_inverse(L) if len(L) else L
    parts = blocks(len(L), backend.block_size)
    # M = L⁻¹, from the top down: M[i, j] = −M[i, i] L[i, j:i] M[j:i, j].
    for i, row in enumerate(parts):
        identity = backend.zeros((row.stop - row.start,) * 2)
        diagonal(identity)[...] = 1
        corner = backend.solve(L[row, row], identity.T, overwrite=True)
        for column in parts[:i]:
            between = slice(column.start, row.start)
            L[row, column] = -corner @ (L[row, between] @ L[between, column])
        L[row, row] = corner
    # A row of MᵀM needs only the rows of M from there down.
    for row in parts:
        rest, upto = slice(row.start, None), slice(row.stop)
        L[row, upto] = (L[rest, upto].T @ L[rest, row]).T
    return L


def congruence(A: Any, L: Any, backend: Backend) -> None:
    """Overwrite the symmetric A with L⁻¹AL⁻ᵀ."""
    if len(L) <= backend.direct_limit:
        if len(L):
            A[...] = backend.congruence(A, L)  # free where the backend worked in place
        return
    mirror(A)
    for side in (A, A.T):
        for block in blocks(len(L), backend.block_size):
            side[:, block] = backend.solve(L, side[:, block])


def mirror(A: Any) -> Any:
    """Copy the lower triangle over the upper one."""
    for block in blocks(len(A), _MIRROR_BLOCK):
        corner = A[block, block]
        A[block, block] = np.tril(corner) + np.tril(corner, -1).T
        A[block, block.stop :] = A[block.stop :, block].T
    return A


def pivoted_factor(A: Any, deviations: Any, tolerance: float, backend: Backend) -> tuple[Any, Any]:
    """A row order and an (n, rank) factor of a positive semi-definite A in that order.

    Pivots count as zero below ``tolerance`` times the row's squared ``deviations``, so the result
    does not depend on units.
    """
    scale = deviations + (deviations == 0)
    A /= scale
    A /= scale[:, None]
    order, L = backend.pivoted_cholesky(A, tolerance)
    L *= scale[order][:, None]
    return order, L


def norm_estimate(multiply: Callable[[Array], Array], n: int) -> float:
    """The 1-norm of a symmetric matrix from a few products, as LAPACK's dpocon finds it.

    This is Hager's method, with Higham's alternating vector as a safeguard.
    """
    alternating = np.linspace(1, 2, n) * (-1.0) ** np.arange(n)
    safeguard = abs(multiply(alternating)).sum() / abs(alternating).sum()
    probe, best = np.full(n, 1 / n), 0.0
    for _ in range(5):
        image = multiply(probe)
        if abs(image).sum() <= best:
            break
        best = abs(image).sum()
        probe = np.eye(1, n, int(abs(multiply(np.copysign(1, image))).argmax()))[0]
    return float(max(best, safeguard))
