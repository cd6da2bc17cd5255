"""Where parameters plausibly lie, in the data's own units."""

import copy
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Survey
from gp.fitting.scales import LOCATION_STEPS, typical_size, typical_value

_EXTREME = 1e100
_ABOUT = np.array([1e-12, 1 / 30, 1, 30, 1e12])  # a `Range` about a size that is only a guess
_FAR = 1e12  # in u, the limit of a real parameter
_INSIDE, _AT_END = 2.5, 20  # in u: 8% of an interval from its end, and all but on that end


class Range(NamedTuple):
    """The limits of a variance, length, period or shape, and where to start between them."""

    lowest: float
    low: float
    typical: float
    high: float
    highest: float


class Spacing(NamedTuple):
    deviation: float
    span: float
    gap: float  # a smallish distance between neighbouring values
    least_gap: float

    @staticmethod
    def of(values: Array) -> "Spacing":
        gaps = np.diff(np.unique(values))
        if not len(gaps):
            return Spacing(0.0, 0.0, math.inf, math.inf)
        return Spacing(
            float(values.std()), float(gaps.sum()), float(np.quantile(gaps, 0.2)), float(gaps.min())
        )


class Box(NamedTuple):
    """What one climb needs to know of the space, over the free parameters as u."""

    low: Array
    high: Array
    scaling: Array | None  # the direction in which the covariance grows e-fold, if there is one
    loosening: Array  # a direction in which it gets further from singular


