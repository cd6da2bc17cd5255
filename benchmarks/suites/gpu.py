"""device="cuda" against GPyTorch's exact path, at n = 80,000, and on kin40k from --data.

Without a GPU, --quick runs the same code on PyTorch's CPU device, to show that it works.
"""

import gc
import time
from contextlib import nullcontext
from unittest import mock

import numpy as np
import torch

import gp
from gp._backend.torch import TorchBackend

from ..contenders import Ours
from ..contenders.gpytorch import GPyTorch
from ..measure import best_time, check_same
from ..problems import NOISE, simulate, stationary
from ..report import Table

DEFAULT = False


def run(options):
    stand_in = options.quick and not torch.cuda.is_available()
    patch = mock.patch("gp.solvers.choice.gpu_backend", return_value=TorchBackend("cpu"))
    with patch if stand_in else nullcontext():
        gp.GP(gp.RBFKernel(), device="cuda")  # which says what is missing, if anything
        print("No GPU: these are not GPU figures." if stand_in else torch.cuda.get_device_name())
        _agreement(300 if options.quick else 5000)
        _race([500] if options.quick else [10_000, 20_000, 30_000], "cpu" if stand_in else "cuda")
        _largest(1000 if options.quick else 80_000)
        _kin40k(options.data, 800 if options.quick else 40_000)


def _problem(n):
    return stationary("rbf", *simulate(n, 8))


def _ours(problem):
    entrant = Ours(problem)
    entrant.model.device = "cuda"
    return entrant


def _with_peak(job):
    """The job's result, and the most GB of GPU memory that were in use during it."""
    if not torch.cuda.is_available():
        return job(), None
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return job(), torch.cuda.max_memory_allocated() / 1e9


def _agreement(n):
    problem, xo = _problem(n), simulate(200, 8, seed=1)[0]
    models = _ours(problem).model, Ours(problem).model
    table = Table(f"Against the CPU, n = {n}, d = 8", ["relative error"])
    for name in ("log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "mean", "var", "cov", "dm_dtheta"):
        got, want = (a(xo) if callable(a := getattr(model, name)) else a for model in models)
        error = np.max(abs(got - want)) / np.max(abs(want))
        table.row(name, [f"{error:.0e}"])
        if not error < 1e-8:
            raise AssertionError(f"{name} differs from the CPU's")


def _race(sizes, device):
    columns = ["gp (s)", "GPyTorch (s)", "speed-up", "gp (GB)", "GPyTorch (GB)"]
    table = Table("log_lh + gradient, RBF with a scale per column, d = 8", columns)

    def measure(enter, problem):
        # Each job ends by fetching its answer, so no work is still queued when the clock stops.
        job = enter(problem).gradient_job()
        return job(), best_time(job)

    for n in sizes:
        problem = _problem(n)
        (answer, ours), our_peak = _with_peak(lambda p=problem: measure(_ours, p))
        try:
            with torch.device(device):
                (expected, theirs), peak = _with_peak(lambda p=problem: measure(GPyTorch, p))
        except torch.OutOfMemoryError:
            table.row(f"n={n}", [ours, "no room", None, our_peak, None])
            continue
        check_same("gp", answer, expected)
        table.row(f"n={n}", [ours, theirs, theirs / ours, our_peak, peak])


def _largest(n):
    table = Table("log_lh + gradient, once", ["seconds", "GB", "log_lh"])
    model = _ours(_problem(n)).model
    start = time.perf_counter()
    try:
        (log_lh, gradient), peak = _with_peak(lambda: (model.log_lh, model.dloglh_dtheta))
    except MemoryError as error:
        print(error)
        return
    seconds = time.perf_counter() - start
    # No peer reaches this size, where indices pass 2³¹. Ca = y checks the factor, and the slope
    # in C's overall scale, yᵀa − tr(C⁻¹C), the inverse.
    a, y = model.inv_Kxx_y, model.y
    check_same("the factor", [model.mean(model.x) + model.s**2 * a], [y])
    check_same("the inverse", [y @ a - model.K.h * gradient[0] - model.s * gradient[-1]], [n])
    table.row(f"n={n}", [seconds, peak, float(log_lh)])


def _kin40k(folder, rows):
    paths = sorted(folder.glob("kin40k*.csv")) if folder else []
    if not paths:
        print("\nkin40k is skipped: no --data folder with kin40k*.csv was given.")
        return
    data = np.vstack([np.loadtxt(path, delimiter=",", skiprows=1) for path in paths])
    data = np.random.default_rng(0).permutation(data)[:rows]
    test, train = np.split(data, [len(data) // 10])
    kernel = gp.MaternKernel(1, np.ones(data.shape[1] - 1))
    model = gp.GP(kernel, train[:, :-1], train[:, -1], NOISE, device="cuda")
    table = Table("kin40k, Matérn 5/2, a tenth held out", ["fit (s)", "evaluations", "GB", "RMSE"])
    start = time.perf_counter()
    result, peak = _with_peak(model.fit)
    seconds = time.perf_counter() - start
    rmse = np.sqrt(np.mean((model.mean(test[:, :-1]) - test[:, -1]) ** 2))
    table.row(f"n={len(train)}", [seconds, result.n_evaluations, peak, float(rmse)])
