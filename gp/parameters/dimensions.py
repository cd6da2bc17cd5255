"""The units of a user's parameters, by dimensional analysis on a few points.

Stretching x by c is undone by multiplying each θᵢ by c to the power of its dimension.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gp._util.arrays import Array
from gp.parameters.roles import Dimension, Role
from gp.parameters.transform import Transform

_STRETCH = 1e-5


class Powers(NamedTuple):
    """Of the unit of x, in one parameter."""

    total: float = 0.0
    by_column: tuple[tuple[int, float], ...] = ()  # if the columns can be stretched one by one

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(j for j, _ in self.by_column)

    def dimension(self, seen: tuple[int, ...], of_y: float) -> Dimension:
        return Dimension(tuple(((j,), k) for j, k in self.by_column) or ((seen, self.total),), of_y)


def trial_values(roles: Sequence[Role], rng: np.random.Generator) -> Array:
    """Values of about 1, within their domains."""
    transform, values = Transform.of(roles), rng.uniform(0.6, 0.9, len(roles))
    return np.where(transform.is_log | transform.is_linear, values, transform.plain(np.log(values)))


def in_x(
    stretched: Callable[[Array], Array], log_slopes: Array, numeric: Any, positions: Sequence[int]
) -> list[Powers] | None:
    """None if the formula has a length of its own.

    ``stretched`` gives N values with each column multiplied by a factor, and ``log_slopes`` is
    θ ∂values/∂θ, (p, N). ``numeric`` marks the columns with units; ``positions`` are theirs in x.
    """

    def powers(columns: Any) -> Array | None:
        change = stretched(1 - _STRETCH * columns) - stretched(1 + _STRETCH * columns)
        return exponents(log_slopes, change / (2 * _STRETCH))

    if (totals := powers(numeric)) is None:
        return None
    apart = np.diag(numeric)[numeric] if numeric.sum() > 1 else []
    each = [(positions[row.argmax()], powers(row)) for row in apart]
    return [
        Powers(total, tuple((j, found[i]) for j, found in each if found is not None and found[i]))
        for i, total in enumerate(totals.tolist())
    ]


def exponents(log_slopes: Array, change: Array) -> Array | None:
    """The halves e for which eᵀ ``log_slopes`` is ``change``, if there are any."""
    if not (np.isfinite(log_slopes).all() and np.isfinite(change).all()):
        return None
    found = np.round(2 * np.linalg.lstsq(log_slopes.T, change)[0]) / 2
    return found if same(found @ log_slopes, change) else None


def same(a: Array | float, b: Array, tolerance: float = 1e-6) -> bool:
    return bool(abs(a - b).max() <= tolerance * abs(b).max())
