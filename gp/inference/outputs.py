"""The size of y in each of a model's outputs, which may be in different units.

A fit takes its starts and limits from one variance of y. So it is shown the data, the amplitudes
and the noise as if every output had been scaled to that variance.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._util.arrays import Array, Rows
from gp.inference.parts import Parts
from gp.kernels.base import Kernel
from gp.kernels.groups import group_columns
from gp.noise import GroupNoise
from gp.parameters.roles import Role

_SAMPLE = 100  # rows
_ROUNDING = 1e-28  # a share of the mean square


def output_of_rows(kernel: Kernel, layout: Layout, x: Array) -> Rows:
    """For each row, the number of its output: a group with an amplitude of its own."""
    if not (columns := sorted(group_columns(kernel, layout, outputs=True))):
        return np.zeros(len(x), np.intp)
    labels = x.reshape(len(x), layout.n_columns)[:, columns]
    return np.unique(labels, axis=0, return_inverse=True)[1].ravel()


@dataclass(frozen=True)
class Outputs:
    layout: Layout
    x: Array
    sizes: Any  # for each row, its output's mean square over that of all; 1 if there is one output
    sample: Rows  # with some of each output

    @staticmethod
    def of(kernel: Kernel, layout: Layout, x: Array, residual: Array) -> "Outputs":
        sample = np.arange(0, len(x), 1 + len(x) // _SAMPLE)
        if not group_columns(kernel, layout, outputs=True):
            return Outputs(layout, x, 1.0, sample)
        output, squares = output_of_rows(kernel, layout, x), residual**2
        first = np.unique(output, return_index=True)[1]
        sizes = np.bincount(output, squares) / np.bincount(output) / (squares.mean() or 1.0)
        # An output that the mean explains, as it may a single row, has no size of its own.
        sizes = np.where(sizes > _ROUNDING, sizes, 1.0)
        return Outputs(layout, x, sizes[output], np.union1d(sample, first))

    def mean_slopes(self, kernel: Kernel) -> Array:
        """Of the variance in each parameter, over the rows that it acts on, (p,)."""
        slopes = KernelTiles(kernel, self.layout).diagonal(self.x[self.sample], order=1)
        if not np.ndim(self.sizes):
            return np.asarray(slopes.mean(axis=1))
        counts = np.maximum(np.count_nonzero(slopes, axis=1), 1)
        return np.asarray((slopes / self.sizes[self.sample]).sum(axis=1) / counts)

    def rescaled(self, roles: list[Role], parts: Parts) -> list[Role]:
        """The same roles, with each level of noise in the units of its own rows."""
        if not np.ndim(self.sizes):
            return roles
        count = len(parts.noise.params)
        factors = np.full(count, np.mean(1 / self.sizes))
        if isinstance(parts.noise, GroupNoise):
            totals, rows = (
                parts.noise._totals(self.x, self.layout, weights)
                for weights in (1 / self.sizes, np.ones(len(self.x)))
            )
            np.divide(totals, rows, out=factors, where=rows > 0)
        first = len(roles) - count
        return roles[:first] + [
            replace(role, unit=role.unit * factor) if role.kind == "noise" else role
            for role, factor in zip(roles[first:], factors.tolist(), strict=True)
        ]
