"""A kernel on all the pairs within each of many small groups of points.

Groups lie along the last axis, so that every step is one long pass. A group's symmetric M × M
matrix is held as its wrapped diagonals: entry (h, a) pairs point a with point (a + h) mod M, for h
up to M/2. The partners are then a view of the points, and nothing is gathered.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gp._evaluate.tiles import KernelTiles
from gp._evaluate.traced.run import compiling_pays, engine
from gp._evaluate.traced.tracing import Request
from gp._util.arrays import Array


def partners(values: Any) -> Any:
    """From values at the points, (..., M, B), those at their partners, (..., H, M, B)."""
    M = values.shape[-2]
    wrapped = np.concatenate([values, values[..., : M // 2, :]], axis=-2)
    return sliding_window_view(wrapped, M, axis=-2).swapaxes(-1, -2)


class Groups:
    """The kernel, or its derivatives as a `Job` numbers them, for a job of this many ``pairs``."""

    def __init__(self, tiles: KernelTiles, order: int, origin: Array, pairs: int) -> None:
        self._tiles, self._order, self._depth = tiles, order, tiles.n_params**order
        request = Request(order, None, self._depth, False, True, None, 0, 0, paired=True)
        with np.errstate(all="ignore"):
            self._found = tiles._tracer.find(request, origin)
        if self._found:
            self._engine = engine(self._found[0], compiling_pays(tiles._tracer, request, pairs))

    def __call__(self, points: Array) -> Array:
        """From points (d, M, B), with B a multiple of 16, to (depth, H, M, B)."""
        d, M, B = points.shape
        out = (np.zeros if self._order else np.empty)((self._depth, M // 2 + 1, M, B))
        if self._found:
            (program, scalars), shape = self._found, (M // 2 + 1, M * B)
            matrices = partners(points).reshape(d, *shape), out.reshape(len(out), *shape)
            with np.errstate(all="ignore"):
                values = program.points(scalars, {}, {"right": points.reshape(d, -1)})
                if self._engine(values, shape, False, *matrices):
                    return out
        rows, columns = np.arange(M), partners(np.arange(M)[:, None])[..., 0]
        for b in range(B):
            x = points[0, :, b] if self._tiles.layout.ndim == 1 else points[:, :, b].T
            whole = self._tiles.fill(x, x, self._order).reshape(self._depth, M, M)
            out[..., b] = whole[:, rows, columns]
        return out
