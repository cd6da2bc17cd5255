"""Means and noise for tests, and a model of them in plain NumPy, to compare with.

The reference takes complex parameters, so its first derivatives are complex steps, exact to
rounding. Second derivatives are fourth-order differences of those.
"""

from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

import gp
from tests.support import assert_close, differences

SITES = ["east", "north", "south"]


def table(n, seed=0):
    """Unsorted times, and other columns that no kernel sees."""
    rng = np.random.default_rng(seed)
    columns = {"site": rng.permutation(np.resize(SITES, n)), "t": rng.uniform(0, 10, n)}
    return pd.DataFrame(columns | {"air": rng.uniform(1, 2, n), "run": np.resize([7, 3], n)})


def codes(x):
    return np.searchsorted(SITES, x.site.to_numpy(str))


class Decay(gp.FormulaMean):
    domains: ClassVar = {"tau": "positive"}

    def formula(self, x, a, tau):
        return a * np.exp(-x / tau)


class Offsets(gp.FormulaMean):
    def formula(self, x, offset):
        return offset[x.astype(int)]


class Gains(gp.FormulaMean):
    def formula(self, x, gain, power):
        return gain[x[:, 1].astype(int)] * x[:, 0] ** power


class Bump(gp.FormulaMean):
    """It turns its parameters into plain numbers, as compiled code would."""

    differences = True
    domains: ClassVar = {"at": "location", "w": "positive"}

    def formula(self, x, a, at, w):
        return float(a) * np.exp(-(((np.asarray(x) - float(at)) / float(w)) ** 2))


class Orbit(gp.FormulaMean):
    domains: ClassVar = {"period": "period", "e": (0, 0.95), "t0": "location"}

    def formula(self, x, K, period, e, omega, t0):
        M = np.mod(2 * np.pi * (x - t0) / period, 2 * np.pi)
        E = M.copy()
        for _ in range(50):
            step = (E - e * np.sin(E) - M) / (1 - e * np.cos(E))
            E -= step
            if np.max(abs(step)) < 1e-13:
                break
        f = 2 * np.arctan2(np.sqrt(1 + e) * np.sin(E / 2), np.sqrt(1 - e) * np.cos(E / 2))
        return K * (np.cos(f + omega) + e * np.cos(omega))


def orbit(t, K, period, e, omega, t0):
    """By fixed-point iteration, and without the true anomaly."""
    E = M = 2 * np.pi * (t - t0) / period
    for _ in range(60):
        E = M + e * np.sin(E)
    cos, sin = np.array([np.cos(E) - e, np.sqrt(1 - e * e) * np.sin(E)]) / (1 - e * np.cos(E))
    return K * ((cos + e) * np.cos(omega) - sin * np.sin(omega))


class Level(gp.FormulaMean):
    def formula(self, x, c):
        return c


class Known(gp.FormulaMean):
    def formula(self, x):
        return np.cos(x)


class Growing(gp.FormulaNoise):
    domains: ClassVar = {"rate": "real"}

    def formula(self, x, floor, rate):
        return floor * np.exp(rate * x)


class OpaqueNoise(gp.FormulaNoise):
    differences = True

    def formula(self, x, floor, power):
        return float(floor) * np.asarray(x) ** float(power)


class KnownNoise(gp.FormulaNoise):
    def formula(self, x):
        return 0.2 * x


class Case(NamedTuple):
    make: Callable
    plain: Callable  # of the columns and the parameters
    exact: bool = True


def varying(x, *s):
    logs, knots = np.log(s), [2, 5, 9]
    return np.exp(np.interp(x["t"].real, knots, logs))


MEANS = {
    "decay": Case(lambda: Decay(2, 5, columns="t"), lambda x, a, tau: a * np.exp(-x["t"] / tau)),
    "offsets": Case(
        lambda: Offsets([0.5, 0, -1], columns="site"), lambda x, *c: np.array(c)[x["site"]]
    ),
    "gains": Case(
        lambda: Gains([1, -0.5, 0.2], 1.5, columns=["air", "site"]),
        lambda x, *c: np.array(c)[x["site"]] * x["air"] ** c[3],
    ),
    "bump": Case(
        lambda: Bump(-1, 4, 1.5, columns="t"),
        lambda x, a, at, w: a * np.exp(-(((x["t"] - at) / w) ** 2)),
        exact=False,
    ),
    "orbit": Case(
        lambda: Orbit(1.5, 4.3, 0.4, -0.7, 1.1, columns="t"), lambda x, *p: orbit(x["t"], *p)
    ),
    "level": Case(lambda: Level(0), lambda x, c: c + 0 * x["t"]),
    "known": Case(lambda: Known(columns="t"), lambda x: np.cos(x["t"])),
}

