"""What the curvature at a maximum says of the unbounded parameters u."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from gp._util.arrays import Array
from gp.parameters.transform import Transform

Mask = npt.NDArray[np.bool_]

# A parameter whose logarithm has a larger standard error than this is not determined.
UNDETERMINED = 5.0
_UNDETERMINED_REAL = 100.0  # the same for a real one, whose error means something at any size
_FLAT = 1e-6  # a curvature that rounding or an unfinished climb could account for
_STIFFEST = 1e10
_NEARLY_COLLINEAR = 1e-4  # the least eigenvalue of the correlations in the means' information
_RESOLVED = 1e7  # a curvature beside which only rounding errors are flat
_STIFF = 0.25  # the curvature of a parameter that would be determined if the others were held


class Ratio(NamedTuple):
    """θ[first] ** power / θ[second], which stays the same along a ridge."""

    first: int
    power: float
    second: int
    error: float  # of its logarithm


class Uncertainty:
    """From the Hessian of the objective, and which parameters are on a bound or a search limit.

    The rows of ``collinear`` parameters must be exact up to rounding; see `along_valleys`.
    """

    def __init__(
        self,
        hessian: Array,
        collinear: Mask,
        on_bound: Mask,
        on_limit: Mask,
        peaked: bool,
        transform: Transform,
    ) -> None:
        H = np.nan_to_num(hessian, posinf=0, neginf=0)
        widest = np.where(transform.is_linear, _UNDETERMINED_REAL, UNDETERMINED)
        # Their long valley is not flat, and its length counts in every error.
        stretch = np.sqrt(_RESOLVED / np.where(collinear, H.diagonal(), np.inf).clip(0, _RESOLVED))
        stretches = np.outer(stretch, stretch)
        cov, self.lost = _covariance(H * stretches, ~(on_bound | on_limit), widest / stretch)
        self.whole_cov = cov * stretches  # which keeps the rows of the lost parameters
        # A ridge may have been followed until one of its parameters met a limit.
        across, lost = _covariance(H, ~on_bound, widest)
        self.on_ridge = lost & ~on_bound & (H.diagonal() > _STIFF)
        self.on_ridge &= self.on_ridge.sum() > 1
        self.lost |= self.on_ridge
        self.on_ridge &= peaked
        in_logs = transform.is_log[self.on_ridge].all()
        self.ratios = _ratios(H, across, np.flatnonzero(self.on_ridge & in_logs))
        self.cov = np.where(self.lost | self.lost[:, None], 0, self.whole_cov)
        self.loose = self.lost & (H.diagonal() <= _STIFF)  # even if the others were held


def along_valleys(hessian: Array, information: Array, of_means: Mask) -> tuple[Array, Mask]:
    """A curvature that holds where the means' parameters all but make up for each other; and which.

    So it is with a period and a phase that counts from Julian date 0. The valley is then so narrow
    that what is left of the gradient swamps the Hessian along it, but not the information.
    """
    if of_means.sum() < 2:
        return hessian, np.zeros_like(of_means)
    moving = of_means & (information.diagonal() > _STIFF) & np.isfinite(information).all()
    sizes = np.sqrt(information.diagonal()[moving])
    correlations = information[np.ix_(moving, moving)] / np.outer(sizes, sizes)
    collinear = moving & (np.linalg.eigvalsh(correlations) < _NEARLY_COLLINEAR).any()
    return np.where(collinear | collinear[:, None], information, hessian), collinear


def _covariance(H: Array, inside: Mask, widest: Array) -> tuple[Array, Mask]:
    """That of the parameters inside, across any flat directions; and which are not determined."""
    cov, lost = np.zeros(H.shape), ~inside
    if inside.any():
        curvatures, axes = graded_eigh(H[np.ix_(inside, inside)])
        # A flat direction loses the parameters that take part in it, and leaves the rest alone.
        spread = axes / np.sqrt(np.maximum(curvatures, _FLAT))
        lost[inside] = (spread**2).sum(axis=1) > widest[inside] ** 2
        spread = spread[:, curvatures > _FLAT]
        cov[np.ix_(inside, inside)] = spread @ spread.T
    return cov, lost


def graded_eigh(H: Array) -> tuple[Array, Array]:
    """Values and vectors V with H⁻¹ = V diag(1 / values) Vᵀ; as a rule, its eigenvalues.

    The rounding errors of a period that is known to eight digits would swamp the others, so the
    stiffest rows are scaled down first.
    """
    shrink = 1 / np.sqrt(np.maximum(H.diagonal() / _STIFFEST, 1))
    values, axes = np.linalg.eigh(shrink[:, None] * H * shrink)
    return values, shrink[:, None] * axes


def _ratios(H: Array, cov: Array, ridge: npt.NDArray[np.intp]) -> list[Ratio]:
    """What is determined, if these parameters have a single flat direction."""
    if not len(ridge):
        return []
    curvatures, axes = np.linalg.eigh(H[np.ix_(ridge, ridge)])
    if not curvatures[0] < _STIFF < curvatures[1] or abs(axes[:, 0]).min() < 0.01:
        return []
    found = []
    for second, power in zip(ridge[1:].tolist(), axes[1:, 0] / axes[0, 0], strict=True):
        weights = np.zeros(len(H))
        weights[[ridge[0], second]] = power, -1
        found.append(
            Ratio(int(ridge[0]), round(power, 2), second, float(weights @ cov @ weights) ** 0.5)
        )
    return found
