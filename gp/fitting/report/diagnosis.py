"""In words: why a fit stopped, and what its user should know of the data."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from gp._util.arrays import Array, Rows
from gp.fitting.constraints import Constraints
from gp.fitting.local.climb import FINE, Optimum
from gp.fitting.protocol import Survey
from gp.fitting.search.periods import left_their_peaks
from gp.fitting.search.space import Space
from gp.fitting.target import Point, Target

_FAR_FROM_ZERO = 3  # deviations of y, beyond which a zero-mean model is spent on the offset
_FAINT = 1e-6  # a share of y's variance, below which there is next to no noise
_VAST = 1e4  # a multiple of y's variance that no term needs in order to describe y
_UNLIKE = 10  # the ratio of two columns' deviations that one length scale does not suit
_UNLIKE_OUTPUTS = 2  # the same for two outputs and one noise level
_FALSE_ALARMS = 1e-3  # the share of well-described data sets that seem to have outliers
_MOST_NAMED = 5  # rows or columns

OFFSET = (
    "y lies far from zero, but the model's mean is zero, so the kernel is spent on the offset. "
    'prior_mean="constant" would suit it better.'
)
NOISELESS_REPEATS = (
    "Some observations repeat exactly and there is no noise, so the fit counts each of them once. "
    "The model's own log_lh, which counts them all, is -inf."
)
INDEFINITE = (
    "stopped where the kernel is not positive semi-definite, and so is no covariance function; "
    "give its parameters bounds within which it is one, as gp.kernels.check_kernel tests"
)


def status(target: Target, space: Space, optimum: Optimum) -> str:
    """How a climb ended, to follow "The fit"."""
    if optimum.ending == "converged":
        return "converged"
    if optimum.ending == "out of steps":
        return "stopped while still improving slowly; call fit(restarts=0) to go on"
    obstacle = (
        "beyond it, the covariance matrix is too close to singular to compute with"
        if optimum.ending == "singular"
        else "no step from there gains what the derivatives promise"
    )
    return f"stopped at the best point found: {obstacle}, {_cause(target, space, optimum)}"


def _cause(target: Target, space: Space, optimum: Optimum) -> str:
    survey, params = space.survey, target.params(optimum.u)
    signal = float(survey.variances(params).sum()) / space.spread
    noise = survey.known_variance + sum(
        role.unit * value**role.power
        for role, value in zip(survey.roles, params, strict=True)
        if role.kind == "noise"
    )
    if space.power > _VAST * space.spread:
        return (
            "as the kernel must carry y's distance from zero, whose rounding errors swamp the "
            'noise; prior_mean="constant" takes that distance out'
        )
    if noise < _FAINT * space.spread:
        return "as the data have next to no noise, or none that the fit may use"
    if signal > _VAST:
        return (
            f"as the kernel's deviation has grown to {math.sqrt(signal):.2g} times that of y, on "
            "scales far longer than the data; such a kernel stands for a trend, which "
            'prior_mean="linear" or a polynomial basis would carry without rounding errors'
        )
    of_kernel = [role.owner == "kernel" for role in space.roles]
    if _gradient_is_wrong(target, optimum.u, of_kernel):
        return "as the kernel's own derivatives are wrong; gp.kernels.check_kernel tests them"
    return "as the likelihood has a kink or rounding errors there"


def _gradient_is_wrong(target: Target, u: Array, tried: list[bool]) -> bool:
    """Whether the differences of the value agree with each other, and not with the gradient."""
    point = Point(target, u)
    gradient = point.gradient
    point.release()
    for step in np.eye(len(u))[tried] * 1e-4:
        ahead = Point(target, u + step).value - point.value
        behind = point.value - Point(target, u - step).value
        error = abs((ahead + behind) / 2 - gradient @ step)
        if 10 * abs(ahead - behind) + FINE < error < math.inf:
            return True
    return False


def is_far_from_zero(survey: Survey) -> bool:
    y = survey.residual
    return bool(survey.zero_mean and len(y) > 4 and 0 < _FAR_FROM_ZERO * y.std() < abs(y.mean()))


def copies(count: int) -> str:
    return (
        f"{count:,} row(s) repeat earlier ones exactly, as after a bootstrap or a join, and would "
        "pass for measurements without noise. This result and its predictions count each row "
        "once; the model's own log_lh and predictions count them all, as does priors=None."
    )


def counted_copies(count: int) -> str:
    return (
        f"{count:,} row(s) repeat earlier ones exactly, and priors=None counts them all. If they "
        "are copies, as after a bootstrap or a join, they make the noise seem far too small."
    )


def remarks(space: Space, target: Target, names: Sequence[str]) -> list[str]:
    """On what the fit added to the request, and on a model that does not suit the data's units."""
    found = _confined(space.constraints, target.constraints)
    if target.weak:
        found.append(
            f"{target.weak.reason}, so weak priors in the data's own units were used. priors=None "
            "gives plain maximum likelihood."
        )
    if "noise" in space.kinds and (ratio := space.survey.unlike_outputs) > _UNLIKE_OUTPUTS:
        found.append(
            f"The outputs share one noise level, but one is {ratio:,.0f} times as large as "
            "another, so its intervals may be too narrow. s=gp.GroupNoise gives each its own."
        )
    return found + _mixed_units(space, names)


