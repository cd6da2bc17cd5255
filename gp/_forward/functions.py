"""The NumPy functions that a jet answers."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from gp._forward import rules
from gp._forward.jet import Jet, as_jet, chain, value_of
from gp._forward.partials import ONE, Products, scaled


def call(name: str, args: Any, options: dict[str, Any]) -> Any:
    if name in _PIECEWISE_CONSTANT:
        return getattr(np, name)(*map(value_of, args), **options)
    if name not in _FUNCTIONS:
        raise TypeError(
            f"{name} cannot be differentiated in a formula. These can: {', '.join(SUPPORTED)}"
        )
    return _FUNCTIONS[name](*args, **options)


def _arithmetic(name: str) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if isinstance(a, Jet):
            return getattr(a, f"__{name}__")(b)
        return getattr(b, f"__r{name}__")(a)

    return apply


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Jet):
        return _variable_power(base, exponent)
    if np.ndim(exponent) == 0 and exponent == round(exponent):
        whole = round(exponent)
        return base**whole if whole not in (0, 1) else base if whole else np.ones_like(base)
    return _fixed_power(base, exponent)


def _variable_power(base: Any, exponent: Jet) -> Any:
    # b^e = b^e₀ · exp((e − e₀) log b), in which log 0 has no weight.
    fixed = exponent.value
    head = _fixed_power(base, fixed) if isinstance(base, Jet) else base**fixed
    return head * np.exp((exponent - fixed) * np.log(base + (value_of(base) == 0)))


def _fixed_power(base: Jet, exponent: Any) -> Any:
    """A real power, with the right limits where the base is zero, as a distance can be."""
    products = Products()
    zero = base.value == 0
    sloped, curved = (
        reduce(operator.or_, (products.evaluate(p) != 0 for p in base.partials(k).values()), False)
        for k in (1, 2)
    )
    root = np.ndim(exponent) == 0 and exponent == 0.5

    def rule(x: Any) -> Iterator[Any]:
        yield x**exponent
        # An infinite slope counts only where the base moves away from zero.
        still = zero & (sloped == 0)
        yield exponent * (x + (still if root else still & (curved == 0))) ** (exponent - 1)
        yield exponent * (exponent - 1) * (x + still) ** (exponent - 2)

    power = chain(rule, base)
    if not root or base.second is None:
        return power
    # √(c t²) is √c |t|: take the slope from the right, as for abs.
    tips = {
        i: scaled(ONE, np.sqrt(abs(products.evaluate(bend)) / 2))
        for (i, j), bend in base.second.items()
        if i == j
    }
    return _where(zero & (sloped == 0), Jet(power.value, tips, {}), power)


def _where(condition: Any, a: Any, b: Any) -> Any:
    a, b = as_jet(a), as_jet(b)
    products = Products()

    def pick(order: int) -> dict[Any, Any]:
        # A selection, not a product with a mask: the branch not taken may be NaN.
        pair = a.partials(order), b.partials(order)
        return {
            key: scaled(
                ONE, np.where(condition, *(products.evaluate(side.get(key, [])) for side in pair))
            )
            for key in {**pair[0], **pair[1]}
        }

    second = None if a.second is None and b.second is None else pick(2)
    return Jet(np.where(condition, a.value, b.value), pick(1), second)


def _prod(jet: Jet, axis: int) -> Any:
    leading = (slice(None),) * (axis % jet.ndim)
    return reduce(operator.mul, (jet[(*leading, k)] for k in range(jet.shape[axis])))


_PIECEWISE_CONSTANT = {
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "isclose"),
    *("sign", "floor", "ceil", "rint", "round", "shape", "ndim", "ones_like", "zeros_like"),
}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(chain, rule) for name, rule in rules.BY_NAME.items()},
    "add": _arithmetic("add"),
    "subtract": _arithmetic("sub"),
    "multiply": _arithmetic("mul"),
    "divide": _arithmetic("truediv"),
    "negative": operator.neg,
    "positive": lambda a: a,
    "power": _power,
    "square": lambda a: a**2,
    "reciprocal": lambda a: a**-1,
    "sqrt": lambda a: _fixed_power(a, 0.5),
    "hypot": lambda a, b: np.sqrt(a**2 + b**2),
    "fabs": partial(chain, rules.absolute),
    "sinc": partial(chain, rules.sinc),
    "exp2": lambda a: np.exp(math.log(2) * a),
    "log2": lambda a: np.log(a) / math.log(2),
    "log10": lambda a: np.log(a) / math.log(10),
    "expit": lambda a: 0.5 + 0.5 * np.tanh(0.5 * a),
    "remainder": lambda a, b: a - np.floor(a / b) * b,
    "where": _where,
    "maximum": lambda a, b: _where(a >= b, a, b),
    "minimum": lambda a, b: _where(a <= b, a, b),
    "clip": lambda a, low, high: np.minimum(
        a if low is None else np.maximum(a, low), math.inf if high is None else high
    ),
    "sum": Jet.sum,
    "mean": Jet.mean,
    "prod": _prod,
    "norm": lambda a, *, axis: np.sqrt((a**2).sum(axis)),
}

SUPPORTED = sorted(_FUNCTIONS)
