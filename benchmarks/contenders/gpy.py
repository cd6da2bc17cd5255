import numpy as np
from GPy import kern, models

from .base import Contender, Unsupported

JITTER = 1e-8  # GPy adds this to the noise variance, always
RADIAL = {
    "rbf": kern.RBF,
    "matern0.5": kern.Exponential,
    "matern1.5": kern.Matern32,
    "matern2.5": kern.Matern52,
}


class GPy(Contender):
    name = "GPy"

    def __init__(self, problem):
        super().__init__(problem)
        kernel, noise = self._kernel(problem.params), problem.params[-1] ** 2 - JITTER
        self.model = models.GPRegression(problem.x, problem.y[:, None], kernel, noise_var=noise)

    def _kernel(self, params):
        terms, d = self.problem.terms(params[:-1]), self.problem.d
        match terms.family:
            case family if family in RADIAL:
                return RADIAL[family](d, terms.variance, terms.w, ARD=d > 1)
            case "rq":
                w = terms.w * np.sqrt(terms.alpha)
                return kern.RatQuad(d, terms.variance, w, terms.alpha, ARD=d > 1)
            case "expsine":
                return kern.StdPeriodic(d, terms.variance, terms.period, terms.w / 2)
            case "cosine" if d == 1:
                return kern.Cosine(d, terms.variance, terms.period / (2 * np.pi))
        raise Unsupported

    def native(self, params):
        return np.append(self._kernel(params).param_array, params[-1] ** 2 - JITTER)

    def evaluate(self, native):
        self.model[:] = native
        return self.model.log_likelihood(), self.model.gradient

    def predictors(self):
        model = self.model

        # GPy's own predict always pays for the variance too.
        def mean(xo):
            return (model.kern.K(xo, model.X) @ model.posterior.woodbury_vector,)

        return mean, model.predict_noiseless
