"""Whole fits from one start: the likelihood reached and the time taken, beside the peers."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from GPy import kern, models
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

import gp

from ..contenders import lapack_floor
from ..measure import LONG, PAUSE, best_time
from ..problems import simulate, stationary
from ..report import Table

SAME = 0.05  # in log likelihood
RESTARTS = {"restarts=0": 0, "default": None}
FLOOR = "floor of one climb"
PEERS = ["scikit-learn", "GPy"]


class Start(NamedTuple):
    """One starting point, as a function that builds it afresh in each library."""

    ours: Callable
    sklearn: Callable
    gpy: Callable
    fixed: tuple[str, ...] = ()


def _rbf(x, y):
    # The peers cannot start without noise. They get what our climb makes of h = 1 and s = 0:
    # the scale of y, and 3% of it as noise.
    ones, variance, noise = np.ones(x.shape[1]), y.var(), 0.03 * y.var()
    return Start(
        lambda: gp.GP(gp.RBFKernel(w=ones), x, y),
        lambda: variance * sk.RBF(ones) + sk.WhiteKernel(noise),
        lambda: (kern.RBF(len(ones), variance, ones.copy(), ARD=True), noise),
    )


def _mauna_loa(x, y):
    def ours():
        season = gp.RBFKernel(2, 100) * gp.ExpSineSquaredKernel(1, 1, 1, name="cycle")
        rest = gp.RationalQuadraticKernel(0.5, 1, 1) + gp.RBFKernel(0.1, 0.1)
        return gp.GP(gp.RBFKernel(50, 50) + season + rest, x, y, s=0.1)

    def sklearn():
        season = 2**2 * sk.RBF(100) * sk.ExpSineSquared(1, 1, periodicity_bounds="fixed")
        rest = 0.5**2 * sk.RationalQuadratic(1, 1) + 0.1**2 * sk.RBF(0.1)
        return 50**2 * sk.RBF(50) + season + rest + sk.WhiteKernel(0.1**2)

    def gpy():
        cycle = kern.StdPeriodic(1, variance=1, period=1, lengthscale=0.5)  # half of our w
        cycle.variance.fix()
        cycle.period.fix()
        rest = kern.RatQuad(1, 0.5**2, 1, power=1) + kern.RBF(1, 0.1**2, 0.1)
        return kern.RBF(1, 50**2, 50) + kern.RBF(1, 2**2, 100) * cycle + rest, 0.1**2

    return Start(ours, sklearn, gpy, fixed=("cycle.h", "cycle.period"))


def _problems(folder):
    """Names, starts, and tables whose last column is the target."""
    yield "linnerud", _rbf, np.column_stack(datasets.load_linnerud(return_X_y=True))[:, :4]
    yield "iris", _rbf, datasets.load_iris().data
    yield "wine", _rbf, datasets.load_wine().data[:, ::-1]  # the target is alcohol
    diabetes = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield "diabetes", _rbf, np.column_stack(diabetes)
    yield "cancer", _rbf, datasets.load_breast_cancer().data[:, :10]
    yield "Mauna Loa", _mauna_loa, np.column_stack(gp.datasets.mauna_loa())
    for name in ("snelson", "yacht", "concrete"):
        if folder and (path := folder / f"{name}.csv").exists():
            yield name, _rbf, np.loadtxt(path, delimiter=",", skiprows=1)


def _jobs(start, x, y):
    """For each contender, a function that builds and fits a model and gives its log likelihood."""

    def ours(restarts):
        return start.ours().fit(fixed=start.fixed, restarts=restarts, progress=False).log_lh

    def sklearn():
        model = GaussianProcessRegressor(start.sklearn(), alpha=0)
        return model.fit(x, y).log_marginal_likelihood_value_

    def gpy():
        kernel, noise = start.gpy()
        model = models.GPRegression(x, y[:, None], kernel, noise_var=noise)
        model.optimize()
        return model.log_likelihood()

    jobs = {name: partial(ours, restarts) for name, restarts in RESTARTS.items()}
    return jobs | dict(zip(PEERS, (sklearn, gpy), strict=True))


def _floor(start, n):
    """Seconds for LAPACK to factorise and invert once for each accepted step of one climb."""
    with warnings.catch_warnings(action="ignore"):
        steps = len(start.ours().fit(fixed=start.fixed, restarts=0, progress=False).history)
    return steps * lapack_floor(stationary("rbf", *simulate(n, 1)))


def _timed(job):
    """The job's answer and its seconds. A long job is run only once."""
    time.sleep(PAUSE)
    begun = time.perf_counter()
    answer = job()
    seconds = time.perf_counter() - begun
    return answer, seconds if seconds > LONG else best_time(job)


def _speed_up(name, reached, seconds):
    equals = [seconds[peer] for peer in PEERS if abs(reached[peer] - reached[name]) <= SAME]
    return min(equals) / seconds[name] if equals else None


def run(options):
    names, rows = [*RESTARTS, *PEERS], {}
    table = Table("log likelihood reached", names)
    for label, build, data in _problems(options.data):
        data = data[:40] if options.quick else data
        x, y = data[:, :-1].copy(), data[:, -1] - data[:, -1].mean()
        label = f"{label} n={len(x)} d={x.shape[1]}"
        reached, seconds = {}, {}
        with warnings.catch_warnings(action="ignore"):  # the table shows who fell short
            for name, job in _jobs(build(x, y), x, y).items():
                reached[name], seconds[name] = _timed(job)
        table.row(label, [f"{value:.2f}" for value in reached.values()])
        ratios = [_speed_up(name, reached, seconds) for name in RESTARTS]
        seconds[FLOOR] = _floor(build(x, y), len(x))
        rows[label] = (
            seconds,
            [*ratios, ratios[0] and ratios[0] * seconds[names[0]] / seconds[FLOOR]],
        )

    table = Table("time (ms)", [*names, FLOOR])
    for label, (seconds, _) in rows.items():
        table.row(label, [1e3 * value for value in seconds.values()])

    table = Table(f"speed-up over the faster peer that ends within {SAME}", [*RESTARTS, FLOOR])
    for label, (_, ratios) in rows.items():
        table.row(label, ratios)
    columns = [[r[i] for _, r in rows.values() if r[i]] for i in range(len(RESTARTS) + 1)]
    table.row("geometric mean", [geometric_mean(column) if column else None for column in columns])
    table.row("data sets in it", map(len, columns))
