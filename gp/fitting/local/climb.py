"""One climb, from a start to a local maximum of the likelihood.

It minimises the objective, which is minus the log of the likelihood and priors, over the
transformed parameters u. The method is Nocedal and Wright's algorithm 4.1, within bounds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import numpy.typing as npt

from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.fitting.local.quadratic_model import QuadraticModel
from gp.fitting.local.trust_region import (
    FIRST_RADIUS,
    bounded_step,
    next_radius,
    predicted_reduction,
)
from gp.fitting.search.space import Box
from gp.fitting.target import Point, Target

Ending = Literal["converged", "abandoned", "singular", "stalled", "out of steps", "no start"]

# Differences in log likelihood, which no choice of units affects.
FINE, COARSE = 1e-7, 0.02  # tolerances: a climb has converged when less than this is left to gain
PLAUSIBLE = 3  # a maximum this close to the best is one that the data do not rule out
_NEAR = 0.3  # to the optimum, where the exact Hessian starts to pay
_NEGLIGIBLE = 1e-3, 0.1  # always; and where rounding errors are as large
_WORTH_RESCALING = 1  # a gain for which the start is evaluated again, at its best overall scale

_IDLE = 0.01  # the information in an entry of u that no longer matters

_MOST_STEPS = 300
# A step is too short to try if it predicts less than either fraction: of the tolerance, or of what
# is left to gain.
_SHORT_OF_TOLERANCE, _SHORT_OF_REMAINING = 0.1, 1e-5
_MARGIN = 3  # on estimates of the gain still to come, and of rounding errors

# A start that cannot be evaluated is moved in u, by a stride that grows after every few attempts.
_MOST_ATTEMPTS, _STRIDE, _ATTEMPTS_PER_STRIDE = 20, 0.35, 4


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


def distinct(optima: list[Optimum], tolerance: float = 1.0) -> list[Optimum]:
    """The best first. Of those whose values agree to this tolerance, only the earliest."""
    found: list[Optimum] = []
    for optimum in optima:
        if all(abs(optimum.value - other.value) > tolerance for other in found):
            found.append(optimum)
    return sorted(found, key=lambda optimum: optimum.value)


@dataclass
class Climb:
    """A trust-region search from one start, to be run here or by an executor."""

    target: Target
    box: Box
    start: Array
    tolerance: float = FINE
    cutoff: float = math.inf  # the climb gives up once this value is out of reach
    observe: Callable[[Target, Array, float], None] | None = None
    n_evaluations: int = 0
    _accuracy: float = 0.0  # that the values need

    @never_trapping
    def screen(self) -> Optimum:
        """The start at its best overall scale, for the price of one factorisation."""
        self._accuracy = _WORTH_RESCALING
        point = self._visit(self.start)
        u, improvement = self._rescaled(point)
        return Optimum(u, point.value - improvement, "out of steps", self.n_evaluations)

    @never_trapping
    def run(self) -> Optimum:
        self._accuracy = _SHORT_OF_TOLERANCE * self.tolerance
        here = self.regular_start()
        if here.value == math.inf:
            return Optimum(self.start, math.inf, "no start", self.n_evaluations)
        self._path = [here.u]
        u, improvement = self._rescaled(here)
        if improvement > _WORTH_RESCALING:
            here = self._better_of(here, u)
        self._low, self._high = self._limits(here.u)
        self._model, self._radius = QuadraticModel(len(here.u)), FIRST_RADIUS
        here, ending = self._iterate(here)
        if ending == "singular":  # the overall scale can still move, as it changes no conditioning
            here = self._better_of(here, self._rescaled(here)[0])
        return Optimum(
            here.u, here.value, ending, self.n_evaluations, self._path, self._model.information
        )

    def _iterate(self, here: Point) -> tuple[Point, Ending]:
        """Model the objective, test for convergence, and take a step, until the climb ends."""
        model, steps_near_optimum = self._model, 0
        hessian_cost = (len(here.u) + 1) / 2  # in steps
        values: list[float] = []
        for _ in range(_MOST_STEPS):
            model.expand_at(here)
            if not model.is_finite:
                return here, "stalled"
            # The exact Hessian is worth its cost once slow progress has cost as much.
            if steps_near_optimum > hessian_cost and self.tolerance == FINE:
                steps_near_optimum = 0
                if (hessian := here.affordable_hessian()) is not None:
                    model.use_hessian(hessian)

            # What is left to gain is judged at a fixed radius, as a small one would hide it.
            step, remaining = self._solve_subproblem(here, FIRST_RADIUS)
            if remaining < max(self.tolerance, here.resolution):
                if self.tolerance == FINE and remaining > 0:
                    here = self._better_of(here, self._moved(here, step))
                return here, "converged"
            values.append(here.value)
            if self._cannot_reach_cutoff(values, remaining):
                return here, "abandoned"
            steps_near_optimum += remaining < _NEAR

            outcome = self._take_step(here, remaining)
            if not isinstance(outcome, Point):
                return here, outcome
            here = outcome
            self._path.append(here.u)
        return here, "out of steps"

    def _take_step(self, here: Point, remaining: float) -> Point | Ending:
        """Shrink the region until a step lowers the objective, or say why none does."""
        here.release()
        least = max(_SHORT_OF_TOLERANCE * self.tolerance, _SHORT_OF_REMAINING * remaining)
        met_singular, last_rise = False, 0.0
        while True:
            step, predicted = self._solve_subproblem(here, self._radius)
            if predicted < least:
                break
            trial = self._visit(self._moved(here, step))
            actual = here.value - trial.value
            self._radius = next_radius(self._radius, step, actual / predicted)
            self._model.choose_curvature(step, actual)
            if actual > 0:
                self._model.update_correction(step, trial)
                return trial
            met_singular |= trial.value == math.inf
            last_rise = -actual
            trial.release()
        # Steps this short fail only at a singular matrix, or through rounding errors, whose size
        # the last rise then shows.
        if met_singular:
            return "singular"
        return "converged" if remaining < np.clip(_MARGIN * last_rise, *_NEGLIGIBLE) else "stalled"

    def _solve_subproblem(self, here: Point, radius: float) -> tuple[Array, float]:
        """The model's best step within the radius and the limits, and the reduction it predicts."""
        g, B = self._model.g, self._model.B
        step = bounded_step(g, B, radius, self._low - here.u, self._high - here.u)
        return step, predicted_reduction(g, B, step)

    def _cannot_reach_cutoff(self, values: list[float], remaining: float) -> bool:
        """Judged by the predicted gain and that of the last two steps. The first is atypical."""
        if len(values) <= 3:
            return False
        return values[-1] - _MARGIN * (remaining + values[-3] - values[-1]) > self.cutoff

    def _moved(self, here: Point, step: Array) -> Array:
        """Rounding must not carry a step beyond the limits."""
        return np.clip(here.u + step, self._low, self._high)

    def _visit(self, u: Array) -> Point:
        self.n_evaluations += 1
        point = Point(self.target.within(self._accuracy), u)
        if self.observe:
            self.observe(self.target, u, point.value)
        return point

    def _better_of(self, here: Point, u: Array) -> Point:
        here.release()
        trial = self._visit(u)
        if trial.value > here.value:
            return here
        self._path.append(u)
        return trial

    def regular_start(self) -> Point:
        """The start, with its scales shrunk and its noise raised until it can be evaluated."""
        point = self._visit(self.start)
        for attempt in range(_MOST_ATTEMPTS):
            if point.value < math.inf:
                break
            stride = _STRIDE * (1 + attempt // _ATTEMPTS_PER_STRIDE)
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
