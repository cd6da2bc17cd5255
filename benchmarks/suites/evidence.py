"""The evidence approximation against scikit-learn's BayesianRidge, and at ten million points."""

import time

import mpmath
import numpy as np
from sklearn.linear_model import BayesianRidge

import gp

from ..measure import best_time, check_same, peak_memory
from ..report import Table

FLAT = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)


def run(options):
    _against_bayesian_ridge(options.quick)
    _many_points(10**5 if options.quick else 10**7)
    _grid()
    if options.data:
        _digits(options.data)


def _sine(n):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, n)
    return x, np.sin(2 * np.pi * x) + 0.15 * rng.standard_normal(n)


def _bumps(size):
    return gp.GaussianBasis(np.linspace(0, 1, size - 1), 2 / (size - 1))


def _random_design(n, size):
    """Columns of falling scale, so that a wide design too has a finite best α and β."""
    rng = np.random.default_rng(0)
    Phi = rng.standard_normal((n, size)) / np.arange(1, size + 1)
    return Phi, Phi @ rng.standard_normal(size) + 0.3 * rng.standard_normal(n)


def _against_bayesian_ridge(quick):
    table = Table("Construction + fit (ms)", ["gp", "BayesianRidge", "speed-up"])
    x, t = _sine(25)
    shapes = [(5000, 30), (50, 200)] if quick else [(200_000, 100), (500, 2000)]
    for data in [(_bumps(11)(x), t), *(_random_design(*shape) for shape in shapes)]:

        def ours(data=data):
            return gp.EvidenceApproximation(None, *data).fit()

        def theirs(data=data, **settings):
            return BayesianRidge(fit_intercept=False, **FLAT, **settings).fit(*data)

        # The peer is timed at its default tolerance, but agrees this closely only at a tight one.
        peer = theirs(tol=1e-11, max_iter=5000)
        check_same("BayesianRidge", [peer.lambda_, peer.alpha_], ours().params)
        ms = [1e3 * best_time(job) for job in (ours, theirs)]
        table.row("N={} M={}".format(*data[0].shape), [*ms, ms[1] / ms[0]])


def _many_points(n):
    table = Table("Gaussian basis, M = 100", ["fit (s)", "peak MB", "Phi MB", "new α, β (µs)"])
    for rows in (n // 100, n):
        x, t = _sine(rows)
        start = time.perf_counter()
        model = gp.EvidenceApproximation(_bumps(100), x, t)
        model.fit()
        seconds = time.perf_counter() - start

        def again(x=x, t=t):
            gp.EvidenceApproximation(_bumps(100), x, t).fit()

        def moved(model=model):
            model.alpha *= 1 + 1e-9
            return model.log_evidence

        sizes = [peak_memory(again) / 1e6, 8 * 100 * rows / 1e6]
        table.row(f"N={rows}", [seconds, *sizes, 1e6 * best_time(moved)])


def _grid():
    x, t = _sine(25)
    grid = np.geomspace(1e-3, 1e3, 90)

    def model():
        return gp.EvidenceApproximation(_bumps(11), x, t)

    one_fit = best_time(lambda: model().fit())
    table = Table("Cross-validation of a 90 × 90 grid, N = 25", ["ms", "in fits"])
    for folds in (5, 25):
        seconds = best_time(lambda folds=folds: model().cross_validate(grid, grid, folds))
        table.row(f"{folds} folds", [1e3 * seconds, seconds / one_fit])


def _digits(folder):
    table = Table("Least-squares limit on NIST's problems: the worst weight", ["correct digits"])
    for name, degree in [("longley", 1), ("filip", 10)]:
        if not (path := folder / f"{name}.csv").exists():
            continue
        text = np.loadtxt(path, delimiter=",", skiprows=1, dtype=str)
        data = text.astype(float)
        model = gp.EvidenceApproximation(
            gp.PolynomialBasis(degree), data[:, :-1], data[:, -1], 1e-40
        )
        with mpmath.workdps(80):
            rows = [list(map(mpmath.mpf, row)) for row in text.tolist()]
            Phi = mpmath.matrix(
                [[1, *(v**k for k in range(1, degree + 1) for v in row[:-1])] for row in rows]
            )
            exact = mpmath.lu_solve(Phi.T * Phi, Phi.T * mpmath.matrix([row[-1] for row in rows]))
        error = abs(model.mN / np.array(exact.tolist(), dtype=float).ravel() - 1).max()
        table.row(name, [-np.log10(error)])
