"""One climb, from a start to a local maximum of the likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import numpy.typing as npt

from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.fitting.local.trust_region import bounded_step, gain, secant_update
from gp.fitting.search.space import Box
from gp.fitting.target import Point, Target

Ending = Literal["converged", "abandoned", "singular", "stalled", "out of steps", "no start"]

# Gains in log likelihood, which no choice of units affects.
FINE, COARSE = 1e-7, 0.02
RIVAL = 3  # a maximum this close to the best is one that the data do not rule out
_NEAR = 0.3  # to the optimum, where the exact Hessian starts to pay
_NEGLIGIBLE = 1e-3, 0.1  # always; and where rounding errors are as large

_IDLE = 0.01  # the information in a log parameter that no longer matters

_MOST_STEPS = 300
_WIDEST = 3.0


@dataclass
class Optimum:
    """Where a climb ended. Its value is the objective's, so lower is better."""

    u: Array
    value: float
    ending: Ending
    n_evaluations: int
    path: list[Array] = field(default_factory=list)
    information: Array = field(default_factory=lambda: np.empty((0, 0)))
    refined: bool = False  # known to need no further climb

    @property
    def idle(self) -> npt.NDArray[np.bool_]:
        """Which parameters have dropped out of the model."""
        return np.asarray(self.information.diagonal() < _IDLE)


@dataclass
class Climb:
    """A trust-region ascent in log parameters, to be run here or by an executor.

    Its curvature is the average information plus a correction. Secant updates estimate the
    correction; near the optimum, the exact Hessian supplies it once slow progress has cost as much.
    """

    target: Target
    box: Box
    start: Array
    tolerance: float = FINE
    cutoff: float = math.inf  # the climb gives up once this value is out of reach
    observe: Callable[[Target, Array, float], None] | None = None
    n_evaluations: int = 0

    @never_trapping
    def screen(self) -> Optimum:
        """The start at its best overall scale, for the price of one factorisation."""
        point = self._visit(self.start)
        u, improvement = self._rescaled(point)
        return Optimum(u, point.value - improvement, "out of steps", self.n_evaluations)

    @never_trapping
    def run(self) -> Optimum:
        here = self.regular_start()
        if here.value == math.inf:
            return Optimum(self.start, math.inf, "no start", self.n_evaluations)
        self._path = [here.u]
        u, improvement = self._rescaled(here)
        if improvement > 1:
            here = self._lower(here, u)
        self._low, self._high = self._limits(here.u)
        here, ending = self._ascend(here)
        if ending == "singular":  # the overall scale can still move, as it changes no conditioning
            here = self._lower(here, self._rescaled(here)[0])
        return Optimum(
            here.u, here.value, ending, self.n_evaluations, self._path, self._information
        )

    def _ascend(self, here: Point) -> tuple[Point, Ending]:
        q = len(here.u)
        radius, correction, corrected, slow_steps = 1.0, np.zeros((q, q)), False, 0
        values: list[float] = []
        for _ in range(_MOST_STEPS):
            F, g = here.information, here.gradient
            self._information = F
            if not np.isfinite(F).all() or not np.isfinite(g).all():
                return here, "stalled"
            if slow_steps > (q + 1) / 2 and self.tolerance == FINE:
                slow_steps = 0
                if (exact := here.affordable_hessian()) is not None:
                    correction, corrected = exact - F, True
            # A parameter that is fading out of the model has an exponential tail, which its true
            # curvature would have us crawl along.
            lively = F.diagonal() > 0.01 * abs(g)
            models = F, F + correction * np.outer(lively, lively)
            room = self._low - here.u, self._high - here.u
            step = bounded_step(g, models[corrected], 1.0, *room)
            promise = gain(g, models[corrected], step)
            if promise < max(self.tolerance, here.resolution):
                if self.tolerance == FINE and promise > 0:
                    here = self._lower(here, np.clip(here.u + step, self._low, self._high))
                return here, "converged"
            values.append(here.value)
            if (
                len(values) > 3
                and here.value - 3 * (promise + values[-3] - here.value) > self.cutoff
            ):
                return here, "abandoned"
            slow_steps += promise < _NEAR

            here.release()
            blocked, roughness = False, 0.0
            while True:
                B = models[corrected]
                step = bounded_step(g, B, radius, *room)
                length, expected = float(np.sqrt(step @ step)), gain(g, B, step)
                if expected < max(self.tolerance / 10, 1e-5 * promise):
                    # Steps this short fail only where rounding errors or singularity rule.
                    if promise < np.clip(3 * roughness, *_NEGLIGIBLE) and not blocked:
                        return here, "converged"
                    return here, "singular" if blocked else "stalled"
                trial = self._visit(np.clip(here.u + step, self._low, self._high))
                gained = here.value - trial.value
                blocked |= trial.value == math.inf
                errors = [abs(gain(g, each, step) - gained) for each in models]
                if errors[not corrected] < errors[corrected] / 1.5:
                    corrected = not corrected
                if gained < 0.2 * expected:
                    radius = length / (2 if gained > 0 else 4)
                elif gained > 0.6 * expected:
                    radius = min(max(radius, 2 * length), _WIDEST)
                if gained > 0:
                    break
                roughness = -gained
                del trial
            known = (F + trial.information) / 2
            correction = secant_update(correction, step, trial.gradient - g, known)
            here = trial
            self._path.append(here.u)
        return here, "out of steps"

    def _visit(self, u: Array) -> Point:
        self.n_evaluations += 1
        point = Point(self.target, u)
        if self.observe:
            self.observe(self.target, u, point.value)
        return point

    def _lower(self, here: Point, u: Array) -> Point:
        here.release()
        trial = self._visit(u)
        if trial.value > here.value:
            return here
        self._path.append(u)
        return trial

    def regular_start(self) -> Point:
        """The start, with its scales shrunk and its noise raised until it can be evaluated."""
        point = self._visit(self.start)
        for attempt in range(20):
            if point.value < math.inf:
                break
            stride = 0.35 * (1 + attempt // 4)
            u = np.clip(point.u + stride * self.box.loosening, self.target.low, self.target.high)
            if (u == point.u).all():
                break
            point.release()
            point = self._visit(u)
        return point

    def _rescaled(self, point: Point) -> tuple[Array, float]:
        """The point with the covariance's overall scale at its best, and what that gains."""
        scaling, target = self.box.scaling, self.target
        if scaling is None or point.value == math.inf:
            return point.u, 0.0
        q, n = point.misfit
        if not (q > 0 and n > 0):
            return point.u, 0.0
        u = point.u + math.log(q / n) * scaling
        if (u < target.low).any() or (u > target.high).any():
            return point.u, 0.0
        priors = target.log_prior(u) - target.log_prior(point.u)
        improvement = (q - n - n * math.log(q / n)) / 2 + priors
        if not improvement > 0:
            return point.u, 0.0
        return np.clip(u, *self._limits(point.u)), improvement

    def _limits(self, start: Array) -> tuple[Array, Array]:
        """The box, in which automatic limits make room for a start beyond them."""
        return np.minimum(self.box.low, start), np.maximum(self.box.high, start)
