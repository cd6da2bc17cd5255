"""Partial derivatives, held as sums of products that are not yet multiplied out.

The chain and product rules only ever multiply a derivative by one more array. Recording the
factor is free, and lets a consumer share work: the d²/2 second derivatives of a kernel with a
scale per column are contracted with a weight matrix without any of them being formed.
"""

import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import reduce
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

Numeric: TypeAlias = Any
"""A number or an array without derivatives: NumPy's, a `DeviceArray`, a `Wide` or `Symbols`.

These share NumPy's functions through dispatch at run time, which a type checker cannot follow.
"""

Factor: TypeAlias = Any
"""A `Numeric` or a `Member`."""

Key = TypeVar("Key")  # of a partial: one variable's, or a pair

Term = tuple[float, tuple[Factor, ...]]
"""A number times some arrays."""

Partial = list[Term]
"""A sum of terms."""

ONE: Partial = [(1.0, ())]

# Unchecked, the number of terms would grow exponentially with the depth of a formula.
MOST_TERMS = 4

# More factors than this, as from deeply nested products, are split in two to recurse less far.
_LONGEST_RUN = 32

# A longer dot product would wake NumPy's BLAS threads, so it is taken by rows or without BLAS.
_LONGEST_SERIAL_DOT = 10_000

watcher: ContextVar[Callable[[Factor], None] | None] = ContextVar("watcher", default=None)
"""While a user's formula runs, this is called with each factor; see `gp._autodiff.overflow`."""


class Family(Protocol):
    """Matrices Fₖ whose products cost less to find together than the matrices cost to form."""

    def form(self, k: int) -> Numeric:
        """Fₖ."""

    def apply(self, weights: Numeric, V: Numeric, transposed: bool = False) -> Numeric:
        """(weights ∘ Fₖ) V, or the same with that matrix transposed, for every k."""


class Member(NamedTuple):
    """A factor that stands for one matrix of a family."""

    family: Family
    k: int


def scaled(partial: Partial, by: Numeric) -> Partial:
    """The partial times a number, an array or a `Term`."""
    return scaled_all({0: partial}, by)[0]


def scaled_all(partials: dict[Key, Partial], by: Numeric) -> dict[Key, Partial]:
    c, outer = (by, ()) if isinstance(by, float) else by if type(by) is tuple else (1.0, (by,))
    if partials and (watch := watcher.get()):
        for factor in (c, *outer):
            watch(factor)
    # Outer factors go first: they are the ones that different parameters have in common.
    result = {}
    for key, partial in partials.items():
        if len(partial) == 1:  # the usual case, in which a comprehension would double the cost
            result[key] = [(partial[0][0] * c, outer + partial[0][1])]
        else:
            result[key] = [(number * c, outer + arrays) for number, arrays in partial]
    return result


def term(number: float, *factors: Factor) -> Term:
    """A product that is left unexpanded. Factors may be numbers or arrays."""
    for factor in factors:
        if isinstance(factor, float):
            number *= factor
    return number, tuple([factor for factor in factors if not isinstance(factor, float)])


def times(first: Partial, second: Partial) -> Partial:
    if len(first) * len(second) > MOST_TERMS:
        first, second = _merged(first), _merged(second)
    return [(a * b, arrays + others) for a, arrays in first for b, others in second]


def add_to(partials: dict[Key, Partial], key: Key, partial: Partial) -> None:
    if key in partials:
        partial = partials[key] + partial
        if len(partial) > MOST_TERMS:
            partial = _merged(partial)
    partials[key] = partial


def _merged(partial: Partial) -> Partial:
    return partial if len(partial) == 1 else scaled(ONE, Products().evaluate(partial))


def columns_of(partial: Partial, d: int) -> list[int]:
    """The places along a last axis of length d where the partial may not be zero.

    A derivative in one of d parameters has a factor (d,) that is zero in all other places.
    """
    found = np.zeros(d, bool)
    for _, arrays in partial:
        vectors = [each != 0 for each in arrays if type(each) is np.ndarray and each.ndim == 1]
        found |= reduce(operator.and_, vectors, True)
    return found.nonzero()[0].tolist()


