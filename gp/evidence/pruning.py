"""A fit of one α a weight, and its result."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gp._backend.cpu import CPU
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp._util.errstate import never_trapping
from gp.bases.summary import augmented, summarise_all
from gp.evidence.decomposition import row_squares
from gp.evidence.held_out import FOLDS, NoisyRows, supported_beta
from gp.evidence.posterior import PrunedPosterior
from gp.evidence.relevance import RelevanceLikelihood
from gp.evidence.sequential import Selection, Sequential
from gp.evidence.validation import complements
from gp.fitting import FitResult
from gp.fitting.constraints import Constraints
from gp.fitting.local.climb import Optimum
from gp.fitting.prediction import Mixture, Prediction, read_level
from gp.fitting.report import table
from gp.fitting.report.error_bars import Report
from gp.fitting.target import Target

if TYPE_CHECKING:
    from gp.evidence.model import EvidenceApproximation

_HELD_OUT = (
    "With so few rows for each weight, the evidence takes some of the noise for signal. So beta is "
    "bounded by the value that predicts held-out rows best; priors=None lifts that bound."
)


class PruningFit:
    """One request to fit. None of its methods changes a model, or warns."""

    def __init__(
        self, model: "EvidenceApproximation", constraints: Constraints, box: tuple[Array, Array]
    ) -> None:
        self._model, self._constraints, self._box = model, constraints, box
        self._likelihood = RelevanceLikelihood(model._data.summary)

    def search(self, restarts: int | None, rng: Any, max_iter: int) -> FitResult:
        low, high = map(np.copy, self._box)

        def run(needs_rows: bool) -> Selection:
            search = Sequential(self._likelihood, low, high, needs_rows)
            if restarts == 0:
                return search.run(self._model.params, max_iter)
            return search.best_of(restarts or 0, rng, max_iter)

        found = run(needs_rows=self._constraints.automatic and low[-1] < high[-1])
        if not found.few_rows:
            return self._result(found)
        x, t = self._model._data.in_memory("fit")
        rows = augmented(self._model._data.basis, x, t)
        most = supported_beta(rows, NoisyRows.plain(x, t), low[:-1], high[:-1])
        high[-1] = self._constraints.high[-1] = np.clip(most, low[-1], high[-1])
        found = run(needs_rows=False)
        return self._result(found, [_HELD_OUT] if found.evidence.params[-1] == most else [])

    def re_estimate(self, max_iter: int, tol: float) -> FitResult:
        search = Sequential(self._likelihood, *self._box)
        return self._result(search.fixed_point(self._model.params, max_iter, tol))

    def with_priors(self, climb: Any, restarts: int | None) -> FitResult:
        """One climb from the pruned fit, as a wide search in so many parameters would not pay."""
        start = self._model.params
        if restarts != 0:
            start = Sequential(self._likelihood, *self._box).run().evidence.params.copy()
        for k, prior in self._constraints.priors.items():
            if start[i := self._constraints.free[k]] == np.inf:  # which its prior rules out
                start[i] = prior.quantiles(0.5)
        found = climb(start, 0)
        end = self._likelihood.at(found.params)
        return self._result(Selection(end, list(found.history), found.status, found.n_evaluations))

    def _result(self, found: Selection, remarks: Any = ()) -> FitResult:
        evidence, params = found.evidence, found.evidence.params
        constraints = self._constraints.holding(np.flatnonzero(params == np.inf).tolist())
        target = Target(self._likelihood, params, constraints)
        u = np.log(params[constraints.free])
        optimum = Optimum(u, -evidence.log_lh - target.log_prior(u), "converged", 0)
        upper = (u >= target.high - 1e-9) | (found.no_noise & (constraints.free == len(params) - 1))
        limits = np.where(u <= target.low + 1e-9, -1, upper)
        count = (
            f"{len(evidence.kept):,} of {len(params) - 1:,} weights are relevant. Any others are "
            "pruned: their alpha is infinite, and they are 0."
        )
        steps = np.array([*found.history[:-1], target.params(u)])
        report = Report(found.status, found.n_evaluations, steps, limits, remarks=[count, *remarks])
        return PrunedResult(self._model._snapshot(), target, optimum, report, self._box)


class PrunedResult(FitResult):
    """Its table leaves the pruned weights out, and its predictions count the pruning."""

    _model: "EvidenceApproximation"

    def __init__(
        self, model: Any, target: Target, optimum: Optimum, report: Report, box: tuple[Array, Array]
    ) -> None:
        super().__init__(model, target, [optimum], report)
        self._box = box

    @never_trapping
    def predict(
        self,
        xo: ArrayLike,
        *,
        level: float = 0.95,
        noise: bool = True,
        yerr: ArrayLike | None = None,
    ) -> Prediction:
        from scipy.special import stdtrit

        self._average._require_same_code()
        level, model, moves = read_level(level), self._model, self._moves
        points, summary = model._layout.read(xo, stored=model.x), model._data.summary
        # As much as the jackknife finds at the training rows, the fit has already taken for noise.
        counted = noise * (CPU.matmul(summary.rows[:, :-1], moves) ** 2).sum() / summary.n
        jackknife = model._data.map(lambda design: row_squares(CPU.matmul(design, moves)), points)
        variance = model.var(xo, noise=noise, yerr=yerr) + np.maximum(jackknife - counted, 0)
        mixture = Mixture.single(model.mean(xo), variance)
        found = mixture.prediction(level, xo)
        if len(self.params) - 1 not in self._free:
            return found
        reach = stdtrit(max(summary.n - 1, 1), (1 + level) / 2) * found.std  # β is an estimate
        return replace(found, lower=found.mean - reach, upper=found.mean + reach)

    @lazy
    def _moves(self) -> Array:
        """An F with FFᵀ the jackknife covariance of the weights, from fits without each fold.

        The posterior lacks it, as it takes the pruned weights for known zeros. The refits go by
        the evidence alone, as under the held-out bound they would all prune much the same weights.
        """
        data, whole = self._model._data, self._model.mN
        count = min(len(data.t), FOLDS)
        folds = [
            summarise_all(data.basis, data.x[k::count], data.t[k::count]) for k in range(count)
        ]
        # An α with a prior was not free to be pruned, so it is not in a refit either.
        (low, high), constraints = map(np.copy, self._box), self._target.constraints
        held = constraints.free[list(constraints.priors)]
        low[held] = high[held] = self.params[held]
        moves = np.zeros((len(whole), count))
        for k, training in enumerate(complements(folds, [])):
            params = Sequential(RelevanceLikelihood(training), low, high).run().evidence.params
            moves[:, k] = PrunedPosterior(training, params[:-1], params[-1]).weights - whole
        return np.asarray(moves * np.sqrt(1 - 1 / count))

    @lazy
    def _table(self) -> tuple[list[table.Row], list[str]]:
        rows, remarks = super()._table
        return [row for row in rows if row.value < np.inf], remarks

    def __repr__(self) -> str:
        relevant = f"{len(self._model.relevant)} of {len(self.params) - 1} weights"
        state = "converged" if self.converged else "not converged"
        values = f"{relevant}, beta={self.params[-1]:.4g}"
        return f"<FitResult: {values}; log_lh={self.log_lh:.3f}, {state}>"
