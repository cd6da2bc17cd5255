"""Every public operation through every front, on small and usual data."""

import pickle
import tempfile
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import lapack
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from sklearn.linear_model import BayesianRidge

import gp
from gp.sklearn import EvidenceRegressor, GPRegressor

from ..measure import LONG, best_time, check_same, peak_memory, traced
from ..problems import NOISE, simulate
from ..report import Table

DEFAULT = False
PEER = "scikit-learn"


def _kernels():
    """Label, columns, our kernel, and scikit-learn's."""
    w = np.linspace(4, 9, 30)
    yield "short scale", 1, gp.RBFKernel(1, 0.01), sk.RBF(0.01)
    yield "long scale", 3, gp.MaternKernel(1, 50), sk.Matern(50, nu=2.5)
    yield "d=30", 30, gp.RBFKernel(1, w), sk.RBF(w)
    ours, theirs = gp.RBFKernel(1, 9), sk.RBF(9)
    for w in (1, 2, 3):
        ours = ours * gp.ExpSineSquaredKernel(1, w, 2 * w) + gp.MaternKernel(1, w, nu=1.5)
        theirs = theirs * sk.ExpSineSquared(w, 2 * w) + sk.Matern(w, nu=1.5)
    yield "7 parts", 1, ours, theirs


def afresh(model, *names):
    """A job that reads properties at new parameters."""

    def job():
        model.params = model.params * (1 + 1e-12)
        return [getattr(model, name) for name in names]

    return job


def rendered(draw):
    def job():
        draw()
        plt.gcf().canvas.draw()
        plt.close("all")

    return job


def _by_hand(peer, x, y):
    """What a user of scikit-learn writes for a band along the first column."""
    grid = np.tile(np.median(x, axis=0), (1000, 1))
    grid[:, 0] = np.linspace(x[:, 0].min(), x[:, 0].max(), len(grid))
    mean, std = peer.predict(grid, return_std=True)
    plt.plot(grid[:, 0], mean, x[:, 0], y, ".")
    plt.fill_between(grid[:, 0], mean - std, mean + std)


def _common(model, x, y, path, peer=None):
    theirs = partial(_by_hand, peer, x, y) if peer else partial(plt.plot, x[:, 0], y, ".")
    yield "plot", rendered(model.plot), PEER if peer else "the points", rendered(theirs)
    yield "save", lambda: model.save(path), "np.savez", lambda: np.savez(f"{path}.npz", x=x, y=y)
    yield "load", lambda: gp.load(path), "np.load", lambda: dict(np.load(f"{path}.npz"))


def exact(kernel, theirs, x, y, xo, path):
    """Operation, our job, what it stands beside, and that job."""
    model = gp.GP(kernel.copy(), x, y, NOISE, solver="dense")
    peer = GaussianProcessRegressor(theirs, alpha=NOISE**2, optimizer=None).fit(x, y)
    check_same(PEER, peer.predict(xo, return_std=True), (model.mean(xo), model.var(xo) ** 0.5))
    C, few, p = model.Kxx, xo[:500], len(model.params)
    L = lapack.dpotrf(C, lower=True)[0]

    def inverse():
        lapack.dpotri(lapack.dpotrf(C, lower=True)[0], lower=True, overwrite_c=True)

    def hessian_floor():
        inverse()
        for _ in range(p):
            lapack.dsygst(C, L, lower=True)

    def likelihood(gradient):
        return lambda: peer.log_marginal_likelihood(theirs.theta, gradient, clone_kernel=False)

    def leave_one_out():
        afresh(model)()
        model.loo()

    yield "log_lh", afresh(model, "log_lh"), PEER, likelihood(False)
    yield "gradient", afresh(model, "dloglh_dtheta"), PEER, likelihood(True)
    yield "Hessian", afresh(model, "d2loglh_dtheta2"), "LAPACK", hessian_floor
    yield "loo", leave_one_out, "LAPACK", inverse
    yield "Kxx", afresh(model, "Kxx"), PEER, lambda: theirs(x)
    yield "inv_Kxx", afresh(model, "inv_Kxx"), "LAPACK", inverse
    model.mean(xo[:1])  # the rest start from a factor
    yield "mean", lambda: model.mean(xo), PEER, lambda: peer.predict(xo)
    yield "var", lambda: model.var(xo), PEER, lambda: peer.predict(xo, return_std=True)
    yield "cov", lambda: model.cov(few), PEER, lambda: peer.predict(few, return_cov=True)
    yield "sample", lambda: model.sample(few, 10), PEER, lambda: peer.sample_y(few, 10)
    for name in ("dm_dtheta", "dm_dx"):
        yield name, partial(getattr(model, name), xo), "mean", lambda: model.mean(xo)
    yield "dvar_dx", lambda: model.dvar_dx(few), "var", lambda: model.var(few)
    slopes = np.ones((len(x), few.size), order="F")
    yield "slope_var", lambda: model.slope_var(few), "LAPACK", lambda: lapack.dtrtrs(L, slopes, 1)
    yield from _common(model, x, y, path, peer)


