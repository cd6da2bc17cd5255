"""The peers' solvers for time series. A problem is Matérn-3/2, perhaps plus an oscillator."""

import celerite2
import jax
import jax.numpy as jnp
import numpy as np
from celerite2 import jax as celerite2_jax
from tinygp import GaussianProcess
from tinygp.kernels import quasisep

from .base import Contender

jax.config.update("jax_enable_x64", True)


class _Compiled(Contender):
    """A subclass gives ``_log_lh(params, x, y)`` in JAX."""

    def __init__(self, problem):
        super().__init__(problem)
        self.data = jnp.asarray(problem.x[:, 0]), jnp.asarray(problem.y)
        self._value = jax.jit(self._log_lh)
        self._gradient = jax.jit(jax.value_and_grad(self._log_lh))

    def value(self, native):
        return float(self._value(native, *self.data))

    def evaluate(self, native):
        value, gradient = self._gradient(native, *self.data)
        return float(value), np.asarray(gradient)


class Quasiseparable(_Compiled):
    name = "tinygp"

    def _log_lh(self, params, x, y):
        kernel = quasisep.Matern32(params[1], sigma=params[0])
        if len(params) > 3:
            kernel += quasisep.SHO(2 * np.pi / params[3], params[4], sigma=params[2])
        model = GaussianProcess(kernel, x, diag=params[-1] ** 2, assume_sorted=True)
        return model.log_probability(y)


class Celerite(_Compiled):
    """Its NumPy interface for the value; only the JAX one has a gradient."""

    name = "celerite2"

    def value(self, native):
        model = celerite2.GaussianProcess(_term(celerite2.terms, "SHOTerm", native))
        model.compute(self.problem.x[:, 0], diag=native[-1] ** 2, check_sorted=False)
        return model.log_likelihood(self.problem.y)

    def _log_lh(self, params, x, y):
        term = _term(celerite2_jax.terms, "UnderdampedSHOTerm", params)
        model = celerite2_jax.GaussianProcess(term)
        model.compute(x, diag=params[-1] ** 2, check_sorted=False)
        return model.log_likelihood(y)


def _term(terms, oscillator, params):
    # Its Matérn term is an approximation, which this eps makes good enough to compare.
    term = terms.Matern32Term(sigma=params[0], rho=params[1], eps=1e-3)
    if len(params) > 3:
        term += getattr(terms, oscillator)(sigma=params[2], rho=params[3], Q=params[4])
    return term
