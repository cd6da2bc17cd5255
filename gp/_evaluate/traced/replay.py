"""Running a `Form` in NumPy, a tile at a time, in buffers that are used over and over.

A fresh array for each step would cost more than the step: its pages are mapped and faulted anew.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from gp._autodiff.graph import LEFT, RIGHT, function
from gp._autodiff.rules import quick_exp
from gp._evaluate.tiling import long_rows, shares, tiling
from gp._evaluate.traced.program import Form, getter
from gp._util.arrays import Array

# The entries of a tile: fewer are all Python overhead, and more leave the processor's cache.
_FEWEST, _MOST = 2**12, 2**14
_WORKSPACE = 2**17  # entries in all the buffers, where that leaves the fewest in each
_HEIGHT = 64
_WIDEST = 2**13  # a longer dot product would wake NumPy's BLAS threads

_kept = threading.local()


class Replay:
    def __init__(self, form: Form) -> None:
        self._form = form
        # An output is taken as soon as it is ready, which frees its operands' buffers.
        ordered: list[tuple[int, int, Any, tuple[int, ...]]] = []
        ordered += [(node, -1, name, args) for node, name, args in form.steps]
        ordered += [(node, k, _store, (node,)) for k, node in form.outputs.stores]
        for take, pairs in (
            (_row_sum, form.outputs.row_sums),
            (_column_sum, form.outputs.column_sums),
        ):
            ordered += [(max(pair), k, take, pair) for k, pair in enumerate(pairs)]
        ordered.sort(key=lambda each: (each[0], each[1] >= 0))

        last_use = {arg: i for i, (*_, args) in enumerate(ordered) for arg in args}
        self._buffer_of: dict[int, int] = {}
        # A node, its position among the outputs or else -1, its function, and its arguments.
        self._calls: list[tuple[int, int, Callable[..., Any], Callable[..., Any]]] = []
        self._buffers, free = 0, list[int]()
        for i, (node, k, action, args) in enumerate(ordered):
            done = (arg for arg in sorted(set(args)) if last_use[arg] == i)
            free += [self._buffer_of[arg] for arg in done if arg in self._buffer_of]
            call = action if k >= 0 else _SPECIAL.get(action) or function(action)
            self._calls.append((node, k, call, getter(args)))
            if k < 0 and node not in form.truths and action != "where":
                self._buffer_of[node] = free.pop() if free else self._buffers
                self._buffers = max(self._buffers, self._buffer_of[node] + 1)

    def __call__(
        self, given: list[Any], shape: tuple[int, int], upper: bool, weights: Any, out: Any
    ) -> tuple[Array, Array] | None:
        """As for `Loop`."""
        form, (n, m), values = self._form, shape, given.copy()
        sums = (
            np.zeros((len(form.outputs.row_sums), n)),
            np.zeros((len(form.outputs.column_sums), m)),
        )
        targets = {_store: out, _row_sum: sums[0], _column_sum: sums[1]}
        entries = min(max(_WORKSPACE // max(self._buffers, 1), _FEWEST), _MOST, n * _WIDEST)
        workspace, shape = _workspace(self._buffers * entries), (0, 0)
        with long_rows(m):
            for rows, columns in tiling(n, None if upper else m, entries, _HEIGHT):
                height, width = rows.stop - rows.start, columns.stop - columns.start
                if shape != (height, width):
                    shape = height, width
                    buffers = list(workspace[: self._buffers * height * width].reshape(-1, *shape))
                    buffer = {node: buffers[k] for node, k in self._buffer_of.items()}.get
                for node in form.given[LEFT]:
                    values[node] = given[node][rows, None]
                for node in form.given[RIGHT]:
                    values[node] = given[node][columns]
                for node, name, k in form.inputs:
                    if name == "weights":
                        values[node] = weights[k, rows, columns]
                    else:
                        values[node] = shares(*shape) if rows.start == columns.start else 1.0
                for node, k, call, arguments in self._calls:
                    if k < 0:
                        values[node] = call(*arguments(values), out=buffer(node))
                    else:
                        call(targets[call][k], rows, columns, *arguments(values))
                if form.outputs.doubt is not None and values[form.outputs.doubt].any():
                    return None
        return sums


def _workspace(size: int) -> Any:
    """Each thread keeps one of the usual size."""
    if size > _WORKSPACE:
        return np.empty(size)
    if not hasattr(_kept, "workspace"):
        room = np.empty(_WORKSPACE + 8)
        _kept.workspace = room[-room.ctypes.data % 64 // 8 :]  # from the start of a cache line
    return _kept.workspace


def _store(out: Array, rows: slice, columns: slice, value: Any) -> None:
    out[rows, columns] = value


def _row_sum(out: Array, rows: slice, columns: slice, a: Any, b: Any) -> None:
    width = (columns.stop - columns.start,)
    if getattr(a, "shape", ())[-1:] == b.shape[-1:] == width:
        out[rows] += np.vecdot(a, b)
    else:
        out[rows] += (a * b * np.ones(width)).sum(axis=-1)


def _column_sum(out: Array, rows: slice, columns: slice, a: Any, b: Any) -> None:
    b = b if b.ndim == 2 else np.atleast_2d(b)
    out[columns] += np.einsum("ij,ij->j", a, b)


_SPECIAL: dict[str, Callable[..., Any]] = {
    "exp": quick_exp,
    "where": lambda condition, a, b, out: np.where(condition, a, b),
}
