"""The search for the highest of several maxima."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from gp._arrays import Array
from gp.fitting.alternation import alternate
from gp.fitting.climb import COARSE, FINE, Climb, Summit
from gp.fitting.space import Space
from gp.fitting.starts import Starts, subsample
from gp.fitting.target import Target

_SAME = 0.1  # in log likelihood: coarse climbs that end this close have found one maximum
_MOST_ROUNDS = 12
_FEW_ROWS, _FEW_COLUMNS = 150, 3
_IDLE = 0.01  # information in a log parameter, below which it has dropped out of the model
_PEAKS = 3  # to climb from, among the periods that clustered data leave unresolved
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

    def run(self, restarts: int | None) -> Summit:
        own = self.starts.own()
        if restarts == 0 or not len(own):
            return self._local(own)
        first, *later = self._stages()
        if restarts is None:
            summits = self._sweep(first, self._explore(first, own))
        else:
            others = self._promising(first, restarts)[:restarts]
            summits = [self._from_own(first, own), *self._climb(first, others, COARSE)]
        for stage in later:
            summits = self._promote(stage, summits, own)
        best = self._best(summits)
        if best.value == math.inf or best.refined:
            return best
        final = self._refine(best.u)
        return replace(final, path=best.path[:-1] + final.path)

    def _from_own(self, target: Target, own: Array, rival: float = math.inf) -> Summit:
        """On all the data this is the climb of ``restarts=0``: a search must not fall below it."""
        if target is not self.target or target.adaptive:
            return self._climb(target, [own], COARSE, rival)[0]
        summit = self._local(own, rival)
        return replace(summit, refined=summit.ending != "outrun")

    def _local(self, start: Array, rival: float = math.inf) -> Summit:
        """One climb, which goes on from the data's own scales if it ends on a plateau.

        With scales far too short or long, the kernel is only noise or a constant, and has no slope.
        """
        summit = self._refine(start, rival)
        if summit.value == math.inf:
            return summit
        idle, kinds = summit.information < _IDLE, self.space.kinds
        if "length" not in kinds or not idle[~np.isin(kinds, ("amplitude", "noise"))].all():
            return summit
        onward = np.where(idle, self.space.typical, summit.u)
        second = self._refine(onward, min(summit.value, rival))
        if second.value > summit.value - _SAME:
            return summit
        return replace(second, path=summit.path + second.path)

    def _refine(self, start: Array, rival: float = math.inf) -> Summit:
        """A fine climb on all the data."""
        if self.target.adaptive:
            return alternate(self.target, self.space.box, start, self._run)
        return self._climb(self.target, [start], FINE, rival)[0]

    def _run(self, climb: Climb) -> Summit:
        return self._each(Climb.run, [climb])[0]

    def _stages(self) -> list[Target]:
        """The target on growing subsamples, and last on all the data."""
        likelihood, x, stages = self.target.likelihood, self.space.survey.x, []
        size = likelihood.cheap_rows
        while 1.5 * size < len(x):
            stages.append(self.target.on(likelihood.subset(subsample(x, size, self.rng))))
            size *= _GROWTH
        return [*stages, self.target]

    def _promising(self, target: Target, at_least: int) -> list[Array]:
        """Screened starts, the best first."""
        typical = self.space.typical
        count = max(min(4 * len(typical), 48), 2 * at_least)
        return self._screened(
            target, [typical, *self.starts.retuned(typical), *self.starts.spread(count)]
        )

    def _screened(self, target: Target, starts: list[Array]) -> list[Array]:
        return [each.u for each in sorted(self._screen(target, starts), key=_value)]

    def _screen(self, target: Target, starts: list[Array]) -> list[Summit]:
        climbs = [Climb(target.adapted(u), self.space.box, u) for u in starts]
        return self._each(Climb.screen, climbs)

    def _explore(self, target: Target, own: Array) -> list[Summit]:
        """Climb until the maxima found suggest that no better one is left."""
        waiting = self._promising(target, 0)
        starts = [waiting.pop(0)]
        # In many columns even neighbours are far apart, so screening has seen the short scales.
        fine = len(self.space.columns) <= _FEW_COLUMNS and not self.starts.periods
        starts += (fine and self.starts.detailed()) or [waiting.pop(0)]
        if self.space.box.scaling is None:
            # Where the noise is given, screening favours rough kernels over the right period.
            starts += self.starts.retuned(self.space.typical)[:2]
        starts += self._screened(target, self.starts.paired(_PEAKS))[:_PEAKS]
        summits = [self._from_own(target, own), *self._climb(target, starts, COARSE)]
        # The fewer the data, the more maxima there are, and the less each climb costs.
        longest_wait = 6 if target.likelihood.n_rows <= _FEW_ROWS else 3
        quiet, examined = 0, math.inf
        for _ in range(_MOST_ROUNDS):
            best = self._best(summits)
            if best.value == math.inf:
                break
            starts, idle = [], best.information < _IDLE
            if best.value < examined - _SAME:
                examined = best.value
                others = self.starts.retuned(best.u) + self.starts.overtones(best.u)
                starts += self._screened(target, others)[: len(self.starts.periods)]
                starts += self._screened(target, self.starts.complemented(best.u))[:2]
                starts += [self.starts.revived(best.u, idle)] if idle.any() else []
            doubts = 2 * (len(_distinct(summits)) - 1) + bool(idle.any())
            if quiet < min(doubts, longest_wait):
                starts += [self.starts.shaken(best.u, best.information), *waiting[:1]]
                del waiting[:1]
            if not starts:
                break
            summits += self._climb(target, starts, COARSE, best.value)
            quiet = 0 if min(map(_value, summits)) < best.value - _SAME else quiet + 1
        return summits

    def _sweep(self, target: Target, summits: list[Summit]) -> list[Summit]:
        """On clustered data, climb from the peaks along each period for as long as that gains."""
        for _ in range(_MOST_ROUNDS):
            best = self._best(summits)
            if best.value == math.inf:
                break
            starts = [
                peak.u
                for row in self.starts.sweeps(best.u)
                for peak in _peaks(self._screen(target, row))[:_PEAKS]
            ]
            summits = summits + self._climb(target, starts, COARSE, best.value)
            if min(map(_value, summits)) >= best.value - _SAME:
                break
        return summits

    def _promote(self, target: Target, summits: list[Summit], own: Array) -> list[Summit]:
        """Carry the best maxima of a subsample over to more data."""
        starts = [summit.u for summit in _distinct([self._best(summits), *summits])[:4]]
        if target is self.target and target.adaptive:
            # These data may be vast, so only the start that does best on them is climbed.
            return self._climb(target, self._screened(target, [*starts, own])[:1], COARSE)
        first, *others = self._screened(target, starts) if len(starts) > 1 else starts
        found = self._climb(target, [first], COARSE)
        found += self._climb(target, others[:1], COARSE, found[0].value)
        if target is not self.target:
            return found
        # A subsample can mislead, so the user's start gets its own climb on all the data.
        return [self._from_own(target, own, min(map(_value, found))), *found]

    def _best(self, summits: list[Summit]) -> Summit:
        """The earliest among equals, so that interchangeable parts keep the user's roles."""
        box, least = self.space.box, min(map(_value, summits))
        ties = [
            summit
            for summit in summits
            if summit.value <= least + (1e-3 if summit.refined else COARSE)
        ]
        return min(ties, key=lambda summit: ((summit.u < box.low) | (summit.u > box.high)).any())

    def _climb(
        self, target: Target, starts: list[Array], tolerance: float, rival: float = math.inf
    ) -> list[Summit]:
        return self._each(
            Climb.run,
            [Climb(target.adapted(u), self.space.box, u, tolerance, rival) for u in starts],
        )

    def _each(self, job: Callable[[Climb], Summit], climbs: list[Climb]) -> list[Summit]:
        results: Iterable[Summit]
        if self.executor is None or len(climbs) == 1:
            results = (job(replace(climb, observe=self.observe)) for climb in climbs)
        else:
            results = self.executor.map(job, climbs)
        summits = []
        for climb, summit in zip(climbs, results, strict=True):
            self.observe(climb.target, summit.u, summit.value)
            self.n_evaluations += summit.n_evaluations
            summits.append(summit)
        return summits


def _value(summit: Summit) -> float:
    return summit.value


def _peaks(row: list[Summit]) -> list[Summit]:
    """The points of a row that no neighbour overtops, the best first."""
    values = [math.inf, *map(_value, row), math.inf]
    peaks = [each for i, each in enumerate(row) if each.value <= min(values[i], values[i + 2])]
    return sorted(peaks, key=_value)


def _distinct(summits: list[Summit]) -> list[Summit]:
    """One summit for each maximum, the best first."""
    found: list[Summit] = []
    for summit in summits:
        if all(abs(summit.value - other.value) > _SAME for other in found):
            found.append(summit)
    return sorted(found, key=_value)
