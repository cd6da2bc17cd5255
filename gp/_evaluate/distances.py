"""The differences Δₖ = xₖ − x′ₖ on a tile of point pairs, and sums of their squares.

Values always come from the differences themselves, since ‖a‖² + ‖b‖² − 2aᵀb loses every digit on
inputs such as Julian dates. Only derivatives use that expansion, and only where it is safe.
"""

from typing import Any

import numpy as np

from gp._autodiff import Member
from gp._backend.cpu import CPU
from gp._util.arrays import Array
from gp._util.cache import lazy

# Length scales from the middle of a tile's rows. Expanding loses about the square of this, times
# the rounding error.
_SAFE_REACH = 10


class Distances:
    """Between points (d, n, 1) and (d, 1, m).

    With ``in_bulk``, SciPy's loop and matrix products take the place of a pass for each column.
    """

    def __init__(self, left: Any, right: Any, in_bulk: bool) -> None:
        self.left, self.right, self.in_bulk = left, right, in_bulk

    @lazy
    def norm(self) -> Any:
        """Σₖ Δₖ²."""
        return self._squares[0] if len(self.left) == 1 else self.weighted_norm(None)

    def weighted_norm(self, weights: Array | None) -> Any:
        """Σₖ weightₖ Δₖ², for weights of one sign."""
        if self.in_bulk:
            from scipy.spatial.distance import cdist

            left, right = self.left[:, :, 0].T.copy(), self.right[:, 0].T.copy()
            norms = cdist(left, right, "sqeuclidean", w=None if weights is None else abs(weights))
            return norms if weights is None or weights[0] > 0 else np.negative(norms, out=norms)
        if weights is None:
            return self._squares.sum(axis=0)
        if len(weights) == 1:
            return weights[0] * self._squares[0]
        # Row by row, the products are too small to wake NumPy's BLAS threads.
        return weights @ self._squares.transpose(1, 0, 2)

    def factors(self, exponent: int, scales: Array | None) -> list[Any]:
        """Δₖ or Δₖ² for each k, as the factors of derivatives of a profile with these scales.

        ``scales`` is None for a profile that is infinitely steep at 0, and so needs exact zeros.
        """
        if not self.in_bulk:
            return list(self._squares if exponent == 2 else self.left - self.right)
        family = _ExpandedDifferences(self.left, self.right, exponent)
        if scales is None:
            return list(map(family.form, range(len(self.left))))
        safe = (family.reach <= _SAFE_REACH * scales).tolist()
        return [Member(family, k) if ok else family.form(k) for k, ok in enumerate(safe)]

    @lazy
    def _squares(self) -> Any:
        differences = self.left - self.right
        differences *= differences
        return differences


class _ExpandedDifferences:
    """Δₖ or Δₖ², expanded so that one matrix product serves all the columns; a `Family`."""

    def __init__(self, left: Array, right: Array, exponent: int) -> None:
        self._left, self._right, self._exponent = left, right, exponent
        self._formed: dict[int, Array] = {}
        low, high = left.min(axis=(1, 2)), left.max(axis=(1, 2))
        # Only the rows need be near the origin: a pair that is far apart does not cancel.
        self.reach = (high - low) / 2
        origin = (low + self.reach)[:, None]
        self._sides = left[:, :, 0] - origin, right[:, 0] - origin

    def form(self, k: int) -> Array:
        if k not in self._formed:
            self._formed[k] = self._left[k] - self._right[k]
            self._formed[k] **= self._exponent
        return self._formed[k]

    def apply(self, weights: Array, V: Array, transposed: bool = False) -> Array:
        # Only derivatives in the parameters, which have squares, are ever transposed.
        a, b = self._sides[::-1] if transposed else self._sides
        d, squared = len(a), self._exponent == 2
        terms = np.empty((1 + self._exponent * d, *V.T.shape))
        terms[0] = V.T
        np.multiply(b[:, None], terms[0], out=terms[1 : d + 1])
        if squared:
            np.multiply(b[:, None], terms[1 : d + 1], out=terms[d + 1 :])
        sums = CPU.matmul(terms.reshape(-1, len(V)), weights if transposed else weights.T)
        sums, a = sums.reshape(*terms.shape[:2], a.shape[1]), a[:, None]
        result = a * sums[0] - sums[1 : d + 1]
        if squared:
            result = a * (result - sums[1 : d + 1]) + sums[d + 1 :]
        return np.asarray(result.swapaxes(1, 2))
