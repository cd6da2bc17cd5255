"""Predictions with their intervals: a Gaussian at each point, or a mixture of Gaussians."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from gp._inputs import read_scalar
from gp._util.arrays import Array, blocks

_BISECTIONS = 40  # which leave 1e-12 of the distance between the components' own quantiles
_BLOCK = 2**12  # of points


@dataclass(frozen=True, eq=False)
class Prediction:
    """What ``predict`` expects at `m` new points.

    Attributes
    ----------
    mean, std : ndarray of shape (m,)
        The mean and the standard deviation.
    lower, upper : ndarray of shape (m,)
        The ends of the interval, with equal probabilities below and above it.
    level : float
        The probability between the ends.
    """

    mean: Array
    std: Array
    lower: Array
    upper: Array
    level: float
    _index: Any = field(default=None, repr=False)

    def to_frame(self) -> Any:
        """The four arrays as a `pandas.DataFrame`, on the new points' index if they have one."""
        import pandas as pd  # type: ignore[import-untyped, unused-ignore]

        columns = {name: getattr(self, name) for name in ("mean", "std", "lower", "upper")}
        return pd.DataFrame(columns, index=self._index)


@dataclass(frozen=True)
class Mixture:
    """At each of m points, k Gaussians with the same weights."""

    weights: Array  # (k,), which add up to 1
    means: Array  # (k, m)
    variances: Array  # (k, m)

    @staticmethod
    def single(mean: Array, variance: Array) -> "Mixture":
        return Mixture(np.ones(1), mean[None], variance[None])

    @classmethod
    def joined(cls, weights: Array, parts: Sequence[Self]) -> Self:
        """Of parts that have one component each."""
        means = np.vstack([part.means for part in parts])
        variances = np.vstack([part.variances for part in parts])
        return replace(parts[0], weights=weights, means=means, variances=variances)

    def moments(self) -> tuple[Array, Array]:
        """The mean and the standard deviation."""
        mean = np.einsum("k,km->m", self.weights, self.means)
        squares = self.variances + (self.means - mean) ** 2
        return mean, np.sqrt(np.einsum("k,km->m", self.weights, squares))

    def prediction(self, level: float, xo: Any) -> Prediction:
        mean, std = self.moments()
        lower, upper = (self._quantile((1 + side * level) / 2) for side in (-1, 1))
        return Prediction(mean, std, lower, upper, level, _index_of(xo, len(mean)))

    def _quantile(self, probability: float) -> Array:
        deviations = np.sqrt(self.variances)
        own = self.means + NormalDist().inv_cdf(probability) * deviations
        if len(own) == 1:
            return np.asarray(own[0])
        from scipy.special import ndtr

        # The mixture's quantile lies between the least and the greatest of its components'.
        low, high = own.min(axis=0), own.max(axis=0)
        for rows in blocks(len(low), _BLOCK):
            for _ in range(_BISECTIONS):
                middle = (low[rows] + high[rows]) / 2
                with np.errstate(all="ignore"):  # at noise-free data a component has no width
                    z = np.nan_to_num((middle - self.means[:, rows]) / deviations[:, rows])
                short = np.einsum("k,km->m", self.weights, ndtr(z)) < probability
                low[rows] = np.where(short, middle, low[rows])
                high[rows] = np.where(short, high[rows], middle)
        return np.asarray((low + high) / 2)


def read_level(level: Any) -> float:
    if not (probability := read_scalar(level, "level")) < 1:
        raise ValueError(f"level must be between 0 and 1, as in 0.95, but is {level}")
    return probability


def _index_of(xo: Any, m: int) -> Any:
    """The labels of pandas' rows. An index of dates, say, labels itself."""
    if hasattr(xo, "iloc") and hasattr(xo, "index"):
        return xo.index if len(xo) == m else [xo.name]  # one row of a frame
    return xo if hasattr(xo, "get_indexer") and len(xo) == m else None
