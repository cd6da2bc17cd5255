"""The bases as users give them."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Layout, read_count, read_points, read_scalar
from gp._inputs.columns import Inputs, as_columns
from gp._inputs.points import read
from gp._inputs.units import in_unit, physical
from gp._util.arrays import Array, read_only
from gp._util.errstate import never_trapping
from gp._util.rows import SCAN_ROWS, over_rows
from gp.bases.bound import (
    MOST_FUNCTIONS,
    Bound,
    BuiltIn,
    Function,
    Identity,
    SideBySide,
    as_table,
    check_size,
)
from gp.bases.features import Bumps, Features, Levels, Monomials, Waves

_HIGHEST_DEGREE = 1000  # about where the powers of 2 and of ½ leave float64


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

    def __call__(self, x: ArrayLike) -> Array:
        points, layout = read_points(x, "x")
        return bind(self, points, layout).design(points)

    def _bound(self, x: Array, layout: Layout) -> Bound:
        positions = self._positions(layout)
        return BuiltIn(self._features(as_table(x), layout, positions), positions, self.bias)

    def _positions(self, layout: Layout) -> list[int]:
        seen = Inputs.of(layout).select(self.columns)
        seen.require_numbers(type(self).__name__)
        return list(seen.positions)

    @abstractmethod
    def _features(self, x: Array, layout: Layout, positions: list[int]) -> Features:
        """The functions other than the bias, for the columns at `positions` of x, (N, d)."""

    def _settle(self, **checked: Any) -> None:
        if not isinstance(self.bias, bool | np.bool_):
            raise ValueError(f"bias must be True or False, not {self.bias!r}")
        vars(self).update({"bias": bool(self.bias), "columns": as_columns(self.columns)} | checked)

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = read_only(value)

    def __repr__(self) -> str:
        return self._describe(lambda array: repr(array.tolist()))

    def __str__(self) -> str:
        return self._describe(lambda array: f"{len(array)} center{'s' * (len(array) != 1)}")

    def _describe(self, show_array: Callable[[Array], str]) -> str:
        arguments = []
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if not field.kw_only:
                arguments.append(
                    show_array(value) if isinstance(value, np.ndarray) else repr(value)
                )
            elif value != field.default:
                arguments.append(f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"


@dataclass(frozen=True, eq=False, repr=False)
class GaussianBasis(Basis):
    r"""A bump at each center.

    .. math:: \phi_j(x) = \exp\left(-\frac{\|x - \mu_j\|^2}{2\,\mathrm{width}^2}\right)

    Parameters
    ----------
    centers : array_like of shape (k,) or (k, d)
        The :math:`\mu_j`. Dates become days since 1970. A data frame's labels serve as `columns`.
        Quantities must be in the unit of `x`.
    width : float, duration, or one for each column
    columns, bias : optional
        See `Basis`.

    Examples
    --------
    >>> GaussianBasis([0, 1], width=1)([0]).round(3)
    array([[1.   , 1.   , 0.607]])
    """

    centers: Any
    width: Any
    _: KW_ONLY
    columns: Any = None
    bias: bool = True

    def __post_init__(self) -> None:
        centers, layout, found = read(self.centers, "centers")
        self._settle(centers=read_only(np.array(centers)), width=_read_scales(self.width, "width"))
        if self.columns is None and layout.ndim == 2:
            self._settle(columns=layout.names)
        # Without the means to convert, as a saved basis would keep the numbers alone.
        self._settle(_units=[unit._replace(own=None) for unit in found])

    def _bound(self, x: Array, layout: Layout) -> Bound:
        bound, positions = super()._bound(x, layout), self._positions(layout)
        for unit, j in zip(vars(self)["_units"], positions, strict=True):
            # Plain numbers on either side may stand for days.
            if unit.name and (layout.unit(j) or physical(unit.name)) and len(x):
                in_unit(0.0, unit, layout.unit(j), "centers")
        return bound

    def _features(self, x: Array, layout: Layout, positions: list[int]) -> Features:
        d, centers = len(positions), as_table(self.centers)
        if centers.shape[1] != d:
            raise ValueError(
                f"centers must have shape (k, {d}), as the basis sees {d} column(s) of x, but has "
                f"shape {self.centers.shape}"
            )
        return Bumps(centers, _per_column(self.width, d, "width"))


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialBasis(Basis):
    r"""Raw, ascending powers: :math:`1, x, x^2, \dots, x^\mathrm{degree}`.

    Several columns give every product up to that total degree:
    :math:`1, x_0, x_1, x_0^2, x_0 x_1, x_1^2, \dots`

    Parameters
    ----------
    degree : int
        At most 1,000.
    columns, bias : optional
        See `Basis`.

    Examples
    --------
    >>> PolynomialBasis(3)([2])
    array([[1., 2., 4., 8.]])
    """

    degree: int
    _: KW_ONLY
    columns: Any = None
    bias: bool = True

    def __post_init__(self) -> None:
        self._settle(degree=read_count(self.degree, "degree"))
        if self.degree > _HIGHEST_DEGREE:
            raise ValueError(f"degree must be at most {_HIGHEST_DEGREE:,}, but is {self.degree:,}")

    def _positions(self, layout: Layout) -> list[int]:
        return super()._positions(layout) if self.degree or self.columns is not None else []

    def _features(self, x: Array, layout: Layout, positions: list[int]) -> Features:
        return Monomials(len(positions), self.degree)


@dataclass(frozen=True, eq=False, repr=False)
class FourierBasis(Basis):
    r"""Harmonics of one period: for :math:`j = 1, 2, \dots`, a sine and then a cosine.

    .. math:: \sin(2\pi j x / \mathrm{period}), \quad \cos(2\pi j x / \mathrm{period})

    Several columns give the harmonics of each in turn, without products between them.

    Parameters
    ----------
    period : float, duration, or one for each column
    harmonics : int
        The highest :math:`j`.
    columns, bias : optional
        See `Basis`.

    Examples
    --------
    >>> FourierBasis(period=12, harmonics=1)([1]).round(3)
    array([[1.   , 0.5  , 0.866]])
    """

    period: Any
    harmonics: int
    _: KW_ONLY
    columns: Any = None
    bias: bool = True

    def __post_init__(self) -> None:
        self._settle(
            period=_read_scales(self.period, "period"),
            harmonics=read_count(self.harmonics, "harmonics"),
        )

    def _features(self, x: Array, layout: Layout, positions: list[int]) -> Features:
        return Waves(_per_column(self.period, len(positions), "period"), self.harmonics)


@dataclass(frozen=True, eq=False, repr=False)
class IndicatorBasis(Basis):
    """A column for each label or number seen in training, in sorted order: an offset per group.

    Several columns give one for each distinct combination. Each model keeps the values that it
    saw, and any other value is a `ValueError`, since the data say nothing of its offset.

    Parameters
    ----------
    columns, bias : optional
        See `Basis`. By default it sees the columns of labels, or all if there are none. There is no
        bias by default, as the columns already add up to one.

    Examples
    --------
    >>> IndicatorBasis()(["south", "north", "south"])
    array([[0., 1.],
           [1., 0.],
           [0., 1.]])
    """

    _: KW_ONLY
    columns: Any = None
    bias: bool = False

    def __post_init__(self) -> None:
        self._settle()

    def _positions(self, layout: Layout) -> list[int]:
        if self.columns is None and layout.labels:
            return layout.labelled
        return Inputs.of(layout).locate(self.columns)

    def _features(self, x: Array, layout: Layout, positions: list[int]) -> Features:
        levels = over_rows(partial(_levels_in, positions), _union, [x], SCAN_ROWS)
        return Levels(levels, [layout.labels_of(j) for j in positions])


@never_trapping
def bind(basis: Any, x: Array, layout: Layout) -> Bound:
    """Tie a basis to the training inputs.

    The basis is a built-in one, a function, a list of these side by side, or None for x's numbers.
    """
    bound: Bound
    if isinstance(basis, Basis):
        bound = basis._bound(x, layout)
    elif basis is None:
        bound = Identity(Inputs.of(layout).select(None).positions)
    elif isinstance(basis, list | tuple) and len(basis):
        bound = SideBySide([bind(part, x, layout) for part in basis])
    elif callable(basis) and not isinstance(basis, type):
        bound = Function(basis, x, "the basis function")
    else:
        raise ValueError(
            "a basis is an object such as gp.PolynomialBasis(3), a function from x to an (N, M) "
            f"array, a list of these, or None if x is the design matrix; not {reprlib.repr(basis)}"
        )
    if not bound.size:
        raise ValueError(f"the basis {basis!r} has no columns")
    return bound


def _read_scales(given: Any, name: str) -> float | tuple[float, ...]:
    if np.ndim(given) == 0:
        return read_scalar(given, name)
    return tuple(read_scalar(each, name) for each in given)


def _per_column(scales: float | tuple[float, ...], d: int, name: str) -> Array:
    if isinstance(scales, tuple) and len(scales) != d:
        raise ValueError(f"{name} has {len(scales)} values, but the basis sees {d} column(s) of x")
    return np.full(d, scales)


def _levels_in(positions: list[int], x: Array) -> Array:
    return _distinct_rows(x[:, positions])


def _union(first: Array, second: Array) -> Array:
    levels = _distinct_rows(np.concatenate([first, second]))
    if len(levels) > 4 * MOST_FUNCTIONS:  # worth no further count
        check_size(len(levels))
    return levels


def _distinct_rows(table: Array) -> Array:
    # With an axis, NumPy sorts records, which is many times slower.
    return np.unique(table)[:, None] if table.shape[1] == 1 else np.unique(table, axis=0)
