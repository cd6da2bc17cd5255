"""A GP's prior mean: a fixed function, plus a basis whose coefficients are integrated out."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from gp._inputs import Layout, read_values
from gp._inputs.units import physical
from gp._util.arrays import Array
from gp.bases import Basis, FeatureMap, PolynomialBasis, bind
from gp.bases.bound import Function
from gp.means.formula import FormulaMean
from gp.noise import Noise

_FORMS = 'a number, "constant", "linear", a basis, a FormulaMean, a function, or a list of these'
_MOST_COEFFICIENTS = 2000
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
        if len(set(map(id, formulas_in(items)))) < len(formulas_in(items)):
            raise ValueError("prior_mean lists one FormulaMean twice: give a copy() of it")
        return items
    if isinstance(given, numbers.Real) and not isinstance(given, bool):
        return float(read_values(given, "prior_mean")[0])
    named = isinstance(given, str) and given in _NAMED
    if given is None or named or (callable(given) and not isinstance(given, type | Noise)):
        return given
    raise ValueError(f"prior_mean must be {_FORMS}, not {given!r}")


def describe(given: Any) -> str:
    """A ``prior_mean`` argument, in brief."""
    if isinstance(given, tuple):
        return f"[{', '.join(map(describe, given))}]"
    return str(given) if isinstance(given, Basis) else getattr(given, "__name__", repr(given))


def _items(given: Any) -> tuple[Any, ...]:
    return () if given is None else given if isinstance(given, tuple) else (given,)


def formulas_in(given: Any) -> tuple[FormulaMean, ...]:
    """The items of a ``prior_mean`` argument that have parameters."""
    return tuple(item for item in _items(given) if isinstance(item, FormulaMean))


def with_own_formulas(given: Any) -> Any:
    """A ``prior_mean`` argument with copies of its formulas."""
    if isinstance(given, list | tuple):
        return tuple(map(with_own_formulas, given))
    return given.copy() if isinstance(given, FormulaMean) else given


def without_formulas(given: Any) -> tuple[Any, ...]:
    return tuple(item for item in _items(given) if not isinstance(item, FormulaMean))


class PriorMean:
    """What a ``prior_mean`` argument has beside its formulas, tied to the training inputs.

    Its matrix at some points has the fixed part first, and then a column per coefficient.
    """

    def __init__(self, given: Any, x: Array, layout: Layout, unit: str | None = None) -> None:
        items, self._layout = without_formulas(given), layout
        pieces = [_piece(item, x, layout, unit) for item in items if not isinstance(item, float)]
        self._given = bool(items)
        self._level = sum(item for item in items if isinstance(item, float))
        self._fixed = [piece for piece in pieces if isinstance(piece, Function) and piece.flat]
        self._bases = [piece for piece in pieces if piece not in self._fixed]
        self.n_coefficients = sum(basis.size for basis in self._bases)
        if self.n_coefficients > _MOST_COEFFICIENTS:
            raise ValueError(
                f"prior_mean has {self.n_coefficients:,} coefficients, and the limit is "
                f"{_MOST_COEFFICIENTS:,}. Use fewer, or a kernel in their place"
            )

    def check_determined(self, n: int) -> None:
        if n < self.n_coefficients:
            raise ValueError(
                f"prior_mean has {self.n_coefficients} coefficient(s), which {n} point(s) cannot "
                "determine"
            )

    def __bool__(self) -> bool:
        return self._given

    def matrix(self, points: Array) -> Array:
        """(m, 1 + M)."""
        level = np.full((len(points), 1), float(self._level))
        return self._joined(level, lambda piece: piece.design(points))

    def slopes(self, points: Array) -> Array:
        """The derivatives of `matrix` in each input column, (d, m, 1 + M)."""
        level = np.zeros((len(points), 1, self._layout.n_columns))
        return np.moveaxis(self._joined(level, lambda piece: piece.slopes(points)), -1, 0)

    def _joined(self, level: Array, columns: Callable[[FeatureMap], Array]) -> Array:
        return np.hstack([sum(map(columns, self._fixed), level), *map(columns, self._bases)])

    def names(self) -> list[str]:
        """Of the coefficients. One that is taken gets a prime."""
        found: dict[str, None] = {}
        for basis in self._bases:
            for name in basis.names(self._layout.column_names):
                while name in found:
                    name += "'"
                found[name] = None
        return list(found)

    def to_given(self) -> Array:
        """(M, M): turns coefficients of `matrix` into those of the basis as it was given."""
        each = (b.to_raw() if isinstance(b, _Centred) else np.eye(b.size) for b in self._bases)
        return np.asarray(block_diag(np.eye(0), *each))


def _piece(item: Any, x: Array, layout: Layout, unit: str | None) -> FeatureMap:
    if isinstance(item, str):
        item = _NAMED[item]
    if isinstance(item, PolynomialBasis) and item.bias:
        return _Centred(item, x, layout)
    if isinstance(item, Basis):
        return bind(item, x, layout)
    return Function(item, x, "prior_mean", flat_ok=True, unit=physical(unit))


class _Centred(FeatureMap):
    """A whole polynomial in x − mean(x): the same model, but raw powers of dates lose digits."""

    def __init__(self, basis: PolynomialBasis, x: Array, layout: Layout) -> None:
        self._raw = bind(basis, x, layout)
        self._origin = np.asarray(x.sum(axis=0, dtype=float)) / max(len(x), 1)
        self.size = self._raw.size

    def _design(self, points: Array) -> Array:
        return self._raw.design(points - self._origin)

    def slopes(self, points: Array) -> Array:
        return self._raw.slopes(points - self._origin)

    def names(self, columns: Sequence[str]) -> list[str]:
        return self._raw.names(columns)

    def to_raw(self) -> Array:
        """The binomial expansion of each term, as a column."""
        # A monomial's slopes at (1, …, 1) are its exponents.
        powers = self._raw.slopes(np.ones((1, self._origin.size)))[0].astype(int)
        expansion = np.ones((len(powers),) * 2)
        for k, origin in zip(powers.T, self._origin.flat, strict=True):
            counts = [[math.comb(j, i) for j in range(k.max() + 1)] for i in range(k.max() + 1)]
            expansion *= np.array(counts)[np.ix_(k, k)] * (-origin) ** abs(k - k[:, None])
        return expansion