def _tools(x, y):
    """The kernel by itself, and the diagnostic plots beside what they draw."""
    kernel, theirs = gp.RBFKernel() + gp.MaternKernel(), 1.0 * sk.RBF() + 1.0 * sk.Matern(nu=2.5)
    model, plots = gp.GP(kernel, x, y, NOISE, solver="dense"), gp.plotting
    yield "k(x, x)", lambda: kernel(x, x), PEER, lambda: theirs(x, x)
    yield "jacobian", lambda: kernel.jacobian(x, x), PEER, lambda: theirs(x, eval_gradient=True)
    yield "hessian", lambda: kernel.hessian(x, x), "jacobian", lambda: kernel.jacobian(x, x)
    yield "var, component", lambda: model.var(x, component="rbf"), "var", lambda: model.var(x)
    cov = np.eye(5)
    yield "var, param_cov", lambda: model.var(x, param_cov=cov), "var", lambda: model.var(x)
    whole = "plot", rendered(model.plot)
    yield "plot_components", rendered(lambda: plots.plot_components(model)), *whole
    yield "plot_loo", rendered(lambda: plots.plot_loo(model)), *whole
    surface = rendered(lambda: plots.plot_likelihood(model, "rbf.w", "s", resolution=5))
    value = afresh(model, "log_lh")
    yield "plot_likelihood, 5 x 5", surface, "25 log_lh", lambda: [value() for _ in range(25)]


def _fronts(x, y, xo):
    theirs = sk.RBF(1) + sk.DotProduct(1)
    peer = GaussianProcessRegressor(theirs, alpha=NOISE**2, optimizer=None)
    prml = gp.GPRegression(gp.PRMLKernel(), NOISE**-2)
    estimator = GPRegressor(gp.PRMLKernel(), s=NOISE, prior_mean=None, optimize=False)

    def job(model):
        return lambda: model.fit(x, y).predict(xo, return_std=True)

    for name, front in ("GPRegression", prml), ("GPRegressor", estimator):
        check_same(PEER, job(peer)()[:1], job(front)()[:1])
        yield f"{name} fit, predict", job(front), PEER, job(peer)
    cost = partial(gp.regression.cost_and_grad, NOISE**-2, np.ones(4), gp.PRMLKernel(), x, y, True)
    yield "cost_and_grad", cost, PEER, partial(peer.log_marginal_likelihood, theirs.theta, True)
    yield "GPRegressor pickle", lambda: pickle.dumps(estimator), PEER, lambda: pickle.dumps(peer)


