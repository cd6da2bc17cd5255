"""Bayesian optimisation of Hartmann's function of six variables, with warm refits."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

import gp

from ..report import Table
from ..small_data import HARTMANN_MINIMUM, hartmann

DEFAULT = False
FIRST, EVALUATIONS, RUNS = 10, 50, 20


class Ours:
    def __init__(self, priors):
        self.model = gp.GP(gp.MaternKernel(w=np.ones(6)), prior_mean="constant")
        self.priors, self.restarts = priors, None

    def fit(self, x, y):
        self.model.set_data(x, y)
        self.model.fit(priors=self.priors, restarts=self.restarts, progress=False)
        self.restarts = 0

    def predict(self, x):
        return self.model.mean(x), np.sqrt(self.model.var(x))


class ScikitLearn:
    def __init__(self):
        self.kernel = ConstantKernel() * Matern(np.ones(6), nu=2.5) + WhiteKernel(1e-3, (1e-8, 1))

    def fit(self, x, y):
        self.model = GaussianProcessRegressor(self.kernel, normalize_y=True).fit(x, y)

    def predict(self, x):
        return self.model.predict(x, return_std=True)


CONTENDERS = {
    "gp": partial(Ours, "auto"),
    "gp, priors=None": partial(Ours, None),
    "scikit-learn": ScikitLearn,
}


def _next_point(surrogate, x, y, rng):
    """The most expected improvement, among random points and then ever nearer the best of them."""

    def improvement(points):
        mean, std = surrogate.predict(points)
        z = (y.min() - mean) / np.maximum(std, 1e-12)
        return std * (z * stats.norm.cdf(z) + stats.norm.pdf(z))

    points = np.vstack([rng.random((1500, 6)), x[y.argmin()] + rng.normal(0, 0.05, (500, 6))])
    for reach in 0.1, 0.05, 0.02, 0.01, 0.003:
        points = np.clip(points, 0, 1)
        best = points[improvement(points).argmax()]
        points = np.vstack([best, best + rng.normal(0, reach, (300, 6))])
    return best


def regret(name, evaluations, seed):
    surrogate, rng = CONTENDERS[name](), np.random.default_rng(seed)
    x = stats.qmc.LatinHypercube(6, seed=seed).random(FIRST)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        while len(x) < evaluations:
            y = hartmann(*x.T)
            surrogate.fit(x, y)
            x = np.vstack([x, _next_point(surrogate, x, y, rng)])
    return hartmann(*x.T).min() - HARTMANN_MINIMUM


def run(options):
    runs, evaluations = (2, 15) if options.quick else (RUNS, EVALUATIONS)
    title = f"regret after {evaluations} evaluations, over {runs} runs"
    table = Table(title, ["lower quartile", "median", "upper quartile"])
    with ProcessPoolExecutor() as pool:
        for name in CONTENDERS:
            regrets = list(pool.map(partial(regret, name, evaluations), range(runs)))
            table.row(name, np.quantile(regrets, [0.25, 0.5, 0.75]))
