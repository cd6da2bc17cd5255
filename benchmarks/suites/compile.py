"""What compiling a kernel costs a new process, and how soon a loop of evaluations gets there."""

import tempfile

from ..measure import in_new_process
from ..report import Table

KERNELS = {
    "Matérn 5/2, d=1": ("gp.MaternKernel()", 1),
    "Matérn 5/2, d=8": ("gp.MaternKernel(1, [3] * 8)", 8),
    "RBF, d=30": ("gp.RBFKernel(1, [6] * 30)", 30),
    "Mauna Loa": (
        "gp.RBFKernel(2, 9) + gp.RBFKernel() * gp.ExpSineSquaredKernel()"
        " + gp.RationalQuadraticKernel() + gp.RBFKernel(0.1, 0.1)",
        1,
    ),
    "quasi-periodic formula": ("QuasiPeriodic()", 1),
}

START = """
import sys, time
import numpy as np
import gp

class QuasiPeriodic(gp.FormulaKernel):
    def formula(self, x1, x2, h, decay, w, period):
        d = x1 - x2
        return h**2 * np.exp(-0.5 * (d / decay) ** 2 - 2 * (np.sin(np.pi * d / period) / w) ** 2)

x = np.random.default_rng(0).uniform(-3, 3, ({n}, {d}))
model = gp.GP({kernel}, x.squeeze(), np.sin(x).sum(axis=1), s=0.1, solver="dense")

def seconds():
    start = time.perf_counter()
    model.s *= 1.0001
    model.log_lh, model.dloglh_dtheta
    return time.perf_counter() - start
"""
FIRST_AND_BEST = "print(seconds(), min(seconds() for _ in range(7)))"
UNTIL_COMPILED = """
total = 0
while "llvmlite" not in sys.modules and total < 5:
    total += seconds()
print(total if total < 5 else "inf")
"""


def _seconds(name, n, job, setting, cache):
    kernel, d = KERNELS[name]
    code = START.format(kernel=kernel, n=n, d=d) + job
    done = in_new_process(code, GP_COMPILE=setting, NUMBA_CACHE_DIR=cache)
    assert not done.returncode, done.stderr
    return list(map(float, done.stdout.split()))


def run(options):
    n, sizes = (100, [50]) if options.quick else (1000, [50, 200, 1000])
    columns = ["first, cold", "first, cached", "later", "first, never", "later, never"]
    table = Table(f"log_lh + gradient in a new process, n = {n} (ms)", columns)
    with tempfile.TemporaryDirectory() as cache:
        for name in KERNELS:
            cold, cached, never = (
                _seconds(name, n, FIRST_AND_BEST, setting, cache)
                for setting in ("always", "always", "never")
            )
            table.row(name, [1e3 * each for each in (cold[0], *cached, *never)])
        table = Table("Seconds of a loop until it is compiled", [f"n={n}" for n in sizes])
        for name in KERNELS:
            table.row(name, [_seconds(name, n, UNTIL_COMPILED, "auto", cache)[0] for n in sizes])
