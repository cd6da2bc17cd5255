"""Seeded problems whose likelihoods have several maxima. Each is drawn from a known model."""

from functools import partial
from typing import NamedTuple

import numpy as np

import gp
from gp import CosineKernel, ExpSineSquaredKernel, MaternKernel, RBFKernel

SPAN = 100


class Problem(NamedTuple):
    truth: gp.Kernel
    x: np.ndarray
    y: np.ndarray
    s: float
    fixed: tuple[str, ...]

    def fitted(self, informed=False, **options):
        """By plain maximum likelihood, from parameters of 1 or else from the true ones."""
        K = self.truth.copy()
        if not informed:
            K.params = np.ones(len(K.params))
        s = self.s if informed or self.fixed else 0
        model = gp.GP(K, self.x, self.y, s, prior_mean="constant")
        return model.fit(self.fixed, priors=None, progress=False, **options)


def _between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _drawn(rng, truth, x, s, known_noise=False):
    C = truth(x, x) + s**2 * np.eye(len(x))
    y = np.linalg.cholesky(C) @ rng.standard_normal(len(x))
    return Problem(truth, x, y, s, ("s",) * known_noise)


def _periodic(clustered, seed):
    """A pattern alone, one that drifts, one under a trend of up to 40 times its size, or two."""
    rng = np.random.default_rng([seed, clustered])
    n, period = rng.integers(40, 131), _between(rng, 5, 25)
    x = rng.uniform(0, SPAN, n)
    if clustered:  # into four seasons, as long as a period or shorter
        seasons = SPAN * (np.arange(4) + rng.uniform(0, 0.5, 4)) / 4
        x = rng.choice(seasons, n) + rng.uniform(0, min(period * rng.uniform(0.5, 1), 12), n)
    pattern = ExpSineSquaredKernel(1, _between(rng, 0.6, 2), period)
    truth = [
        pattern,
        RBFKernel(1, period * _between(rng, 3, 10)) * pattern,
        RBFKernel(_between(rng, 2, 40), _between(rng, 25, 60)) + pattern,
        ExpSineSquaredKernel(_between(rng, 0.5, 2), 1.5, period * rng.uniform(0.3, 0.8)) + pattern,
    ][seed % 4]
    return _drawn(rng, truth, x, _between(rng, 0.03, 0.3), known_noise=seed % 5 == 0)


def _cycle(seed):
    """A cycle that more or less keeps its phase, beside short-lived departures."""
    rng = np.random.default_rng([seed, 2])
    cycle = MaternKernel(1, _between(rng, 50, 3000), 1.5) * CosineKernel(1, _between(rng, 5, 20))
    truth = cycle + MaternKernel(_between(rng, 0.5, 1), _between(rng, 1, 4), 1.5)
    return _drawn(rng, truth, np.arange(float(SPAN)), 0.05)


def _columns(seed):
    """A scale per column, of which some hardly matter."""
    rng = np.random.default_rng([seed, 3])
    n, d = rng.integers(30, 121), rng.integers(3, 11)
    truth = RBFKernel(1, [_between(rng, 15, 1000) for _ in range(d)])
    return _drawn(rng, truth, rng.uniform(0, SPAN, (n, d)), _between(rng, 0.05, 0.5))


def _detail(seed):
    """Structure so fine that it can pass for noise, alone or beside a long scale."""
    rng = np.random.default_rng([seed, 4])
    n, d = rng.integers(50, 151), 1 + seed % 2
    truth = RBFKernel(1, SPAN * n ** (-1 / d) * _between(rng, 0.3, 1.5))
    if seed % 4 > 1:
        truth = RBFKernel(_between(rng, 2, 20), 30) + truth
    return _drawn(rng, truth, rng.uniform(0, SPAN, (n, d)), _between(rng, 0.03, 0.5))


# For each family: what makes a problem from a seed, and how many there are.
FAMILIES = {
    "periodic": (partial(_periodic, False), 80),
    "clustered": (partial(_periodic, True), 250),
    "cycle": (_cycle, 30),
    "columns": (_columns, 40),
    "detail": (_detail, 40),
}


class Orbit(gp.FormulaMean):
    domains = {"period": "period", "t0": "location", "K": "positive", "e": (0, 1)}

    def formula(self, t, period, t0, K, e=0.1, omega=0.0):
        M = E = 2 * np.pi * (t - t0) / period
        for _ in range(7):
            E = E - (E - e * np.sin(E) - M) / (1 - e * np.cos(E))
        anomaly = 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(E / 2))
        return K * (np.cos(anomaly + omega) + e * np.cos(omega))


def active_star(seed):
    """Radial velocities of a spotted star with a planet: the true model, and one with no guess."""
    rng = np.random.default_rng(seed)
    t = 2_460_000 + rng.uniform(0, 150, 120)
    period, rotation = _between(rng, 1.5, 12), rng.uniform(15, 35)
    orbit = Orbit(period, t[0], rng.uniform(2, 6), rng.uniform(0.05, 0.5), rng.uniform(0, 6))
    spots = RBFKernel(4, 50) * ExpSineSquaredKernel(1, 1, rotation)
    y = gp.GP(spots, s=1.5, prior_mean=orbit).sample(t, noise=True, rng=rng)[0]
    blank = RBFKernel() * ExpSineSquaredKernel(period=round(rotation))
    return (
        gp.GP(spots, t, y, 1.5, prior_mean=["constant", orbit]),
        gp.GP(blank, t, y, prior_mean=["constant", Orbit()]),
    )
