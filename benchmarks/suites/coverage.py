"""How often the 95% intervals of a fit hold the true parameters."""

import numpy as np

import gp

from ..report import Table

DEFAULT = False
POINTS, SPAN = 200, 20
H, W, S = 1.0, 1.0, 0.1


def _simulate(rng):
    """A draw from the model, by the formula and not by the package."""
    x = rng.uniform(0, SPAN, POINTS)
    C = H**2 * np.exp(-0.5 * ((x[:, None] - x) / W) ** 2) + S**2 * np.eye(POINTS)
    return x, np.linalg.cholesky(C) @ rng.standard_normal(POINTS)


def run(options):
    count, rng = 20 if options.quick else 200, np.random.default_rng(0)
    results = [gp.GP(gp.RBFKernel(), *_simulate(rng)).fit(progress=False) for _ in range(count)]
    low, high = np.array([result.interval(0.95) for result in results]).T

    title = f"RBF, {count} data sets of {POINTS} points on [0, {SPAN}]"
    table = Table(title, ["true", "covered", "too low", "too high", "unbounded"])
    for name, true, a, b in zip(results[0].param_names, (H, W, S), low, high, strict=True):
        # An interval without ends says nothing, so it does not count as covering.
        outcomes = (a <= true) & (true <= b) & np.isfinite(b), b < true, a > true, np.isinf(b)
        table.row(name, [true, *(f"{outcome.mean():.1%}" for outcome in outcomes)])
    print(f"{sum(result.converged for result in results)} of {count} fits converged.")
