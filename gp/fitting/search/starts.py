"""Points to climb from."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import numpy.typing as npt

from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.scales import LOCATION_STEPS
from gp.fitting.search.periodogram import candidate_periods, pattern_periods
from gp.fitting.search.space import Space

_CLUSTERS = 6
_PATTERNS = 3  # of the likeliest, to climb from
_LOCATIONS = 24  # across the data
_SAME_PEAK = 0.1  # in cycles over the data: a climb covers this much by itself


class Starts:
    """Proposes starts within a space, as u."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng

    def given(self, params: Array) -> Array:
        """The user's values. A zero has no logarithm, so it gets a small or typical value."""
        space = self.space
        values, u = params[space.constraints.free], space.unbounded(params)
        zero = (values == 0) & space.constraints.transform.is_log
        small = space.typical - (space.kinds == "amplitude") * np.log(100) / space.powers
        # A location that was left at its default, outside the data, is no guess.
        located = np.isin(range(len(u)), space.of_kind("location"))
        unset = located & (values == 1) & (abs(u) > LOCATION_STEPS / 2)
        u = np.where(zero | unset, small, u)
        if space.box.scaling is not None:
            # The climb will scale signal and noise together, so only their ratio matters here.
            signal = space.survey.variances(space.plain(u)).sum()
            for k in np.flatnonzero(zero & (space.kinds == "noise") & (signal > 0)):
                u[k] += np.log(signal / space.power) / space.powers[k]
        return space.constraints.admitted(u)

    def seeded(self, u: Array, seed: Array) -> Array:
        """u with the means of some other ``params``."""
        space = self.space
        return space.constraints.admitted(np.where(space.kinds == "mean", space.unbounded(seed), u))

    @lazy
    def periods(self) -> dict[int, list[Array]]:
        """For each free period, the values that the periodogram suggests."""
        periodic = np.flatnonzero(self.space.kinds == "period").tolist()
        return {
            k: logs for k in periodic if (logs := self.candidates(k, self.space.survey.residual))
        }

    def candidates(
        self, k: int, y: Array, known: Sequence[float] = (), find: Any = candidate_periods
    ) -> list[Array]:
        """The values of period k that ``find`` suggests for y, beside some ``known`` periods."""
        space = self.space
        by_column = [
            find(space.survey.x[:, j], y, *space.period_limits(k), known)
            for j in space.columns_of(k)
            if space.columns[j].span
        ]
        logs = [space.log_value(k, p) for rank in zip_longest(*by_column) for p in rank if p]
        return [u for u in logs if space.box.low[k] <= u <= space.box.high[k]]

    def initial(self) -> list[Array]:
        """The typical start, that with each likely period and location, and some from all over."""
        typical = self.space.typical
        tuned = [moved(typical, k, at) for k, values in self.periods.items() for at in values]
        return [typical, *self.relocated(typical), *tuned, *self.spread(min(4 * len(typical), 48))]

    def patterned(self) -> list[list[Array]]:
        """For each of the likeliest choices of all the periods, a set of starts that have it."""
        space, (first, *later), sets = self.space, self.periods, []
        # Screening favours a short length scale, under which a pattern fades before it repeats.
        lengths = space.kinds == "length"
        bases = [
            np.where(lengths & (space.powers * (base - space.typical) < 0), space.typical, base)
            for base in [space.typical, *self.spread(5)]
        ]
        for value in self._patterns(first, [], _PATTERNS * (2 if later else 1)):
            u = moved(space.typical, first, value)
            for k in later:
                known = self._beside(u, k, [j for j in self.periods if j < k])
                u[k] = (*self._patterns(k, known, 1), u[k])[0]
            sets.append([np.where(space.kinds == "period", u, base) for base in bases])
        return sets

    def retuned(self, u: Array) -> list[list[Array]]:
        """Sets of starts, with one of u's periods doubled or moved to what the others leave."""
        if not self.periods:
            return []
        space, y, sets = self.space, self.space.survey.residual, list[list[Array]]()
        # A term whose period is wrong fades, or flattens into a sinusoid, so that is undone.
        flattened = (space.kinds == "shape") & (u > space.high + 1)
        shares = np.clip(space.shares(u), 0.01, 1)
        revived = space.balanced(np.where(flattened, space.typical, u), shares)
        fresh = np.where(space.kinds == "period", u, space.typical)
        sharper = u - (space.kinds == "shape") * np.log(2) / space.powers  # to hold two cycles
        for k, values in self.periods.items():
            if known := self._beside(u, k, self.periods):
                values = self.candidates(k, y, known)
                patterns = self._elsewhere(u, k, self._patterns(k, known, _PATTERNS + 1))
                sets += [[moved(fresh, k, at)] for at in patterns]
            fractions = u[k] - np.log([2, 3]) / space.powers[k]  # a multiple is a period too
            values = self._elsewhere(u, k, [*values, *fractions])
            sets.append([moved(revived, k, at) for at in values])
            doubled = self._elsewhere(u, k, [u[k] + np.log(2) / space.powers[k]])
            sets.append([moved(sharper, k, at) for at in doubled])
        return sets

    def _patterns(self, k: int, known: list[float], count: int) -> list[Array]:
        """The likeliest values of period k. A sharp pattern passes for its half, so some double."""
        space = self.space
        values = self.candidates(k, space.survey.residual, known, pattern_periods)[:count]
        doubled = [at + np.log(2) / space.powers[k] for at in values[:2]]
        return values + [at for at in doubled if space.box.low[k] <= at <= space.box.high[k]]

    def _beside(self, u: Array, k: int, others: Iterable[int]) -> list[float]:
        """The periods at u of those others that run along the same columns as period k."""
        space, columns = self.space, set(self.space.columns_of(k))
        return [
            space.quantity(j, u[j]) for j in others if j != k and columns & {*space.columns_of(j)}
        ]

    def _elsewhere(self, u: Array, k: int, values: list[Array]) -> list[Array]:
        """Those values for period k that are within its limits, and on other peaks than u's."""
        space, cycles = self.space, self.space.cycles(k, u[k])
        inside = [at for at in values if space.box.low[k] <= at <= space.box.high[k]]
        return [at for at in inside if abs(space.cycles(k, at) - cycles) > _SAME_PEAK]

    def detailed(self) -> list[Array]:
        """Starts with the shortest plausible scales and little noise, if there are scales.

        Screening overlooks them: at a rough guess of the noise, fine structure passes for noise.
        """
        space = self.space
        lengths = space.of_kind("length")
        choices = [lengths] if lengths else []
        # Like terms with equal scales climb in step, so also try one short scale for each column.
        if len(last := {space.columns_of(k): k for k in lengths}) < len(lengths):
            choices.append(list(last.values()))
        short = np.where(space.powers > 0, space.low, space.high)
        quiet = np.where(space.kinds == "noise", short, space.typical)
        return [space.balanced(moved(quiet, each, short[each])) for each in choices]

    def unclipped(self) -> list[Array]:
        """A start at which the extremes of y are signal, if the survey took them for outliers.

        At the shortest scales each row of a peak would stand alone, and pass for an outlier still.
        """
        space, share = self.space, self.space.survey.unclipped
        halfway = [(u + space.typical) / 2 for u in self.detailed() if share > 2]
        return [space.balanced(u, share) for u in halfway]

    def spread(self, count: int) -> list[Array]:
        """Starts all over the plausible ranges: a Latin hypercube."""
        space, rng, q = self.space, self.rng, len(self.space.typical)
        strata = rng.permuted(np.tile(np.arange(count), (q, 1)), axis=1).T
        shares = (strata + rng.random((count, q))) / count
        # Scales of one kernel move partly together: all long and all short are both worth a try.
        for group in space.groups:
            shares[:, group] = shares[:, group[:1]] + rng.normal(0, 0.25, (count, len(group)))
        starts = space.low + shares * (space.high - space.low)
        for k, logs in self.periods.items():
            # The periodogram's first choices come up most; a few starts ignore it.
            chosen = np.minimum(len(logs) * rng.random(count) ** 2, len(logs) - 1).astype(int)
            starts[:, k] = np.where(rng.random(count) < 0.85, np.array(logs)[chosen], starts[:, k])
        weights = 10 ** (-3 * rng.random((count, q)) ** 2)
        weights /= weights[:, space.kinds == "amplitude"].max(axis=1, keepdims=True, initial=1e-3)
        inside = np.clip(starts, space.box.low, space.box.high)
        return [space.balanced(u, share) for u, share in zip(inside, weights, strict=True)]

    def relocated(self, u: Array, which: Sequence[int] | None = None) -> list[Array]:
        """u with each location in turn moved between rows: all over the data, and nearby."""
        space, starts = self.space, []
        for k in np.flatnonzero(space.kinds == "location").tolist() if which is None else which:
            values = np.unique(space.survey.x[:, space.columns_of(k)[:1]])
            between = space.constraints.transform.take(k).unbounded((values[1:] + values[:-1]) / 2)
            n, steps = len(between), 2 ** np.arange((len(between) // _LOCATIONS).bit_length())
            near = np.searchsorted(between, u[k]) + np.append(steps - 1, -steps)
            ranks = np.union1d(near, ((np.arange(_LOCATIONS) + 0.5) * n / _LOCATIONS).astype(int))
            grid = between[ranks[(ranks >= 0) & (ranks < n)]]
            starts += [
                moved(u, k, at) for at in grid if space.box.low[k] <= at <= space.box.high[k]
            ]
        return starts

    def revived(self, u: Array, idle: npt.NDArray[np.bool_]) -> list[Array]:
        """u with the parameters that have dropped out of the model brought back, if any have."""
        if not idle.any():
            return []
        space = self.space
        amplitude = space.kinds == "amplitude"
        back = np.where(idle & ~amplitude, space.typical, u)
        return [np.where(idle & amplitude, space.balanced(back, 0.01), back)]

    def perturbed(self, u: Array, information: Array) -> list[Array]:
        """A neighbour of u, moved furthest where the data say least."""
        space, rng = self.space, self.rng
        # Some of the parameters that ran off come back.
        back = ~np.isin(space.kinds, ("amplitude", "mean")) & (rng.random(len(u)) < 0.5)
        near = np.where(back, np.clip(u, space.low - 1, space.high + 1), u)
        # A real parameter's unit says little of how far away the next maximum is.
        least = np.where(space.constraints.transform.is_linear, 0.02, 0.5)
        reach = np.clip(5 / np.sqrt(information + 1e-9), least, 1.5)
        near += reach * ~np.isin(space.kinds, ("period", "mean")) * rng.standard_normal(len(u))
        return [np.clip(near, space.box.low, space.box.high)]


def moved(u: Array, which: int | list[int], value: Array | float) -> Array:
    u = u.copy()
    u[which] = value
    return u


def subsample(x: Array, size: int, rng: np.random.Generator) -> Rows:
    """Rows from all over, for the long scales, and a few dense clusters, for the short ones."""
    chosen = np.zeros(len(x), dtype=bool)
    deviations = x.std(axis=0)
    for centre in rng.choice(len(x), _CLUSTERS):
        distances = (((x - x[centre]) / (deviations + (deviations == 0))) ** 2).sum(axis=1)
        # Rounded, so that ties on a grid break the same way in any units.
        nearest = np.argsort(distances.astype(np.float32), kind="stable")
        chosen[nearest[: size // (2 * _CLUSTERS)]] = True
    chosen[rng.choice(np.flatnonzero(~chosen), size - chosen.sum(), replace=False)] = True
    return np.flatnonzero(chosen)
