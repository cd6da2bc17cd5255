"""The quadratic model of the objective that a climb keeps, and how it learns the curvature."""

import numpy as np

from gp._util.arrays import Array
from gp.fitting.local.trust_region import predicted_reduction, secant_update
from gp.fitting.target import Point

# A parameter whose information is below this fraction of its gradient is dropping out of the model.
_DROPPING_OUT = 0.01
_SWITCH = 1.5  # the other B takes over when it predicts a reduction this many times better


class QuadraticModel:
    """m(s) = gᵀs + ½sᵀBs, for a step s in u from the present point.

    B is the average information F, or F plus a correction, whichever has lately predicted better
    (Dennis, Gay and Welsch 1981). Secant updates estimate the correction, and the exact Hessian can
    supply it.
    """

    def __init__(self, size: int) -> None:
        self._correction = np.zeros((size, size))
        self._use_correction = False

    def expand_at(self, point: Point) -> None:
        self.information, self.g = point.information, point.gradient

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.information).all() and np.isfinite(self.g).all())

    @property
    def B(self) -> Array:
        return self._curvature(self._use_correction)

    def use_hessian(self, hessian: Array) -> None:
        self._correction, self._use_correction = hessian - self.information, True

    def choose_curvature(self, step: Array, reduction: float) -> None:
        """Switch to the other B if it would have predicted this step's reduction much better."""
        present, other = (
            abs(predicted_reduction(self.g, self._curvature(corrected), step) - reduction)
            for corrected in (self._use_correction, not self._use_correction)
        )
        if other < present / _SWITCH:
            self._use_correction = not self._use_correction

    def update_correction(self, step: Array, end: Point) -> None:
        """Learn from the change in the gradient over an accepted step."""
        known = (self.information + end.information) / 2
        self._correction = secant_update(self._correction, step, end.gradient - self.g, known)

    def _curvature(self, corrected: bool) -> Array:
        if not corrected:
            return self.information
        # The objective has an exponential tail in a parameter that is dropping out. With its true
        # curvature the steps along that tail would be short, so it gets no correction.
        kept = self.information.diagonal() > _DROPPING_OUT * abs(self.g)
        return np.asarray(self.information + self._correction * np.outer(kept, kept))
