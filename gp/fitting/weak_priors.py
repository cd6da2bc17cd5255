"""The priors of ``priors="auto"``: what is plausible in the data's own units.

With few rows, the likelihood is often highest where the model explains the noise too, and is then
sure of wrong predictions. Each prior here is on a linear function z of the log parameters.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import numpy.typing as npt

from gp._util.arrays import Array
from gp.fitting.search.space import Space, redundant_amplitudes

ROWS_PER_PARAMETER = 8  # with fewer, the priors come in
_MOST_ROWS = 5000  # among which distinct points are counted

_TAILS = 4  # Student's degrees of freedom, so that clear data overrule a prior
# Widths, in the logarithm. Narrower ones cost accuracy on smooth functions without noise.
_AMPLITUDE_WIDTH = 2.0
_COMMON_WIDTH = 2.0  # of a shape, a lone length scale, or the mean of a kernel's scales
_COLUMN_WIDTH = 2.0  # of one column's scale about that mean
# The density of log s is (s + weight · s^power) exp(−s²/2), with s in deviations of y.
_QUIET_WEIGHT, _QUIET_POWER = 0.04, 0.2

Row = tuple[Array, float]  # the weights and the origin of one z


@dataclass(frozen=True)
class WeakPriors:
    """A density over u, up to a constant factor, through z = ``weights`` u − ``origins``."""

    weights: Array
    origins: Array
    families: npt.NDArray[np.intp]  # for each z, 0 for Student's t, 1 for normal, 2 for a noise
    reason: str
    doubtful: Any  # a mask of the parameters for which the data are few

    @staticmethod
    def of(space: Space, n_rows: int) -> "WeakPriors | None":
        """None where the rows are plentiful, or have no spread to take units from."""
        redundant = redundant_amplitudes(space.survey, space.params, space.constraints)
        reason, doubtful = _why_few(space, n_rows, len(space.typical) - len(redundant))
        if not (reason and space.has_spread and space.survey.has_units):
            return None
        scales, deviations = _lengths(space)
        shapes = [_log_ratio(space, k, 1, _COMMON_WIDTH) for k in space.of_kind("shape")]
        noises = [_log_ratio(space, k, space.spread, 2) for k in space.of_kind("noise")]
        rows = [_amplitudes(space, redundant) + scales + shapes, deviations, noises]
        if not any(rows):
            return None
        weights, origins = map(np.array, zip(*chain(*rows), strict=True))
        families = np.repeat(np.arange(3), list(map(len, rows)))
        return WeakPriors(weights, origins, families, reason, doubtful)

    def log_density(self, u: Array) -> float:
        return float(self._terms(u)[0].sum())

    def derivatives(self, u: Array) -> tuple[Array, Array, Array]:
        """The gradient, the Hessian, and a positive semi-definite stand-in for −Hessian."""
        (_, first, second, positive), A = self._terms(u), self.weights
        return first @ A, (A.T * second) @ A, (A.T * positive) @ A

    def _terms(self, u: Array) -> Array:
        z = self.weights @ u - self.origins
        densities = enumerate([_student, _normal, _half_normal])
        return np.hstack([density(z[self.families == k]) for k, density in densities])


def _why_few(space: Space, n: int, q: int) -> tuple[str, Any]:
    """What there is too little of, and for which of the free parameters; "" if nothing."""
    survey, least, every = space.survey, ROWS_PER_PARAMETER, np.ones(len(space.typical), bool)
    if n < least * q:
        return f"{n} rows are few for {q} parameters (under {least} each)", every
    # Replicates tell the noise, but nothing more of the scales or of the amplitude beside them.
    scales = np.flatnonzero(np.isin(space.kinds, ("length", "period"))).tolist()
    if columns := sorted({j for k in scales for j in space.columns_of(k)}):
        sample = np.random.default_rng(0).permutation(len(survey.x))[:_MOST_ROWS]
        sites = len(np.unique(survey.x[sample][:, columns], axis=0))
        if sites < least * (len(scales) + 1):
            few = f"{sites} distinct points are few for {len(scales)} scale(s) and an amplitude"
            return few, every
    if survey.row_counts is not None:
        most = (survey.row_counts[space.constraints.free] + 1) * n / len(survey.x) - 1  # if sampled
        if most.min(initial=least) < least:
            rarest = space.constraints.slots[most.argmin()].name
            return f"Under {least} rows bear on {rarest}", most < least
    return "", ~every


def _student(z: Array) -> list[Array]:
    """The log density, its two derivatives, and a positive stand-in for minus the second."""
    precision = (_TAILS + 1) / (_TAILS + z * z)
    second = -precision * (_TAILS - z * z) / (_TAILS + z * z)
    return [-(_TAILS + 1) / 2 * np.log1p(z * z / _TAILS), -precision * z, second, precision]


def _normal(z: Array) -> list[Array]:
    """The same. With long tails, a few columns could take scales so short as to fit any data."""
    return [-z * z / 2, -z, -np.ones(len(z)), np.ones(len(z))]


def _half_normal(z: Array) -> list[Array]:
    """The same for z = log s, where s is half-normal but for a long tail towards no noise."""
    both, variance = np.logaddexp(z, _QUIET_POWER * z + np.log(_QUIET_WEIGHT)), np.exp(2 * z)
    bulk, gap = np.exp(z - both), 1 - _QUIET_POWER
    first, second = _QUIET_POWER + gap * bulk - variance, gap**2 * bulk * (1 - bulk) - 2 * variance
    return [both - variance / 2, first, second, 2 * variance]


def _log_ratio(space: Space, k: int, centre: float, width: float) -> Row:
    """z is the log of parameter k's variance, length or shape over ``centre``, over ``width``."""
    weights = np.eye(1, len(space.typical), k)[0] * space.powers[k] / width
    return weights, float(weights[k] * space.log_value(k, centre))


def _amplitudes(space: Space, redundant: list[int]) -> list[Row]:
    """Each term's standard deviation is near y's. Other parameters may move it too."""
    u = space.typical
    with np.errstate(all="ignore"):
        shares = [space.shares(u + move) for move in np.eye(len(u) + 1, len(u), -1)]
        z = np.log(shares) / 2 / _AMPLITUDE_WIDTH
        slopes = (z[1:] - z[0]).T
    usable = [
        k
        for k in space.of_kind("amplitude")
        if np.isfinite(z[:, k]).all() and space.constraints.free[k] not in redundant
    ]
    return [(slopes[k], float(slopes[k] @ u - z[0, k])) for k in usable]


def _lengths(space: Space) -> tuple[list[Row], list[Row]]:
    """The scales of one kernel have a mean near the data's extent, and each lies near that."""
    lengths = [k for k in space.of_kind("length") if space.extent(k)]
    groups = [[k for k in group if k in lengths] for group in space.groups]
    groups += [[k] for k in lengths if not any(k in group for group in groups)]
    means, deviations = list[Row](), list[Row]()
    for group in filter(None, groups):
        each = [_log_ratio(space, k, space.extent(k), 1) for k in group]
        weights, origins = map(np.array, zip(*each, strict=True))
        mean, origin = weights.mean(axis=0), origins.mean()
        means.append((mean / _COMMON_WIDTH, origin / _COMMON_WIDTH))
        if len(group) > 1:
            apart = (weights - mean) / _COLUMN_WIDTH, (origins - origin) / _COLUMN_WIDTH
            deviations += zip(*apart, strict=True)
    return means, deviations