def column(partial: Partial, k: int) -> Partial:
    """The partial at place k of its last axis, multiplied out."""

    def entry(factor: Factor) -> Factor:
        if not np.ndim(factor):
            return factor
        place = k if factor.shape[-1] > 1 else 0
        return factor[place] if factor.ndim == 1 else factor[..., place]

    terms = [term(number, *map(entry, arrays)) for number, arrays in partial]
    return scaled(ONE, Products().evaluate(terms))


class Products:
    """Multiplies partials out, computing the leading factors that they share only once."""

    def __init__(self) -> None:
        # The factors are kept beside their product so that no other array can get their ids.
        self._known: dict[tuple[int, ...], tuple[Numeric, tuple[Factor, ...]]] = {}

    def evaluate(self, partial: Partial) -> Numeric:
        """The partial as a number or a new array."""
        total = None
        for number, arrays in partial:
            term = number * self.of(arrays, keep=False) if arrays else number
            total = term if total is None else total + term
        return 0.0 if total is None else total

    def contract(self, weights: Numeric, partials: dict[Key, Partial]) -> dict[Key, Numeric]:
        """For each partial, the sum over all entries of ``weights`` times it."""
        sums: dict[tuple[int, ...], Numeric] = {}
        totals = {}
        for key, partial in partials.items():
            total = 0.0
            for number, arrays in partial:
                last = arrays[-1] if arrays else None
                ids = _ids(arrays)
                if ids not in sums:
                    sums[ids] = sum_of_products(self.of((weights, *arrays[:-1])), last)
                total = total + number * (sums[ids][last.k] if type(last) is Member else sums[ids])
            totals[key] = total
        return totals

    def apply(
        self,
        partials: dict[Key, Partial],
        multiply: Callable[[Numeric, Family | None], list[Numeric]],
    ) -> Iterator[tuple[Key, list[Numeric]]]:
        """Some linear maps of each partial, in parts that add up.

        ``multiply`` gives the maps of an array, or of that array times each member of a family.
        """
        shared: dict[tuple[int, ...], list[Numeric]] = {}
        for key, partial in partials.items():
            plain = []
            for number, arrays in partial:
                if len(arrays) < 2 or type(last := arrays[-1]) is not Member:
                    plain.append((number, arrays))
                    continue
                if (ids := _ids(arrays)) not in shared:
                    shared[ids] = multiply(self.of(arrays[:-1]), last.family)
                yield key, [number * each[last.k] for each in shared[ids]]
            if len(plain) == 1 and plain[0][1]:  # scale the result, which is smaller
                number, arrays = plain[0]
                yield key, [number * each for each in multiply(self.of(arrays, keep=False), None)]
            elif plain:
                yield key, multiply(self.evaluate(plain), None)

    def of(self, arrays: tuple[Factor, ...], keep: bool = True) -> Numeric:
        """The product of the arrays, which must not be written to."""
        if len(arrays) == 1:
            return _formed(arrays[0])
        key = tuple(map(id, arrays))
        if key in self._known:
            return self._known[key][0]
        if len(arrays) <= _LONGEST_RUN:
            product = self.of(arrays[:-1]) * _formed(arrays[-1])
        else:
            cut = 1 << (len(arrays) - 1).bit_length() - 1
            product = self.of(arrays[:cut]) * self.of(arrays[cut:], keep=False)
        if keep:
            self._known[key] = product, arrays
        return product


def _formed(factor: Factor) -> Numeric:
    return factor.family.form(factor.k) if type(factor) is Member else factor


def _ids(arrays: tuple[Factor, ...]) -> tuple[int, ...]:
    """Equal for terms that differ only in which member of a family comes last."""
    if arrays and type(arrays[-1]) is Member:
        arrays = (*arrays[:-1], arrays[-1].family)
    return tuple(map(id, arrays))


def sum_of_products(a: Numeric, b: Factor | None) -> Numeric:
    if b is None:
        return a.sum()
    if type(b) is Member:
        return b.family.apply(a, np.ones((a.shape[1], 1))).sum(axis=(1, 2)).tolist()
    if a.shape != b.shape:
        return (a * b).sum()
    if a.size <= _LONGEST_SERIAL_DOT or not isinstance(a, np.ndarray):
        return np.vdot(a, b)
    long_rows = a.shape[-1] > _LONGEST_SERIAL_DOT
    return (np.einsum("...i,...i->...", a, b) if long_rows else np.vecdot(a, b)).sum()
