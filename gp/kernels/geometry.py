"""Kernels on turned axes and on a sphere, which `Kernel.rotated` and `Kernel.on_sphere` build."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from gp._evaluate.mapped import Axis, MappedPairs
from gp._evaluate.pairs import Pairs
from gp._inputs import Layout, read_scalar
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp.kernels.base import Kernel
from gp.kernels.composite import CompositeKernel
from gp.kernels.native import ParametricKernel
from gp.parameters.declared import Parameter
from gp.parameters.roles import Dimension, Role


class MappedKernel(CompositeKernel):
    """A kernel that gets other coordinates in place of the two columns that it sees."""

    _multiplies = True
    _method: ClassVar[str]
    _meaning: ClassVar[str]  # of the two columns

    def __init__(self, *parts: Kernel, name: str | None, columns: Any) -> None:
        super().__init__(*parts, name=name, columns=columns)
        for part in parts[0]._walk():
            if not part._traceable:
                raise ValueError(
                    f"{self._method} needs a formula, but {type(part).__name__} computes its own "
                    "matrices; write it as a FormulaKernel"
                )
            if isinstance(part, MappedKernel) and SphereKernel in (type(self), type(part)):
                raise ValueError(f"{self._method} cannot follow {part._method}")

    def _operands(self) -> Iterator[Kernel]:
        return iter(self._parts)

    def _views(self, inputs: Inputs) -> list[tuple[Kernel, list[int]]]:
        """The leaves that vary, with the model's columns that each sees."""
        uses = self._uses(inputs)
        return [(leaf, list(leaf._seen(given).positions)) for leaf, given in uses if leaf._varies]

    def _pair(self, inputs: Inputs) -> list[int]:
        """The two columns among the model's, in the order that the kernel gives them."""
        views = [seen for _, seen in self._views(inputs)]
        if len(both := sorted({j for seen in views for j in seen})) != 2:
            raise ValueError(
                f"{self._method} takes a kernel of two columns{self._meaning}, but "
                f"{self._parts[0]!r} sees {len(both)}: choose them with its columns="
            )
        return next((seen for seen in views if len(seen) == 2), both)

    def _check_own(self, inputs: Inputs) -> None:
        plain = replace(inputs, numbered=False)
        pair = tuple(map(inputs.positions.index, self._pair(inputs)))
        plain.select(pair).require_numbers(self._method)

    def _for_parts(self, given: Any) -> Any:
        seen = given.for_parts(self._columns)
        if not isinstance(given, Pairs):
            return seen
        pair = self._pair(given.inputs)
        old = map(given.inputs.positions.index, pair)
        axes = [Axis(*given._coordinates(k), given.difference(k)) for k in old]
        return MappedPairs.of(seen, dict(zip(pair, self._mapped(given, *axes), strict=True)))

    def _mapped(self, pairs: Pairs, first: Axis, second: Axis) -> Sequence[list[Axis]]:
        """What stands for each of the two columns."""
        raise NotImplementedError

    def _adjusted(self, role: Role, per_column: bool, points: Array) -> Role:
        """A length's or a period's role, where it is judged by both columns of these points."""
        raise NotImplementedError


class Turn(ParametricKernel):
    """The factor 1, which holds the angle of a `RotatedKernel`."""

    angle = Parameter(Role("unknown", low=-math.inf, dimension=Dimension((), 0)), default=0.0)
    _varies = False

    def _covariance(self, pairs: Pairs, angle: Any) -> Any:
        return 1.0

    def _default_label(self) -> str:
        return "rotated"


