"""The highest β that held-out rows support, for a fit with one α per weight.

Among many columns, some fit the noise by chance. The evidence keeps them and takes the noise for
smaller than it is, which lets in more: with M ≥ N, until the fit passes through every point. A
row that was held out does not share that chance, so cross-validation sees the noise as it is.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from gp._backend.cpu import CPU
from gp._util.arrays import Array
from gp.bases.summary import Summary
from gp.evidence.decomposition import row_squares
from gp.evidence.relevance import RelevanceLikelihood
from gp.evidence.search import ROUNDING
from gp.evidence.sequential import Sequential

FOLDS = 5
_CLEARLY_WORSE = 3.0  # in the log density of all the held-out rows


class NoisyRows(NamedTuple):
    """Each row stands for ``counts`` equal ones, whose noise has the variance 1/(βw) + yerr²."""

    x: Array
    t: Array
    counts: Array
    weights: Array
    yerr: Array

    @staticmethod
    def plain(x: Array, t: Array) -> "NoisyRows":
        ones = np.broadcast_to(1.0, len(t))
        return NoisyRows(x, t, ones, ones, np.broadcast_to(0.0, len(t)))

    def variances(self, beta: float) -> Array:
        return 1 / (beta * self.weights) + self.yerr**2


def supported_beta(rows: Array, data: NoisyRows, low: Array, high: Array) -> float:
    """Raise β from where all of t is noise, until held-out rows are predicted worse.

    ``rows`` is [Φ t], and ``low`` and ``high`` bound each α. The answer is infinite if the rows
    show no noise, or cannot be split.
    """
    # Folds interleave in the order of x. Copies of a row share one, or each would give it away.
    table = np.column_stack([data.x, data.t])
    _, distinct, ranks = np.unique(table, axis=0, return_index=True, return_inverse=True)
    folds, variance = ranks.ravel() % FOLDS, np.average(rows[:, -1] ** 2, weights=data.counts)
    if not (folds.any() and variance):
        return math.inf
    box = np.array([[*low, 1], [*high, 1]])  # the rows are divided by their deviations
    starts: dict[int, Any] = dict.fromkeys(np.unique(folds).tolist())
    beta, betas, scores = 0.1 / variance, list[float](), list[float]()
    while beta * ROUNDING * variance < 1:
        sums = np.zeros((FOLDS, 2))
        for k, start in starts.items():
            starts[k], sums[k] = _scores(rows, data, folds == k, beta, box, start)
        misfit, log_det = sums.sum(axis=0)
        betas.append(beta)
        scores.append(-(misfit + log_det) / 2)
        only_known_errors = (beta * data.weights * data.yerr**2).min() > 1e3 and len(betas) > 1
        if scores[-1] < max(scores) - _CLEARLY_WORSE or only_known_errors:
            break
        # Longer steps while the errors are far smaller than predicted.
        beta *= max(2, data.counts.sum() / max(4 * misfit, ROUNDING))
    else:  # scores that only level off, as those of three rows can, do not rule out noise
        if scores[-1] > np.median(scores) + _CLEARLY_WORSE:
            return math.inf
    least = _least_beta(rows[distinct] * np.sqrt(data.weights[distinct, None]))
    return max(mean_precision(np.array(betas), np.array(scores)), least)


def mean_precision(betas: Array, log_likelihoods: Array) -> float:
    """1 over the noise's posterior mean variance, under a flat prior on its deviation β^−½."""
    widths = np.gradient(np.log(betas)) / np.sqrt(betas)
    masses = widths * np.exp(log_likelihoods - log_likelihoods.max())
    return float(1 / np.average(1 / betas, weights=masses))


def _least_beta(rows: Array) -> float:
    """The 2.5% quantile of β by least squares on all the columns, which chooses none of them.

    If nearly all matter, a fold lacks the rows to determine them, and takes its errors for noise.
    """
    from scipy.special import chdtri

    spare = len(rows) - (rows.shape[1] - 1)
    if spare < 1:
        return 0.0
    residual = linalg.qr(rows, mode="r")[0][-spare, -1] ** 2
    return float(chdtri(spare, 0.975) / residual) if residual else math.inf


def _scores(
    rows: Array, data: NoisyRows, held: Any, beta: float, box: Array, start: Array | None
) -> tuple[Array, Array]:
    """Fit the other rows. Give the parameters, and the sums of error²/variance and log variance."""
    noise, counts = data.variances(beta), data.counts
    whitened = rows[~held] * np.sqrt(counts / noise)[~held, None]
    likelihood = RelevanceLikelihood(Summary(whitened, round(counts[~held].sum())))
    fit = Sequential(likelihood, *box).maximise(start, 1).evidence  # one round: β has moved little
    design = rows[np.ix_(held, fit.kept)] / np.sqrt(fit.params[fit.kept])
    errors = rows[held, -1] - CPU.matmul(design, fit.weights[:, None])[:, 0]
    variances = noise[held] + row_squares(CPU.matmul(design, fit.root))
    return fit.params, np.array([errors**2 / variances, np.log(variances)]) @ counts[held]
