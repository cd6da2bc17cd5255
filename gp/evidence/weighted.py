"""Bayesian linear regression with known errors, weighted rows and a free intercept.

Centring the rows and dividing each by its deviation leaves the plain model, with one row fewer if
there is an intercept, which is then integrated out (RW 2.45). So the summary, the posterior and
the choice of α are those of `EvidenceApproximation`.

Beside known errors, β changes the rows and so their summary. It then needs a scan of its own.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gp._backend.cpu import CPU
from gp._backend.rows import over_rows
from gp._inputs import read_scalar
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp._util.warn import warn
from gp.bases import FeatureMap
from gp.bases.summary import Summary, augmented, block_height, merge, rotated
from gp.evidence.data import require_room
from gp.evidence.decomposition import Decomposition
from gp.evidence.held_out import NoisyRows, mean_precision, supported_beta
from gp.evidence.posterior import PrunedPosterior, WeightPosterior
from gp.evidence.profile import EvidenceProfile
from gp.evidence.relevance import RelevanceLikelihood
from gp.evidence.search import Found
from gp.evidence.sequential import Sequential
from gp.fitting import FitWarning
from gp.models.weights import best_power

_NEGLIGIBLE = 1e-3  # noise this far below the smallest known error changes nothing
_STEP = math.log(10) / 3  # of the scan, in the log of the noise's deviation
_FLAT = 1e-6  # a prior's precision, beside that of the targets


@dataclass(frozen=True)
class _Whitened:
    summary: Summary  # of the rows, centred and divided by their deviations
    centre: Array  # of [Φ t]; zeros without an intercept
    centre_variance: float  # that the mean of t has, if those deviations are the noise's
    log_jacobian: float  # from the summary's evidence to that of the targets

    @lazy
    def decomposition(self) -> Decomposition:
        return Decomposition(self.summary)


class LinearFit(NamedTuple):
    rows: _Whitened
    posterior: WeightPosterior
    alpha: Any
    beta: float
    log_evidence: float
    status: str
    few_rows: bool  # for the evidence to judge β
    power: float = 1.0  # of the rows' weights

    @property
    def weights(self) -> Array:
        return self.posterior.weights.copy()

    @property
    def intercept(self) -> float:
        return float(self.mean(np.zeros((1, len(self.weights))))[0])

    def mean(self, design: Array) -> Array:
        centre = self.rows.centre
        return np.asarray(centre[-1] + self.posterior.mean(design - centre[:-1]))

    def root(self, design: Array) -> Array:
        """An F with FFᵀ the covariance of the function."""
        level = np.full(len(design), math.sqrt(self.rows.centre_variance / self.posterior.beta))
        return np.column_stack([self.posterior.root(design - self.rows.centre[:-1]), level])


def fit_linear(
    phi: FeatureMap, data: NoisyRows, intercept: bool, ard: bool, alpha: Any, beta: Any
) -> LinearFit:
    """An α or β that is None is fitted. With such a β, only the weights' ratios matter."""

    def trial(power: float) -> tuple[float, LinearFit]:
        weights = data.weights**power
        rows = data._replace(weights=weights / weights.mean()) if beta is None else data
        found = _Regression(phi, rows, intercept, ard, alpha, beta).fit()
        return found.log_evidence, found._replace(power=power)

    found = (best_power(data.weights, trial) if beta is None else trial(1))[1]
    if found.status != "converged":
        warn(f"The fit {found.status}.", FitWarning)
    return found


