"""The interface of a contender, our own entry, and the floor."""

import itertools

import numpy as np
from scipy.linalg import lapack

import gp

from ..measure import best_time


class Unsupported(Exception):
    """The library has no such kernel."""


class Contender:
    """One library's model of a problem.

    A subclass gives `name` and these methods:

    - ``native(params)``: our parameters as the vector that the library optimises;
    - ``evaluate(native)``: the log likelihood and its gradient there;
    - ``predictors()``: functions of new points for ``(mean,)`` and ``(mean, variance)`` of the
      noise-free function, at the problem's parameters;
    - ``hessian(native)``, if the library has one, and ``value(native)``, for the log likelihood
      alone, where that is compared.
    """

    def __init__(self, problem):
        self.problem = problem

    def native(self, params):
        return params

    def alternating(self):
        """Two nearby parameter vectors in turn, so that no call is answered from a cache."""
        return itertools.cycle([self.native(self.problem.params * f) for f in (1.01, 1.0)])

    def value_job(self):
        points = self.alternating()
        return lambda: (self.value(next(points)),)

    def gradient_job(self):
        """A job for the log likelihood and gradient; its first answer is in our log parameters."""
        points, params, step = self.alternating(), self.problem.params * 1.01, 1e-5
        factors = np.exp(step * np.eye(len(params)))
        chain = np.array([self.native(params * f) - self.native(params / f) for f in factors])
        chain /= 2 * step

        def job():
            value, gradient = self.evaluate(next(points))
            return value, chain @ gradient

        return job

    def hessian_job(self):
        points = self.alternating()
        return lambda: (self.hessian(next(points)),)


class Ours(Contender):
    name = "gp"

    def __init__(self, problem, solver="dense"):
        super().__init__(problem)
        x = problem.x[:, 0] if problem.d == 1 else problem.x
        self.model = gp.GP(problem.kernel.copy(), x, problem.y, s=problem.params[-1], solver=solver)

    def value(self, native):
        self.model.params = native
        return self.model.log_lh

    def evaluate(self, native):
        self.model.params = native
        return self.model.log_lh, self.model.dloglh_dtheta

    def hessian(self, native):
        self.model.params = native
        return self.model.d2loglh_dtheta2

    def predictors(self):
        model = self.model
        return lambda xo: (model.mean(xo),), lambda xo: (model.mean(xo), model.var(xo))


def entrants(problem, peers):
    """Our model of `problem`, then that of each peer that has its kernel."""
    yield Ours(problem)
    for peer in peers:
        try:
            yield peer(problem)
        except Unsupported:
            continue


def lapack_floor(problem):
    """Seconds for dpotrf and dpotri alone, in place, on the problem's covariance."""
    C = np.asfortranarray(Ours(problem).model.Kxx)
    work = C.copy(order="F")

    def job():
        np.copyto(work, C)
        L, failed = lapack.dpotrf(work, lower=True, overwrite_a=True, clean=False)
        assert not failed
        lapack.dpotri(L, lower=True, overwrite_c=True)

    return best_time(job) - best_time(lambda: np.copyto(work, C))
