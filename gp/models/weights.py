"""A GP on rows that have weights, as scikit-learn's ``sample_weight`` gives them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gp._util.arrays import Array, Rows, read_only
from gp.fitting import FitResult
from gp.fitting.repeats import Repeats
from gp.noise.weighted import WeightedNoise

_STEEP = 1.1  # weights' mean over their geometric mean
_CLEAR_GAIN = 3.0  # in log likelihood


class Weighted(NamedTuple):
    """The rows that count, in an order of their own, and the weights, whose median there is 1."""

    rows: Rows
    totals: Array  # for every row, its weight with that of its copies
    shares: Array  # its own part of that
    power: float = 1.0  # to which the given weights have been raised

    @staticmethod
    def of(
        x: Array, y: Array, yerr: Array | None, weights: Array | None, merge: bool
    ) -> "Weighted | None":
        """None if the rows all count alike. With ``merge``, copies of a row add to its weight.

        scikit-learn takes a weight of 2 and a repeated row for the same thing, and its bagging
        relies on that. Counted as two rows, they would pass for measurements without noise.
        """
        repeats = Repeats.among(x, y, yerr) if merge else None
        kept = repeats.observations if repeats and repeats.mislead() else None
        if weights is None and kept is None:
            return None
        table = np.column_stack([x, y, *([] if yerr is None else [yerr])])
        _, first, group = np.unique(table, axis=0, return_index=True, return_inverse=True)
        weights = np.ones(len(y)) if weights is None else weights
        kept = np.arange(len(y)) if kept is None else kept
        original = first[group.ravel()]
        original[kept] = kept
        totals = np.bincount(original, weights)[original]
        rows = kept[np.argsort(group.ravel()[kept], kind="stable")]
        return Weighted(rows, totals / np.median(totals[rows]), weights / totals)

    @property
    def steep(self) -> bool:
        """Whether a fit would follow the noise of the heaviest rows, if all were equally noisy."""
        weights = self.totals[self.rows]
        return bool(weights.mean() > _STEEP * np.exp(np.log(weights).mean()))

    def flattened(
        self, model: Any, fit: Callable[[Any], FitResult]
    ) -> tuple["Weighted", FitResult]:
        """Take square roots while the weights are steep, and keep those that clearly fit better."""
        trials, weighted = list[tuple[float, Weighted, FitResult]](), self
        while True:
            try:
                result = fit(twin := weighted.for_fitting(model))
            except np.linalg.LinAlgError:  # the heaviest rows' noise is lost in rounding
                if not weighted.steep:
                    raise
                weighted = weighted._square_roots()
                continue
            handicap = _CLEAR_GAIN if trials else 0
            trials.append((result.log_lh + twin._noise.log_jacobian - handicap, weighted, result))
            best = max(trials, key=lambda trial: trial[0])
            # A tie goes on: while the kernel takes up all the noise, the weights change nothing.
            if not weighted.steep or trials[-1][0] + handicap < best[0] - _CLEAR_GAIN:
                return best[1:]
            weighted = weighted._square_roots()

    def _square_roots(self) -> "Weighted":
        roots = np.sqrt(self.totals)
        return self._replace(totals=roots / np.median(roots[self.rows]), power=self.power / 2)

    def for_fitting(self, model: Any) -> Any:
        """A copy of the model in which each row's noise has its variance over its weight."""
        twin, data = model._snapshot(), model._data.take(self.rows)
        weights = self.totals[self.rows]
        twin._noise = noise = WeightedNoise(twin._noise, data.x, weights)
        y = read_only(noise.balanced(data.x, data.y, weights))
        twin._data = replace(data, y=y).with_formulas(twin._data.formulas)
        return twin

    def as_known_errors(self, model: Any) -> None:
        """Move the model's noise, over the weights, into its ``yerr``, which any model can hold."""
        data = model._data
        variances = model._parts.diagonal(data.layout, data.x, None).variances
        variances = variances / (self.totals * self.shares)
        known = 0 if data.yerr is None else data.yerr**2
        model.s = 0
        model._adopt(replace(data, yerr=read_only(np.sqrt(variances + known))))
