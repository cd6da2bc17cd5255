"""The numbers that a likelihood needs of the data and the prior mean."""

from dataclasses import dataclass, replace

import numpy as np

from gp._backend.cpu import CPU
from gp._util.arrays import EPS, Array, Rows
from gp._util.warn import warn
from gp.means.prior_mean import PriorMean


@dataclass(frozen=True)
class Observations:
    """The data with the prior mean's bulk taken out. Only arrays, so that it always pickles.

    The user's basis H is replaced by one with orthogonal columns, H·``mixing``, and y by what a
    least-squares fit leaves of it. Neither changes the model, as ``mixing`` has determinant 1, and
    a trend over Julian dates then loses no digits.
    """

    x: Array
    y: Array  # (n,)
    yerr: Array | None
    basis: Array  # (n, M)
    mixing: Array  # (M, M)
    fitted: Array  # (M,), the coefficients of `basis` that were taken out of y
    size: float  # max|y|, as given
    to_given: Array  # (M, M), from coefficients of `basis` to those that the user sees
    free: Array | None = None  # see `pinned`

    @staticmethod
    def of(x: Array, y: Array, yerr: Array | None, prior_mean: PriorMean) -> "Observations":
        size = float(max(y.max(initial=0), -y.min(initial=0)))
        if not prior_mean:
            none = np.eye(0)
            return Observations(x, y, yerr, np.empty((len(y), 0)), none, np.empty(0), size, none)
        prior_mean.check_determined(len(y))
        entries = 4 * len(y) * (1 + prior_mean.n_coefficients)
        CPU.require(entries, "The basis of prior_mean", "Use fewer functions, or gp.SparseGP.")
        return Observations.under(prior_mean.matrix(x), prior_mean, x, y, yerr, size)

    @staticmethod
    def under(
        mean: Array,
        prior_mean: PriorMean,
        x: Array,
        y: Array,
        yerr: Array | None,
        size: float,
        roundings: int = 0,
    ) -> "Observations":
        """From a `PriorMean`'s matrix. Rotating its rows and y's alike keeps the coefficients.

        Such a rotation leaves up to ``roundings`` rounding errors in each entry.
        """
        basis, mixing, errors = _orthogonalised(mean[:, 1:], roundings, give_up=True)
        _check_independent(errors)
        y = y - mean[:, 0]
        fitted = np.einsum("ij,i->j", basis, y) / (basis * basis).sum(axis=0)
        y -= np.einsum("ij,j->i", basis, fitted)
        return Observations(x, y, yerr, basis, mixing, fitted, size, prior_mean.to_given() @ mixing)

    def mixed(self, mean: Array) -> Array:
        """A `PriorMean`'s matrix at new points, (..., 1 + M), in the terms of this basis."""
        basis = mean[..., 1:] @ self.mixing
        fixed = mean[..., 0] + basis @ self.fitted
        return np.concatenate([fixed[..., None], self.left_free(basis)], axis=-1)

    def pinned(self, known: Array, free: Array) -> "Observations":
        """With the coefficients confined to ``known`` plus the span of ``free``'s columns."""
        y, basis = self.y - self.basis @ known, self.basis @ free
        return replace(self, y=y, basis=basis, fitted=self.fitted + known, free=free)

    def left_free(self, matrix: Array) -> Array:
        return matrix if self.free is None else matrix @ self.free

    def take(self, rows: Rows) -> "Observations":
        yerr = None if self.yerr is None else self.yerr[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], yerr=yerr, basis=self.basis[rows])

    def determined(self) -> "Observations":
        """For a likelihood only: without the basis columns that these rows cannot tell apart."""
        basis, _, errors = _orthogonalised(self.basis)
        return replace(self, basis=basis[:, errors < np.inf])


def weighing_deviations(yerr: Array) -> Array:
    """For a first fit, given some known errors. Other noise is likely, so no row stands out."""
    return np.asarray(np.hypot(yerr, np.median(yerr[yerr > 0])))


def _orthogonalised(
    H: Array, roundings: int = 0, give_up: bool = False
) -> tuple[Array, Array, Array]:
    """Gram–Schmidt: H·T, the unit triangular T, and each new column's relative rounding error.

    That error is infinite where nothing is left of the column. With ``give_up``, the first such
    column ends the work.
    """
    M = H.shape[1]
    basis, T = np.array(H, order="F"), np.eye(M)
    norms, errors = np.full((2, M), np.inf)
    for j in range(M):
        for _ in range(2 if j else 0):  # the second pass removes the rounding errors of the first
            T[:, j] -= T[:, :j] @ (basis[:, j] @ basis[:, :j] / norms[:j])
            basis[:, j] = H @ T[:, j]
        rounding, left = EPS * np.linalg.norm(abs(H) @ abs(T[:, j])), np.linalg.norm(basis[:, j])
        if left > (8 * M + roundings) * rounding:
            norms[j], errors[j] = left**2, rounding / left
        elif give_up:
            break
    return basis, T, errors


def _check_independent(errors: Array) -> None:
    if errors.max(initial=0) <= 1e-6:
        return
    column = f"column {errors.argmax()} of prior_mean's basis"
    shift = "Take powers of x about an origin near the data"
    if errors.max() == np.inf:
        raise ValueError(
            f"{column} is zero, or a combination of earlier ones, at these x, so its coefficient "
            "cannot be determined. Where two parts of the mean both have an offset, drop one (a "
            f"basis takes bias=False). {shift}"
        )
    warn(
        f"{column} is so nearly a combination of earlier ones that results have a relative error "
        f"of about {errors.max():.0e}. {shift}, or use fewer columns"
    )
