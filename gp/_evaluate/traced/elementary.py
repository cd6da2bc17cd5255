"""NumPy's functions, from arithmetic on vectors. A call to the C library would take one at a time.

Each is right to a few units in the last place, but ``power``, whose error grows with the logarithm
of its result. Results below 2.2e-308 are 0, since subnormal numbers are slow to compute with.
"""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from gp._evaluate.traced.vectors import REAL, WHOLE, Vector, bits

_TINY = sys.float_info.min
_EXP_RANGE = math.nextafter(math.log(_TINY), 0), math.log(sys.float_info.max)
_MOST_ANGLE = 1e8  # up to which the number of quarter turns has 26 bits

# Adding this rounds to a whole number, and leaves that in the lowest bits.
_ROUNDER = 1.5 * 2**52


def _pieces(digits: str, count: int) -> list[float]:
    """A sum of floats, of which all but the last can be multiplied by 26 bits exactly."""
    rest, found = Fraction(digits), []
    for _ in range(count - 1):
        mantissa, exponent = math.frexp(rest)
        found.append(math.ldexp(round(mantissa * 2**26), exponent - 26))
        rest -= Fraction(found[-1])
    return [*found, float(rest)]


_LOG_2 = _pieces("0.69314718055994530941723212145817656807550013436026", 2)
_HALF_PI = _pieces("1.57079632679489661923132169163975144209858469968755", 4)


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Any:
    """From the constant term up. Its even and odd halves do not wait for each other."""
    halves = []
    for *lower, total in coefficients[::2], coefficients[1::2]:
        for coefficient in reversed(lower):
            total = (x * x).times_plus(total, coefficient)
        halves.append(total)
    return x.times_plus(halves[1], halves[0])


def _reduced(x: Vector, unit: Sequence[float]) -> tuple[Any, Any]:
    """x less the nearest multiple of a unit; and which multiple, in the lowest bits."""
    rounded = x.times_plus(1 / sum(unit), _ROUNDER)
    for piece in unit:
        x = (rounded - _ROUNDER).times_plus(-piece, x)
    return x, rounded.view(WHOLE)


def _growth(x: Vector) -> tuple[Any, Any]:
    """q and k, where exp(x) = 2ᵏ(1 + q); k is in the place of a float's exponent."""
    r, k = _reduced(x, _LOG_2)
    series = _polynomial(r, [1 / math.factorial(j) for j in range(2, 14)])
    return (r * r).times_plus(series, r), k << 52


def exp(x: Any) -> Any:
    q, k = _growth(x)
    value = ((1 + q).view(WHOLE) + k).view(REAL)
    return (x < _EXP_RANGE[0]).select(0.0, (x <= _EXP_RANGE[1]).select(value, x + math.inf))


def expm1(x: Any) -> Any:
    q, k = _growth(x)
    scale = (k + bits(1.0)).view(REAL)
    return (abs(x) < 40).select(scale.times_plus(q, scale - 1), exp(x) - 1)


def log(x: Any) -> Any:
    # x = 2ᵏ(1 + f), with 1 + f between √½ and √2.
    small, root = x < _TINY, bits(math.sqrt(0.5))
    shifted = small.select(x * 2.0**54, x).view(WHOLE) + (bits(1.0) - root)
    k = (shifted >> 52 | bits(2.0**52)).view(REAL) - small.select(2**52 + 1077, 2**52 + 1023)
    f = ((shifted & 2**52 - 1) + root).view(REAL) - 1
    # log(1 + f) = 2 artanh s, where 2s = f − sf.
    s = f / (2 + f)
    rest = (s * s).times_plus(_polynomial(s * s, [2 / j for j in range(3, 23, 2)]), -f)
    value = k.times_plus(_LOG_2[0], k.times_plus(_LOG_2[1], s.times_plus(rest, f)))
    special = (x == 0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(value, special)


def log1p(x: Any) -> Any:
    u = 1 + x
    lost = (x - (u - 1)) / u  # in rounding u
    return log(u) + (lost == lost).select(lost, 0.0)


def _sine(x: Any, quarter_turns: int) -> Any:
    x.code.doubts.append(abs(x) > _MOST_ANGLE)
    r, k = _reduced(x, _HALF_PI)
    terms = [(-1) ** (j // 2) / math.factorial(j) for j in range(18)]
    sine = (r * r * r).times_plus(_polynomial(r * r, terms[3::2]), r)
    cosine = (r * r).times_plus(_polynomial(r * r, terms[2::2]), 1.0)
    k = k + quarter_turns
    value = ((k & 1) == 0).select(sine, cosine)
    return (value.view(WHOLE) ^ (k & 2) << 62).view(REAL)


def tanh(x: Any) -> Any:
    less = expm1(-2 * abs(x))
    return (less / (2 + less)).through("copysign", x)


def power(x: Any, y: Any) -> Any:
    size = ((y == 0) | (abs(x) == 1)).select(1.0, exp(y * log(abs(x))))
    whole, even = (each == each.through("rint") for each in (y, y * 0.5))
    at_an_end = (x == 0) | (x == -math.inf)
    negative = whole.select(even.select(size, -size), at_an_end.select(size, math.nan))
    return (x.view(WHOLE) >= bits(-0.0)).select(negative, size)


def _through(name: str) -> Callable[..., Any]:
    return lambda x: x.through(name)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul},
    **{"divide": operator.truediv, "negative": operator.neg, "absolute": abs},
    **{"less": operator.lt, "less_equal": operator.le, "equal": operator.eq},
    **{"greater": operator.gt, "greater_equal": operator.ge, "not_equal": operator.ne},
    **{"logical_and": operator.and_, "logical_or": operator.or_, "logical_xor": operator.xor},
    **{"logical_not": operator.invert, "where": Vector.select},
    **{name: _through(name) for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
    **{each.__name__: each for each in (exp, expm1, log, log1p, tanh, power)},
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "sign": lambda x: (x > 0).select(1.0, (x < 0).select(-1.0, x)),
    "maximum": lambda a, b: ((a > b) | (a != a)).select(a, b),
    "minimum": lambda a, b: ((a < b) | (a != a)).select(a, b),
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 1),
    "tan": lambda x: _sine(x, 0) / _sine(x, 1),
    "expit": lambda x: 1 / (1 + exp(-x)),
}
