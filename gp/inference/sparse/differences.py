"""A Hessian from differences of the exact gradient."""

from collections.abc import Callable, Sequence

import numpy as np

from gp._util.arrays import Array
from gp.fitting.protocol import Evaluation
from gp.parameters.roles import Role


def difference_hessian(
    at: Callable[[Array], Evaluation],
    here: Evaluation,
    params: Array,
    roles: Sequence[Role],
    rounding: float,
    least_error: float,
) -> Array:
    """``rounding`` is the gradient's relative error, and ``least_error`` the least ``yerr``."""
    rows = []
    for value, role, curvature, unit in zip(
        params, roles, here.information.diagonal(), np.eye(len(params)), strict=True
    ):
        stderr = curvature**-0.5 if curvature > 0 else np.inf
        size = abs(value) or (least_error if role.kind == "noise" else 1e-3)
        if not role.positive and curvature > 0:  # the size of an epoch, say, means nothing
            size = min(10 * stderr, role.high - role.low)
        # Steps grow with the rounding errors. But a period may be known to many digits.
        step = value + min(size * rounding ** (1 / 3), stderr / 10) - value
        if role.low < value - step and value + step < role.high:
            change = at(params + step * unit).gradient - at(params - step * unit).gradient
        else:  # one-sided, and as accurate
            step = step if value + 2 * step < role.high else -step
            near, far = (at(params + k * step * unit).gradient for k in (1, 2))
            change = 4 * near - far - 3 * here.gradient
        rows.append(change / (2 * step))
    return np.asarray((rows + np.transpose(rows)) / 2)
