"""A value with its first and second partial derivatives, and their arithmetic."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from gp._autodiff import rules
from gp._autodiff.partials import (
    ONE,
    Numeric,
    Partial,
    Products,
    add_to,
    column,
    columns_of,
    scaled,
    scaled_all,
    times,
)
from gp._autodiff.wide import Wide
from gp._util.array_methods import ArrayMethods

Operand: TypeAlias = "Jet | Numeric"
"""What a formula computes with: a jet if it depends on a variable, and plain numbers if not."""

_MOST_COLUMNS = 256


class Jet(ArrayMethods):
    """A number or array that carries exact derivatives through NumPy expressions.

    Variables are known by integer keys. ``first[i]`` and ``second[i, j]`` (i ≤ j) hold the
    partial derivatives; a missing key is a zero. ``second`` is None at first order.
    """

    __slots__ = ("first", "second", "value")

    def __init__(
        self,
        value: Numeric,
        first: dict[int, Partial],
        second: dict[tuple[int, int], Partial] | None,
    ) -> None:
        self.value = value
        self.first = first
        self.second = second

    @classmethod
    def variable(cls, value: Numeric, key: int, order: int) -> "Jet":
        return cls(value, {key: ONE}, {} if order == 2 else None)

    @classmethod
    def vector(cls, values: Numeric, keys: Sequence[int], order: int) -> "Jet":
        """An array whose entries along the last axis are variables."""
        first = {key: [(1.0, (unit,))] for key, unit in zip(keys, np.eye(len(keys)), strict=True)}
        return cls(values, first, {} if order == 2 else None)

    def partials(self, order: int) -> dict[Any, Partial]:
        return self.first if order == 1 else self.second or {}

    def __add__(self, other: Operand) -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.first, self.second)
        total = Jet(self.value + other.value, dict(self.first), None)
        total._add_partials(other.first, self.second, other.second)
        return total

    def __mul__(self, other: Operand) -> "Jet":
        if not isinstance(other, Jet):
            return self._times_constant(_constant(other))
        product = self.scaled(other.value, self.value * other.value)
        rest = other.scaled(self.value)
        product._add_partials(rest.first, rest.second)
        if product.second is not None:
            for i, left in self.first.items():
                for j, right in other.first.items():
                    cross = times(left, right)
                    key = (i, j) if i < j else (j, i)
                    add_to(product.second, key, scaled(cross, 2.0) if i == j else cross)
        return product

    def _times_constant(self, constant: Numeric) -> "Jet":
        value = self.value * constant
        if isinstance(constant, float):
            return self.scaled(constant, value)
        # Partials are multiplied out later, when a formula may have overwritten its array. So
        # they need a copy of it, unless they can use the product, which is a new array, instead.
        if _is_safe_divisor(self.value):
            evaluate = Products().evaluate
            return self.mapped(
                lambda partial: scaled(scaled(ONE, evaluate(partial) / self.value), value), value
            )
        return self.scaled(1.0 * constant, value)

    def __neg__(self) -> "Jet":
        return self.scaled(-1.0, -self.value)

    def __sub__(self, other: Operand) -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value - other, self.first, self.second)
        return self + -other

    def __rsub__(self, other: Operand) -> "Jet":
        return -self + other

    def __truediv__(self, other: Operand) -> "Jet":
        return self * (1 / _constant(other))  # type: ignore[no-any-return]

    def __rtruediv__(self, other: Operand) -> "Jet":
        return self**-1 * other  # type: ignore[no-any-return]

    def __pow__(self, exponent: Operand) -> Any:
        if isinstance(exponent, int) and exponent not in (0, 1):
            return chain(rules.whole_power(exponent), self)
        return np.power(self, exponent)

    __radd__ = __add__
    __rmul__ = __mul__

    def scaled(self, by: Numeric, value: Numeric = None) -> "Jet":
        """The given value, with this jet's derivatives times a constant."""
        second = None if self.second is None else scaled_all(self.second, by)
        return Jet(value, scaled_all(self.first, by), second)

    def mapped(self, change: Callable[[Partial], Partial], value: Numeric) -> "Jet":
        """The given value, with a function of each of this jet's partials."""
        first = {key: change(partial) for key, partial in self.first.items()}
        if self.second is None:
            return Jet(value, first, None)
        return Jet(value, first, {key: change(partial) for key, partial in self.second.items()})

    def _add_partials(
        self, first: dict[int, Partial], *seconds: dict[tuple[int, int], Partial] | None
    ) -> None:
        for key, partial in first.items():
            add_to(self.first, key, partial)
        for second in seconds:
            if second is not None:
                self.second = self.second or {}
                for pair, partial in second.items():
                    add_to(self.second, pair, partial)

    def linear(self, operation: Callable[..., Numeric], *others: "Jet") -> "Jet":
        """Apply a linear operation, such as a selection, to this jet and any others."""
        jets, products = (self, *others), Products()

        def apply(order: int) -> dict[Any, Partial]:
            sides = [jet.partials(order) for jet in jets]
            return {
                key: scaled(ONE, operation(*(products.evaluate(s.get(key, [])) for s in sides)))
                for key in dict.fromkeys(key for side in sides for key in side)
            }

        second = None if all(jet.second is None for jet in jets) else apply(2)
        return Jet(operation(*(jet.value for jet in jets)), apply(1), second)

    def _along_axes(self, operation: Callable[..., Numeric], *others: "Jet") -> "Jet":
        """As `linear`, for an operation that needs each partial in this jet's full shape."""
        zero = np.zeros_like(self.value)
        return self.linear(lambda array, *rest: operation(array + zero, *rest), *others)

    def _by_column(self, value: Numeric, chosen: Callable[[list[int]], list[int]]) -> "Jet":
        """The sum of some columns of the last axis. Each derivative visits only its own."""
        d = self.shape[-1]

        def summed(partials: dict[Any, Partial]) -> dict[Any, Partial]:
            found: dict[Any, Partial] = {}
            for key, partial in partials.items():
                for k in chosen(columns_of(partial, d)):
                    add_to(found, key, column(partial, k))
            return found

        return Jet(value, summed(self.first), self.second and summed(self.second))

    def _assign(self, other: "Jet") -> "Jet":
        self.value, self.first, self.second = other.value, other.first, other.second
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return getattr(self.value, "shape", ())

    @property
    def T(self) -> "Jet":
        return self._along_axes(lambda array: array.T)

    def __getitem__(self, index: Any) -> "Jet":
        if type(index) is tuple and len(index) == 2 and index[0] is ... and type(index[1]) is int:
            value, k = self.value[index], index[1] % self.shape[-1]
            return self._by_column(value, lambda columns: [k] * (k in columns))
        return self._along_axes(lambda array: array[index])

    def __setitem__(self, index: Any, new: Operand) -> None:
        def assign(array: Numeric, entries: Numeric) -> Numeric:
            array[index] = entries
            return array

        self._assign(self._along_axes(assign, as_jet(new)))

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Jet":
        if self.ndim == 3 and axis in (2, -1) and not keepdims:
            return self._by_column(self.value.sum(axis=-1), lambda columns: columns)
        return self._along_axes(lambda array: array.sum(axis=axis, keepdims=keepdims))

    def copy(self) -> "Jet":
        return self * 1.0

    def astype(self, dtype: Any) -> Any:
        """Whole numbers, such as the codes of labels, have no derivatives."""
        return self.copy() if np.dtype(dtype).kind == "f" else self.value.astype(dtype)

    def reshape(self, *shape: Any) -> "Jet":
        return self._along_axes(lambda array: array.reshape(*shape))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        (target,) = options.pop("out", (None,))
        result = self.__array_function__(name, (), inputs, options)
        if isinstance(target, Jet):
            if target.ndim:  # as in NumPy, `*=` changes an array but rebinds a number
                return target._assign(as_jet(result))
        elif target is not None:
            # A plain array cannot hold derivatives. `array *= jet` takes the result instead, and
            # any other name for that array must not pass its old values off as the new ones.
            target[...] = np.nan if isinstance(result, Jet) else result
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        from gp._autodiff.functions import call

        return call(getattr(function, "__name__", function), args, options)

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError(
            "a formula cannot turn a parameter into a plain number or array, which would lose its "
            "derivatives: use NumPy's functions (np.exp, not math.exp) directly on it"
        )

    __float__ = __array__

    def __bool__(self) -> bool:
        return bool(self.value)


