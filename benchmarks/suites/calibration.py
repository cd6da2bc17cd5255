"""Whether 95% intervals hold new data after few rows, beside scikit-learn and BayesianRidge."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from statistics import geometric_mean

import numpy as np
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from gp.sklearn import GPRegressor

from .. import small_data
from ..report import Table
from .estimator import peer

DEFAULT = False
SEEDS = range(100, 108)
NAMES = ["gp", "plain ML", "sklearn", "ridge"]

_problems = cache(small_data.problems)


def _intervals(x, y, xo):
    """For each contender, its mean and the ends of its intervals."""

    def gaussian(estimator):
        mean, std = estimator.fit(x, y).predict(xo, return_std=True)
        return mean, mean - 1.96 * std, mean + 1.96 * std

    plain = GPRegressor(priors=None, restarts=0).fit(x, y).model_.predict(xo)
    yield gaussian(GPRegressor())
    yield plain.mean, plain.lower, plain.upper
    yield gaussian(peer(x.shape[1]))
    yield gaussian(make_pipeline(StandardScaler(), BayesianRidge()))


def _scores(folder, seeds, index):
    """The share of new data inside the intervals, and the RMSE, as means over the draws."""
    scores = []
    for seed in seeds:
        x, y, xo, yo = _problems(folder)[index].split(seed)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            scores.append(
                [
                    [np.mean((low <= yo) & (yo <= high)), np.sqrt(np.mean((mean - yo) ** 2))]
                    for mean, low, high in _intervals(x, y, xo)
                ]
            )
    return np.mean(scores, axis=0).T


def run(options):
    problems, seeds = _problems(options.data), SEEDS[:1] if options.quick else SEEDS
    title = "share inside the 95% intervals; then the RMSE of gp over each other's"
    table, shares, ratios = Table(title, [*NAMES, *NAMES[1:]]), [], []
    with ProcessPoolExecutor() as pool:
        scores = pool.map(partial(_scores, options.data, seeds), range(len(problems)))
        for problem, (inside, errors) in zip(problems, scores, strict=True):
            shares.append(inside)
            ratios.append(errors[0] / errors[1:])
            table.row(problem.label, [*shares[-1], *ratios[-1]])
    means = [*np.mean(shares, axis=0), *map(geometric_mean, np.transpose(ratios))]
    table.row(f"mean of {len(problems)} problems", means)
    table.row("worst", [*np.min(shares, axis=0), *np.max(ratios, axis=0)])
