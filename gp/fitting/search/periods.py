"""Keeping periodic parts in the roles that the user gave them.

Nothing in the likelihood says which part is the year and which the week, so a search may swap
them, or spend both on the week.
"""

import math
from collections import defaultdict

import numpy as np

from gp._util.arrays import Array
from gp.fitting.search.space import Space

_DEFAULT = 1.0  # of every kernel's period, so it need not be a guess
_HARMONICS = 1, 2, 3
_NEAR = 0.1  # in log period: a guess this close was a guess at that period
_SAME_ROLE = 1.4  # a ratio of periods, below that of a period to its half
_PEAK = 0.5  # in cycles over the data: half the width of a peak


def near_their_starts(space: Space, params: Array) -> Space | None:
    """If one of several guessed periods is far from its start, a space in which each stays near.

    On daily data a third of a week fits as well as a week, and may win by a hair.
    """
    free, start = space.constraints.free, params.copy()
    guessed = [
        k
        for k in space.of_kind("period")
        if space.roles[k].owner == "kernel" and space.params[free[k]] > 0
        if _is_guess(space, free[k])
    ]
    low, high = space.constraints.low.copy(), space.constraints.high.copy()
    for k, i in zip(guessed, free[guessed], strict=True):
        factor = _SAME_ROLE ** abs(1 / space.powers[k])
        low[k] = max(low[k], space.params[i] / factor)
        high[k] = min(high[k], space.params[i] * factor)
        start[i] = params[i] if low[k] <= params[i] <= high[k] else space.params[i]
    usable = len(guessed) > 1 and (low < high).all() and (start != params).any()
    return space.within(low, high, start) if usable else None


def separated(space: Space, params: Array) -> Space | None:
    """If periods traded roles on the way to ``params``, a space in which they cannot.

    Each period then keeps to its own side of the geometric mean with each neighbour.
    """
    survey, free = space.survey, space.constraints.free.tolist()
    low, high = space.constraints.low.copy(), space.constraints.high.copy()
    start, traded, by_columns = space.params.copy(), False, defaultdict(list)
    for i, role in enumerate(survey.roles):
        if role.kind == "period" and role.owner == "kernel" and start[i] > 0:
            by_columns[survey.columns[i]].append(i)
    for group in by_columns.values():
        anchors = _anchors(space, group, params)
        for i in (i for i in anchors if i in free):
            others, k = np.array(list(anchors.values())), free.index(i)
            below = others[others < anchors[i]].max(initial=-math.inf)
            above = others[others > anchors[i]].min(initial=math.inf)
            ends = np.sort(_value(space, i, (anchors[i] + np.array([below, above])) / 2))
            if max(low[k], ends[0]) < min(high[k], ends[1]):
                traded |= not ends[0] <= params[i] <= ends[1]
                low[k], high[k] = max(low[k], ends[0]), min(high[k], ends[1])
                start[i] = _value(space, i, anchors[i])
    return space.within(low, high, start) if traded else None


def _anchors(space: Space, group: list[int], params: Array) -> dict[int, float]:
    """For parameters by position, the log period that each stands for."""
    started, found = (
        {i: _log_period(space, i, values[i]) for i in group} for values in (space.params, params)
    )
    moved = [i for i in group if i in space.constraints.free]
    guessed = [i for i in group if _is_guess(space, i)]
    confirmed = [
        i
        for i in group
        if any(abs(found[j] + math.log(m) - started[i]) < _NEAR for j in moved for m in _HARMONICS)
    ]
    if confirmed:
        anchors = {i: started[i] for i in group if i in confirmed or i in guessed}
        # Parts that were left at the default share out the periods that nobody guessed.
        rest = [i for i in moved if i not in anchors]
        unclaimed = sorted(moved, key=lambda j: -min(abs(found[j] - a) for a in anchors.values()))
        in_order = sorted(rest, key=found.__getitem__)
        shared = sorted(found[j] for j in unclaimed[: len(rest)])
        return anchors | dict(zip(in_order, shared, strict=True))
    # The data bear out none of the starts, so those tell only which part has the longer period.
    moved = [i for i in moved if i in guessed]
    if len({started[i] for i in moved}) < len(moved):
        return {}
    by_start = sorted(moved, key=started.__getitem__)
    return dict(zip(by_start, sorted(found[i] for i in moved), strict=True))


def _is_guess(space: Space, i: int) -> bool:
    """Whether the user chose a period's start. A 1 may be the default, or a daily cycle in days."""
    survey, params = space.survey, space.params
    if params[i] != _DEFAULT or i not in space.constraints.free:
        return True
    seen, period = survey.columns[i], math.exp(_log_period(space, i, _DEFAULT))
    others = [
        params[j]
        for j, role in enumerate(survey.roles)
        if j != i and role.kind == "period" and survey.columns[j] == seen
        if role.owner == survey.roles[i].owner
    ]
    visible = any(2 * space.columns[j].least_gap < period < space.columns[j].span for j in seen)
    dated = all(survey.dated[j] for j in seen)
    return visible and _DEFAULT not in others and (dated or bool(others))


def left_their_peaks(space: Space, u: Array, information: Array) -> list[int]:
    """The guessed periods that have ended elsewhere, by more than their errors allow."""
    found = []
    for k in space.of_kind("period"):
        i = int(space.constraints.free[k])
        if space.params[i] > 0 and space.extent(k) and _is_guess(space, i):
            start = math.log(space.params[i])
            cycles = abs(space.cycles(k, u[k]) - space.cycles(k, start))
            searched = space.box.low[k] <= start <= space.box.high[k]
            # With few cycles in the data, one peak spans periods that nobody would call the same.
            far = cycles > _PEAK or abs((u[k] - start) * space.powers[k]) > _NEAR
            if searched and far and (u[k] - start) ** 2 * information[k, k] > 3**2:
                found.append(i)
    return found


def _log_period(space: Space, i: int, value: float) -> float:
    role = space.survey.roles[i]
    return math.log(role.unit) + role.power * math.log(value)


def _value(space: Space, i: int, log_period: Array | float) -> Array:
    role = space.survey.roles[i]
    return np.asarray(np.exp((log_period - math.log(role.unit)) / role.power))
