"""Whether an approximate likelihood led a fit to where the exact one would have.

Both are computed on the same few rows. Their difference is then the approximation's doing, however
poorly the model suits those rows.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.linalg import LinAlgError

from gp._util.arrays import Array, Rows
from gp.fitting.local.climb import COARSE, Climb, Optimum
from gp.fitting.protocol import Approximate, MarginalLikelihood
from gp.fitting.search.space import Box, Space
from gp.fitting.search.strategy import Search
from gp.fitting.target import Point, Target

ROWS, _SEARCH_ROWS = 2000, 450
# In standard errors. A bound's bias is systematic; other approximations are off by chance.
_MOST_BIAS, _MOST_SCATTER = 1, 2
_DECISIVE = 5  # a gain in log likelihood
_WIDEST = 1.0  # the standard deviation of a u that the rows leave open


@runtime_checkable
class _Bound(Approximate, Protocol):
    def in_patches(self, size: int) -> tuple[MarginalLikelihood, MarginalLikelihood]:
        """As `compared`, on rows that lie as close together as in the data."""


@runtime_checkable
class _Predicting(Approximate, Protocol):
    """Not a bound, whose predictions share its error and so cannot vouch for it."""

    def predicts_well(self, params: Array, better: Array) -> bool:
        """Whether rows that are left out have fair intervals, and means that ``better`` keeps."""


class Shortfall(NamedTuple):
    status: str  # to follow "The fit"; "converged" if only the parameters suffer
    target: Target
    box: Box
    start: Array  # the best u that is known for the exact likelihood

    def climbed(self, likelihood: MarginalLikelihood) -> "Shortfall":
        """With the start moved to the maximum of another likelihood of the same model."""
        target = self.target.on(likelihood)
        return self._replace(start=Climb(target, self.box, self.start, COARSE).run().u)

    @property
    def params(self) -> Array:
        return self.target.params(self.start)


def shortfall(target: Target, space: Space, best: Optimum) -> Shortfall | None:
    """None if the likelihood is exact, or good enough."""
    likelihood, u = target.likelihood, best.u
    if not isinstance(likelihood, Approximate) or not len(u) or likelihood.is_exact:
        return None
    exact, approximate = map(target.on, likelihood.compared(ROWS))
    if (bias := _bias(likelihood, best, exact, approximate)) is None:
        return None
    moves, errors = bias

    # An approximation may call a signal noise, or noise a signal. No slope shows what has vanished.
    maxima = _searched(target, space, u, likelihood.compared(_SEARCH_ROWS)[0])
    (start, gain, missed), rows = _best(exact, approximate, u, maxima), exact.likelihood.n_rows
    if isinstance(likelihood, _Bound) and rows < likelihood.n_rows:
        # Rows from all over lie further apart than in the data, and can favour other scales.
        exact, approximate = map(target.on, likelihood.in_patches(ROWS // 2))
        if not missed or Point(exact, start).value > Point(exact, u).value + _DECISIVE:
            other, gain, missed = _best(exact, approximate, u, maxima)
            if missed:
                start, rows = other, exact.likelihood.n_rows

    if missed:
        finding = f"finds parameters whose log likelihood is {gain:,.0f} higher"
    elif errors.max() <= (_MOST_BIAS if likelihood.is_bound else _MOST_SCATTER):
        return None
    else:
        if best.ending == "converged" and isinstance(likelihood, _Predicting):
            with suppress(LinAlgError):
                if likelihood.predicts_well(target.params(u), target.params(u + moves)):
                    return Shortfall("converged", target, space.box, start)  # without error bars
        name = target.constraints.slots[errors.argmax()].name
        finding = f"would move {name} by about {errors.max():,.1f} standard errors"
    status = (
        f"rests on an approximation that is too coarse for these data: an exact GP, tried on "
        f"{rows:,} rows, {finding}. {likelihood.advice}"
    )
    return Shortfall(status, target, space.box, start)


def _bias(
    likelihood: Approximate, best: Optimum, exact: Target, approximate: Target
) -> tuple[Array, Array] | None:
    """How far the difference of the two gradients would move u, and that in standard errors."""
    u = best.u
    reference, own = Point(exact, u), Point(approximate, u)
    if reference.value == math.inf or own.value == math.inf:  # as the exact one is without noise
        return None
    curvature, own_curvature = reference.information, own.information
    pull = own.gradient - reference.gradient
    if likelihood.is_bound:  # whose bias adds up over all the rows
        pull *= likelihood.n_rows / exact.likelihood.n_rows
        curvature = own_curvature = best.information
    inside = np.flatnonzero((u > exact.low + 1e-6) & (u < exact.high - 1e-6))
    moves, errors = np.zeros((2, len(u)))
    moves[inside] = _covariance(curvature, inside) @ pull[inside]
    errors[inside] = abs(moves[inside]) / np.sqrt(_covariance(own_curvature, inside).diagonal())
    while not likelihood.is_bound and errors.max() > _MOST_SCATTER:
        # The curvature is an estimate. A move that it overstates gains nothing.
        if Point(exact, u + moves).value < reference.value + own.gradient @ moves:
            break
        moves, errors = moves / 2, errors / 2
    return moves, errors


def _best(exact: Target, approximate: Target, u: Array, others: Array) -> tuple[Array, float, bool]:
    """The best point, its exact gain over u, and whether the approximation misses that gain."""
    points = [u, *others]
    values = [Point(exact, at).value for at in points]
    best, gain = points[np.argmin(values)], values[0] - min(values)
    if not _DECISIVE < gain < math.inf:
        return best, gain, False
    seen = Point(approximate, u).value - Point(approximate.adapted(best), best).value
    return best, gain, gain - seen > max(gain / 2, _DECISIVE)


def _covariance(information: Array, kept: Rows) -> Array:
    curvature = information[np.ix_(kept, kept)] + np.eye(len(kept)) / _WIDEST**2
    return np.asarray(np.linalg.inv(curvature))


def _searched(target: Target, space: Space, u: Array, few: MarginalLikelihood) -> Array:
    """The maxima on a few rows. These may miss what determines the means, which are held."""
    params, held = target.params(u), space.kinds == "mean"
    if held.all():
        return u[None]
    constraints = target.constraints.holding(target.constraints.free[held].tolist())
    smaller = Space(replace(few.survey(), means=None), params, constraints)
    rng = np.random.default_rng(0)
    search = Search(Target(few, params, constraints), smaller, rng, None, lambda *_: None)
    maxima = search.run(local=False)
    found = np.tile(u, (len(maxima), 1))
    found[:, ~held] = [each.u for each in maxima]
    return found
