"""The kernel under which a GP is the same model as a weighted sum of basis functions."""

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from gp._autodiff import Jet
from gp._autodiff.partials import ONE, scaled
from gp._backend.cpu import CPU
from gp._evaluate.pairs import Pairs
from gp._inputs import Converted, Layout, read_points, read_values
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.bases import bind
from gp.evidence.data import BasisData
from gp.gp import GP
from gp.kernels import Kernel, LinearKernel
from gp.kernels.native import AMPLITUDE, ParametricKernel
from gp.means.prior_mean import describe
from gp.parameters.declared import Parameter


class BasisKernel(ParametricKernel):
    """k(x, x′) = h² φ(x)ᵀφ(x′), for a basis that is tied to the training inputs x.

    With ``scales``, each function of the basis is multiplied by its own.
    """

    h = Parameter(AMPLITUDE)
    _needs_numpy = True  # as bases do

    def __init__(
        self,
        basis: Any,
        x: Array,
        layout: Layout,
        h: float = 1.0,
        *,
        scales: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, columns=range(layout.n_columns) if layout.labels else None)
        self.basis, self.x, self.layout, self.h = basis, x, layout, h
        self._bound = bind(basis, x, layout)
        self.scales = None if scales is None else read_values(scales, "scales")
        if self.scales is not None and len(self.scales) != (size := self._bound.size):
            raise ValueError(f"scales has {len(self.scales)} values for {size} basis functions")

    def __repr__(self) -> str:
        arguments = [describe(self.basis), f"h={self.h!r}", *self._keywords()]
        return f"BasisKernel({', '.join(arguments)})"

    def _nested_settings(self) -> dict[str, Any]:
        return {"h": self.h, "name": self.name}  # the rest is tied to the training inputs

    def _check(self, inputs: Inputs) -> None:
        self.layout.check_labels(inputs.select(self._columns).as_layout(), "x, for this basis,")

    def _covariance(self, pairs: Pairs, h: Any) -> Any:
        here, there = self._points(pairs.left), self._points(pairs.right)
        left, right = (self._scaled(self._bound.design(each)) for each in (here, there))
        value = CPU.matmul(left, right.T)
        if not pairs.moving:
            return h**2 * value
        by_column = self._scaled(np.moveaxis(self._bound.slopes(here), -1, 0))
        slopes = dict(zip(pairs.inputs.positions, by_column, strict=True))
        both = pairs.moving == "both"
        first = {
            j: scaled(ONE, (1 + both) * CPU.matmul(slope, right.T)) for j, slope in slopes.items()
        }
        # φ″ is left out. Second order serves only to find ∂²k/∂x∂x′, from which it cancels.
        jet = Jet(value, first, {} if pairs.order == 2 else None)
        if both and pairs.order == 2:
            jet.second = {
                (i, j): scaled(ONE, 2 * CPU.matmul(slopes[i], slopes[j].T))
                for i, j in combinations_with_replacement(sorted(slopes), 2)
            }
        return h**2 * jet

    def _points(self, side: Array) -> Array:
        if len(side) != self.layout.n_columns:
            raise ValueError(f"the basis takes {self.layout.n_columns} column(s), not {len(side)}")
        return side.ravel() if self.layout.ndim == 1 else side.reshape(len(side), -1).T

    def _scaled(self, values: Array) -> Array:
        if self.scales is None:
            return values
        kept = np.flatnonzero(self.scales) if self.scales.any() else [0]
        return np.asarray(values[..., kept] * self.scales[kept])


def equivalent_gp(basis: Any, data: BasisData, alpha: Any, beta: float) -> GP:
    x, t = data.in_memory("to_gp")
    x = read_points(x)[0]  # for the kernel, which must not keep a memory map
    K: Kernel
    if np.ndim(alpha):
        K = BasisKernel(basis, x, data.layout, scales=alpha**-0.5)
    else:
        h = float(alpha) ** -0.5
        K = LinearKernel(h) if basis is None else BasisKernel(basis, x, data.layout, h)
    points: Any = Converted(x, data.layout)
    model = GP(K, points, t, s=beta**-0.5)
    # t has lost its name and unit.
    model._adopt(replace(model._data, y_label=data.y_label, y_unit=data.y_unit))
    return model
