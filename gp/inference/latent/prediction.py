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
    known: Array  # (m,): the squares of the known errors
    seen: float  # the largest observation; inf if there is none

    @classmethod
    def joined(cls, weights: Array, parts: Sequence[Self]) -> Self:
        likelihoods = tuple(part.likelihoods[0] for part in parts)
        return replace(super().joined(weights, parts), likelihoods=likelihoods)

    def moments(self) -> tuple[Array, Array]:
        means, variances = np.empty((2, *self.means.shape))
        with np.errstate(over="ignore", invalid="ignore"):  # a vague log rate has vast moments
            for rows in blocks(len(self.known), _BLOCK):
                for k, each in enumerate(self.likelihoods):
                    latent = self.means[k, rows], self.variances[k, rows]
                    mean, var = each._response_moments(*latent, self.seen)
                    scatter = each._scatter(mean, var, self.known[rows]) if self.noise else 0
                    means[k, rows], variances[k, rows] = mean, var + scatter
            mean, std = Mixture(self.weights, means, variances).moments()
        return mean, np.where(mean < np.inf, std, np.inf)

    def _quantile(self, probability: float) -> Array:
        first = self.likelihoods[0]
        if not self.noise:
            return first._response(super()._quantile(probability))
        found = np.empty(len(self.known))
        for block in blocks(len(found), _BLOCK):
            part = self._take(block)
            mean, std = Mixture.moments(part)
            centre, known = first._response(mean), part.known
            scatter = first._scatter(centre, np.zeros(len(centre)), known)
            if first._whole:  # on the scale of log(1 + y), they are not far from normal
                scale = np.hypot(centre * std, np.sqrt(scatter)) / (1 + centre)
                found[block] = _search(part._cdf, probability, np.log1p(centre), scale, True)
            else:
                scale = np.sqrt(std**2 + first.get_param("s") ** 2 + known)
                shifted = replace(part, means=part.means - centre)
                found[block] = centre + _search(shifted._cdf, probability, 0 * mean, scale, False)
        return found

    def _take(self, rows: Any) -> Self:
        means, variances = self.means[:, rows], self.variances[:, rows]
        return replace(self, means=means, variances=variances, known=self.known[rows])

    def _cdf(self, y: Array, rows: Rows) -> Array:
        part = self._take(rows)
        components = zip(part.weights, part.likelihoods, part.means, part.variances, strict=True)
        return np.asarray(sum(w * each._cdf(y, m, v, part.known) for w, each, m, v in components))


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
        y = (
            np.clip(np.floor(np.expm1(np.minimum(trial, 700))), low + 1, high - 1)
            if whole
            else trial
        )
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
