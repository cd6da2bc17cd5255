"""The state-space solver at n = 10⁶, against celerite2 and tinygp, and its growth to 10⁷."""

import numpy as np

import gp

from ..contenders import Ours
from ..contenders.series import Celerite, Quasiseparable
from ..measure import best_time, peak_memory, race
from ..problems import NOISE, Problem
from ..report import RaceTable, Table

PEERS = [Celerite, Quasiseparable]


def _problems(n):
    """Irregular times, about ten to a length scale."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, n / 10, n))
    y = np.sin(x) + NOISE * rng.standard_normal(n)
    matern = gp.MaternKernel(1.2, 0.8, nu=1.5)
    kernels = {"Matérn-3/2": matern, "Matérn-3/2 + SHO": matern + gp.SHOKernel(0.7, 6, 3)}
    return [Problem(label, kernel, x[:, None], y) for label, kernel in kernels.items()]


def _jobs(entrant):
    return {"log_lh": entrant.value_job(), "log_lh + gradient": entrant.gradient_job()}


def run(options):
    sizes = (10**3, 10**4) if options.quick else (10**5, 10**6, 10**7)
    _against_peers(sizes[1])
    _growth(sizes)


def _against_peers(n):
    jobs = {
        problem.label: {
            entrant.name: _jobs(entrant)
            for entrant in (Ours(problem, "statespace"), *(peer(problem) for peer in PEERS))
        }
        for problem in _problems(n)
    }
    for task in ("log_lh", "log_lh + gradient"):
        table = RaceTable(f"{task}, n = {n}", PEERS)
        for label, entrants in jobs.items():
            table.add(label, race({name: tasks[task] for name, tasks in entrants.items()}))


def _growth(sizes):
    columns = ["log_lh ns", "bytes", "gradient ns", "bytes"]
    table = Table("Time, and peak memory beyond the data, per point", columns)
    for n in sizes:
        for problem in _problems(n):
            cells = []
            for job in _jobs(Ours(problem, "statespace")).values():
                peak = peak_memory(job)
                cells += [1e9 * best_time(job) / n, peak / n]
            table.row(f"{problem.label} n={n:.0e}", cells)
