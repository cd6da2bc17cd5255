"""Kernels that repeat exactly."""

import math
import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from gp._autodiff import term, value_of
from gp._evaluate.pairs import Angle, Pairs, divided
from gp._util.arrays import Array
from gp.kernels.native import AMPLITUDE, ParametricKernel
from gp.kernels.transition import Transition, rotation
from gp.parameters.declared import Parameter
from gp.parameters.roles import Role

# By this w the pattern is a sinusoid on a large offset. Further on, h has to grow with w, and the
# offset's rounding errors swamp the likelihood.
_SMOOTHNESS = Role("shape", most=300)


def _sine_squared(angle: Angle) -> Iterator[Any]:
    sine = angle.sin()
    yield (value := sine * sine)
    yield term(2.0, sine, angle.cos())
    yield 2 - 4 * value


def _cosine(angle: Angle) -> Iterator[Any]:
    yield (value := angle.cos())
    yield term(-1.0, angle.sin())
    yield term(-1.0, value)


def _exp_sine_squared(pairs: Pairs, h: Any, w: Any, period: Any) -> Any:
    # A sum over columns: the sine of the Euclidean distance is not positive semi-definite.
    squares = (pairs.wave(k, 2 * period, _sine_squared) for k in range(pairs.n_columns))
    return h**2 * np.exp(-2 * w**-2 * reduce(operator.add, squares))


class ExpSineSquaredKernel(ParametricKernel):
    r"""A periodic kernel, for a repeating pattern of any shape (RW 4.31).

    .. math:: k(x, x') = h^2 \exp\left(-\frac{2}{w^2} \sum_k
              \sin^2 \frac{\pi (x_k - x'_k)}{\mathrm{period}}\right)

    Parameters
    ----------
    h : float, default 1
        The function's standard deviation.
    w : float, default 1
        The smoothness within a period, without units. Small values allow sharp features.
    period : float, default 1
        The period, in the units of x.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> ExpSineSquaredKernel(period=7)([0], [3.5, 7, 70]).round(4)
    array([[0.1353, 1.    , 1.    ]])
    """

    h = Parameter(AMPLITUDE)
    w = Parameter(_SMOOTHNESS)
    period = Parameter(Role("period"))

    def _covariance(self, pairs: Pairs, h: Any, w: Any, period: Any) -> Any:
        return _exp_sine_squared(pairs, h, w, period)


class PeriodicKernel(ParametricKernel):
    r"""A periodic kernel that repeats every :math:`2\pi p`.

    .. math:: k(x, x') = h^2 \exp\left(-\frac{2}{w^2} \sum_k \sin^2 \frac{x_k - x'_k}{2p}\right)

    `ExpSineSquaredKernel` is the same kernel in terms of the period itself.

    Parameters
    ----------
    h : float, default 1
        The function's standard deviation.
    w : float, default 1
        The smoothness within a period, without units.
    p : float, default 1
        The period divided by :math:`2\pi`.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> PeriodicKernel(1, 1, 1)([0], [np.pi, 2 * np.pi]).round(4)
    array([[0.1353, 1.    ]])
    """

    h = Parameter(AMPLITUDE)
    w = Parameter(_SMOOTHNESS)
    p = Parameter(Role("period", unit=2 * math.pi))

    def _covariance(self, pairs: Pairs, h: Any, w: Any, p: Any) -> Any:
        return _exp_sine_squared(pairs, h, w, 2 * math.pi * p)


class CosineKernel(ParametricKernel):
    r"""A sinusoid of unknown amplitude and phase.

    .. math:: k(x, x') = h^2 \prod_k \cos \frac{2\pi (x_k - x'_k)}{\mathrm{period}}

    Multiply it by a stationary kernel for an oscillation whose phase drifts.

    Parameters
    ----------
    h : float, default 1
        The function's standard deviation.
    period : float, default 1
        The period, in the units of x.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> CosineKernel(2, period=6)([0], [0, 1, 3]).round(4)
    array([[ 4.,  2., -4.]])
    """

    h = Parameter(AMPLITUDE)
    period = Parameter(Role("period"))

    def _covariance(self, pairs: Pairs, h: Any, period: Any) -> Any:
        cosines = (pairs.wave(k, period, _cosine) for k in range(pairs.n_columns))
        return h**2 * reduce(operator.mul, cosines)

    def _state_space(self, lags: Array, h: Any, period: Any) -> Transition:
        # A rotation. Whole turns come off its value exactly, but still count in its derivatives.
        length = value_of(period)
        angle = divided(lags, period, 2 * math.pi)
        angle = angle - value_of(angle) + np.fmod(lags, length) * (2 * math.pi / length)
        return Transition.of([h, 0.0], list(rotation(angle)), [[1, 2], [-2, 1]], damped=False)
