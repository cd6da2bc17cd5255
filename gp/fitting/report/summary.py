"""What a fit's table says: its rows, their notes, and the remarks below them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from statistics import NormalDist

import numpy as np
from numpy.linalg import LinAlgError

from gp._util.arrays import Array
from gp.fitting.local.climb import PLAUSIBLE, Optimum
from gp.fitting.protocol import Fittable
from gp.fitting.report.error_bars import ErrorBars
from gp.fitting.report.table import Row, paragraph
from gp.fitting.report.uncertainty import UNDETERMINED
from gp.fitting.target import Target

_MOST_OTHERS = 5  # maxima that are listed
_Z = NormalDist().inv_cdf(0.975)


def summarise(model: Fittable, bars: ErrorBars) -> tuple[list[Row], list[str]]:
    """The rows, and the remarks that take some work to find."""
    names, params = [slot.name for slot in model._slots()], bars.params
    errors, ends = np.full(len(params), np.nan), np.full((len(params), 2), np.nan)
    remarks = ["No standard errors: the approximation may bias the parameters by more than those."]
    try:
        if bars.report.shortfall is None:
            errors, ends, remarks = bars.stderr(), bars.interval(0.95), _ridge_remarks(bars, names)
    except (MemoryError, NotImplementedError) as error:
        remarks = [f"No standard errors, for want of the exact Hessian: {error}"]
    rows = [
        Row(name, params[i], errors[i], low, high, _note(bars, i, errors[i]))
        for i, (name, (low, high)) in enumerate(zip(names, ends, strict=True))
    ]
    for name, (value, gradient) in model._derived().items():
        rows.append(_correlation_row(bars, name, value, gradient, errors))
    with suppress(LinAlgError, MemoryError):  # the parameters' rows stand without these
        rows += _coefficient_rows(model, bars, has_errors=not np.isnan(errors).any())
        remarks += model._remarks(bars.report.rows)
    return rows, remarks


def _note(bars: ErrorBars, i: int, stderr: float) -> str:
    report, k = bars.report, int(np.searchsorted(bars.free, i))
    notes = list(report.notes[i]) if report.notes else []
    if i in report.redundant:
        notes.append("not determined: redundant with another amplitude, so left as it was")
    elif i not in bars.free:
        notes.append("fixed")
    elif stderr == math.inf and bars.uncertainty.on_ridge[k]:
        notes.append("not determined alone: on a ridge")
    elif report.limits[k]:
        side = "lower" if report.limits[k] < 0 else "upper"
        notes.append(
            f"on its {side} bound"
            if bars.on_bound[k]
            else f"not determined: ran to the {side} bound of the search"
        )
    elif stderr == math.inf and bars.target.constraints.slots[k].role.kind == "location":
        notes.append("no error bar: the likelihood is flat here, as for a step between two rows")
    elif stderr == math.inf:
        notes.append("not determined by the data")
    elif (weak := bars.target.weak) and not math.isnan(stderr):
        # The variance of u under the weak priors alone, by their curvature here; 0 without any.
        alone = np.linalg.pinv(weak.derivatives(bars.best.u)[2])[k, k].round(9)
        if 0 < alone < 2 * bars.cov_of_u[i, i]:
            notes.append("not determined by the data, but by the prior")
    return "; ".join(notes)


def _correlation_row(
    bars: ErrorBars, name: str, value: float, gradient: Array, errors: Array
) -> Row:
    """Its error by the delta method, and its interval by Fisher's transformation."""
    used = gradient != 0
    error = errors[used].sum()
    if np.isfinite(error):
        variance = gradient[used] @ bars.cov()[np.ix_(used, used)] @ gradient[used]
        error = math.sqrt(max(variance, 0))
    with np.errstate(all="ignore"):
        reach = _Z * error / (1 - np.square(value))
        low, high = np.tanh(np.arctanh(value) + np.array([-reach, reach]))
    return Row(name, value, error, low, high, "follows from the partial correlations")


def _coefficient_rows(model: Fittable, bars: ErrorBars, has_errors: bool) -> list[Row]:
    names, values, cov = model._coefficients()
    errors = np.sqrt(cov.diagonal()) * (np.nan if bars.report.shortfall else 1)
    if names and has_errors and bars.target.constraints.of_means.any():
        errors = _with_fitted_means(model._snapshot(), bars, errors)
    notes = ["not determined by the data" * bool(error == math.inf) for error in errors]
    return [
        Row(f"mean.{name}", value, error, value - _Z * error, value + _Z * error, note)
        for name, value, error, note in zip(names, values, errors, notes, strict=True)
    ]


def _with_fitted_means(model: Fittable, bars: ErrorBars, errors: Array) -> Array:
    """The coefficients' standard errors, widened by how they move with the fitted means."""
    u, found = bars.best.u, bars.uncertainty

    def coefficients(u: Array) -> Array:
        model.params = bars.target.params(u)
        return model._coefficients()[1]

    slopes = np.zeros((len(u), len(errors)))
    for k in np.flatnonzero(bars.target.constraints.of_means & ~bars.on_bound):
        step = 0.01 / math.sqrt(max(bars.hessian[k, k], 1e6))  # far within its own error
        move = step * np.eye(len(u))[k]
        slopes[k] = (coefficients(u + move) - coefficients(u - move)) / (2 * step)
    variances = errors**2 + (slopes * (found.whole_cov @ slopes)).sum(axis=0)
    lost = (UNDETERMINED * abs(slopes[found.loose]) > errors).any(axis=0)
    return np.where(lost, np.inf, np.sqrt(variances))


def _ridge_remarks(bars: ErrorBars, all_names: list[str]) -> list[str]:
    found = bars.uncertainty
    names, values = np.array(all_names)[bars.free], bars.params[bars.free]
    if not found.on_ridge.any():
        return []
    text = (
        f"The likelihood has a ridge, along which {' and '.join(names[found.on_ridge])} change "
        "together and the fit stays as good, so their own values mean little."
    )
    ratios = [
        f"{names[i]}{'' if power == 1 else f'^{power:g}'} / {names[j]} = "
        f"{(value := values[i] ** power / values[j]):.4g} (std. error {value * error:.2g})"
        for i, power, j, error in found.ratios
    ]
    return [f"{text} Only the ratio is determined: {', '.join(ratios)}." if ratios else text]


def other_maxima(target: Target, optima: Sequence[Optimum], names: list[str]) -> str:
    """Each maximum after the first, by the parameters in which it differs most from that."""
    (best, *others), free = optima, target.constraints.free
    priors = " with the priors" if target.weak or target.constraints.priors else ""
    lines = [f"Other maxima within {PLAUSIBLE} of the best, which predict averages over:"]
    for other in others[:_MOST_OTHERS]:
        params, log_lh = target.params(other.u), -other.value - target.log_prior(other.u)
        information = np.maximum(best.information.diagonal(), other.information.diagonal())
        distances = information * np.minimum(abs(other.u - best.u), 3) ** 2
        shown = np.sort(free[np.argsort(-distances)[:6]])
        values = ", ".join(f"{names[i]}={params[i]:.5g}" for i in shown)
        gap = f"{other.value - best.value:.2f} lower{priors}"
        lines.append(paragraph(f"log likelihood {log_lh:.3f} ({gap}): {values}", "  "))
    if len(others) > _MOST_OTHERS:
        lines.append(f"  and {len(others) - _MOST_OTHERS} more, in maxima")
    return "\n".join(lines) if others else ""
