"""The same operations on ten times the data. It takes about six minutes."""

from sklearn.gaussian_process import kernels as sk

import gp

from ..problems import simulate
from .operations import exact, linear_in_n, report

DEFAULT = False


def run(options):
    n, m = (100, 50) if options.quick else (10_000, 1500)

    def groups(path):
        data = *simulate(n, 3), simulate(m, 3, 1)[0]
        yield f"GP, d=3, n={n}", exact(gp.MaternKernel(1, 2), sk.Matern(2, nu=2.5), *data, path)
        yield from linear_in_n(150 * n, simulate(m, 1, 1)[0], path)

    report(groups)
