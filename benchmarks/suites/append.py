"""append and log_lh on a factorised model, against building the longer model afresh."""

import time

import gp

from ..measure import best_time, check_same
from ..problems import NOISE, stationary_problems
from ..report import Table

ADDED = 20


def run(options):
    n = 100 if options.quick else 2000
    table = Table(f"One more point at n = {n} (ms)", ["append", "rebuild", "speed-up"])
    for problem in stationary_problems(n + ADDED, ["rbf"]):
        for prior_mean in (None, "linear"):
            append, rebuild = _times(problem, n, prior_mean)
            label = f"{problem.label} {prior_mean or ''}"
            table.row(label, [1e3 * append, 1e3 * rebuild, rebuild / append])


def _times(problem, n, prior_mean):
    def build(rows):
        x, y = problem.x[:rows], problem.y[:rows]
        return gp.GP(problem.kernel, x, y, NOISE, prior_mean=prior_mean, solver="dense")

    model, times = build(n), []
    values = [model.log_lh]
    for x, y in zip(problem.x[n:], problem.y[n:], strict=True):
        start = time.perf_counter()
        model.append(x, y)
        values.append(model.log_lh)
        times.append(time.perf_counter() - start)
    check_same("append", [values[-1]], [build(n + ADDED).log_lh])
    return min(times), best_time(lambda: build(n + 1).log_lh)
