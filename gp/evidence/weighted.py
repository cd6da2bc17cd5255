"""Bayesian linear regression with known errors, weighted rows and a free intercept.

Centring the rows and dividing each by its deviation leaves the plain model, with one row fewer if
there is an intercept, which is then integrated out (RW 2.45). So the summary, the posterior and
the choice of α are those of `EvidenceApproximation`.

Beside known errors, β changes the rows and so their summary. It then needs a scan of its own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gp._backend.cpu import CPU
from gp._inputs import read_scalar
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp._util.warn import warn
from gp.bases.bound import Identity
from gp.bases.summary import Summary, merge_all, summarise_all
from gp.evidence.decomposition import Decomposition
from gp.evidence.fitting import best_of
from gp.evidence.posterior import PrunedPosterior, WeightPosterior
from gp.evidence.profile import EvidenceProfile
from gp.evidence.pruning import status_for
from gp.evidence.refits import Refits, folds_of
from gp.evidence.relevance import RelevanceLikelihood
from gp.evidence.sequential import Sequential, pruned_posterior
from gp.fitting import FitWarning

_NEGLIGIBLE = 1e-3  # noise this far below the smallest known error changes nothing
_SCANS_PER_DECADE = 3


@dataclass(frozen=True)
class Table:
    """A design and its targets. Each row stands for ``counts`` equal observations."""

    Phi: Array
    y: Array
    counts: Array
    intercept: bool


class WeightedRegression:
    """A row's noise has the variance 1/(β weight) + yerr². An α or β that is None is fitted.

    New observations have the weight 1, and the median of the known errors.
    """

    def __init__(
        self, table: Table, weights: Array, yerr: Array | None, alpha: Any, beta: Any, ard: bool
    ) -> None:
        alpha = None if alpha is None else read_scalar(alpha, "alpha")
        beta = None if beta is None else read_scalar(beta, "beta")
        if table.intercept and table.counts.sum() == 1 and None in (alpha, beta):
            warn("One row determines only the intercept: alpha and beta are not fitted", FitWarning)
            alpha, beta = (1.0 if each is None else each for each in (alpha, beta))
        if yerr is None or not yerr.any():
            fit = _Whitened(table, weights**-0.5, alpha, beta, ard)
            self.beta, self._noise_variance = fit.posterior.beta, 1 / fit.posterior.beta
        else:

            def at(s: float) -> _Whitened:
                return _Whitened(table, np.hypot(s / np.sqrt(weights), yerr), alpha, 1.0, ard)

            s = _best_noise(at, table.y, yerr) if beta is None else beta**-0.5
            fit, self.beta, self._noise_variance = at(s), s**-2, s**2 + np.median(yerr) ** 2
        if fit.status != "converged":
            warn(f"The fit {fit.status}.", FitWarning)
        self._fit, self.alpha, self.log_evidence = fit, fit.alpha, fit.log_evidence
        self.weights = fit.posterior.weights.copy()
        self.intercept = float(fit.y_mean - fit.centre @ self.weights)

    def mean(self, design: Array) -> Array:
        return self._fit.y_mean + self._fit.posterior.mean(design - self._fit.centre)

    def root(self, design: Array) -> tuple[Array, float]:
        """F and v, such that new observations have the covariance FFᵀ + vI."""
        fit, centred = self._fit, design - self._fit.centre
        root = fit.refits.root(centred)
        excess = 1 + fit.refits.excess * fit.posterior.beta
        level = np.full((len(design), 1), math.sqrt(excess * fit.y_mean_variance))
        return np.hstack([root, level]), excess * self._noise_variance


class _Whitened:
    """The fit in which the noise has the variances deviations² / β."""

    posterior: WeightPosterior

    def __init__(
        self, table: Table, deviations: Array, alpha: float | None, beta: float | None, ard: bool
    ) -> None:
        precisions, (n, size) = table.counts / deviations**2, table.Phi.shape
        rows, origin = np.column_stack([table.Phi, table.y]), np.zeros(size + 1)
        if table.intercept:
            # About one of the rows first, so that a constant column becomes exactly zero.
            origin = rows[precisions.argmax()].copy()
            rows -= origin
            mean = CPU.matmul(rows.T, precisions[:, None] / precisions.sum())[:, 0]
            rows -= mean
            origin += mean
        rows *= np.sqrt(precisions)[:, None]
        self.centre, self.y_mean = origin[:-1], float(origin[-1])

        def summarised(part: slice) -> Summary:
            found = summarise_all(Identity(tuple(range(size))), rows[part, :-1], rows[part, -1])
            return Summary(found.rows, round(table.counts[part].sum()))

        self._folds = [summarised(part) for part in folds_of(n)] if ard else []
        whole = merge_all(self._folds) if self._folds else summarised(slice(None))
        summary = Summary(whole.rows, whole.n - table.intercept)
        given = [alpha] * (size if ard else 1) + [beta]
        self._box = np.array([(0, np.inf) if each is None else (each, each) for each in given]).T
        log_lh = self._maximise(summary, ard) if summary.n else self._keep(summary, alpha, beta)
        self.y_mean_variance = table.intercept / (self.posterior.beta * precisions.sum())
        log_jacobian = (table.counts * np.log(deviations)).sum()
        self.log_evidence = log_lh - log_jacobian - table.intercept * np.log(precisions.sum()) / 2

    def _maximise(self, summary: Summary, ard: bool) -> float:
        if ard:
            likelihood = RelevanceLikelihood(summary)
            found = Sequential(likelihood, *self._box).run()
            params, self.status = found.history[-1], status_for(found)
            self.alpha: Any = params[:-1]
            self.posterior = PrunedPosterior(summary, self.alpha, float(params[-1]))
            return likelihood.at(params).log_lh
        decomposition, (params, high) = Decomposition(summary), self._box
        self.status = "converged"
        if (params < high).any():
            best, self.status = best_of(
                EvidenceProfile(decomposition.spectrum, *self._box).maxima()
            )
            params = best.params
        self.alpha = float(params[0])
        self.posterior = WeightPosterior(decomposition, self.alpha, float(params[1]))
        return decomposition.spectrum.at(params).log_lh

    def _keep(self, summary: Summary, alpha: Any, beta: Any) -> float:
        """The intercept has used up the only row."""
        self.alpha, self.status = alpha, "converged"
        self.posterior = WeightPosterior(Decomposition(summary), alpha, beta)
        return 0.0

    @lazy
    def refits(self) -> Refits:
        """Without `ard` there are no folds, and this is the posterior alone."""
        return Refits(self.posterior, self._folds, lambda rows: pruned_posterior(rows, *self._box))


def _best_noise(at: Callable[[float], _Whitened], y: Array, yerr: Array) -> float:
    """Scan the noise from negligible up to the size of y, and refine the best."""
    from scipy.optimize import minimize_scalar

    def cost(log_s: float) -> float:
        return -float(at(math.exp(log_s)).log_evidence)

    low = math.log(_NEGLIGIBLE * yerr[yerr > 0].min())
    high = math.log(2 * max(abs(y).max(), yerr.max()))
    grid = np.linspace(low, high, math.ceil(_SCANS_PER_DECADE * (high - low) / math.log(10)))
    best = int(np.argmin([cost(log_s) for log_s in grid]))
    around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return math.exp(minimize_scalar(cost, bounds=around, options={"xatol": 1e-6}).x)
