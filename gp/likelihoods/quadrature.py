"""Integrals over a Gaussian f that stay accurate however wide it is."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, softmax

from gp._util.arrays import Array

Curve = Callable[[Array, Array], Array]  # of y and f

_FEW, _MANY = map(np.polynomial.hermite_e.hermegauss, (6, 24))  # nodes and weights
_NARROW = 0.2  # of a step's width: up to this deviation, the few nodes are as good
# The trapezoidal rule, in widths of a peak. Its steps lengthen outwards, for exponential tails.
_EVEN = np.linspace(-9, 9, 49)
_STRETCHED, _STEPS = 4 * np.sinh(_EVEN / 4), np.cosh(_EVEN / 4) * (_EVEN[1] - _EVEN[0])


def about_peak(centre: Any, width: Any) -> tuple[Array, Array]:
    """Nodes along a first axis, and the logarithms of the steps between them."""
    return centre + width * _STRETCHED[:, None], np.log(width * _STEPS[:, None])


def expected_step(
    step: Curve, log_slope: Curve, y: Array, centre: Array, width: Array, mean: Array, var: Array
) -> Array:
    """The mean of a function of f that rises from 0 to 1, over about ``width`` at ``centre``.

    Gauss–Hermite nodes would miss a step that is narrower than f's distribution. The step is then
    read as the distribution of a threshold, and the integral is over that.
    """
    found, deviation = np.empty(len(mean)), np.sqrt(var)
    wide, narrow = deviation > width, deviation < _NARROW * width
    for rows, (normal, shares) in (narrow, _FEW), (~narrow & ~wide, _MANY):
        values = step(y[rows], mean[rows] + deviation[rows] * normal[:, None])
        found[rows] = np.einsum("k,km->m", shares / shares.sum(), values)
    nodes, log_steps = about_peak(centre[wide], width[wide])
    weights = softmax(log_slope(y[wide], nodes) + log_steps, axis=0)
    found[wide] = (weights * ndtr((mean[wide] - nodes) / deviation[wide])).sum(axis=0)
    return np.clip(found, 0, 1)
