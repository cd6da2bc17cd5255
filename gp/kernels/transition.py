"""The state-space form of a kernel on one input column.

Such a kernel is k(τ) = hᵀA(τ)h for τ ≥ 0, where A(τ) carries a state over a lag. The state's
covariance is the identity, so h and A are all that there is to know. Where points fall
into groups, each has an h of its own, and k = h(later)ᵀA(τ)h(earlier).
"""

import math
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from gp._autodiff import chain, term, value_of

# A step of the filter takes the cube of this, and a product multiplies its factors' states.
_MOST_STATES = 2000


class NoStateSpace(ValueError):
    """A kernel has no such form."""


class Transition(NamedTuple):
    """h and A at some lags, as numbers or jets.

    Entries of A repeat, so only the distinct functions are computed and differentiated:
    ``pattern`` is A with ±(i + 1) for ±functions[i], and 0 for 0. ``damped`` is False for the
    states that A only rotates, which no fresh noise ever reaches.
    """

    h: list[Any]
    functions: list[Any]
    pattern: npt.NDArray[np.intp]
    damped: list[bool]

    @staticmethod
    def of(
        h: list[Any], functions: list[Any], pattern: list[list[int]], damped: bool = True
    ) -> "Transition":
        return Transition(h, functions, np.array(pattern, dtype=np.intp), [damped] * len(h))

    def plus(self, other: "Transition") -> "Transition":
        """Independent states side by side."""
        h, first = self.h + other.h, len(self.h)
        require_few(len(h))
        pattern = np.zeros((len(h), len(h)), np.intp)
        pattern[:first, :first] = self.pattern
        pattern[first:, first:] = other.pattern + np.sign(other.pattern) * len(self.functions)
        return Transition(h, self.functions + other.functions, pattern, self.damped + other.damped)

    def times(self, other: "Transition") -> "Transition":
        """The Kronecker product of the states."""
        require_few(len(self.h) * len(other.h))
        left, right = self.pattern[:, None, :, None], other.pattern[:, None]
        pattern = np.sign(left * right) * ((abs(left) - 1) * len(other.functions) + abs(right))
        h = [a * b for a in self.h for b in other.h]
        functions = [f * g for f in self.functions for g in other.functions]
        damped = [a or b for a in self.damped for b in other.damped]
        return Transition(h, functions, pattern.reshape(len(h), len(h)), damped)

    def scaled(self, factor: float) -> "Transition":
        return self._replace(h=[math.sqrt(factor) * each for each in self.h])


def require_few(states: int) -> None:
    if states > _MOST_STATES:
        raise NoStateSpace(
            f"the state-space form of this kernel has over {_MOST_STATES:,} states, which is the "
            'limit; use solver="dense" or gp.SparseGP'
        )


def rotation(angle: Any) -> tuple[Any, Any]:
    """The cosine and the sine, and all their derivatives, for the price of one tangent."""
    tangent = np.tan(0.5 * value_of(angle))
    twice = 2 / (1 + tangent * tangent)
    cosine, sine = twice - 1, twice * tangent
    return (
        chain(lambda _: iter([cosine, term(-1.0, sine), term(-1.0, cosine)]), angle),
        chain(lambda _: iter([sine, cosine, term(-1.0, sine)]), angle),
    )
