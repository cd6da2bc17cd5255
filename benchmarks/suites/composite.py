"""Four-part composites and formula kernels against scikit-learn's equivalents."""

import numpy as np
from sklearn.gaussian_process import kernels as sk

import gp

from ..contenders import Ours, ScikitLearn, lapack_floor
from ..measure import race
from ..problems import Problem, simulate, stationary
from ..report import RaceTable


class Bell(gp.FormulaKernel):
    def formula(self, x1, x2, h, w):
        return h**2 * np.exp(-0.5 * ((x1 - x2) / w) ** 2)


class BellInColumns(gp.FormulaKernel):
    def formula(self, x1, x2, h, w):
        return h**2 * np.exp(-0.5 * np.sum((x1 - x2) ** 2, axis=-1) / w**2)


class QuasiPeriodic(gp.FormulaKernel):
    def formula(self, x1, x2, h, decay, w, period):
        d = x1 - x2
        return h**2 * np.exp(-0.5 * (d / decay) ** 2 - 2 * (np.sin(np.pi * d / period) / w) ** 2)


def _scaled(h, shape):
    return sk.ConstantKernel(h**2) * shape


def _mauna_loa(n):
    year, ppm = gp.datasets.mauna_loa(weekly=True)
    rows = np.linspace(0, len(year) - 1, n).astype(int)
    kernel = (
        gp.RBFKernel(20, 67)
        + gp.RBFKernel(2.4, 90) * gp.ExpSineSquaredKernel(1, 1.3, 1)
        + gp.RationalQuadraticKernel(0.66, 1.2, 0.78)
        + gp.RBFKernel(0.18, 0.13)
    )

    # The product has one amplitude here, as a scikit-learn user would write it.
    def equivalent(p):
        return (
            _scaled(p[0], sk.RBF(p[1]))
            + _scaled(p[2] * p[4], sk.RBF(p[3])) * sk.ExpSineSquared(p[5], p[6])
            + _scaled(p[7], sk.RationalQuadratic(p[8], p[9]))
            + _scaled(p[10], sk.RBF(p[11]))
        )

    return "Mauna Loa d=1", kernel, equivalent, (year[rows, None], ppm[rows] - ppm.mean())


def _four_parts(n):
    w = np.linspace(2, 4, 8)
    kernel = (
        gp.RBFKernel(1, w)
        + gp.MaternKernel(0.5, 2 * w, nu=1.5)
        + gp.RationalQuadraticKernel(0.3, 2, 1.5)
        + gp.MaternKernel(0.2, 1, nu=2.5)
    )

    def equivalent(p):
        return (
            _scaled(p[0], sk.RBF(p[1:9]))
            + _scaled(p[9], sk.Matern(p[10:18], nu=1.5))
            + _scaled(p[18], sk.RationalQuadratic(p[19], p[20]))
            + _scaled(p[21], sk.Matern(p[22], nu=2.5))
        )

    return "four-part sum d=8", kernel, equivalent, simulate(n, 8)


def _formulas(n):
    def bell(p):
        return _scaled(p[0], sk.RBF(p[1]))

    def quasi_periodic(p):
        return bell(p) * sk.ExpSineSquared(p[2], p[3])

    return [
        ("formula rbf d=1", Bell(1.2, 0.8), bell, simulate(n, 1)),
        ("formula rbf d=8", BellInColumns(1.2, 3), bell, simulate(n, 8)),
        ("formula quasi-periodic d=1", QuasiPeriodic(1.2, 4, 1, 2), quasi_periodic, simulate(n, 1)),
    ]


def run(options):
    n = 100 if options.quick else 1000
    table = RaceTable(f"log_lh + gradient, n = {n}", [ScikitLearn], floor=True)
    floor = lapack_floor(stationary("rbf", *simulate(n, 1)))
    for label, kernel, equivalent, data in [_mauna_loa(n), _four_parts(n), *_formulas(n)]:
        problem = Problem(label, kernel, *data)
        pair = Ours(problem), ScikitLearn(problem, equivalent)
        table.add(label, race({entrant.name: entrant.gradient_job() for entrant in pair}), floor)
