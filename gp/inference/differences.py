"""A Hessian from differences of the exact gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gp._util.arrays import Array
from gp.fitting.protocol import Evaluation

_SPARE_DIGITS = 1e-7


def difference_hessian(
    here: Any,
    at: Callable[[Array], Evaluation],
    rounding: float,
    quickly: bool,
    gradient: Array | None = None,
) -> Array:
    """Of the posterior ``here``, whose gradient has the relative error ``rounding``.

    ``quickly`` halves the work by forward differences, if the gradient has digits to spare. They
    leave three or four, which is enough for a fit and its error bars. A ``gradient`` with more
    digits may stand in for its own.
    """
    params, yerr, rows = here.parts.params, here.data.yerr, []
    if here.log_lh == -np.inf:
        return np.full((len(params),) * 2, np.nan)
    least_error = 1.0 if yerr is None or not len(yerr) else yerr.min()
    forward = quickly and rounding < _SPARE_DIGITS
    for i, (slot, unit) in enumerate(zip(here.parts.slots(), np.eye(len(params)), strict=True)):
        value, role, curvature = params[i], slot.role, here.information[i, i]
        stderr = curvature**-0.5 if curvature > 0 else np.inf
        size = abs(value) or (least_error if role.kind == "noise" else 1e-3)
        if not role.positive and curvature > 0:  # the size of an epoch, say, means nothing
            size = min(10 * stderr, role.high - role.low)
        # Steps grow with the rounding errors. But a period may be known to many digits.
        step = value + min(size * rounding ** (1 / (2 if forward else 3)), stderr / 10) - value
        step = step if value + 2 * step < role.high else -step
        own = here.gradient if gradient is None else gradient
        near = at(params + step * unit).gradient
        if forward:
            change = 2 * (near - own)
        elif role.low < value - step < role.high:
            change = near - at(params - step * unit).gradient
        else:  # one-sided, and as accurate
            change = 4 * near - at(params + 2 * step * unit).gradient - 3 * own
        rows.append(change / (2 * step))
    return np.asarray((rows + np.transpose(rows)) / 2)
