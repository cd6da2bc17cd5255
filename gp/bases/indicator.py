"""The one basis whose functions depend on the data: an offset for each group."""

import copy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from gp._backend.rows import SCAN_ROWS, over_rows
from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._inputs.labels import in_order
from gp._util.arrays import Array
from gp.bases.base import Basis
from gp.bases.bound import MOST_FUNCTIONS, as_table, check_size


@dataclass(frozen=True, eq=False, repr=False)
class IndicatorBasis(Basis):
    """A column for each label or number seen in training, in sorted order: an offset per group.

    Several columns give one for each distinct combination. Each model keeps the values that it
    saw, and any other value is a `ValueError`, since the data say nothing of its offset.

    Parameters
    ----------
    columns, bias : optional
        See `Basis`. By default it sees the columns of labels, or all if there are none. There is no
        bias by default, as the columns already add up to one.

    Examples
    --------
    >>> IndicatorBasis()(["south", "north", "south"])
    array([[0., 1.],
           [1., 0.],
           [0., 1.]])
    """

    _: KW_ONLY
    columns: Any = None
    bias: bool = False
    _levels: ClassVar[Array]  # what a model has seen, in that model's own copy
    _labels: ClassVar[list[Any]]

    def _positions(self, layout: Layout) -> list[int]:
        if self.columns is None and layout.labels:
            return layout.labelled
        return Inputs.of(layout).locate(self.columns)

    def _for_inputs(self, x: Array, layout: Layout) -> Self:
        positions, twin = self._positions(layout), copy.copy(self)
        levels = over_rows(partial(_levels_in, positions), _union, [as_table(x)], SCAN_ROWS)
        labels, ranks = [layout.labels_of(j) for j in positions], levels.T.copy()
        for j, own in enumerate(labels):
            if own:  # appended labels have the last codes, wherever they sort
                rank = {label: k for k, label in enumerate(in_order(own))}
                ranks[j] = [rank[own[int(code)]] for code in ranks[j]]
        twin._settle(_labels=labels, _levels=levels[np.lexsort(ranks[::-1])])
        return twin

    def _count(self, d: int) -> int:
        return len(self._levels)

    def _fill(self, x: Array, out: Array) -> None:
        out[:] = matches = (self._levels[:, :, None] == x).all(axis=1)
        if not (seen := matches.any(axis=0)).all():
            level = self._as_given(x[:, seen.argmin()])
            value = level if len(level) > 1 else level[0]
            raise ValueError(
                f"IndicatorBasis has no column for {value!r}: it is not in the training x"
            )

    def _slope(self, x: Array, values: Array, j: int) -> Array:
        return np.zeros_like(values)

    def _names(self, columns: list[str]) -> list[str]:
        return [
            ",".join(
                f"{column}={value:{'.15g' if isinstance(value, float) else ''}}"
                for column, value in zip(columns, self._as_given(level), strict=True)
            )
            for level in self._levels
        ]

    def _as_given(self, level: Array) -> list[Any]:
        pairs = zip(level.tolist(), self._labels, strict=True)
        return [value if own is None else own[int(value)] for value, own in pairs]


def _levels_in(positions: list[int], x: Array) -> Array:
    return _distinct_rows(x[:, positions])


def _union(first: Array, second: Array) -> Array:
    levels = _distinct_rows(np.concatenate([first, second]))
    if len(levels) > 4 * MOST_FUNCTIONS:  # worth no further count
        check_size(len(levels))
    return levels


def _distinct_rows(table: Array) -> Array:
    # With an axis, NumPy sorts records, which is many times slower.
    return np.unique(table)[:, None] if table.shape[1] == 1 else np.unique(table, axis=0)
