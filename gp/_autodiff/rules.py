"""Functions of one variable, each as a generator of f(x), f′(x) and f″(x).

A caller takes as many as it needs, so an unwanted derivative is never computed. A derivative
may be a `term`, which saves multiplying it out.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from gp._autodiff.partials import Numeric, term

_EXP_UNDERFLOW = -707.0

Derivatives = Iterator[Numeric]
Rule = Callable[[Numeric], Derivatives]


def quick_exp(x: Numeric, out: Numeric = None) -> Numeric:
    """exp, but 0 where it would be subnormal or nearly so.

    Underflow is many times slower than any other argument, and usual at short length scales.
    """
    if not (isinstance(x, np.ndarray) and x.size > 1000 and x.min() < _EXP_UNDERFLOW):
        return np.exp(x) if out is None else np.exp(x, out=out)
    kept = x >= _EXP_UNDERFLOW
    value = x.clip(_EXP_UNDERFLOW, np.inf, out=out)
    np.exp(value, out=value)
    value *= kept
    return value


def exp(x: Numeric) -> Derivatives:
    return itertools.repeat(quick_exp(x))


def expm1(x: Numeric) -> Derivatives:
    yield np.expm1(x)
    yield from [np.exp(x)] * 2


def log(x: Numeric) -> Derivatives:
    yield np.log(x)
    yield (first := 1 / x)
    yield term(-1.0, first, first)


def log1p(x: Numeric) -> Derivatives:
    yield np.log1p(x)
    yield (first := 1 / (1 + x))
    yield term(-1.0, first, first)


def sin(x: Numeric) -> Derivatives:
    yield (value := np.sin(x))
    yield np.cos(x)
    yield term(-1.0, value)


def cos(x: Numeric) -> Derivatives:
    yield (value := np.cos(x))
    yield term(-1.0, np.sin(x))
    yield term(-1.0, value)


def tan(x: Numeric) -> Derivatives:
    yield (value := np.tan(x))
    yield (first := 1 + value * value)
    yield 2 * value * first


def sinh(x: Numeric) -> Derivatives:
    yield (value := np.sinh(x))
    yield np.cosh(x)
    yield value


def cosh(x: Numeric) -> Derivatives:
    yield (value := np.cosh(x))
    yield np.sinh(x)
    yield value


def tanh(x: Numeric) -> Derivatives:
    yield (value := np.tanh(x))
    yield (first := 1 - value * value)
    yield -2 * value * first


def _arcsin_derivative(x: Numeric) -> Numeric:
    # An argument at ±1, such as a point's cosine with itself, is at its extreme, so its own
    # derivatives are zero. The infinite derivative of arcsin is then taken as zero too.
    gap = (1 - x) * (1 + x)
    return (gap != 0) / np.sqrt(gap + (gap == 0))


def arcsin(x: Numeric) -> Derivatives:
    yield np.arcsin(x)
    yield (first := _arcsin_derivative(x))
    yield x * first * first * first


def arccos(x: Numeric) -> Derivatives:
    yield np.arccos(x)
    yield (first := -_arcsin_derivative(x))
    yield x * first * first * first


def arctan(x: Numeric) -> Derivatives:
    yield np.arctan(x)
    yield (first := 1 / (1 + x * x))
    yield -2 * x * first * first


def arcsinh(x: Numeric) -> Derivatives:
    yield np.arcsinh(x)
    yield (first := 1 / np.sqrt(1 + x * x))
    yield -x * first * first * first


def arccosh(x: Numeric) -> Derivatives:
    yield np.arccosh(x)
    yield (first := 1 / np.sqrt((x - 1) * (x + 1)))
    yield -x * first * first * first


def arctanh(x: Numeric) -> Derivatives:
    yield np.arctanh(x)
    yield (first := 1 / ((1 - x) * (1 + x)))
    yield 2 * x * first * first


def expit(x: Numeric) -> Derivatives:
    from scipy import special

    yield (value := special.expit(x))
    yield (first := value * special.expit(-x))
    yield first * (1 - 2 * value)


def erf(x: Numeric) -> Derivatives:
    from scipy import special

    yield special.erf(x)
    yield (first := 2 / math.sqrt(math.pi) * np.exp(-x * x))
    yield -2 * x * first


def sinc(x: Numeric) -> Derivatives:
    yield (value := np.sinc(x))
    z = math.pi * x
    # ratio = (cos z − sin z / z) / z² cancels near zero, where its series takes over.
    near = abs(z) < 0.1
    zz = z * z
    series = -1 / 3 + zz * (1 / 30 - zz * (1 / 840 - zz * (1 / 45360 - zz / 3991680)))
    ratio = np.where(near, series, (np.cos(z) - value) / np.where(near, 1.0, zz))
    yield math.pi * z * ratio
    yield -(math.pi**2) * (value + 2 * ratio)


def whole_power(exponent: int) -> Rule:
    def rule(x: Numeric) -> Derivatives:
        yield x**exponent
        yield term(float(exponent), x if exponent == 2 else x ** (exponent - 1))
        yield 2.0 if exponent == 2 else exponent * (exponent - 1) * x ** (exponent - 2)

    return rule


BY_NAME: dict[str, Rule] = {
    rule.__name__: rule
    for rule in (
        *(exp, expm1, log, log1p, sin, cos, tan, sinh, cosh, tanh),
        *(arcsin, arccos, arctan, arcsinh, arccosh, arctanh, erf, expit),
    )
}
