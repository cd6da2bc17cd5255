"""The cost of importing gp, and of refusing a job that cannot fit."""

import time

from ..contenders import Ours
from ..measure import in_new_process
from ..problems import simulate, stationary
from ..report import Table

IMPORT = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"


def run(options):
    table = Table("Wall time", ["ms"])
    for module in ("scipy.linalg", "gp"):
        runs = [in_new_process(IMPORT.format(module)) for _ in range(2 if options.quick else 7)]
        table.row(f"import {module}", [1e3 * min(float(run.stdout) for run in runs)])

    problem = stationary("rbf", *simulate(10**6, 1))
    start = time.perf_counter()
    try:
        Ours(problem).evaluate(problem.params)
    except MemoryError as error:
        table.row("refuse n=1000000", [1e3 * (time.perf_counter() - start)])
        print(f"MemoryError: {error}")
    else:
        raise AssertionError("a dense model of a million points was not refused")
