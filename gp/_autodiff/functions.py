"""The NumPy functions that a jet answers."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from gp._autodiff import rules
from gp._autodiff.jet import Jet, Operand, as_jet, chain, value_of
from gp._autodiff.partials import ONE, Numeric, Products, scaled
from gp._util.array_methods import clip, mean, polyval


def call(name: str, args: Any, options: dict[str, Any]) -> Any:
    if name in _PIECEWISE_CONSTANT:
        return getattr(np, name)(*map(value_of, args), **options)
    if name not in _FUNCTIONS:
        raise TypeError(
            f"{name} cannot be differentiated in a formula. These can: {', '.join(SUPPORTED)}"
        )
    return _FUNCTIONS[name](*args, **options)


def _arithmetic(name: str) -> Callable[[Any, Any], Any]:
    def apply(a: Operand, b: Operand) -> Any:
        if isinstance(a, Jet):
            return getattr(a, f"__{name}__")(b)
        return getattr(b, f"__r{name}__")(a)

    return apply


def _power(base: Operand, exponent: Operand) -> Any:
    if isinstance(exponent, Jet):
        return _variable_power(base, exponent)
    if np.ndim(exponent) == 0 and exponent == round(exponent):
        whole = round(exponent)
        if whole in (0, 1):
            return base + 0.0 if whole else np.ones_like(base)
        return base**whole
    return _fixed_power(base, exponent)


def _variable_power(base: Operand, exponent: Jet) -> Any:
    # b^e = b^e₀ · exp((e − e₀) log b), where log 0 is replaced by 0, as b^e₀ is 0.
    fixed = exponent.value
    at_fixed = _fixed_power(base, fixed) if isinstance(base, Jet) else base**fixed
    return at_fixed * np.exp((exponent - fixed) * np.log(base + (value_of(base) == 0)))


def _fixed_power(base: Jet, exponent: Numeric) -> Any:
    """A real power, with the right limits where the base is zero, as a distance can be."""
    products = Products()
    zero = base.value == 0
    has_first, has_second = (
        reduce(operator.or_, (products.evaluate(p) != 0 for p in base.partials(k).values()), False)
        for k in (1, 2)
    )
    root = np.ndim(exponent) == 0 and exponent == 0.5

    def rule(x: Numeric) -> rules.Derivatives:
        yield x**exponent
        # An infinite derivative counts only where the base varies. Elsewhere 1 stands in for 0.
        stationary = zero & (has_first == 0)
        constant = stationary if root else stationary & (has_second == 0)
        yield exponent * (x + constant) ** (exponent - 1)
        yield exponent * (exponent - 1) * (x + stationary) ** (exponent - 2)

    power = chain(rule, base)
    if not root or base.second is None:
        return power
    # √(c t²) is √c |t|: take the slope from the right, as for abs.
    from_right = {
        i: scaled(ONE, np.sqrt(abs(products.evaluate(second)) / 2))
        for (i, j), second in base.second.items()
        if i == j
    }
    return _where(zero & (has_first == 0), Jet(power.value, from_right, {}), power)


def _where(condition: Operand, a: Operand, b: Operand) -> Any:
    # A selection, not a product with a mask: the branch not taken may be NaN.
    return as_jet(a).linear(partial(np.where, value_of(condition)), as_jet(b))


def _is_greater(a: Operand, b: Operand) -> Any:
    """a ≥ b, where a tie goes to the one that rises faster, so that max − min is |a − b|."""
    tied = a == b
    # On a GPU, waiting to learn whether there is a tie costs more than breaking it.
    if isinstance(tied, np.ndarray | np.bool_) and not tied.any():
        return a > b
    derivative = sum(map(Products().evaluate, (as_jet(a) - b).first.values()))
    return (a > b) | (tied & (derivative >= 0))


def _absolute(a: Jet) -> Jet:
    # At zero, the slope as the variables rise: it keeps a smooth function of |a| exact there.
    return a.scaled(np.where(_is_greater(a, 0.0), 1.0, -1.0)[()], abs(a.value))


def _arctan2(y: Operand, x: Operand) -> Any:
    # The angle from the present direction is zero, so it is far from any branch cut.
    y0, x0 = value_of(y), value_of(x)
    return np.arctan2(y0, x0) + np.arctan((y * x0 - x * y0) / (x * x0 + y * y0))


def _logaddexp(a: Operand, b: Operand) -> Any:
    return np.maximum(a, b) + np.log1p(np.exp(-abs(a - b)))


def _norm(a: Jet, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, 1, 2) or (ord and a.ndim > 1 and not isinstance(axis, int)):
        raise TypeError("only the 1-norm and the 2-norm of vectors can be differentiated")
    return abs(a).sum(axis, keepdims) if ord == 1 else np.sqrt((a**2).sum(axis, keepdims))


def _dot(a: Operand, b: Operand) -> Any:
    if np.ndim(b) != 1:
        raise TypeError("a matrix product can be differentiated only with a vector on the right")
    return (a * b).sum(-1)


def _prod(jet: Jet, axis: int | None = None) -> Any:
    if axis is None:
        jet, axis = jet.reshape(-1), 0
    leading = (...,) if axis in (-1, jet.ndim - 1) else (slice(None),) * (axis % jet.ndim)
    return reduce(operator.mul, (jet[(*leading, k)] for k in range(jet.shape[axis])))


def _joining(join: Callable[..., Any]) -> Callable[..., Any]:
    def apply(items: Any, *args: Any, **options: Any) -> Any:
        first, *others = (as_jet(item) for item in items)
        zeros = [np.zeros_like(jet.value, dtype=float) for jet in (first, *others)]
        return first.linear(
            lambda *arrays: join([*map(operator.add, zeros, arrays)], *args, **options), *others
        )

    return apply


def _vander(x: Jet, N: int, increasing: bool = False) -> Any:
    return np.column_stack([x**k for k in range(N)][:: 1 if increasing else -1])


_PIECEWISE_CONSTANT = {
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "isclose"),
    *("sign", "floor", "ceil", "rint", "round", "shape", "ndim", "ones_like", "zeros_like"),
    *("floor_divide", "trunc", "size", "isnan", "isinf", "isfinite", "allclose"),
}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(chain, rule) for name, rule in rules.BY_NAME.items()},
    "add": _arithmetic("add"),
    "subtract": _arithmetic("sub"),
    "multiply": _arithmetic("mul"),
    "divide": _arithmetic("truediv"),
    "negative": operator.neg,
    "positive": lambda a: a + 0.0,
    "power": _power,
    "float_power": _power,
    "square": lambda a: a**2,
    "reciprocal": lambda a: a**-1,
    "sqrt": lambda a: _fixed_power(a, 0.5),
    "hypot": lambda a, b: np.sqrt(a**2 + b**2),
    "absolute": _absolute,
    "fabs": _absolute,
    "sinc": partial(chain, rules.sinc),
    "arctan2": _arctan2,
    "logaddexp": _logaddexp,
    "logaddexp2": lambda a, b: _logaddexp(math.log(2) * a, math.log(2) * b) / math.log(2),
    **dict.fromkeys(("radians", "deg2rad"), lambda a: a * (math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda a: a * (180 / math.pi)),
    "exp2": lambda a: np.exp(math.log(2) * a),
    "log2": lambda a: np.log(a) / math.log(2),
    "log10": lambda a: np.log(a) / math.log(10),
    "remainder": lambda a, b: a - np.floor(a / b) * b,
    "where": _where,
    "maximum": lambda a, b: _where(_is_greater(a, b), a, b),
    "minimum": lambda a, b: _where(_is_greater(b, a), a, b),
    "clip": clip,
    "sum": Jet.sum,
    "mean": mean,
    "max": lambda a: a.ravel()[np.argmax(a.value)],
    "copy": Jet.copy,
    "prod": _prod,
    "norm": _norm,
    **{
        join.__name__: _joining(join)
        for join in (np.stack, np.hstack, np.vstack, np.column_stack, np.concatenate)
    },
    "vander": _vander,
    "ravel": lambda a: a.reshape(-1),
    "outer": lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    "polyval": polyval,
    "dot": _dot,
    "matmul": _dot,
}

SUPPORTED = sorted(_FUNCTIONS)
