"""The sparse bound and its gradient, at the same inducing points."""

import numpy as np
from scipy.linalg import blas

from ..contenders.sparse import SPARSE_PEERS, OursSparse
from ..measure import best_time, race
from ..problems import simulate, stationary
from ..report import RaceTable


def run(options):
    n, count = (2000, 32) if options.quick else (100_000, 256)
    problem = stationary("rbf", *simulate(n, 8))
    choosing = OursSparse(problem, count)
    z = choosing.model.inducing_points
    entrants = [OursSparse(problem, z), *(peer(problem, z) for peer in SPARSE_PEERS)]
    seconds = race({entrant.name: entrant.gradient_job() for entrant in entrants})
    table = RaceTable(f"bound + gradient, {problem.label} M={count}", SPARSE_PEERS, floor=True)
    floor = _blas_floor(n, count)
    table.add("given points", seconds, floor)
    chosen = best_time(choosing.gradient_job())
    table.add("gp also chooses them", seconds | {"gp": chosen}, floor)


def _blas_floor(n, count, height=2000):
    """Seconds for the matrix products alone: each of two passes whitens, and then multiplies."""
    identity, block = np.eye(count, order="F"), np.ones((height, count), order="F")

    def job():
        for _ in range(2):
            blas.dtrmm(1.0, identity, block, side=1, lower=1, trans_a=1, overwrite_b=1)
        blas.dsyrk(1.0, block, trans=1, lower=1)
        blas.dgemm(1.0, block, identity)

    return best_time(job) * n / height
