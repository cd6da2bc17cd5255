"""log_lh and its gradient for every stationary kernel."""

from ..contenders import NUMPY_PEERS, PEERS, entrants, lapack_floor
from ..measure import race
from ..problems import KERNELS, stationary_problems
from ..report import RaceTable


def run(options):
    if options.quick:
        compare(stationary_problems(100), PEERS)
        return
    for n in (50, 200):
        compare(stationary_problems(n), PEERS if options.full else NUMPY_PEERS)
    compare(stationary_problems(1000), PEERS)
    # At this size each peer takes seconds a call, so the default is two kernels.
    compare(stationary_problems(4000, KERNELS if options.full else ["rbf", "matern2.5"]), PEERS)


def compare(problems, peers):
    """One table, for problems of one size."""
    floor = lapack_floor(problems[0])
    table = RaceTable("log_lh + gradient", peers, floor=True)
    for problem in problems:
        jobs = {entrant.name: entrant.gradient_job() for entrant in entrants(problem, peers)}
        table.add(problem.label, race(jobs), floor)
