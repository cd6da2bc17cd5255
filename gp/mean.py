"""A GP's prior mean: a fixed function, plus a basis whose coefficients are integrated out."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from gp._forward import Jet, Products, as_jet
from gp._inputs import Array, Layout, read_points, read_values
from gp._rows import fetch
from gp.bases import Basis, IndicatorBasis, PolynomialBasis, bind

_FORMS = 'a number, "constant", "linear", a basis, a function of x, or a list of these'
_PROBE_ROWS = 10_000  # on which a function is first tried
_NAMED = {"constant": PolynomialBasis(0), "linear": PolynomialBasis(1)}


def read_prior_mean(given: Any) -> Any:
    """Check the form of a ``prior_mean`` argument, and make it immutable."""
    if isinstance(given, list | tuple):
        items = tuple(map(read_prior_mean, given))
        if (
            any(item is None or isinstance(item, tuple) for item in items)
            or sum(isinstance(item, float) for item in items) > 1
        ):
            raise ValueError(f"prior_mean must be {_FORMS}, with one number at most")
        return items
    if isinstance(given, numbers.Real) and not isinstance(given, bool):
        return float(read_values(given, "prior_mean")[0])
    named = isinstance(given, str) and given in _NAMED
    if given is None or named or (callable(given) and not isinstance(given, type)):
        return given
    raise ValueError(f"prior_mean must be {_FORMS}, not {given!r}")


def describe(given: Any) -> str:
    """A ``prior_mean`` argument, in brief."""
    if isinstance(given, tuple):
        return f"[{', '.join(map(describe, given))}]"
    return str(given) if isinstance(given, Basis) else getattr(given, "__name__", repr(given))


def has_groups(given: Any) -> bool:
    """Whether a ``prior_mean`` argument reads a column of x as labels."""
    return any(isinstance(item, IndicatorBasis) for item in _items(given))


def _items(given: Any) -> tuple[Any, ...]:
    return () if given is None else given if isinstance(given, tuple) else (given,)


class PriorMean:
    """A ``prior_mean`` argument, tied to the training inputs.

    Its matrix at some points has the fixed part first, and then a column per coefficient.
    """

    def __init__(self, given: Any, x: Array, layout: Layout) -> None:
        self._pieces = [_piece(item, x, layout) for item in _items(given)]
        self._d = layout.n_columns

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def matrix(self, points: Array) -> Array:
        """(m, 1 + M)."""
        return _joined([piece.design(points) for piece in self._pieces], (len(points),))

    def slopes(self, points: Array) -> Array:
        """The derivatives of `matrix` in each input column, (d, m, 1 + M)."""
        slopes = [np.moveaxis(piece.slopes(points), -1, 0) for piece in self._pieces]
        return _joined(slopes, (self._d, len(points)))

    def to_given(self) -> Array:
        """(M, M): turns coefficients of `matrix` into those of the basis as it was given."""
        each = (p.to_raw() if isinstance(p, _Centred) else np.eye(p.size) for p in self._pieces)
        return np.asarray(block_diag(np.eye(0), *each))


def _joined(pieces: list[Array], shape: tuple[int, ...]) -> Array:
    fixed = sum((piece for piece in pieces if piece.shape == shape), np.zeros(shape))
    bases = [piece for piece in pieces if piece.shape != shape]
    return np.concatenate([fixed[..., None], *bases], axis=-1)


def _piece(item: Any, x: Array, layout: Layout) -> Any:
    if isinstance(item, str):
        item = _NAMED[item]
    if isinstance(item, PolynomialBasis) and item.bias:
        return _Centred(item, x, layout)
    if isinstance(item, Basis):
        return bind(item, x, layout)
    (x,) = fetch([x], slice(None, None, 1 + len(x) // _PROBE_ROWS))
    if isinstance(item, float):
        return _Function(_Level(item), x)
    function = _Function(item, x)
    if len(x):  # binding it tests that it treats each point on its own, which t − mean(t) does not
        bind(lambda points: function.design(points).reshape(len(points), -1), x, layout)
    return function


class _Centred:
    """A whole polynomial in x − mean(x): the same model, but raw powers of dates lose digits."""

    def __init__(self, basis: PolynomialBasis, x: Array, layout: Layout) -> None:
        self._raw = bind(basis, x, layout)
        self._origin = np.asarray(x.sum(axis=0, dtype=float)) / max(len(x), 1)

    def design(self, points: Array) -> Array:
        return self._raw.design(points - self._origin)

    def slopes(self, points: Array) -> Array:
        return self._raw.slopes(points - self._origin)

    def to_raw(self) -> Array:
        """The binomial expansion of each term, as a column."""
        # A monomial's slopes at (1, …, 1) are its exponents.
        powers = self._raw.slopes(np.ones((1, self._origin.size)))[0].astype(int)
        expansion = np.ones((len(powers),) * 2)
        for k, origin in zip(powers.T, self._origin.flat, strict=True):
            counts = [[math.comb(j, i) for j in range(k.max() + 1)] for i in range(k.max() + 1)]
            expansion *= np.array(counts)[np.ix_(k, k)] * (-origin) ** abs(k - k[:, None])
        return expansion


@dataclass(frozen=True)
class _Level:
    value: float

    def __call__(self, x: Any) -> Any:
        return np.full(len(x), self.value)


class _Function:
    """A function of the points that gives (n,), a fixed mean, or (n, M), a basis."""

    def __init__(self, function: Callable[[Any], Any], x: Array) -> None:
        self._function = function
        self._row_shape: tuple[int, ...] | None = None
        self._row_shape = self.design(x).shape[1:]
        self.size = sum(self._row_shape)  # the number of coefficients

    def design(self, points: Array) -> Array:
        if not len(points) and self._row_shape is not None:
            return np.empty((0, *self._row_shape))
        # A copy, which the function is free to change.
        result = self._function(points.copy())
        values = read_points(result, "the result of prior_mean")[0]
        if (
            np.ndim(result) == 0
            or len(values) != len(points)
            or self._row_shape not in (None, values.shape[1:])
        ):
            raise ValueError(
                f"prior_mean must return one value or one row of a fixed length per point, but "
                f"returned shape {np.shape(result)} for {len(points)} points"
            )
        return values

    def slopes(self, points: Array) -> Array:
        """(m, d), or (m, M, d)."""
        d = points.shape[1] if points.ndim == 2 else 1
        units = np.eye(d) if points.ndim == 2 else np.ones((1, 1))
        moving = Jet(points.copy(), {k: [(1.0, (units[k],))] for k in range(d)}, None)
        try:
            result = as_jet(self._function(moving))
        except (TypeError, AttributeError) as error:
            raise ValueError(f"prior_mean cannot be differentiated in x: {error}") from error
        slopes = np.zeros((len(points), *(self._row_shape or ()), d))
        for k, partial in result.first.items():
            slopes[..., k] = Products().evaluate(partial)
        return slopes
