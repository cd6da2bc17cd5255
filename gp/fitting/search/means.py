"""Starts for the means' parameters, by least squares.

With the covariance held, a trial costs little more than the means themselves, so the search can
afford many: each likely period at each phase, and each location all over the data.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.linalg import LinAlgError

from gp._util.arrays import Array, Rows
from gp.fitting.constraints import Constraints
from gp.fitting.local.climb import COARSE, Climb, Optimum, distinct
from gp.fitting.protocol import LeastSquares, MarginalLikelihood, Survey
from gp.fitting.scales import scaled
from gp.fitting.search.periodogram import candidate_periods
from gp.fitting.search.space import Space
from gp.fitting.search.starts import Starts, moved
from gp.fitting.target import Target

MOST_ROWS = 2000  # on which starts are compared
_SPREAD, _PHASES = 48, 24  # trials
_CLIMBS = 3  # from each set of trials
_MOST_ROUNDS = 4
_GAIN = 1  # in log likelihood, that counts as another maximum
_EXACT = 1e-6  # a share of y, below which the residual is no guide to the noise


def seeded(
    survey: Survey, params: Array, constraints: Constraints, rng: np.random.Generator | None
) -> Survey:
    """With seeds, and what the best leaves of y. Without ``rng``, there is one climb."""
    if (problem := survey.means) is None:
        return survey
    _require_rows(problem, survey, constraints)
    search, n = MeanSearch(problem, survey, params, constraints), len(survey.x)
    best = own = search.climb(search.starts.given(params))
    rivals: list[Optimum] = []
    if rng is not None and len(own.u):
        few = MeanSearch(
            problem.subset(some_rows(n, rng)), survey, params, constraints, search.space
        )
        first, *others = few.explore(own.u, problem, rng)
        best = distinct([own, search.climb(first.u)])[0]
        rivals = [each for each in others if each.ending == "converged"][: _CLIMBS - 1]
    seeds = [search.target.params(each.u) for each in (best, *rivals, own)]
    if best.ending != "converged" or best.idle.any():
        for start in search.at_best_amplitude():
            again = MeanSearch(problem, survey, start, constraints)  # with scales that suit it
            if (other := again.climb(again.starts.given(start))).value < best.value:
                seeds, best = 2 * [again.target.params(other.u)], other
    return about(survey, seeds) if best.value < math.inf else replace(survey, seeds=(*seeds,))


def some_rows(n: int, rng: np.random.Generator) -> Rows:
    return np.sort(rng.permutation(n)[:MOST_ROWS])


def _require_rows(problem: LeastSquares, survey: Survey, constraints: Constraints) -> None:
    """Means that can pass through every row would leave no noise, and errors of zero."""
    free = [survey.roles[i] for k, i in enumerate(constraints.free) if k not in constraints.priors]
    # A period can be chosen among so many that it does the work of two parameters.
    needed = sum(1 + (role.kind == "period") for role in free if role.owner == "mean")
    fits_noise = any(role.owner == "noise" for role in free)
    if needed and problem.n_spare_rows <= needed and fits_noise and not survey.known_variance:
        raise ValueError(
            f"the means can pass through all {len(survey.x)} rows, so the noise cannot be fitted: "
            "give more rows or yerr, or fix s or some of the means' parameters"
        )


def about(survey: Survey, seeds: list[Array]) -> Survey:
    """With these seeds, and with what the first leaves of y as its residual."""
    assert survey.means is not None
    residual, y = survey.means.residual(seeds[0]), survey.means.residual(None)
    spare = len(y) - sum(role.owner == "mean" for role in survey.roles)
    if spare > 0 and abs(residual).max() > _EXACT * abs(y).max():
        survey = replace(survey, residual=residual * math.sqrt(len(y) / spare))
    return replace(survey, seeds=tuple(seeds))


class MeanSearch:
    """Over the free parameters of the means; all others keep their ``params``."""

    def __init__(
        self,
        problem: LeastSquares,
        survey: Survey,
        params: Array,
        constraints: Constraints,
        space: Space | None = None,
    ) -> None:
        if space is None:
            others = [i for i, role in enumerate(survey.roles) if role.owner != "mean"]
            y = cast(LeastSquares, survey.means).residual(None)
            survey = replace(survey, residual=y, seeds=())
            space = Space(survey, params, scaled(constraints.holding(others), survey, params))
        self.problem, self.space = problem, space
        self.starts = Starts(space, np.random.default_rng(0))
        self.target = Target(cast(MarginalLikelihood, problem), params, space.constraints)
        periods, locations = space.of_kind("period"), space.of_kind("location")
        # An epoch belongs to a period if there are as many of each.
        paired = len(periods) == len(locations)
        self._epochs = dict(zip(periods, locations, strict=True)) if paired else {}

    def climb(self, u: Array, cutoff: float = math.inf) -> Optimum:
        return Climb(self.target, self.space.box, u, COARSE, cutoff).run()

    def at_best_amplitude(self) -> list[Array]:
        """The ``params`` after climbs that solve for the curve's overall factor at each step.

        A real factor, as in a · xᵏ, may have to cross many decades, which no climb in it does.
        """
        space, found = self.space, []
        factors = space.constraints.free[[role.real and role.is_factor for role in space.roles]]
        problem = self.problem.profiled()
        target = self.target.on(cast(MarginalLikelihood, problem))
        for u in [self.starts.given(space.params), space.typical] if len(factors) else []:
            if (optimum := Climb(target, space.box, u, COARSE).run()).value < math.inf:
                found.append(target.params(optimum.u))
                found[-1][factors] *= self.problem.best_factor(found[-1])
        return found

    def explore(self, u: Array, whole: LeastSquares, rng: np.random.Generator) -> list[Optimum]:
        """The distinct maxima, the best first. Periodograms are of the ``whole`` of the rows."""
        space, self.starts.rng = self.space, rng
        found = [self.climb(u), *map(self.climb, self._rephased())]
        # Without units, wild values are blind guesses, and other people's code may refuse them.
        if has_units := any(role.dimension for role in space.roles):
            trials = [space.typical, *self.starts.spread(_SPREAD)]
            trials += self._as_periods(trials[: _SPREAD // 4], whole.residual(None))
            found += map(self.climb, [space.typical, *self._ranked(trials, None)[:_CLIMBS]])
        periods, locations = space.of_kind("period"), space.of_kind("location")
        for _ in range(_MOST_ROUNDS):
            before = distinct(found)[0].value
            for k in periods + [j for j in locations if j not in self._epochs.values()]:
                if (best := distinct(found)[0]).value == math.inf:
                    return found
                if k in periods:
                    starts = self._at_periods(best.u, k, self._peaks(best.u, k, whole))
                    if has_units and best.ending != "converged":
                        starts = self._reshaped(best.u, k) + starts
                else:
                    starts = self._ranked(self.starts.relocated(best.u, [k]), best.u)
                found += [self.climb(start, best.value + _GAIN) for start in starts[:_CLIMBS]]
            if not distinct(found)[0].value < before - _GAIN:
                break
        return distinct(found)

    def _as_periods(self, trials: list[Array], y: Array) -> list[Array]:
        """With each length or rate set to y's strongest cycles, as the w of sin(w x) should be."""
        space, found = self.space, []
        for k in space.of_kind("unknown"):
            match space.roles[k].dimension:
                case ((((j,), 1 | -1 as power),), 0) if (column := space.columns[j]).span:
                    limits = space.shortest_period([column]), column.span
                    periods = candidate_periods(space.survey.x[:, j], y, *limits)[:2]
                    values = np.outer(periods, [1, 1 / (2 * np.pi)]).ravel() ** power
                    at = space.constraints.transform.take(k).unbounded(values)
                    found += [moved(u, k, each) for each in at for u in trials]
        return found

    def _peaks(self, u: Array, k: int, whole: LeastSquares) -> list[Array]:
        """Values for period k, from the residual's periodogram and from y's in turn."""
        space = self.space
        peaks = [self.starts.candidates(k, whole.residual(at)) for at in (space.plain(u), None)]
        values = [value for pair in zip(*peaks, strict=False) for value in pair]
        cycles = np.round([2 * space.cycles(k, value) for value in values])
        return [values[i] for i in np.sort(np.unique(cycles, return_index=True)[1])]

    def _at_periods(self, u: Array, k: int, values: list[Array]) -> list[Array]:
        """u with period k at each of some values and at its best phase, the best first."""
        starts = [moved(u, k, value) for value in values]
        if k not in self._epochs:  # a wrong phase would rank them by chance
            return starts
        return self._ranked([best for each in starts for best in self._best_phase(each, k, u)], u)

    def _reshaped(self, u: Array, k: int) -> list[Array]:
        """Other shapes on u's period, as a climb can stall at a cusp, such as a circular orbit."""
        kept = np.isin(self.space.kinds, ("period", "location"))
        trials = [np.where(kept, u, each) for each in self.starts.spread(2 * _CLIMBS)]
        return [start for each in trials for start in self._at_periods(each, k, [u[k]])][:2]

    def _rephased(self) -> list[Array]:
        """The user's periods at their best phases, as a narrow signal shows in no periodogram."""
        u = self.starts.given(self.space.params)
        for k in self._epochs:
            u = (*self._best_phase(u, k, None), u)[0]
        return [u] if self._epochs else []

    def _best_phase(self, u: Array, k: int, present: Array | None) -> list[Array]:
        """u with the epoch of period k at the best point of one cycle, if any has a curve."""
        space, epoch = self.space, self._epochs[k]
        cycle = space.quantity(k, u[k]) / space.constraints.transform.scale[epoch]
        middle = self.starts.given(space.params)[epoch]
        epochs = middle + cycle * (np.arange(_PHASES) / _PHASES - 0.5)
        # An amplitude may have to stay positive, and some phase is the right way up.
        return self._ranked([moved(u, epoch, at) for at in epochs], present, upright=True)[:1]

    def _ranked(
        self, trials: list[Array], present: Array | None, upright: bool = False
    ) -> list[Array]:
        """By how much of y each curve explains at its best amplitude, beside the present one."""
        y, scored = self.problem.target, []
        known = np.empty((len(y), 0)) if present is None else self._curve(present)[:, None]
        Q = np.linalg.qr(np.hstack([known, np.ones((len(y), 1))]))[0]
        for u in (np.clip(each, self.space.box.low, self.space.box.high) for each in trials):
            with suppress(LinAlgError), np.errstate(all="ignore"):
                curve = self._curve(u)
                new = curve - Q @ (curve @ Q)
                if (size := new @ new) > 1e-20 * (curve @ curve):
                    score = new @ y / math.sqrt(size)
                    scored.append((score if upright else abs(score), u))
        return [u for _, u in sorted(scored, key=lambda pair: -pair[0])]

    def _curve(self, u: Array) -> Array:
        return self.problem.curve(self.target.params(u))
