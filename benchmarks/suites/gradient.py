"""log_lh and its gradient for every stationary kernel."""

from ..contenders import NUMPY_PEERS, PEERS, entrants, lapack_floor
from ..measure import race
from ..problems import KERNELS, stationary_problems
from ..report import RaceTable


def run(options):
    for n in options.rows or ((100,) if options.quick else (50, 200, 1000, 4000)):
        peers = PEERS if n > 200 or options.full or options.quick else NUMPY_PEERS
        # In large sizes each peer takes seconds a call, so the default is two kernels.
        names = KERNELS if n <= 1000 or options.full else ["rbf", "matern2.5"]
        compare(stationary_problems(n, names), peers)


def compare(problems, peers):
    """One table, for problems of one size."""
    floor = lapack_floor(problems[0])
    table = RaceTable("log_lh + gradient", peers, floor=True)
    for problem in problems:
        jobs = {entrant.name: entrant.gradient_job() for entrant in entrants(problem, peers)}
        table.add(problem.label, race(jobs), floor)