def _confined(asked: Constraints, kept: Constraints) -> list[str]:
    """A remark on the bounds that the search had to add, if any."""
    edges = [
        f"{slot.name} {side} {new[k]:.4g}"
        for k, slot in enumerate(kept.slots)
        for side, old, new in [("above", asked.high, kept.high), ("below", asked.low, kept.low)]
        if new[k] != old[k]
    ]
    return [
        f"The kernel is not positive semi-definite with {' or '.join(edges)}, so the fit took that "
        "for a bound."
    ] * bool(edges)


def notes(space: Space, optimum: Optimum) -> list[list[str]]:
    """For each parameter: its columns, its unit, and whether it is a period that moved away."""
    survey, columns, found = space.survey, space.survey.column_names, list[list[str]]()
    for role, seen in zip(survey.roles, survey.columns, strict=True):
        found.append([])
        if role.kind in ("length", "period"):
            if len(seen) < len(columns):
                found[-1].append(_listed([columns[j] for j in seen]))
            if role.power == 1 and all(survey.dated[j] for j in seen):
                found[-1].append("days")
    for i in left_their_peaks(space, optimum.u, optimum.information):
        found[i].append(f"left the peak that it was started on, at {space.params[i]:.5g}")
    return found


def _mixed_units(space: Space, names: Sequence[str]) -> list[str]:
    """A remark for each length scale that spans columns of very different spreads."""
    columns, found = space.survey.column_names, []
    for name, role, seen in zip(names, space.survey.roles, space.survey.columns, strict=True):
        spreads = sorted((space.columns[j].deviation, j) for j in seen if space.columns[j].span)
        plain = role.kind == "length" and role.unit == 1  # not on turned axes or on a sphere
        if plain and spreads and spreads[-1][0] > _UNLIKE * spreads[0][0]:
            (least, narrow), (most, wide) = spreads[0], spreads[-1]
            found.append(
                f"{name} is one scale for columns that may be in different units: {columns[wide]} "
                f"varies {most / least:,.0f} times as much as {columns[narrow]}, which it all but "
                f"ignores. For a scale per column, give it {len(seen)} values."
            )
    return found


def outliers(residuals: Array, rows: Rows | None) -> list[str]:
    """A remark on leave-one-out residuals that are too large, if there are any."""
    sizes = np.nan_to_num(abs(residuals))
    if not len(sizes):
        return []
    # Outliers inflate the fitted noise, so the bulk of the residuals sets the scale.
    normal = NormalDist()
    bulk = min(np.quantile(sizes, 0.75) / normal.inv_cdf(0.875) * (1 + 10 / len(sizes)), 1)
    limit = max(-normal.inv_cdf(_FALSE_ALARMS / 2 / len(sizes)) * bulk, 2.5)
    worst = np.argsort(-sizes)[: np.count_nonzero(sizes > limit)]
    if not len(worst):
        return []
    named = _listed([str(row) for row in (worst if rows is None else rows[worst])])
    return [
        f"The leave-one-out residuals show {len(worst):,} outlier(s), in row(s) {named}, up to "
        f"{sizes.max():.1f} standard deviations from what the other rows predict. Outliers "
        "inflate the noise and can bend the fit; gp.LatentGP with gp.StudentT() sets them aside."
    ]


def set_aside(rows: Rows) -> list[str]:
    """A remark on the rows that long-tailed noise all but ignores, if there are any."""
    named = _listed([str(row) for row in rows[: _MOST_NAMED + 1]])
    return [
        f"{len(rows):,} row(s) are treated as outliers, and have little say in the fit: {named}. "
        "The model's outliers attribute lists them."
    ] * bool(len(rows))


def _listed(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MOST_NAMED], *["..."] * (len(names) > _MOST_NAMED)])
