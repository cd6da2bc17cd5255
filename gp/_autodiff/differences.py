"""Derivatives by central differences, for code that jets cannot pass through."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from gp._autodiff import Jet
from gp._autodiff.partials import ONE, scaled
from gp._util.arrays import EPS, Array

# A step suits if its second difference is small beside its first, and that stands out of rounding.
_MOST_CURVATURE, _LEAST_CHANGE = 3e-3, 1e-6
_LEAST_CURVATURE = 1e-11  # of the values: at a stationary point, no step meets the first demand
# Not a round number, or the step from a round epoch could be a whole number of periods.
_FIRST_STEP = 1e-5 * 2**0.1
_MOST_FACTOR, _MOST_TRIES = 1e3, 8


def differenced(
    function: Callable[[Array], Array], at: Array, low: Array, high: Array, key: int, order: int
) -> Jet:
    """The function as a jet in variables ``key``, ``key`` + 1, …, which stay between their ends."""
    value, unit = function(at), np.eye(len(at))
    jet, steps, sums = Jet(value, {}, {} if order == 2 else None), [], []
    # On an end of its domain, a variable is differentiated just inside.
    inset = _FIRST_STEP * np.minimum(np.maximum(abs(at), 1), (high - low) / 2) / 10
    centre = np.where(at == low, at + inset, np.where(at == high, at - inset, at))
    middle = value if (centre == at).all() else function(centre)
    for i, room in enumerate(np.minimum(centre - low, high - centre)):
        step, ahead, behind = _step(function, centre, unit[i], middle, room)
        steps.append(step * unit[i])
        sums.append(ahead + behind - 2 * middle)
        jet.first[key + i] = scaled(ONE, (ahead - behind) / (2 * step))
        if jet.second is not None:
            jet.second[key + i, key + i] = scaled(ONE, sums[i] / step**2)
    if jet.second is not None:
        for i, j in combinations(range(len(at)), 2):
            move = steps[i] + steps[j]
            both = function(centre + move) + function(centre - move) - 2 * middle
            mixed = (both - sums[i] - sums[j]) / (2 * move[i] * move[j])
            jet.second[key + i, key + j] = scaled(ONE, mixed)
    return jet


def _step(
    function: Callable[[Array], Array], at: Array, unit: Array, value: Array, room: float
) -> tuple[float, Array, Array]:
    """A step, and the values on both sides. The size of, say, an epoch is no guide to it."""
    position, size = float(at @ unit), abs(value).max(initial=0)
    wanted, shrunk = _FIRST_STEP * (abs(position) or 1), False
    for _ in range(_MOST_TRIES):
        step = position + min(wanted, room / 2) - position  # which the variable can take exactly
        ahead, behind = function(at + step * unit), function(at - step * unit)
        change = abs(ahead - behind).max(initial=0) / 2
        curvature, least = abs(ahead + behind - 2 * value).max(initial=0), _LEAST_CURVATURE * size
        curved = curvature > max(_MOST_CURVATURE * change, 4 * least)
        if curved and step > 1e3 * EPS * abs(position):
            factor = max(_MOST_CURVATURE / 3 * change / curvature, (least / curvature) ** 0.5)
            factor = max(factor, 1 / _MOST_FACTOR)
            wanted, shrunk = max(step * factor, 1e3 * EPS * abs(position) / 2), True
        elif 0 < change < _LEAST_CHANGE * size and wanted < room / 2 and not shrunk:
            wanted = step * min(3 * _LEAST_CHANGE * size / change, _MOST_FACTOR)
        elif change == 0 and wanted < _FIRST_STEP and not shrunk:  # a variable that is all but 0
            wanted = _FIRST_STEP
        else:
            break
    return step, ahead, behind
