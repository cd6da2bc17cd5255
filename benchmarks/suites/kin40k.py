"""Held-out error of sparse GPs on kin40k, from --data, at equal fitting time."""

import time
import warnings

import numpy as np

import gp

from ..contenders.sparse import SPARSE_PEERS, OursSparse
from ..problems import stationary
from ..report import Table

DEFAULT = False

# We fit with the first count and then predict with more. The peers move their points, and in a
# given time may do better with few, so they get two counts.
OURS, THEIRS = (512, 2048), (128, 512)


def run(options):
    paths = sorted(options.data.glob("kin40k*.csv")) if options.data else []
    if not paths:
        print("Skipped: --data has no kin40k*.csv.")
        return
    data = np.vstack([np.loadtxt(path, delimiter=",", skiprows=1) for path in paths])
    shrink = 16 if options.quick else 1
    data = np.random.default_rng(0).permutation(data)[: len(data) // shrink]
    train, test = np.split(data, [len(data) * 9 // 10])
    problem = stationary("rbf", train[:, :-1], train[:, -1])
    table = Table(f"{len(train):,} rows to train, {len(test):,} to test", ["M", "seconds", "RMSE"])

    def report(name, count, seconds, mean):
        error = np.sqrt(np.mean((mean(test[:, :-1]) - test[:, -1]) ** 2))
        table.row(name, [count, seconds, float(error)])

    start = time.perf_counter()
    model = OursSparse(problem, OURS[0] // shrink).model
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gp.FitWarning)  # that it has too few points
        model.fit()
    for label, count in zip(["gp", "gp, then more points"], OURS, strict=True):
        model.inducing = count // shrink
        _ = model.log_lh
        budget = time.perf_counter() - start
        report(label, model.inducing, budget, model.mean)
    for peer in SPARSE_PEERS:
        for count in THEIRS:
            start = time.perf_counter()
            entrant = peer(problem, problem.x[: count // shrink])
            entrant.train(lambda end=start + budget: time.perf_counter() < end)
            report(peer.name, count // shrink, time.perf_counter() - start, entrant.mean)
