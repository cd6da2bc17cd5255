"""The result of leave-one-out cross-validation."""

from typing import Any, NamedTuple

import numpy as np

from gp._util.arrays import Array


class LeaveOneOut(NamedTuple):
    """Each observation's prediction from all the others; every field is ``(n,)``."""

    mean: Array
    """The predicted value."""
    var: Array
    """The variance of the observation about it, noise included."""
    log_density: Array
    """The log density of the observation under that prediction."""

    @classmethod
    def of(cls, y: Any, residual: Array, var: Array) -> "LeaveOneOut":
        """From the observations, their differences from the predictions, and the variances."""
        misfit = np.where(var < np.inf, residual**2 / var, 0)
        return cls(y - residual, var, -(misfit + np.log(2 * np.pi * var)) / 2)
