import jax
import jax.numpy as jnp
import numpy as np
from tinygp import GaussianProcess, kernels, transforms

from .base import Contender

jax.config.update("jax_enable_x64", True)


class Matern72(kernels.Stationary):
    def evaluate(self, x1, x2):
        z = np.sqrt(7) * self.distance.distance(x1, x2)
        return (1 + z + 2 * z**2 / 5 + z**3 / 15) * jnp.exp(-z)


RADIAL = {
    "rbf": kernels.ExpSquared,
    "matern0.5": kernels.Exp,
    "matern1.5": kernels.Matern32,
    "matern2.5": kernels.Matern52,
    "matern3.5": Matern72,
    "rq": kernels.RationalQuadratic,
}


def _shape(terms):
    if terms.family in RADIAL:
        settings = {"alpha": terms.alpha} if terms.family == "rq" else {}
        profile = RADIAL[terms.family](distance=kernels.L2Distance(), **settings)
        return transforms.Linear(1 / terms.w, profile)

    # tinygp's own periodic kernels act on a distance; ours act column by column.
    def periodic(x1, x2):
        phase = jnp.pi * (x1 - x2) / terms.period
        if terms.family == "cosine":
            return jnp.prod(jnp.cos(2 * phase))
        return jnp.exp(-2 * jnp.sum((jnp.sin(phase) / terms.w) ** 2))

    return kernels.Custom(periodic)


class TinyGP(Contender):
    name = "tinygp"

    def __init__(self, problem):
        super().__init__(problem)
        # The data are arguments: as constants, XLA would work on them while it compiles.
        self.data = jnp.asarray(problem.x), jnp.asarray(problem.y)
        self._gradient = jax.jit(jax.value_and_grad(self._log_lh))
        self._hessian = jax.jit(jax.hessian(self._log_lh))

    def _model(self, params, x):
        terms = self.problem.terms(params[:-1])
        return GaussianProcess(terms.variance * _shape(terms), x, diag=params[-1] ** 2)

    def _log_lh(self, params, x, y):
        return self._model(params, x).log_probability(y)

    def evaluate(self, native):
        value, gradient = self._gradient(native, *self.data)
        return float(value), np.asarray(gradient)

    def hessian(self, native):
        return np.asarray(self._hessian(native, *self.data))

    def predictors(self):
        x, y = self.data
        model = self._model(jnp.asarray(self.problem.params), x)

        def both(model, y, xo):
            posterior = model.condition(y, xo, diag=0.0).gp
            return posterior.mean, posterior.variance

        def compiled(function):
            function = jax.jit(function)
            return lambda xo: jax.device_get(function(model, y, xo))

        return compiled(lambda *arguments: both(*arguments)[:1]), compiled(both)
