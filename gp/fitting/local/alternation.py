"""Climbing a likelihood whose inducing points, or the like, follow the parameters."""

import math
from collections.abc import Callable
from dataclasses import replace

from gp._util.arrays import Array
from gp.fitting.local.climb import COARSE, FINE, Climb, Optimum
from gp.fitting.search.space import Box
from gp.fitting.target import Point, Target

_MOST_CHOICES = 12


def alternate(target: Target, box: Box, u: Array, run: Callable[[Climb], Optimum]) -> Optimum:
    """Climb with the choice held, choose again, and repeat for as long as that gains.

    Each point is judged under its own choice, which is how the model will judge it.
    """
    target, tolerance = target.adapted(u), COARSE
    path, value = [u], Point(target, u).value
    for _ in range(_MOST_CHOICES):
        optimum = run(Climb(target, box, u, tolerance))
        if optimum.value == math.inf:
            return optimum
        u = optimum.u
        target = target.adapted(u)
        point = Point(target, u)
        own = point.value
        worthwhile = max(COARSE, point.resolution) if own < math.inf else math.inf
        gain = value - own
        # A maximum is worth locating finely only where one choice is as good as another.
        indifferent = abs(own - optimum.value) < COARSE
        if gain > (-COARSE if indifferent else 0):
            path, value = path[:-1] + optimum.path, own
        best = replace(optimum, u=path[-1], value=value, path=path)
        if not gain > worthwhile and (tolerance == FINE or not indifferent):
            return best
        tolerance = FINE if indifferent else COARSE
    return replace(best, ending="out of steps")
