"""Fitted means and noise objects: against george and celerite2, a transit, and missed orbits."""

import time
import warnings
from functools import partial

import numpy as np
from scipy import optimize

import gp

from ..hard_fits import active_star
from ..measure import best_time, peak_memory, race
from ..report import Table

DEFAULT = False
PARAMS = np.array([1.2, 0.8, 2.0, 7.3, 3.0, 0.1])  # h, w, the wave's a, period and epoch, s


class Wave(gp.FormulaMean):
    domains = {"period": "period", "epoch": "location"}

    def formula(self, x, a, period, epoch):
        return a * np.sin(2 * np.pi * (x - epoch) / period)


class Transit(gp.FormulaMean):
    differences = True
    domains = {"t0": "location", "period": "period", "rp": "positive", "a": (1, None), "b": (0, 1)}

    def formula(self, x, t0, period, rp, a, b):
        import batman

        p = batman.TransitParams()
        p.t0, p.per, p.rp, p.a, p.inc = t0, period, rp, a, np.degrees(np.arccos(b / a))
        p.ecc, p.w, p.u, p.limb_dark = 0, 90, [0.38, 0.21], "quadratic"
        return batman.TransitModel(p, x).light_curve(p) - 1


def run(options):
    table = Table("log_lh + gradient with a fitted wave (ms)", ["gp", "peer", "speed-up"])
    sizes = [(_george, 200), (_george, 1000), (_celerite, 10**4), (_celerite, 10**6)]
    for peer, n in sizes[::2] if options.quick else sizes:
        rng = np.random.default_rng(0)
        x = np.sort(rng.uniform(0, n / 10, n))
        y = Wave(*PARAMS[2:5])(x) + np.sin(x) + 0.1 * rng.standard_normal(n)
        solver = "dense" if peer is _george else "statespace"
        ours, theirs = race({"gp": _ours(x, y, solver), "peer": peer(x, y)}).values()
        table.row(f"{peer.__name__[1:]}, n={n}", [1e3 * ours, 1e3 * theirs, theirs / ours])
    _transit(options)
    _groups(300 if options.quick else 2000)
    _missed_orbits(2 if options.quick else 30)


def _ours(x, y, solver):
    model = gp.GP(gp.MaternKernel(nu=1.5), x, y, prior_mean=Wave(), solver=solver)

    def job():
        model._forget()
        model.params = PARAMS
        return model.log_lh, model.dloglh_dtheta

    return job


def _george(x, y):
    import george

    class Mean(george.modeling.Model):
        parameter_names = ("a", "period", "epoch")

        def get_value(self, t):
            return self.a * np.sin(2 * np.pi * (t - self.epoch) / self.period)

        def compute_gradient(self, t):
            phase = 2 * np.pi * (t - self.epoch) / self.period
            slope = -self.a * np.cos(phase) / self.period
            return np.array([np.sin(phase), slope * phase, slope * 2 * np.pi])

    h, w, *wave, s = PARAMS
    kernel = h**2 * george.kernels.Matern32Kernel(w**2)
    model = george.GP(
        kernel, mean=Mean(*wave), fit_mean=True, white_noise=2 * np.log(s), fit_white_noise=True
    )
    model.compute(x)
    native = model.get_parameter_vector()

    def job():
        model.set_parameter_vector(native)
        value, g = model.log_likelihood(y), model.grad_log_likelihood(y)
        return value, np.array([2 * g[4] / h, 2 * g[5] / w, *g[:3], 2 * g[3] / s])

    return job


def _celerite(x, y):
    import jax
    import jax.numpy as jnp
    from celerite2.jax import GaussianProcess, terms

    jax.config.update("jax_enable_x64", True)

    @jax.jit
    @jax.value_and_grad
    def evaluate(p, x, y):
        model = GaussianProcess(terms.Matern32Term(sigma=p[0], rho=p[1], eps=1e-3))
        model.compute(x, diag=p[5] ** 2, check_sorted=False)
        return model.log_likelihood(y - p[2] * jnp.sin(2 * np.pi * (x - p[4]) / p[3]))

    data = jnp.asarray(x), jnp.asarray(y)
    return lambda: tuple(map(np.asarray, evaluate(PARAMS, *data)))