NOISES = {
    "number": Case(lambda: 0.3, lambda x, s: s + 0 * x["t"]),
    "labels": Case(
        lambda: gp.GroupNoise(SITES, [0.2, 0.3, 0.5]), lambda x, *s: np.array(s)[x["site"]]
    ),
    "numbered": Case(
        lambda: gp.GroupNoise([7, 3, 5], [0.2, 0.9, 0.4], columns="run"),
        lambda x, a, _, b: np.where(x["run"] == 3, a, b),
    ),
    "varying": Case(lambda: gp.VaryingNoise([2, 5, 9], [0.2, 0.5, 0.3], columns="t"), varying),
    "growing": Case(
        lambda: Growing(0.5, -0.1, columns="t"), lambda x, a, b: a * np.exp(b * x["t"])
    ),
    "opaque": Case(
        lambda: OpaqueNoise(0.2, 1.5, columns="air"), lambda x, a, b: a * x["air"] ** b, False
    ),
    "known": Case(lambda: KnownNoise(columns="air"), lambda x: 0.2 * x["air"]),
}


def columns_of(x):
    return {name: x[name].to_numpy() for name in ("t", "air", "run")} | {"site": codes(x)}


def steps(function, point):
    """Complex-step derivatives, along a new first axis."""
    return np.array([function(point + 1e-30j * unit).imag / 1e-30 for unit in np.eye(len(point))])


