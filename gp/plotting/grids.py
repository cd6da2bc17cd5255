"""Grids that are as fine as what is drawn on them needs."""

from collections.abc import Callable

import numpy as np

from gp._util.arrays import Array
from gp.plotting.markers import spaced

_START, _MOST, _ROUNDS = 1000, 20_000, 6
_CROWD = 300
_VISIBLE = 2e-3  # of the picture's height: about a pixel
# Not the middle, or a period that divides the step could hide from every round.
_SPLIT = (3 - 5**0.5) / 2


def landmarks(x: Array, y: Array) -> Array:
    """Where narrow peaks may stand: at the highest and the lowest data of each pixel or so."""
    strip = ((x - x.min()) / (np.ptp(x) or 1) * (_START - 1)).astype(np.intp)
    found = []
    for signed in (y, -y):
        top = np.full(_START, -np.inf)
        np.maximum.at(top, strip, signed)
        rows = np.flatnonzero(signed == top[strip])
        found.append(x[rows[np.unique(strip[rows], return_index=True)[1]]])
    return np.concatenate(found)


def traced(function: Callable[[Array], Array], ends: Array, x: Array) -> tuple[Array, Array]:
    """Points between the ends, and a function there, such that straight lines join them well.

    The points x are among them, unless there is a crowd of those and none adds anything.
    """
    even = np.linspace(ends.min(), ends.max(), _START)
    grid = np.union1d(even, x)
    values = function(grid)
    level = values[np.searchsorted(grid, even)]
    detail = abs(values - np.interp(grid, even, level)).max()
    if len(x) > _CROWD and detail < _VISIBLE * np.ptp(values):
        grid, values = even, level  # each point of the grid also costs a variance
    doubt = np.full(len(grid), np.inf)  # about the interval that starts at each point
    for _ in range(_ROUNDS):
        tolerance = max(_VISIBLE * np.ptp(values), 1e-12 * abs(values).max())
        rough = np.flatnonzero(doubt[:-1] > tolerance)
        rough = rough[spaced(len(rough), _MOST - len(grid))]
        if not len(rough):
            break
        new = grid[rough] + _SPLIT * (grid[rough + 1] - grid[rough])
        found = function(new)
        miss = abs(found - np.interp(new, grid, values))
        # A line can pass through the new point by chance, so the neighbours have a say.
        padded = np.pad(miss, 1)
        doubt[rough] = miss = np.maximum.reduce([padded[:-2], miss, padded[2:]])
        if miss.max() <= tolerance:
            break
        grid, values = np.insert(grid, rough + 1, new), np.insert(values, rough + 1, found)
        doubt = np.insert(doubt, rough + 1, miss)
    return grid, values


def mapped(
    function: Callable[[Array, Array], Array], ranges: list[Array]
) -> tuple[Array, Array, Array]:
    """A grid along each of two ranges, and a function on their product, with a row for each y."""
    for size in (100, 300):
        x, y = (np.linspace(ends[0], ends[1], size) for ends in ranges)
        across, up = np.meshgrid(x, y)
        values = function(across.ravel(), up.ravel()).reshape(size, size)
        if max(abs(np.diff(values, 2, axis)).max() for axis in (0, 1)) <= np.ptp(values) / 10:
            break
    return x, y, values
