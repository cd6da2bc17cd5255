"""Points to climb from."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import numpy.typing as npt

from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.scales import LOCATION_STEPS
from gp.fitting.search.periodogram import candidate_periods, likeliest_pairs, unresolved_periods
from gp.fitting.search.space import Space

_CLUSTERS = 6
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
        located = np.array([role.kind == "location" for role in space.roles], bool)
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

    def candidates(self, k: int, y: Array, known: Sequence[float] = ()) -> list[Array]:
        space, survey = self.space, self.space.survey
        logs = [
            space.log_value(k, period)
            for j in survey.columns[space.constraints.free[k]]
            if space.columns[j].span
            for period in candidate_periods(survey.x[:, j], y, *space.period_limits(k), known)
        ]
        return [u for u in logs if space.box.low[k] <= u <= space.box.high[k]]

    @lazy
    def _unresolved(self) -> dict[tuple[int, int], Array]:
        """By parameter and column, the periods that clustered data hide from the periodogram."""
        space, grids = self.space, {}
        for k in self.periods:
            shortest, longest = space.period_limits(k)
            for j in space.survey.columns[space.constraints.free[k]]:
                if space.columns[j].span:
                    grid = unresolved_periods(space.survey.x[:, j])
                    grids[k, int(j)] = grid[(shortest < grid) & (grid < longest)]
        return {key: grid for key, grid in grids.items() if len(grid) > 1}

    def paired(self, count: int) -> list[Array]:
        """Typical starts with two unresolved periods chosen together."""
        space, survey, starts = self.space, self.space.survey, []
        for (k, j), (other, column) in combinations(self._unresolved, 2):
            grid = np.intersect1d(self._unresolved[k, j], self._unresolved[other, column])
            if j != column or len(grid) < 2:
                continue
            for shorter, longer in likeliest_pairs(survey.x[:, j], survey.residual, grid, count):
                u = space.typical.copy()
                u[k], u[other] = space.log_value(k, longer), space.log_value(other, shorter)
                starts.append(u)
        return starts

    def sweeps(self, u: Array) -> list[list[Array]]:
        """For each period, a row of starts near u that runs through its unresolved values."""
        if not self._unresolved:
            return []
        space, kinds, powers = self.space, self.space.kinds, self.space.powers
        # A wrong period survives by fading, or by forgetting its phase between clusters. The right
        # one stands out only with that undone, and with some slack for the grid's coarseness.
        long = np.maximum(u * powers, space.typical * powers + 1) / powers
        noise = sum(space.quantity(k, u[k]) for k in np.flatnonzero(kinds == "noise").tolist())
        shares = np.maximum(space.shares(u), noise / space.power or 0.01)
        u = np.select(
            [kinds == "length", kinds == "shape", kinds == "noise"],
            [long, space.typical + np.log(0.7) / powers, u + 1 / powers],
            u,
        )
        u = space.balanced(np.clip(u, space.box.low, space.box.high), shares)
        return [
            [moved(u, k, value) for value in space.log_value(k, grid)]
            for (k, _), grid in self._unresolved.items()
        ]

    def detailed(self) -> list[Array]:
        """A start with the shortest plausible scales and little noise, if there are scales.

        Screening overlooks it: at a rough guess of the noise, fine structure passes for noise.
        """
        space = self.space
        lengths = space.kinds == "length"
        short = np.where(space.powers > 0, space.low, space.high)
        quiet = np.where(space.kinds == "noise", short, space.typical)
        return [space.balanced(np.where(lengths, short, quiet))] if lengths.any() else []

    def unclipped(self) -> list[Array]:
        """A start at which the extremes of y are signal, if the survey took them for outliers."""
        share = self.space.survey.unclipped
        return [self.space.balanced(u, share) for u in self.detailed() if share > 2]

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

    def retuned(self, u: Array) -> list[Array]:
        """u with each period in turn moved to each of its candidates."""
        space = self.space
        # A pattern that has flattened into a sinusoid needs its harmonics back to try a multiple.
        flattened = (space.kinds == "shape") & (u > space.high + 1)
        if self.periods and flattened.any():
            shares = np.minimum(space.shares(u), 1)
            u = space.balanced(np.where(flattened, space.typical, u), shares)
        return [
            moved(u, k, value)
            for k, logs in self.periods.items()
            for value in logs
            if abs(space.cycles(k, value) - space.cycles(k, u[k])) > _SAME_PEAK
        ]

    def relocated(self, u: Array, which: Sequence[int] | None = None) -> list[Array]:
        """u with each location in turn moved between rows: all over the data, and nearby."""
        space, starts = self.space, []
        for k in np.flatnonzero(space.kinds == "location").tolist() if which is None else which:
            values = np.unique(
                space.survey.x[:, space.survey.columns[space.constraints.free[k]][:1]]
            )
            between = space.constraints.transform.take(k).unbounded((values[1:] + values[:-1]) / 2)
            n, steps = len(between), 2 ** np.arange((len(between) // _LOCATIONS).bit_length())
            near = np.searchsorted(between, u[k]) + np.append(steps - 1, -steps)
            ranks = np.union1d(near, ((np.arange(_LOCATIONS) + 0.5) * n / _LOCATIONS).astype(int))
            grid = between[ranks[(ranks >= 0) & (ranks < n)]]
            starts += [
                moved(u, k, at) for at in grid if space.box.low[k] <= at <= space.box.high[k]
            ]
        return starts

    def complemented(self, u: Array) -> list[Array]:
        """u with each of several periods moved to what the others leave unexplained."""
        space, starts = self.space, []
        if len(self.periods) > 1:
            # The part whose period was wrong has probably faded, so it gets some variance back.
            u = space.balanced(u, np.clip(space.shares(u), 0.1, 1))
            for k in self.periods:
                known = [space.quantity(j, u[j]) for j in self.periods if j != k]
                logs = self.candidates(k, space.survey.residual, known)
                starts += [moved(u, k, value) for value in logs]
        return starts

    def overtones(self, u: Array) -> list[Array]:
        """u with each period in turn divided, as a multiple of a period is a period too."""
        space = self.space
        divided = [
            u - np.eye(len(u))[k] * np.log(divisor) / space.powers[k]
            for k in self.periods
            for divisor in (2, 3)
        ]
        return [
            each for each in divided if ((space.box.low <= each) & (each <= space.box.high)).all()
        ]

    def doubled(self, u: Array) -> list[Array]:
        """u with each period in turn doubled, and its pattern sharper so as to hold two cycles."""
        space = self.space
        halved = u - (space.kinds == "shape") * np.log(2) / space.powers
        starts = [moved(halved, k, u[k] + np.log(2) / space.powers[k]) for k in self.periods]
        return [np.clip(each, space.box.low, space.box.high) for each in starts]

    def coherent(self, u: Array) -> list[Array]:
        """u with each length in turn far beyond the data, so that a cycle keeps its phase."""
        space = self.space
        far = np.where(space.powers > 0, space.high, space.low) + 3 / space.powers
        shorter = [k for k in space.of_kind("length") if (far[k] - u[k]) * space.powers[k] > 2]
        return [
            np.clip(moved(u, k, far[k]), space.box.low, space.box.high)
            for k in shorter
            if self.periods
        ]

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


def moved(u: Array, k: int, value: Array) -> Array:
    return np.where(np.arange(len(u)) == k, value, u)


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
