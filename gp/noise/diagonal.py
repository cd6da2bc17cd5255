"""The noise as a solver sees it."""

from typing import Any

import numpy as np

from gp._inputs import Layout
from gp._util.arrays import Array, Rows
from gp.noise.base import ConstantNoise, Noise
from gp.parameters.pointwise import PointValues


class Diagonal(PointValues):
    """What the noise and the known errors add to the diagonal of K(x, x), with its derivatives."""

    def __init__(self, noise: Noise, layout: Layout, x: Array, yerr: Array | None) -> None:
        super().__init__([noise], layout, x)
        self._noise, self._yerr = noise, yerr
        self.variances: Any = self.value if yerr is None else self.value + yerr * yerr

    @staticmethod
    def none(layout: Layout, x: Array) -> "Diagonal":
        return Diagonal(ConstantNoise(0), layout, x, None)

    def weighted_first(self, weights: Array) -> Array:
        totals = self._noise._totals(self.x, self.layout, weights)
        return (
            super().weighted_first(weights) if totals is None else 2 * self._noise.params * totals
        )

    def weighted_second(self, weights: Array) -> Array:
        totals = self._noise._totals(self.x, self.layout, weights)
        return super().weighted_second(weights) if totals is None else np.diag(2 * totals)

    def take(self, rows: Rows) -> "Diagonal":
        yerr = None if self._yerr is None else self._yerr[rows]
        return Diagonal(self._noise, self.layout, self.x[rows], yerr)

    def with_deviation(self, deviation: float) -> "Diagonal":
        """With other noise beside the known errors, the same for all points."""
        return Diagonal(ConstantNoise(deviation), self.layout, self.x, self._yerr)

    def __str__(self) -> str:
        return f"s = {self._noise!r}"
