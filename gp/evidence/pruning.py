"""A fit of one α a weight, and its result."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gp._util.arrays import Array
from gp._util.cache import lazy
from gp._util.errstate import never_trapping
from gp.bases.summary import summarise_all
from gp.evidence.fitting import box_of, status_of
from gp.evidence.refits import Refits, folds_of
from gp.evidence.relevance import RelevanceLikelihood
from gp.evidence.sequential import Selection, Sequential, pruned_posterior
from gp.fitting import FitResult
from gp.fitting.constraints import Constraints
from gp.fitting.local.climb import Optimum
from gp.fitting.prediction import Mixture, Prediction, read_level
from gp.fitting.report import table
from gp.fitting.report.error_bars import Report
from gp.fitting.target import Target

if TYPE_CHECKING:
    from gp.evidence.model import EvidenceApproximation


class PruningFit:
    """One request to fit. None of its methods changes a model, or warns."""

    def __init__(self, model: "EvidenceApproximation", constraints: Constraints) -> None:
        self._model, self._constraints = model, constraints
        model._alphas()
        self._likelihood = RelevanceLikelihood(model._data.summary)
        if not self._likelihood.n_rows:
            raise ValueError("there are no data to fit")
        self._box = box_of(model.params, constraints)
        self._search = Sequential(self._likelihood, *self._box)

    def search(self, restarts: int | None, rng: Any, max_iter: int) -> FitResult:
        if restarts == 0:
            return self._result(self._search.run(self._model.params, max_iter))
        return self._result(self._search.best_of(restarts or 0, rng, max_iter))

    def re_estimate(self, max_iter: int, tol: float) -> FitResult:
        return self._result(self._search.fixed_point(self._model.params, max_iter, tol))

    def start_for_priors(self, local: bool) -> Array:
        """An α with a prior of its own cannot be infinite, so it starts in that prior's middle."""
        params = self._model.params if local else self._search.run().history[-1].copy()
        for k, prior in self._constraints.priors.items():
            if params[i := self._constraints.free[k]] == np.inf:
                params[i] = prior.quantiles(0.5)
        return params

    def reported(self, found: FitResult) -> FitResult:
        """The result of the general climb, with the pruning counted."""
        selection = Selection(list(found.history), True, False, found.n_evaluations)
        return self._result(selection, found.status)

    def _result(self, found: Selection, status: str | None = None) -> FitResult:
        params = found.history[-1]
        pruned = [i for i in self._constraints.free.tolist() if params[i] == np.inf]
        constraints = self._constraints.holding(pruned)
        target = Target(self._likelihood, params, constraints)
        u, evidence = np.log(params[constraints.free]), self._likelihood.at(params)
        optimum = Optimum(u, -evidence.log_lh - target.log_prior(u), "converged", 0)
        upper = (u >= target.high - 1e-9) | (found.no_noise & (constraints.free == len(params) - 1))
        limits = np.where(u <= target.low + 1e-9, -1, upper)
        remark = (
            f"{len(evidence.kept):,} of {len(params) - 1:,} weights are relevant. Any others are "
            "pruned: their alpha is infinite, and they are 0."
        )
        steps = np.array([*found.history[:-1], target.params(u)])
        status = status or status_for(found)
        report = Report(status, found.n_evaluations, steps, limits, remarks=[remark])
        return PrunedResult(self._model._snapshot(), target, optimum, report, self._box)


def status_for(found: Selection) -> str:
    if found.converged or found.no_noise:
        return status_of((False, found.no_noise))
    return f"stopped at max_iter={len(found.history) - 1}, before every precision had settled"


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
        level, model = read_level(level), self._model
        self._average._require_same_code()
        points, added = model._points_and_noise(xo, noise, yerr)
        variance = model._data.map(self._refits.variance, points)
        variance += added + noise * self._refits.excess
        return Mixture.single(model.mean(xo), variance).prediction(level, xo)

    @lazy
    def _refits(self) -> Refits:
        data = self._model._data
        folds = [summarise_all(data.basis, data.x[k], data.t[k]) for k in folds_of(len(data.t))]
        # An α with a prior was not free to be pruned, so it is not in a refit either.
        (low, high), constraints = map(np.copy, self._box), self._target.constraints
        held = constraints.free[list(constraints.priors)]
        low[held] = high[held] = self.params[held]
        return Refits(self._model._posterior, folds, lambda rows: pruned_posterior(rows, low, high))

    @lazy
    def _table(self) -> tuple[list[table.Row], list[str]]:
        rows, remarks = super()._table
        return [row for row in rows if row.value < np.inf], remarks

    def __repr__(self) -> str:
        relevant = f"{len(self._model.relevant)} of {len(self.params) - 1} weights"
        state = "converged" if self.converged else "not converged"
        values = f"{relevant}, beta={self.params[-1]:.4g}"
        return f"<FitResult: {values}; log_lh={self.log_lh:.3f}, {state}>"
