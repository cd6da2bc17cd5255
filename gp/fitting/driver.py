"""A fit from beginning to end: checking the request, searching, and reporting."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from gp._inputs import read_count
from gp._util.arrays import Array, Rows
from gp._util.errstate import never_trapping
from gp.fitting.constraints import Constraints
from gp.fitting.progress import Watcher, progress_bar
from gp.fitting.protocol import Fittable
from gp.fitting.repeats import Repeats
from gp.fitting.report import diagnosis
from gp.fitting.report.result import FitResult, Report
from gp.fitting.search.periods import separated
from gp.fitting.search.space import Space, redundant_amplitudes
from gp.fitting.search.strategy import Search
from gp.fitting.target import Point, Target
from gp.fitting.weak_priors import WeakPriors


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
) -> FitResult:
    """`Model.fit`, but it gives no warning and changes the model only on Ctrl-C.

    With ``restarts=0``, it also climbs from each of ``other_starts``, which are whole ``params``.
    """
    slots, params = model._slots(), model.params
    asked = Constraints(slots, fixed, bounds, priors)
    restarts = None if restarts is None else read_count(restarts, "restarts")
    rng = np.random.default_rng(rng)
    if executor is not None and not hasattr(executor, "map"):
        raise ValueError(f"executor must be a concurrent.futures executor, not {executor!r}")
    for i in asked.free[params[asked.free] < 0]:
        raise ValueError(
            f"{slots[i].name} is {params[i]:g}, but fit works on positive parameters: name it in "
            "fixed, or write the kernel in terms of a positive one"
        )
    likelihood = model._likelihood()
    if not likelihood.n_rows:
        raise ValueError("there are no data to fit")
    rows, remarks, warnings = _informative_rows(model, asked)
    frozen = model._snapshot(rows)
    likelihood = likelihood if rows is None else frozen._likelihood()
    likelihood.require_room()  # and not after climbs on ever larger subsamples
    survey = likelihood.survey()
    redundant = redundant_amplitudes(survey, params, asked)
    params[redundant] += params[redundant] == 0
    space = Space(survey, params, asked.holding(redundant))
    weak = WeakPriors.of(space, likelihood.n_rows) if asked.automatic else None
    target = Target(likelihood, params, space.constraints, weak)

    with progress_bar(progress) as bar:
        watcher = Watcher(bar)
        try:
            search = Search(target, space, rng, executor, watcher)
            optima = search.run(restarts, other_starts)
            if narrower := separated(space, target.params(optima[0].u)):
                search = search.within(narrower)
                optima = search.run(restarts)
        except KeyboardInterrupt:
            if watcher.best is not None:
                model.params = watcher.best
            raise
    best, box = optima[0], search.space.box
    target = target.adapted(best.u)
    if best.value == math.inf:
        Point(target, best.u).require_finite()

    columns = frozen._column_names()
    remarks += [diagnosis.weak_priors(likelihood.n_rows, len(best.u))] if weak else []
    report = Report(
        diagnosis.status(target, space, best),
        search.n_evaluations,
        history=np.array([target.params(u) for u in best.path]),
        limits=np.where(best.u <= box.low + 1e-6, -1, best.u >= box.high - 1e-6),
        redundant=redundant,
        notes=diagnosis.notes(space, best, columns),
        remarks=remarks + diagnosis.mixed_units(space, [slot.name for slot in slots], columns),
        warnings=[diagnosis.OFFSET] * diagnosis.is_far_from_zero(survey) + warnings,
        rows=rows,
    )
    return FitResult(frozen, target, optima, report)


def _informative_rows(
    model: Fittable, constraints: Constraints
) -> tuple[Rows | None, list[str], list[str]]:
    """The rows to fit, if some are mere copies; and what to remark and to warn of then."""
    data = model._rows()
    if data is None or not (repeats := Repeats.among(*data)):
        return None, [], []
    if any(slot.role.kind == "noise" for slot in constraints.slots):
        if repeats.mislead():
            return repeats.originals, [diagnosis.copies(repeats.count)], []
    elif _has_no_noise(model) and model._likelihood().at(model.params).log_lh == -math.inf:
        return repeats.originals, [], [diagnosis.NOISELESS_REPEATS]
    return None, [], []


def _has_no_noise(model: Fittable) -> bool:
    return not model.params[[slot.role.kind == "noise" for slot in model._slots()]].any()