class Reference:
    """A Matérn 3/2 kernel of t, some means and a noise; with ``basis``, also air² + 0.5 + b·air."""

    def __init__(self, means, noise, basis=False, errors=False, n=14, seed=0):
        self.means, self.noise, self.basis = [MEANS[m] for m in means], NOISES[noise], basis
        self.exact = all(case.exact for case in (*self.means, self.noise))
        self.x, rng = table(n, seed), np.random.default_rng(seed)
        self.y = np.sin(self.x.t.to_numpy()) + 0.3 * rng.standard_normal(n)
        self.yerr = rng.uniform(0.05, 0.2, n) if errors else None
        own = [case.make().params for case in self.means]
        s = self.noise.make()
        self.cuts = np.cumsum([2, *map(len, own)])
        self.params = np.concatenate([[1.2, 1.7], *own, getattr(s, "params", [s])])

    def model(self, kind=gp.GP, rows=slice(None), **settings):
        mean = [case.make() for case in self.means]
        if self.basis:
            basis = gp.PolynomialBasis(1, columns="air", bias=False)
            mean = [basis, *mean, 0.5, lambda x: x[:, 2] ** 2]
        K, s = gp.MaternKernel(1.2, 1.7, nu=1.5, columns="t"), self.noise.make()
        yerr = None if self.yerr is None else self.yerr[rows]
        x, y = self.x[rows], self.y[rows]
        return kind(K, x, y, s, yerr=yerr, prior_mean=mean or None, **settings)

    def kernel(self, p, a, b):
        d = a["t"][:, None] - b["t"]
        r = np.sqrt(3) * d * np.sign(d.real) / p[1]
        return p[0] ** 2 * (1 + r) * np.exp(-r)

    def formulas(self, p, x):
        own = np.split(p, self.cuts)[1:-1]
        return [case.plain(x, *each) for case, each in zip(self.means, own, strict=True)]

    def variance(self, p, x):
        return self.noise.plain(x, *p[self.cuts[-1] :]) ** 2

    def fixed(self, p, x):
        return sum(self.formulas(p, x), self.basis * (0.5 + x["air"] ** 2))

    def design(self, x):
        return x["air"][:, None][:, : int(self.basis)]

    @cached_property
    def columns(self):
        return columns_of(self.x)

    def solved(self, p, rows=slice(None)):
        x = {name: column[rows] for name, column in self.columns.items()}
        known = 0 if self.yerr is None else self.yerr[rows] ** 2
        C = self.kernel(p, x, x) + np.diag(self.variance(p, x) + known)
        H, r, inverse = self.design(x), self.y[rows] - self.fixed(p, x), np.linalg.inv(C)
        A = H.T @ inverse @ H
        beta = np.linalg.solve(A, H.T @ inverse @ r)
        return x, H, inverse, A, beta, r - H @ beta

    def log_lh(self, p):
        _, H, inverse, A, _, r = self.solved(p)
        log_det = np.log(np.linalg.det(A) / np.linalg.det(inverse))
        return -(r @ inverse @ r + log_det + (len(r) - H.shape[1]) * np.log(2 * np.pi)) / 2

    def predicted(self, p, xo, rows=slice(None)):
        """The kernel's part of the mean, the whole mean, and the covariance."""
        x, H, inverse, A, beta, r = self.solved(p, rows)
        cross, Ho = self.kernel(p, xo, x), self.design(xo)
        R = Ho - cross @ inverse @ H
        cov = self.kernel(p, xo, xo) - cross @ inverse @ cross.T + R @ np.linalg.solve(A, R.T)
        return cross @ inverse @ r, cross @ inverse @ r + self.fixed(p, xo) + Ho @ beta, cov

    def check(self, model, tolerance=1e-9):
        """All that every model with a kernel answers."""
        p, new = self.params, table(5, 99)
        first, second = (tolerance, 100 * tolerance) if self.exact else (1e-5, 1e-4)
        xo = columns_of(new)
        assert_close(model.params, p, 0)
        assert_close(model.log_lh, self.log_lh(p), tolerance)
        assert_close(model.dloglh_dtheta, steps(self.log_lh, p), first)
        hessian = differences(lambda at: steps(self.log_lh, at), p, 3e-4)
        sparse = isinstance(model, gp.SparseGP)  # whose Hessian is made of differences
        assert_close(model.d2loglh_dtheta2, hessian, max(second, 1e-5 * sparse))

        of_kernel, mean, cov = self.predicted(p, xo)
        noise = self.variance(p, xo) + (0 if self.yerr is None else np.median(self.yerr) ** 2)
        assert_close(model.mean(new), mean, tolerance)
        assert_close(model.var(new), cov.diagonal(), tolerance)
        assert_close(model.cov(new, noise=True), cov + np.diag(noise), tolerance)
        assert_close(model.predict(new).std ** 2, cov.diagonal() + noise, tolerance)
        dm = steps(lambda at: self.predicted(at, xo)[1], p)
        S = np.eye(len(p)) + 0.5
        assert_close(model.var(new, param_cov=S), (cov + dm.T @ S @ dm).diagonal(), first)

        assert_close(model.mean(new, component=model.K), of_kernel, tolerance)
        rest = model.mean(new, component="prior_mean")
        assert_close(rest + of_kernel, mean, tolerance)
        formulas = [each for each in model.prior_mean or () if isinstance(each, gp.FormulaMean)]
        for formula, expected in zip(formulas, self.formulas(p, xo), strict=True):
            assert_close(model.mean(new, component=formula), expected, tolerance)
            assert not model.var(new, component=formula).any()

        draws, total = model.sample(new, 4000, rng=0, noise=True), cov.diagonal() + noise
        assert (abs(draws.mean(axis=0) - mean) < 5 * np.sqrt(total / 4000)).all()
        assert (abs(draws.var(axis=0) / total - 1) < 5 * np.sqrt(2 / 4000)).all()
        assert model.mean(new[:0]).shape == model.var(new[:0], noise=True).shape == (0,)
        if isinstance(model, gp.GP):
            self._check_exact(model, new, dm, tolerance, first)

    def _check_exact(self, model, new, dm, tolerance, first):
        p, xo, n = self.params, columns_of(new), len(self.y)
        assert_close(model.dm_dtheta(new), dm, first)
        slopes = np.zeros(new.shape)
        for name in ("t", "air"):
            moved = self.predicted(p, xo | {name: xo[name] + 1e-30j})[1]
            slopes[:, new.columns.get_loc(name)] = moved.imag / 1e-30
        assert_close(model.dm_dx(new), slopes, first)
        loo = model.loo()
        for i in (0, n - 1):
            row = columns_of(self.x[i : i + 1])
            _, mean, cov = self.predicted(p, row, np.arange(n) != i)
            noise = self.variance(p, row) + (0 if self.yerr is None else self.yerr[i] ** 2)
            assert_close([loo.mean[i], loo.var[i]], [mean[0], (cov[0] + noise)[0]], tolerance)
