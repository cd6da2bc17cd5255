import george
import numpy as np
from george import kernels

from .base import Contender, Unsupported

RADIAL = {
    "rbf": kernels.ExpSquaredKernel,
    "matern0.5": kernels.ExpKernel,
    "matern1.5": kernels.Matern32Kernel,
    "matern2.5": kernels.Matern52Kernel,
}


class George(Contender):
    name = "george"

    def __init__(self, problem):
        super().__init__(problem)
        self.model = self._model(problem.params)
        self.model.compute(problem.x)

    def _model(self, params):
        terms, d = self.problem.terms(params[:-1]), self.problem.d
        match terms.family:
            case family if family in RADIAL:
                shape = RADIAL[family](terms.w**2, ndim=d)
            case "rq":
                shape = kernels.RationalQuadraticKernel(np.log(terms.alpha), terms.w**2, ndim=d)
            case "expsine" if d == 1:
                shape = kernels.ExpSine2Kernel(2 / terms.w[0] ** 2, np.log(terms.period))
            case "cosine" if d == 1:
                shape = kernels.CosineKernel(np.log(terms.period))
            case _:
                raise Unsupported
        noise = 2 * np.log(params[-1])
        return george.GP(float(terms.variance) * shape, white_noise=noise, fit_white_noise=True)

    def native(self, params):
        return self._model(params).get_parameter_vector()

    def evaluate(self, native):
        self.model.set_parameter_vector(native)
        y = self.problem.y
        return self.model.log_likelihood(y), self.model.grad_log_likelihood(y)

    def predictors(self):
        model, y = self.model, self.problem.y
        return (
            lambda xo: (model.predict(y, xo, return_cov=False),),
            lambda xo: model.predict(y, xo, return_var=True),
        )
