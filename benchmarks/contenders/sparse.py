"""Titsias's bound in gp, GPy and GPyTorch, for an RBF kernel with a scale per column."""

import gpytorch
import numpy as np
import torch
from GPy import models
from scipy.optimize import minimize
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import gp

from .base import Ours
from .gpy import GPy
from .gpytorch import GPyTorch, Model


class OursSparse(Ours):
    def __init__(self, problem, inducing):
        self.problem = problem
        kernel, s = problem.kernel.copy(), problem.params[-1]
        self.model = gp.SparseGP(kernel, problem.x, problem.y, s, inducing=inducing)


class GPySparse(GPy):
    def __init__(self, problem, z):
        self.problem = problem
        kernel = self._kernel(problem.params)
        self.model = models.SparseGPRegression(problem.x, problem.y[:, None], kernel, Z=z.copy())
        self.model.inference_method.const_jitter = 0.0  # which would make it another bound
        self.model.likelihood.variance = problem.params[-1] ** 2

    def native(self, params):
        return np.append(self._kernel(params).param_array, params[-1] ** 2)

    def evaluate(self, native):
        self.model[-len(native) :] = native
        return self.model.log_likelihood().item(), self.model.gradient[-len(native) :]

    def train(self, keep_going):
        """L-BFGS-B over the parameters and the inducing points, as ``optimize`` runs it."""

        def check(_):
            if not keep_going():
                raise StopIteration

        model = self.model
        model.inference_method.const_jitter = 1e-8
        start = model.optimizer_array.copy()
        best = minimize(model._objective_grads, start, jac=True, method="L-BFGS-B", callback=check)
        model.optimizer_array = best.x

    def mean(self, xo):
        return self.model.predict_noiseless(xo)[0][:, 0]


class GPyTorchSparse(GPyTorch):
    def __init__(self, problem, z):
        super().__init__(problem)
        exact = self.model
        self.parameters = list(exact.parameters())
        kernel = gpytorch.kernels.InducingPointKernel(
            exact.kernel, torch.tensor(z), exact.likelihood
        )
        kernel.inducing_points.requires_grad_(False)
        self.model = Model(self.x, self.y, kernel)
        self.model.likelihood = exact.likelihood
        self.mean_bound = gpytorch.mlls.ExactMarginalLogLikelihood(exact.likelihood, self.model)

    def evaluate(self, native):
        vector_to_parameters(torch.tensor(native), self.parameters)
        value = self.mean_bound(self.model(self.x), self.y) * len(self.y)
        gradient = torch.autograd.grad(value, self.parameters)
        return value.item(), parameters_to_vector(gradient).numpy()

    def train(self, keep_going):
        """Adam over the parameters and the inducing points."""
        self.model.kernel.inducing_points.requires_grad_(True)
        optimiser = torch.optim.Adam(self.model.parameters(), lr=0.1)
        while keep_going():
            optimiser.zero_grad()
            (-self.mean_bound(self.model(self.x), self.y)).backward()
            optimiser.step()

    def mean(self, xo):
        with torch.no_grad(), gpytorch.settings.sgpr_diagonal_correction(False):
            return self.model.eval()(torch.tensor(xo)).mean.numpy()


SPARSE_PEERS = [GPySparse, GPyTorchSparse]
