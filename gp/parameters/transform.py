"""Between plain parameters θ and the unbounded u, without units, in which they are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.parameters.roles import Role


@dataclass(frozen=True)
class Transform:
    """For each parameter, by the ends of its domain:

    ==================  ==============================
    (low, ∞)            θ = low + exp(u)
    (−∞, high)          θ = high − exp(−u)
    (low, high)         θ = low + (high − low) expit(u)
    (−∞, ∞)             θ = origin + scale · u
    ==================  ==============================
    """

    low: Array
    high: Array
    origin: Array
    scale: Array

    @staticmethod
    def of(roles: Sequence[Role]) -> "Transform":
        low, high = np.array([(role.low, role.high) for role in roles]).reshape(-1, 2).T
        return Transform(low, high, np.zeros(len(low)), np.ones(len(low)))

    def take(self, which: Any) -> "Transform":
        return Transform(self.low[which], self.high[which], self.origin[which], self.scale[which])

    @lazy
    def is_log(self) -> Any:
        return (self.low == 0) & (self.high == np.inf)

    @lazy
    def is_linear(self) -> Any:
        return (self.low == -np.inf) & (self.high == np.inf)

    @lazy
    def _all_logs(self) -> bool:
        return bool(self.is_log.all())

    def plain(self, u: Any) -> Array:
        """θ."""
        if self._all_logs:
            return np.asarray(np.exp(u))
        with np.errstate(all="ignore"):
            between = self.low + (self.high - self.low) / (1 + np.exp(-u))
            linear = self.origin + self.scale * u
            return self._chosen(linear, self.low + np.exp(u), self.high - np.exp(-u), between)

    def unbounded(self, theta: Any) -> Array:
        """u, which is infinite at the ends of a domain and beyond them."""
        with np.errstate(all="ignore"):
            above = np.log(np.maximum(theta - self.low, 0))
            below = np.log(np.maximum(self.high - theta, 0))
            return self._chosen((theta - self.origin) / self.scale, above, -below, above - below)

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        """θ′ = dθ/du, and θ″/θ′."""
        if self._all_logs:
            return np.exp(u), np.ones_like(u)
        with np.errstate(all="ignore"):
            up = np.exp(u)
            logistic = (self.high - self.low) / (2 + up + 1 / up)
            first = self._chosen(self.scale, up, 1 / up, logistic)
        return first, self._chosen(0.0, 1.0, -1.0, -np.tanh(u / 2))

    def log_jacobian(self, u: Array) -> Array:
        """log θ′."""
        return u if self._all_logs else np.asarray(np.log(self.derivatives(u)[0]))

    def _chosen(self, linear: Any, above: Any, below: Any, between: Any) -> Array:
        open_above = np.where(self.low == -np.inf, linear, above)
        closed_above = np.where(self.low == -np.inf, below, between)
        return np.asarray(np.where(self.high == np.inf, open_above, closed_above))
