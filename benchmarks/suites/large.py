"""n = 20,000, where threaded dpotrf can crash. It takes minutes."""

import platform

from ..measure import check_same, in_new_process
from ..report import Table

DEFAULT = False

SCRIPT = """
import time, tracemalloc
import gp
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from benchmarks.problems import NOISE, simulate
x, y = simulate({n}, 8)
tracemalloc.start()
start = time.perf_counter()
{job}
print(log_lh, time.perf_counter() - start, tracemalloc.get_traced_memory()[1])
"""
OURS = """
model = gp.GP(gp.RBFKernel(1, 3), x, y, s=NOISE)
log_lh, gradient = model.log_lh, model.dloglh_dtheta
"""
SKLEARN = """
model = GaussianProcessRegressor(kernels.RBF(3), alpha=NOISE**2, optimizer=None).fit(x, y)
log_lh = model.log_marginal_likelihood_value_
"""
# The size at which dpotrf crashes depends on which of its kernels OpenBLAS runs.
HASWELL = {"OPENBLAS_CORETYPE": "Haswell", "OPENBLAS_L2_SIZE": "2048"}


def run(options):
    n = 1000 if options.quick else 20_000
    cases = [("gp, with gradient", OURS, {})]
    if platform.machine() == "x86_64":
        cases.append(("gp, Haswell kernels", OURS, HASWELL))
    cases.append(("scikit-learn, no gradient", SKLEARN, {}))

    table = Table(f"log_lh, n = {n}, d = 8", ["seconds", "peak GB"])
    values = []
    for label, job, environment in cases:
        process = in_new_process(SCRIPT.format(n=n, job=job), **environment)
        if process.returncode:
            table.row(label, ["failed", f"exit {process.returncode}"])
            print(process.stderr, end="")
            continue
        log_lh, seconds, peak = map(float, process.stdout.split())
        values.append(log_lh)
        check_same(label, [log_lh], values[:1])
        table.row(label, [seconds, peak / 1e9])
