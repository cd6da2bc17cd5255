"""The units of a user's parameters, by dimensional analysis on a few points.

Stretching x by c is undone by multiplying each θᵢ by c to the power of its dimension.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gp._util.arrays import Array
from gp.parameters.roles import Role
from gp.parameters.transform import Transform

_STRETCH = 1e-5


class Dimensions(NamedTuple):
    powers: Array  # (p,), of the unit of x
    columns: list[tuple[int, ...]]  # whose unit each has; empty where that is not known


def trial_values(roles: Sequence[Role], rng: np.random.Generator) -> Array:
    """Values of about 1, within their domains."""
    transform, values = Transform.of(roles), rng.uniform(0.6, 0.9, len(roles))
    return np.where(transform.is_log | transform.is_linear, values, transform.plain(np.log(values)))


def in_x(stretched: Callable[[Array], Array], log_slopes: Array, numeric: Any) -> Dimensions | None:
    """None if the formula has a length of its own.

    ``stretched`` gives N values with each column of x multiplied by a factor, ``log_slopes`` is
    θ ∂values/∂θ as (p, N), and ``numeric`` marks the columns that have units.
    """

    def powers(columns: Array) -> Array | None:
        change = stretched(1 - _STRETCH * columns) - stretched(1 + _STRETCH * columns)
        return exponents(log_slopes, change / (2 * _STRETCH))

    if (together := powers(numeric)) is None:
        return None
    found: list[tuple[int, ...]] = [()] * len(together)
    for j in np.flatnonzero(numeric).tolist() if numeric.sum() > 1 else ():
        if (alone := powers(np.arange(len(numeric)) == j)) is not None:
            found = [(*old, j) if power else old for old, power in zip(found, alone, strict=True)]
    return Dimensions(together, found)


def exponents(log_slopes: Array, change: Array) -> Array | None:
    """The halves e for which eᵀ ``log_slopes`` is ``change``, if there are any."""
    if not (np.isfinite(log_slopes).all() and np.isfinite(change).all()):
        return None
    found = np.round(2 * np.linalg.lstsq(log_slopes.T, change)[0]) / 2
    return found if same(found @ log_slopes, change) else None


def same(a: Array | float, b: Array, tolerance: float = 1e-6) -> bool:
    return bool(abs(a - b).max() <= tolerance * abs(b).max())
