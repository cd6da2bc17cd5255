"""A fit from beginning to end: checking the request, searching, and reporting."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from gp._inputs import read_count
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.fitting.check import shortfall
from gp.fitting.constraints import Constraints
from gp.fitting.definiteness import Definiteness
from gp.fitting.local.climb import PLAUSIBLE, Optimum
from gp.fitting.progress import Watcher, progress_bar
from gp.fitting.protocol import Fittable
from gp.fitting.repeats import counted_rows
from gp.fitting.report import diagnosis
from gp.fitting.report.error_bars import Report
from gp.fitting.report.result import FitResult
from gp.fitting.scales import require_near_origin, scaled
from gp.fitting.search.joint import JointSearch
from gp.fitting.search.means import seeded
from gp.fitting.search.periods import near_their_starts, separated
from gp.fitting.search.space import Space, redundant_amplitudes
from gp.fitting.search.strategy import Search
from gp.fitting.target import Point, Target
from gp.fitting.weak_priors import WeakPriors

_MOST_EDGES = 4  # where a kernel ceases to be a covariance in one parameter depends on the others


@never_trapping
def maximise(
    model: Fittable,
    fixed: str | Iterable[str] | None = (),
    bounds: Mapping[str, tuple[Any, Any]] | None = None,
    priors: Mapping[str, Any] | str | None = None,
    restarts: int | None = None,
    rng: Any = 0,
    progress: bool | None = None,
    executor: Executor | None = None,
    other_starts: Sequence[Array] = (),
    definite: bool = True,
) -> FitResult:
    """`Model.fit`, but it gives no warning and changes the model only on Ctrl-C.

    With ``restarts=0``, it also climbs from each of ``other_starts``, which are whole ``params``.
    Without ``definite``, it is left to the caller to see that the kernel stays a covariance.
    """
    slots, params = model._slots(), model.params
    asked = Constraints(slots, fixed, bounds, priors)
    restarts = None if restarts is None else read_count(restarts, "restarts")
    rng = np.random.default_rng(rng)
    if executor is not None and not hasattr(executor, "map"):
        raise ValueError(f"executor must be a concurrent.futures executor, not {executor!r}")
    for i in asked.free[params[asked.free] < asked.transform.low]:
        raise ValueError(
            f"{slots[i].name} is {params[i]:g}, but fit works on positive parameters: name it in "
            'fixed, or write a FormulaKernel that gives it the domain "real"'
        )
    likelihood = model._likelihood()
    if not likelihood.n_rows:
        raise ValueError("there are no data to fit")
    rows, on_rows, warnings = counted_rows(model, asked)
    frozen = model._snapshot(rows)
    likelihood = likelihood if rows is None else frozen._likelihood()
    likelihood.require_room()  # and not after climbs on ever larger subsamples
    survey = seeded(likelihood.survey(), params, asked, None if restarts == 0 else rng)
    redundant = redundant_amplitudes(survey, params, asked)
    params[redundant] += params[redundant] == 0
    likely = (*survey.seeds, params)[0]
    require_near_origin(survey, likely, asked.free)
    constraints = scaled(asked.holding(redundant), survey, likely)
    space = Space(survey, params, constraints)
    weak = WeakPriors.of(space, likelihood.n_rows) if asked.automatic else None
    target = Target(likelihood, params, space.constraints, weak)
    definiteness = Definiteness(frozen if definite else None, survey.x)

    with progress_bar(progress) as bar:
        watcher = Watcher(bar)
        try:
            kind = JointSearch if "mean" in space.kinds else Search
            search = kind(target, space, rng, executor, watcher)
            search, optima = _searched(search, definiteness, restarts, other_starts)
        except KeyboardInterrupt:
            if watcher.best is not None:
                model.params = watcher.best
            raise
    best, box = optima[0], search.space.box
    target = search.target.adapted(best.u)
    if best.value == math.inf:
        Point(target, best.u).require_finite()

    optima[1:] = [each for each in optima[1:] if definiteness.holds(target.params(each.u))]
    valid = definiteness.holds(target.params(best.u))
    status = diagnosis.status(target, space, best) if valid else diagnosis.INDEFINITE
    coarse = shortfall(target, space, best) if valid else None
    report = Report(
        coarse.status if coarse else status,
        search.n_evaluations,
        history=np.array([target.params(u) for u in best.path]),
        limits=np.where(best.u <= box.low + 1e-6, -1, best.u >= box.high - 1e-6),
        redundant=redundant,
        notes=diagnosis.notes(space, best),
        remarks=[*on_rows, *diagnosis.remarks(space, target, [slot.name for slot in slots])],
        warnings=[diagnosis.OFFSET] * diagnosis.is_far_from_zero(survey) + list(warnings),
        rows=rows,
        has_spread=space.has_spread,
        shortfall=coarse,
    )
    return FitResult(frozen, target, optima, report, definiteness)


def _searched(
    search: Search, definiteness: Definiteness, restarts: int | None, other_starts: Sequence[Array]
) -> tuple[Search, list[Optimum]]:
    """The last search, and its maxima. Further starts come after all of the default search."""
    space, local = search.space, restarts == 0

    def narrowed(search: Search, optima: list[Optimum]) -> tuple[Search, list[Optimum]]:
        """Search again if periods traded roles, or if the kernel ceased to be a covariance."""
        if search.space is space:
            if narrower := separated(space, search.target.params(optima[0].u)):
                search = search.within(narrower, search.target)
                optima = search.run(local)
            search, optima = _on_started_periods(space, search, optima)
        for _ in range(_MOST_EDGES):
            if not (narrower := definiteness.confining(search.space, search.target, optima[0].u)):
                break
            search = search.within(narrower, search.target.under(narrower.constraints))
            optima = search.run(local)
        return search, optima

    search, optima = narrowed(search, search.run(local, other_starts))
    if restarts:
        last, more = narrowed(search, search.extended(optima, restarts))
        search.n_evaluations = last.n_evaluations
        if more[0].value <= optima[0].value:
            return last, more
    return search, optima


def _on_started_periods(
    space: Space, search: Search, optima: list[Optimum]
) -> tuple[Search, list[Optimum]]:
    """Prefer the maxima near the periods that the user gave, unless the data rule them out."""
    if not (narrower := near_their_starts(space, search.target.params(optima[0].u))):
        return search, optima
    near, limits = search.within(narrower, search.target), narrower.constraints.limits
    inside = [each.u for each in optima if (np.clip(each.u, *limits) == each.u).all()]
    found = near.run(True, [search.target.params(u) for u in inside[:1]])
    search.n_evaluations = near.n_evaluations
    return (near, found) if found[0].value < optima[0].value + PLAUSIBLE else (search, optima)