class Space:
    """Ranges for the free parameters, as u. That is the logarithm of each positive one.

    Once least squares has seeded the means, their kind is "mean", and starts leave them there.
    """

    def __init__(self, survey: Survey, params: Array, constraints: Constraints) -> None:
        self.survey, self.params, self.constraints = survey, params, constraints
        free = constraints.free
        self.roles = [survey.roles[i] for i in free]
        seeded = [bool(survey.seeds) and role.owner == "mean" for role in self.roles]
        self.kinds = np.where(seeded, "mean", np.array([role.kind for role in self.roles], str))
        self.powers = np.array([role.power for role in self.roles])
        vectors = defaultdict(list)
        for k, slot in enumerate(constraints.slots):
            if self.kinds[k] in ("length", "noise") and slot.name.endswith("]"):
                vectors[slot.name.rpartition("[")[0]].append(k)
        self.groups = [group for group in vectors.values() if len(group) > 1]  # of like values
        _check_units(survey)
        self.columns = [Spacing.of(values) for values in survey.x.T]
        # Data without any spread have no units to follow.
        self.power = float(np.mean(survey.residual**2)) or 1.0
        spread = float(survey.residual.var())
        self.has_spread = spread > 1e-28 * self.power
        self.spread = spread if self.has_spread else self.power

        table = np.sort(np.reshape([self._range_of_u(k) for k in range(len(free))], (-1, 5)))
        for k, prior in constraints.priors.items():
            table[k] = prior.tempered(table[k], constraints.transform.take(k))
        if any(seeded):
            seed = self.unbounded(survey.seeds[0])[seeded, None]
            table[seeded, 1:4] = seed
            table[seeded, :1] = np.minimum(table[seeded, :1], seed - 1)
            table[seeded, 4:] = np.maximum(table[seeded, 4:], seed + 1)
        self._terms = _live_terms(survey.terms, params, free)
        self._amplitudes = np.flatnonzero(self.kinds == "amplitude")
        self._settle(table)

    def _settle(self, table: Array) -> None:
        """Set the box and the starts from a table of each parameter's `Range`, as u."""
        loosening = ((self.kinds == "noise") * 2.0 - (self.kinds == "length")) / self.powers
        is_log = self.constraints.transform.is_log
        loosening -= (np.isin(self.kinds, ("shape", "unknown")) & is_log) / 2
        scaling = np.linalg.lstsq(self._terms * self.powers, np.ones(len(self._terms)))[0]
        scales = self._terms.any() and np.allclose((self._terms * self.powers) @ scaling, 1)
        for _ in range(4):
            lowest, highest = self._limits(table)
            self.box = Box(lowest, highest, scaling.round(12) if scales else None, loosening)
            self.low, typical, self.high = np.clip(table[:, 1:4].T, lowest, highest)
            self.typical = self.balanced(self.balanced(typical))
            # An amplitude whose units hold those of x can be far from y's. Its limits follow.
            shift = self.typical - typical
            if abs(shift).max(initial=0) < 30:
                break
            table += shift[:, None]
        if self.survey.most_variance < math.inf:
            room = max(math.log(self.survey.most_variance / self.power), 1) / self.powers
            ceilings = np.where(
                (self.kinds == "amplitude") & (room > 0), self.typical + room, np.inf
            )
            lowest, highest = self._limits(np.minimum(table, ceilings[:, None]))
            self.box = self.box._replace(low=lowest, high=highest)

    def _limits(self, table: Array) -> tuple[Array, Array]:
        """The user's bounds replace the automatic limits, and push them aside if they must."""
        (low, high), least, most = self.constraints.limits, table[:, 0], table[:, 4]
        # Beyond the limit of a period lie only its aliases.
        room = np.where((self.kinds == "period") & (least < high) & (most > low), 0, 10)
        return (
            np.where(low > -np.inf, low, np.minimum(least, high - room)),
            np.where(high < np.inf, high, np.maximum(most, low + room)),
        )

    def within(self, low: Array, high: Array, params: Array) -> "Space":
        """The same, under other bounds and from other values."""
        constraints = copy.copy(self.constraints)
        constraints.low, constraints.high = low, high
        return Space(self.survey, params, constraints)

    def unbounded(self, params: Array) -> Array:
        """u for a model's ``params``, a little inside any end of a domain that they are on."""
        u = self.constraints.transform.unbounded(params[self.constraints.free])
        return np.nan_to_num(u, posinf=_INSIDE + 1, neginf=-_INSIDE - 1)

    def plain(self, u: Array) -> Array:
        """A model's ``params`` at u."""
        params = self.params.copy()
        params[self.constraints.free] = self.constraints.transform.plain(u)
        return params

    def of_kind(self, kind: str) -> list[int]:
        return [k for k, role in enumerate(self.roles) if role.kind == kind]

    def log_value(self, k: int, quantity: Array | float) -> Array:
        """The logarithm of parameter k at which its variance, length or period is ``quantity``."""
        return np.asarray(np.log(quantity / self.roles[k].unit) / self.roles[k].power)

    def quantity(self, k: int, log_value: Array | float) -> float:
        """The inverse of `log_value`."""
        return self.roles[k].unit * math.exp(log_value * self.roles[k].power)

    def columns_of(self, k: int) -> tuple[int, ...]:
        """The columns of x that a length, period or location belongs to."""
        return self.survey.columns[int(self.constraints.free[k])]

    def period_limits(self, k: int) -> tuple[float, float]:
        """The shortest and longest periods to look for."""
        ends = self.quantity(k, self.box.low[k]), self.quantity(k, self.box.high[k])
        return min(ends), max(ends)

    def shortest_period(self, columns: list[Spacing]) -> float:
        """Twice the spacing: on a grid, any shorter period is an alias of a longer one."""
        gap, span = min(each.gap for each in columns), max(each.span for each in columns)
        return min(max(2 * gap, span / (20 * len(self.survey.x))), span / 2)

    def cycles(self, k: int, log_value: Array | float) -> float:
        """How often a period repeats within the data."""
        return max(column.span for column in self._spacings(k)) / self.quantity(k, log_value)

    def shares(self, u: Array) -> Array:
        """The share of y's variance that each amplitude carries; 0 for other parameters."""
        return np.asarray(self.survey.variances(self.plain(u))[self.constraints.free] / self.power)

    def implausible(self, u: Array) -> npt.NDArray[np.bool_]:
        """Which parameters lie well beyond where any start would put them."""
        beyond = ((u < self.low - 1) | (u > self.high + 1)) & (self.kinds != "mean")
        return np.where(self.kinds == "amplitude", self.shares(u) < 1e-4, beyond)

    def balanced(self, u: Array, shares: Array | float = 1.0) -> Array:
        """u, with amplitudes at which the kernel's terms carry these shares of y's variance."""
        if not len(self._amplitudes):
            return u
        with np.errstate(all="ignore"):
            ratios = (shares / self.shares(u))[self._amplitudes]
            change = np.nan_to_num(np.log(ratios), posinf=0, neginf=0)
        moved = u.copy()
        moved[self._amplitudes] += self._decoupling @ change / self.powers[self._amplitudes]
        return np.clip(moved, self.box.low, self.box.high)

    @lazy
    def _decoupling(self) -> Array:
        """Amplitudes that share a term move each other's variance. This matrix undoes that."""
        terms = self._terms[:, self._amplitudes]
        return np.linalg.pinv(terms.T @ terms / np.maximum(terms.sum(axis=0), 1)[:, None], 1e-10)

    def extent(self, k: int) -> float:
        """The standard deviation of the points that a length scale sees.

        In d columns, distances are √d times as long, so that holds for a scale per column too.
        """
        deviations = (column.deviation for column in self._spacings(k))
        return math.hypot(*deviations) * math.sqrt(self._siblings(k))

    def _siblings(self, k: int) -> int:
        return next((len(group) for group in self.groups if k in group), 1)

    def _spacings(self, k: int) -> list[Spacing]:
        return [self.columns[j] for j in self.columns_of(k) if self.columns[j].span]

    def _range_of_u(self, k: int) -> Array:
        role, transform = self.roles[k], self.constraints.transform.take(k)
        i = self.constraints.free[k]
        if role.positive:
            return self.log_value(k, np.array(self._range(k)))
        if role.kind == "location":
            return np.array([-_FAR, -LOCATION_STEPS / 2, 0, LOCATION_STEPS / 2, _FAR])
        if role.real:
            size = typical_size(self.survey, self.params, i)
            typical = typical_value(self.survey, self.params, i)
            return np.array([-_FAR, *transform.unbounded(np.array([-size, typical, size])), _FAR])
        if math.isfinite(role.high - role.low):
            present = np.clip(self.unbounded(self.params)[k], -_INSIDE, _INSIDE)
            return np.array([-_AT_END, -_INSIDE, present, _INSIDE, _AT_END])
        return np.asarray(self.unbounded(self.params)[k] + np.log(_ABOUT))

    def _range(self, k: int) -> Range:
        role, i = self.roles[k], self.constraints.free[k]
        if role.kind == "amplitude":  # how its value relates to y is for `balanced` to find
            return Range(*(self.power * np.array([1e-60, 1, 1, 1, 1e60])))
        if role.kind == "noise":  # any less is lost to rounding beside the signal
            most = role.most if self.survey.most_variance < math.inf else 1e60 * self.spread
            found = Range(*np.append(self.spread * np.array([1e-12, 1e-3, 0.03, 0.5]), most))
            # The factor in a · exp(b x) can be any number of decades from the noise.
            if any(each.owner == "noise" and each.real for each in self.roles):
                return found._replace(lowest=self.spread / _EXTREME, highest=self.spread * _EXTREME)
            return found
        if role.kind == "shape":
            return Range(1e-4, 0.4, 1, 3, role.most)
        columns = self._spacings(k)
        if role.kind == "unknown" or not columns:
            size = typical_size(self.survey, self.params, i)
            found = Range(*(role.unit * size**role.power * _ABOUT))
            # The factor in a · exp(r x) or a xᵏ can be any number of decades from y.
            if role.owner == "mean" and (role.dimension is None or role.dimension.of_y):
                return found._replace(lowest=size / _EXTREME, highest=size * _EXTREME)
            return found
        span = max(column.span for column in columns)
        if role.kind == "period":
            shortest = self.shortest_period(columns)
            return Range(shortest * 0.999, shortest, max(span / 4, shortest), 2 * span, 1e6 * span)
        # In many columns, neighbours are far less near.
        size, d = self.extent(k), max(self._siblings(k), len(columns))
        near = min(2 * size * len(self.survey.x) ** (-1 / d), size / 3)
        if d == 1:
            near = min(near, 4 * columns[0].gap)
        typical = size / 2 if d == 1 else size
        return Range(min(c.least_gap for c in columns) / 30, near, typical, 4 * size, 1e7 * size)


