"""Running a `Form` in NumPy, a tile at a time, in buffers that are used over and over.

A fresh array for each step would cost more than the step: its pages are mapped and faulted anew.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gp._autodiff.graph import LEFT, RIGHT, function
from gp._autodiff.rules import quick_exp
from gp._evaluate.program import Arrays, Form, getter
from gp._evaluate.tiling import long_rows, shares, tiling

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
        for node, name, args in form.steps:
            ordered.append((node, 0, name, args))
        for k, node in form.outputs.stores:
            ordered.append((node, 1, partial(_store, k), (node,)))
        for take, pairs in (
            (_row_sum, form.outputs.row_sums),
            (_column_sum, form.outputs.column_sums),
        ):
            ordered += [(max(pair), 1, partial(take, k), pair) for k, pair in enumerate(pairs)]
        ordered.sort(key=lambda each: each[:2])

        last_use = {arg: i for i, (*_, args) in enumerate(ordered) for arg in args}
        self._buffer_of: dict[int, int] = {}
        self._calls: list[tuple[int | None, Callable[..., Any], Callable[..., Any]]] = []
        self._buffers, free = 0, list[int]()
        for i, (node, is_output, action, args) in enumerate(ordered):
            done = (arg for arg in sorted(set(args)) if last_use[arg] == i)
            free += [self._buffer_of[arg] for arg in done if arg in self._buffer_of]
            if is_output:
                self._calls.append((None, action, getter(args)))
                continue
            self._calls.append((node, _SPECIAL.get(action) or function(action), getter(args)))
            if node not in form.truths and action != "where":
                self._buffer_of[node] = free.pop() if free else self._buffers
                self._buffers = max(self._buffers, self._buffer_of[node] + 1)

    def __call__(self, arrays: Arrays) -> bool:
        """False if the results are in doubt."""
        form, (n, m) = self._form, arrays.shape
        entries = min(max(_WORKSPACE // max(self._buffers, 1), _FEWEST), _MOST, n * _WIDEST)
        workspace, shape = _workspace(self._buffers * entries), (0, 0)
        values = arrays.values.copy()
        with long_rows(m):
            for rows, columns in tiling(n, None if arrays.upper else m, entries, _HEIGHT):
                height, width = rows.stop - rows.start, columns.stop - columns.start
                if shape != (height, width):
                    shape = height, width
                    buffers = list(workspace[: self._buffers * height * width].reshape(-1, *shape))
                    out = {node: buffers[k] for node, k in self._buffer_of.items()}.get
                for node in form.given[LEFT]:
                    values[node] = arrays.values[node][rows, None]
                for node in form.given[RIGHT]:
                    values[node] = arrays.values[node][columns]
                for node, name, k in form.inputs:
                    if name == "weights":
                        values[node] = arrays.weights[k, rows, columns]
                    else:
                        values[node] = shares(*shape) if rows.start == columns.start else 1.0
                for target, call, arguments in self._calls:
                    if target is None:
                        call(arrays, rows, columns, *arguments(values))
                    else:
                        values[target] = call(*arguments(values), out=out(target))
                if form.outputs.doubt is not None and values[form.outputs.doubt].any():
                    return False
        return True


def _workspace(size: int) -> Any:
    """Each thread keeps one of the usual size."""
    if size > _WORKSPACE:
        return np.empty(size)
    if not hasattr(_kept, "workspace"):
        _kept.workspace = np.empty(_WORKSPACE)
    return _kept.workspace


def _store(k: int, arrays: Arrays, rows: slice, columns: slice, value: Any) -> None:
    arrays.out[k, rows, columns] = value


def _row_sum(k: int, arrays: Arrays, rows: slice, columns: slice, a: Any, b: Any) -> None:
    width = (columns.stop - columns.start,)
    if getattr(a, "shape", ())[-1:] == b.shape[-1:] == width:
        arrays.row_sums[k, rows] += np.vecdot(a, b)
    else:
        arrays.row_sums[k, rows] += (a * b * np.ones(width)).sum(axis=-1)


def _column_sum(k: int, arrays: Arrays, rows: slice, columns: slice, a: Any, b: Any) -> None:
    b = b if b.ndim == 2 else np.atleast_2d(b)
    arrays.column_sums[k, columns] += np.einsum("ij,ij->j", a, b)


_SPECIAL: dict[str, Callable[..., Any]] = {
    "exp": quick_exp,
    "where": lambda condition, a, b, out: np.where(condition, a, b),
}
