"""Maximising the evidence: the choice of method, and the fit of one α for all the weights."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gp._inputs import read_count, read_scalar
from gp._util.arrays import Array
from gp.evidence.profile import EvidenceProfile, ProfileMaximum, best_of, highest, status_of
from gp.evidence.pruning import PruningFit
from gp.fitting import FitResult, maximise
from gp.fitting.constraints import Constraints
from gp.fitting.local.climb import Optimum
from gp.fitting.report.error_bars import Report
from gp.fitting.target import Point, Target

if TYPE_CHECKING:
    from gp.evidence.model import EvidenceApproximation

_DISTINCT = 1e-3  # maxima that differ by less in log evidence count as one


def maximise_evidence(
    model: "EvidenceApproximation",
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
    if not model._likelihood().n_rows:
        raise ValueError("there are no data to fit")
    low, high = model.params, model.params  # a fixed value is both its bounds
    low[constraints.free], high[constraints.free] = constraints.low, constraints.high
    request = (PruningFit if np.ndim(model.alpha) else PrecisionFit)(
        model, constraints, (low, high)
    )
    if method == "fixed-point":
        return request.re_estimate(max_iter, tol)
    if not constraints.priors:
        return request.search(restarts, rng, max_iter)

    def climb(start: Array, restarts: int | None) -> FitResult:
        seeded = model.copy(deep=False)
        seeded.params = start
        held = np.array(model.param_names)[(low == high) | (start == np.inf)].tolist()
        return maximise(seeded, held, bounds, priors, restarts, rng, progress, executor)

    return request.with_priors(climb, restarts)


class PrecisionFit:
    """One request to fit α and β. None of its methods changes a model, or warns."""

    def __init__(
        self, model: "EvidenceApproximation", constraints: Constraints, box: tuple[Array, Array]
    ) -> None:
        self._model, spectrum = model, model._data.decomposition.spectrum
        self._target = Target(spectrum, model.params, constraints)
        self._profile = EvidenceProfile(spectrum, *box)

    def search(self, restarts: int | None, rng: Any, max_iter: int) -> FitResult:
        """The highest maximum, or the one that lies uphill from the start."""
        start, local = self._target.start, restarts == 0
        maxima = self._profile.maxima(math.log(start[0]) - math.log(start[1]) if local else None)
        best, status = best_of(maxima)
        others = [each for each in maxima if each.log_lh < best.log_lh - _DISTINCT]
        n_evaluations = self._profile.n_evaluations
        return self._result([start, best.params], best.infinite, status, n_evaluations, (), others)

    def with_priors(self, climb: Any, restarts: int | None) -> Any:
        """The general search, from the point of the profile that evidence and priors favour."""
        if restarts == 0:
            return climb(self._target.start, 0)
        params, values = self._profile.points(self._profile.grid())
        constraints = self._target.constraints
        with np.errstate(all="ignore"):
            for k, prior in constraints.priors.items():
                values += prior.distribution.logpdf(params[constraints.free[k]])
        return climb(params[:, np.where(np.isfinite(values), values, -np.inf).argmax()], restarts)

    def re_estimate(self, max_iter: int, tol: float) -> FitResult:
        profile, history, converged = self._profile, [self._target.start], False
        while not converged and len(history) <= max_iter:
            history.append(self._step(*history[-1]))
            converged = bool((abs(history[-1] - history[-2]) <= tol * history[-1]).all())
        infinite = profile.infinite(history[-1]) if converged else (False, False)
        status = (
            status_of(infinite)
            if converged
            else f"stopped at max_iter={max_iter}, before alpha and beta had both settled"
        )
        best, remarks = highest(profile.maxima()), []
        if best.log_lh > profile.spectrum.at(history[-1]).log_lh + _DISTINCT:
            remarks.append(f"fit() finds a higher maximum, {best}.")
        return self._result(history, infinite, status, len(history) - 1, remarks)

    def _step(self, alpha: float, beta: float) -> Array:
        """PRML 3.92 and 3.95, kept within the bounds and short of infinity."""
        profile, spectrum = self._profile, self._profile.spectrum
        e, ratio = spectrum.eigenvalues, alpha / beta
        signal, noise = e / (e + ratio), ratio / (e + ratio)
        with np.errstate(all="ignore"):
            weights = 0 if profile.t_is_zero else (signal / (e + ratio)) @ spectrum.squares  # mNᵀmN
            residual = noise**2 @ spectrum.squares
            # N − γ is summed as it stands, since γ can be within rounding of N.
            alpha = signal.sum() / weights if e[0] else alpha
            beta = float(noise @ spectrum.counts / residual)
        (least, most), low, high = np.exp(profile.ends), profile.low, profile.high
        alpha, beta = max(alpha, low[0]), min(max(beta, low[1]), high[1])
        alpha = max(min(alpha, most * beta, high[0]), low[0])
        if e[-1]:  # with an eigenvalue of 0, the residual keeps β finite
            beta = max(min(beta, alpha / least), low[1])
        return np.array([alpha, beta])

    def _result(
        self,
        history: list[Array],
        infinite: tuple[bool, bool],
        status: str,
        n_evaluations: int,
        remarks: Sequence[str] = (),
        others: Sequence[ProfileMaximum] = (),
    ) -> FitResult:
        target, free = self._target, self._target.constraints.free
        lower = sorted(others, key=lambda each: -each.log_lh)
        points = [Point(target, np.log(p[free])) for p in [history[-1], *(p.params for p in lower)]]
        optima = [
            Optimum(p.u, -p.evaluation.log_lh, "converged", 0, information=p.information)
            for p in points
        ]
        u = points[0].u
        upper = np.array(infinite)[free] | (u >= target.high - 1e-9)
        limits = np.where(u <= target.low + 1e-9, -1, upper)
        steps = np.array([*history[:-1], points[0].params])
        report = Report(status, n_evaluations, steps, limits, remarks=remarks)
        return FitResult(self._model._snapshot(), target, optima, report)
