"""A tile of point pairs: what a kernel is evaluated on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from gp._cache import lazy
from gp._forward import Jet, chain, combination, value_of
from gp._inputs import Layout

Columns = int | str | tuple[int | str, ...] | None


@dataclass(frozen=True)
class Inputs:
    """The input columns that a kernel sees."""

    positions: tuple[int, ...]  # among the model's columns
    names: tuple[str, ...] | None
    flat: bool  # given as (n,), not as (n, d)

    @staticmethod
    @lru_cache
    def of(layout: Layout) -> "Inputs":
        return Inputs(tuple(range(layout.n_columns)), layout.names, layout.ndim == 1)

    def locate(self, columns: Columns) -> list[int]:
        """Where some columns, given by position or name, are among these."""
        count = len(self.positions)
        if columns is None:
            return list(range(count))
        found = []
        for column in columns if isinstance(columns, tuple) else (columns,):
            if isinstance(column, str):
                if column not in (self.names or ()):
                    have = f"the columns {list(self.names)}" if self.names else "no column names"
                    raise ValueError(f"the kernel asks for column {column!r}, but x has {have}")
                column = (self.names or ()).index(column)
            elif not -count <= column < count:
                raise ValueError(f"the kernel asks for column {column}, but x has {count}")
            found.append(column % count)
        return found

    def select(self, columns: Columns) -> "Inputs":
        if columns is None:
            return self
        found = self.locate(columns)
        names = self.names and tuple(self.names[k] for k in found)
        return Inputs(
            tuple(self.positions[k] for k in found), names, not isinstance(columns, tuple)
        )


@dataclass
class Pairs:
    """Two point sets that broadcast to a tile, and the derivatives wanted of it.

    Derivatives are either in the kernel's parameters, keyed by position in ``params``, or, when
    points are ``moving``, in the input columns, keyed by position among the model's columns.
    """

    left: Any  # (d, n, 1)
    right: Any  # (d, 1, m); or (d, n, 1), which pairs each point with one other
    inputs: Inputs
    order: int = 0
    offsets: Mapping[int, int] = field(default_factory=dict)  # id of a kernel → its first key
    moving: Literal["left", "both"] | None = None

    def select(self, columns: Columns) -> "Pairs":
        if columns is None:
            return self
        found = self.inputs.locate(columns)
        return replace(
            self, left=self.left[found], right=self.right[found], inputs=self.inputs.select(columns)
        )

    @property
    def n_columns(self) -> int:
        return len(self.inputs.positions)

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[1], self.right.shape[2]

    def points(self) -> tuple[Any, Any]:
        """Both sides as a formula takes them: with a last axis d, unless x was (n,)."""
        if self.inputs.flat:
            return self._coordinates(0)
        sides = [self.left.transpose(1, 2, 0), self.right.transpose(1, 2, 0)]
        for side in range({None: 0, "left": 1, "both": 2}[self.moving]):
            for key, unit in zip(self.inputs.positions, np.eye(self.n_columns), strict=True):
                sides[side] = sides[side] + Jet.variable(np.float64(0), key, self.order) * unit
        return sides[0], sides[1]

    def dot(self) -> Any:
        """xᵀx′."""
        terms = [a * b for a, b in map(self._coordinates, range(self.n_columns))]
        return sum(terms[1:], terms[0])

    def squared_distance(self, weights: Any) -> Any:
        """Σₖ weightsₖ Δₖ², for one weight or a list of them."""
        if self.moving == "left":
            each = weights if isinstance(weights, list) else [weights] * self.n_columns
            return sum(weight * self._difference(k) ** 2 for k, weight in enumerate(each))
        if isinstance(weights, list):
            return combination(weights, self._squares)
        return weights * self._squared_norm

    def sine(self, column: int, period: Any, cosine: bool = False) -> Any:
        """sin(2πΔ/period) of one column, or the cosine, from per-point sines and cosines."""
        length = value_of(period)
        # fmod is exact, so far-away points keep their digits; the origin keeps the angles small
        # when the period is long.
        origin = np.fmod(self.right[column, :1, :1], length)
        a, b = (
            (np.fmod(side[column], length) - origin) * (2 * math.pi / length)
            for side in (self.left, self.right)
        )
        sin_a, cos_a, sin_b, cos_b = np.sin(a), np.cos(a), np.sin(b), np.cos(b)

        def rule(_: Any) -> Any:
            if cosine:
                yield (value := cos_a * cos_b + sin_a * sin_b)
                yield cos_a * sin_b - sin_a * cos_b
            else:
                yield (value := sin_a * cos_b - cos_a * sin_b)
                yield cos_a * cos_b + sin_a * sin_b
            yield -value

        return chain(rule, self.order and self._difference(column) * (2 * math.pi / period))

    def _coordinates(self, column: int) -> tuple[Any, Any]:
        left, right = self.left[column], self.right[column]
        key = self.inputs.positions[column]
        return (
            Jet.variable(left, key, self.order) if self.moving else left,
            Jet.variable(right, key, self.order) if self.moving == "both" else right,
        )

    def _difference(self, column: int) -> Any:
        left, right = self._coordinates(column)
        return left - right

    @lazy
    def _squares(self) -> Any:
        # Subtract first: ‖a‖² + ‖b‖² − 2aᵀb loses every digit on inputs such as Julian dates.
        differences = self.left - self.right
        differences *= differences
        return differences

    @lazy
    def _squared_norm(self) -> Any:
        if self.n_columns == 1:
            return self._squares[0]
        differences = self.left - self.right
        return np.einsum("kij,kij->ij", differences, differences)


def as_columns(columns: int | str | Sequence[int | str] | None) -> Columns:
    """Validate a kernel's ``columns`` argument."""
    if columns is None:
        return None
    single = np.ndim(columns) == 0
    items = np.array([columns] if single else list(columns), dtype=object)  # type: ignore[arg-type]
    found = tuple(item.item() if isinstance(item, np.generic) else item for item in items)
    if not found or any(type(item) not in (int, str) for item in found):
        raise ValueError(f"columns must be positions or names, not {columns!r}")
    if len(set(found)) < len(found):
        raise ValueError(f"columns names a column twice: {columns!r}")
    return found[0] if single else found
