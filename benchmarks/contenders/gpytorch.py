import gpytorch
import numpy as np
import torch
from gpytorch import kernels, settings
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from .base import Contender, Unsupported

torch.set_default_dtype(torch.float64)


def _exact():
    """Cholesky at every size: above 800 points the default is a stochastic estimate."""
    return settings.fast_computations(False, False, False)


class Model(gpytorch.models.ExactGP):
    def __init__(self, x, y, kernel):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.kernel = kernel

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(torch.zeros(len(x)), self.kernel(x))


class GPyTorch(Contender):
    name = "GPyTorch"

    def __init__(self, problem):
        super().__init__(problem)
        self.x, self.y = torch.tensor(problem.x), torch.tensor(problem.y)
        self.model = self._model(problem.params)

    def _model(self, params):
        terms, d = self.problem.terms(params[:-1]), self.problem.d
        match terms.family:
            case "rbf":
                shape, values = kernels.RBFKernel(ard_num_dims=d), {"lengthscale": terms.w}
            case "matern0.5" | "matern1.5" | "matern2.5":
                shape = kernels.MaternKernel(float(terms.family[-3:]), ard_num_dims=d)
                values = {"lengthscale": terms.w}
            case "rq":
                shape = kernels.RQKernel(ard_num_dims=d)
                values = {"lengthscale": terms.w, "alpha": terms.alpha}
            case "expsine":
                shape = kernels.PeriodicKernel()
                values = {"lengthscale": terms.w**2, "period_length": terms.period}
            case "cosine" if d == 1:
                shape, values = kernels.CosineKernel(), {"period_length": terms.period / 2}
            case _:
                raise Unsupported
        shape.initialize(**{name: torch.tensor(value) for name, value in values.items()})
        model = Model(self.x, self.y, kernels.ScaleKernel(shape))
        model.kernel.outputscale = torch.tensor(terms.variance)
        model.likelihood.noise = torch.tensor(params[-1] ** 2)
        return model

    def native(self, params):
        return parameters_to_vector(self._model(params).parameters()).numpy(force=True)

    def evaluate(self, native):
        parameters = list(self.model.parameters())
        vector_to_parameters(torch.tensor(native), parameters)
        with _exact():
            value = self.model.likelihood(self.model(self.x)).log_prob(self.y)
            gradient = torch.autograd.grad(value, parameters)
        return value.item(), np.concatenate([part.cpu().numpy().ravel() for part in gradient])

    def predictors(self):
        model = self.model.eval()

        def mean(xo):
            with torch.no_grad(), _exact(), settings.skip_posterior_variances():
                return (model(torch.tensor(xo)).mean.numpy(),)

        # On a Cholesky factor, fast_pred_var is exact; it keeps the factor between calls.
        def both(xo):
            with torch.no_grad(), _exact(), settings.fast_pred_var():
                posterior = model(torch.tensor(xo))
                return posterior.mean.numpy(), posterior.variance.numpy()

        return mean, both
