"""One step of a trust-region method within bounds, and the curvature that it uses."""

import numpy as np

from gp._util.arrays import Array


def bounded_step(g: Array, B: Array, radius: float, low: Array, high: Array) -> Array:
    """A step s within the bounds and the radius that lowers gᵀs + ½sᵀBs as far as it can."""
    step = np.zeros(len(g))
    free = ~(((low >= 0) & (g > 0)) | ((high <= 0) & (g < 0)))
    while free.any():
        wanted = step.copy()
        pull = g[free] + B[free][:, ~free] @ step[~free]
        wanted[free] = _step(pull, B[free][:, free], radius)
        inside = np.clip(wanted, low, high)
        if (inside == wanted).all():
            return wanted
        # Go as far as the first bound, hold that parameter there, and solve for the others again.
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.where(inside == wanted, np.inf, (inside - step) / (wanted - step))
        first = reach.argmin()
        step += reach[first] * (wanted - step)
        step[first], free[first] = inside[first], False
    return step


def _step(g: Array, B: Array, radius: float) -> Array:
    """Solve (B + λI)s = −g for the least λ ≥ 0 that makes B + λI positive and s short enough."""
    curvatures, axes = np.linalg.eigh(B)
    pull = g @ axes
    # The floor keeps a direction with neither slope nor curvature still.
    curvatures = curvatures - min(curvatures[0], 0) + 1e-10
    shift = max(0.0, float((abs(pull) / radius - curvatures).max()))
    for _ in range(30):
        step = -pull / (curvatures + shift)
        length = float(np.sqrt(step @ step))
        if length <= 1.01 * radius:
            break
        # Newton's method on 1/length, which is nearly linear in λ (Moré and Sorensen).
        shift += (length / radius - 1) * length**2 / (step @ (step / (curvatures + shift)))
    return np.asarray(axes @ step)


def gain(g: Array, B: Array, step: Array) -> float:
    return -float(step @ (g + B @ step / 2))


def secant_update(S: Array, step: Array, change: Array, known: Array) -> Array:
    """Make ``known + S`` reproduce the gradient's change over a step (Dennis, Gay and Welsch)."""
    wanted = change - known @ step
    if bend := abs(step @ S @ step):
        S = S * min(1.0, float(abs(step @ wanted) / bend))
    error = wanted - S @ step
    along = change if change @ step > 0 else step
    along = along / (along @ step)
    return (
        S
        + np.outer(error, along)
        + np.outer(along, error)
        - (error @ step) * np.outer(along, along)
    )
