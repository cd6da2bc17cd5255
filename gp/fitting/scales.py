"""Origins and units for real parameters, so that a step of 1 in u is neither tiny nor vast."""

import math

import numpy as np

from gp._util.arrays import Array
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Survey

LOCATION_STEPS = 8  # of u, across the data
_COLLINEAR = 1e-13  # an eigenvalue of the parameters' correlations that is only rounding
_FAR = 10  # ranges of a column of x, from 0


def scaled(constraints: Constraints, survey: Survey, params: Array) -> Constraints:
    """A location counts from the middle of the data, and any other from its present value."""
    if not constraints.transform.is_linear.any():
        return constraints
    free, roles = constraints.free, [survey.roles[i] for i in constraints.free]
    origin, scale = params[free], np.array([typical_size(survey, params, i) for i in free])
    known = np.array([role.dimension is not None for role in roles])
    if survey.means is not None:
        # The factor of a curve such as exp(−E / x) is far larger than its units suggest.
        scale = np.maximum(scale, abs(origin) * [role.is_factor for role in roles])
        size = float(np.linalg.norm(survey.means.target))
        scale = _by_effect(survey.means.jacobian(params)[free], size, scale, known)
    if of_noise := [i for i in free if survey.roles[i].owner == "noise" and survey.roles[i].real]:
        typical = params.copy()  # the user's values may overflow
        typical[of_noise] = [typical_value(survey, params, i) for i in of_noise]
        assert survey.noise_jacobian is not None
        jacobian = survey.noise_jacobian(typical)[free]
        _require_near_origin(jacobian, survey.x)
        scale = _by_effect(jacobian, len(survey.x) ** 0.5, scale, known)
    for k, i in enumerate(free):
        values = survey.x[:, survey.columns[i][:1]]
        if roles[k].kind == "location" and values.size and np.ptp(values):
            origin[k], scale[k] = values.min() + np.ptp(values) / 2, np.ptp(values) / LOCATION_STEPS
    return constraints.scaled(origin, scale)


def typical_size(survey: Survey, params: Array, i: int) -> float:
    """By its units if those are known, and otherwise by its present value."""
    if (dimension := survey.roles[i].dimension) is None:
        return abs(params[i]) or 1.0
    return dimension.size(survey.x, np.sqrt(np.mean(survey.residual**2)) or 1.0)


def typical_value(survey: Survey, params: Array, i: int) -> float:
    """Where a real parameter starts. Noise starts the same everywhere, which cannot overflow."""
    role = survey.roles[i]
    if role.dimension is None:
        return float(params[i])
    per_x = any(power for _, power in role.dimension.of_x)
    alone = sum(each.owner == "noise" for each in survey.roles) == 1
    if role.owner == "noise" and (not role.dimension.of_y or (per_x and not alone)):
        return 0.0
    return math.copysign(typical_size(survey, params, i) / 10, params[i])


def _require_near_origin(jacobian: Array, x: Array) -> None:
    """Far from x = 0, a noise's intercept and slope can be too alike for a climb to tell apart."""
    spans, norms = np.ptp(x, axis=0), np.linalg.norm(jacobian, axis=1)
    moving = (norms > 1e-150) & (norms < 1e150)
    if not moving.any() or not ((spans > 0) & (abs(x).min(axis=0) > _FAR * spans)).any():
        return
    sizes = np.linalg.svd(jacobian[moving] / norms[moving, None], compute_uv=False)
    # Parameters that are alike to the last digits are redundant wherever the origin lies.
    if ((sizes > 1e-14 * sizes[0]) & (sizes**2 < _COLLINEAR * sizes[0] ** 2)).any():
        raise ValueError(
            "x lies so far from 0, for its range, that rounding errors hide the difference between "
            "the noise's parameters. Subtract an origin in the formula, as in a + b * (x - 1.7e9)"
        )


def _by_effect(jacobian: Array, size: float, scale: Array, known: Array) -> Array:
    """For each parameter that moves a curve, the change that moves it by ``size`` in norm.

    Where others can make up for it, as for an intercept and a slope on Julian dates, it is larger.
    """
    norms = np.linalg.norm(jacobian, axis=1)
    if not (moving := (norms > 1e-150) & (norms < 1e150)).any() or not size:
        return scale
    alone = np.minimum(size / norms[moving], np.where(known, scale, np.inf)[moving])
    directions = jacobian[moving] / norms[moving, None]
    inflation = np.linalg.pinv(directions @ directions.T, _COLLINEAR, hermitian=True).diagonal()
    scale = scale.copy()
    scale[moving] = alone * np.sqrt(np.maximum(inflation, 1))
    return scale
