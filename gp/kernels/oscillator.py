"""The kernels of damped oscillators that are driven by noise."""

import math
import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from gp._autodiff import chain, value_of
from gp._autodiff.rules import exp
from gp._evaluate.pairs import Pairs, divided
from gp._util.arrays import Array
from gp.kernels.native import AMPLITUDE, ParametricKernel
from gp.kernels.transition import Transition, rotation
from gp.parameters.declared import Parameter
from gp.parameters.roles import Role

# Within this of critical damping, in Ω², the closed forms' derivatives cancel and a series is used.
_NEARLY_CRITICAL = 4e-3
_SERIES_TERMS = 14
_FADED = 800.0  # a time by which exp(−t) has underflowed


class SHOKernel(ParametricKernel):
    r"""A damped harmonic oscillator driven by white noise: a quasi-periodic signal.

    .. math:: k(x, x') = h^2 e^{-\eta t} \left(\cos \Omega t + \frac{\eta}{\Omega} \sin \Omega t
              \right)

    .. math:: t = \frac{2\pi |x - x'|}{\mathrm{period}}, \qquad \eta = \frac{1}{2q},
              \qquad \Omega^2 = 1 - \eta^2

    It is smooth through :math:`q = 1/2`, where it is a Matérn-3/2 kernel, and below which it no
    longer oscillates. On several columns it is the product over them.

    Parameters
    ----------
    h : float, default 1
        The function's standard deviation.
    period : float, default 1
        The period without damping, in the units of x.
    q : float, default 1
        The quality factor. An oscillation keeps its phase for about :math:`q / \pi` periods.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> SHOKernel(period=2, q=10)([0], [0, 1, 2]).round(3)
    array([[ 1.   , -0.854,  0.73 ]])
    """

    h = Parameter(AMPLITUDE)
    period = Parameter(Role("period"))
    q = Parameter(Role("shape"))

    def _covariance(self, pairs: Pairs, h: Any, period: Any, q: Any) -> Any:
        distances = (abs(pairs.difference(k)) for k in range(pairs.n_columns))
        return h**2 * reduce(operator.mul, (_motion(each, period, q)[0] for each in distances))

    def _state_space(self, lags: Array, h: Any, period: Any, q: Any) -> Transition:
        # The state is the position and the velocity.
        position, coupling = _motion(lags, period, q)
        return Transition.of(
            [h, 0.0], [position, coupling, position - coupling / q], [[1, 2], [-2, 3]]
        )


class RotationKernel(ParametricKernel):
    r"""Two damped oscillators, at a period and at its half: the light of a spotted star.

    .. math:: k(x, x') = \frac{h^2}{1 + f} \bigl[c(\theta, q_0 + \Delta q)
              + f\, c(2\theta, q_0)\bigr], \qquad \theta = \frac{2\pi |x - x'|}{\mathrm{period}}

    Here :math:`c(\theta, q) = e^{-r\theta} (\cos\theta + r \sin\theta)` with
    :math:`r^{-2} = 4q(1 + q)`, which is an `SHOKernel` of quality :math:`q + 1/2`. The parameters
    are those of celerite2's ``RotationTerm``. On several columns it is the product over them.

    Parameters
    ----------
    h : float, default 1
        The function's standard deviation.
    period : float, default 1
        The period of rotation, in the units of x.
    q0 : float, default 1
        The quality factor at half the period, less 1/2.
    dq : float, default 1
        How much higher the quality factor is at the period itself. It may be 0.
    f : float, default 0.5
        The variance at half the period, over that at the period.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> RotationKernel(1, period=4, q0=20, dq=5, f=0.5)([0], [0, 2, 4]).round(3)
    array([[ 1.   , -0.341,  0.835]])
    """

    h = Parameter(AMPLITUDE)
    period = Parameter(Role("period"))
    q0 = Parameter(Role("shape"))
    dq = Parameter(Role("shape"), zero_ok=True)
    f = Parameter(Role("shape"), default=0.5)

    def _covariance(self, pairs: Pairs, h: Any, period: Any, q0: Any, dq: Any, f: Any) -> Any:
        total = h**2
        for k in range(pairs.n_columns):
            modes = _modes(abs(pairs.difference(k)), period, q0, dq)
            first, second = (cosine + r * sine for cosine, sine, r in modes)
            total = total * ((first + f * second) * (1 / (1 + f)))
        return total

    def _state_space(
        self, lags: Array, h: Any, period: Any, q0: Any, dq: Any, f: Any
    ) -> Transition:
        # Each state is a position and a velocity, as in `SHOKernel`.
        height, parts = h / np.sqrt(1 + f), []
        modes = _modes(lags, period, q0, dq)
        for size, (cosine, sine, r) in zip([height, height * np.sqrt(f)], modes, strict=True):
            functions = [cosine + r * sine, np.sqrt(1 + r * r) * sine, cosine - r * sine]
            parts.append(Transition.of([size, 0.0], functions, [[1, 2], [-2, 3]]))
        return parts[0].plus(parts[1])


def _modes(distance: Any, period: Any, q0: Any, dq: Any) -> Iterator[tuple[Any, Any, Any]]:
    """exp(−rθ) cos θ, exp(−rθ) sin θ and r, at the period and at its half."""
    for turns, q in (1, q0 + dq), (2, q0):
        angle, r = divided(distance, period, 2 * math.pi * turns), 0.5 / np.sqrt(q * (1 + q))
        decay = chain(exp, angle * -r)
        cosine, sine = rotation(angle)
        yield decay * cosine, decay * sine, r


def _motion(distance: Any, period: Any, q: Any) -> tuple[Any, Any]:
    """The correlation, and exp(−ηt) sin(Ωt) / Ω."""
    t, eta = divided(distance, period, 2 * math.pi), 0.5 / q
    square = 1 - eta**2
    if value_of(square) < -_NEARLY_CRITICAL:
        # Two decays, whose rates multiply to 1. Apart, cosh and exp(−ηt) would overflow.
        kappa = np.sqrt(-square)
        slow, fast = chain(exp, t * (-1 / (eta + kappa))), chain(exp, t * -(eta + kappa))
        sine = (slow - fast) * (0.5 / kappa)
        return slow + sine / (eta + kappa), sine
    decay = chain(exp, t * -eta)
    if value_of(square) > _NEARLY_CRITICAL:
        omega = np.sqrt(square)
        cosine, sine = rotation(omega * t)
        sine = sine * (1 / omega)
    else:
        t = np.minimum(t, _FADED)
        z = square * t * t
        cosine = sine = 1.0
        for k in range(2 * _SERIES_TERMS, 0, -2):
            cosine, sine = 1 - z * cosine / (k * (k - 1)), 1 - z * sine / (k * (k + 1))
        sine = t * sine
    return decay * (cosine + eta * sine), decay * sine