def _large(model, x, y, xo, path):
    """A model whose time is linear in n, beside its own likelihood."""
    unit = "log_lh", afresh(model, "log_lh")
    yield "gradient", afresh(model, "dloglh_dtheta"), *unit
    yield "Hessian", afresh(model, "d2loglh_dtheta2"), *unit
    yield "mean", lambda: model.mean(xo), *unit
    yield "var", lambda: model.var(xo), *unit
    yield "cov", lambda: model.cov(xo[:500]), *unit
    yield "sample", lambda: model.sample(xo[:500], 3), *unit
    start = model.params

    def fit():
        model.params = start
        model.fit(restarts=0, progress=False)

    yield "fit(restarts=0)", fit, *unit
    model.params = start
    yield from _common(model, x, y, path)


def _evidence(x, y, xo, path):
    basis = gp.GaussianBasis(np.linspace(-3, 3, 30), 0.3)
    model, peer = gp.EvidenceApproximation(basis, x, y), BayesianRidge(fit_intercept=False)

    def fit():
        peer.fit(basis(x), y)

    def ours():
        gp.EvidenceApproximation(basis, x, y).fit()

    yield "fit", ours, PEER, fit
    yield "EvidenceRegressor fit", lambda: EvidenceRegressor(basis).fit(x, y), PEER, fit
    yield "mean", lambda: model.mean(xo), PEER, lambda: peer.predict(basis(xo))
    yield "var", lambda: model.var(xo), PEER, lambda: peer.predict(basis(xo), return_std=True)
    yield "sample", lambda: model.sample(xo, 10), "var", lambda: model.var(xo)
    yield "loo", model.loo, "Phi", lambda: basis(x)
    grid = np.geomspace(0.1, 1000, 10)
    yield "cross_validate, 10 x 10", lambda: model.cross_validate(grid, grid), "fit", ours
    yield "compare_bases, 3", lambda: gp.compare_bases([basis] * 3, x, y), "fit", ours
    yield from _common(model, x, y, path)


def _groups(n, path):
    for label, d, ours, theirs in _kernels():
        x, y = simulate(n, d)
        yield f"GP, {label}, n={n}", exact(ours, theirs, x, y, simulate(n, d, 1)[0], path)
    yield f"PRML kernel, n={n}", _fronts(*simulate(n, 2), simulate(n, 2, 1)[0])
    yield f"Kernels and diagnostics, n={n}", _tools(*simulate(n, 1))
    yield from linear_in_n(100 * n, simulate(n, 1, 1)[0], path)


def linear_in_n(n, xo, path):
    x, y = simulate(n, 1)
    yield f"EvidenceApproximation, n={n}", _evidence(x, y, xo, path)
    kernel = gp.MaternKernel(1, 0.5, nu=1.5)
    model = gp.GP(kernel, x[:1000], y[:1000], NOISE, solver="statespace")
    _ = model.d2loglh_dtheta2, model.dm_dtheta(xo), model.var(xo), model.sample(xo)  # to compile
    model.set_data(x, y)
    yield f"GP in state space, n={n}", _large(model, x, y, xo, path)
    model = gp.SparseGP(kernel.copy(), x, y, NOISE, inducing=64)
    yield f"SparseGP, n={n}", _large(model, x, y, xo, path)


def _time_and_peak(job):
    """A long job runs once, and so is timed while its memory is traced."""
    seconds, peak = traced(job)
    if seconds > 5 * LONG:
        return seconds, peak
    return best_time(job), peak_memory(job)  # without whatever the first call imported


def report(groups):
    """Print a table for each title and rows that `groups` gives, from a path to save to."""
    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for title, rows in groups(Path(folder) / "model"):
            table = Table(title, ["ms", "peak MB", "      beside", "its ms", "ours/its"])
            for label, ours, other, theirs in rows:
                (mine, peak), its = _time_and_peak(ours), best_time(theirs)
                table.row(label, [1e3 * mine, peak / 1e6, other, 1e3 * its, mine / its])


def run(options):
    for n in (30,) if options.quick else (150, 1500):
        report(partial(_groups, n))
