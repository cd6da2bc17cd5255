"""The state-space form of a kernel on one input column.

Such a kernel is k(τ) = hᵀA(τ)h for τ ≥ 0, where A(τ) carries a state over a lag. The state's
covariance is the identity, so h and A are all that there is to know.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from scipy.linalg import block_diag

from gp._inputs import Array


class NoStateSpace(ValueError):
    """A kernel has no such form."""


class Transition(NamedTuple):
    """h and A at some lags, as numbers or jets: Aᵢⱼ = ``signs[i, j] * functions[which[i, j]]``.

    Entries repeat, so only the distinct functions are computed and differentiated.
    """

    h: list[Any]
    functions: list[Any]
    which: npt.NDArray[np.intp]
    signs: Array

    @staticmethod
    def of(h: list[Any], functions: list[Any], pattern: Any) -> "Transition":
        """``pattern`` is A with ±(i + 1) for ±functions[i], and 0 for 0."""
        table = np.array(pattern, dtype=np.intp)
        return Transition(h, functions, np.maximum(abs(table) - 1, 0), np.sign(table) * 1.0)

    def plus(self, other: "Transition") -> "Transition":
        """Independent states side by side."""
        return Transition(
            self.h + other.h,
            self.functions + other.functions,
            block_diag(self.which, other.which + len(self.functions)),
            block_diag(self.signs, other.signs),
        )

    def times(self, other: "Transition") -> "Transition":
        """The Kronecker product of the states."""
        size = len(self.h) * len(other.h)
        which = self.which[:, None, :, None] * len(other.functions) + other.which[:, None]
        return Transition(
            [a * b for a in self.h for b in other.h],
            [f * g for f in self.functions for g in other.functions],
            which.reshape(size, size),
            np.asarray(np.kron(self.signs, other.signs)),
        )

    def scaled(self, factor: float) -> "Transition":
        return self._replace(h=[math.sqrt(factor) * each for each in self.h])
