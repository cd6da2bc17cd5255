"""What a model last saw of its user's code, against which it tells a change."""

from typing import Any, NamedTuple

import numpy as np

from gp._util.user_code import fingerprint, values_at

_PROBE_ROWS = 32  # on which a mean or a basis is compared with what it gave before


class UserCode(NamedTuple):
    """The callables in each of the two places where a model can hold them."""

    kernel: list[Any]
    data: list[Any]  # a mean or a basis


class Seen(NamedTuple):
    """Values show a change from any source, and a fingerprint one that touches few rows."""

    kernel: Any = ()  # a fingerprint
    data: Any = ()  # another, or None if only the values count
    rows: Any = None  # of x
    values: Any = None  # of the mean or the basis, at those rows
    side_effects: bool | None = None  # whether the code has any; None until it has run

    @staticmethod
    def first(functions: list[Any], x: Any) -> "Seen":
        """Of a mean or a basis on new data."""
        before, seen = fingerprint(functions), Seen()._with_values(functions, x)
        # A function that changes its own fingerprint, as by counting calls, goes by its values.
        return seen._replace(data=tuple(before) if before == fingerprint(functions) else None)

    def again(self, code: UserCode, x: Any) -> "Seen":
        return self._with_fingerprints(code)._with_values(code.data, x)

    def after_running(self, code: UserCode) -> "Seen":
        """What the code changes by running, such as a count of its calls, is no reason to redo."""
        if self.side_effects is False:
            return self
        now = self._with_fingerprints(code)
        changed = (now.kernel, now.data) != (self.kernel, self.data)
        return now._replace(side_effects=self.side_effects or changed)

    def _with_fingerprints(self, code: UserCode) -> "Seen":
        data = None if self.data is None else tuple(fingerprint(code.data))
        return self._replace(kernel=tuple(fingerprint(code.kernel)), data=data)

    def _with_values(self, functions: list[Any], x: Any) -> "Seen":
        if not functions or x is None or not len(x):
            return self
        rows = self.rows
        if rows is None:
            chosen = np.linspace(0, len(x) - 1, min(len(x), _PROBE_ROWS)).astype(int)
            rows = np.asarray(x[chosen], float)
        return self._replace(rows=rows, values=values_at(functions, rows))
