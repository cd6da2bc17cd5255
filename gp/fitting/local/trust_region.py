"""The algebra of a trust-region method within bounds (Nocedal and Wright, chapter 4)."""

import math

import numpy as np
from scipy.linalg import lapack

from gp._util.arrays import Array

FIRST_RADIUS, _LARGEST_RADIUS = 1.0, 3.0  # in the transformed parameters u, which have no units
_POOR, _GOOD = 0.2, 0.6  # ratios of the actual reduction to the predicted

_LEAST_EIGENVALUE = 1e-10  # keeps a direction with neither slope nor curvature still
_OVERSHOOT = 1.01  # a step may be this many radii long
_MOST_NEWTON_STEPS = 30


def bounded_step(g: Array, B: Array, radius: float, low: Array, high: Array) -> Array:
    """A step s within the bounds and the radius that lowers gᵀs + ½sᵀBs as far as it can."""
    step = np.zeros(len(g))
    free = ~(((low >= 0) & (g > 0)) | ((high <= 0) & (g < 0)))
    while free.any():
        wanted, rows = step.copy(), B[free]
        gradient = g[free] + rows @ np.where(free, 0, step)
        wanted[free] = _unbounded_step(gradient, rows[:, free], radius)
        inside = np.minimum(np.maximum(wanted, low), high)
        if (inside == wanted).all():
            return wanted
        # Go as far as the first bound, hold that parameter there, and solve for the others again.
        with np.errstate(divide="ignore", invalid="ignore"):
            fraction = np.where(inside == wanted, np.inf, (inside - step) / (wanted - step))
        first = fraction.argmin()
        step += fraction[first] * (wanted - step)
        step[first], free[first] = inside[first], False
    return step


def _unbounded_step(g: Array, B: Array, radius: float) -> Array:
    """Solve (B + λI)s = −g for the least λ ≥ 0 that makes B + λI positive and s short enough."""
    eigenvalues, Q, _ = lapack.dsyev(B, lower=True)  # NumPy's wrapper takes longer than the work
    rotated = g @ Q
    eigenvalues = eigenvalues - min(eigenvalues[0], 0) + _LEAST_EIGENVALUE
    shift = max(0.0, float((abs(rotated) / radius - eigenvalues).max()))
    for _ in range(_MOST_NEWTON_STEPS):
        step = -rotated / (eigenvalues + shift)
        length = math.sqrt(step @ step)
        if length <= _OVERSHOOT * radius:
            break
        # Newton's method on 1/length, which is nearly linear in λ (Moré and Sorensen).
        shift += (length / radius - 1) * length**2 / (step @ (step / (eigenvalues + shift)))
    return np.asarray(Q @ step)


def predicted_reduction(g: Array, B: Array, step: Array) -> float:
    return -float(step @ (g + B @ step / 2))


def next_radius(radius: float, step: Array, ratio: float) -> float:
    """The radius after a step whose actual reduction was `ratio` times the predicted."""
    length = math.sqrt(step @ step)
    if ratio < _POOR:
        return length / 2 if ratio > 0 else length / 4
    if ratio > _GOOD:
        return min(max(radius, 2 * length), _LARGEST_RADIUS)
    return radius


def secant_update(S: Array, step: Array, change: Array, known: Array) -> Array:
    """Make ``known + S`` reproduce the gradient's change over a step (Dennis, Gay and Welsch)."""
    wanted = change - known @ step
    # S is first scaled down, if it claims more curvature along the step than was found.
    if curvature := abs(step @ S @ step):
        S = S * min(1.0, float(abs(step @ wanted) / curvature))
    error = wanted - S @ step
    along = change if change @ step > 0 else step
    along = along / (along @ step)
    half = (error - (error @ step) / 2 * along)[:, None] * along
    return np.asarray(S + half + half.T)
