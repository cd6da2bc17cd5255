"""What a user says about the parameters: which are fixed, their bounds and their priors."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from gp._inputs import read_scalar
from gp._util.arrays import Array
from gp.parameters.names import Slot, covered

_STENCIL = np.arange(-3.0, 4.0)


class Constraints:
    """``fixed``, ``bounds`` and ``priors``, checked and laid out over the free parameters."""

    def __init__(
        self,
        slots: Sequence[Slot],
        fixed: str | Iterable[str] | None,
        bounds: Mapping[str, tuple[Any, Any]] | None,
        priors: Mapping[str, Any] | str | None,
    ) -> None:
        self.automatic, self.plain = isinstance(priors, str), priors is None
        if self.automatic and priors != "auto":
            raise ValueError(f'priors must be "auto", None or a dict, not {priors!r}')
        names = [fixed] if isinstance(fixed, str) else [] if fixed is None else fixed
        held = {i for name in names for i in covered(slots, name)}
        self.free = np.array([i for i in range(len(slots)) if i not in held], dtype=int)
        self.slots = [slots[i] for i in self.free]
        limits = _by_position(slots, bounds, "bounds", _read_bounds)
        beliefs = _by_position(slots, None if self.automatic else priors, "priors", Prior)
        self.priors: dict[int, Prior] = {
            k: beliefs[i] for k, i in enumerate(self.free) if i in beliefs
        }
        # In plain values, and within each prior's support.
        self.low, self.high = (
            np.array([limits.get(i, (0, math.inf)) for i in self.free], dtype=float)
            .reshape(-1, 2)
            .T
        )
        for k, prior in self.priors.items():
            self.low[k], self.high[k] = max(self.low[k], prior.low), min(self.high[k], prior.high)
            if not self.low[k] < self.high[k]:
                raise ValueError(
                    f"the prior of {self.slots[k].name} excludes every positive value within "
                    "its bounds"
                )

    @property
    def log_bounds(self) -> tuple[Array, Array]:
        with np.errstate(divide="ignore"):
            return np.log(self.low), np.log(self.high)

    def admitted(self, u: Array) -> Array:
        """Log values moved within the bounds, and off the ends of a prior, where it may vanish."""
        inside = np.clip(u, *self.log_bounds)
        for k, prior in self.priors.items():
            value = np.clip(np.exp(u[k]), self.low[k], self.high[k])
            if not math.isfinite(prior.log_density(value)):
                middle = prior.distribution.cdf(np.array([self.low[k], self.high[k]])).mean()
                inside[k] = np.log(prior.quantiles(middle))
        return np.clip(inside, *self.log_bounds)

    def holding(self, positions: Sequence[int]) -> "Constraints":
        """The same, with more parameters fixed."""
        kept = np.flatnonzero(~np.isin(self.free, positions))
        fewer = copy.copy(self)
        fewer.free, fewer.low, fewer.high = self.free[kept], self.low[kept], self.high[kept]
        fewer.slots = [self.slots[k] for k in kept]
        fewer.priors = {
            new: self.priors[k] for new, k in enumerate(kept.tolist()) if k in self.priors
        }
        return fewer


class Prior:
    """A `scipy.stats` distribution over θ, as a log density that varies with log θ."""

    def __init__(self, distribution: Any, name: str) -> None:
        try:
            self.low, self.high = map(float, distribution.support())
            # SciPy's newer distributions have another name for the same function.
            self.quantiles = getattr(distribution, "icdf", None) or distribution.ppf
            quartiles = self.quantiles(np.array([0.25, 0.75]))
            if not (self.low < self.high and (distribution.logpdf(quartiles) < np.inf).all()):
                raise TypeError
        except (AttributeError, TypeError) as error:
            raise ValueError(
                f"the prior of {name} must be a frozen continuous scipy.stats distribution, such "
                f"as stats.lognorm(1) or stats.Normal(mu=3, sigma=1), with valid arguments; it "
                f"is {distribution!r}"
            ) from error
        self.distribution = distribution
        self._width = float(min(1, np.ptp(quartiles) / abs(quartiles).max()))

    def log_density(self, value: float) -> float:
        return float(self.distribution.logpdf(value))

    def tempered(self, logs: Array) -> Array:
        """A range in log θ, with its starts drawn into the prior's bulk and its limits outside."""
        bulk = self.quantiles(np.array([0.02, 0.98]))
        if not bulk[1] > 0:
            return logs
        low, high = np.log([max(bulk[0], bulk[1] * 1e-9), bulk[1]])
        return np.array(
            [min(logs[0], low - 5), *np.clip(logs[1:-1], low, high), max(logs[-1], high + 5)]
        )

    def derivatives(self, value: float) -> Array:
        """The first two derivatives in log θ.

        SciPy's distributions give none, so they come from a polynomial through seven points.
        """
        with np.errstate(divide="ignore"):
            below, above = np.log([np.divide(value, max(self.low, 0.0)), self.high / value])
        # Short steps near an end of the support, where a density may plunge; one-sided at it.
        step = 0.01 * min(self._width, max(min(below, above), 1e-3 * self._width))
        nodes = _STENCIL + (4 if below < 4 * step else -4 if above < 4 * step else 0)
        values = self.distribution.logpdf(value * np.exp(step * nodes))
        coefficients = np.linalg.solve(polynomial.polyvander(nodes, 6), values - values[3])
        return np.array([coefficients[1] / step, 2 * coefficients[2] / step**2])


def _by_position(slots: Sequence[Slot], given: Any, what: str, read: Any) -> dict[int, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"{what} must be a dict from parameter names, not {given!r}")
    matches = [(covered(slots, name), read(item, name)) for name, item in (given or {}).items()]
    # Where names overlap, the narrower one wins: {"w": ..., "w[0]": ...}.
    matches.sort(key=lambda match: -len(match[0]))
    return {i: item for positions, item in matches for i in positions}


def _read_bounds(pair: Any, name: str) -> tuple[float, float]:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError(f"the bounds of {name} must be a pair (low, high), not {pair!r}")
    low, high = pair
    low = (
        0.0
        if low is None or low == -math.inf
        else read_scalar(low, f"the lower bound of {name}", zero_ok=True)
    )
    high = (
        math.inf
        if high is None or high == math.inf
        else read_scalar(high, f"the upper bound of {name}")
    )
    if not low < high:
        raise ValueError(f"the bounds of {name} are empty: {pair!r}. To hold it, name it in fixed")
    return low, high
