"""Rows that repeat exactly: copies of one observation, or replicates that were rounded alike.

A copy, as from a bootstrap or a join, looks like a second measurement without any noise. Even one
can give the likelihood a maximum at s = 0.
"""

import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from gp._util.arrays import Array, Rows
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Fittable
from gp.fitting.report import diagnosis

# Noise of a tenth of the rounding step still parts one pair of replicates in nine.
_TIES_PER_NEAR_TIE = 10
# Up to this many ties for each replicate that differs, they could at worst halve the noise.
_TIES_PER_REPLICATE = 3
# Copies never differ at one x. Replicates do, nearly as often as y changes from one x to the next.
_CHANGES_PER_REPLICATE = 5


class Counted(NamedTuple):
    """The rows that a fit counts, if not all; and what to remark and to warn of."""

    rows: Rows | None = None
    remarks: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def counted_rows(model: Fittable, constraints: Constraints) -> Counted:
    data = model._rows()
    if data is None or not (repeats := Repeats.among(*data)):
        return Counted()
    noise = np.flatnonzero([slot.role.owner == "noise" for slot in model._slots()])
    noiseless = not (np.isin(noise, constraints.free).any() or model.params[noise].any())
    exact = data[2] is None or not data[2].all()
    if noiseless and exact and model._likelihood().at(model.params).log_lh == -math.inf:
        return Counted(repeats.originals, warnings=(diagnosis.NOISELESS_REPEATS,))
    if not repeats.mislead():
        return Counted()
    if constraints.plain:
        return Counted(remarks=(diagnosis.counted_copies(repeats.count),))
    rows = repeats.observations
    return Counted(rows, remarks=(diagnosis.copies(len(data[1]) - len(rows)),))


class Repeats:
    """The distinct rows among some observations, in order of x and then y."""

    def __init__(self, x: Array, y: Array, yerr: Array | None) -> None:
        inputs = x.reshape(len(x), -1)
        table = np.column_stack([inputs, y, *([] if yerr is None else [yerr])])
        order = np.lexsort(table.T[::-1])
        starts = np.flatnonzero(np.append(True, np.diff(table[order], axis=0).any(axis=1)))
        self._first, self._counts = order[starts], np.diff(starts, append=len(x))
        self._order, self._y = order, y[self._first]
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

    @property
    def observations(self) -> Rows:
        """The `originals`, and the replicates that tie at a value which is common anyway."""
        shared = self._are_shared() & self._replicates_differ()
        return np.union1d(self._first, self._order[np.repeat(shared, self._counts)])

    def mislead(self) -> bool:
        """Whether too many to be harmless are explained by neither common values nor rounding."""
        counts = self._counts
        if self._replicates_differ():  # a floor or a cap may be reached at a single x
            extreme = np.isin(self._y, [self._y.min(), self._y.max()])
            counts = counts[~(self._are_shared() | extreme)]
        # The noise's variance has a relative error of √(2/n) or more, and each tie lowers it 1/n.
        harmless = min(_TIES_PER_REPLICATE * self._same_x.sum(), math.sqrt(2 * self._counts.sum()))
        ties = (counts * (counts - 1) // 2).sum()
        return bool((counts - 1).sum() > harmless and ties > _TIES_PER_NEAR_TIE * self._near_ties())

    def _are_shared(self) -> npt.NDArray[np.bool_]:
        """Which rows have a y that occurs at another x too, as a count or a zero does."""
        _, value, occurrences = np.unique(self._y, return_inverse=True, return_counts=True)
        return np.asarray(occurrences[value] > 1)

    def _replicates_differ(self) -> bool:
        """Whether rows at one x differ often enough to be separate measurements."""
        group = np.cumsum(np.append(0, ~self._same_x))
        repeated = np.bincount(group, self._counts)[group] > 1
        changes = np.diff(self._y[repeated]) != 0
        within = np.diff(group[repeated]) == 0
        differing = (changes & within).sum()
        return bool(differing and (changes & ~within).sum() <= _CHANGES_PER_REPLICATE * differing)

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