def _check_units(survey: Survey) -> None:
    sizes = {
        "a column of x spans": np.ptp(survey.x, axis=0),
        "y reaches": [abs(survey.residual).max()],
    }
    for what, values in sizes.items():
        for size in values:
            if survey.has_units and size and not 1 / _EXTREME < size < _EXTREME:
                raise ValueError(
                    f"{what} {size:.1e}, but fit needs sizes between {1 / _EXTREME:.0e} and "
                    f"{_EXTREME:.0e} for its derivatives to stay within float64: use other units"
                )


def redundant_amplitudes(survey: Survey, params: Array, constraints: Constraints) -> list[int]:
    """The amplitudes whose effect others have too, as in a product, by position in ``params``.

    One with a prior or bounds is never among them, since holding it would change the problem.
    """
    terms = _live_terms(survey.terms, params, constraints.free)
    plain = (constraints.low == 0) & (constraints.high == np.inf)
    plain[list(constraints.priors)] = False
    kept: list[int] = []
    held = []
    # A factor that several terms share comes last, so that each term keeps an amplitude of its own.
    candidates: list[int] = np.flatnonzero(plain & terms.any(axis=0)).tolist()
    for k in sorted(candidates, key=lambda k: terms[:, k].sum()):
        if np.linalg.matrix_rank(terms[:, [*kept, k]]) > len(kept):
            kept.append(k)
        else:
            held.append(int(constraints.free[k]))
    return sorted(held)


def _live_terms(terms: Array, params: Array, free: Rows) -> Array:
    """The terms over the free parameters, without those that a parameter fixed at 0 removes."""
    off = params == 0
    off[free] = False
    return terms[~terms[:, off].any(axis=1)][:, free]
