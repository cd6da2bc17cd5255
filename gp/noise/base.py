"""The base class of noise, and noise that is the same everywhere."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._autodiff import Jet
from gp._inputs import Layout
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.parameters.declared import Parameter
from gp.parameters.pointwise import Pointwise
from gp.parameters.roles import NOISE


class Noise(Pointwise):
    """What a model takes as ``s`` in place of a number. It is added in quadrature to ``yerr``."""

    # Its ``_jet`` is the variance.

    def __call__(self, x: ArrayLike) -> Array:
        """The standard deviations at some points, ``(n,)``."""
        return np.asarray(np.sqrt(super().__call__(x)))

    def _totals(self, x: Array, layout: Layout, weights: Array) -> Array | None:
        """If each row's deviation is one of the parameters, the sum of the weights for each.

        That spares an array of all the parameters by all the rows.
        """
        return None

    def _row_counts(self, x: Array, layout: Layout) -> Array | None:
        return self._totals(x, layout, np.ones(len(x)))

    def _of_new_points(self) -> "Noise":
        return self

    def _levels(self, key: int, order: int) -> list[Any]:
        """Each parameter, as a variable unless ``order`` is 0."""
        values = enumerate(self.params, key)
        return [Jet.variable(value, k, order) if order else value for k, value in values]

    def _column(self, layout: Layout, candidates: list[int]) -> int:
        """The position of the one column that it reads; ``columns`` or else the only candidate."""
        found = candidates if self._columns is None else Inputs.of(layout).locate(self._columns)
        if len(found) != 1:
            raise ValueError(
                f"{type(self).__name__} reads one column of x: choose it with columns=, among "
                f"{list(layout.names or range(layout.n_columns))}"
            )
        return found[0]


class ConstantNoise(Noise):
    """What a number as ``s`` stands for."""

    s = Parameter(NOISE, zero_ok=True)
    _reads_x = False

    def __init__(self, s: float) -> None:
        self.s = s

    def __repr__(self) -> str:
        return f"{self.s:.6g}"

    def _totals(self, x: Array, layout: Layout, weights: Array) -> Array:
        return np.asarray(np.add.reduce(weights, keepdims=True))

    def _jet(self, x: Array, layout: Layout, key: int, order: int) -> Any:
        s = np.float64(self.s)
        if not order:
            return s * s
        return Jet(s * s, {key: [(2 * s, ())]}, {(key, key): [(2.0, ())]})


def read_noise(s: Any) -> Noise:
    return s if isinstance(s, Noise) else ConstantNoise(s)


def read_levels(s: ArrayLike, count: int, each: str) -> list[Any]:
    """One standard deviation for all, or one for each."""
    levels: list[Any] = [s] * count if np.ndim(s) == 0 else list(s)  # type: ignore[arg-type]
    if len(levels) != count:
        raise ValueError(f"s takes one number, or one for each {each} ({count}), not {len(levels)}")
    return levels
