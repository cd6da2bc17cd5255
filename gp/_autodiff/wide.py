"""Arrays of numbers with float64's digits and an exponent that does not overflow.

A formula such as ``exp(z) / (1 + exp(z))`` runs on them unchanged, and so does a `Jet`. They are
made of NumPy's functions alone, so that they also hold arrays on a device.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gp._autodiff.partials import Numeric
from gp._util.array_methods import ArrayMethods, clip, has_jet, mean, polyval

# Far below the exponent of any other number, and far enough from -inf for arithmetic.
_EXPONENT_OF_ZERO = -1e100

# Beyond this argument, exp has no digits left, and its exponent could not be counted exactly.
_MOST_GROWTH = 1e14

# log 2 in two parts, of which the first has few enough digits to be multiplied exactly.
_LOG_2 = 6.93147180369123816490e-01, 1.90821492927058770002e-10

_FAR = 200  # binary orders from 1, beyond which a function is its leading term


class Wide(ArrayMethods):
    """mantissa × 2^exponent. The two have one shape, and the mantissa is of the order of 1."""

    __slots__ = ("exponent", "mantissa")

    def __init__(self, mantissa: Numeric, exponent: Numeric) -> None:
        self.mantissa, self.exponent = mantissa, exponent

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (target,) = options.pop("out", (None,))
        if has_jet(map(type, (*inputs, target))):
            return NotImplemented
        if method != "__call__" or options:
            result = _through_floats(getattr(ufunc, method), inputs, options)
        else:
            result = _call(ufunc, inputs, {})
        if isinstance(target, Wide) and target.ndim:
            target[...] = result
            return target
        if target is not None and not isinstance(target, Wide):
            target[...] = np.nan  # as with a jet, `array += wide` takes the result instead
        return result

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        if has_jet(types):
            return NotImplemented
        return _call(function, args, options)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(narrow(self), dtype)

    def __float__(self) -> float:
        return float(narrow(self))

    def __int__(self) -> int:
        return int(float(self))

    def __round__(self) -> int:
        return round(float(self))

    def __bool__(self) -> bool:
        return bool(self.mantissa)

    def __getitem__(self, index: Any) -> "Wide":
        return self._rearranged(lambda array: array[index])

    def __setitem__(self, index: Any, new: Numeric) -> None:
        # Results share these arrays with their operands.
        new, self.mantissa, self.exponent = widen(new), 1.0 * self.mantissa, 1.0 * self.exponent
        self.mantissa[index], self.exponent[index] = new.mantissa, new.exponent

    def _rearranged(self, rearrange: Callable[[Numeric], Numeric]) -> "Wide":
        return Wide(rearrange(self.mantissa), rearrange(self.exponent))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.mantissa))

    @property
    def T(self) -> "Wide":
        return self._rearranged(lambda array: array.T)

    def reshape(self, *shape: Any) -> "Wide":
        return self._rearranged(lambda array: array.reshape(*shape))

    def copy(self) -> "Wide":
        return Wide(self.mantissa, self.exponent)

    def __getattr__(self, name: str) -> Any:
        """Any other method of an array works within float64's range."""
        if name.startswith("_") or name in self.__slots__:
            raise AttributeError(name)
        return getattr(narrow(self), name)


def widen(number: Numeric) -> Wide:
    if isinstance(number, Wide):
        return number
    return _normalised(np.multiply(number, 1.0), 0.0)


def narrow(number: Numeric) -> Numeric:
    """As float64, which overflows or underflows where it must."""
    if not isinstance(number, Wide):
        return number
    # In halves, since a power of 2 alone may be out of range where the number is not.
    exponent = np.clip(number.exponent, -2000, 2000)
    half = np.floor(exponent / 2)
    return number.mantissa * np.exp2(half) * np.exp2(exponent - half)


