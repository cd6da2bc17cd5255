"""What the built-in bases share, and how any basis is bound to a model's inputs."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Layout, read_points
from gp._inputs.columns import Inputs, as_columns
from gp._util.arrays import Array, read_only
from gp._util.errstate import never_trapping
from gp.bases import bound
from gp.bases.bound import FeatureMap, as_table


class Basis(ABC):
    """What the built-in bases share. They are immutable, so models can share them.

    Calling one gives its design matrix, ``(N, M)``. An `M` above 100,000 is a `MemoryError`.

    Attributes
    ----------
    columns : int, str, tuple of these, or None
        The input columns that the basis sees, by position or frame name; None for all that hold
        numbers. Only `IndicatorBasis` takes labels.
    bias : bool
        Whether a column of ones comes first. It counts in `M`.
    """

    columns: Any
    bias: bool

    # A basis is its formulas on the d columns that it sees. Points run along the last axis of each
    # array, which makes Φ column-major, for LAPACK.

    @abstractmethod
    def _count(self, d: int) -> int:
        """Of its functions, without the bias."""

    @abstractmethod
    def _fill(self, x: Array, out: Array) -> None: ...

    @abstractmethod
    def _slope(self, x: Array, values: Array, j: int) -> Array:
        """The derivatives in x[j]."""

    @abstractmethod
    def _names(self, columns: list[str]) -> list[str]: ...

    def __post_init__(self) -> None:
        self._settle()

    def __call__(self, x: ArrayLike) -> Array:
        points, layout = read_points(x, "x")
        return bind(self, points, layout).design(points)

    def _for_inputs(self, x: Array, layout: Layout) -> Self:
        """The basis as it applies to these training inputs."""
        return self

    def _positions(self, layout: Layout) -> list[int]:
        seen = Inputs.of(layout).select(self.columns)
        seen.require_numbers(type(self).__name__)
        return list(seen.positions)

    def _settle(self, **checked: Any) -> None:
        if not isinstance(self.bias, bool | np.bool_):
            raise ValueError(f"bias must be True or False, not {self.bias!r}")
        vars(self).update({"bias": bool(self.bias), "columns": as_columns(self.columns)} | checked)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: read_only(value) for name, value in state.items()})

    def __repr__(self) -> str:
        return self._describe(lambda array: repr(array.tolist()))

    def __str__(self) -> str:
        return self._describe(lambda array: f"{len(array)} center{'s' * (len(array) != 1)}")

    def _describe(self, show_array: Callable[[Array], str]) -> str:
        arguments = []
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            text = show_array(value) if isinstance(value, np.ndarray) else repr(value)
            if not field.kw_only or value != field.default:
                arguments.append(f"{field.name}={text}" if field.kw_only else text)
        return f"{type(self).__name__}({', '.join(arguments)})"


class _BuiltIn(FeatureMap):
    """A bias, and a `Basis`'s formulas on the columns that it sees."""

    def __init__(self, basis: Basis, x: Array, layout: Layout) -> None:
        self.positions, self.bias = basis._positions(layout), int(basis.bias)
        self.basis = basis._for_inputs(x, layout)
        super().__init__(self.bias + self.basis._count(len(self.positions)))

    def _design(self, points: Array) -> Array:
        bound.require_room(points, self.size)
        values = np.empty((self.size, len(points)))
        values[: self.bias] = 1
        with np.errstate(all="ignore"):
            self.basis._fill(as_table(points).T[self.positions], values[self.bias :])
        return bound.checked_finite(values.T, points, "the basis")

    def slopes(self, points: Array) -> Array:
        table = as_table(points)
        bound.require_room(points, self.size, 2 + table.shape[1])
        x, values = table.T[self.positions], self.design(points).T[self.bias :]
        slopes = np.zeros((len(points), self.size, table.shape[1]))
        for j, position in enumerate(self.positions):
            slopes[:, self.bias :, position] += self.basis._slope(x, values, j).T
        return slopes

    def names(self, columns: Sequence[str]) -> list[str]:
        return ["constant"] * self.bias + [*self.basis._names([columns[j] for j in self.positions])]


@never_trapping
def bind(basis: Any, x: Array, layout: Layout) -> FeatureMap:
    """Bind a basis to the training inputs.

    The basis is a built-in one, a function, a list of these side by side, or None for x's numbers.
    """
    phi: FeatureMap
    if isinstance(basis, Basis):
        phi = _BuiltIn(basis, x, layout)
    elif basis is None:
        phi = bound.Identity(Inputs.of(layout).select(None).positions)
    elif isinstance(basis, list | tuple) and len(basis):
        phi = bound.SideBySide([bind(part, x, layout) for part in basis])
    elif callable(basis) and not isinstance(basis, type):
        phi = bound.Function(basis, x, "the basis function")
    else:
        raise ValueError(
            "a basis is an object such as gp.PolynomialBasis(3), a function from x to an (N, M) "
            f"array, a list of these, or None if x is the design matrix; not {reprlib.repr(basis)}"
        )
    if not phi.size:
        raise ValueError(f"the basis {basis!r} has no columns")
    return phi
