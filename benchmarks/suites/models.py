"""Each kind of model from its data to its picture, at three sizes. It takes twenty minutes.

The first row of each table is a plain GP, which is the yardstick for the others.
"""

import copy
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gp

from ..measure import LONG, best_time, traced
from ..report import Table
from .operations import afresh, rendered

DEFAULT = False
NEW_POINTS = 1000


class Decay(gp.FormulaMean):
    domains = {"tau": "positive"}

    def formula(self, x, a, tau):
        return a * np.exp(-x / tau)


def survey(n, span, seed=0):
    """A frame of two coordinates and a label; and a function of the first, and of both."""
    rng = np.random.default_rng(seed)
    t, u = rng.uniform(0, span, n), rng.uniform(0, 30, n)
    rows = pd.DataFrame({"t": t, "u": u, "site": rng.choice(["a", "b", "c"], n)})
    waves = rng.standard_normal((2, 40)) * np.geomspace(0.1, 1.5, 40)
    phases = rng.uniform(0, 2 * np.pi, 40)
    line = sum(np.cos(t * k + phase) for k, phase in zip(waves[0], phases, strict=True))
    field = sum(np.cos(t * k[0] + u * k[1] + p) for k, p in zip(waves.T, phases, strict=True))
    return rows, line / 5, field / 5, 0.2 * rng.standard_normal(n), rng


def series(n, span):
    """Label, and a call that builds the model. Their kernels see one column."""
    rows, f, _, noise, rng = survey(n, span)
    t, both, K = rows.t, rows[["t", "site"]], partial(gp.MaternKernel, nu=1.5)
    level = rows.site.map({"a": 1.0, "b": 2.0, "c": 0.5})
    y, curve = f + noise, 5 * np.exp(-5 * t / span)
    yield "GP", lambda: gp.GP(K(), t, y, 0.2)
    yield "GroupNoise", lambda: gp.GP(K(), both, f + level * noise, gp.GroupNoise(rows.site, 0.2))
    varying = partial(gp.VaryingNoise, np.linspace(0, span, 3), 0.2)
    yield "VaryingNoise", lambda: gp.GP(K(), t, f + noise * (1 + t / span), varying())
    yield "FormulaMean", lambda: gp.GP(K(), t, y + curve, 0.2, prior_mean=Decay(4, span / 4))
    yield (
        "GroupKernel",
        lambda: gp.GP(K() * gp.GroupKernel(rows.site), both, level * f + noise, 0.2),
    )
    spots = f + np.sin(t) + np.sin(2 * t) / 2 + noise
    yield "RotationKernel", lambda: gp.GP(gp.RotationKernel(1, 6, 1, 1, 0.5), t, spots, 0.2)
    classes, counts = 3 * f > rng.logistic(size=n), rng.poisson(np.exp(f + 1))
    yield "Bernoulli", lambda: gp.LatentGP(K(), t, classes, gp.Bernoulli())
    yield "Poisson", lambda: gp.LatentGP(K(), t, counts, gp.Poisson(), prior_mean="constant")
    wild = f + 0.2 * rng.standard_t(2, n)
    yield "StudentT", lambda: gp.LatentGP(K(), t, wild, gp.StudentT(0.2))


def dense(n):
    for label, build in series(n, 30):
        yield label, partial(_with_dense_solver, build)
    rows, _, f, noise, _ = survey(n, 30)
    x, y = rows[["t", "u"]], f + noise
    yield "rotated", lambda: gp.GP(gp.MaternKernel(1, [2, 3]).rotated(), x, y, 0.2)
    yield "on_sphere", lambda: gp.GP(gp.MaternKernel(1, 300).on_sphere(), x, y, 0.2)


def _with_dense_solver(build):
    model = build()
    model.solver = "dense"
    return model


def linear(n):
    yield from series(n, n / 30)
    rows, _, f, noise, _ = survey(n, 30)
    x, y = rows[["t", "u"]], f + noise
    yield "NeighbourGP", lambda: gp.NeighbourGP(gp.MaternKernel(1, [2, 3]), x, y, 0.2)
    smooth = np.sin(rows.t / 3) * np.cos(rows.u / 4) + noise
    yield "SparseGP", lambda: gp.SparseGP(gp.RBFKernel(1, [4, 5]), x, smooth, 0.2)


def jobs(build, path):
    """In a user's order. Each job starts from the state that a user's first call would find."""
    model, found = build(), []
    start, table = model.params, model.x.reshape(len(model.x), -1)
    xo = survey(NEW_POINTS, table[:, 0].max(), seed=1)[0]
    xo = xo.t if model.x.ndim == 1 else xo

    def fit():
        model.params = start
        found[:] = [model.fit(progress=False)]

    def anew(job):
        """On a result that has kept nothing of earlier calls."""
        return lambda: job(copy.deepcopy(found[0]))

    yield "build", build
    yield "log_lh", afresh(model, "log_lh")
    yield "gradient", afresh(model, "dloglh_dtheta")
    yield "Hessian", afresh(model, "d2loglh_dtheta2")
    yield "fit", fit
    yield "print", anew(str)
    yield "result.predict", anew(lambda result: result.predict(xo))
    yield "predict", lambda: (afresh(model)(), model.predict(xo))
    yield "sample", lambda: model.sample(xo[:300], 3)
    yield "plot", rendered(model.plot)
    yield "save, load", lambda: (model.save(path), gp.load(path))


def report(title, models, path, measure):
    table, peaks = None, []
    for label, build in models:
        found = {name: measure(job) for name, job in jobs(build, path)}
        table = table or Table(f"{title} (ms)", list(found))
        table.row(label, [1e3 * seconds for seconds, _ in found.values()])
        peaks.append((label, [peak / 1e6 for _, peak in found.values() if peak]))
    if measure is traced:
        table = Table(f"{title}, peak MB", list(found))
        for row in peaks:
            table.row(*row)


def run(options):
    def fastest(job):
        start = time.perf_counter()
        job()  # which may compile
        if (seconds := time.perf_counter() - start) > 5 * LONG:
            return seconds, None
        return best_time(job), None

    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name, models, usual in ("Dense", dense, 300), ("Linear in n", linear, 100_000):
            sizes = [usual // 10] if options.quick else [usual // 10, usual, 10 * usual]
            for n in sizes:
                measure = traced if n > usual else fastest
                report(f"{name}, n={n}", models(n), Path(folder) / "model", measure)
