"""The kernel under which a GP is the same model as a weighted sum of basis functions."""

from typing import Any

from gp._backend import CPU
from gp._inputs import Array, Layout
from gp.bases import Bound
from gp.kernels.native import AMPLITUDE, Parameter, ParametricKernel
from gp.kernels.pairs import Pairs


class BasisKernel(ParametricKernel):
    """k(x, x′) = h² φ(x)ᵀφ(x′), for a basis that is tied to inputs with this layout."""

    h = Parameter(AMPLITUDE)

    def __init__(
        self, basis: Bound, layout: Layout, h: float = 1.0, *, name: str | None = None
    ) -> None:
        super().__init__(name=name)
        self.basis, self.layout, self.h = basis, layout, h

    def _covariance(self, pairs: Pairs, h: Any) -> Any:
        if pairs.moving:
            raise ValueError(
                "the kernel from to_gp() gives no derivatives in x, so it has no slopes"
            )
        left, right = (self.basis.design(self._points(side)) for side in (pairs.left, pairs.right))
        if pairs.right.shape[1] > 1:  # each point is paired with itself
            return h**2 * (left * right).sum(axis=1, keepdims=True)
        return h**2 * CPU.matmul(left, right.T)

    def _points(self, side: Array) -> Array:
        if len(side) != self.layout.n_columns:
            raise ValueError(f"the basis takes {self.layout.n_columns} column(s), not {len(side)}")
        return side.ravel() if self.layout.ndim == 1 else side.reshape(len(side), -1).T
