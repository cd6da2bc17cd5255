"""The posterior of the weights, at given α and β."""

import math

import numpy as np

from gp._backend.cpu import CPU
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.bases.summary import Summary
from gp.evidence.decomposition import Decomposition, row_squares


class WeightPosterior:
    """With one α for all the weights."""

    def __init__(self, decomposition: Decomposition, alpha: float, beta: float) -> None:
        self.decomposition, self.alpha, self.beta = decomposition, alpha, beta
        # Along each of the decomposition's directions, the weights' precision and mean.
        self._precisions = alpha + beta * decomposition.eigenvalues
        self._along = decomposition.s * decomposition.z / (decomposition.eigenvalues + alpha / beta)

    def columns(self, design: Array) -> Array:
        """Rows of Φ, as the decomposition has them."""
        return design

    def _in_full(self, weights: Array) -> Array:
        """Rows of the decomposition's weights, as weights of Φ."""
        return weights

    def reduced(self, summary: Summary) -> Summary:
        """Rows of [Φ t], as the decomposition has them."""
        rows = summary.rows
        return Summary(np.hstack([self.columns(rows[:, :-1]), rows[:, -1:]]), summary.n)

    @lazy
    def weights(self) -> Array:
        """mN."""
        return self._in_full(CPU.matmul(self._along[None], self.decomposition.V.T)).ravel()

    def mean(self, design: Array) -> Array:
        return np.asarray(CPU.matmul(design, self.weights[:, None])[:, 0])

    def root(self, design: Array) -> Array:
        """An F with FFᵀ = design SN designᵀ, so that no variance is a difference."""
        along, left = self.decomposition.split(self.columns(design))
        along /= np.sqrt(self._precisions)
        return np.hstack([along, left / math.sqrt(self.alpha)]) if left.shape[1] else along

    def variance(self, design: Array) -> Array:
        return row_squares(self.root(design))

    def draws(self, size: int, rng: np.random.Generator) -> Array:
        """Of the weights, (size, M)."""
        V = self.decomposition.V
        along, left = self.decomposition.split(rng.standard_normal((size, len(V))))
        deviations = CPU.matmul(along / np.sqrt(self._precisions), V.T)
        if left.shape[1]:
            deviations += left / math.sqrt(self.alpha)
        return self.weights + self._in_full(deviations)

    def slopes(self) -> Array:
        """The derivatives of mN in the logarithm of each finite α, (k, M). Here it is −α SN mN."""
        along = -self.alpha / self._precisions * self._along
        return np.asarray(CPU.matmul(along[None], self.decomposition.V.T))


class PrunedPosterior(WeightPosterior):
    """With one α per weight: the columns that stay, each over √α, make a model with α = 1."""

    def __init__(self, summary: Summary, alpha: Array, beta: float) -> None:
        finite = np.flatnonzero(alpha < np.inf)
        self._kept = finite if len(finite) else np.zeros(1, int)  # a column of zeros
        self._scales, self._size = alpha[self._kept] ** -0.5, len(alpha)
        super().__init__(Decomposition(self.reduced(summary)), 1.0, beta)

    def columns(self, design: Array) -> Array:
        return np.asarray(design[:, self._kept] * self._scales)

    def _in_full(self, weights: Array) -> Array:
        full = np.zeros((len(weights), self._size))
        full[:, self._kept] = weights * self._scales
        return full

    def slopes(self) -> Array:
        along, left = self.decomposition.split(np.eye(len(self._kept)))
        cov = CPU.matmul(along / self._precisions, along.T) + CPU.matmul(left, left.T)
        slopes = self._in_full(-CPU.matmul(along, self._along[:, None]) * cov)
        return np.asarray(slopes[self._scales > 0])
