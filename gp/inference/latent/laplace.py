"""Laplace's approximation: a Gaussian at the posterior's mode (PRML 6.4.6, RW 3.4 and 5.5.1)."""

import math
from typing import Any

import numpy as np

from gp._backend.cpu import CPU
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.inference.exact import Posterior
from gp.inference.latent.newton import Problem, newton
from gp.inference.latent.sites import SitePosterior
from gp.inference.latent.variational import refined
from gp.likelihoods import LogConcave


class LaplacePosterior(SitePosterior):
    """`at_mode` makes one."""

    likelihood: LogConcave
    y: Array
    mode: Array
    _problem: Problem

    @staticmethod
    def at_mode(problem: Problem, guess: Array) -> "LaplacePosterior":
        """The mode is unique, so ``guess`` changes only the work."""
        found, mode = newton(LaplacePosterior, problem, guess)
        found.likelihood, found.y, found._problem = problem.likelihood, problem.y, problem
        found.mode = mode
        if not found.solver.singular:
            found.settle(-found.solver.noise * found._in_parameters[2])
        return found

    @property
    def predictor(self) -> Posterior:
        return self._variational or super().predictor

    @lazy
    def _variational(self) -> Posterior | None:
        self.require_regular()
        return refined(self, self._problem, self.mode)

    @lazy
    def log_lh(self) -> float:
        """RW 3.32, where |I + WK| = |C||W|. A basis adds what it does to the exact GP's."""
        if self.solver.singular:
            return -math.inf
        likelihood, inverse_R = self.likelihood, self._regression.inverse_R
        fit = (likelihood._log_density(self.y, self.mode) + likelihood._log_constant(self.y)).sum()
        volume = self.solver.log_det() - np.log(self.solver.noise).sum()
        of_basis = np.log(math.sqrt(2 * math.pi) * abs(inverse_R.diagonal())).sum()
        penalty = (self.weights[:, 0] * (self.mode - self._problem.mean)).sum()
        return float(fit - (penalty + volume) / 2 + of_basis)

    @property
    def gradient(self) -> Array:
        if self.solver.singular:
            return np.full(len(self.parts.params), np.nan)
        return self._derivatives[0]

    @lazy
    def information(self) -> Array:
        """That of regression on the sites."""
        return self._derivatives[1]

    @lazy
    def _in_parameters(self) -> Array:
        return self.likelihood._in_parameters(self.y, self.mode)

    @property
    def _own_targets(self) -> Array:
        """For the likelihood's parameters, what ∂K a is for the kernel's, (q, n)."""
        return np.asarray(-self.solver.noise * self._in_parameters[1])

    @lazy
    def _derivatives(self) -> tuple[Array, Array]:
        """The gradient has a term for the mode's own movement, ∂f = vP(∂K a + ∂μ) (RW 5.23)."""
        p, v, leverages = self.tiles.n_params, self.solver.noise, self.leverages
        explicit, white = self.solver.gradient_and_whitened(self._regression.Z)
        # The slope of log_lh in the mode. Written with leverages, nothing cancels as W → 0.
        pull = -leverages * self.likelihood._skew(self.mode) / 2
        own = self._own_targets
        of_means = self._means.first if self.parts.means else own[:0]
        others = self.solver.whiten(np.vstack([of_means, own, v * pull]).T)
        gram = self._projected_gram(np.hstack([white, others]))
        k, m = len(explicit), len(of_means)
        of_covariance, means, moved = gram[:k, :k] / 2, slice(k, k + m), gram[-1, :-1]
        of_density, _, of_curvature = self._in_parameters
        scores = of_density - leverages * of_curvature / 2 - pull * own
        # One far target can swell the sites' information on the likelihood. Its scores cannot.
        sizes, most = of_covariance.diagonal()[p:], (scores**2).sum(axis=1)
        shares = np.append(np.ones(p), np.divide(most, sizes, np.ones(k - p), where=sizes > most))
        of_covariance *= np.sqrt(np.outer(shares, shares))
        gradient: list[Any] = [
            explicit[:p] + moved[:p],
            CPU.matmul(of_means, self.weights[:, :1])[:, 0] + moved[means] if m else [],
            scores.sum(axis=1) + moved[k + m :],
        ]
        return np.concatenate(gradient), self._blocks(of_covariance, 0.0, gram[means, means])

    @lazy
    def _perturbations(self) -> tuple[Array, Array]:
        products = self.solver.products(self._regression.Z[:, :1])[: self.tiles.n_params, :, 0]
        targets = np.vstack([products, self._means.first, self._own_targets]).T
        return targets, self.solver.solve(targets)
