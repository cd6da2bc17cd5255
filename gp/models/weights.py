"""A GP on rows that have weights, as scikit-learn's ``sample_weight`` gives them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gp._util.arrays import Array, Rows, read_only
from gp.fitting.repeats import Repeats
from gp.noise.weighted import WeightedNoise


class Weighted(NamedTuple):
    """The rows that count, in an order of their own, and their weights, whose median is 1."""

    rows: Rows
    weights: Array
    unit: float  # the given weight that has become 1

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
        totals = np.ones(len(y)) if weights is None else weights.copy()
        kept = np.arange(len(y)) if kept is None else kept
        copies = np.setdiff1d(np.arange(len(y)), kept)
        np.add.at(totals, first[group.ravel()[copies]], totals[copies])
        rows = kept[np.argsort(group.ravel()[kept], kind="stable")]
        unit = float(np.median(totals[rows]))
        return Weighted(rows, totals[rows] / unit, unit)

    def for_fitting(self, model: Any) -> Any:
        """A copy of the model in which each row's noise has its variance over its weight."""
        twin, data = model._snapshot(), model._data.take(self.rows)
        twin._noise = noise = WeightedNoise(twin._noise, data.x, self.weights)
        y = read_only(noise.balanced(data.x, data.y, self.weights))
        twin._data = replace(data, y=y).with_formulas(twin._data.formulas)
        return twin


def as_known_errors(model: Any, weights: Array) -> None:
    """Move the model's noise, over the weights, into its ``yerr``, which any model can hold."""
    data = model._data
    variances = model._parts.diagonal(data.layout, data.x, None).variances / weights
    known = 0 if data.yerr is None else data.yerr**2
    model.s = 0
    model._adopt(replace(data, yerr=read_only(np.sqrt(variances + known))))
