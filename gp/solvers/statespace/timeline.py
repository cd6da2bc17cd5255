"""Points in order of time."""

import weakref

import numpy as np

from gp._util.arrays import Array, Rows

# Sorting costs more than filtering, so a model's timeline outlives its changes of parameters.
_known: dict[tuple[int, int], "Timeline"] = {}


class Timeline:
    """The lags between sorted times, the first being 0, and the way there and back."""

    def __init__(self, times: Array, start: "Timeline | None" = None) -> None:
        """``start`` is that of the first of these times, which then need no sorting again."""
        self._order: Rows | None = None
        if start and start._order is not None:
            known = np.concatenate([start._order, np.arange(len(start.lags), len(times))])
            self._order = known[np.argsort(times[known], kind="stable")]
        elif not (times[1:] >= times[:-1]).all():
            self._order = np.argsort(times, kind="stable")
        times = self.sorted(times)
        self.lags: Array = np.diff(times, prepend=times[:1])

    @staticmethod
    def of(x: Array, column: int) -> "Timeline":
        """For inputs that never change."""
        if (key := (id(x), column)) not in _known:
            _known[key] = Timeline(x if x.ndim == 1 else x[:, column])
            weakref.finalize(x, _known.pop, key, None)
        return _known[key]

    def sorted(self, values: Array) -> Array:
        return values if self._order is None else values.take(self._order, axis=0)

    def unsorted(self, values: Array) -> Array:
        if self._order is None:
            return values
        restored = np.empty_like(values)
        restored[self._order] = values
        return restored
