"""What pruning hides from the posterior, measured by pruning again without a fifth of the rows.

The posterior takes the pruned weights for known zeros, and the columns that stay were chosen
because they fit the noise too. Its error bars are therefore too narrow, on both counts.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gp._backend.cpu import CPU
from gp._util.arrays import Array
from gp.bases.summary import Summary
from gp.evidence.decomposition import row_squares
from gp.evidence.posterior import WeightPosterior
from gp.evidence.validation import complements

_FOLDS = 5


def folds_of(n: int) -> list[slice]:
    """Interleaved, so that sorted data are interpolated. One row cannot be split."""
    count = min(n, _FOLDS)
    return [slice(k, None, count) for k in range(count) if count > 1]


class Refits:
    """``excess`` is what held-out rows show of noise, beyond 1/β."""

    def __init__(
        self,
        whole: WeightPosterior,
        folds: Sequence[Summary],
        fit: Callable[[Summary], WeightPosterior],
    ) -> None:
        self._whole, self._moves, self.excess = whole, np.zeros((len(whole.weights), 0)), 0.0
        if not folds:
            return
        # No refit starts from the whole fit, which has seen the rows that it is to be judged by.
        refits = [fit(training) for training in complements(folds, [])]
        jackknife = math.sqrt((len(refits) - 1) / len(refits))
        moves = [jackknife * (refit.weights - whole.weights) for refit in refits]
        self._moves, unexplained = np.column_stack(moves), 0.0
        for refit, fold in zip(refits, folds, strict=True):
            design, t = fold.rows[:, :-1], fold.rows[:, -1]
            unexplained += ((t - refit.mean(design)) ** 2 - self.variance(design)).sum()
        self.excess = max(unexplained / sum(fold.n for fold in folds) - 1 / whole.beta, 0.0)

    def root(self, design: Array) -> Array:
        """An F with FFᵀ the function's covariance: the posterior's, plus the jackknife's."""
        return np.hstack([self._whole.root(design), CPU.matmul(design, self._moves)])

    def variance(self, design: Array) -> Array:
        return row_squares(self.root(design))
