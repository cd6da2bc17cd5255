"""Rows that repeat exactly: copies of one observation, or replicates that were rounded alike.

A copy, as from a bootstrap or a join, looks like a second measurement without any noise. Even one
can give the likelihood a maximum at s = 0.
"""

import math

import numpy as np

from gp._util.arrays import Array, Rows

# Noise of a tenth of the rounding step still parts one pair of replicates in nine.
_TIES_PER_NEAR_TIE = 10
# Up to this many ties for each replicate that differs, they could at worst halve the noise.
_TIES_PER_REPLICATE = 3


class Repeats:
    """The distinct rows among some observations, in order of x and then y."""

    def __init__(self, x: Array, y: Array, yerr: Array | None) -> None:
        inputs = x.reshape(len(x), -1)
        table = np.column_stack([inputs, y, *([] if yerr is None else [yerr])])
        order = np.lexsort(table.T[::-1])
        starts = np.flatnonzero(np.append(True, np.diff(table[order], axis=0).any(axis=1)))
        self._first, self._counts = order[starts], np.diff(starts, append=len(x))
        self._y = y[self._first]
        self._same_x = ~np.diff(inputs[self._first], axis=0).any(axis=1)  # as the next row
        self.count = len(x) - len(starts)

    @staticmethod
    def among(x: Array, y: Array, yerr: Array | None) -> "Repeats | None":
        """None if no row repeats."""
        columns = [x.reshape(len(x), -1)[:, 0], y]
        if any(len(np.unique(column)) == len(column) for column in columns):  # the usual case
            return None
        repeats = Repeats(x, y, yerr)
        return repeats if repeats.count else None

    @property
    def originals(self) -> Rows:
        """The first of each set of equal rows."""
        return np.sort(self._first)

    def mislead(self) -> bool:
        """Whether they are too many to be harmless, and too many for rounding to explain."""
        # The noise's variance has a relative error of √(2/n) or more, and each tie lowers it 1/n.
        harmless = min(_TIES_PER_REPLICATE * self._same_x.sum(), math.sqrt(2 * self._counts.sum()))
        ties = (self._counts * (self._counts - 1) // 2).sum()
        return bool(self.count > harmless and ties > _TIES_PER_NEAR_TIE * self._near_ties())

    def _near_ties(self) -> int:
        """The pairs of replicates that lie one rounding step apart.

        A step is a gap between neighbouring values of y, of a size that occurs more than once.
        """
        values, ranks = np.unique(self._y, return_inverse=True)
        near = self._same_x & (np.diff(ranks) == 1)
        steps, pairs = np.diff(self._y)[near], (self._counts[:-1] * self._counts[1:])[near]
        sizes = np.round(steps / (np.ptp(values) or 1), 9)
        _, size, occurrences = np.unique(sizes, return_inverse=True, return_counts=True)
        return int(pairs[occurrences[size] > 1].sum())
