"""A tile whose points have been given other coordinates, as by a rotation."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from gp._autodiff import chain, value_of
from gp._evaluate.pairs import Angle, Pairs, divided
from gp._util.cache import lazy


class Axis(NamedTuple):
    """One coordinate, as arrays or jets. The difference may have more digits than left − right."""

    left: Any
    right: Any
    difference: Any


@dataclass
class MappedPairs(Pairs):
    """Some columns stand for other axes, which may depend on parameters.

    So every method goes by the chain rule, without the short cuts that `Pairs` has for plain data.
    """

    axes: Mapping[int, list[Axis]] = field(default_factory=dict)  # by the model's column

    @staticmethod
    def of(pairs: Pairs, axes: Mapping[int, list[Axis]]) -> "MappedPairs":
        if isinstance(pairs, MappedPairs):
            return replace(pairs, axes={**pairs.axes, **axes})
        given = {each.name: getattr(pairs, each.name) for each in fields(pairs)}
        return MappedPairs(**given, axes=axes)

    @lazy
    def _axes(self) -> list[Axis]:
        found = []
        for k, position in enumerate(self.inputs.positions):
            if position in self.axes:
                found += self.axes[position]
            else:
                left, right = Pairs._coordinates(self, k)
                found.append(Axis(left, right, left - right))
        return found

    @property
    def n_columns(self) -> int:
        return len(self._axes)

    def _coordinates(self, column: int) -> tuple[Any, Any]:
        return self._axes[column][:2]

    def difference(self, column: int) -> Any:
        return self._axes[column].difference

    def points(self) -> tuple[Any, Any]:
        if self.inputs.flat:
            return self._coordinates(0)
        units = list(zip(self._axes, np.eye(self.n_columns), strict=True))
        left, right = (sum(axis[k][..., None] * unit for axis, unit in units) for k in (0, 1))
        return left, right

    def squared_norm(self) -> Any:
        return sum(axis.difference**2 for axis in self._axes)

    def squared_distance(self, w: Any, factor: float, steep: bool = False) -> Any:
        return factor * self._squared_ratios(w)

    def wave(self, column: int, period: Any, rule: Callable[[Angle], Iterator[Any]]) -> Any:
        phase = divided(self.difference(column), period, 2 * math.pi)
        angle = Angle(np.sin(value_of(phase)), np.cos(value_of(phase)), 0.0, 1.0)
        return chain(lambda _: rule(angle), phase)
