"""The smooth bases, each with its formula."""

import math
from collections import Counter
from dataclasses import KW_ONLY, dataclass
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np

from gp._inputs import Layout, read_count, read_scalar
from gp._inputs.points import read
from gp._inputs.units import in_unit, physical
from gp._util.arrays import Array, read_only
from gp.bases.base import Basis
from gp.bases.bound import as_table

_HIGHEST_DEGREE = 1000  # about where the powers of 2 and of ½ leave float64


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

    def _for_inputs(self, x: Array, layout: Layout) -> Self:
        positions = self._positions(layout)
        if as_table(self.centers).shape[1] != (d := len(positions)):
            raise ValueError(
                f"centers must have shape (k, {d}), as the basis sees {d} column(s) of x, but has "
                f"shape {self.centers.shape}"
            )
        _per_column(self.width, d, "width")
        for unit, j in zip(vars(self)["_units"], positions, strict=True):
            # Plain numbers on either side may stand for days.
            if unit.name and (layout.unit(j) or physical(unit.name)) and len(x):
                in_unit(0.0, unit, layout.unit(j), "centers")
        return self

    def _count(self, d: int) -> int:
        return len(self.centers)

    def _offsets(self, x: Array, j: int, out: Array | None = None) -> Array:
        offsets: Array = np.subtract(x[j], as_table(self.centers)[:, j, None], out=out)
        offsets *= 1 / _per_column(self.width, len(x), "width")[j]
        return offsets

    def _fill(self, x: Array, out: Array) -> None:
        np.square(self._offsets(x, 0, out), out=out)
        for j in range(1, len(x)):
            out += self._offsets(x, j) ** 2
        out *= -0.5
        np.exp(out, out=out)

    def _slope(self, x: Array, values: Array, j: int) -> Array:
        return -self._offsets(x, j) / _per_column(self.width, len(x), "width")[j] * values

    def _names(self, columns: list[str]) -> list[str]:
        return [f"bump[{k}]" for k in range(len(self.centers))]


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

    def _count(self, d: int) -> int:
        return math.comb(d + self.degree, d) - 1

    def _terms(self, d: int) -> list[tuple[int, ...]]:
        """The columns that each multiplies: x₀²x₁ is (0, 0, 1)."""
        degrees = range(1, self.degree + 1)
        return [term for k in degrees for term in combinations_with_replacement(range(d), k)]

    def _fill(self, x: Array, out: Array) -> None:
        rows = dict(zip(self._terms(len(x)), out, strict=True))
        for term, row in rows.items():
            np.multiply(rows.get(term[:-1], 1.0), x[term[-1]], out=row)

    def _slope(self, x: Array, values: Array, j: int) -> Array:
        rows, slopes = dict(zip(self._terms(len(x)), values, strict=True)), np.zeros_like(values)
        for term, slope in zip(rows, slopes, strict=True):
            if j in term:
                k = term.index(j)
                slope[:] = term.count(j) * rows.get(term[:k] + term[k + 1 :], 1.0)
        return slopes

    def _names(self, columns: list[str]) -> list[str]:
        return [
            "*".join(columns[j] + f"^{k}" * (k > 1) for j, k in Counter(term).items())
            for term in self._terms(len(columns))
        ]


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

    def _count(self, d: int) -> int:
        return 2 * self.harmonics * len(_per_column(self.period, d, "period"))

    def _fill(self, x: Array, out: Array) -> None:
        periods = np.reshape(self.period, (-1, 1))
        # The remainder is exact, so the phase keeps its digits however many periods have passed.
        first = turn = np.exp(2j * np.pi * (np.fmod(x, periods) / periods))
        for pair in out.reshape(len(x), self.harmonics, 2, x.shape[1]).swapaxes(0, 1):
            pair[:, 0], pair[:, 1] = turn.imag, turn.real
            turn = turn * first

    def _slope(self, x: Array, values: Array, j: int) -> Array:
        pairs = values.reshape(len(x), self.harmonics, 2, x.shape[1])
        slopes, period = np.zeros_like(pairs), _per_column(self.period, len(x), "period")[j]
        rates = 2 * np.pi * np.arange(1, self.harmonics + 1) / period
        slopes[j] = pairs[j, :, ::-1] * np.outer(rates, [1, -1])[..., None]
        return slopes.reshape(values.shape)

    def _names(self, columns: list[str]) -> list[str]:
        periods = _per_column(self.period, len(columns), "period")
        return [
            f"{wave}{k}({column}/{period:g})"
            for column, period in zip(columns, periods, strict=True)
            for k in range(1, self.harmonics + 1)
            for wave in ("sin", "cos")
        ]


def _read_scales(given: Any, name: str) -> float | tuple[float, ...]:
    if np.ndim(given) == 0:
        return read_scalar(given, name)
    return tuple(read_scalar(each, name) for each in given)


def _per_column(scales: float | tuple[float, ...], d: int, name: str) -> tuple[float, ...]:
    if isinstance(scales, tuple) and len(scales) != d:
        raise ValueError(f"{name} has {len(scales)} values, but the basis sees {d} column(s) of x")
    return scales if isinstance(scales, tuple) else (scales,) * d
