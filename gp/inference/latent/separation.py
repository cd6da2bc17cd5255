"""Rows that the prior mean's basis can predict with certainty.

Its coefficients have a flat prior. If a line parts the classes, or a group's counts are all 0,
they would run to infinity. Moving those rows by half an observation between them keeps them finite,
as the ½ in log(y + ½) does.
"""

import numpy as np
from scipy import linalg
from scipy.special import expit

from gp._util.arrays import Array

_MOST_STEPS = 30  # enough for a class of one row in 10⁹


def softened(y: Array, sides: Array, basis: Array) -> Array:
    """y itself if no row is separated. ``sides`` is as for `LogConcave._open_side`."""
    if not basis.size or not sides.any():
        return y
    H, f = basis / abs(basis).max(axis=0), np.zeros(len(y))
    # Logistic regression that holds the other rows near 0: separated rows never come to rest.
    for _ in range(_MOST_STEPS):
        wrong = expit(-sides * f)
        slope = np.where(sides == 0, -f, sides * wrong)
        root = np.sqrt(np.where(sides == 0, 1, np.maximum(wrong * (1 - wrong), 1e-20)))
        step = np.einsum("nm,m->n", H, linalg.lstsq(H * root[:, None], slope / root)[0])
        if abs(step).max() < 0.01:
            return y
        f += step
    separated = sides * f > _MOST_STEPS / 3
    return np.asarray(y - sides * separated / (2 * max(separated.sum(), 1)))
