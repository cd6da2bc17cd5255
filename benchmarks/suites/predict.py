"""mean and var at new points, on a model that has already been factorised."""

import itertools

from ..contenders import PEERS, entrants
from ..measure import race
from ..problems import KERNELS, simulate, stationary_problems
from ..report import RaceTable


def run(options):
    n, m = (100, 300) if options.quick else (1000, 5000)
    table = RaceTable(f"Predictions at {m} points", PEERS)
    for problem in stationary_problems(n, KERNELS if options.full else ["rbf"]):
        grids = [simulate(m, problem.d, seed)[0] for seed in range(1, 6)]
        predictors = {entrant.name: entrant.predictors() for entrant in entrants(problem, PEERS)}
        for index, what in enumerate(["mean", "+ var"]):
            jobs = {name: _job(pair[index], grids) for name, pair in predictors.items()}
            table.add(f"{problem.label} {what}", race(jobs))


def _job(predict, grids):
    """Each call takes the next grid, since GPy remembers its last three kernel matrices."""
    turns = itertools.cycle(grids)
    return lambda: predict(next(turns))
