"""Origins and units for real parameters, so that a step of 1 in u is neither tiny nor vast."""

import numpy as np

from gp._util.arrays import Array
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Survey

LOCATION_STEPS = 8  # of u, across the data
_COLLINEAR = 1e-13  # an eigenvalue of the means' correlations that is only rounding


def scaled(constraints: Constraints, survey: Survey, params: Array) -> Constraints:
    """A location counts from the middle of the data, and any other from its present value."""
    if not constraints.transform.is_linear.any():
        return constraints
    free = constraints.free
    origin, scale = params[free], np.array([typical_size(survey, params, i) for i in free])
    if survey.means is not None:
        dimensions = [survey.roles[i].dimension for i in free]
        known = np.array([each is not None for each in dimensions])
        # The factor of a curve such as exp(−E / x) is far larger than its units suggest.
        factors = [each is not None and each.of_y == 1 for each in dimensions]
        scale = np.maximum(scale, abs(origin) * factors)
        scale = _by_effect(survey.means.jacobian(params)[free], survey.means.target, scale, known)
    for k, i in enumerate(free):
        values = survey.x[:, survey.columns[i][:1]]
        if survey.roles[i].kind == "location" and values.size and np.ptp(values):
            origin[k], scale[k] = values.min() + np.ptp(values) / 2, np.ptp(values) / LOCATION_STEPS
    return constraints.scaled(origin, scale)


def typical_size(survey: Survey, params: Array, i: int) -> float:
    """By its units if those are known, and otherwise by its present value."""
    if (dimension := survey.roles[i].dimension) is None:
        return abs(params[i]) or 1.0
    return dimension.size(survey.x, np.sqrt(np.mean(survey.residual**2)) or 1.0)


def _by_effect(jacobian: Array, y: Array, sizes: Array, known: Array) -> Array:
    """For the means' parameters, the change that moves the curve by as much as y is large.

    Where others can make up for it, as for an intercept and a slope on Julian dates, it is larger.
    """
    norms = np.linalg.norm(jacobian, axis=1)
    if not (moving := (norms > 1e-150) & (norms < 1e150)).any() or not y.any():
        return sizes
    alone = np.minimum(np.linalg.norm(y) / norms[moving], np.where(known, sizes, np.inf)[moving])
    directions = jacobian[moving] / norms[moving, None]
    inflation = np.linalg.pinv(directions @ directions.T, _COLLINEAR, hermitian=True).diagonal()
    scale = sizes.copy()
    scale[moving] = alone * np.sqrt(np.maximum(inflation, 1))
    return scale
