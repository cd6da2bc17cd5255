"""Student's t as Gaussian noise with a variance of its own for each row (Tipping & Lawrence 2005).

Its curvature is negative at an outlier, which rules out Laplace's sites. Instead, for any
inflations eᵘ of the squared scales σ², regression with v = σ²eᵘ gives a lower bound on the log
likelihood. That is raised over u, so its gradient in the parameters is the regression's own.
"""

import math

import numpy as np
from numpy.linalg import LinAlgError
from scipy.special import betaln

from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.inference.differences import difference_hessian
from gp.inference.latent.sites import Regressions, SitePosterior, extrapolated
from gp.likelihoods import StudentT
from gp.noise.diagonal import Diagonal

_SCREENINGS = 3
_SETTLED, _ROUNDING = 1e-9, 1e-3  # changes in u: the last, and the largest that rounding explains
_MOST_STEPS = 300
_MEMORY = 4  # of Anderson's acceleration, in steps
_NEAR = 0.1  # in u: from further away, extrapolation could lead to another maximum
_SLOWEST = 0.9  # the rate of a row's own convergence, beyond which its step grows no more


class MixturePosterior(SitePosterior):
    """`at_maximum` makes one."""

    likelihood: StudentT
    inflations: Array  # u
    _rounding = 1e-11

    @staticmethod
    def at_maximum(
        regressions: Regressions,
        likelihood: StudentT,
        y: Array,
        scales: Diagonal,
        start: Array | None,
        excess: Array,
        tolerance: float,
    ) -> "MixturePosterior":
        """y is measured from the prior mean, and ``excess`` is a guess at its gross errors.

        The bound can have several maxima. Without a ``start``, the one found depends on nothing but
        the data and the parameters. The steps end early if they promise less than ``tolerance``.
        """
        squares = np.broadcast_to(scales.variances, len(y))
        for row in np.flatnonzero(squares == 0)[:1]:
            raise LinAlgError(f"StudentT needs a scale, but s is 0 and row {row} has no yerr")

        def under(u: Array) -> MixturePosterior:
            found = regressions.under(MixturePosterior, y, squares * np.exp(u))
            found.likelihood, found.inflations = likelihood, u
            return found

        found = under(np.log1p(excess**2 / squares) if start is None else start)
        for _ in range(_SCREENINGS if start is None else 0):
            if not found.solver.singular:
                found = under(found._screened(squares))
        history: list[tuple[Array, Array]] = []
        least, idle = math.inf, 0
        for _ in range(_MOST_STEPS):
            if found.solver.singular:
                return found
            u, height, (plain, step) = found.inflations, found.log_lh, found._steps(squares)
            size = float(abs(plain).max(initial=0))
            least, idle = min(least, size), 0 if size < least else idle + 1
            gain = (likelihood.nu + 1) / 4 * (plain * step).sum()
            if size < _SETTLED or gain < tolerance or (idle > _MEMORY and least < _ROUNDING):
                break
            history = [*history[-_MEMORY:], (u, step)] if size < _NEAR else []
            found = under(extrapolated(history) if history else u + step)
            if not found.log_lh >= height - 1e-12 * (abs(height) + len(y)):
                found, history = under(u + plain), []
                if not found.log_lh > height:  # this step cannot lose, but for rounding
                    break
        found.settle(scales.first * np.exp(found.inflations))
        return found

    def differenced(self, quickly: bool) -> Array:
        """A forward difference needs every digit of the gradient here, whatever the tolerance."""
        gradient = self.at(self.parts.params).gradient if quickly else None
        return difference_hessian(self, self.at, self._rounding, quickly, gradient)

    @lazy
    def residuals(self) -> Array:
        """y less the posterior mean."""
        return np.asarray(self.solver.noise * self.weights[:, 0])

    def _screened(self, squares: Array) -> Array:
        """Inflations by each row's distance from what the others predict.

        Where the noise is small, the function can pass through an outlier, whose own residual then
        gives no sign of it.
        """
        nu, v, slack = self.likelihood.nu, self.solver.noise, 1 - self.leverages
        slack = np.maximum(slack, 1e-12)
        others = v * self.leverages / slack  # the variance of their prediction
        ratio = (nu + (self.residuals / slack) ** 2 / (others + squares)) / (nu + 1)
        return np.asarray(np.log1p(np.maximum(ratio - 1, 0) * (1 + others / squares)))

    def _steps(self, squares: Array) -> tuple[Array, Array]:
        """That of expectation–maximisation, and the same with Newton's factor for each row."""
        nu, misfit = self.likelihood.nu, self.residuals**2 / squares
        spread = self.leverages * np.exp(self.inflations)
        plain = np.log((nu + misfit + spread) / (nu + 1)) - self.inflations
        rate = self.leverages * (2 * misfit + spread) / (nu + misfit + spread)
        return plain, plain + np.clip(plain * (1 / (1 - np.minimum(rate, _SLOWEST)) - 1), -0.5, 0.5)

    @lazy
    def log_lh(self) -> float:
        nu, u = self.likelihood.nu, self.inflations
        log_weights = -u - math.log1p(1 / nu)
        constant = math.log(2 * math.pi / nu) / 2 - betaln(nu / 2, 0.5)
        gaps = u / 2 - (nu + 1) / 2 * (np.expm1(log_weights) - log_weights)
        return float(super().log_lh + len(u) * constant + gaps.sum())
