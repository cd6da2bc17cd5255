"""Climbing a likelihood whose inducing points, or the like, follow the parameters."""

import math
from collections.abc import Callable
from dataclasses import replace

from gp._util.arrays import Array
from gp.fitting.local.climb import COARSE, FINE, Climb, Optimum
from gp.fitting.search.space import Box
from gp.fitting.target import Point, Target

_MOST_CHOICES = 12
_SETTLED = 2  # a gain under a new choice that says no more than that the choice is new


def alternate(target: Target, box: Box, u: Array, run: Callable[[Climb], Optimum]) -> Optimum:
    """Climb with the choice held, choose again, and repeat for as long as that gains.

    Each point is judged under its own choice, which is how the model will judge it.
    """
    target, tolerance = target.adapted(u), COARSE
    if target.adaptive and not target.adaptive.is_bound:
        return _follow(target, box, u, run)
    path, value = [u], Point(target, u).value
    for _ in range(_MOST_CHOICES):
        optimum = run(Climb(target, box, u, tolerance))
        if optimum.value == math.inf:
            return optimum
        u = optimum.u
        target = target.adapted(u)
        point = Point(target, u)
        gain = value - point.value
        least_gain = max(COARSE, point.resolution) if point.value < math.inf else math.inf
        # A maximum is worth locating finely only where one choice is as good as another.
        choices_agree = abs(point.value - optimum.value) < COARSE
        if gain > (-COARSE if choices_agree else 0):
            path, value = path[:-1] + optimum.path, point.value
        best = replace(optimum, u=path[-1], value=value, path=path)
        finely = choices_agree and point.resolution < COARSE
        if not gain > least_gain and (tolerance == FINE or not finely):
            return best
        tolerance = FINE if finely else COARSE
    return replace(best, ending="out of steps")


def _follow(target: Target, box: Box, u: Array, run: Callable[[Climb], Optimum]) -> Optimum:
    """Values under different choices differ by chance, so only what a climb gains counts."""
    path, value, tolerance = [u], Point(target, u).value, COARSE
    for choice in range(_MOST_CHOICES):
        optimum = run(Climb(target, box, u, tolerance))
        if optimum.value == math.inf:
            return optimum
        u, path, gain = optimum.u, path[:-1] + optimum.path, value - optimum.value
        chosen = target.adapted(u)
        same = chosen.likelihood is target.likelihood
        target, value = chosen, Point(chosen, u).value
        # Gains that persist after several choices come from going back and forth between them.
        if tolerance == FINE or (not same and gain < _SETTLED * 2**choice):
            return replace(optimum, value=value, path=path)
        tolerance = FINE if same else COARSE
    return replace(optimum, value=value, path=path, ending="out of steps")
