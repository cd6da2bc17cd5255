"""The seam between bases and models: a design matrix for any points like the training ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gp._autodiff import Jet, Products, as_jet, overflow
from gp._backend.cpu import CPU
from gp._backend.rows import fetch
from gp._inputs import read_table
from gp._inputs.units import PLAIN, split
from gp._util.arrays import Array

MOST_FUNCTIONS = 100_000
_PROBE_ROWS = 64


def check_size(size: int) -> None:
    """Refuse a basis that has too many functions, before any is evaluated."""
    if size > MOST_FUNCTIONS:
        raise MemoryError(
            f"the basis has at least {min(size, 10**12):,} functions, and the limit is "
            f"{MOST_FUNCTIONS:,}. Use fewer, or a kernel in their place"
        )


def require_room(points: Array, size: int, copies: int = 1) -> None:
    job = "The basis at these points"
    CPU.require(copies * len(points) * size, job, "Use fewer functions or fewer points.")


class FeatureMap(ABC):
    """φ: a basis bound to a model's inputs. It takes checked points, shaped as its x is."""

    def __init__(self, size: int) -> None:
        check_size(size)
        self.size = size  # M

    def design(self, points: Array) -> Array:
        """Φ, (N, M), all finite. Do not write to it: it may be the caller's own array."""
        return self._design(points) if len(points) else np.empty((0, self.size))

    @abstractmethod
    def _design(self, points: Array) -> Array: ...

    def slopes(self, points: Array) -> Array:
        """The derivatives of Φ in each input column, (N, M, d)."""
        raise NotImplementedError

    def names(self, columns: Sequence[str]) -> list[str]:
        """What to call each column of Φ, given the names of the input columns."""
        raise NotImplementedError


class Identity(FeatureMap):
    def __init__(self, positions: tuple[int, ...]) -> None:
        self.positions, self.size = positions, len(positions)

    def _design(self, points: Array) -> Array:
        table = as_table(points)
        return table if table.shape[1] == self.size else table[:, self.positions]

    def slopes(self, points: Array) -> Array:
        return np.tile(self._design(np.eye(as_table(points).shape[1])).T, (len(points), 1, 1))


class SideBySide(FeatureMap):
    def __init__(self, parts: Sequence[FeatureMap]) -> None:
        super().__init__(sum(part.size for part in parts))
        self.parts = parts

    def _design(self, points: Array) -> Array:
        require_room(points, self.size, 2)
        return np.concatenate([part.design(points) for part in self.parts], axis=1)

    def slopes(self, points: Array) -> Array:
        return np.concatenate([part.slopes(points) for part in self.parts], axis=1)


class Function(FeatureMap):
    """A user's function of the points. With ``flat_ok`` it may give (N,), as one column.

    Quantities that it returns are converted to ``unit``.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        x: Array,
        name: str,
        flat_ok: bool = False,
        unit: str | None = None,
    ) -> None:
        self._function, self._name, self._flat_ok = function, name, flat_ok
        self._unit, self._has_unit = unit, False
        (probe,) = fetch([x], slice(None, None, 1 + len(x) // _PROBE_ROWS))
        whole = self._call(probe)
        super().__init__(as_table(whole).shape[1])
        self.flat = whole.ndim == 1
        whole = whole.copy()  # as the function may reuse its array
        # One that standardises its argument, say, would be another function for each block of rows.
        halves = np.vstack([self.design(half).copy() for half in np.array_split(probe, 2)])
        if (abs(halves - as_table(whole)) > 1e-4 * abs(whole).max(axis=0, initial=0)).any():
            raise ValueError(
                f"{name} must treat each point on its own, but its values change with the other "
                "points or from call to call. Compute origins, means, knots or random features "
                "once, outside it"
            )

    def _call(self, points: Array) -> Array:
        values: Array = self._function(np.array(points))  # a copy, which it may write to
        self._has_unit |= split(values)[1] is not PLAIN
        if isinstance(values, list | tuple):  # which may be ragged
            values = read_table(values, f"the result of {self._name}", self._unit)
        n, shape = len(points), np.shape(values)
        if shape[:1] != (n,) or shape[1:] == (0,) or len(shape) not in (2, 2 - self._flat_ok):
            wanted = f"({n},) or ({n}, M)" if self._flat_ok else f"({n}, M)"
            raise ValueError(
                f"{self._name} must return one row per point, so shape {wanted}, but returned "
                f"shape {shape}"
            )
        if type(values) is not np.ndarray or values.dtype != float:
            values = read_table(values, f"the result of {self._name}", self._unit)
        checked_finite(as_table(values), points, self._name)
        return values

    def _design(self, points: Array) -> Array:
        design = as_table(self._call(points))
        if design.shape[1] != self.size:
            raise ValueError(
                f"{self._name} returned {self.size} columns for some points, and "
                f"{design.shape[1]} for others"
            )
        return design

    def slopes(self, points: Array) -> Array:
        if self._has_unit:
            raise ValueError(
                f"{self._name} cannot be differentiated in x, as it returns a quantity"
            )
        d = as_table(points).shape[1]
        try:
            result = as_jet(
                overflow.evaluate(self._function, lambda: [Jet.vector(points.copy(), range(d), 1)])
            )
        except (TypeError, AttributeError) as error:
            raise ValueError(f"{self._name} cannot be differentiated in x: {error}") from error
        slopes = np.zeros((len(points), self.size, d))
        for k, partial in result.first.items():
            (slopes[:, 0] if self.flat else slopes)[..., k] = Products().evaluate(partial)
        return slopes

    def names(self, columns: Sequence[str]) -> list[str]:
        name = getattr(self._function, "__name__", "")
        stem = name if name.isidentifier() else "basis"
        return [stem] if self.size == 1 else [f"{stem}[{j}]" for j in range(self.size)]


def as_table(points: Array) -> Array:
    return points if points.ndim == 2 else points[:, None]


def checked_finite(design: Array, points: Array, name: str) -> Array:
    if not (finite := np.isfinite(design)).all():
        i, j = np.argwhere(~finite)[0]
        raise ValueError(
            f"{name} must be finite, but its column {j} is {design[i, j]} at the point "
            f"{points[i].tolist()}"
        )
    return design
