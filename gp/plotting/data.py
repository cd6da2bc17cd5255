"""The rows that a picture shows, and what each differs from its prediction from the others."""

from typing import Any

import numpy as np

from gp._backend.rows import fetch, is_dask, sample_rows
from gp._inputs import Layout
from gp._util.arrays import Array, Rows, blocks
from gp.gp import GP
from gp.inference.neighbours import NeighbourPosterior
from gp.models.latent import LatentGP
from gp.models.neighbour import NeighbourGP
from gp.models.sparse import SparseGP

MOST_ROWS = 100_000  # to read from Dask, or to move onto a slice
_BLOCK = 2**11  # rows, each with a number for every inducing point
_ALONE = 1e-10  # 1 − leverage, below which the other rows say nothing of this one


def shown_data(model: Any, layout: Layout) -> tuple[Array, Array, Array | None]:
    """x as (n, d), y and yerr; of a long Dask array, a sample. A prior has no rows."""
    if model.x is None:
        return np.empty((0, layout.n_columns)), np.empty(0), None
    arrays: list[Any] = [model.x, model.y, getattr(model, "yerr", None)]
    if any(map(is_dask, arrays)):
        few = len(model.x) <= MOST_ROWS
        arrays = fetch(arrays, slice(None)) if few else sample_rows(arrays, MOST_ROWS)
    x, y, yerr = arrays
    return x.reshape(len(x), layout.n_columns), y, yerr


def left_out(model: Any, rows: Rows, points: Any, y: Array, yerr: Array | None) -> Array:
    """The leave-one-out residuals of some rows of the `shown_data`, which lie at ``points``.

    One that the others cannot predict, as it alone sets a coefficient, is NaN.
    """
    if isinstance(model, NeighbourGP) and isinstance(model._posterior, NeighbourPosterior):
        return np.asarray(model._posterior.left_out()[rows])
    if isinstance(model, GP | NeighbourGP | LatentGP):
        return _of_exact(model._posterior)[rows]
    # Sparse and evidence models are linear regressions, where it is residual / (1 − leverage).
    noise = model._noise_level(points)[0] + (0 if yerr is None else yerr[rows] ** 2)
    slack = 1 - _variance_of_fit(model, points) / noise
    residual = y[rows] - model.mean(points)
    return np.asarray(residual / np.where(slack > _ALONE, slack, np.nan))


def _variance_of_fit(model: Any, points: Any) -> Array:
    """Without the variance that inducing points leave out, which no observation can reduce."""
    if not isinstance(model, SparseGP):
        return np.asarray(model.var(points))
    posterior, query = model._ask(points)
    variance = np.empty(len(points))
    for block in blocks(len(points), _BLOCK):
        variance[block] = (posterior.spread(query.take(block)) ** 2).sum(axis=1)
    return variance


def _of_exact(posterior: Any) -> Array:
    """Where C is singular, predictions rest on some of the rows, and one of those is left out.

    The rest follow from them to within rounding. A repeat of a point goes out with it.
    """
    if not posterior.solver.singular:
        return np.asarray(posterior.leave_one_out()[0])
    residual: Array = posterior.predictor.leave_one_out()[0]
    kept = posterior.solver.independent()[0]
    point = np.unique(posterior.solver.x, axis=0, return_inverse=True)[1].ravel()
    by_point = np.zeros(len(point))
    by_point[point[kept]] = residual
    whole = by_point[point]
    whole[kept] = residual
    return whole
