"""GPRegressor on raw data, against scikit-learn with a scaler and the same kernel."""

import time
import warnings
from statistics import geometric_mean

import numpy as np
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gp.sklearn import GPRegressor

from ..measure import LONG, PAUSE, best_time
from ..report import Table

MOST_ROWS, QUICK_ROWS, FEWEST_ROWS = 1000, 60, 10


def peer(d):
    kernel = ConstantKernel() * Matern(np.ones(d), nu=2.5) + WhiteKernel()
    return make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))


CONTENDERS = {"gp": lambda d: GPRegressor(), "scikit-learn": peer}


def _problems(folder):
    """Names, and tables whose last column is the target."""
    yield "iris", datasets.load_iris().data
    yield "wine", datasets.load_wine().data[:, ::-1]  # the target is alcohol
    yield "diabetes", np.column_stack(datasets.load_diabetes(return_X_y=True, scaled=False))
    yield "cancer", datasets.load_breast_cancer().data[:, :10]
    yield "friedman1", np.column_stack(datasets.make_friedman1(600, noise=1, random_state=0))
    yield "friedman2", np.column_stack(datasets.make_friedman2(600, noise=50, random_state=0))
    for path in sorted(folder.glob("*.csv")) if folder else ():
        table = np.genfromtxt(path, delimiter=",", skip_header=1, ndmin=2)
        if np.isfinite(table).all() and table.shape[1] > 1 and len(table) >= FEWEST_ROWS:
            yield path.stem[:14], table
        else:
            print(f"{path.name} is left out: it is not a full table of numbers.")


def _split(table, most):
    """Random rows: three quarters to train on and the rest to test on, `most` of each at most."""
    table = np.random.default_rng(0).permutation(table)
    n = min(3 * len(table) // 4, most)
    return table[:n], table[n : n + most]


def _trial(build, train, test):
    """Held-out root mean squared error and log density, and the seconds to fit and predict."""

    def job():
        model = build(train.shape[1] - 1).fit(train[:, :-1], train[:, -1])
        return model.predict(test[:, :-1], return_std=True)

    time.sleep(PAUSE)
    begun = time.perf_counter()
    mean, std = job()
    seconds = time.perf_counter() - begun
    misses = mean - test[:, -1]
    density = -np.mean(np.log(2 * np.pi * std**2) + (misses / std) ** 2) / 2
    return np.sqrt(np.mean(misses**2)), density, seconds if seconds > LONG else best_time(job)


def run(options):
    problems = list(_problems(options.data))
    columns = ["RMSE gp", "sklearn", "gp/sklearn", "log p gp", "sklearn", "ms gp", "sklearn"]
    table = Table("held-out error and log density; time to fit and predict", [*columns, "speed-up"])
    error_ratios, speed_ups = [], []
    for name, data in problems:
        train, test = _split(data, QUICK_ROWS if options.quick else MOST_ROWS)
        with warnings.catch_warnings(action="ignore"):  # the table shows who fell short
            trials = [_trial(build, train, test) for build in CONTENDERS.values()]
        errors, densities, seconds = np.transpose(trials)
        error_ratios.append(errors[0] / errors[1])
        speed_ups.append(seconds[1] / seconds[0])
        cells = [*errors, f"{error_ratios[-1]:.3f}", *densities, *1e3 * seconds, speed_ups[-1]]
        table.row(f"{name} n={len(train)} d={train.shape[1] - 1}", cells)
    ratio = f"{geometric_mean(error_ratios):.3f}"
    table.row("geometric mean", ["", "", ratio, "", "", "", "", geometric_mean(speed_ups)])