class _Regression:
    def __init__(
        self, phi: FeatureMap, data: NoisyRows, intercept: bool, ard: bool, alpha: Any, beta: Any
    ) -> None:
        require_room(len(data.t), phi.size)
        self._phi, self._data, self._intercept = phi, data, intercept
        self._n = round(data.counts.sum()) - intercept
        self._ard = ard and self._n > 0
        alpha = None if alpha is None else read_scalar(alpha, "alpha")
        beta = None if beta is None else read_scalar(beta, "beta")
        if not self._n and None in (alpha, beta):
            warn("One row determines only the intercept: alpha and beta are not fitted", FitWarning)
            alpha, beta = alpha or 1.0, beta or 1.0
        given = [alpha] * (phi.size if self._ard else 1) + [beta]
        self._low, self._high = np.array([(v or 0, v or np.inf) for v in given]).T
        self._common = None if data.yerr.any() else self._whitened(1.0)  # which serves every β

    def fit(self) -> LinearFit:
        low, high = self._low[-1], self._high[-1]
        found = self._best(low, high, needs_rows=low < high)
        return self._best(low, self._supported_beta(found.rows.centre)) if found.few_rows else found

    def _best(self, low: float, high: float, needs_rows: bool = False) -> LinearFit:
        """The maximum of the evidence, with β between these bounds."""
        from scipy.optimize import minimize_scalar

        if self._common:
            return self._maximised(self._common, low, high, needs_rows)

        def at(beta: float) -> LinearFit:
            return self._maximised(self._whitened(beta), 1, 1, needs_rows)._replace(beta=beta)

        def cost(log_s: float) -> float:
            return -at(math.exp(-2 * log_s)).log_evidence

        if low == high:
            return at(low)
        # Scan the noise's deviation s from negligible up to the size of t, and refine the best.
        t, yerr = self._data.t, self._data.yerr
        first = math.log(max(_NEGLIGIBLE * yerr[yerr > 0].min(), high**-0.5))
        last = max(math.log(2 * max(abs(t).max(), yerr.max())), first + 1)
        grid = np.linspace(first, last, math.ceil((last - first) / _STEP))
        best = int(np.argmin([cost(log_s) for log_s in grid]))
        around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        return at(math.exp(-2 * minimize_scalar(cost, bounds=around, options={"xatol": 1e-6}).x))

    def _supported_beta(self, centre: Array) -> float:
        """The bound on β where the rows are too few for the maximum of the evidence."""
        data, low, high = self._data, self._low[:-1], self._high[:-1]
        variance = np.average((data.t - centre[-1]) ** 2, weights=data.counts) or 1.0
        if not self._ard:  # no column was chosen, so the evidence is right, but flat
            betas = np.geomspace(0.1, 1e8, 30) / variance
            return mean_precision(betas, np.array([self._best(b, b).log_evidence for b in betas]))
        rows = augmented(self._phi, data.x, data.t) - centre
        if self._intercept:  # which each fold must find for itself
            flat = _FLAT / variance
            rows, low, high = np.c_[np.ones(len(rows)), rows], np.r_[flat, low], np.r_[flat, high]
        return supported_beta(rows, data, low, high)

    def _whitened(self, beta: float) -> _Whitened:
        data, variances = self._data, self._data.variances(beta)
        precisions, origin = data.counts / variances, np.zeros(self._phi.size + 1)
        if self._intercept:  # one of the rows, so that a constant column becomes exactly zero
            heaviest = [precisions.argmax()]
            origin = augmented(self._phi, data.x[heaviest], data.t[heaviest])[0]

        def summarise(x: Array, t: Array, precisions: Array) -> Summary:
            """Of [1 Φ t], whose first column gives the means of the others."""
            rows = np.ones((len(t), len(origin) + 1), order="F")
            rows[:, 1:-1], rows[:, -1] = self._phi.design(x), t
            rows[:, 1:] -= origin
            rows *= np.sqrt(precisions)[:, None]
            return Summary(rotated(rows), len(t))

        whole = over_rows(summarise, merge, [data.x, data.t, precisions], block_height(len(origin)))
        ones, rows = np.hsplit(whole.rows, [1])
        log_jacobian = -(data.counts * np.log(variances)).sum() / 2
        if not self._intercept:
            return _Whitened(Summary(rows, self._n), origin, 0.0, log_jacobian)
        total = (ones**2).sum()
        mean = CPU.matmul(ones.T, rows)[0] / total
        summary = Summary(rows - ones * mean, self._n)
        return _Whitened(summary, origin + mean, 1 / total, log_jacobian - math.log(total) / 2)

    def _maximised(self, rows: _Whitened, least: float, most: float, needs_rows: bool) -> LinearFit:
        """Over α, and over the precision of these rows between two bounds."""
        low, high = np.append(self._low[:-1], least), np.append(self._high[:-1], most)
        posterior: WeightPosterior
        if self._ard:
            found = Sequential(RelevanceLikelihood(rows.summary), low, high, needs_rows).maximise()
            alpha, beta = found.evidence.params[:-1], float(found.evidence.params[-1])
            posterior = PrunedPosterior(rows.summary, alpha, beta)
        else:
            spectrum = rows.decomposition.spectrum
            if (low < high).any():
                found = EvidenceProfile(spectrum, low, high, needs_rows).maximise()
            else:
                found = Found(spectrum.at(low), [], "converged", 0)
            alpha, beta = found.evidence.params.tolist()
            posterior = WeightPosterior(rows.decomposition, alpha, beta)
        log_evidence = found.evidence.log_lh + rows.log_jacobian
        return LinearFit(rows, posterior, alpha, beta, log_evidence, found.status, found.few_rows)
