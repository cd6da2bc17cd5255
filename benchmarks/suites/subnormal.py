"""Unsorted series over few and many length scales, where far points' covariances underflow."""

import numpy as np

import gp

from ..contenders import Ours, lapack_floor
from ..measure import best_time
from ..problems import NOISE, Problem
from ..report import Table

SPANS = (5, 100, 1000)


def _seconds(kernel, n, span):
    rng = np.random.default_rng(0)
    x, xo = rng.uniform(0, span, (2, n))
    problem = Problem("", kernel, x[:, None], np.sin(x) + NOISE * rng.standard_normal(n))
    ours = Ours(problem)
    jobs = {"log_lh + gradient": ours.gradient_job(), "var": lambda: ours.model.var(xo)}
    for job in jobs.values():
        job()
    # On C as it is, LAPACK shows whether this processor is slow with subnormal numbers at all.
    return {name: best_time(job) for name, job in jobs.items()} | {"floor": lapack_floor(problem)}


def run(options):
    n = 200 if options.quick else 3000
    table = Table(f"ms at n = {n}", [*(f"{span} scales" for span in SPANS), "worst/first"])
    for label, kernel in ("Matérn", gp.MaternKernel()), ("RBF", gp.RBFKernel()):
        times = [_seconds(kernel, n, span) for span in SPANS]
        for name in times[0]:
            row = [1e3 * each[name] for each in times]
            table.row(f"{label} {name}", [*row, max(row) / row[0]])
