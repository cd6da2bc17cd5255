"""log_lh and its gradient on the CSV files of --data."""

import numpy as np

from ..contenders import PEERS, entrants
from ..measure import race
from ..problems import stationary
from ..report import RaceTable


def run(options):
    if options.data is None:
        print("Skipped: no --data folder was given.")
        return
    table = RaceTable("log_lh + gradient, RBF with a scale per column", PEERS)
    for path in sorted(options.data.glob("*.csv")):
        data = _standardised(path, rows=100 if options.quick else 1500)
        problem = stationary("rbf", data[:, :-1], data[:, -1])
        jobs = {entrant.name: entrant.gradient_job() for entrant in entrants(problem, PEERS)}
        table.add(f"{path.stem[:14]} n={len(data)} d={problem.d}", race(jobs))


def _standardised(path, rows):
    """The first rows below the header, less the columns that are constant or not all numbers."""
    data = np.genfromtxt(path, delimiter=",", skip_header=1, max_rows=rows)
    data = data[:, data.std(axis=0) > 0]
    return (data - data.mean(axis=0)) / data.std(axis=0)
