"""Noise whose variance is divided by a weight for each training point."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Layout
from gp._util.arrays import Array
from gp.noise.base import Noise
from gp.parameters.names import Slot
from gp.parameters.roles import Role


class WeightedNoise(Noise):
    """Another noise, with that one's parameters. New observations have the weight 1.

    A solver reorders and samples its rows, so a weight goes by its point. Rows at one point
    therefore share their mean weight, and `balanced` makes up for that.
    """

    def __init__(self, noise: Noise, x: Array, weights: Array) -> None:
        self.noise = noise
        self._points, group = np.unique(_keys(x), return_inverse=True)
        self._factors = np.bincount(group) / np.bincount(group, weights)
        # The log likelihood of the targets as given, less that of the balanced ones.
        self.log_jacobian = float(np.log(weights * self._factors[group]).sum() / 2)

    def balanced(self, x: Array, y: Array, weights: Array) -> Array:
        """Targets that have, under the shared weights, y's weighted mean and scatter at each point.

        The likelihood and the posterior depend on nothing else.
        """
        group = np.searchsorted(self._points, _keys(x))
        shared = 1 / self._factors[group]
        if np.allclose(weights, shared, 1e-12, 0):
            return y

        def total(values: Array) -> Array:
            return np.asarray(np.bincount(group, values)[group])

        mean, apart = total(weights * y) / total(weights), y - total(y) / total(np.ones(len(y)))
        wanted, present = total(weights * (y - mean) ** 2), total(shared * apart**2)
        return np.asarray(mean + apart * np.sqrt(wanted / np.where(present, present, 1)))

    @property
    def params(self) -> Array:
        return self.noise.params

    @params.setter
    def params(self, params: ArrayLike) -> None:
        self.noise.params = params

    def __repr__(self) -> str:
        return repr(self.noise)

    def _jet(self, x: Array, layout: Layout, key: int, order: int) -> Any:
        rows = np.searchsorted(self._points, _keys(x))
        return self.noise._jet(x, layout, key, order) * self._factors[rows]

    def _of_new_points(self) -> Noise:
        return self.noise

    def _assign(self, values: Array) -> None:
        self.noise._assign(values)

    def _values(self) -> list[Any]:
        return self.noise._values()

    def _own_parameters(self) -> dict[str, Role]:
        return self.noise._own_parameters()

    def _slots(self, label: str | None = None) -> list[Slot]:
        return self.noise._slots(label)

    def _snapshot(self) -> Self:
        twin = super()._snapshot()
        twin.noise = self.noise._snapshot()
        return twin


def _keys(x: Array) -> Any:
    """Each row as one value that can be sorted."""
    table = np.ascontiguousarray(x.reshape(len(x), -1) + 0.0)  # −0 becomes 0
    return table.view(f"V{table.itemsize * table.shape[1]}")[:, 0]
