"""A basis and its data: all of a model that α and β do not affect."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gp._arrays import Array, blocks, read_only
from gp._backend import CPU
from gp._cache import lazy
from gp._inputs import Layout
from gp._rows import gathered
from gp.bases import Bound
from gp.bases.summary import block_height, summarise_all
from gp.evidence.decomposition import Decomposition


@dataclass(frozen=True, eq=False)
class Data:
    basis: Bound
    x: Array
    layout: Layout
    t: Array
    y_label: str | None  # what t was called, for pictures

    def check_lengths(self) -> None:
        if len(self.x) != len(self.t):
            raise ValueError(
                f"x has {len(self.x)} rows but t has {len(self.t)}. To change the number of "
                "points, set x and then t, or use set_data"
            )

    def require_room(self) -> None:
        self.check_lengths()
        n, size = len(self.t), self.basis.size
        CPU.require(
            8 * min(n, size) * size,
            f"A basis of {size:,} functions on {n:,} points",
            "Use fewer functions.",
        )

    @lazy
    def decomposition(self) -> Decomposition:
        self.require_room()
        return Decomposition(summarise_all(self.basis, self.x, self.t))

    def in_memory(self, job: str) -> tuple[Array, Array]:
        """x and t, for a result that has a row for each of theirs."""
        self.check_lengths()
        return gathered(self.x, job), gathered(self.t, job)

    def map(self, function: Callable[[Array], Array], points: Array, *row_shape: int) -> Array:
        """A function of the rows of the design, which exists only one block at a time."""
        results = np.empty((len(points), *row_shape))
        for rows in blocks(len(points), block_height(self.basis.size)):
            results[rows] = function(self.basis.design(points[rows]))
        return results

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.basis, self.x, self.layout, self.t, self.y_label)


def _restore(basis: Bound, x: Array, layout: Layout, t: Array, y_label: str | None) -> Data:
    return Data(basis, read_only(x), layout, read_only(t), y_label)
