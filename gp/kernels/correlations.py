"""Between a correlation matrix and its partial correlations (Lewandowski, Kurowicka & Joe 2009).

That of a < b is given all the variables before a. Each can be anything from −1 to 1, whatever the
others are, so a fit needs no constraint to keep the matrix positive semi-definite.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from gp._inputs.labels import as_label
from gp._util.arrays import Array

_ROUNDING = 1e-10  # in a correlation


def root(variance: Any) -> Any:
    """The square root of a share of 1, with a finite slope at 0."""
    return np.sqrt(variance + 1e-32)


def cholesky(partials: Sequence[Any], count: int) -> list[list[Any]]:
    """The rows of the lower factor, from numbers or jets in the order of `combinations`."""
    rows: list[list[Any]] = [[1.0] for _ in range(count)]
    for (_, b), rho in zip(combinations(range(count), 2), partials, strict=True):
        rest = rows[b].pop()  # the deviation that earlier variables leave unexplained
        rows[b] += rest * rho, rest * root((1 - rho) * (1 + rho))
    return rows


def decomposed(matrix: Any, groups: tuple[Any, ...]) -> tuple[Array, Array, Array]:
    """The deviations, correlations and partial correlations of a user's covariance matrix."""
    B, count = _in_order(matrix, groups), len(groups)
    if B.shape != (count, count) or not np.isfinite(B).all():
        raise ValueError(
            f"matrix must hold {count} × {count} finite numbers, for the groups {list(groups)}"
        )
    h = np.sqrt(abs(B.diagonal()))
    R = B / np.outer(h + (h == 0), h + (h == 0))
    if abs(R - R.T).max() > _ROUNDING:
        raise ValueError("matrix must be symmetric")
    if (lowest := np.linalg.eigvalsh(R)[0]) < -_ROUNDING or B[h == 0].any():
        raise ValueError(
            "matrix must be positive semi-definite, as a covariance is, but scaled to unit "
            f"variances it has the eigenvalue {lowest:.3g}"
        )
    L, partials = np.eye(count), []
    for a, b in combinations(range(count), 2):
        most = L[a, a] * L[b, b]
        rho = np.clip((R[a, b] - L[a, :a] @ L[b, :a]) / most, -1, 1) if most > 1e-15 else 0.0
        L[b, a], L[b, b] = L[b, b] * rho, L[b, b] * root((1 - rho) * (1 + rho))
        partials.append(rho)
    return h, R, np.array(partials)


def _in_order(matrix: Any, groups: tuple[Any, ...]) -> Array:
    B = np.asarray(matrix, dtype=float)
    if not hasattr(matrix, "iloc") or B.ndim != 2:
        return B
    rows, columns = ([*map(as_label, side)] for side in (matrix.index, matrix.columns))
    if not set(rows) == set(columns) == set(groups) or B.shape != (len(groups),) * 2:
        raise ValueError(f"matrix has the labels {rows} and {columns}, not {list(groups)}")
    return B[np.ix_([*map(rows.index, groups)], [*map(columns.index, groups)])]
