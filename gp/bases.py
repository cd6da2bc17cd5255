"""Fixed functions of the inputs, whose weighted sum is a linear model."""

import functools
import itertools
import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Array, Layout, read_count, read_only, read_points, read_scalar
from gp._rows import fetch, over_rows
from gp.kernels.columns import Inputs, as_columns

_PROBE_ROWS = 64
_SCAN_ROWS = 2**16


class Basis(ABC):
    """What the built-in bases share. They are immutable, so models can share them.

    Calling one gives its design matrix, ``(N, M)``.

    Attributes
    ----------
    columns : int, str, tuple of these, or None
        The input columns that the basis sees, by position or frame name; None for all.
    bias : bool
        Whether a column of ones comes first. It counts in `M`.
    """

    columns: Any
    bias: bool

    def __call__(self, x: ArrayLike) -> Array:
        points, layout = read_points(x, "x")
        return bind(self, points, layout).design(points)

    @abstractmethod
    def _features(self, x: Array, positions: list[int]) -> "_Features":
        """The functions other than the bias, for the columns at `positions` of x, (N, d)."""

    def _settle(self, **checked: Any) -> None:
        if not isinstance(self.bias, bool | np.bool_):
            raise ValueError(f"bias must be True or False, not {self.bias!r}")
        vars(self).update({"bias": bool(self.bias), "columns": as_columns(self.columns)} | checked)

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = read_only(value) if isinstance(value, np.ndarray) else value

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
        centers, layout = read_points(self.centers, "centers")
        self._settle(centers=read_only(np.array(centers)), width=_read_scales(self.width, "width"))
        if self.columns is None and layout.ndim == 2:
            self._settle(columns=layout.names)

    def _features(self, x: Array, positions: list[int]) -> "_Features":
        d, centers = len(positions), _as_table(self.centers)
        if centers.shape[1] != d:
            raise ValueError(
                f"centers must have shape (k, {d}), as the basis sees {d} column(s) of x, but has "
                f"shape {self.centers.shape}"
            )
        return _Bumps(centers, _per_column(self.width, d, "width"))


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialBasis(Basis):
    r"""Raw, ascending powers: :math:`1, x, x^2, \dots, x^\mathrm{degree}`.

    Several columns give every product up to that total degree:
    :math:`1, x_0, x_1, x_0^2, x_0 x_1, x_1^2, \dots`

    Parameters
    ----------
    degree : int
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

    def _features(self, x: Array, positions: list[int]) -> "_Features":
        return _Monomials(len(positions), self.degree)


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

    def _features(self, x: Array, positions: list[int]) -> "_Features":
        return _Waves(_per_column(self.period, len(positions), "period"), self.harmonics)


@dataclass(frozen=True, eq=False, repr=False)
class IndicatorBasis(Basis):
    """A column for each distinct value seen in training, in ascending order: an offset per group.

    Several columns give one for each distinct combination. Each model keeps the values that it
    saw, and any other value is a `ValueError`, since the data say nothing of its offset.

    Parameters
    ----------
    columns, bias : optional
        See `Basis`. There is no bias by default, as the columns already add up to one.

    Examples
    --------
    >>> IndicatorBasis()([7, 3, 7])
    array([[0., 1.],
           [1., 0.],
           [0., 1.]])
    """

    _: KW_ONLY
    columns: Any = None
    bias: bool = False

    def __post_init__(self) -> None:
        self._settle()

    def _features(self, x: Array, positions: list[int]) -> "_Features":
        return _Levels(over_rows(partial(_levels_in, positions), _union, [x], _SCAN_ROWS))


def _read_scales(given: Any, name: str) -> float | tuple[float, ...]:
    if np.ndim(given) == 0:
        return read_scalar(given, name)
    return tuple(read_scalar(each, name) for each in given)


def _per_column(scales: float | tuple[float, ...], d: int, name: str) -> Array:
    if isinstance(scales, tuple) and len(scales) != d:
        raise ValueError(f"{name} has {len(scales)} values, but the basis sees {d} column(s) of x")
    return np.full(d, scales)


def _as_table(points: Array) -> Array:
    return points if points.ndim == 2 else points[:, None]


def _levels_in(positions: list[int], x: Array) -> Array:
    return _distinct_rows(x[:, positions])


def _union(first: Array, second: Array) -> Array:
    return _distinct_rows(np.concatenate([first, second]))


def _distinct_rows(table: Array) -> Array:
    # With an axis, NumPy sorts records, which is many times slower.
    return np.unique(table)[:, None] if table.shape[1] == 1 else np.unique(table, axis=0)


# ---- The mathematics. Points run along the last axis, which makes Φ column-major, as LAPACK wants.


class _Features(ABC):
    """Some functions of x, (d, N)."""

    count: int

    @abstractmethod
    def fill(self, x: Array, out: Array) -> None:
        """Write the values into out, (count, N)."""

    @abstractmethod
    def slope(self, x: Array, values: Array, j: int) -> Array:
        """The derivatives of the values in x[j]."""


class _Bumps(_Features):
    def __init__(self, centers: Array, widths: Array) -> None:
        self.centers, self.widths, self.count = centers, widths, len(centers)

    def _offsets(self, x: Array, j: int, out: Array | None = None) -> Array:
        offsets: Array = np.subtract(x[j], self.centers[:, j, None], out=out)
        offsets *= 1 / self.widths[j]
        return offsets

    def fill(self, x: Array, out: Array) -> None:
        np.square(self._offsets(x, 0, out), out=out)
        for j in range(1, len(x)):
            out += self._offsets(x, j) ** 2
        out *= -0.5
        np.exp(out, out=out)

    def slope(self, x: Array, values: Array, j: int) -> Array:
        return np.asarray(-self._offsets(x, j) / self.widths[j] * values)


class _Monomials(_Features):
    """Each term is the tuple of the columns that it multiplies: (0, 0, 1) is x₀²x₁."""

    def __init__(self, d: int, degree: int) -> None:
        self.d, self.degree = d, degree
        self.count = math.comb(d + degree, d) - 1

    @functools.cached_property
    def _rows(self) -> dict[tuple[int, ...], int]:
        terms = itertools.chain.from_iterable(
            itertools.combinations_with_replacement(range(self.d), order)
            for order in range(1, self.degree + 1)
        )
        return {term: row for row, term in enumerate(terms)}

    def _lookup(self, values: Array, term: tuple[int, ...]) -> Any:
        return values[self._rows[term]] if term else 1.0

    def fill(self, x: Array, out: Array) -> None:
        for term, row in self._rows.items():
            np.multiply(self._lookup(out, term[:-1]), x[term[-1]], out=out[row])

    def slope(self, x: Array, values: Array, j: int) -> Array:
        slopes = np.zeros_like(values)
        for term, row in self._rows.items():
            if j in term:
                k = term.index(j)
                slopes[row] = term.count(j) * self._lookup(values, term[:k] + term[k + 1 :])
        return slopes


class _Waves(_Features):
    def __init__(self, periods: Array, harmonics: int) -> None:
        self.periods, self.harmonics = periods[:, None], harmonics
        self.count = 2 * harmonics * len(periods)

    def _pairs(self, values: Array) -> Array:
        return values.reshape(len(self.periods), self.harmonics, 2, values.shape[1])

    def fill(self, x: Array, out: Array) -> None:
        # The remainder is exact, so the phase keeps its digits however many periods have passed.
        first = turn = np.exp(2j * np.pi * (np.fmod(x, self.periods) / self.periods))
        for pair in self._pairs(out).swapaxes(0, 1):
            pair[:, 0], pair[:, 1] = turn.imag, turn.real
            turn = turn * first

    def slope(self, x: Array, values: Array, j: int) -> Array:
        slopes = np.zeros_like(values)
        rates = 2 * np.pi * np.arange(1, self.harmonics + 1) / self.periods[j]
        self._pairs(slopes)[j] = (
            self._pairs(values)[j, :, ::-1] * np.outer(rates, [1, -1])[..., None]
        )
        return slopes


class _Levels(_Features):
    def __init__(self, levels: Array) -> None:
        self.levels, self.count = levels, len(levels)

    def fill(self, x: Array, out: Array) -> None:
        matches = (self.levels[:, :, None] == x).all(axis=1)
        if not (seen := matches.any(axis=0)).all():
            value = x[:, seen.argmin()].squeeze().tolist()
            raise ValueError(
                f"IndicatorBasis has no column for {value}: it is not in the training x"
            )
        out[:] = matches

    def slope(self, x: Array, values: Array, j: int) -> Array:
        return np.zeros_like(values)


# ---- The seam between bases and models


class Bound(ABC):
    """A basis tied to a model's inputs. It takes checked points, shaped as the training x is."""

    size: int  # M

    def design(self, points: Array) -> Array:
        """Φ, (N, M), all finite. Do not write to it: it may be the caller's own array."""
        return self._design(points) if len(points) else np.empty((0, self.size))

    @abstractmethod
    def _design(self, points: Array) -> Array: ...

    def slopes(self, points: Array) -> Array:
        """The derivatives of Φ in each input column, (N, M, d)."""
        raise ValueError("a basis that is a function has no slopes; only the built-in bases do")


