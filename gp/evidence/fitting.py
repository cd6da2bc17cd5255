"""A request to maximise the evidence, and its result."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import read_count, read_scalar
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp._util.errstate import never_trapping
from gp.bases.summary import augmented
from gp.evidence.base import BasisModel
from gp.evidence.held_out import NoisyRows, supported_beta
from gp.evidence.likelihood import Spectrum
from gp.evidence.profile import EvidenceProfile
from gp.evidence.search import Found
from gp.evidence.sequential import Sequential
from gp.fitting import FitResult, maximise
from gp.fitting.constraints import Constraints
from gp.fitting.local.climb import Optimum
from gp.fitting.prediction import Prediction
from gp.fitting.report import table
from gp.fitting.report.error_bars import Report
from gp.fitting.target import Target

_HELD_OUT = (
    "With so few rows for each weight, the evidence takes some of the noise for signal. So beta is "
    "bounded by the value that predicts held-out rows best; priors=None lifts that bound."
)


def maximise_evidence(
    model: BasisModel,
    fixed: Any = (),
    bounds: Any = None,
    priors: Any = None,
    restarts: int | None = None,
    rng: Any = 0,
    progress: bool | None = None,
    executor: Any = None,
    method: str = "global",
    max_iter: int = 1000,
    tol: float = 1e-10,
) -> FitResult:
    """`EvidenceApproximation.fit`, but it gives no warning and leaves the model as it is."""
    if method not in ("global", "fixed-point"):
        raise ValueError(f'method must be "global" or "fixed-point", not {method!r}')
    max_iter, tol = read_count(max_iter, "max_iter", 1), read_scalar(tol, "tol", zero_ok=True)
    restarts = None if restarts is None else read_count(restarts, "restarts")
    constraints = Constraints(model._slots(), fixed, bounds, priors)
    if method == "fixed-point" and constraints.priors:
        raise ValueError('method="fixed-point" takes no priors: use the default method')
    likelihood, start = model._likelihood(), model.params
    if not likelihood.n_rows:
        raise ValueError("there are no data to fit")
    low, high = box = np.array([start, start])  # a fixed value is both its bounds
    low[constraints.free], high[constraints.free] = constraints.low, constraints.high
    shared = isinstance(likelihood, Spectrum)
    search: Any = EvidenceProfile if shared else Sequential
    if method == "fixed-point":
        found = search(likelihood, *box).re_estimate(start, max_iter, tol)
    elif constraints.priors:
        seeded = model._snapshot()
        if restarts != 0:
            start = search(likelihood, *box).maximise().evidence.params.copy()
        for k, prior in constraints.priors.items():
            if start[i := constraints.free[k]] == np.inf:  # which its prior rules out
                start[i] = prior.quantiles(0.5)
        seeded.params = start
        held = np.array(model.param_names)[(low == high) | (start == np.inf)].tolist()
        if shared:
            return maximise(seeded, held, bounds, priors, restarts, rng, progress, executor)
        end = maximise(seeded, held, bounds, priors, 0)  # a wide search in so many would not pay
        found = Found(likelihood.at(end.params), [*end.history[:-1]], end.status, end.n_evaluations)
    elif shared:
        found = search(likelihood, *box).maximise(start if restarts == 0 else None)
    else:
        found = _prune(model, constraints, box, restarts, rng, max_iter)
    if shared:
        return FitResult(*_parts_of_result(model, likelihood, constraints, found))
    return PrunedResult(model, constraints, found, box)


def _prune(
    model: Any, constraints: Constraints, box: Array, restarts: int | None, rng: Any, max_iter: int
) -> Found:
    """The sequential algorithm and, if rows are few, again under the held-out bound on β."""
    low, high = box.copy()

    def run(needs_rows: bool) -> Found:
        search = Sequential(model._likelihood(), low, high, needs_rows)
        if restarts == 0:
            return search.maximise(model.params, max_iter)
        return search.best_of(restarts or 0, rng, max_iter)

    found = run(needs_rows=constraints.automatic and low[-1] < high[-1])
    if not found.few_rows:
        return found
    x, t = model._data.in_memory("fit")
    rows = augmented(model._data.basis, x, t)
    most = supported_beta(rows, NoisyRows.plain(x, t), low[:-1], high[:-1])
    high[-1] = constraints.high[-1] = np.clip(most, low[-1], high[-1])
    found = run(needs_rows=False)
    return found._replace(remarks=[_HELD_OUT] if found.evidence.params[-1] == most else [])


def _parts_of_result(
    model: BasisModel, likelihood: Any, constraints: Constraints, found: Found
) -> tuple[BasisModel, Target, list[Optimum], Report]:
    """The constraints must hold any pruned weights."""
    params, free = found.evidence.params, constraints.free
    target, optima = Target(likelihood, params, constraints), []
    moving = np.flatnonzero(params < np.inf).searchsorted(free)  # among the finite precisions
    for each in (found.evidence, *found.others):
        u, information = np.log(each.params[free]), each.information_in_logs[moving][:, moving]
        value = -each.log_lh - target.log_prior(u)
        optima.append(Optimum(u, value, "converged", 0, information=information))
    u, infinite = optima[0].u, np.where(free < len(params) - 1, *found.infinite)
    limits = np.where(u <= target.low + 1e-9, -1, infinite | (u >= target.high - 1e-9))
    steps = np.array([*(found.history or [model.params]), target.params(u)])
    report = Report(found.status, found.n_evaluations, steps, limits, remarks=found.remarks)
    return model._snapshot(), target, optima, report


class PrunedResult(FitResult):
    """Its table leaves the pruned weights out, and its predictions count the pruning."""

    _model: BasisModel

    def __init__(
        self, model: BasisModel, constraints: Constraints, found: Found, box: Array
    ) -> None:
        params, self._box = found.evidence.params, box
        self._count = f"{len(found.evidence.kept):,} of {len(params) - 1:,} weights"
        remark = (
            f"{self._count} are relevant. Any others are pruned: their alpha is infinite, and they "
            "are 0."
        )
        found = found._replace(remarks=[remark, *found.remarks])
        # An α with a prior was not free to be pruned, so it is not in a refit either.
        held = constraints.free[list(constraints.priors)]
        box[:, held] = params[held]
        constraints = constraints.holding(np.flatnonzero(params == np.inf).tolist())
        super().__init__(*_parts_of_result(model, model._likelihood(), constraints, found))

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
        found = self._jackknifed.predict(xo, level=level, noise=noise, yerr=yerr)
        if len(self.params) - 1 not in self._free:
            return found
        # Student's interval, as β is an estimate.
        reach = stdtrit(max(len(self._model.t) - 1, 1), (1 + level) / 2) * found.std
        return replace(found, lower=found.mean - reach, upper=found.mean + reach)

    @lazy
    def _jackknifed(self) -> BasisModel:
        return self._model._with_jackknife(*self._box)

    @lazy
    def _table(self) -> tuple[list[table.Row], list[str]]:
        rows, remarks = super()._table
        return [row for row in rows if row.value < np.inf], remarks

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        values = f"{self._count}, beta={self.params[-1]:.4g}"
        return f"<FitResult: {values}; log_lh={self.log_lh:.3f}, {state}>"