def _light_curve(options):
    """From a CSV file named tess*.csv (time, flux, error) if there is one, and else simulated."""
    if paths := sorted(options.data.glob("tess*.csv")) if options.data else []:
        return np.loadtxt(paths[0], delimiter=",", skiprows=1, unpack=True)
    t = 1354 + np.arange(2000 if options.quick else 18_000) / 720
    truth = Transit(1355.1845, 1.33823, 0.152, 5.3, 0.3)
    star = gp.GP(gp.MaternKernel(5e-4, 0.4, 1.5), prior_mean=[1, truth], solver="statespace")
    return t, star.sample(t, noise=True, yerr=0.0027, rng=0)[0], np.full(len(t), 0.0027)


def _transit(options):
    import celerite2

    t, flux, error = _light_curve(options)
    guess = [1355.18, 1.338, 0.15, 5.5, 0.2]

    def ours(restarts):
        mean = ["constant", Transit(*guess)]
        model = gp.GP(gp.MaternKernel(1e-3, 0.5, 1.5), t, flux, yerr=error, prior_mean=mean)
        result = model.fit(fixed="s", restarts=restarts)
        _ = result.stderr
        return np.r_[np.log(model.params[:2]), model.params[2:-1], model.mean_coef]

    def cost(p):
        term = celerite2.terms.Matern32Term(sigma=np.exp(p[0]), rho=np.exp(p[1]))
        model = celerite2.GaussianProcess(term, t, yerr=error, check_sorted=False)
        return -model.log_likelihood(flux - p[7] - Transit().formula(t, *p[2:7]))

    def theirs(bounded):
        bounds = [(-15, 0), (-8, 5), (1355, 1355.4), (1.3, 1.4), (0.01, 0.5), (1, 20), (0, 1)]
        start = [np.log(1e-3), np.log(0.5), *guess, 1]
        return optimize.minimize(cost, start, bounds=[*bounds, (0.9, 1.1)] if bounded else None).x

    table = Table(f"A transit in {len(t):,} points", ["seconds", "celerite2's log_lh"])
    jobs = {
        "gp, with errors": partial(ours, None),
        "the same, restarts=0": partial(ours, 0),
        "SciPy's BFGS, celerite2": partial(theirs, False),
        "L-BFGS-B within bounds": partial(theirs, True),
    }
    for label, job in jobs.items():
        log_lh = -cost(job())
        table.row(label, [best_time(job), f"{log_lh:.2f}"])


def _groups(n):
    rng = np.random.default_rng(0)
    x, y = np.column_stack([rng.uniform(0, 50, n), np.arange(n) % 20]), rng.standard_normal(n)
    table = Table(f"The Hessian at n = {n}", ["seconds", "n × n matrices"])
    for label, noise in [("one level", 1), ("20 groups", gp.GroupNoise(range(20), columns=1))]:

        def job(noise=noise):
            return gp.GP(gp.RBFKernel(columns=0), x, y, noise).d2loglh_dtheta2

        job()
        table.row(label, [best_time(job), peak_memory(job) / (8 * n * n)])


def _missed_orbits(count):
    """A fit with no guess of the orbit misses if it ends 1 below a climb from the truth."""
    table, misses = Table("Orbits under stellar activity", ["missed", "of", "s each"]), 0
    start = time.perf_counter()
    for seed in range(100, 100 + count):
        informed, blind = active_star(seed)
        with warnings.catch_warnings(action="ignore"):
            misses += blind.fit().log_lh < informed.fit(restarts=0).log_lh - 1
    table.row("no guess of the orbit", [int(misses), count, (time.perf_counter() - start) / count])
