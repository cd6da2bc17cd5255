"""Co-kriging against GPy, RotationKernel against celerite2, and the Meuse survey from --data."""

from functools import partial

import celerite2
import GPy
import numpy as np
import pandas as pd
from celerite2 import jax as celerite2_jax

import gp

from ..contenders import Ours
from ..contenders.series import Celerite
from ..measure import best_time, race
from ..problems import Problem
from ..report import RaceTable, Table


def run(options):
    jobs = {
        f"2 outputs, n={n}": _simulated(2, n) for n in ([200] if options.quick else [400, 1000])
    }
    if not options.quick:
        jobs["4 outputs, n=600"] = _simulated(4, 600)
    if options.data and (path := options.data / "meuse.csv").exists():
        jobs["Meuse, n=207"] = _zinc_and_lead(meuse := pd.read_csv(path))
        _meuse(meuse)
    _cokriging(jobs)
    _rotation(10**3 if options.quick else 10**5)
    _growth([10**3, 10**4] if options.quick else [10**4, 10**5, 10**6])


def _simulated(count, n):
    """Correlated outputs at different places; and 300 more places of the last, without noise."""
    rng = np.random.default_rng(0)
    output = np.append(np.arange(n) * count // n, [count - 1] * 300)
    x = np.column_stack([rng.uniform(0, 1, (len(output), 2)), output])
    groups, mixing = gp.GroupKernel(range(count), columns=2), rng.uniform(0.5, 1.5, count)
    mixing[1::2] *= -1
    groups.matrix = np.outer(mixing, mixing) + 0.2 * np.eye(count)
    K = gp.MaternKernel(1, 0.2, 1.5, columns=[0, 1]) * groups
    f = np.linalg.cholesky(K(x, x)) @ rng.standard_normal(len(x))
    return x[:n], f[:n] + 0.2 * rng.standard_normal(n), x[n:], f[n:]


def _zinc_and_lead(meuse):
    """Log lead at all sites and log zinc at every third, each centred; and the other zinc."""
    sites, known = meuse[["x", "y"]].to_numpy() / 1000, np.arange(len(meuse)) % 3 == 0
    lead, zinc = np.log(meuse.lead.to_numpy()), np.log(meuse.zinc.to_numpy())
    lead, zinc = lead - lead.mean(), zinc - zinc[known].mean()
    x = [np.column_stack([sites, np.full(len(sites), k)]) for k in (0, 1)]
    return np.vstack([x[0], x[1][known]]), np.append(lead, zinc[known]), x[1][~known], zinc[~known]


def _ours(x, y, nugget=False, **options):
    def outputs(space):
        return space * gp.GroupKernel(x[:, 2], columns=2)

    K, s = outputs(gp.MaternKernel(nu=1.5, columns=[0, 1])), gp.GroupNoise(x[:, 2], columns=2)
    if nugget:
        K, s = K + outputs(gp.RBFKernel(w=1e-6, name="nugget", columns=[0, 1])), 0
        options["fixed"] = ["nugget.w", "s"]
    model = gp.GP(K, x, y, s)
    return model.fit(**options).log_lh, model.mean


def _gpy(x, y):
    """Rank 1 and a diagonal, which is its default, and holds the simulated matrices."""
    np.random.seed(0)  # noqa: NPY002  (GPy draws its starting loadings)
    rows = [x[:, 2] == k for k in np.unique(x[:, 2])]
    kernel = GPy.util.multioutput.ICM(2, len(rows), GPy.kern.Matern32(2))
    data = [x[each, :2] for each in rows], [y[each, None] for each in rows]
    model = GPy.models.GPCoregionalizedRegression(*data, kernel=kernel)
    model.optimize()
    return model.log_likelihood(), lambda xo: model.predict_noiseless(xo)[0][:, 0]


def _rmse(errors):
    return float(np.sqrt(np.mean(errors**2)))


def _cokriging(jobs):
    fits = {"GPy": _gpy, "gp": _ours, "gp, restarts=0": lambda x, y: _ours(x, y, restarts=0)}
    for label, (x, y, xo, truth) in jobs.items():
        table, times = Table(f"Co-kriging: {label}", ["seconds", "speed-up", "log_lh", "RMSE"]), {}
        for name, fit in fits.items():
            log_lh, mean = fit(x, y)
            times[name] = best_time(partial(fit, x, y))
            cells = times[name], times["GPy"] / times[name], f"{log_lh:.4f}"
            table.row(name, [*cells, _rmse(mean(xo) - truth)])


def _meuse(meuse):
    table = Table("Meuse, log zinc, Matérn-3/2", ["log_lh", "RMSE"])
    K = gp.MaternKernel(w=[1, 1], nu=1.5).rotated()
    result = gp.GP(K, meuse[["x", "y"]], np.log(meuse.zinc), prior_mean="constant").fit()
    w = K.get_param("w")
    table.row("rotated, all sites", [f"{result.log_lh:.3f}", None])
    x, y, xo, truth = _zinc_and_lead(meuse)
    alone = gp.GP(gp.MaternKernel(nu=1.5), x[len(meuse) :, :2], y[len(meuse) :])
    fits = {
        "a third of the sites": (alone.fit().log_lh, lambda xo: alone.mean(xo[:, :2])),
        "with lead at all": _ours(x, y),
        "and a correlated nugget": _ours(x, y, nugget=True),
    }
    for label, (log_lh, mean) in fits.items():
        table.row(label, [f"{log_lh:.3f}", _rmse(mean(xo) - truth)])
    angle = (K.angle + np.pi / 2 * w.argmax()) % np.pi
    print(f"Rotated: scales {w.max():.1f} and {w.min():.1f}, the longer at {angle:.4f} rad")


class _Rotation(Celerite):
    def value(self, native):
        model = celerite2.GaussianProcess(_term(celerite2.terms, native))
        model.compute(self.problem.x[:, 0], diag=native[-1] ** 2, check_sorted=False)
        return model.log_likelihood(self.problem.y)

    def _log_lh(self, params, x, y):
        model = celerite2_jax.GaussianProcess(_term(celerite2_jax.terms, params))
        model.compute(x, diag=params[-1] ** 2, check_sorted=False)
        return model.log_likelihood(y)


def _term(terms, p):
    return terms.RotationTerm(sigma=p[0], period=p[1], Q0=p[2], dQ=p[3], f=p[4])


def _rotation(n):
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, n / 10, n))
    y = np.sin(t) + 0.1 * rng.standard_normal(n)
    problem = Problem("rotation", gp.RotationKernel(1.2, 6, 2, 1, 0.5), t[:, None], y)
    entrants = Ours(problem, "statespace"), _Rotation(problem)
    table = RaceTable(f"RotationKernel, n = {n}", [_Rotation])
    table.add("log_lh", race({each.name: each.value_job() for each in entrants}))
    table.add("log_lh + gradient", race({each.name: each.gradient_job() for each in entrants}))


def _growth(sizes):
    table = Table("Matérn-3/2 × GroupKernel of three bands", ["ns a point"])
    for n in sizes:
        rng = np.random.default_rng(0)
        x = np.column_stack([np.sort(rng.uniform(0, n / 10, n)), rng.integers(3, size=n)])
        K = gp.MaternKernel(nu=1.5, columns=0) * gp.GroupKernel(range(3), rho=0.5, columns=1)
        model = gp.GP(K, x, np.sin(x[:, 0]), 0.1, solver="statespace")

        def job(model=model):
            model.s *= 1.0001
            return model.log_lh, model.dloglh_dtheta

        job()
        table.row(f"log_lh + gradient, n={n:.0e}", [1e9 * best_time(job) / n])
