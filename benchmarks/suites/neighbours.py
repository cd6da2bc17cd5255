"""NeighbourGP against GPBoost, GPyTorch and the exact GP, in part on files from --data."""

import itertools
import time
import warnings

import numpy as np

import gp

from ..contenders.gpboost import GPBoost
from ..contenders.sparse import GPyTorchSparse
from ..measure import best_time, peak_memory
from ..problems import simulate, stationary
from ..report import Table

DEFAULT = False

PEER_POINTS, PEER_RMSE = 512, 0.26


def run(options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gp.FitWarning)  # the tables say which fits converged
        _growth(options)
        train, test = (_read(options, f"satellite_{part}.csv") for part in ("train", "test"))
        arm = _read(options, "kin40k*.csv")
        if train is None or test is None or arm is None:
            print("Skipped the rest: --data lacks satellite_*.csv or kin40k*.csv.")
            return
        _one_likelihood(train)
        _satellite(train, test, options.full)
        _kin40k(*np.split(arm, [len(arm) * 9 // 10]), options.full)
        _against_exact(train, arm, options)


def _read(options, pattern):
    paths = sorted(options.data.glob(pattern)) if options.data else []
    if not paths:
        return None
    data = np.vstack([np.loadtxt(path, delimiter=",", skiprows=1) for path in paths])
    return np.random.default_rng(0).permutation(data)[: len(data) // (30 if options.quick else 1)]


def _timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def _growth(options):
    columns = ["search s", "log_lh s", "gradient s", "peak MB"]
    table = Table("Growth with the rows, Matérn 5/2, d = 2", columns)
    _growth_row(20_000)  # compiles
    for n in (10_000, 30_000) if options.quick else (100_000, 1_000_000):
        table.row(f"n={n:,}", _growth_row(n))


def _growth_row(n):
    model = gp.NeighbourGP(gp.MaternKernel(1, 0.3), *simulate(n, 2), s=0.1)
    search = _timed(lambda: model._posterior.solver.neighbours.earlier)[1]
    times = [_timed(lambda: model.log_lh)[1], _timed(lambda: model.dloglh_dtheta)[1]]
    model.s = 0.11
    return [search, *times, peak_memory(lambda: model.dloglh_dtheta) / 1e6]


def _one_likelihood(train):
    x, y = train[:, :2], train[:, 2] - train[:, 2].mean()
    model, peer = gp.NeighbourGP(gp.MaternKernel(nu=0.5), x, y), GPBoost(x, y)

    def ours(*params):
        model.params = params
        return model.log_lh

    table = Table(f"One likelihood, {len(y):,} satellite rows", ["log_lh", "seconds", "gp's gain"])
    times = []
    for name, value in ("gp", ours), (peer.name, peer.value):
        points = itertools.cycle([(2.5, 0.12, 0.1), (2.6, 0.13, 0.1)])
        first = value(*next(points))  # the orders differ, so the two values do too
        times.append(best_time(lambda value=value, points=points: value(*next(points))))
        table.row(name, [float(first), times[-1], times[-1] / times[0]])


def _scores(test, mean, variance):
    errors = mean - test[:, -1]
    inside = abs(errors) < 1.959964 * np.sqrt(variance)
    return [f"{np.sqrt(np.mean(errors**2)):.3f}", f"{inside.mean():.1%}"]


def _ours(K, train, test, **settings):
    """Seconds from construction to prediction, the scores, and the fit."""

    def job():
        model = gp.NeighbourGP(K, train[:, :-1], train[:, -1], **settings)
        return model.fit(), model.predict(test[:, :-1])

    (result, found), seconds = _timed(job)
    return [seconds, *_scores(test, found.mean, found.std**2)], result


def _satellite(train, test, full):
    columns = ["seconds", "RMSE", "in 95%", "BIC", "converged"]
    table = Table("Satellite temperatures, linear mean: construct, fit and predict", columns)
    kernels = {
        "gp, Matérn ½": gp.MaternKernel(nu=0.5),
        "gp, ½ + 3/2, per column": gp.MaternKernel(w=[1, 1], nu=0.5)
        + gp.MaternKernel(w=[0.02, 0.02], nu=1.5),
    }
    for label, K in kernels.items():
        cells, result = _ours(K, train, test, prior_mean="linear")
        table.row(label, [*cells, result.bic, result.converged])
    if not full:
        print("GPBoost's fit takes minutes, and runs with --full.")
        return

    def job():
        peer = GPBoost(train[:, :2], train[:, 2])
        peer.fit()
        return peer.predict(test[:, :2])

    found, seconds = _timed(job)
    table.row("GPBoost, Matérn ½", [seconds, *_scores(test, *found), None, None])


def _kin40k(train, test, full):
    table = Table(f"kin40k, {len(train):,} rows", ["seconds", "RMSE", "in 95%", "converged"])
    cells, result = _ours(gp.MaternKernel(w=np.ones(8)), train, test)
    table.row("gp, Matérn 5/2", [*cells, result.converged])

    problem, limit = stationary("rbf", train[:, :-1], train[:, -1]), cells[0] * (20 if full else 3)
    peer, start = GPyTorchSparse(problem, problem.x[:PEER_POINTS]), time.perf_counter()
    spent, errors = 0.0, [np.inf]

    def keep_going():
        """Its predictions along the way are not timed."""
        nonlocal start, spent
        spent += time.perf_counter() - start
        if spent > len(errors) * limit / 12:
            errors.append(np.sqrt(np.mean((peer.mean(test[:, :-1]) - test[:, -1]) ** 2)))
            peer.model.train()
        start = time.perf_counter()
        return spent < limit and errors[-1] > PEER_RMSE

    peer.train(keep_going)
    table.row(f"GPyTorch, {PEER_POINTS} points", [spent, f"{min(errors):.3f}", None, None])
    print(f"GPyTorch stops at an RMSE of {PEER_RMSE}, or after {limit:.0f} s.")


def _against_exact(satellite, arm, options):
    table = Table("Largest distance from the exact fit", ["std. errors", "converged"])
    sizes = (600,) if options.quick else (2000, 5000, 10_000) if options.full else (2000, 5000)
    x = np.random.default_rng(0).uniform(0, 1, (sizes[-1], 2))
    truth = gp.MaternKernel(1, [0.05, 0.15], nu=1.5)
    field = np.column_stack([x, gp.GP(truth, s=0.2).sample(x, rng=1, noise=True)[0]])
    cases = [
        ("satellite", gp.MaternKernel(nu=0.5), satellite, "linear", sizes),
        ("Matérn 3/2 field", gp.MaternKernel(w=[1, 1], nu=1.5), field, None, sizes),
        ("kin40k", gp.MaternKernel(w=np.ones(8)), arm, None, sizes[:1]),
    ]
    for label, K, data, mean, counts in cases:
        for n in counts:
            rows = data[:n, :-1], data[:n, -1]
            model = gp.NeighbourGP(K.copy(), *rows, prior_mean=mean)
            found = model.fit()
            exact = gp.GP(model.K, *rows, model.s, prior_mean=mean).fit(restarts=0)
            distance = (abs(found.params - exact.params) / exact.stderr).max()
            table.row(f"{label} n={len(rows[1]):,}", [float(distance), found.converged])
