"""Rows that have weights, as scikit-learn's ``sample_weight`` gives them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gp._backend.cpu import CPU
from gp._util.arrays import Array, Rows, read_only
from gp.fitting.repeats import Repeats
from gp.noise.weighted import WeightedNoise

T = TypeVar("T")

_STEEP = 1.1  # weights' mean over their geometric mean
_CLEAR_GAIN = 3.0  # in log likelihood
_DRAWS = 3  # of one row, which a bootstrap seldom exceeds


def are_frequencies(x: Array, y: Array, weights: Array) -> bool:
    """Whether the weights count separate observations that tie, as rounded or binary ones do."""
    if (weights % 1).any() or (values := len(np.unique(y))) == len(y):
        return False
    # A survey's weights are whole too. But a table has each row once, and no small counts only if
    # it holds a good share of all the pairs of x and y.
    sparse = weights.min() > _DRAWS and values * len(np.unique(x, axis=0)) > 4 * len(y)
    if sparse or (np.median(weights) > _DRAWS and Repeats.among(x, y, None)):
        return False
    return not Repeats(x.repeat(2, axis=0), y.repeat(2), None).mislead()


def repeated(counts: Array, d: int) -> Rows:
    """The rows of a frequency table of d columns, each as often as it counts."""
    advice = "If the weights are precisions and not counts, divide them by their sum."
    CPU.require(
        int(counts.sum()) * 4 * (d + 2), f"A table of {counts.sum():,.0f} observations", advice
    )
    return np.repeat(np.arange(len(counts)), counts.astype(int))


def are_steep(weights: Array) -> bool:
    """Whether a fit would follow the noise of the heaviest rows, if all were equally noisy."""
    return bool(weights.mean() > _STEEP * np.exp(np.log(weights).mean()))


def best_power(weights: Array, fit: Callable[[float], tuple[float, T]]) -> tuple[float, T]:
    """Take square roots while the weights are steep, and keep those that clearly fit better.

    ``fit`` takes a power of the weights, and gives the log likelihood of the targets and a result.
    """
    trials, power = list[tuple[float, float, T]](), 1.0
    while True:
        steep = are_steep(weights**power)
        try:
            log_lh, result = fit(power)
        except np.linalg.LinAlgError:  # the heaviest rows' noise is lost in rounding
            if not steep:
                raise
        else:
            trials.append((log_lh - (_CLEAR_GAIN if trials else 0), power, result))
            best = max(trials, key=lambda trial: trial[0])
            # A tie goes on: while the function takes up all the noise, the weights change nothing.
            if not steep or log_lh < best[0] - _CLEAR_GAIN:
                return best[1:]
        power /= 2


class Weighted(NamedTuple):
    """The rows that count, in an order of their own, and the weights, whose median there is 1."""

    rows: Rows
    totals: Array  # for every row, its weight with that of its copies
    shares: Array  # its own part of that
    power: float = 1.0  # to which the given weights have been raised

    @staticmethod
    def of(
        x: Array, y: Array, yerr: Array | None, weights: Array | None, merge: bool = True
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
    def weights(self) -> Array:
        """Of the rows that count."""
        return self.totals[self.rows]

    def raised(self, power: float) -> "Weighted":
        totals = self.totals**power
        return self._replace(totals=totals / np.median(totals[self.rows]), power=power)

    def for_fitting(self, model: Any) -> Any:
        """A copy of a GP in which each row's noise has its variance over its weight."""
        twin, data = model._snapshot(), model._data.take(self.rows)
        twin._noise = noise = WeightedNoise(twin._noise, data.x, self.weights)
        y = read_only(noise.balanced(data.x, data.y, self.weights))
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
