"""The search for a model with fitted means, where either they or the kernel can take a signal."""

import math
from itertools import combinations, product

import numpy as np

from gp._util.arrays import Array
from gp.fitting.local.climb import COARSE, PLAUSIBLE, Optimum, distinct
from gp.fitting.protocol import LeastSquares
from gp.fitting.search.means import MOST_ROWS, MeanSearch, about, some_rows
from gp.fitting.search.space import Space
from gp.fitting.search.starts import moved
from gp.fitting.search.strategy import Search
from gp.fitting.target import Point

_MOVED = 0.5  # a change in the residual, over its size, that calls for other starts of the kernel


class JointSearch(Search):
    """Alternates between the means under a fitted covariance, and the covariance about a mean."""

    def _own_starts(self) -> list[Array]:
        """The better of the user's values and the same after least squares; then other seeds."""
        _, *rivals, improved = self.space.survey.seeds
        own = self.starts.given(self.space.params)
        both = [own, self.starts.seeded(own, improved)]
        first, second = (each.value for each in self._screen(self.target, both))
        others = [self.starts.seeded(self.space.typical, seed) for seed in rivals]
        return (both if first <= second else both[::-1]) + others

    def _global(self, own: Array, others: list[Array]) -> list[Optimum]:
        optima = super()._global(own, others)
        if (first := self._best(optima)).value == math.inf:
            return optima
        if len(self.space.survey.x) <= MOST_ROWS:
            for each in distinct(optima)[:2]:
                optima += self._with_new_means(each.u, self._best(optima))
        for each in distinct([first, self._best(optima)]):
            for u in self._exchanged(each.u):
                optima += self._with_new_means(u, self._best(optima))
        params = self.target.params(self._best(optima).u)
        before, after = (self._problem.residual(at) for at in (self.space.survey.seeds[0], params))
        if np.linalg.norm(after - before) > _MOVED * np.linalg.norm(before):
            optima += self._about(params)
        return optima

    def _maxima(self, optima: list[Optimum], incumbent: Optimum | None = None) -> list[Optimum]:
        """Like means, such as two orbits, keep the periods that they were started on."""
        best, *others = super()._maxima(optima, incumbent)
        space, names = self.space, [slot.paths[0] for slot in self.space.constraints.slots]
        parts: dict[str, list[int]] = {}
        for k in np.flatnonzero(space.kinds == "mean").tolist():
            parts.setdefault(names[k][0], []).append(k)
        for a, b in combinations(parts.values(), 2):
            if [names[k][1] for k in a] == [names[k][1] for k in b]:
                params, free = self.target.params(best.u), space.constraints.free
                params[free[a + b]] = params[free[b + a]]
                u = space.unbounded(params)
                nearer = self._from_guesses(u) < self._from_guesses(best.u)
                if nearer and Point(self.target, u).value < best.value + COARSE:
                    best = self._refine(u)
        return [best, *others]

    def _from_guesses(self, u: Array) -> float:
        """How far the periods are from those that the user gave."""
        own = self.space.unbounded(self.space.params)
        return float(sum((u[k] - own[k]) ** 2 for k in self.space.of_kind("period") if own[k]))

    @property
    def _problem(self) -> LeastSquares:
        assert self.space.survey.means is not None
        return self.space.survey.means

    def _with_new_means(self, u: Array, best: Optimum) -> list[Optimum]:
        """Search the means under u's covariance, as it can hide a signal from least squares."""
        space, params = self.space, self.target.params(u)
        if Point(self.target, u).value == math.inf:
            return []
        if (n := len(space.survey.x)) <= MOST_ROWS:
            problem = whole = self._problem.under(params)
        else:
            problem, whole = (
                self._problem.subset(some_rows(n, self.rng)).under(params),
                self._problem,
            )
        search = MeanSearch(problem, space.survey, params, space.constraints)
        maxima = search.explore(search.space.unbounded(params), whole, self.rng)[:2]
        starts = [self.starts.seeded(u, search.space.plain(each.u)) for each in maxima]
        return self._climb(self.target, starts, best.value + PLAUSIBLE)

    def _exchanged(self, u: Array) -> list[Array]:
        """Covariances that take over one of the means' periods, which may be the kernel's own."""
        space = self.space
        fresh = np.where(np.isin(space.kinds, ("length", "shape")), space.typical, u)
        of_means = [j for j in space.of_kind("period") if space.kinds[j] == "mean"]
        starts = [
            moved(fresh, k, space.log_value(k, space.quantity(j, u[j])))
            for k, j in product(self.starts.periods, of_means)
        ]
        return [np.clip(each, space.box.low, space.box.high) for each in starts]

    def _about(self, seed: Array) -> list[Optimum]:
        """A search from the scales and periods of what this seed's means leave of y."""
        space = Space(about(self.space.survey, [seed]), self.space.params, self.space.constraints)
        search = Search(self.target, space, self.rng, self.executor, self.observe)
        optima = search._global(search.starts.seeded(search.starts.given(space.params), seed), [])
        self.n_evaluations += search.n_evaluations
        return optima
