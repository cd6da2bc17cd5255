"""Every public operation through every front, at a usual size and at ten times it."""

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

from ..measure import best_time, check_same, peak_memory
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


def _afresh(model, *names):
    """A job that reads properties at new parameters."""

    def job():
        model.params = model.params * (1 + 1e-12)
        return [getattr(model, name) for name in names]

    return job


def _plot(model):
    figure, ax = plt.subplots()
    model.plot(ax)
    figure.canvas.draw()
    plt.close(figure)


def _bare_plot(x, y):
    figure, ax = plt.subplots()
    ax.plot(x[:, 0], y, ".")
    figure.canvas.draw()
    plt.close(figure)


def _common(model, x, y, path):
    yield "plot", lambda: _plot(model), "the data alone", lambda: _bare_plot(x, y)
    yield "save", lambda: model.save(path), "np.savez", lambda: np.savez(f"{path}.npz", x=x, y=y)
    yield "load", lambda: gp.load(path), "np.load", lambda: dict(np.load(f"{path}.npz"))


def _exact(kernel, theirs, x, y, xo, path):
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
        _afresh(model)()
        model.loo()

    yield "log_lh", _afresh(model, "log_lh"), PEER, likelihood(False)
    yield "gradient", _afresh(model, "dloglh_dtheta"), PEER, likelihood(True)
    yield "Hessian", _afresh(model, "d2loglh_dtheta2"), "LAPACK", hessian_floor
    yield "loo", leave_one_out, "LAPACK", inverse
    yield "Kxx", _afresh(model, "Kxx"), PEER, lambda: theirs(x)
    yield "mean", lambda: model.mean(xo), PEER, lambda: peer.predict(xo)
    yield "var", lambda: model.var(xo), PEER, lambda: peer.predict(xo, return_std=True)
    yield "cov", lambda: model.cov(few), PEER, lambda: peer.predict(few, return_cov=True)
    yield "sample", lambda: model.sample(few, 10), PEER, lambda: peer.sample_y(few, 10)
    for name in ("dm_dtheta", "dm_dx"):
        yield name, partial(getattr(model, name), xo), "mean", lambda: model.mean(xo)
    for name in ("dvar_dx", "slope_var"):
        yield name, partial(getattr(model, name), few), "var", lambda: model.var(few)
    yield from _common(model, x, y, path)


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
    yield "GPRegressor pickle", lambda: pickle.dumps(estimator), PEER, lambda: pickle.dumps(peer)


def _large(model, x, y, xo, path):
    """A model whose time is linear in n, beside its own likelihood."""
    unit = "log_lh", _afresh(model, "log_lh")
    yield "gradient", _afresh(model, "dloglh_dtheta"), *unit
    yield "Hessian", _afresh(model, "d2loglh_dtheta2"), *unit
    yield "mean", lambda: model.mean(xo), *unit
    yield "var", lambda: model.var(xo), *unit
    yield "sample", lambda: model.sample(xo[:500], 3), *unit
    yield from _common(model, x, y, path)


def _evidence(x, y, xo, path):
    basis = gp.GaussianBasis(np.linspace(-3, 3, 30), 0.3)
    model, peer = gp.EvidenceApproximation(basis, x, y), BayesianRidge(fit_intercept=False)

    def fit():
        peer.fit(basis(x), y)

    yield "fit", lambda: gp.EvidenceApproximation(basis, x, y).fit(), PEER, fit
    yield "EvidenceRegressor fit", lambda: EvidenceRegressor(basis).fit(x, y), PEER, fit
    yield "mean", lambda: model.mean(xo), PEER, lambda: peer.predict(basis(xo))
    yield "var", lambda: model.var(xo), PEER, lambda: peer.predict(basis(xo), return_std=True)
    yield "loo", model.loo, "Phi", lambda: basis(x)
    yield from _common(model, x, y, path)


def _groups(n, path):
    for label, d, ours, theirs in _kernels():
        x, y = simulate(n, d)
        yield f"GP, {label}, n={n}", _exact(ours, theirs, x, y, simulate(n, d, 1)[0], path)
    yield f"PRML kernel, n={n}", _fronts(*simulate(n, 2), simulate(n, 2, 1)[0])
    n, xo = 100 * n, simulate(n, 1, 1)[0]
    x, y = simulate(n, 1)
    yield f"EvidenceApproximation, n={n}", _evidence(x, y, xo, path)
    kernel = gp.MaternKernel(1, 0.5, nu=1.5)
    model = gp.GP(kernel, x, y, NOISE, solver="statespace")
    yield f"GP in state space, n={n}", _large(model, x, y, xo, path)
    model = gp.SparseGP(kernel, x, y, NOISE, inducing=64)
    yield f"SparseGP, n={n}", _large(model, x, y, xo, path)


def run(options):
    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for n in (30,) if options.quick else (150, 1500):
            for title, rows in _groups(n, Path(folder) / "model"):
                table = Table(title, ["ms", "peak MB", "          beside", "its ms", "ours/its"])
                for label, ours, other, theirs in rows:
                    peak = peak_memory(ours)  # which also compiles whatever needs it
                    mine, its = best_time(ours), best_time(theirs)
                    table.row(label, [1e3 * mine, peak / 1e6, other, 1e3 * its, mine / its])
