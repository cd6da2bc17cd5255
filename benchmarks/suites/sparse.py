"""The sparse bound and its gradient, at the same inducing points."""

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
    table = RaceTable(f"bound + gradient, {problem.label} M={count}", SPARSE_PEERS)
    table.add("given points", seconds)
    table.add("gp also chooses them", seconds | {"gp": best_time(choosing.gradient_job())})
