"""The Hessian of log_lh against jax.hessian on tinygp."""

from ..contenders import TinyGP, entrants
from ..measure import race
from ..problems import KERNELS, stationary_problems
from ..report import RaceTable


def run(options):
    n = 100 if options.quick else 1000
    table = RaceTable(f"Hessian, n = {n}", [TinyGP])
    for problem in stationary_problems(n, KERNELS if options.full else ["rbf"]):
        jobs = {entrant.name: entrant.hessian_job() for entrant in entrants(problem, [TinyGP])}
        table.add(problem.label, race(jobs))
