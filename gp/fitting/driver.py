"""A fit from beginning to end: checking the request, searching, and reporting."""

import math
import sys
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import cache
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from gp._arrays import Array, Rows
from gp._inputs import read_count
from gp._warn import warn
from gp.fitting.climb import Summit
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Fittable, Likelihood, Survey
from gp.fitting.result import FitResult
from gp.fitting.search import Search
from gp.fitting.space import Space, redundant_amplitudes
from gp.fitting.target import Target

_STATUS = {
    "converged": "converged",
    "singular": (
        "stopped at the best point found: beyond it, the covariance matrix is too close to "
        "singular to compute with, as happens when the data have next to no noise"
    ),
    "stalled": (
        "stopped at the best point found: rounding errors hide any further improvement, as happens "
        "when the data have next to no noise, or a kernel's own derivatives are wrong"
    ),
    "out of steps": "stopped while still improving slowly; call fit(restarts=0) to go on",
}

# A y whose mean is this many deviations from zero spends a zero-mean model on its offset.
_FAR_FROM_ZERO = 3
_OFFSET = (
    "y lies far from zero, but the model's mean is zero, so the kernel is spent on the offset. "
    'prior_mean="constant" would suit it better.'
)
_REPEATS = (
    "Some observations repeat exactly and there is no noise, so the fit counts each of them once. "
    "The model's own log_lh, which counts them all, is -inf."
)


def fit(
    model: Fittable,
    fixed: str | Iterable[str] | None,
    bounds: Mapping[str, tuple[Any, Any]] | None,
    priors: Mapping[str, Any] | None,
    restarts: int | None,
    rng: Any,
    progress: bool | None,
    executor: Executor | None,
) -> FitResult:
    slots, params = model._slots(), model.params
    asked = Constraints(slots, fixed, bounds, priors)
    restarts = None if restarts is None else read_count(restarts, "restarts")
    rng = np.random.default_rng(rng)
    if executor is not None and not hasattr(executor, "map"):
        raise ValueError(f"executor must be a concurrent.futures executor, not {executor!r}")
    likelihood = model._likelihood()
    if not likelihood.n_rows:
        raise ValueError("there are no data to fit")
    for i in asked.free[params[asked.free] < 0]:
        raise ValueError(
            f"{slots[i].name} is {params[i]:g}, but fit works on positive parameters: name it in "
            "fixed, or write the kernel in terms of a positive one"
        )
    survey = likelihood.survey()
    remarks = _remarks(survey)
    if len(rows := _informative_rows(likelihood, survey, params, asked)) < len(survey.x):
        likelihood = likelihood.subset(rows)
        survey = likelihood.survey()
        remarks.append(_REPEATS)
    redundant = redundant_amplitudes(survey, params, asked)
    params[redundant] += params[redundant] == 0
    target = Target(likelihood, params, asked.holding(redundant))
    space = Space(survey, params, target.constraints)

    with _bar(progress) as bar:
        watch = _Watch(bar)
        search = Search(target, space, rng, executor, watch)
        try:
            summit = search.run(restarts)
        except KeyboardInterrupt:
            if watch.best is not None:
                model.params = target.params(watch.best)
            raise
    target = target.adapted(summit.u)
    if summit.value == math.inf:
        _explain_failure(target, summit)

    limits = np.where(summit.u <= space.box.low + 1e-6, -1, summit.u >= space.box.high - 1e-6)
    result = FitResult(
        target,
        summit.u,
        slots,
        converged=summit.ending == "converged",
        status=_STATUS[summit.ending],
        n_evaluations=search.n_evaluations,
        history=np.array([target.params(u) for u in summit.path]),
        log_lh=-summit.value - target.log_prior(summit.u),
        limits=limits,
        redundant=redundant,
        in_days=_in_days(survey),
        remarks=remarks,
    )
    for remark in remarks:
        warn(remark, UserWarning)
    result._warn_unless_converged()
    model.params = result.params
    return result


@cache
def _tqdm() -> Any:
    # In a notebook without widgets the import warns, and then draws a plain bar.
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm
    return tqdm


def _bar(progress: bool | None) -> Any:
    # None leaves it to tqdm, which then draws only on a terminal or in a notebook.
    hidden = True if sys.stderr is None else None if progress is None else not progress
    delay = 0 if progress else 1
    return _tqdm()(desc="fit", unit=" steps", disable=hidden, delay=delay, leave=bool(progress))


class _Watch:
    """Follows a search: keeps the best point on the most data so far, and moves the bar."""

    def __init__(self, bar: Any) -> None:
        self.bar = bar
        self.best: Array | None = None
        self._rank = (0, 0.0)

    def __call__(self, target: Target, u: Array, value: float) -> None:
        rank = target.likelihood.n_rows, -value
        if value < math.inf and rank > self._rank:
            self.best, self._rank = u, rank
            self.bar.set_postfix_str(f"best {-value:.3f} on {rank[0]:,} points", refresh=False)
        self.bar.update()


def _informative_rows(
    likelihood: Likelihood, survey: Survey, params: Array, constraints: Constraints
) -> Rows:
    """The survey's rows, less exact repeats if, for want of noise, they leave no likelihood."""
    noise = [i for i, role in enumerate(survey.roles) if role.kind == "noise"]
    if not params[noise].any() and not np.isin(noise, constraints.free).any():
        table = np.column_stack([survey.x, survey.residual])
        rows = np.sort(np.unique(table, axis=0, return_index=True)[1])
        if len(rows) < len(table) and likelihood.at(params).log_lh == -math.inf:
            return rows
    return np.arange(len(survey.x))


def _explain_failure(target: Target, summit: Summit) -> None:
    try:
        target.likelihood.at(target.params(summit.u)).require_regular()
    except LinAlgError as error:
        raise LinAlgError(f"No start gave a finite likelihood. {error}") from None
    raise ValueError("No start gave a finite likelihood and prior density: widen the priors")


def _in_days(survey: Survey) -> list[int]:
    return [
        i
        for i, (role, columns) in enumerate(zip(survey.roles, survey.columns, strict=True))
        if role.kind in ("length", "period")
        and role.power == 1
        and all(survey.dated[j] for j in columns)
    ]


def _remarks(survey: Survey) -> list[str]:
    y = survey.residual
    if survey.zero_mean and len(y) > 4 and 0 < _FAR_FROM_ZERO * y.std() < abs(y.mean()):
        return [_OFFSET]
    return []
