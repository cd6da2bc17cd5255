"""The search for the highest of several maxima."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import filterfalse
from typing import Self

import numpy as np

from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.fitting.local.alternation import alternate
from gp.fitting.local.climb import COARSE, FINE, PLAUSIBLE, Climb, Optimum, distinct
from gp.fitting.search.space import Space
from gp.fitting.search.spikes import has_lost_noise, hidden_copies, without_spikes
from gp.fitting.search.starts import Starts, subsample
from gp.fitting.target import Target

_SAME = 0.1  # in log likelihood: coarse climbs that end this close have found one maximum
_TIE = 1e-3  # the same, for fine climbs
_MOST_ROUNDS = 12
_FEW_ROWS, _FEW_COLUMNS = 150, 3
_RIVAL = 10  # in log likelihood: another maximum this near to the best hints at a third
_GROWTH = 4  # of the subsample, from one stage to the next


class Search:
    """Screens many starts, climbs from the promising ones, and refines the best.

    The work comes in rounds whose climbs do not depend on each other, so an executor changes
    only where they run.
    """

    def __init__(
        self,
        target: Target,
        space: Space,
        rng: np.random.Generator,
        executor: Executor | None,
        observe: Callable[[Target, Array, float], None],
    ) -> None:
        self.target, self.space, self.rng = target, space, rng
        self.executor, self.observe = executor, observe
        self.starts = Starts(space, rng)
        self.n_evaluations = 0

    def within(self, space: Space, target: Target) -> Self:
        """A search of another space, which goes on counting."""
        search = type(self)(target, space, self.rng, self.executor, self.observe)
        search.n_evaluations = self.n_evaluations
        return search

    def run(self, local: bool, other_starts: Sequence[Array] = ()) -> list[Optimum]:
        """The distinct maxima, the best first."""
        own, *others = self._own_starts()
        if local or not len(own):
            starts = [own, *map(self.starts.given, other_starts)]
            return self._maxima([self._local(start) for start in starts])
        return self._maxima(self._global(own, others))

    def _own_starts(self) -> list[Array]:
        """The user's values, and then any other starts that must be climbed from."""
        return [self.starts.given(self.space.params)]

    def _global(self, own: Array, others: list[Array]) -> list[Optimum]:
        first, *later = self._stages
        optima = self._explore(first, own, others)
        for stage in later:
            optima = self._promote(stage, optima, [own])
        return optima

    def extended(self, maxima: list[Optimum], restarts: int) -> list[Optimum]:
        """The maxima of `run`, and those that further starts lead to."""
        if not len(maxima[0].u):
            return maxima
        first, *later = self._stages
        starts = self._screened(first, self.starts.spread(2 * restarts))[:restarts]
        optima = self._climb(first, starts)
        for stage in later:
            optima = self._promote(stage, optima, [])
        return self._maxima(maxima + optima, maxima[0])

    def _maxima(self, optima: list[Optimum], incumbent: Optimum | None = None) -> list[Optimum]:
        """The best and the other distinct maxima, with those close to it refined too."""
        optima = without_spikes(self.space, optima)
        found = [self._refined(self._best(optima))]
        if incumbent and incumbent.value <= found[0].value:
            found = [incumbent]
        if self.target.adaptive:  # each has inducing points of its own, so no two would agree
            return found
        # A climb from the user's start may end outside the limits, on the alias of a period.
        for other in sorted(filterfalse(self._is_outside, optima), key=_value):
            if _is_new(other, found) and other.value < found[0].value + PLAUSIBLE + _SAME:
                other = self._refined(other)
            if _is_new(other, found):
                found.append(other)
        return sorted(without_spikes(self.space, found), key=_value)

    def _refined(self, optimum: Optimum) -> Optimum:
        if optimum.refined or optimum.value == math.inf:
            return optimum
        final = self._refine(optimum.u)
        return replace(final, path=optimum.path[:-1] + final.path)

    def _from_own(self, target: Target, own: Array, cutoff: float = math.inf) -> Optimum:
        """On all the data this is the climb of ``restarts=0``: a search must not fall below it."""
        if target is not self.target or target.adaptive:
            return self._climb(target, [own], cutoff)[0]
        return self._local(own, cutoff)

    def _local(self, start: Array, cutoff: float = math.inf) -> Optimum:
        """One climb, and a second if parameters are stuck where they have no slope.

        With scales far too short or long, the kernel is only noise or a constant. And what an
        earlier fit dropped from the model, such as a column, more data may call for. A climb
        that loses the noise has often let short scales do its work.
        """
        optimum = self._refine(start, cutoff)
        if optimum.value == math.inf:
            return optimum
        space, idle, kinds = self.space, optimum.idle, self.space.kinds
        spike = hidden_copies(space, optimum.u) > 0
        noiseless = has_lost_noise(space, optimum.u) and not has_lost_noise(space, start)
        cutoff = cutoff if spike else min(optimum.value, cutoff)
        if "length" in kinds and idle[~np.isin(kinds, ("amplitude", "noise", "mean"))].all():
            second = self._refine(np.where(idle, self.space.typical, optimum.u), cutoff)
        elif spike or noiseless or self.target.weak:  # weak priors leave nothing quite idle
            kept = np.isin(kinds, ("period", "location", "unknown", "mean"))
            fresh = np.where(kept, optimum.u, self.space.typical)
            (second,) = self._climb(self.target, [fresh], cutoff)
        elif revived := self.starts.revived(optimum.u, idle & self.space.implausible(start)):
            (second,) = self._climb(self.target, revived, cutoff)
        else:
            return optimum

        def wins(other: Optimum) -> bool:
            kept = without_spikes(space, [optimum, other])
            return kept[0] is other or (len(kept) == 2 and other.value < optimum.value - _SAME)

        if wins(second) and wins(second := self._refined(second)):
            return replace(second, path=optimum.path + second.path)
        return optimum

    def _refine(self, start: Array, cutoff: float = math.inf) -> Optimum:
        """A fine climb on all the data."""

        def run(climb: Climb) -> Optimum:
            return self._each(Climb.run, [climb])[0]

        if self.target.adaptive:
            optimum = alternate(self.target, self.space.box, start, run)
        else:
            optimum = run(Climb(self.target, self.space.box, start, FINE, cutoff))
        return replace(optimum, refined=optimum.ending != "abandoned")

    @lazy
    def _stages(self) -> list[Target]:
        """The target on growing subsamples, and last on all the data."""
        likelihood, x, stages = self.target.likelihood, self.space.survey.x, []
        size = likelihood.cheap_rows
        while 1.5 * size < len(x):
            stages.append(self.target.on(likelihood.subset(subsample(x, size, self.rng))))
            size *= _GROWTH
        return [*stages, self.target]

    def _explore(self, target: Target, own: Array, others: list[Array]) -> list[Optimum]:
        """Climb until the maxima found suggest that no better one is left."""
        waiting = self._screened(target, self.starts.initial())
        if self.starts.periods:
            starts = self._best_of_each(target, self.starts.patterned())
        else:
            # In many columns even neighbours are far apart, so screening has seen the short scales.
            starts = self.starts.detailed() if len(self.space.columns) <= _FEW_COLUMNS else []
        count = 1 if starts else 2
        starts, waiting = waiting[:count] + starts, waiting[count:]
        optima = [self._from_own(target, own), *self._climb(target, starts)]
        others = others + self.starts.unclipped()
        optima += self._climb(target, others, min(map(_value, optima)) + PLAUSIBLE)
        # The fewer the data, the more maxima there are, and the less each climb costs.
        patience = 6 if target.likelihood.n_rows <= _FEW_ROWS else 3
        # Without periods, maxima far below the best as a rule only take the signal for noise.
        reach = math.inf if self.starts.periods else _RIVAL
        fruitless, examined = 0, math.inf
        for _ in range(_MOST_ROUNDS):
            best, starts = self._best(optima), []
            if best.value == math.inf:
                break
            if best.value < examined - _SAME:
                examined = best.value
                starts += self._best_of_each(target, self.starts.retuned(best.u))
                starts += self._screened(target, self.starts.relocated(best.u))[:2]
            rivals = sum(each.value < best.value + reach for each in distinct(optima, _SAME)[1:])
            if fruitless < min(2 * rivals + bool(best.idle.any()), patience):
                starts += self.starts.perturbed(best.u, best.information.diagonal()) + waiting[:1]
                del waiting[:1]
            if not starts:
                break
            optima += self._climb(target, starts, best.value + PLAUSIBLE)
            optima = without_spikes(self.space, optima)
            fruitless = 0 if min(map(_value, optima)) < best.value - _SAME else fruitless + 1
        return optima

    def _best_of_each(self, target: Target, sets: list[list[Array]]) -> list[Array]:
        return [self._screened(target, starts)[0] for starts in sets if starts]

    def _screened(self, target: Target, starts: list[Array]) -> list[Array]:
        """The starts at their best overall scale, the likeliest first."""
        return [each.u for each in sorted(self._screen(target, starts), key=_value)]

    def _screen(self, target: Target, starts: list[Array]) -> list[Optimum]:
        climbs = [Climb(target.adapted(u), self.space.box, u) for u in starts]
        return self._each(Climb.screen, climbs)

    def _promote(self, target: Target, optima: list[Optimum], own: list[Array]) -> list[Optimum]:
        """Carry the best maxima of a subsample over to more data."""
        starts = [optimum.u for optimum in distinct([self._best(optima), *optima], _SAME)[:4]]
        if target is self.target and target.adaptive:
            # These data may be vast, so only the start that does best on them is climbed.
            return self._climb(target, self._screened(target, starts + own)[:1])
        first, *others = self._screened(target, starts) if len(starts) > 1 else starts
        found = self._climb(target, [first])
        found += self._climb(target, others[:1], found[0].value + PLAUSIBLE)
        if target is not self.target:
            return found
        # A subsample can mislead, so the user's start gets its own climb on all the data.
        cutoff = min(map(_value, found)) + PLAUSIBLE
        return [self._from_own(target, start, cutoff) for start in own] + found

    def _best(self, optima: list[Optimum]) -> Optimum:
        """The earliest among equals, so that interchangeable parts keep the user's roles."""
        optima = without_spikes(self.space, optima)
        least = min(map(_value, optima))
        ties = [each for each in optima if each.value <= least + (_TIE if each.refined else COARSE)]
        return min(ties, key=self._is_outside)

    def _is_outside(self, optimum: Optimum) -> bool:
        return bool(((optimum.u < self.space.box.low) | (optimum.u > self.space.box.high)).any())

    def _climb(
        self, target: Target, starts: list[Array], cutoff: float = math.inf
    ) -> list[Optimum]:
        """Coarse climbs, which give up once the cutoff is out of their reach."""
        climbs = [Climb(target.adapted(u), self.space.box, u, COARSE, cutoff) for u in starts]
        return self._each(Climb.run, climbs)

    def _each(self, job: Callable[[Climb], Optimum], climbs: list[Climb]) -> list[Optimum]:
        results: Iterable[Optimum]
        if self.executor is None or len(climbs) == 1:
            results = (job(replace(climb, observe=self.observe)) for climb in climbs)
        else:
            results = self.executor.map(job, climbs)
        optima = []
        for climb, optimum in zip(climbs, results, strict=True):
            self.observe(climb.target, optimum.u, optimum.value)
            self.n_evaluations += optimum.n_evaluations
            optima.append(optimum)
        return optima


def _value(optimum: Optimum) -> float:
    return optimum.value


def _is_new(optimum: Optimum, known: list[Optimum]) -> bool:
    """Whether a climb reached a maximum, and none of those that are known."""

    def differs(other: Optimum) -> bool:
        gap = abs(optimum.value - other.value)
        information = np.minimum(optimum.information.diagonal(), other.information.diagonal())
        apart = information @ (optimum.u - other.u) ** 2 > 3**2
        # Maxima that are exactly as high have only exchanged like parts.
        return bool(gap > _SAME or (apart and gap > _TIE))

    return optimum.ending == "converged" and all(map(differs, known))
