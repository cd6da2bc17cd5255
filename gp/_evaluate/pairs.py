"""A tile of point pairs: what a kernel is evaluated on."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gp._autodiff import Jet, chain, value_of
from gp._evaluate.distances import Distances
from gp._evaluate.jobs import Moving
from gp._inputs.columns import Columns, Inputs
from gp._util.arrays import Array
from gp._util.cache import lazy

_WORTH_AN_IMPORT = 180_000  # differences in a job, for SciPy's distances to repay loading them


def divided(distance: Any, scale: Any, factor: float = 1.0) -> Any:
    """factor · distance / scale, in any units."""
    if _is_moderate(value_of(scale)):
        return distance * (factor / scale)
    unit = 1 / float(abs(value_of(scale)))
    return (distance * unit) * (factor / (scale * unit))


def _is_moderate(scale: Any) -> bool:
    """Whether its powers in second derivatives, which a jet keeps apart, stay in range."""
    return bool(1e-30 < abs(scale) < 1e30)


class PerColumn(NamedTuple):
    """A parameter with a value for each column; ``key`` is its first, if derivatives are wanted."""

    values: Array
    key: int | None
    order: int

    def vector(self) -> Any:
        return (
            self.values if self.key is None else Jet.vector(self.values, self._keys(), self.order)
        )

    def each(self) -> list[Any]:
        pairs = zip(self.values, self._keys(), strict=True)
        return [v if self.key is None else Jet.variable(v, k, self.order) for v, k in pairs]

    def product(self) -> Any:
        total = self.values.prod()
        if self.key is None:
            return total
        slopes = dict(zip(self._keys(), total / self.values, strict=True))
        jet = Jet(total, {key: [(slope, ())] for key, slope in slopes.items()}, None)
        if self.order == 2:
            jet.second = {
                (i, j): [(slopes[i] / total * slopes[j], ())] for i, j in combinations(slopes, 2)
            }
        return jet

    def _keys(self) -> range:
        return range(self.key or 0, (self.key or 0) + len(self.values))


class Angle(NamedTuple):
    """a − b on a tile, from each point's sine and cosine, which cost far less than each pair's."""

    sin_a: Any
    cos_a: Any
    sin_b: Any
    cos_b: Any

    def sin(self) -> Any:
        sine = self.sin_a * self.cos_b
        sine -= self.cos_a * self.sin_b
        return sine

    def cos(self) -> Any:
        cosine = self.cos_a * self.cos_b
        cosine += self.sin_a * self.sin_b
        return cosine


@dataclass
class Pairs:
    """Points that broadcast to a tile, in the columns that some kernel sees.

    Derivatives are either in the kernel's parameters, keyed by position in ``params``, or, when
    points are ``moving``, in the input columns, keyed by position among the model's columns.

    Points and parameters may be arrays, a device's arrays or `Symbols`. So a kernel computes with
    NumPy's functions alone, and branches only on its parameters.
    """

    left: Any  # (d, n, 1)
    right: Any  # (d, 1, m); or (d, n, 1), for n pairs
    origin: Any  # a point among the data, in all the model's columns
    inputs: Inputs
    order: int
    offsets: Mapping[int, int]  # id of a kernel → its first key
    moving: Moving = None
    coincident: bool = False  # whether each point is paired with itself
    job_size: int = 0  # the entries of the whole matrix, if it is in main memory

    def select(self, columns: Columns) -> "Pairs":
        if columns is None and not self.inputs.labels:
            return self
        found = self.inputs.locate(columns)
        return replace(
            self, left=self.left[found], right=self.right[found], inputs=self.inputs.select(columns)
        )

    def for_parts(self, columns: Columns) -> "Pairs":
        """See `Inputs.for_parts`."""
        return self if columns is None else self.select(columns)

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
        left, right = self.left.transpose(1, 2, 0), self.right.transpose(1, 2, 0)
        return (
            self._variables(left) if self.moving else left,
            self._variables(right) if self.moving == "both" else right,
        )

    def dot(self) -> Any:
        """xᵀx′."""
        terms = [a * b for a, b in map(self._coordinates, range(self.n_columns))]
        return sum(terms[1:], terms[0])

    def squared_norm(self) -> Any:
        """Σₖ Δₖ²."""
        if self.moving == "left":
            return sum(self.difference(k) ** 2 for k in range(self.n_columns))
        return self._distances.norm

    def squared_distance(self, w: Any, factor: float, steep: bool = False) -> Any:
        """factor · Σₖ (Δₖ/wₖ)², for one scale or one per column.

        ``steep`` says that the caller's function of it has an infinite slope at 0.
        """
        distances, per_column = self._distances, isinstance(w, PerColumn)
        extremes = (w.values.min(), w.values.max()) if per_column else (value_of(w),)
        if not all(map(_is_moderate, extremes)):
            return factor * self._squared_ratios(w)
        if not per_column and not self.moving:
            return factor * w**-2 * self.squared_norm()
        scales = w.values if per_column else w * np.ones(self.n_columns)
        weights = factor * scales**-2
        value = distances.weighted_norm(weights)
        safe_scales = None if steep else scales
        if self.moving == "left":
            keys, slopes = self.inputs.positions, (2 * weights).tolist()
            # A point has no slope against itself, which spares the chain rule d² cross terms.
            differences = [] if self.coincident else distances.factors(1, safe_scales)
            first = {keys[k]: [(slopes[k], (each,))] for k, each in enumerate(differences)}
            second: Any = {(k, k): [(c, ())] for k, c in zip(keys, slopes, strict=True)}
            return Jet(value, first, second if self.order == 2 else None)
        if not per_column or w.key is None:
            return value
        squares = list(enumerate(distances.factors(2, safe_scales)))
        slopes, second = (-2 * weights / scales).tolist(), (6 * weights / scales**2).tolist()
        jet = Jet(value, {w.key + k: [(slopes[k], (each,))] for k, each in squares}, None)
        if self.order == 2:
            jet.second = {(w.key + k, w.key + k): [(second[k], (each,))] for k, each in squares}
        return jet

    def wave(self, column: int, period: Any, rule: Callable[[Angle], Iterator[Any]]) -> Any:
        """A function of one column's angle 2πΔ/period; ``rule`` yields it and its derivatives."""
        # fmod is exact, so far-away points keep their digits; the origin keeps the angles small
        # when the period is long.
        points = self.origin[self.inputs.positions[column]], self.left[column], self.right[column]
        origin, *sides = (np.fmod(each, value_of(period)) for each in points)
        a, b = ((side - origin) * (2 * math.pi / value_of(period)) for side in sides)
        angle = Angle(np.sin(a), np.cos(a), np.sin(b), np.cos(b))
        if not self.order:
            return next(rule(angle))
        if not _is_moderate(value_of(period)):
            return chain(
                lambda _: rule(angle), divided(self.difference(column), period, 2 * math.pi)
            )
        rate, difference = 2 * math.pi / period, self.difference(column)
        phase = difference.scaled(rate) if self.moving else rate.scaled(difference)
        return chain(lambda _: rule(angle), phase)

    def _squared_ratios(self, w: Any) -> Any:
        """Σₖ (Δₖ/wₖ)² by the chain rule alone."""
        scales = w.each() if isinstance(w, PerColumn) else [w] * self.n_columns
        return sum(divided(self.difference(k), scale) ** 2 for k, scale in enumerate(scales))

    def _variables(self, points: Any) -> Jet:
        """Labels do not move: there is nothing between them."""
        keys = self.inputs.positions
        jet = Jet.vector(points, keys, self.order)
        jet.first = {keys[k]: jet.first[keys[k]] for k in self.inputs.locate(None)}
        return jet

    def _coordinates(self, column: int) -> tuple[Any, Any]:
        left, right = self.left[column], self.right[column]
        if self.inputs.labels and self.inputs.labels[column] is not None:
            return left, right
        key = self.inputs.positions[column]
        return (
            Jet.variable(left, key, self.order) if self.moving else left,
            Jet.variable(right, key, self.order) if self.moving == "both" else right,
        )

    def difference(self, column: int) -> Any:
        left, right = self._coordinates(column)
        return left - right

    @lazy
    def _distances(self) -> Distances:
        d = self.n_columns
        # Derivatives in a few scales are cheapest from each column's squares, which give the value.
        few = 6 if self.order and not self.moving else 1
        return Distances(self.left, self.right, self.job_size * d > _WORTH_AN_IMPORT and d > few)
