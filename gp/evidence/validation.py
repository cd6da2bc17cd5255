"""Predicting points that were left out: one at a time, by folds, or a hold-out set."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gp._backend.cpu import CPU
from gp._backend.rows import merged, over_rows
from gp._inputs import read_values
from gp._util.arrays import Array, read_only
from gp.bases import FeatureMap
from gp.bases.summary import Summary, augmented, block_height, merge, summarise_all
from gp.evidence.data import BasisData, require_room
from gp.evidence.decomposition import Decomposition, row_squares
from gp.evidence.posterior import WeightPosterior
from gp.inference.loo import LeaveOneOut

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_ENTRIES = 2**16  # held-out points times grid points, at a time
_DIGITS_LOST = 1e-4  # 1 − leverage, below which a subtraction will not do


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The scores of a grid of α and β, as means over the held-out points.

    Attributes
    ----------
    alphas, betas : ndarray
        The grid.
    error : ndarray of shape (len(alphas), len(betas))
        The mean squared error. It depends on α/β alone, so it cannot choose both.
    log_density : ndarray of shape (len(alphas), len(betas))
        The mean log predictive density, noise included.
    """

    alphas: Array
    betas: Array
    error: Array
    log_density: Array

    @property
    def best(self) -> tuple[float, float]:
        """The (α, β) with the highest `log_density`."""
        i, j = np.unravel_index(self.log_density.argmax(), self.log_density.shape)
        return float(self.alphas[i]), float(self.betas[j])

    def plot(self, ax: "Axes | None" = None, score: str = "log_density") -> "Axes":
        """Draw ``"log_density"`` or ``"error"`` over α and β, mark `best`, and return the axes."""
        from gp.plotting.evidence import plot_surface

        return plot_surface(self, ax, score)

    def __repr__(self) -> str:
        alpha, beta = self.best
        return (
            f"<CrossValidation: {len(self.alphas)} x {len(self.betas)} grid; "
            f"best at alpha={alpha:.4g}, beta={beta:.4g}>"
        )


def read_grid(given: ArrayLike, name: str) -> Array:
    values = read_values(given, name)
    if not len(values):
        raise ValueError(f"{name} is empty")
    for row in np.flatnonzero(values <= 0):
        raise ValueError(f"{name} must be positive, but row {row} is {values[row]}")
    return values


def by_folds(data: BasisData, folds: int, alphas: Array, betas: Array) -> CrossValidation:
    data.check_lengths()
    require_room(len(data.t), data.basis.size)
    if folds > len(data.t):
        raise ValueError(f"folds must not exceed the {len(data.t)} points, but is {folds}")
    parts = [(data.x[k::folds], data.t[k::folds]) for k in range(folds)]
    others = complements([summarise_all(data.basis, x, t) for x, t in parts], [])
    totals = sum(
        _totals(data, Decomposition(training), x, t, alphas, betas)
        for training, (x, t) in zip(others, parts, strict=True)
    )
    return CrossValidation(alphas, betas, *read_only(np.divide(totals, len(data.t))))


def by_holdout(data: BasisData, x: Array, t: Array, alphas: Array, betas: Array) -> CrossValidation:
    if len(x) != len(t) or not len(t):
        raise ValueError(
            f"holdout needs one t for each x, and at least one, but has {len(x)} x and {len(t)} t"
        )
    totals = _totals(data, data.decomposition, x, t, alphas, betas)
    return CrossValidation(alphas, betas, *read_only(totals / len(t)))


def complements(parts: Sequence[Summary], outside: list[Summary]) -> Iterator[Summary]:
    """For each part, the summary of all the others; halving takes k log k merges, not k²."""
    if len(parts) == 1:
        yield from outside
        return
    left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from complements(left, [merged([*outside, *right], merge)])
    yield from complements(right, [merged([*outside, *left], merge)])


def _totals(
    data: BasisData, training: Decomposition, x: Array, t: Array, alphas: Array, betas: Array
) -> Array:
    """The sums of the squared errors and of the log densities, (2, len(alphas), len(betas))."""
    score = partial(_block_totals, data.basis, training, alphas, betas)
    return over_rows(score, operator.add, [x, t], block_height(data.basis.size))


def _block_totals(
    basis: FeatureMap, training: Decomposition, alphas: Array, betas: Array, x: Array, t: Array
) -> Array:
    beta = np.tile(betas, len(alphas))
    ratio = np.repeat(alphas, len(betas)) / beta
    totals = np.zeros((2, len(beta)))
    along, left = training.split(basis.design(x))
    for_mean, for_variance = along * (training.s * training.z), along**2
    left_squares = row_squares(left)[:, None]
    width = max(_GRID_ENTRIES // max(along.shape), 32)
    for start in range(0, len(beta), width):
        grid = slice(start, start + width)
        shrinkage = 1 / (training.eigenvalues[:, None] + ratio[grid])
        squares = (CPU.matmul(for_mean, shrinkage) - t[:, None]) ** 2
        inflation = CPU.matmul(for_variance, shrinkage) + 1  # the variance, over the noise's
        if left.size:
            inflation += left_squares / ratio[grid]
        totals[0, grid] += squares.sum(axis=0)
        misfit = beta[grid] * (squares / inflation).sum(axis=0)
        totals[1, grid] -= (misfit + np.log(inflation).sum(axis=0)) / 2
    totals[1] += len(t) * np.log(beta / (2 * np.pi)) / 2
    return totals.reshape(2, len(alphas), len(betas))


def leave_one_out(data: BasisData, posterior: WeightPosterior) -> LeaveOneOut:
    (x, t), beta = data.in_memory("loo"), posterior.beta

    def fit_and_leverage(design: Array) -> Array:
        return np.column_stack([posterior.mean(design), beta * posterior.variance(design)])

    fitted, leverage = data.map(fit_and_leverage, x, 2).T
    residual, complement = t - fitted, 1 - leverage
    if (high := complement < _DIGITS_LOST).any():
        residual[high], complement[high] = _high_leverage_rows(data.basis, x, t, high, posterior)
    return LeaveOneOut.of(t, residual / complement, 1 / (beta * complement))


def _high_leverage_rows(
    basis: FeatureMap, x: Array, t: Array, high: NDArray[np.bool_], posterior: WeightPosterior
) -> Array:
    """The residual and 1 − leverage of the few points that the fit all but passes through.

    Subtraction would lose their digits. Their rows are stacked as they are on a summary of the
    others, so that each has its own row of U, from which both follow as sums.
    """
    rest = summarise_all(basis, x[~high], t[~high])
    own = augmented(basis, x[high], t[high])
    both = Decomposition(posterior.reduced(Summary(np.vstack([own, rest.rows]), len(t))))
    ratio = posterior.alpha / posterior.beta
    U, noise = both.U[: len(own)], ratio / (both.eigenvalues + ratio)
    outside = np.eye(len(own), len(both.U)) - CPU.matmul(U, both.U.T)
    residual = (U * (noise * both.z)).sum(axis=1) + (outside * both.residual).sum(axis=1)
    return np.array([residual, (U**2 * noise).sum(axis=1) + row_squares(outside)])
