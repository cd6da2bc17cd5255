"""The distribution of new observations, where the latent function is a mixture of Gaussians."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from gp._util.arrays import Array, Rows, blocks
from gp.fitting.prediction import Mixture
from gp.likelihoods import Likelihood

_BLOCK = 2**12  # of points, each of which has some tens of nodes
_MOST_STEPS = 100
_CLOSE = 1e-10  # in normal scores; or between counts, as a share of them


@dataclass(frozen=True)
class LatentMixture(Mixture):
    """Each component is seen through its own likelihood or, without ``noise``, the link alone."""

    likelihoods: tuple[Likelihood, ...]
    noise: bool
    squares: Array  # (k, m): the observations' squared scales, which only Student's t has
    ceiling: float  # see `Likelihood._ceiling`

    @classmethod
    def joined(cls, weights: Array, parts: Sequence[Self]) -> Self:
        likelihoods = tuple(part.likelihoods[0] for part in parts)
        squares = np.vstack([part.squares for part in parts])
        return replace(super().joined(weights, parts), likelihoods=likelihoods, squares=squares)

    def moments(self) -> tuple[Array, Array]:
        means, variances = np.empty((2, *self.means.shape))
        with np.errstate(over="ignore", invalid="ignore"):  # a vague log rate has vast moments
            for rows in blocks(means.shape[1], _BLOCK):
                for k, each in enumerate(self.likelihoods):
                    latent = self.means[k, rows], self.variances[k, rows]
                    mean, var = each._response_moments(*latent, self.ceiling)
                    scatter = each._scatter(mean, var, self.squares[k, rows]) if self.noise else 0
                    means[k, rows], variances[k, rows] = mean, var + scatter
            mean, std = Mixture(self.weights, means, variances).moments()
        return mean, np.where(mean < np.inf, std, np.inf)

    def log_density(self, y: Array) -> Array:
        """Of new observations, if there is one component."""
        (likelihood,), found = self.likelihoods, np.empty(len(y))
        for rows in blocks(len(y), _BLOCK):
            latent = self.means[0, rows], self.variances[0, rows], self.squares[0, rows]
            found[rows] = likelihood._log_predictive(y[rows], *latent)
        return found

    def _quantile(self, probability: float) -> Array:
        """It passes the ceiling only as far as it would at the trusted variance."""
        found = self._uncapped_quantile(probability)
        if (over := found > self.ceiling).any():
            part, trusted = self._take(over), self.likelihoods[0]._trusted_variance
            narrow = replace(part, variances=np.minimum(part.variances, trusted))
            found[over] = narrow._uncapped_quantile(probability).clip(self.ceiling, found[over])
        return found

    def _uncapped_quantile(self, probability: float) -> Array:
        first = self.likelihoods[0]
        if not self.noise:
            return first._response(Mixture._quantile(self, probability))
        found = np.empty(self.means.shape[1])
        for block in blocks(len(found), _BLOCK):
            part = self._take(block)
            mean, std = Mixture.moments(part)
            centre, zero = first._response(mean), np.zeros(len(mean))
            if first._whole:  # on the scale of log(1 + y), they are not far from normal
                scatter = first._scatter(centre, zero, zero)
                scale = np.hypot(centre * std, np.sqrt(scatter)) / (1 + centre)
                found[block] = _search(part._cdf, probability, np.log1p(centre), scale, True)
            else:
                scale = np.sqrt(std**2 + part.squares[0])
                shifted = replace(part, means=part.means - centre)
                found[block] = centre + _search(shifted._cdf, probability, zero, scale, False)
        return found

    def _take(self, rows: Any) -> Self:
        means, variances = self.means[:, rows], self.variances[:, rows]
        return replace(self, means=means, variances=variances, squares=self.squares[:, rows])

    def _cdf(self, y: Array, rows: Rows) -> Array:
        part = self._take(rows)
        components = zip(part.likelihoods, part.means, part.variances, part.squares, strict=True)
        each = [likelihood._cdf(y, *latent) for likelihood, *latent in components]
        return np.asarray(np.einsum("k,km->m", self.weights, each))


def _search(
    cdf: Callable[[Array, Rows], Array],
    probability: float,
    centre: Array,
    scale: Array,
    whole: bool,
) -> Array:
    """The least y whose ``cdf`` reaches the probability, by secants within a shrinking bracket.

    The secants are of normal scores against y or, for a ``whole`` y, against log(1 + y).
    """
    wanted, found, rows = ndtri(probability), np.empty(len(centre)), np.arange(len(centre))
    low, high = np.full(len(rows), -1.0 if whole else -np.inf), np.full(len(rows), np.inf)
    trial, last, last_miss = centre + wanted * scale, *np.full((2, len(rows)), np.nan)
    for _ in range(_MOST_STEPS):
        y = trial
        if whole:
            y = np.clip(np.floor(np.expm1(np.minimum(trial, 700))), low + 1, high - 1)
        with np.errstate(all="ignore"):
            miss = ndtri(np.clip(cdf(y, rows), 0, 1)) - wanted
            low, high = np.where(miss < 0, y, low), np.where(miss < 0, high, y)
            found[rows] = high if whole else y
            if whole:
                going = high > np.maximum(low + 1, low * (1 + _CLOSE))
                here, ends = np.log1p(y), np.log1p([np.maximum(low, 0), high])
            else:
                going, here, ends = (abs(miss) > _CLOSE) & (scale > 0), y, np.array([low, high])
            secant = (here - last) / (miss - last_miss)
            scale = np.where((secant > 0) & (secant < np.inf), secant, scale * (2 - np.isnan(last)))
            trial = here - np.clip(miss, -3, 3) * scale
            outside = ((trial < ends[0]) | (trial > ends[1])) & np.isfinite(ends).all(axis=0)
            trial = np.where(outside, ends.mean(axis=0), trial)
        if not going.any():
            break
        rows, low, high, scale = rows[going], low[going], high[going], scale[going]
        trial, last, last_miss = trial[going], here[going], miss[going]
    return found