class RotatedKernel(MappedKernel):
    """See `Kernel.rotated`."""

    _method, _meaning = "rotated", ""

    def __init__(
        self, kernel: Kernel, angle: Any, *, name: str | None = None, columns: Any = None
    ) -> None:
        turn = angle if isinstance(angle, Turn) else Turn(angle)
        super().__init__(kernel, turn, name=name, columns=columns)

    @property
    def _turn(self) -> Any:
        return self._parts[1]

    @property
    def angle(self) -> Any:
        """In radians, anticlockwise from the first column."""
        return self._turn.angle

    @angle.setter
    def angle(self, angle: float) -> None:
        self._turn.angle = angle

    def _suffix(self) -> str:
        return f".rotated({self.angle!r})"

    def _mapped(self, pairs: Pairs, first: Axis, second: Axis) -> Sequence[list[Axis]]:
        (angle,) = self._turn._parameters(0 if pairs.moving else pairs.order, pairs.offsets)
        new = (turned(a, b, angle) for a, b in zip(first, second, strict=True))
        return [[Axis(*axis)] for axis in zip(*new, strict=True)]

    def _adjusted(self, role: Role, per_column: bool, points: Array) -> Role:
        # A scale that has a sibling is given √2 times the extent of its columns, which are two.
        return replace(role, unit=role.unit * math.sqrt(2)) if per_column else role


class SphereKernel(MappedKernel):
    """See `Kernel.on_sphere`."""

    _method, _meaning = "on_sphere", ", longitude and latitude"

    def __init__(
        self, kernel: Kernel, radius: float, *, name: str | None = None, columns: Any = None
    ) -> None:
        super().__init__(kernel, name=name, columns=columns)
        self._radius = read_scalar(radius, "radius")

    @property
    def radius(self) -> float:
        """The sphere's radius, whose unit is that of the kernel's lengths."""
        return self._radius

    def _suffix(self) -> str:
        return f".on_sphere({self._radius!r})"

    def _own_state(self) -> object:
        return self._columns, self._radius

    def _check_own(self, inputs: Inputs) -> None:
        super()._check_own(inputs)
        for leaf, seen in self._views(inputs):
            if len(seen) < 2 or any(name.endswith("]") for name in leaf._own_parameters()):
                raise ValueError(
                    "on_sphere takes a kernel of the distance, with one length scale for both "
                    f"longitude and latitude, but {leaf!r} tells them apart"
                )

    def _check_values(self, table: Array, inputs: Inputs) -> None:
        latitudes = table[:, j := self._pair(inputs)[1]]
        if (beyond := abs(latitudes) > 90).any():
            column = repr(inputs.names[inputs.positions.index(j)]) if inputs.names else j
            raise ValueError(
                f"a latitude lies from -90 to 90 degrees, but column {column} holds "
                f"{latitudes[beyond][0]:.12g}. on_sphere takes the longitude first, and then the "
                "latitude"
            )

    def _mapped(self, pairs: Pairs, first: Axis, second: Axis) -> Sequence[list[Axis]]:
        left, right = (in_space(first[k], second[k], self._radius) for k in (0, 1))
        x, y, z = (Axis(a, b, a - b) for a, b in zip(left, right, strict=True))
        return [x, y], [z]

    def _adjusted(self, role: Role, per_column: bool, points: Array) -> Role:
        # Not a fixed number of degrees to the kilometre: near a pole or across ±180°, a small
        # region spans all longitudes.
        places = np.column_stack(in_space(points[:, 0], points[:, 1], self._radius))
        degrees, length = (np.linalg.norm(x.std(axis=0)) for x in (points, places))
        spread = length > 1e-12 * self._radius
        factor = float(degrees / length) if spread else math.degrees(1 / self._radius)
        return replace(role, unit=role.unit * factor)


def mapped_pairs(root: Kernel, layout: Layout) -> Iterator[tuple[MappedKernel, list[int]]]:
    """The pairs of columns that get other coordinates, each with the first part that maps it."""
    taken: set[int] = set()
    for kernel, given in root._visits(Inputs.of(layout)):
        if isinstance(kernel, MappedKernel) and taken.isdisjoint(pair := kernel._pair(given)):
            taken.update(pair)
            yield kernel, pair


def turned(x: Any, y: Any, angle: Any) -> tuple[Any, Any]:
    cosine, sine = np.cos(angle), np.sin(angle)
    return cosine * x + sine * y, cosine * y - sine * x


def in_space(longitude: Any, latitude: Any, radius: float) -> tuple[Any, Any, Any]:
    east, north = longitude * (math.pi / 180), latitude * (math.pi / 180)
    across = radius * np.cos(north)
    return across * np.cos(east), across * np.sin(east), radius * np.sin(north)
