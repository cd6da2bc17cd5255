"""The variance that the posterior lacks, as it takes the pruned weights for known zeros."""

import numpy as np

from gp._backend.cpu import CPU
from gp._util.arrays import Array
from gp.bases.summary import summarise_all
from gp.evidence.data import BasisData
from gp.evidence.decomposition import row_squares
from gp.evidence.held_out import FOLDS
from gp.evidence.posterior import PrunedPosterior
from gp.evidence.relevance import RelevanceLikelihood
from gp.evidence.sequential import Sequential
from gp.evidence.validation import complements


class Jackknife:
    """How the weights move in fits without each fold, within bounds on (α₀, α₁, …, β).

    They go by the evidence alone, as under the held-out bound they would prune much the same ones.
    """

    def __init__(self, data: BasisData, weights: Array, low: Array, high: Array) -> None:
        self._data, count = data, min(len(data.t), FOLDS)
        folds = [
            summarise_all(data.basis, data.x[k::count], data.t[k::count]) for k in range(count)
        ]
        self._root = np.zeros((len(weights), count))  # an F with FFᵀ the weights' covariance
        for k, training in enumerate(complements(folds, [])):
            params = Sequential(RelevanceLikelihood(training), low, high).maximise().evidence.params
            moves = PrunedPosterior(training, params[:-1], params[-1]).weights - weights
            self._root[:, k] = moves * np.sqrt(1 - 1 / count)

    def variance(self, points: Array, noise: bool) -> Array:
        variance = self._data.map(lambda rows: row_squares(CPU.matmul(rows, self._root)), points)
        # As much as it finds at the training rows, the fit has already taken for noise.
        fitted = CPU.matmul(self._data.summary.rows[:, :-1], self._root)
        return np.asarray(np.maximum(variance - noise * (fitted**2).sum() / len(self._data.t), 0))
