"""The kernels and data that every contender is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import gp

NOISE = 0.1
DIMENSIONS = (1, 8)


class Terms(NamedTuple):
    """A stationary kernel in the terms from which each peer builds its own."""

    family: str
    variance: float
    w: np.ndarray | None = None
    alpha: float | None = None
    period: float | None = None


@dataclass
class Problem:
    label: str
    kernel: gp.Kernel
    x: np.ndarray
    y: np.ndarray
    terms: Callable[[np.ndarray], Terms] | None = None  # of the kernel's parameters

    @property
    def params(self):
        return np.append(self.kernel.params, NOISE)

    @property
    def d(self):
        return self.x.shape[1]


def _matern(nu):
    return (
        lambda w: gp.MaternKernel(1.2, w, nu=nu),
        lambda p: Terms(f"matern{nu}", p[0] ** 2, p[1:]),
    )


def _gaussian(w):
    return gp.GaussianKernel(1.2 * np.prod(2 * np.pi * w**2) ** 0.25, w)  # a variance of 1.2²


# For each name: our kernel, given a length scale per column; and its parameters as Terms.
KERNELS = {
    "rbf": (lambda w: gp.RBFKernel(1.2, w), lambda p: Terms("rbf", p[0] ** 2, p[1:])),
    "gaussian": (
        _gaussian,
        lambda p: Terms("rbf", p[0] ** 2 / (2 * np.pi * p[1:] ** 2).prod() ** 0.5, p[1:]),
    ),
    **{f"matern{nu}": _matern(nu) for nu in (0.5, 1.5, 2.5, 3.5)},
    "rq": (
        lambda w: gp.RationalQuadraticKernel(1.2, w, 1.5),
        lambda p: Terms("rq", p[0] ** 2, p[1:-1], alpha=p[-1]),
    ),
    "expsine": (
        lambda w: gp.ExpSineSquaredKernel(1.2, np.mean(w), 7.0),
        lambda p: Terms("expsine", p[0] ** 2, p[1:2], period=p[2]),
    ),
    "periodic": (
        lambda w: gp.PeriodicKernel(1.2, np.mean(w), 1.1),
        lambda p: Terms("expsine", p[0] ** 2, p[1:2], period=2 * np.pi * p[2]),
    ),
    "cosine": (
        lambda w: gp.CosineKernel(1.2, 7.0),
        lambda p: Terms("cosine", p[0] ** 2, period=p[1]),
    ),
}


def simulate(n, d, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (n, d))
    return x, np.sin(x).sum(axis=1) / np.sqrt(d) + NOISE * rng.standard_normal(n)


def stationary(name, x, y):
    build, terms = KERNELS[name]
    n, d = x.shape
    # Scales grow with √d, as distances do, so that the points stay correlated.
    w = np.sqrt(d) * np.linspace(0.8, 1.3, d)
    return Problem(f"{name} n={n} d={d}", build(w if d > 1 else w[0]), x, y, terms)


def stationary_problems(n, names=KERNELS):
    return [stationary(name, *simulate(n, d)) for name in names for d in DIMENSIONS]
