"""A noise level for each group of rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Layout, label_of
from gp._inputs.groups import by_group, read_groups, shown
from gp._util.arrays import Array
from gp.noise.base import Noise, read_levels
from gp.parameters.declared import Parameter
from gp.parameters.roles import NOISE, Role


class GroupNoise(Noise):
    """A standard deviation for each group, such as each instrument.

    Parameters
    ----------
    groups : array_like
        The labels, text or numbers. They may repeat, as in a whole column, and are sorted. A named
        Series also gives the default `columns`. Dates become days since 1970.
    s : float, array_like or dict, default 1
        The standard deviation: one for all the groups, or one for each, in sorted order or by label
        in a dict or a Series. The parameters are called ``s[harps]``, and so on.
    name : str, optional
        A prefix for the parameters' names.
    columns : int or str, optional
        The column of `x` that holds the groups; by default its only column of labels.

    Examples
    --------
    >>> noise = GroupNoise(["south", "north", "south"], s=[1, 2])
    >>> noise.param_names, noise(["south", "north"])
    (['s[north]', 's[south]'], array([2., 1.]))
    """

    s = Parameter(NOISE, per_column=True, zero_ok=True)

    def __init__(
        self, groups: ArrayLike, s: Any = 1.0, *, name: str | None = None, columns: Any = None
    ) -> None:
        super().__init__(name=name, columns=label_of(groups) if columns is None else columns)
        self._groups = read_groups(groups)
        self.s = read_levels(by_group(s, self._groups, "s"), len(self._groups), "group")

    @property
    def groups(self) -> list[Any]:
        """The distinct labels, sorted."""
        return list(self._groups)

    def _own_parameters(self) -> dict[str, Role]:
        return {f"s[{shown(label)}]": NOISE for label in self._groups}

    def _jet(self, x: Array, layout: Layout, key: int, order: int) -> Any:
        positions, levels = self._positions(x, layout), self._levels(key, order)
        if not order:
            return np.square(levels)[positions]
        return sum(level**2 * (positions == g) for g, level in enumerate(levels))

    def _totals(self, x: Array, layout: Layout, weights: Array) -> Array:
        """The sum of the rows' weights in each group."""
        totals = np.zeros(len(self._groups), weights.dtype)
        if len(x):
            np.add.at(totals, self._positions(x, layout), weights)
        return totals

    def _group_column(self, layout: Layout) -> int:
        return self._column(layout, layout.labelled or list(range(layout.n_columns)))

    def _positions(self, x: Array, layout: Layout) -> Any:
        """Each row's position among the groups."""
        j = self._group_column(layout)
        column = x.reshape(len(x), layout.n_columns)[:, j]
        values = np.unique(column)
        rows = np.searchsorted(values, column)
        labels, known = layout.labels_of(j), {label: g for g, label in enumerate(self._groups)}
        found = [labels[int(value)] if labels else value for value in values.tolist()]
        for label in (label for label in found if label not in known):
            raise ValueError(f"GroupNoise has no group {shown(label)!r}; it has {self.groups}")
        return np.array([known[label] for label in found], dtype=int)[rows]
