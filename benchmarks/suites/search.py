"""How often the default search misses the best maximum, and what each kind of start adds."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from gp.fitting.search.starts import Starts

from ..hard_fits import FAMILIES
from ..report import Table

DEFAULT = False
SAME = 0.1  # in log likelihood
QUICK_COUNT = 4

# The methods of Starts that add to the first starts, which are spread over the plausible ranges.
HEURISTICS = ["patterned", "retuned", "detailed", "perturbed"]


def _searched(problem, without=()):
    """The fit, and the heuristics that proposed any start."""
    used = set()

    def watched(name, method):
        def propose(*arguments):
            starts = [] if name in without else method(*arguments)
            used.update([name] * bool(starts))
            return starts

        return propose

    with ExitStack() as stack:
        for name in HEURISTICS:
            stack.enter_context(patch.object(Starts, name, watched(name, getattr(Starts, name))))
        return problem.fitted(), used


def trial(family, seed):
    """The search's shortfall and evaluations, and what is lost without each heuristic."""
    problem = FAMILIES[family][0](seed)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        result, used = _searched(problem)
        shortfall = problem.fitted(informed=True, restarts=0).log_lh - result.log_lh
        losses = {"all": result.log_lh - _searched(problem, HEURISTICS)[0].log_lh}
        if losses["all"] > SAME:
            losses |= {name: result.log_lh - _searched(problem, [name])[0].log_lh for name in used}
    return shortfall, result.n_evaluations, losses


def run(options):
    title = "problems where the search ends below a climb from the true values"
    table, found = Table(title, ["of", "missed", "worst gap", "evaluations"]), {}
    with ProcessPoolExecutor() as pool:
        for family, (_, count) in FAMILIES.items():
            count = QUICK_COUNT if options.quick else count
            shortfalls, evaluations, found[family] = zip(
                *pool.map(trial, [family] * count, range(count)), strict=True
            )
            missed = sum(gap > SAME for gap in shortfalls)
            table.row(family, [count, missed, max(*shortfalls, 0.0), sum(evaluations) // count])

    table = Table("problems that end lower without a heuristic", [*FAMILIES, "end higher"])
    for name in ["all", *HEURISTICS]:
        losses = [[each.get(name, 0) for each in family] for family in found.values()]
        higher = sum(loss < -SAME for family in losses for loss in family)
        table.row(name, [*(sum(loss > SAME for loss in family) for family in losses), higher])
