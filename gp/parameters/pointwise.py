"""Functions of one point with parameters: what a mean and a noise have in common."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from gp._autodiff import Jet, Products, as_jet, overflow
from gp._autodiff.differences import differenced
from gp._inputs import Layout, read_points
from gp._inputs.columns import Inputs
from gp._inputs.units import PLAIN, split
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp._util.errstate import never_trapping
from gp.parameters.declared import Declared, Formula
from gp.parameters.names import Slot


class Pointwise(Declared):
    """A part with a value at each point."""

    _reads_x: ClassVar[bool] = True

    @never_trapping
    def __call__(self, x: ArrayLike) -> Array:
        """The values at some points, ``(n,)``."""
        points, layout = read_points(x, "x")
        return np.full(len(points), PointValues([self], layout, points).value)

    def _jet(self, x: Array, layout: Layout, key: int, order: int) -> Any:
        """At all the model's columns: a jet in variables from ``key`` on, or at order 0 a value."""
        raise NotImplementedError

    def _try_on(self, x: Array, layout: Layout) -> None:
        """Raise a ValueError unless it applies to these points. A fit may yet mend its values."""
        with np.errstate(all="ignore"):
            self._jet(x, layout, 0, 0)

    def _row_counts(self, x: Array, layout: Layout) -> Array | None:
        """How many rows each parameter acts on, unless that may be all of them."""
        return None

    def _seen(self, x: Array, layout: Layout) -> tuple[Array, Inputs]:
        """Its own columns of x."""
        inputs = Inputs.of(layout).select(self._columns)
        table = x.reshape(len(x), layout.n_columns)[:, inputs.positions]
        return table[:, 0] if inputs.flat else table, inputs

    def _slots(self, label: str | None = None) -> list[Slot]:
        label = label or self._name
        prefix, path = f"{label}." if label else "", label or self._default_label()
        roles = self._own_parameters()
        return [Slot(prefix + name, ((path, name),), role) for name, role in roles.items()]

    def _state(self) -> object:
        return self._values()

    def _snapshot(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


class PointwiseFormula(Formula, Pointwise):
    """One that a user writes as ``formula(self, x, ...)``."""

    differences: ClassVar[bool] = False

    def _try_on(self, x: Array, layout: Layout) -> None:
        (points, inputs), name = self._seen(x, layout), f"{type(self).__name__}.formula"
        if not len(points):
            return
        with np.errstate(all="ignore"):
            try:
                whole = self._evaluated(points, self.params).copy()
            except IndexError as error:
                if not inputs.labels:
                    raise
                codes = [dict(enumerate(own)) for own in inputs.labels if own]
                raise ValueError(
                    f"{name} lacks a value for one of the labels {', '.join(map(str, codes))}: "
                    f"{error}"
                ) from error
            # One that centres x, say, would be another function at new points.
            halves = np.array_split(points, min(len(points), 2))
            try:
                apart = np.hstack([self._evaluated(half, self.params).copy() for half in halves])
            except ValueError:
                apart = np.inf * np.ones(len(points))
            if (abs(apart - whole) > 1e-4 * abs(whole).max()).any():
                raise ValueError(
                    f"{name} must treat each point on its own. Compute origins and means once, "
                    "outside it, and give it what it needs of each row as a column of x"
                )

    def _jet(self, x: Array, layout: Layout, key: int, order: int) -> Any:
        points = self._seen(x, layout)[0]
        if not (order and self.differences and self._declared):
            return self._evaluated(points, self.params, key, order)
        low, high = np.array([(r.low, r.high) for r in self._own_parameters().values()]).T
        return differenced(
            lambda at: self._evaluated(points, at), self.params, low, high, key, order
        )

    def _slopes(self, x: Array, layout: Layout) -> Jet:
        """A jet in the model's columns."""
        points, inputs = self._seen(x, layout)
        if not self.differences:
            keys = inputs.positions
            moving = (
                Jet.variable(points, keys[0], 1) if inputs.flat else Jet.vector(points, keys, 1)
            )
            return as_jet(self._evaluated(moving, self.params))
        # A step that the largest value in a column can take exactly, all the others can too.
        numeric, d = inputs.locate(None), len(inputs.positions)
        largest = abs(points).reshape(len(points), d).max(axis=0, initial=0)[numeric]
        ends, moves = np.full(len(numeric), np.inf), np.eye(d)[numeric]

        def shifted(to: Array) -> Any:
            return self._evaluated(points + (to - largest) @ moves, self.params)

        jet = differenced(shifted, largest, -ends, ends, 0, 1)
        first = {inputs.positions[numeric[k]]: each for k, each in jet.first.items()}
        return Jet(jet.value, first, None)

    def _evaluated(self, points: Any, params: Array, key: int = 0, order: int = 0) -> Any:
        def arguments() -> list[Any]:
            found, i = [1.0 * points], 0  # a copy, since `x -= t0` must not reach the data
            for stored in self._values():
                if isinstance(stored, tuple):
                    own, keys = params[i : i + len(stored)].copy(), key + i + np.arange(len(stored))
                    found.append(Jet.vector(own, keys.tolist(), order) if order else own)
                else:
                    found.append(Jet.variable(params[i], key + i, order) if order else params[i])
                i += np.size(stored)
            return found

        name, n = f"{type(self).__name__}.formula", np.shape(points)[0]
        try:
            if self.differences:
                value = self.formula(*arguments())
            else:
                value = overflow.evaluate(self.formula, arguments)
        except (TypeError, AttributeError) as error:
            if order or isinstance(points, Jet):
                error.add_note(f"If {name} cannot be differentiated, set differences = True in it.")
            raise
        if not isinstance(value, Jet) and value is not None:
            if split(value)[1] is not PLAIN or np.iscomplexobj(value):
                raise ValueError(f"{name} must return plain real numbers, in the units of y")
            value = np.asarray(value, dtype=float)
        if np.shape(value) == (n, 1) == np.shape(points):  # written for (n,), and given one column
            value = value[:, 0]
        if value is None or np.shape(value) not in ((), (n,)):
            raise ValueError(
                f"{name} returned {None if value is None else np.shape(value)} for x of shape "
                f"{np.shape(points)}, but must return shape ({n},). columns= chooses what it sees"
            )
        return value + np.zeros(n) if not np.shape(value) else value


class PointValues:
    """The sum of some parts at some points, and its derivatives in their q parameters, on demand.

    Where all points have the same value, an axis of points has length 1.
    """

    def __init__(self, parts: Sequence[Pointwise], layout: Layout, x: Array) -> None:
        self.parts, self.layout, self.x = parts, layout, x

    @lazy
    def n_params(self) -> int:
        return sum(len(part.params) for part in self.parts)

    @lazy
    def value(self) -> Any:
        """(n,), or a number."""
        value = self._sum(0)
        plain = isinstance(value, float) and math.isfinite(value)  # far quicker to test
        if not (plain or (finite := np.isfinite(value)).all()):
            point = self.x[np.argmin(finite)].tolist() if len(self.x) else "any point"
            raise LinAlgError(f"{' + '.join(map(repr, self.parts))} is NaN or infinite at {point}")
        return value

    @lazy
    def first(self) -> Array:
        """(q, n)."""
        if not self.n_params:
            return np.empty((0, len(self.x)))
        jet, products = as_jet(self._sum(1)), Products()
        first = np.zeros((self.n_params, np.size(jet.value)))
        for key, partial in jet.first.items():
            first[key] = products.evaluate(partial)
        return first

    def weighted_first(self, weights: Array) -> Array:
        """Σ weights · ∂value, (q,)."""
        first = self.first
        if first.shape[1] == len(weights):
            return np.asarray(np.einsum("in,n->i", first, weights))
        return np.asarray(first[:, 0] * weights.sum())

    def weighted_second(self, weights: Array) -> Array:
        """Σ weights · ∂²value, (q, q)."""
        second = np.zeros((self.n_params,) * 2)
        for pair, total in Products().contract(weights, as_jet(self._sum(2)).partials(2)).items():
            second[pair] = second[pair[::-1]] = total
        return second

    def _sum(self, order: int) -> Any:
        if not len(self.x) and self.parts[0]._reads_x:  # a prior may not even have its columns
            return np.empty(0)
        total, key = self.parts[0]._jet(self.x, self.layout, 0, order), 0
        for before, part in pairwise(self.parts):
            key += len(before.params)
            total = total + part._jet(self.x, self.layout, key, order)
        return total

    def slopes(self) -> Array:
        """Of formulas, in each input column, (d, n)."""
        slopes, products = np.zeros((self.layout.n_columns, len(self.x))), Products()
        for part in self.parts if len(self.x) else ():
            assert isinstance(part, PointwiseFormula)
            for j, partial in part._slopes(self.x, self.layout).first.items():
                slopes[j] += products.evaluate(partial)
        return slopes
