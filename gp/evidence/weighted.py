"""Bayesian linear regression with known errors and a free intercept.

Dividing each row by its deviation, and leaving out the direction in which the intercept moves them,
leaves a plain `EvidenceApproximation`. Its evidence has the intercept integrated out (RW 2.45).

A `GP` with a linear kernel and a constant mean is the same model, but costs O(N³) in place of
O(NM²). Nor can `maximise` choose the noise here: it needs derivatives, and the noise changes the
rows and so the whole decomposition. That is why the noise has a scan of its own.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from gp._backend.cpu import CPU
from gp._inputs import read_errors, read_points, read_scalar, read_values
from gp._util.arrays import Array
from gp._util.warn import warn
from gp.bases import bind
from gp.evidence.model import EvidenceApproximation
from gp.evidence.request import given_precisions
from gp.fitting import FitResult, FitWarning
from gp.inference.data import Data

_NEGLIGIBLE = 1e-3  # noise this far below the smallest known error changes nothing
_SCANS_PER_DECADE = 3


class _WhitenedFit(NamedTuple):
    """A fit at one level of noise, to rows that are centred and divided by their deviations."""

    model: EvidenceApproximation
    centre: Array  # of the design's rows
    y_mean: float  # weighted, as the centre is
    y_mean_variance: float
    log_evidence: float
    result: FitResult | None


class WeightedRegression:
    """Noise has the variance 1/β + yerr². An α or β that is None is fitted.

    New observations have the median of the known errors.
    """

    def __init__(
        self,
        basis: Any,
        x: Any,
        y: Any,
        yerr: Any,
        alpha: float | None,
        beta: float | None,
        intercept: bool,
    ) -> None:
        points, self._layout = read_points(x, "X")
        y, yerr = read_values(y, "y"), read_errors(yerr, points)
        data = Data(points, self._layout, y, yerr)
        data.check_lengths("y", "yerr")
        self._basis = bind(basis, points, self._layout)
        CPU.require(4 * len(y) * self._basis.size, "The design matrix", "Use fewer functions.")
        Phi = self._basis.design(points)
        if intercept and len(y) == 1 and None in (alpha, beta):
            warn("One row determines only the intercept: alpha and beta are not fitted", FitWarning)
            alpha, beta = (1.0 if each is None else each for each in (alpha, beta))

        if yerr is None or not yerr.any():
            self._fit = _fit_whitened(Phi, y, np.ones(len(y)), alpha, beta, intercept)
            self.beta = float(self._fit.model.beta)
        else:

            def at(s: float) -> _WhitenedFit:
                return _fit_whitened(Phi, y, np.hypot(s, yerr), alpha, 1.0, intercept)

            s = _best_noise(at, y, yerr) if beta is None else read_scalar(beta, "beta") ** -0.5
            self._fit, self.beta = at(s), s**-2
        if self._fit.result:
            self._fit.result._warn_unless_converged()
        self._noise_variance = 1 / self.beta + data.median_error**2
        self.alpha, self.log_evidence = float(self._fit.model.alpha), self._fit.log_evidence
        self.weights = self._fit.model.mN.copy()
        self.intercept = float(self._fit.y_mean - self._fit.centre @ self.weights)

    def mean(self, xo: Any) -> Array:
        return self._fit.y_mean + self._fit.model.mean(self._rows(xo))

    def var(self, xo: Any, *, noise: bool) -> Array:
        added = self._fit.y_mean_variance + noise * self._noise_variance
        return self._fit.model.var(self._rows(xo)) + added

    def cov(self, xo: Any, *, noise: bool) -> Array:
        covariance = self._fit.model.cov(self._rows(xo))
        covariance += self._fit.y_mean_variance
        covariance[np.diag_indices(len(covariance))] += noise * self._noise_variance
        return covariance

    def _rows(self, xo: Any) -> Array:
        return self._basis.design(self._layout.read(xo, "X")) - self._fit.centre


def _fit_whitened(
    Phi: Array,
    y: Array,
    deviations: Array,
    alpha: float | None,
    beta: float | None,
    intercept: bool,
) -> _WhitenedFit:
    """Fit the model whose noise variances are deviations² / β."""
    precisions = deviations**-2
    shares = intercept * precisions / precisions.sum()
    centre, y_mean = np.einsum("i,ij->j", shares, Phi), float((shares * y).sum())
    fixed = given_precisions(alpha, beta)
    rows = (Phi - centre) / deviations[:, None], (y - y_mean) / deviations
    if intercept:
        unit = np.sqrt(shares)
        rows = _in_complement(unit, rows[0]), _in_complement(unit, rows[1])
    model = EvidenceApproximation(None, *rows, **fixed)
    result = model._fit_without_warning(fixed) if len(fixed) < 2 else None
    y_mean_variance = float(intercept / (model.beta * precisions.sum()))
    log_jacobian = np.log(deviations).sum() + intercept * math.log(precisions.sum()) / 2
    log_evidence = float(model.log_evidence - log_jacobian)
    return _WhitenedFit(model, centre, y_mean, y_mean_variance, log_evidence, result)


def _in_complement(unit: Array, columns: Array) -> Array:
    """Columns at right angles to a positive unit vector, in the n − 1 directions that are left.

    A Householder reflection takes that vector to the first axis, and so their first row to zero.
    """
    return np.asarray(columns[1:] - np.multiply.outer(unit[1:] / (1 + unit[0]), columns[0]))


def _best_noise(at: Callable[[float], _WhitenedFit], y: Array, yerr: Array) -> float:
    """Scan the noise from negligible up to the size of y, and refine the best."""

    def cost(log_s: float) -> float:
        return -at(math.exp(log_s)).log_evidence

    low = math.log(_NEGLIGIBLE * yerr[yerr > 0].min())
    high = math.log(2 * max(abs(y).max(), yerr.max()))
    grid = np.linspace(low, high, math.ceil(_SCANS_PER_DECADE * (high - low) / math.log(10)))
    best = int(np.argmin([cost(log_s) for log_s in grid]))
    around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return math.exp(minimize_scalar(cost, bounds=around, options={"xatol": 1e-6}).x)
