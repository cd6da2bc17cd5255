"""The uncertainty of a fit's parameters, from the Hessian at its best maximum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.check import Shortfall
from gp.fitting.local.climb import Optimum
from gp.fitting.report.uncertainty import UNDETERMINED, Uncertainty, along_valleys, graded_eigh
from gp.fitting.target import Point, Target


@dataclass(frozen=True)
class Report:
    """What a search has to say of its best maximum."""

    status: str
    n_evaluations: int
    history: Array
    limits: Array  # for each free parameter: −1 on its lower limit, 1 on its upper
    redundant: Sequence[int] = ()
    notes: Sequence[Sequence[str]] = ()  # for each parameter
    remarks: Sequence[str] = ()
    warnings: Sequence[str] = ()  # remarks that are also warned of
    rows: Rows | None = None  # that were fitted, if not all
    has_spread: bool = True  # False for a constant y
    shortfall: Shortfall | None = None  # if an approximation was too coarse


class ErrorBars:
    """Masks, `hessian` and `uncertainty` are over the free parameters, and the rest over all."""

    def __init__(self, target: Target, best: Optimum, report: Report) -> None:
        self.target, self.best, self.report = target, best, report
        self.params, self.free = target.params(best.u), target.constraints.free
        limits = report.limits
        nearest = np.where(limits < 0, target.low, target.high)
        self.on_bound = (limits != 0) & (abs(nearest - best.u) < 1e-5)  # one that the user gave

    @lazy
    def hessian(self) -> Array:
        return Point(self.target, self.best.u).hessian

    @lazy
    def uncertainty(self) -> Uncertainty:
        stopped, information = self.report.limits != 0, self.best.information
        hessian = np.zeros((len(stopped),) * 2) if stopped.all() else self.hessian
        hessian, collinear = along_valleys(hessian, information, self.target.constraints.of_means)
        # Short of a maximum, or where only limits stop the noise, flat directions are no ridges.
        peaked = self.report.status == "converged" and self.report.has_spread
        transform = self.target.constraints.transform
        return Uncertainty(hessian, collinear, self.on_bound, stopped, peaked, transform)

    @lazy
    def cov_of_u(self) -> Array:
        """Infinite variances stand alone in their rows."""
        cov, lost = np.zeros((len(self.params),) * 2), self.free
        if self.report.shortfall is None:
            cov[np.ix_(self.free, self.free)] = self.uncertainty.cov
            lost = self.free[self.uncertainty.lost]
        unknown = [*lost, *self.report.redundant]
        cov[unknown, unknown] = np.inf
        return cov

    @lazy
    def slopes(self) -> Array:
        """dθ/du, and 1 for the parameters that were held."""
        slopes = np.ones(len(self.params))
        slopes[self.free] = self.target.constraints.transform.derivatives(self.best.u)[0]
        return slopes

    def cov(self) -> Array:
        return np.asarray(self.slopes[:, None] * self.cov_of_u * self.slopes)

    def stderr(self) -> Array:
        return np.asarray(self.slopes * np.sqrt(self.cov_of_u.diagonal()))

    def interval(self, level: float) -> Array:
        z = NormalDist().inv_cdf((1 + level) / 2)
        reach = z * np.sqrt(self.cov_of_u.diagonal()[self.free])
        ends = np.column_stack([self.params, self.params])
        ends[self.free] = self.target.constraints.transform.plain(
            self.best.u + np.outer([-1, 1], reach)
        ).T
        ends[list(self.report.redundant)] = 0, np.inf
        return ends

    def log_evidence(self) -> float | None:
        constraints = self.target.constraints
        if len(constraints.priors) < len(self.free) or self.report.limits.any():
            return None
        if (graded_eigh(self.hessian)[0] <= UNDETERMINED**-2).any():
            return None
        log_volume = constraints.transform.log_jacobian(self.best.u).sum()
        log_volume -= np.linalg.slogdet(self.hessian / (2 * math.pi))[1] / 2
        return float(log_volume - self.best.value)
