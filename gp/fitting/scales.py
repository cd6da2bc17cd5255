"""Origins and units for real parameters, so that a step of 1 in u is neither tiny nor vast."""

import math
from typing import Any

import numpy as np

from gp._util.arrays import Array, Rows
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Survey

LOCATION_STEPS = 8  # of u, across the data
_FAR = 10  # ranges of a column of x, from 0
# Singular values of a Jacobian whose rows have norm 1. A curvature holds their squares.
_CLEAR, _LOST_IN_CURVATURE, _ROUNDING = 1e-3, 3e-7, 1e-9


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
    if any(role.owner == "noise" and role.real for role in roles):
        jacobian = _jacobian(survey, params, "noise", free)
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


def require_near_origin(survey: Survey, params: Array, free: Rows) -> None:
    """Far from x = 0, an intercept and a slope, or a phase and a period, are too alike to fit.

    Parameters that are as alike near 0 are only redundant, which the fit's table reports.
    """
    spans, least = np.ptp(survey.x, axis=0), survey.x.min(axis=0)
    far = (spans > 0) & (abs(survey.x).min(axis=0) > _FAR * spans)
    for owner in ("mean", "noise") if survey.jacobian and far.any() else ():
        own = free[[survey.roles[i].owner == owner for i in free]]
        if len(own) < 2 or not any(survey.roles[i].real for i in own):
            continue
        moving, directions = _directions(_jacobian(survey, params, owner, own))
        rank = _rank(directions, _LOST_IN_CURVATURE)
        if rank == len(directions):
            continue
        try:
            near = _jacobian(survey, params, owner, own[moving], far * (spans - least))
        except (ValueError, LookupError):  # the formula refuses those points
            continue
        if _rank(_directions(near)[1], _CLEAR) > rank:
            raise ValueError(
                "x lies so far from 0, for its range, that rounding errors hide the difference "
                f"between the {owner}'s parameters. Subtract an origin in the formula, as in "
                f"a + b * (x - {least[far][0]:.10g})"
            )


def _jacobian(survey: Survey, params: Array, owner: str, rows: Rows, shift: Any = 0) -> Array:
    typical = params.copy()  # the user's values for the noise may overflow
    for i in rows:
        if survey.roles[i].owner == "noise" and survey.roles[i].real:
            typical[i] = typical_value(survey, params, i)
    assert survey.jacobian is not None
    return np.asarray(survey.jacobian(typical, owner, shift)[rows])


def _directions(jacobian: Array) -> tuple[Any, Array]:
    """Which parameters move a curve, and their rows with norm 1."""
    norms = np.linalg.norm(jacobian, axis=1)
    moving = (norms > 1e-150) & (norms < 1e150)
    return moving, jacobian[moving] / norms[moving, None]


def _rank(directions: Array, least: float) -> int:
    return int(np.linalg.matrix_rank(directions, rtol=least)) if len(directions) else 0


def _by_effect(jacobian: Array, size: float, scale: Array, known: Array) -> Array:
    """For each parameter that moves a curve, the change that moves it by ``size`` in norm.

    Where others can make up for it, as for an intercept and a slope on Julian dates, it is larger.
    """
    moving, directions = _directions(jacobian)
    if not moving.any() or not size:
        return scale
    alone = size / np.linalg.norm(jacobian[moving], axis=1)
    inflation = np.linalg.norm(np.linalg.pinv(directions, _ROUNDING), axis=0)
    scale = scale.copy()
    scale[moving] = np.minimum(alone, np.where(known, scale, np.inf)[moving]) * inflation.clip(1)
    return scale
