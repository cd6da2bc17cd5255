"""The parameters at which a user's kernel is a covariance function.

Beyond them, noise can hide the kernel's negative eigenvalues. The likelihood then rises as the two
come to cancel, and predictions grow without limit.
"""

import math
from typing import Any

import numpy as np
from scipy import linalg

from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array
from gp._util.user_code import user_code
from gp.fitting.search.space import Space
from gp.fitting.search.starts import moved
from gp.fitting.target import Point, Target

_MOST_ROWS = 300
# Negative eigenvalues, over the largest: more than rounding leaves in any kernel; and at an edge.
_INDEFINITE, _ROUNDING = 1e-7, 1e-11
_BISECTIONS = 24


class Definiteness:
    """Judged on some rows of a model's x. Built-in kernels need no judging."""

    def __init__(self, model: Any, x: Array) -> None:
        self._model = model if user_code(getattr(model, "K", None)) else None
        self._x = x[:: 1 + len(x) // _MOST_ROWS]

    def holds(self, params: Array, tolerance: float = _INDEFINITE) -> bool:
        """Whether the kernel is positive semi-definite at a model's ``params``."""
        if self._model is None:
            return True
        trial = self._model._snapshot()
        trial.params = params
        x = self._x[:, 0] if trial._layout.ndim == 1 else self._x
        with np.errstate(all="ignore"):
            K = KernelTiles(trial.K, trial._layout).fill(x, x)
        if not np.isfinite(K).all():
            return False
        values = linalg.eigvalsh(K)
        return bool(values[0] >= -tolerance * values[-1])

    def confining(self, space: Space, target: Target, u: Array) -> Space | None:
        """If u is outside, a space that ends at the edge which costs least to go back to."""
        if self._model is None or Point(target, u).value == math.inf:
            return None
        if self.holds(target.params(u)):
            return None
        edges = [
            (k, edge)
            for k in range(len(u))
            if space.roles[k].owner == "kernel"
            and (edge := self._edge(target, u, k, space)) is not None
        ]
        if not edges:
            return None
        k, edge = min(edges, key=lambda each: Point(target, each[1]).value)
        low, high = space.constraints.low.copy(), space.constraints.high.copy()
        (high if edge[k] < u[k] else low)[k] = space.constraints.transform.plain(edge)[k]
        return space.within(low, high, target.params(edge)) if low[k] < high[k] else None

    def _edge(self, target: Target, u: Array, k: int, space: Space) -> Array | None:
        """u with entry k moved just inside, if that can be done within its plausible range."""

        def inside(point: Array) -> bool:
            return self.holds(target.params(point), _ROUNDING)

        ends = sorted([space.typical[k], space.low[k], space.high[k]], key=lambda e: abs(e - u[k]))
        if (good := next(filter(inside, (moved(u, k, end) for end in ends)), None)) is None:
            return None
        for _ in range(_BISECTIONS):
            middle = (good + u) / 2
            good, u = (middle, u) if inside(middle) else (good, middle)
        return good
