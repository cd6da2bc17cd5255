"""How much each input column counts in the distance between rows, read off the kernel's values."""

from collections.abc import Callable

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array
from gp.kernels.groups import group_columns

_PROBES, _SAMPLE = 4, 1000  # rows
_LAGS = 2.0 ** (np.arange(-60, 1) / 2)  # as shares of the longest
_STEPS_PER_OCTAVE = 4
_NEGLIGIBLE = 2.0**-40


def column_weights(
    tiles: KernelTiles, x: Array, count: int, as_points: Callable[[Array], Array] = np.asarray
) -> tuple[float, ...]:
    """Factors for the columns, after which the kernel falls about equally fast along each.

    For one stationary kernel they are its inverse length scales. A sum falls differently near and
    far, and is judged at the distance of ``count`` neighbours. The factors are rounded, so that
    small changes of the parameters keep the neighbours. ``x`` may be on turned axes, which
    ``as_points`` turns back.
    """
    if tiles.layout.n_columns == 1:
        return (1.0,)
    low, high = x.min(axis=0), x.max(axis=0)
    longest = 2 ** np.floor(np.log2(np.where(high > low, high - low, 1) / 2))
    lags, labelled = longest[:, None] * _LAGS, np.isin(range(len(low)), tiles.layout.labelled)
    groups = {j: np.unique(x[:, j]) for j in group_columns(tiles.kernel, tiles.layout)}
    labelled[list(groups)] = True
    lags[labelled] = 1
    for j, values in groups.items():
        lags[j] = np.ptp(values) / max(len(values) - 1, 1)
    with np.errstate(all="ignore"):
        rises = _semivariances(
            tiles, x, lags * (high > low)[:, None], (low + high) / 2, groups, as_points
        )
        if not (top := rises.max()) > 0:
            return (1.0,) * len(low)
        levels = top * 2.0 ** np.arange(-60, 0)
        reach = np.array([_reach(*each, levels) for each in zip(lags, rises, strict=True)])
        reach[labelled] = lags[labelled, :1] * np.sqrt(levels / rises[labelled, -1:])
        # The share of the rows that lie within these distances of a typical one.
        spreads = 3 * x[:: 1 + len(x) // _SAMPLE].std(axis=0)[:, None]
        shares = np.fmin(2 * reach / spreads, 1).prod(axis=0)
        chosen = reach[:, min(int((shares < count / len(x)).sum()), len(levels) - 1)]
        octaves = np.round(np.log2(chosen.min() / chosen) * _STEPS_PER_OCTAVE) / _STEPS_PER_OCTAVE
    return tuple(np.where(2**octaves > _NEGLIGIBLE, 2**octaves, 0).tolist())


def _semivariances(
    tiles: KernelTiles,
    x: Array,
    lags: Array,
    middle: Array,
    groups: dict[int, Array],
    as_points: Callable[[Array], Array],
) -> Array:
    """Half the variance of f's change over each lag of each column, or over any shorter one."""
    d, total, size = len(lags), np.zeros(lags.size), 0.0
    steps = (np.eye(d)[:, None] * lags[:, :, None]).reshape(-1, d)
    for point in x[np.linspace(0, len(x) - 1, _PROBES).astype(int), None]:
        moved = point + np.where(point > middle, -steps, steps)  # a kernel may end with the data
        regrouped = np.isin(np.arange(lags.size) // lags.shape[1], list(groups))
        for j, values in groups.items():  # the next group, as nothing lies between them
            following = values[(np.searchsorted(values, point[0, j]) + 1) % len(values)]
            moved[moved[:, j] != point[0, j], j] = following
        point, moved = as_points(point), as_points(moved)
        own, other, cross = (
            tiles.diagonal(point),
            tiles.diagonal(moved),
            tiles.fill(point, moved)[0],
        )
        # Another output is as telling in any units, and with either sign.
        alike = own - abs(cross) * np.sqrt(own / other)
        total += np.where(regrouped, alike, (own + other) / 2 - cross)
        size += abs(own[0])
    total = np.where(np.isfinite(total) & (total > 1e-13 * size), total, 0)  # or it is rounding
    return np.maximum.accumulate(total.reshape(lags.shape), axis=1)


def _reach(lags: Array, rises: Array, levels: Array) -> Array:
    """The lags at which a semivariance reaches some levels, by power laws between and beyond."""
    heights, first = np.unique(rises, return_index=True)
    heights, logs = np.log(heights[heights > 0]), np.log(lags[first][heights > 0])
    if not len(heights):
        return np.full(len(levels), np.inf)
    power = np.clip(np.log2(rises[-1] / rises[-3]), 0.5, 2)
    wanted = np.log(levels)
    beyond = np.maximum(wanted - heights[-1], 0) / power + np.minimum(wanted - heights[0], 0) / 2
    return np.asarray(np.exp(np.interp(wanted, heights, logs) + beyond))
