"""Rows that a plain sample misses: those in the tails, and those close to each other.

Each kind takes one pass, whose result does not depend on how the rows are cut into blocks.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gp._backend.rows import SCAN_ROWS, over_rows
from gp._util.arrays import Array, Rows

_CELLS = 128  # to a unit of asinh(x / spread), over all the columns
_PATCHES = 6


def outlying(x: Any, sample: Array) -> Array:
    """The first row in each stretch of each column in which the sample has none.

    Stretches are even in the bulk of the data, and grow in proportion to the distance from it.
    """
    table = sample.reshape(len(sample), -1)
    low, middle, high = np.quantile(table, [0.25, 0.5, 0.75], axis=0)
    spread = np.where(high > low, high - low, np.where(table.std(axis=0), table.std(axis=0), 1))
    cells = partial(_cells, middle, spread)
    occupied, rows = over_rows(cells, _first_in_each, [x], SCAN_ROWS)
    return np.asarray(np.unique(rows[~np.isin(occupied, cells(sample)[0])], axis=0))


def _cells(middle: Array, spread: Array, x: Array) -> tuple[Any, Array]:
    d = len(middle)
    stretches = np.arcsinh((x.reshape(len(x), d) - middle) / spread) * max(_CELLS // d**2, 2)
    cells, first = np.unique(np.floor(stretches) * d + np.arange(d), return_index=True)
    return cells, x[first // d]


def _first_in_each(a: tuple[Any, Array], b: tuple[Any, Array]) -> tuple[Any, Array]:
    cells, first = np.unique(np.append(a[0], b[0]), return_index=True)
    return cells, np.concatenate([a[1], b[1]])[first]


class _Nearest(NamedTuple):
    rows: Any  # (patches, k), counted from the first of the rows seen
    distances: Array
    seen: int


def with_patches(x: Any, sample: Array, size: int) -> Rows:
    """About ``size`` row numbers: half from all over, and half in dense patches."""
    if len(x) <= size:
        return np.arange(len(x))
    dense = patches(x, sample, size // 2)
    spare = np.random.default_rng(0).choice(len(x), size, replace=False)
    return np.union1d(dense, spare[~np.isin(spare, dense)][: size - len(dense)])


def patches(x: Any, sample: Array, size: int) -> Rows:
    """Up to ``size`` row numbers: the nearest to a few rows of the sample."""
    table, count = sample.reshape(len(sample), -1), size // _PATCHES
    spread = np.where(table.std(axis=0), table.std(axis=0), 1)
    block, merge = partial(_nearest, table[:_PATCHES], spread, count), partial(_nearer, count)
    return np.asarray(np.unique(over_rows(block, merge, [x], SCAN_ROWS).rows))


def _nearest(centres: Array, spread: Array, count: int, x: Array) -> _Nearest:
    table = x.reshape(len(x), len(spread))
    distances = np.array([(((table - centre) / spread) ** 2).sum(axis=1) for centre in centres])
    rows = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return _Nearest(rows, np.take_along_axis(distances, rows, axis=1), len(x))


def _nearer(count: int, a: _Nearest, b: _Nearest) -> _Nearest:
    both = np.hstack([a.rows, b.rows + a.seen]), np.hstack([a.distances, b.distances])
    kept = np.argsort(both[1], axis=1, kind="stable")[:, :count]
    rows, distances = (np.take_along_axis(each, kept, axis=1) for each in both)
    return _Nearest(rows, distances, a.seen + b.seen)
