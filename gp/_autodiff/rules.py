"""Functions of one variable, each as a generator of f(x), f′(x) and f″(x).

A caller takes as many as it needs, so an unwanted derivative is never computed. A derivative
may be a `term`, which saves multiplying it out.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gp._autodiff.partials import term

_EXP_UNDERFLOW = -746.0

Rule = Callable[[Any], Iterator[Any]]


def exp(x: Any) -> Iterator[Any]:
    # Underflow is several times slower than any other argument, and usual at short length scales.
    if isinstance(x, np.ndarray) and x.size > 4096 and x.min() < _EXP_UNDERFLOW:
        value = np.exp(x, out=np.zeros(x.shape), where=~(x < _EXP_UNDERFLOW))
    else:
        value = np.exp(x)
    yield from [value] * 3


def expm1(x: Any) -> Iterator[Any]:
    yield np.expm1(x)
    yield from [np.exp(x)] * 2


def log(x: Any) -> Iterator[Any]:
    yield np.log(x)
    yield (slope := 1 / x)
    yield term(-1.0, slope, slope)


def log1p(x: Any) -> Iterator[Any]:
    yield np.log1p(x)
    yield (slope := 1 / (1 + x))
    yield term(-1.0, slope, slope)


def sin(x: Any) -> Iterator[Any]:
    yield (value := np.sin(x))
    yield np.cos(x)
    yield term(-1.0, value)


def cos(x: Any) -> Iterator[Any]:
    yield (value := np.cos(x))
    yield term(-1.0, np.sin(x))
    yield term(-1.0, value)


def tan(x: Any) -> Iterator[Any]:
    yield (value := np.tan(x))
    yield (slope := 1 + value * value)
    yield 2 * value * slope


def sinh(x: Any) -> Iterator[Any]:
    yield (value := np.sinh(x))
    yield np.cosh(x)
    yield value


def cosh(x: Any) -> Iterator[Any]:
    yield (value := np.cosh(x))
    yield np.sinh(x)
    yield value


def tanh(x: Any) -> Iterator[Any]:
    yield (value := np.tanh(x))
    yield (slope := 1 - value * value)
    yield -2 * value * slope


def _arcsin_slope(x: Any) -> Any:
    # An argument at ±1, such as a point's cosine with itself, is at its extreme and so at rest:
    # the infinite slope there has no weight.
    gap = (1 - x) * (1 + x)
    return (gap != 0) / np.sqrt(gap + (gap == 0))


def arcsin(x: Any) -> Iterator[Any]:
    yield np.arcsin(x)
    yield (slope := _arcsin_slope(x))
    yield x * slope * slope * slope


def arccos(x: Any) -> Iterator[Any]:
    yield np.arccos(x)
    yield (slope := -_arcsin_slope(x))
    yield x * slope * slope * slope


def arctan(x: Any) -> Iterator[Any]:
    yield np.arctan(x)
    yield (slope := 1 / (1 + x * x))
    yield -2 * x * slope * slope


def arcsinh(x: Any) -> Iterator[Any]:
    yield np.arcsinh(x)
    yield (slope := 1 / np.sqrt(1 + x * x))
    yield -x * slope * slope * slope


def arccosh(x: Any) -> Iterator[Any]:
    yield np.arccosh(x)
    yield (slope := 1 / np.sqrt((x - 1) * (x + 1)))
    yield -x * slope * slope * slope


def arctanh(x: Any) -> Iterator[Any]:
    yield np.arctanh(x)
    yield (slope := 1 / ((1 - x) * (1 + x)))
    yield 2 * x * slope * slope


def expit(x: Any) -> Iterator[Any]:
    from scipy import special

    yield (value := special.expit(x))
    yield (slope := value * special.expit(-x))
    yield slope * (1 - 2 * value)


def erf(x: Any) -> Iterator[Any]:
    from scipy import special

    yield special.erf(x)
    yield (slope := 2 / math.sqrt(math.pi) * np.exp(-x * x))
    yield -2 * x * slope


def sinc(x: Any) -> Iterator[Any]:
    yield (value := np.sinc(x))
    z = math.pi * x
    # bend = (cos z − sin z / z) / z² cancels near zero, where its series takes over.
    near = abs(z) < 0.1
    zz = z * z
    series = -1 / 3 + zz * (1 / 30 - zz * (1 / 840 - zz * (1 / 45360 - zz / 3991680)))
    bend = np.where(near, series, (np.cos(z) - value) / np.where(near, 1.0, zz))
    yield math.pi * z * bend
    yield -(math.pi**2) * (value + 2 * bend)


def whole_power(exponent: int) -> Rule:
    def rule(x: Any) -> Iterator[Any]:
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
