"""Damped Newton's method for the mode of a log-concave posterior (RW algorithm 3.1).

With g and W the likelihood's slope and curvature at f, a step is regression on the sites
z = f + g/W, v = 1/W. As for the exact GP, a = P(z − μ), and the step ends at f = μ + Ka + Hβ.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from gp._util.arrays import Array
from gp.inference.latent.sites import P, Regressions, SitePosterior
from gp.likelihoods import LogConcave
from gp.solvers import DenseSolver

_LEAST_CURVATURE = 1e-30  # where a row has long ceased to count
# Steps in f, which has no units. As |∂log W/∂f| ≤ 1, one shorter than _SAFE is sure to gain, and
# leaves an error of about its square.
_SAFE = 0.5
_ROUNDING = 1e-3  # below this, steps that cease to shrink are rounding errors
_MOST_STEPS = 400  # from above, a step lowers a log rate by about 1
_FEW_ROWS, _MOST_CHORDS = 250, 8  # with more rows, a factorisation costs several chord steps


class Problem(NamedTuple):
    """The likelihood sees ``scale`` · f + ``shift``, and is raised to the power 1 / ``scale``."""

    regressions: Regressions
    likelihood: LogConcave
    y: Array
    mean: Array  # μ
    scale: Any = 1.0
    shift: Any = 0.0

    def height(self, a: Array, f: Array) -> float:
        """The log posterior density, up to a constant."""
        fit = self.likelihood._log_density(self.y, self.scale * f + self.shift) / self.scale
        return float((fit - a * (f - self.mean) / 2).sum())

    def derivatives(self, f: Array) -> tuple[Array, Array]:
        slope, curvature = self.likelihood._derivatives(self.y, self.scale * f + self.shift)
        return slope, self.scale * curvature

    def linearised(self, kind: type[P], f: Array) -> P:
        slope, curvature = self.derivatives(f)
        v = 1 / np.maximum(curvature, _LEAST_CURVATURE)
        return self.regressions.under(kind, f - self.mean + slope * v, v)


def newton(
    kind: type[P], problem: Problem, guess: Array, a: Array | None = None, tolerance: float = 1e-11
) -> tuple[P, Array]:
    """The posterior under the sites at the mode, which may be singular; and the mode.

    With ``a``, the guess is a function of the model. Otherwise it only sets the first sites.
    """
    a, f = (np.zeros(len(guess)), problem.mean) if a is None else (a, guess)
    last = math.inf
    for _ in range(_MOST_STEPS):
        found = problem.linearised(kind, guess)
        if found.solver.singular:
            return found, guess
        new_a, new_f = found.weights[:, 0], problem.mean + found.fitted()
        step = float(abs(problem.scale * (new_f - guess)).max(initial=0))
        if min(step, last * last) < tolerance or last <= step < _ROUNDING:
            return found, new_f
        if not math.isfinite(step):
            break
        last = step
        if step > _SAFE:
            before = problem.height(a, f)
            while not problem.height(new_a, new_f) > before and abs(new_f - f).max() > _SAFE:
                new_a, new_f = (a + new_a) / 2, (f + new_f) / 2
        a, f = new_a, new_f
        if isinstance(found.solver, DenseSolver) and len(f) > _FEW_ROWS:
            a, f = _chords(problem, found, a, f, step, tolerance)
        guess = f
    raise LinAlgError(
        f"The latent function's mode is lost in rounding errors: {found.tiles.kernel!r} or the "
        "prior mean is far from the scale of a log odds or a log rate"
    )


def _chords(
    problem: Problem, found: SitePosterior, a: Array, f: Array, last: float, tolerance: float
) -> tuple[Array, Array]:
    """Further steps with the old curvature, at O(n²) each, for as long as they shrink and gain."""
    for _ in range(_MOST_CHORDS):
        trial = found.retargeted(f - problem.mean + problem.derivatives(f)[0] * found.solver.noise)
        new_a, new_f = trial.weights[:, 0], problem.mean + trial.fitted()
        step = float(abs(problem.scale * (new_f - f)).max())
        gains = step < _ROUNDING or problem.height(new_a, new_f) > problem.height(a, f)
        if not (step < last and gains):
            break
        a, f, done, last = new_a, new_f, step * step < tolerance * last / 3, step
        if done:
            break
    return a, f
