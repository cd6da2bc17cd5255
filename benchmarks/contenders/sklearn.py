from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from .base import Contender, Unsupported


class ScikitLearn(Contender):
    """`build` makes the kernel from our kernel's parameters, where the problem has no terms."""

    name = "scikit-learn"

    def __init__(self, problem, build=None):
        super().__init__(problem)
        self.build = build or self._stationary
        self.model = GaussianProcessRegressor(self._kernel(problem.params), alpha=0, optimizer=None)
        self.model.fit(problem.x, problem.y)

    def _stationary(self, params):
        terms, d = self.problem.terms(params), self.problem.d
        match terms.family:
            case "rbf":
                shape = kernels.RBF(terms.w)
            case "matern0.5" | "matern1.5" | "matern2.5":
                shape = kernels.Matern(terms.w, nu=float(terms.family[-3:]))
            case "rq" if d == 1:
                shape = kernels.RationalQuadratic(terms.w[0], terms.alpha)
            case "expsine" if d == 1:
                shape = kernels.ExpSineSquared(terms.w[0], terms.period)
            case _:
                raise Unsupported
        return kernels.ConstantKernel(terms.variance) * shape

    def _kernel(self, params):
        return self.build(params[:-1]) + kernels.WhiteKernel(params[-1] ** 2)

    def native(self, params):
        return self._kernel(params).theta

    def evaluate(self, native):
        return self.model.log_marginal_likelihood(native, eval_gradient=True, clone_kernel=False)

    def predictors(self):
        def both(xo):
            mean, std = self.model.predict(xo, return_std=True)
            return mean, std**2 - self.problem.params[-1] ** 2

        return lambda xo: (self.model.predict(xo),), both