def _constant(value: Numeric) -> Numeric:
    if isinstance(value, int):
        return float(value)
    return np.asarray(value, dtype=float) if isinstance(value, list | tuple) else value


def _is_safe_divisor(value: Numeric) -> bool:
    """Whether this is one number, or one per column, far from both zero and overflow."""
    if isinstance(value, float):
        return 1e-50 < abs(value) < 1e50
    # A mean has a value for each point, which would take far longer to look through than to copy.
    per_column = isinstance(value, np.ndarray) and value.ndim == 1 and len(value) <= _MOST_COLUMNS
    return per_column and all(map(_is_safe_divisor, value.tolist()))


def value_of(number: Operand) -> Numeric:
    return number.value if isinstance(number, Jet) else number


def as_jet(number: Operand) -> Jet:
    return number if isinstance(number, Jet) else Jet(number, {}, None)


def chain(rule: rules.Rule, inner: Operand) -> Any:
    """f(inner), by the chain rule; ``rule`` yields f, f′ and f″."""
    derivatives = rule(value_of(inner))
    value = next(derivatives)
    if not isinstance(inner, Jet):
        return value
    outer = inner.scaled(next(derivatives), value)
    if outer.second is not None:
        second = next(derivatives)
        ordered = sorted(inner.first.items())
        for position, (i, left) in enumerate(ordered):
            for j, right in ordered[position:]:
                add_to(outer.second, (i, j), scaled(times(left, right), second))
    return _through_infinity(inner, outer) if type(value) is Wide else outer


def _through_infinity(inner: Jet, outer: Jet) -> Jet:
    """The chain rule where it meets a division by zero, such as w/d in exp(−w/d) at d = 0.

    If that zero does not depend on the variables, a finite function of the infinity has zero
    derivatives. If it does, there is no derivative, and the result is NaN.
    """
    infinite, was_infinite = np.isinf(outer.value), np.isinf(inner.value)
    if not np.any(infinite | was_infinite):
        return outer
    products, varies = Products(), False
    for partial in (*inner.partials(1).values(), *inner.partials(2).values()):
        varies = varies | (products.evaluate(partial) != 0)
    constant = was_infinite & np.isfinite(outer.value)
    pole = infinite & (abs(inner.value) <= 1)  # and not an exponential beyond even this range
    return outer.mapped(
        lambda partial: scaled(ONE, np.where(constant, 0.0, products.evaluate(partial))),
        np.where(pole & varies, np.nan, outer.value),
    )
