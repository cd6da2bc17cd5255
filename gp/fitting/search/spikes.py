"""Maxima that rest on rows which become copies of each other once some columns are dropped.

Two rows that agree in y and in all other columns make the likelihood rise without limit, as the
noise goes to 0 and the dropped columns' scales to infinity. One such pair can outweigh the rest.
"""

import numpy as np

from gp._util.arrays import Array
from gp.fitting.local.climb import Optimum
from gp.fitting.repeats import Repeats
from gp.fitting.search.space import Space

_FAR = 3  # in log θ, beyond the plausible range


def has_lost_noise(space: Space, u: Array) -> bool:
    noise = space.kinds == "noise"
    return bool(noise.any() and (u < space.low - _FAR)[noise].all())


def hidden_copies(space: Space, u: Array) -> int:
    """How many rows are copies only in the columns that count at u, if u is without noise."""
    if space.constraints.plain or not has_lost_noise(space, u):
        return 0
    survey = space.survey
    long = [space.columns_of(k) for k in space.of_kind("length") if u[k] > space.high[k] + _FAR]
    dropped = [columns[0] for columns in long if len(columns) == 1]
    if not dropped:
        return 0
    fewer = np.delete(survey.x, dropped, axis=1)
    after, before = (Repeats(x, survey.residual, None).count for x in (fewer, survey.x))
    return after - before


def without_spikes(space: Space, optima: list[Optimum]) -> list[Optimum]:
    """Less those that beat a maximum with noise only by what their hidden copies gain."""
    noisy = [each for each in optima if not has_lost_noise(space, each.u)]
    noise = space.kinds == "noise"

    def is_spike(optimum: Optimum) -> bool:
        copies = hidden_copies(space, optimum.u)
        return copies > 0 and any(
            other.value < optimum.value + copies * (other.u - optimum.u)[noise].max()
            for other in noisy
        )

    return [each for each in optima if not is_spike(each)]