def bind(basis: Any, x: Array, layout: Layout) -> Bound:
    """Tie a basis to the training inputs.

    The basis is a built-in one, a function, a list of these side by side, or None for x itself.
    """
    bound: Bound
    if isinstance(basis, Basis):
        bound = _BuiltIn(basis, x, layout)
    elif basis is None:
        bound = _Identity(layout.n_columns)
    elif isinstance(basis, list | tuple) and len(basis):
        bound = _SideBySide([bind(part, x, layout) for part in basis])
    elif callable(basis) and not isinstance(basis, type):
        bound = _Function(basis, x)
    else:
        raise ValueError(
            "a basis is an object such as gp.PolynomialBasis(3), a function from x to an (N, M) "
            f"array, a list of these, or None if x is the design matrix; not {reprlib.repr(basis)}"
        )
    if not bound.size:
        raise ValueError(f"the basis {basis!r} has no columns")
    return bound


class _BuiltIn(Bound):
    def __init__(self, basis: Basis, x: Array, layout: Layout) -> None:
        self.positions = Inputs.of(layout).locate(basis.columns)
        self.features, self.bias = basis._features(_as_table(x), self.positions), int(basis.bias)
        self.size = self.bias + self.features.count

    def _seen(self, points: Array) -> Array:
        return _as_table(points).T[self.positions]

    def _design(self, points: Array) -> Array:
        values = np.empty((self.size, len(points)))
        values[: self.bias] = 1
        with np.errstate(all="ignore"):
            self.features.fill(self._seen(points), values[self.bias :])
        return _finite(values.T, points)

    def slopes(self, points: Array) -> Array:
        x, values = self._seen(points), self.design(points).T[self.bias :]
        slopes = np.zeros((len(points), self.size, _as_table(points).shape[1]))
        for j, position in enumerate(self.positions):
            slopes[:, self.bias :, position] += self.features.slope(x, values, j).T
        return slopes


