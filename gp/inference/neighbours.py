"""A GP under Vecchia's approximation: the exact posterior, on another solver."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.linalg import LinAlgError

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.protocol import MarginalLikelihood
from gp.fitting.search.starts import subsample
from gp.inference.approximation import Approximation
from gp.inference.exact import Posterior
from gp.inference.parts import Parts
from gp.inference.prediction import Predictor, Query
from gp.inference.singular import MISS_FAILS
from gp.parameters.pointwise import PointValues
from gp.solvers.neighbours.search import Neighbours, Searches
from gp.solvers.neighbours.solver import NeighbourSolver, require_room

_EXACT_PAYS = 15  # rows per neighbour, up to which the exact likelihood is the cheaper
_TRIAL_ROWS = 500
_MOST_SHIFT, _FAIR_ERRORS = 0.5, (0.5, 1.2)  # root mean squares, in standard deviations


class NeighbourPosterior(Posterior):
    """Its likelihood and derivatives need nothing new."""

    solver: NeighbourSolver

    @lazy
    def predictor(self) -> "LocalPredictor":  # type: ignore[override]
        if self.solver.singular:
            worst = self.solver.misses(self._regression.Z[:, 0]).max()
            if worst > MISS_FAILS * self._size:
                raise LinAlgError(
                    "No function under this kernel passes through all the data: y is missed by "
                    f"{worst:.3g}. If the data are noisy, set s to the noise's standard deviation. "
                    + self.solver.diagnosis()
                )
        return LocalPredictor(self)

    def predicted_from_others(self, rows: Rows) -> tuple[Array, Array]:
        """As `leave_one_out`, but from as many neighbours as a new point has.

        That one takes only the rows which share a group with each. It is far quicker, and coarser.
        """
        alone = self.leave_one_out()[1][rows] == np.inf
        residuals, variances = self.solver.left_out(rows, self._regression.Z)
        variances += (residuals[:, 1:] ** 2).sum(axis=1)
        return np.where(alone, np.nan, residuals[:, 0]), np.where(alone, np.inf, variances)

    def left_out(self) -> Array:
        """Each y less its prediction from the others; 0 if it follows from its neighbours."""
        precision = self.precisions()
        return np.asarray(self.weights[:, 0] / np.where(precision > 0, precision, np.inf))


class LocalPredictor(Predictor):
    """Each new point is predicted from its own neighbours, and the basis from all the rows."""

    solver: NeighbourSolver

    def __init__(self, posterior: NeighbourPosterior) -> None:
        super().__init__(posterior.solver, posterior.data, posterior.parts)
        # Not the posterior itself, as a cycle would keep its large arrays from being freed.
        self._regression, self._means = posterior._regression, posterior._means
        self._has_spread = posterior._has_spread

    @lazy
    def weights(self) -> Array:
        return self._regression.Z

    @property
    def _mean_fit(self) -> tuple[Array, Array]:
        return self._regression.coefficients, self._regression.inverse_R

    def mean_gradient(self, query: Query) -> Array:
        """That at fixed coefficients of the basis, and what their own change adds."""
        k, moved = self.tiles.n_params, self._means.first.T
        of_covariance = self.solver.cross(self.tiles, query.points, self.weights[:, :1], 1)[:, :, 0]
        of_means = PointValues(query.formulas, self.tiles.layout, query.points).first
        of_means = of_means - self._cross(query, moved).T
        gradient = np.vstack([of_covariance[:k], of_means, of_covariance[k:]])
        if self._has_spread:
            gradient -= CPU.matmul(self._basis_slopes, self.spread(query).T)
        return gradient

    @lazy
    def _basis_slopes(self) -> Array:
        """Minus those of the coefficients of Z's other columns, (p, M)."""
        k, Z = self.tiles.n_params, self.weights
        solved = self.solver.precision_products(Z[:, :1])[:, :, 0]
        solved = np.vstack([solved[:k], self.solver.solve(self._means.first.T).T, solved[k:]])
        return np.asarray(CPU.matmul(solved, Z[:, 1:]))


@dataclass(frozen=True)
class NeighbourLikelihood(Approximation[NeighbourPosterior]):
    """Its neighbours suit the kernel as it is, until it is asked for others."""

    is_bound: ClassVar[bool] = False

    searches: Searches
    on_dask: bool = False

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.exact, self.searches)  # a worker does its own blocks

    @property
    def n_rows(self) -> int:
        return self.exact.n_rows

    @property
    def caveat(self) -> str:
        own = f"The log likelihood is approximate: each row has {self.searches.count} neighbours."
        return f"{own} {self.exact.caveat}".strip()

    def require_room(self) -> None:
        require_room(self.n_rows, self.searches.count, 2 * len(self.exact.parts.params))

    @lazy
    def _choice(self) -> Neighbours:
        return self.searches.suiting(KernelTiles(self.exact.parts.kernel, self.exact.layout))

    def _conditioned(self, parts: Parts) -> NeighbourPosterior:
        data, layout = self.exact.data, self.exact.layout
        tiles = KernelTiles(parts.kernel, layout)
        diagonal = parts.diagonal(layout, data.x, data.yerr)
        solver = NeighbourSolver(tiles, diagonal, self._choice, self.on_dask)
        data = replace(data, y=parts.residual(layout, data.x, data.y))
        return NeighbourPosterior(solver, data, parts)

    def subset(self, rows: Rows) -> MarginalLikelihood:
        exact, count = self.exact.subset(rows), self.searches.count
        if len(rows) <= _EXACT_PAYS * count:
            return exact
        return NeighbourLikelihood(exact, Searches(exact.data.x, count))

    @property
    def advice(self) -> str:
        return (
            f"Raise neighbours above {self.searches.count}, or use gp.GP if the rows are at most "
            "some tens of thousands, or gp.SparseGP if the function is smooth and the rows dense"
        )

    def compared(self, size: int) -> tuple[MarginalLikelihood, MarginalLikelihood]:
        exact, x = self.exact, self.exact.data.x
        if len(x) > size:
            exact = exact.subset(subsample(x.reshape(len(x), -1), size, np.random.default_rng(0)))
        return exact, NeighbourLikelihood(exact, Searches(exact.data.x, self.searches.count))

    def adapted(self, params: Array) -> Self:
        twin = super().adapted(params)
        return self if twin._choice is self._choice else twin

    def predicts_well(self, params: Array, better: Array) -> bool:
        rows = np.random.default_rng(0).permutation(self.n_rows)[:_TRIAL_ROWS]
        posterior = self.at(params)
        residuals, variances = posterior.predicted_from_others(rows)
        # Noise would hide a shift, so that is measured against the function's own variance.
        latent = variances - np.broadcast_to(posterior.solver.noise, self.n_rows)[rows]
        moved = self.adapted(better).at(better).predicted_from_others(rows)[0]
        with np.errstate(all="ignore"):
            squares = np.array([(moved - residuals) ** 2 / latent, residuals**2 / variances])
        shift, error = np.sqrt(squares[:, variances < np.inf].mean(axis=1))
        return bool(shift < _MOST_SHIFT and _FAIR_ERRORS[0] < error < _FAIR_ERRORS[1])

    def resolution(self, evaluation: NeighbourPosterior) -> float:
        return 0.0
