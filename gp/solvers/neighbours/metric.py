"""The coordinates in which neighbours are sought: the kernel's own axes, in its own scales."""

import math
from typing import NamedTuple

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array
from gp.kernels.geometry import RotatedKernel, in_space, mapped_pairs, turned
from gp.solvers.neighbours.scales import column_weights

_ANGLE_STEP = math.pi / 64  # so that small changes of an angle keep the neighbours


class Metric(NamedTuple):
    weights: tuple[float, ...]
    turns: tuple[tuple[int, int, float], ...] = ()  # two columns and an angle
    spheres: tuple[tuple[int, int], ...] = ()  # the columns of a longitude and a latitude

    @staticmethod
    def of(tiles: KernelTiles, x: Array, count: int) -> "Metric":
        turns, spheres = [], []
        for kernel, (i, j) in mapped_pairs(tiles.kernel, tiles.layout):
            if isinstance(kernel, RotatedKernel):
                turns.append((i, j, round(kernel.angle / _ANGLE_STEP) * _ANGLE_STEP))
            else:
                spheres.append((i, j))
        axes = Metric((), tuple(turns), tuple(spheres))
        weights = column_weights(tiles, axes._turned(x), count, lambda z: axes._turned(z, -1))
        return axes._replace(weights=weights)

    def coordinates(self, x: Array, origin: Array) -> Array:
        table, weights = x.reshape(len(x), len(self.weights)), np.array(self.weights)
        extra: list[Array] = []
        for i, j in self.spheres:
            # In degrees of latitude, of which a degree of longitude is at most one.
            extra += in_space(table[:, i], table[:, j], math.degrees(max(weights[[i, j]])))
            weights[[i, j]] = 0
        flat = (self._turned(table - origin) * weights)[:, weights > 0]
        return np.column_stack([flat, *extra]) if extra else flat

    def _turned(self, x: Array, sign: int = 1) -> Array:
        x = x.copy() if self.turns else x
        for i, j, angle in self.turns:
            x[:, i], x[:, j] = turned(x[:, i], x[:, j], sign * angle)
        return x
