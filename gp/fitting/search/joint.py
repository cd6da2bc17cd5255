"""The search for a model with fitted means, where either they or the kernel can take a signal."""

import math
from itertools import combinations, product

import numpy as np

from gp._util.arrays import Array
from gp.fitting.local.climb import COARSE, PLAUSIBLE, Optimum, distinct
from gp.fitting.protocol import LeastSquares
from gp.fitting.search.means import MOST_ROWS, MeanSearch, about
from gp.fitting.search.space import Space
from gp.fitting.search.strategy import Search
from gp.fitting.target import Point

_MOVED = 0.5  # a change in the residual, over its size, that calls for other starts of the kernel


class JointSearch(Search):
    """Alternates between the means under a fitted covariance, and the covariance about a mean."""

    def _own_starts(self) -> list[Array]:
        """The better of the user's values and the same after least squares; then other seeds."""
        own, (_, *others, improved) = self.starts.given(self.space.params), self.space.survey.seeds
        both = [own, self.starts.seeded(own, improved)]
        first, second = (each.value for each in self._screen(self.target, both))
        return (both if first <= second else both[::-1]) + [
            self.starts.seeded(self.space.typical, seed) for seed in others
        ]

    def _wide(self, own: Array, others: list[Array]) -> list[Optimum]:
        optima = super()._wide(own, others)
        if self._best(optima).value == math.inf:
            return optima
        if len(self.space.survey.x) <= MOST_ROWS:
            optima += self._under_covariances(optima)
        params = self.target.params(self._best(optima).u)
        before, after = (self._problem.residual(at) for at in (self.space.survey.seeds[0], params))
        moved = np.linalg.norm(after - before) > _MOVED * np.linalg.norm(before)
        for seed in [params] * bool(moved) + self._exchanged(params):
            optima += self._about(seed)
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

    def _under_covariances(self, optima: list[Optimum]) -> list[Optimum]:
        """Search the means again, as correlated noise can hide a weak signal from least squares."""
        space, found = self.space, list[Optimum]()
        best, *rest = (each for each in distinct(optima) if each.value < math.inf)
        for optimum in [best, *rest[:1]]:
            params = self.target.params(optimum.u)
            problem = self._problem.under(params)
            search = MeanSearch(problem, space.survey, params, space.constraints)
            maxima = search.explore(search.space.unbounded(params), problem, self.rng)[:2]
            starts = [self.starts.seeded(optimum.u, search.space.plain(m.u)) for m in maxima]
            found += self._climb(self.target, starts, COARSE, best.value + PLAUSIBLE)
        return found

    def _exchanged(self, params: Array) -> list[Array]:
        """Seeds in which a mean takes over one of the kernel's periods."""
        space = self.space
        search = MeanSearch(self._problem, space.survey, params, space.constraints)
        u, held = search.space.unbounded(params), space.unbounded(params)
        return [
            search.space.plain(search.climb(start).u)
            for k, j in product(self.starts.periods, search.space.of_kind("period"))
            for start in search.at_periods(
                u, j, [search.space.log_value(j, space.quantity(k, held[k]))]
            )
        ]

    def _about(self, seed: Array) -> list[Optimum]:
        """A search from the scales and periods of what this seed's means leave of y."""
        space = Space(about(self.space.survey, [seed]), self.space.params, self.space.constraints)
        search = Search(self.target, space, self.rng, self.executor, self.observe)
        optima = search._wide(search.starts.seeded(search.starts.given(space.params), seed), [])
        self.n_evaluations += search.n_evaluations
        return optima
