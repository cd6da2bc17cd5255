"""A kernel's derivatives in x at zero distance, and whether a function with it has a slope."""

from typing import Any

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array, blocks
from gp.kernels.formula import FormulaKernel

# Nearby points start this far away, relative to x and to the kernel's scale, and recede in steps.
_NEAREST, _GROWTH, _MOST_STEPS = 1e-13, 8, 40
_TINY_STEPS = 4  # the first few, over which a true second derivative hardly changes

# What a formula's rounding errors may come to, as a share of a variance.
_ROUNDING = 1e-7

_BLOCK_ENTRIES = 2**14  # points times columns, looked at together


def on_diagonal(tiles: KernelTiles, points: Array) -> tuple[Array, Array]:
    """The slope of k(x, x), and ∂²k/∂x∂x′ there, which is the prior variance of the slope."""
    d = tiles.layout.n_columns
    rise, variance = np.zeros((2, d, len(points)))

    # Both are taken along one variable, where a formula's one-sided limits at zero distance hold:
    # with both points moving, k″ = 2k₁₁ + 2k₁₂.
    for rows in blocks(len(points), _BLOCK_ENTRIES // d + 1):
        with np.errstate(invalid="ignore"):
            left, both = (tiles.paired(points[rows], None, 2, each) for each in ("left", "both"))
            rise[:, rows], curvatures = both[1], (both[2] / 2, left[2])
            variance[:, rows] = curvatures[0] - curvatures[1]
            # At a kink, the slope from one side is not half that of the diagonal.
            kink = abs(rise[:, rows] / 2 - left[1])
            scale = np.sqrt(abs(both[0]) * (abs(curvatures[0]) + abs(curvatures[1])))
            smooth = kink <= 1e-11 * (scale + abs(rise[:, rows]))
        if not (smooth & np.isfinite(variance[:, rows])).all():
            raise ValueError(f"{tiles.kernel!r} has no slope: its functions are too rough")
    return rise, variance


def require_true_curvature(tiles: KernelTiles, points: Array, variance: Array) -> None:
    """Raise if a formula's second derivative at zero distance is not that of the points nearby.

    Each formula is tried on its own, since the other parts of a sum or product could mask it.
    ``variance`` is that of the whole kernel's slope, from `on_diagonal`.
    """
    formulas = [
        use for use in tiles.kernel._uses(tiles.inputs) if isinstance(use[0], FormulaKernel)
    ]
    if not formulas:
        return
    table, heights = points.reshape(len(points), len(variance)), tiles.diagonal(points)
    curvature = np.divide(abs(variance), heights, out=np.zeros(variance.shape), where=heights > 0)
    for leaf, given in formulas:
        x, own = table[:, given.positions], KernelTiles(leaf, given.as_layout())
        for rows in blocks(len(x), _BLOCK_ENTRIES // x.shape[1] + 1):
            for k in set(own.inputs.locate(leaf.columns)).difference(own.layout.labelled):
                if _is_contradicted(own, x[rows], k, curvature[given.positions[k], rows]):
                    raise ValueError(
                        f"{leaf!r} has no slope as written: it jumps at zero distance, or a guard "
                        "there hides its curvature, as np.where(d == 0, 1, ...) or "
                        "np.maximum(r, 1e-12) does. Write the smooth expression itself: np.sinc "
                        "and np.sqrt need no guard"
                    )


def _is_contradicted(tiles: KernelTiles, x: Array, k: int, curvature: Array) -> bool:
    """Whether points a little way along column k rule out the derivatives at zero distance.

    Errors are let pass that are negligible beside ``curvature``, per unit of variance.
    """

    def paired(a: Array, b: Array, order: int, moving: Any = "left") -> list[Array]:
        """k(aᵢ, bᵢ), and its derivatives along the column."""
        value, *derivatives = tiles.paired(a, b, order, moving if order else None)
        return [value, *(each[k] for each in derivatives)]

    with np.errstate(all="ignore"):
        here, slope, bend = paired(x, x, 2)
        variance = abs(paired(x, x, 2, "both")[2] / 2 - bend)
        slack = _ROUNDING * (abs(bend) + curvature * here)
        length = np.sqrt(here / variance)
        size = np.fmin(length, np.where(x[:, k] == 0, 1, abs(x[:, k])))
        step = np.maximum(_NEAREST * size, np.spacing(abs(x[:, k])))
        near, other = here > np.finfo(float).tiny ** 0.5, x.copy()
        change, typical = np.zeros((2, len(x)))
        for count in range(_MOST_STEPS):
            other[:, k] = x[:, k] + step
            between, cross, *rest = paired(x, other, 2 if count < _TINY_STEPS else 1)
            (there,) = paired(other, other, 0)
            # The variance of f(other) − f(x), and what rounding may have done to it.
            apart, error = here - 2 * between + there, _ROUNDING * (here + abs(there))
            if count == 0 and (near & (apart > 10 * error + 4 * variance * step**2)).any():
                return True
            near &= apart < 0.01 * (here + there)  # further off, a formula may leave its domain
            if rest:
                allowed = (1e-3 + 10 * step / length) * (abs(bend) + variance) + slack
                change = np.where(near, np.fmax(change, abs(rest[0] - bend) - allowed), change)
            # The covariance of that difference with the slope obeys the Cauchy–Schwarz inequality.
            most = (1 + 1e-5) * np.sqrt(variance + slack) * np.sqrt(apart + error)
            if (near & (abs(cross - slope) > most)).any():
                return True
            typical = np.where(near & (apart > error), np.fmax(typical, apart / step**2), typical)
            if not near.any():
                break
            step = step * _GROWTH
    # Where the second derivative is zero, only the points further off give a scale for its change.
    return bool((change > 1e-3 * typical).any())
