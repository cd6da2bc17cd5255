"""An exact GP at fixed parameters: its likelihood, the derivatives of it, and its predictions."""

import math

import numpy as np
from numpy.linalg import LinAlgError

from gp._backend import CPU
from gp._cache import lazy
from gp._inputs import Array, Rows
from gp._warn import warn
from gp.solvers import Solver

# Shares of max|y| by which noise-free predictions may miss the data.
_MISS_WARNS, _MISS_FAILS = 1e-6, 1e-3


class Posterior:
    """The targets ``y`` under a solver's covariance. Everything is computed on first use."""

    def __init__(self, solver: Solver, y: Array) -> None:
        self.solver, self.y = solver, y
        self._Z = y[:, None]
        self._n_params = solver.tiles.n_params + 1

    def require_regular(self) -> None:
        if self.solver.singular:
            raise LinAlgError(self.solver.diagnosis())

    @lazy
    def log_lh(self) -> float:
        if self.solver.singular:
            return -math.inf
        q, n = self.misfit
        return -(q + self.solver.log_det() + n * math.log(2 * math.pi)) / 2  # RW 5.8

    @lazy
    def misfit(self) -> tuple[float, int]:
        """yᵀC⁻¹y, and its degrees of freedom."""
        white = self.solver.whiten(self._Z)
        return float((white * white).sum()), len(self.y)

    @lazy
    def information(self) -> Array:
        """The average information, ½ (Cᵢa)ᵀ C⁻¹ (Cⱼa) with a = C⁻¹y."""
        vars(self)["gradient"], products = self.solver.gradient_and_products(self._Z)
        white = self.solver.whiten(products[:, :, 0].T)
        return np.asarray(CPU.matmul(white.T, white) / 2)

    @lazy
    def gradient(self) -> Array:
        if self.solver.singular:
            return np.full(self._n_params, np.nan)
        return self.solver.gradient(self._Z)

    @lazy
    def hessian(self) -> Array:
        self.solver.require_hessian()
        if self.solver.singular:
            return np.full((self._n_params,) * 2, np.nan)
        return self.solver.hessian(self._Z)

    @lazy
    def weights(self) -> Array:
        """C⁻¹y, as a column."""
        return self.solver.solve(self._Z)

    @property
    def predictor(self) -> "Posterior":
        """The posterior that predictions come from: this one, unless C is singular."""
        return self._interpolant if self.solver.singular else self

    @lazy
    def _interpolant(self) -> "Posterior":
        rows, solver = self.solver.independent()
        interpolant = Posterior(solver, self.y[rows])
        fitted = interpolant.mean(self.solver.x)
        fitted[rows] += solver.noise * interpolant.weights[:, 0]
        miss, size = abs(fitted - self.y), abs(self.y).max()
        if miss.max() > _MISS_WARNS * size:
            conflict = self._conflict(int(miss.argmax()), rows, miss.max())
            if miss.max() > _MISS_FAILS * size:
                raise LinAlgError(conflict)
            warn(conflict)
        return interpolant

    def _conflict(self, missed: int, kept: Rows, by: float) -> str:
        tiles, x = self.solver.tiles.on_cpu(), self.solver.x
        others = kept[kept != missed]
        # The nearest row by the kernel's own distance, k(a, a) − 2k(a, b) + k(b, b).
        distances = tiles.diagonal(x[others]) - 2 * tiles.fill(x[[missed]], x[others])[0]
        rows = sorted([missed, *others[np.argsort(distances)[:1]]])
        who = "rows {} and {} conflict".format(*rows) if rows[1:] else f"row {missed} is impossible"
        return (
            f"No function under this kernel passes through all the data: {who}, and y[{missed}] is "
            f"missed by {by:.3g}. If the data are noisy, set s to the noise's standard deviation. "
            + self.solver.diagnosis()
        )

    def mean(self, xo: Array) -> Array:
        return self.solver.cross(xo, self.weights)[:, 0]  # RW 2.23

    def mean_gradient(self, xo: Array) -> Array:
        """∂K(xo, x) a − K(xo, x) C⁻¹ ∂C a, with a = C⁻¹y."""
        moved = self.solver.solve(self.solver.products(self._Z)[:, :, 0].T)
        gradient = np.ascontiguousarray(-self.solver.cross(xo, moved).T)
        gradient[:-1] += self.solver.cross(xo, self.weights, order=1)[:, :, 0]
        return gradient

    def variance(self, xo: Array) -> Array:
        return self.solver.variance(xo)

    def covariance(self, xo: Array) -> Array:
        return self.solver.covariance(xo)  # RW 2.24

    def draws(self, xo: Array, size: int, rng: np.random.Generator) -> Array:
        return self.solver.draws(xo, size, rng) + self.mean(xo)
