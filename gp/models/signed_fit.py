"""Fitting a kernel whose parameters may be zero or negative, by searches over their magnitudes."""

import contextlib
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gp._util.arrays import Array
from gp.fitting import FitResult, maximise
from gp.kernels.theta import ThetaKernel

if TYPE_CHECKING:
    from gp.gp import GP

# In log likelihood. With less, a parameter that enters only as its square could change sign.
_WORTH_A_SIGN = 1e-4


class _Peak(NamedTuple):
    """A fit of a copy of the model. The kernel's values carry their signs."""

    params: Array
    result: FitResult


def maximised(model: "GP") -> Array:
    """The best ``params`` for a model, which is left as it is."""
    if isinstance(model.K, ThetaKernel):
        limits = model.K.limits()
        best = _over_signs(model, limits)
    else:
        limits = np.tile([0, math.inf], (len(model.K.params), 1))
        result = maximise(model.copy())
        best = _Peak(result.params, result)
    # Only the winner's status matters, and GP's advice names arguments that this front lacks.
    best.result._warn_unless_converged()
    return _with_zeros(model, best.params, np.flatnonzero((limits == 0).any(axis=1)).tolist())


def _over_signs(model: "GP", limits: Array) -> _Peak:
    """`GP.fit` finds magnitudes. Signs change one at a time, where the bounds allow and it pays."""
    low, high = limits.T
    start = np.append(np.clip(model.K.params, low, high), model.s)
    signs = np.where((start[:-1] < 0) | (high <= 0), -1.0, 1.0)
    best = _with_signs(model, limits, signs, start)
    two_sided = np.flatnonzero((low < 0) & (high > 0)).tolist()
    waiting = list(two_sided)
    while waiting:
        i = waiting.pop(0)
        flipped, restart = signs.copy(), best.params.copy()
        flipped[i], restart[i] = -signs[i], start[i]  # best[i] may have shrunk to nothing
        # The kernel may refuse that sign, overflow there, or be singular.
        with contextlib.suppress(ValueError), np.errstate(all="ignore"):
            other = _with_signs(model, limits, flipped, restart)
            if _merit(model, other, -_WORTH_A_SIGN) > _merit(model, best):
                best, signs = other, flipped
                waiting = [j for j in two_sided if j != i]
    return best


def _with_signs(model: "GP", limits: Array, signs: Array, start: Array) -> _Peak:
    trial = model.copy()
    assert isinstance(trial.K, ThetaKernel)
    trial.K.signs = signs
    low, high = np.sort(np.maximum(signs[:, None] * limits, 0)).T
    trial.params = np.append(np.clip(abs(start[:-1]), low, high), start[-1])
    ends = dict(zip(trial.K.param_names, zip(low, high, strict=True), strict=True))
    free = {name: (a, b) for name, (a, b) in ends.items() if a < b}
    # A sign that makes the kernel no covariance is for `_merit` to reject whole.
    result = maximise(trial, fixed=ends.keys() - free.keys(), bounds=free, definite=False)
    trial.params = result.params
    return _Peak(np.append(trial.K.theta, trial.s), result)


def _merit(model: "GP", peak: _Peak, bonus: float = 0) -> float:
    """The log likelihood, or −inf if the kernel is no covariance and only the noise hides that."""
    trial = _at(model, peak.params)
    assert trial.x is not None
    trial.s = 1e-4 * math.sqrt(abs(trial.K.diag(trial.x)).max()) or trial.s
    return float(peak.result.log_lh + bonus) if np.isfinite(trial.log_lh) else -math.inf


def _with_zeros(model: "GP", params: Array, candidates: list[int]) -> Array:
    """A search in logarithms can only approach 0. Take the last step where that is no worse."""
    best = _at(model, params)
    for i in candidates:
        if best.dloglh_dtheta[i] * params[i] < 0:
            with contextlib.suppress(ValueError, ArithmeticError), np.errstate(all="ignore"):
                trial = _at(model, np.where(np.arange(len(params)) == i, 0, best.params))
                if trial.log_lh >= best.log_lh and np.isfinite(trial.dloglh_dtheta).all():
                    best = trial
    return best.params


def _at(model: "GP", params: Array) -> "GP":
    trial = model.copy()
    trial.params = params
    return trial