class _Identity(Bound):
    def __init__(self, size: int) -> None:
        self.size = size

    def _design(self, points: Array) -> Array:
        return _as_table(points)

    def slopes(self, points: Array) -> Array:
        return np.tile(np.eye(self.size), (len(points), 1, 1))


class _SideBySide(Bound):
    def __init__(self, parts: Sequence[Bound]) -> None:
        self.parts, self.size = parts, sum(part.size for part in parts)

    def _design(self, points: Array) -> Array:
        return np.concatenate([part.design(points) for part in self.parts], axis=1)

    def slopes(self, points: Array) -> Array:
        return np.concatenate([part.slopes(points) for part in self.parts], axis=1)


class _Function(Bound):
    def __init__(self, function: Callable[[Array], Any], x: Array) -> None:
        self.function = function
        (probe,) = fetch([x], slice(None, None, 1 + len(x) // _PROBE_ROWS))
        whole = self._call(probe).copy()
        self.size = whole.shape[1]
        # One that standardises its argument, say, would be another basis for each block of rows.
        half = self.design(probe[: (len(probe) + 1) // 2])
        if (abs(half - whole[: len(half)]) > 1e-4 * abs(whole).max(axis=0, initial=0)).any():
            raise ValueError(
                "the basis function must treat each point on its own, but its values change with "
                "the other points or from call to call. Compute means, knots or random features "
                "once, outside it"
            )

    def _call(self, points: Array) -> Array:
        values = np.asarray(self.function(np.array(points)))  # a copy, which it may write to
        if values.ndim != 2 or len(values) != len(points) or values.dtype.kind not in "biuf":
            raise ValueError(
                f"the basis function must return real numbers of shape ({len(points)}, M) for "
                f"{len(points)} points, but returned {values.dtype} of shape {values.shape}"
            )
        return _finite(values.astype(float, copy=False), points)

    def _design(self, points: Array) -> Array:
        values = self._call(points)
        if values.shape[1] != self.size:
            raise ValueError(
                f"the basis function returned {self.size} columns for some points, and "
                f"{values.shape[1]} for others"
            )
        return values


def _finite(design: Array, points: Array) -> Array:
    if not (finite := np.isfinite(design)).all():
        i, j = np.argwhere(~finite)[0]
        raise ValueError(
            f"the basis must be finite, but its column {j} is {design[i, j]} at the point "
            f"{points[i].tolist()}"
        )
    return design
