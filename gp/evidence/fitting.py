"""Choosing α and β: by a scan of α/β, or by re-estimation."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gp._util.arrays import Array
from gp.evidence.profile import EvidenceProfile, ProfileMaximum, highest
from gp.fitting import FitResult
from gp.fitting.constraints import Constraints
from gp.fitting.local.climb import Optimum
from gp.fitting.report.error_bars import Report
from gp.fitting.target import Point, Target

if TYPE_CHECKING:
    from gp.evidence.model import EvidenceApproximation

_DISTINCT = 1e-3  # maxima that differ by less in log evidence count as one

_LIMITS = (
    "alpha runs to infinity, where all the weights are zero and t is taken for noise",
    "beta runs to infinity, where the basis passes through every point",
)


class PrecisionFit:
    """One request to fit. None of its methods changes a model, or warns."""

    def __init__(self, model: "EvidenceApproximation", constraints: Constraints) -> None:
        self._model, params, spectrum = model, model.params, model._data.decomposition.spectrum
        if not spectrum.n_rows:
            raise ValueError("there are no data to fit")
        self._target = Target(spectrum, params, constraints)
        self._profile = EvidenceProfile(spectrum, *box_of(params, constraints))

    def search(self, restarts: int | None, rng: Any, max_iter: int) -> FitResult:
        """The highest maximum, or the one that lies uphill from the start."""
        start, local = self._target.start, restarts == 0
        maxima = self._profile.maxima(math.log(start[0]) - math.log(start[1]) if local else None)
        best, status = best_of(maxima)
        others = [each for each in maxima if each.log_lh < best.log_lh - _DISTINCT]
        n_evaluations = self._profile.n_evaluations
        return self._result([start, best.params], best.infinite, status, n_evaluations, (), others)

    def start_for_priors(self, local: bool) -> Array:
        """The point of the profile that evidence and priors together favour."""
        if local:
            return self._target.start
        params, values = self._profile.points(self._profile.grid())
        constraints = self._target.constraints
        with np.errstate(all="ignore"):
            for k, prior in constraints.priors.items():
                values += prior.distribution.logpdf(params[constraints.free[k]])
        return np.asarray(params[:, np.where(np.isfinite(values), values, -np.inf).argmax()])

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
            remarks.append(f"fit() finds a higher maximum, {_describe(best)}.")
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


def box_of(params: Array, constraints: Constraints) -> tuple[Array, Array]:
    """The bounds of all the parameters. A fixed value is both its bounds."""
    low, high = params.copy(), params.copy()
    low[constraints.free], high[constraints.free] = constraints.low, constraints.high
    return low, high


def best_of(maxima: list[ProfileMaximum]) -> tuple[ProfileMaximum, str]:
    """The highest, and how a fit that ends there has ended."""
    best = highest(maxima)
    status = status_of(best.infinite)
    if any(best.infinite) and (finite := [p for p in maxima if not any(p.infinite)]):
        status += f"; the best finite maximum is {_describe(highest(finite))}"
    return best, status


def status_of(infinite: tuple[bool, bool]) -> str:
    reasons = [reason for reason, applies in zip(_LIMITS, infinite, strict=True) if applies]
    return (
        f"found that the evidence rises as {', and as '.join(reasons)}" if reasons else "converged"
    )


def _describe(maximum: ProfileMaximum) -> str:
    alpha, beta = np.where(maximum.infinite, np.inf, maximum.params)
    return f"{maximum.log_lh:.5f}, at alpha = {alpha:.5g} and beta = {beta:.5g}"
