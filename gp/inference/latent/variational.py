"""Better sites for predictions, where the likelihood only bounds the function on one side.

Deep within a class, or in a stretch of zeros, the likelihood is flat at the mode. Laplace's
Gaussian is then as wide as the prior, and spills over the bound: it gives a pure region even odds,
and zeros a vast expected count. A variational Gaussian (Opper & Archambeau 2009) takes the
likelihood's slope and curvature on average over f, and so keeps clear of the bound.

Only the variance beyond the likelihood's trusted one is averaged over. So the result is Laplace's
own wherever that is narrow, and departs from it continuously.
"""

import numpy as np

from gp._util.arrays import Array
from gp.inference.latent.newton import Problem, newton
from gp.inference.latent.sites import SitePosterior, extrapolated
from gp.inference.prediction import Query

_MOST_ROUNDS = 200
_MEMORY = 5  # of Anderson's acceleration, in rounds
# In the log odds or the log rate that the likelihood sees:
_SETTLED = 5e-3  # what a further round would change
_IDLE = 15  # the distance from 0 at which a row need not settle
_RISE = 3  # how far past 0 one round may bring a row


class VariationalPosterior(SitePosterior):
    """For predictions only."""

    def variance(self, query: Query, param_cov: Array | None = None) -> Array:
        """Far below a bound, the mean swings with the parameters, but only ever away from it.

        A symmetric term of first order would spill over the bound again, so it is kept small.
        """
        own = super().variance(query)
        return own if param_cov is None else np.minimum(super().variance(query, param_cov), own + 1)


def refined(laplace: SitePosterior, problem: Problem, mode: Array) -> SitePosterior | None:
    """Finds the mean and the variances in turn. None if Laplace's posterior needs no refining."""
    likelihood, trusted = problem.likelihood, problem.likelihood._trusted_variance
    if not (laplace.solver.noise > trusted).any():  # a site's variance bounds the posterior's
        return None
    found, excess, share, last = laplace, np.zeros(len(mode)), 0.5, np.inf
    history: list[tuple[Array, Array]] = []
    for _ in range(_MOST_ROUNDS):
        wanted = np.maximum(found.marginal_variances() - trusted, 0)
        scale, shift = likelihood._averaged(wanted)
        seen, aim = problem.scale * mode + problem.shift, scale * mode + shift
        in_play = (np.minimum(abs(seen), abs(aim)) < _IDLE) | (seen * aim < 0)
        if abs(aim - seen)[in_play].max(initial=0) < _SETTLED:
            break
        step = np.log1p(wanted) - np.log1p(excess)
        size = np.square(step).sum()
        history, share = ([], share / 2) if size > last else (history[-_MEMORY:], share * 1.2)
        history.append((np.log1p(excess), step))
        share, last = min(max(share, 0.02), 0.7), size
        new = np.maximum(np.expm1(extrapolated(history, share)), 0)
        rise, room = likelihood._averaged(new)[1] - problem.shift, np.maximum(-seen, 0) + _RISE
        excess = excess + (new - excess) * room / np.maximum(rise, room)
        scale, shift = likelihood._averaged(excess)
        problem = problem._replace(scale=scale, shift=shift)
        better, mode = newton(VariationalPosterior, problem, mode, found.weights[:, 0], _SETTLED)
        if better.solver.singular:
            break
        found = better
    if found is laplace:
        return None
    found.settle(np.zeros((len(likelihood.params), len(mode))))
    return found