def _normalised(mantissa: Numeric, exponent: Numeric) -> Wide:
    shift = np.clip(np.floor(np.log2(abs(mantissa))), -1000, 1000)
    # An infinity or a NaN is the same at any exponent, and a high one keeps it in a sum.
    special = np.where(mantissa == 0, _EXPONENT_OF_ZERO, -_EXPONENT_OF_ZERO)
    ordinary = np.isfinite(mantissa) & (mantissa != 0)
    return Wide(mantissa * np.exp2(-shift), np.where(ordinary, exponent + shift, special)[()])


def _call(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    name = function.__name__
    if name in _COMPARISONS:
        return function(*_aligned(*map(widen, args))[:2])
    if name in _OF_MANTISSA:
        return function(args[0].mantissa, *args[1:], **options)
    if name in _NEAR_ZERO:
        (a,) = args
        return _where(a.exponent < -_FAR, _NEAR_ZERO[name] * a, _moderate(function, a))
    if name in _REARRANGEMENTS:
        items = [*map(widen, args[0])]
        mantissas, exponents = [a.mantissa for a in items], [a.exponent for a in items]
        return Wide(*(function(each, *args[1:], **options) for each in (mantissas, exponents)))
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](*args, **options)
    return _through_floats(function, args, options)


def _through_floats(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    def plain(item: Any) -> Any:
        return type(item)(map(plain, item)) if type(item) in (list, tuple) else narrow(item)

    result = function(*plain(args), **{key: plain(value) for key, value in options.items()})
    return widen(result) if getattr(result, "dtype", None) == np.float64 else result


def _aligned(a: Wide, b: Wide) -> tuple[Numeric, Numeric, Numeric]:
    """Both mantissas at the larger exponent, and that exponent."""
    top = np.maximum(a.exponent, b.exponent)
    # Shifts stop short of underflow, which is slow, and would turn an infinity into NaN.
    first, second = (x.mantissa * np.exp2(np.maximum(x.exponent - top, -900)) for x in (a, b))
    return first, second, top


def _add(a: Numeric, b: Numeric) -> Wide:
    first, second, top = _aligned(widen(a), widen(b))
    return _normalised(first + second, top)


def _multiply(a: Numeric, b: Numeric) -> Wide:
    a, b = widen(a), widen(b)
    return Wide(a.mantissa * b.mantissa, a.exponent + b.exponent)


def _divide(a: Numeric, b: Numeric) -> Wide:
    a, b = widen(a), widen(b)
    return _normalised(a.mantissa / b.mantissa, a.exponent - b.exponent)


def _power(base: Numeric, power: Numeric) -> Wide:
    base, power = widen(base), narrow(power)
    # The sign, and the cases of zero and infinity, are those of the mantissa's own power.
    ordinary = np.isfinite(base.mantissa) & (base.mantissa != 0)
    size = np.where(ordinary, abs(base.mantissa), 1.0)
    twos = np.where(ordinary, base.exponent, 0.0) * power
    # A small whole power comes out as in float64. Only a large one goes through logarithms.
    direct = np.clip(power, -64, 64)
    rest = twos - np.floor(twos) + (power - direct) * np.log2(size)
    mantissa = (base.mantissa / size) ** power * size**direct * np.exp2(rest - np.floor(rest))
    return _normalised(mantissa, np.floor(twos) + np.floor(rest))


def _exp(a: Numeric) -> Wide:
    x = narrow(a)
    twos = np.where(abs(x) < _MOST_GROWTH, np.rint(x / math.log(2)), 0.0)
    return _normalised(np.exp(x - twos * _LOG_2[0] - twos * _LOG_2[1]), twos)


def _log(a: Wide) -> Wide:
    far = np.log(a.mantissa) + a.exponent * math.log(2)
    return widen(np.where(abs(a.exponent) < _FAR, np.log(narrow(a)), far)[()])


def _moderate(function: Callable[..., Any], a: Wide) -> Any:
    """The function of a number that is not tiny."""
    x, name = narrow(a), function.__name__
    result = widen(function(x))
    if name not in _FAR_OUT:
        return result
    return _where(np.isinf(result.mantissa) | np.isinf(x), _FAR_OUT[name](a), result)


def _where(condition: Numeric, a: Numeric = None, b: Numeric = None) -> Any:
    condition = condition.mantissa != 0 if isinstance(condition, Wide) else condition
    if a is None:
        return np.where(condition)
    a, b = widen(a), widen(b)
    return Wide(
        np.where(condition, a.mantissa, b.mantissa), np.where(condition, a.exponent, b.exponent)
    )


def _maximum(a: Numeric, b: Numeric) -> Any:
    return _where((a > b) | np.isnan(a), a, b)


def _sum(a: Wide, axis: Any = None, *, keepdims: bool = False) -> Wide:
    top = np.max(a.exponent, axis=axis, keepdims=True)
    terms = a.mantissa * np.exp2(np.maximum(a.exponent - top, -900))
    total = np.sum(terms, axis=axis, keepdims=keepdims)
    return _normalised(total, top.reshape(np.shape(total)))


def _prod(a: Wide, axis: Any = None, *, keepdims: bool = False) -> Wide:
    options = {"axis": axis, "keepdims": keepdims}
    return _normalised(np.prod(a.mantissa, **options), np.sum(a.exponent, **options))


def _dot(a: Numeric, b: Numeric) -> Any:
    return (widen(a) * b).sum(-1) if np.ndim(b) == 1 else _through_floats(np.dot, (a, b), {})


def _norm(x: Wide, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    unit = Wide(1.0, np.max(x.exponent, axis=axis, keepdims=True))
    size = np.linalg.norm(narrow(x / unit), ord, axis, keepdims)
    return _normalised(size, unit.exponent.reshape(np.shape(size)))


_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_OF_MANTISSA = {"shape", "ndim", "size", "sign", "isnan", "isinf", "isfinite"}
_REARRANGEMENTS = {"stack", "hstack", "vstack", "column_stack", "concatenate"}

# The slope at zero of the functions that vanish there.
_NEAR_ZERO = {
    **dict.fromkeys(("sin", "tan", "sinh", "tanh", "expm1", "log1p"), 1.0),
    **dict.fromkeys(("arcsin", "arctan", "arcsinh", "arctanh"), 1.0),
    "erf": 2 / math.sqrt(math.pi),
}

# What those functions are where their argument or their value is beyond float64.
_FAR_OUT: dict[str, Callable[[Wide], Any]] = {
    "sinh": lambda a: np.sign(a) * _exp(abs(a)) / 2,
    "expm1": lambda a: _exp(a) - 1,
    "log1p": lambda a: _log(1 + a),
    "arcsinh": lambda a: np.sign(a) * _log(2 * abs(a)),
}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": _add,
    "subtract": lambda a, b: _add(a, -widen(b)),
    "multiply": _multiply,
    "divide": _divide,
    "negative": lambda a: Wide(-a.mantissa, a.exponent),
    "positive": Wide.copy,
    **dict.fromkeys(("absolute", "fabs"), lambda a: Wide(abs(a.mantissa), a.exponent)),
    **dict.fromkeys(("power", "float_power"), _power),
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "sqrt": lambda a: a**0.5,
    "hypot": lambda a, b: (a * a + b * b) ** 0.5,
    "exp": _exp,
    "exp2": lambda a: 2.0**a,
    "cosh": lambda a: (_exp(a) + _exp(-a)) / 2,
    "expit": lambda a: 1 / (1 + _exp(-a)),
    "log": _log,
    "log2": lambda a: _log(a) / math.log(2),
    "log10": lambda a: _log(a) / math.log(10),
    "arccosh": lambda a: _where(a.exponent > _FAR, _log(2 * a), np.arccosh(narrow(a))),
    "where": _where,
    "maximum": _maximum,
    "minimum": lambda a, b: -_maximum(-a, -b),
    "clip": clip,
    "sum": _sum,
    "mean": mean,
    "prod": _prod,
    "norm": _norm,
    **dict.fromkeys(("dot", "matmul"), _dot),
    "ravel": lambda a: a.reshape(-1),
    "polyval": polyval,
    "zeros_like": lambda a, dtype=None: widen(np.zeros_like(a.mantissa)),
}
