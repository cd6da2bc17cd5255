"""What a user says about the parameters: which are fixed, their bounds and their priors."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gp._util.arrays import Array
from gp.fitting.priors import Prior
from gp.parameters.names import Slot, covered
from gp.parameters.roles import Role
from gp.parameters.transform import Transform


class Constraints:
    """``fixed``, ``bounds`` and ``priors``, checked and laid out over the free parameters.

    Those are fitted as the unbounded u of ``transform``.
    """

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
        self.transform = Transform.of([slot.role for slot in self.slots])
        limits = _by_position(slots, bounds, "bounds", _read_bounds)
        beliefs = _by_position(slots, None if self.automatic else priors, "priors", Prior)
        self.priors: dict[int, Prior] = {
            k: beliefs[i] for k, i in enumerate(self.free) if i in beliefs
        }
        # In plain values, and within each domain and each prior's support.
        self.low, self.high = self.transform.low.copy(), self.transform.high.copy()
        for k, i in enumerate(self.free):
            self.low[k], self.high[k] = limits.get(i, (self.low[k], self.high[k]))
        for k, prior in self.priors.items():
            self.low[k], self.high[k] = max(self.low[k], prior.low), min(self.high[k], prior.high)
            if not self.low[k] < self.high[k]:
                kind = "positive" if self.slots[k].role.positive else "allowed"
                raise ValueError(
                    f"the prior of {self.slots[k].name} excludes every {kind} value within "
                    "its bounds"
                )

    @property
    def limits(self) -> tuple[Array, Array]:
        """The bounds on u."""
        return self.transform.unbounded(self.low), self.transform.unbounded(self.high)

    @property
    def of_means(self) -> Any:
        return np.array([slot.role.owner == "mean" for slot in self.slots], bool)

    def admitted(self, u: Array) -> Array:
        """u moved within the bounds, and off the ends of a prior, where it may vanish."""
        inside = np.clip(u, *self.limits)
        values = np.clip(self.transform.plain(u), self.low, self.high)
        for k, prior in self.priors.items():
            if not math.isfinite(prior.log_density(values[k])):
                middle = prior.distribution.cdf(np.array([self.low[k], self.high[k]])).mean()
                inside[k] = self.transform.take(k).unbounded(prior.quantiles(middle))
        return np.clip(inside, *self.limits)

    def scaled(self, origin: Array, scale: Array) -> "Constraints":
        """The same, with real parameters measured from these origins in these units."""
        twin = copy.copy(self)
        twin.transform = replace(self.transform, origin=origin, scale=scale)
        return twin

    def holding(self, positions: Sequence[int]) -> "Constraints":
        """The same, with more parameters fixed."""
        kept = np.flatnonzero(~np.isin(self.free, positions))
        fewer = copy.copy(self)
        fewer.free, fewer.low, fewer.high = self.free[kept], self.low[kept], self.high[kept]
        fewer.slots, fewer.transform = [self.slots[k] for k in kept], self.transform.take(kept)
        fewer.priors = {
            new: self.priors[k] for new, k in enumerate(kept.tolist()) if k in self.priors
        }
        return fewer


def _by_position(slots: Sequence[Slot], given: Any, what: str, read: Any) -> dict[int, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"{what} must be a dict from parameter names, not {given!r}")
    matches = [(covered(slots, name), name, item) for name, item in (given or {}).items()]
    # Where names overlap, the narrower one wins: {"w": ..., "w[0]": ...}.
    matches.sort(key=lambda match: -len(match[0]))
    return {i: read(item, name, slots[i].role) for found, name, item in matches for i in found}


def _read_bounds(pair: Any, name: str, role: Role) -> tuple[float, float]:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError(f"the bounds of {name} must be a pair (low, high), not {pair!r}")
    low, high = pair
    open_below, open_above = low is None or low == -math.inf, high is None or high == math.inf
    low = role.low if open_below else role.read(low, f"the lower bound of {name}", zero_ok=True)
    high = role.high if open_above else role.read(high, f"the upper bound of {name}")
    if not low < high:
        raise ValueError(f"the bounds of {name} are empty: {pair!r}. To hold it, name it in fixed")
    return low, high
