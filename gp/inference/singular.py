"""Predictions where C is singular or nearly so, as with dense data and no noise.

They rest on the rows that determine the others, and are checked against all the rows.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.linalg import LinAlgError
from scipy import linalg

from gp._backend.cpu import CPU
from gp._util.arrays import EPS, Array, Rows
from gp._util.warn import warn
from gp.inference.observations import Observations
from gp.solvers.base import ExactSolver, Solver

if TYPE_CHECKING:
    from gp.inference.exact import Posterior

# Shares of max|y| by which noise-free predictions may miss the data.
_MISS_WARNS, MISS_FAILS = 1e-6, 1e-3


def stand_in(posterior: "Posterior") -> "Posterior | None":
    """The posterior to predict from, if this one cannot."""
    solver = posterior.solver
    fallback = _fallback(posterior) if solver.fallback and solver.drifts() else None
    if fallback and not fallback.solver.singular and not fallback.conflict:
        return fallback
    if solver.singular:
        return _interpolant(posterior)
    if not posterior.conflict:
        return None
    if fallback := _fallback(posterior):
        return fallback.predictor
    raise LinAlgError(posterior.conflict)


def conflict(posterior: "Posterior", margin: float) -> str:
    """Just short of singular, conflicting rows can defeat the solve all the same."""
    rows, roundings = np.arange(len(posterior.data.y)), _roundings(posterior)
    allowed = MISS_FAILS * posterior._size
    # The misses cost a pass over the kernel, which a bound on them can usually spare.
    if 10 * margin * roundings.sum() <= allowed:
        return ""
    worst = _misses(posterior, posterior.data, rows, margin).max()
    if worst <= allowed:
        return ""
    return _message(posterior.solver, int(roundings.argmax()), rows, worst)


def _fallback(posterior: "Posterior") -> "Posterior | None":
    solver = posterior.solver.fallback
    if solver is None or not CPU.has_room(2 * len(solver.x) ** 2):
        return None
    return posterior.under(solver, posterior.data)


def _interpolant(posterior: "Posterior") -> "Posterior":
    whole, data, size = posterior.solver, posterior.data, posterior._size
    assert isinstance(whole, ExactSolver)
    rows, solver = whole.independent()
    data = _pinned(data, rows, solver) if data.basis.shape[1] else data
    kept = data.take(rows)
    if kept.determined().basis.shape != kept.basis.shape:
        raise LinAlgError(whole.diagnosis())
    interpolant = posterior.under(solver, kept)
    misses, roundings = _misses(interpolant, data, rows), _roundings(interpolant)
    row, worst = int(misses.argmax()), misses.max()
    # So narrow a failure may be down to which rows this solver chose.
    if MISS_FAILS * size < worst < 10 * MISS_FAILS * size and (fallback := _fallback(posterior)):
        return fallback.predictor
    if worst > _MISS_WARNS * size:
        if row in rows or worst <= roundings.sum():
            row = int(rows[roundings.argmax()])
        if worst > MISS_FAILS * size:
            raise LinAlgError(_message(whole, row, rows, worst))
        warn(_message(whole, row, rows, worst))
    return interpolant


def _roundings(posterior: "Posterior") -> Array:
    """The rounding error that each row's weight brings into the mean.

    Conflicting rows have huge weights of opposite signs, and so the largest of these. Which row is
    then missed the most is an accident of the processor.
    """
    deviations, weights = np.sqrt(abs(posterior.solver.variances)), posterior.weights[:, 0]
    return np.asarray(EPS * deviations.max(initial=0) * (deviations * abs(weights)))


def _misses(posterior: "Posterior", data: Observations, rows: Rows, margin: float = 1) -> Array:
    """How far the mean is from reproducing ``data``, of which the posterior has ``rows``."""
    solver, weights = posterior.solver, posterior.weights[:, :1]
    fitted = solver.cross(solver.tiles, data.x, weights)[:, 0]
    fitted += data.basis @ posterior._regression.coefficients
    fitted[rows] += solver.noise * weights[:, 0]
    misses = abs(fitted - data.y)
    # The posterior's own rows are missed by rounding alone. That may cancel by luck at the data,
    # but not between them; and it does no harm where it is less than the noise.
    own = np.maximum(misses[rows], _roundings(posterior) / 2)
    misses[rows] = margin * own - np.sqrt(solver.noise)
    return misses


def _pinned(data: Observations, kept: Rows, solver: Solver) -> Observations:
    """What the kernel cannot carry from the kept rows to the others fixes some coefficients.

    The same time seen by two instruments without noise, say, fixes their offsets' difference.
    """
    scale = abs(data.basis).max(axis=0)
    columns = np.column_stack([data.y, data.basis / scale])
    left = columns - solver.cross(solver.tiles, data.x, solver.solve(columns[kept]))
    left[kept] = 0
    U, sizes, Vt = linalg.svd(left[:, 1:], full_matrices=False)
    rank, directions = (sizes > MISS_FAILS).sum(), (Vt / scale).T
    known = directions[:, :rank] @ (left[:, 0] @ U[:, :rank] / sizes[:rank])
    return data.pinned(known, directions[:, rank:]) if rank else data


def _message(solver: Solver, missed: int, kept: Rows, by: float) -> str:
    tiles, x = solver.tiles.on_cpu(), solver.x
    others = kept[kept != missed]
    # The nearest row by the kernel's own distance, k(a, a) − 2k(a, b) + k(b, b).
    distances = tiles.diagonal(x[others]) - 2 * tiles.fill(x[[missed]], x[others])[0]
    rows = sorted([missed, *others[np.argsort(distances)[:1]]])
    who = "rows {} and {} conflict".format(*rows) if rows[1:] else f"row {missed} is impossible"
    return (
        f"No function under this kernel passes through all the data: {who}, and y is missed by "
        f"{by:.3g}. If the data are noisy, set s to the noise's standard deviation. "
        + solver.diagnosis()
    )
