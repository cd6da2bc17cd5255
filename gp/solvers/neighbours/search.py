"""Which rows each row, and each new point, is conditioned on."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, blocks
from gp._util.cache import lazy
from gp._util.threads import over_range
from gp.solvers.neighbours.metric import Metric

_GROWTH = 1.3  # of the rows in one tree over those in the last
_QUERY_ENTRIES = 2**20
_ROWS_FOR_A_THREAD = 2000

# Some neighbours come from thin samples of the rows. The nearest alone say little of long scales
# (Stein, Chi & Welty 2004), and may all lie on one side of a gap, or in one cluster.
_FAR_SHARE, _THINNING = 1 / 4, 32
_NEW_FAR_SHARE, _NEW_THINNINGS = 0.35, (6, 36, 216, 1296)
FOR_NEW_POINTS = 5  # times a row's neighbours


class Neighbours:
    """The rows in a fixed random order, under one distance. Searches happen on first use."""

    def __init__(self, x: Array, count: int, metric: Metric) -> None:
        self.count, self.metric, self._x = min(count, len(x) - 1), metric, x
        self.count_for_new = min(FOR_NEW_POINTS * self.count, len(x))
        # The first rows in this order, however many, are a sample of all.
        self.order = np.random.default_rng(0).permutation(len(x)).astype(np.int32)

    def _scaled(self, x: Array) -> Array:
        """The tree loses a point whose squared distance overflows, and ties those that vanish."""
        return np.clip(np.ldexp(self.metric.coordinates(x, self._x[0]), -self._size), -1e100, 1e100)

    @lazy
    def _size(self) -> int:
        """The data's binary exponent."""
        return math.frexp(abs(self.metric.coordinates(self._x, self._x[0])).max())[1]

    def _ordered(self) -> Array:
        """Moved by a few roundings, as a tree cannot split equal points and would scan them all."""
        points = self._scaled(self._x[self.order])
        return points + 2.0**-46 * np.random.default_rng(0).random(points.shape)

    @lazy
    def earlier(self) -> Any:
        """(n, count + 1): each row's neighbours among the earlier rows, and last the row itself.

        The first rows in the order have too few, and repeat themselves in the places left.
        """
        points, order, m = self._ordered(), self.order, self.count
        table, edges, far = np.empty((len(order), m + 1), np.int32), [m + 1], int(m * _FAR_SHARE)
        table[order[: m + 1]] = order[np.minimum(np.arange(m + 1), np.arange(m + 1)[:, None])]
        while edges[-1] < len(order):
            edges.append(min(max(int(edges[-1] * _GROWTH), edges[-1] + 32), len(order)))
        for start, stop in pairwise(edges):
            tree, thin = _tree(points[:stop]), _tree(points[: max(start // _THINNING, m)])
            new = tree.indices[tree.indices >= start]  # near ones follow each other
            for block in blocks(len(new), 1 + _QUERY_ENTRIES // m):
                rows = new[block]
                nearest = _nearest_before(tree, points, rows, m, (1 + stop / start) / 2)
                found = _mixed(nearest, [_nearest(thin, points[rows], far)] if far else [])
                table[order[rows]] = order[np.column_stack([found, rows])]
        return table

    def around(self, xo: Array) -> Any:
        """(m, `count_for_new`): distinct rows for each new point, the nearest first."""
        points, (whole, *thin) = self._scaled(xo), self._trees
        share = int(self.count_for_new * _NEW_FAR_SHARE / max(len(thin), 1))
        found = np.empty((len(xo), self.count_for_new), np.int32)
        for block in blocks(len(xo), 1 + _QUERY_ENTRIES // self.count_for_new):
            far = [_nearest(tree, points[block], share) for tree in thin if share]
            nearest = _nearest(whole, points[block], self.count_for_new)
            found[block] = self.order[_mixed(nearest, far)]
        return found

    @lazy
    def _trees(self) -> list[Any]:
        points, least = self._ordered(), self.count_for_new * _NEW_FAR_SHARE
        sizes = [len(points) // thinning for thinning in (1, *_NEW_THINNINGS)]
        return [_tree(points[:size]) for size in sizes if size > least]


class Searches:
    """The neighbours among some rows for any kernel. The last few choices are kept."""

    def __init__(self, x: Array, count: int) -> None:
        self.x, self.count = x, count
        self._known: list[Neighbours] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.x, self.count)

    def suiting(self, tiles: KernelTiles) -> Neighbours:
        metric, known = Metric.of(tiles, self.x, self.count), self._known
        same = [each for each in known if each.metric == metric]
        found = same[0] if same else Neighbours(self.x, self.count, metric)
        self._known = [found, *(each for each in known if each is not found)][:2]
        return found


def _mixed(nearest: Any, far: list[Any]) -> Any:
    """The nearest rows, of which the last give way to those far ones that are new."""
    count = nearest.shape[1]
    kept = count - sum(each.shape[1] for each in far)
    found = np.hstack([nearest[:, :kept], *far, nearest[:, kept:]])
    ranks, new = np.argsort(found, axis=1, kind="stable"), np.ones(found.shape, bool)
    differs = np.diff(np.take_along_axis(found, ranks, axis=1)) != 0
    np.put_along_axis(new, ranks[:, 1:], differs, axis=1)
    return found[new & (new.cumsum(axis=1) <= count)].reshape(-1, count)


def _nearest_before(tree: Any, points: Array, rows: Any, count: int, excess: float) -> Any:
    """The tree has about ``excess`` times as many rows as come before each of these."""
    table, waiting = np.empty((len(rows), count), np.int32), np.arange(len(rows))
    wanted = int(1.1 * excess * count) + 2
    while len(waiting):
        found = _nearest(tree, points[rows[waiting]], min(wanted, tree.n))
        usable = found < rows[waiting, None]
        done = usable.sum(axis=1) >= count
        taken = usable & (usable.cumsum(axis=1) <= count) & done[:, None]
        table[waiting[done]] = found[taken].reshape(-1, count)
        waiting, wanted = waiting[~done], 2 * wanted
    return table


def _tree(points: Array) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, leafsize=16 if points.shape[1] < 5 else 64, balanced_tree=False)


def _nearest(tree: Any, points: Array, count: int) -> Any:
    def query(start: int, stop: int) -> Any:
        return tree.query(points[start:stop], count)[1].reshape(-1, count)

    return np.vstack(over_range(query, len(points), len(points) // _ROWS_FOR_A_THREAD))
