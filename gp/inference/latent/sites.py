"""Regression on Gaussian stand-ins for the observations, which every latent method repeats.

Each row's likelihood is replaced by a site: a target z with a noise variance v. Given the sites,
the posterior is that of an exact GP, so solvers, prior means and predictions are the same code.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.linalg import LinAlgError

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._util.arrays import Array, read_only
from gp._util.cache import lazy
from gp.inference.differences import difference_hessian
from gp.inference.exact import Posterior
from gp.inference.likelihood import ExactLikelihood
from gp.inference.parts import Parts
from gp.noise.base import ConstantNoise
from gp.noise.diagonal import Diagonal
from gp.solvers import DenseSolver

_FAR = 1e4  # a site's target or deviation, beyond which differences from it lose too many digits


class SiteNoise(Diagonal):
    """The sites' variances. Their derivatives are known only once the sites have settled."""

    def __init__(self, layout: Layout, x: Array, variances: Array) -> None:
        super().__init__(ConstantNoise(0), layout, x, None)
        self.variances = variances

    def moving(self, slopes: Array) -> None:
        """Take the derivatives in the likelihood's q parameters, (q, n)."""
        vars(self).update(first=slopes, n_params=len(slopes))

    def weighted_first(self, weights: Array) -> Array:
        return np.asarray(np.einsum("in,n->i", self.first, weights))


class SitePosterior(Posterior):
    """The posterior under some sites. ``data.y`` is their targets, less the prior mean."""

    at: Callable[[Array], Any]  # the same model's posterior at nearby parameters
    _rounding = 1e-12  # of the gradient

    def require_regular(self) -> None:
        if self.solver.singular:
            raise LinAlgError(
                "The covariance matrix is numerically singular: under "
                f"{self.parts.noise!r} the observations are too precise for {self.tiles.kernel!r}, "
                "or that is not a covariance function. If the kernel carries an offset, "
                'prior_mean="constant" relieves it of that.'
            )

    @property
    def predictor(self) -> Posterior:
        self.require_regular()
        return self

    @lazy
    def leverages(self) -> Array:
        """Each posterior variance over its site's. Rounding leaves an absolute error of eps."""
        return np.asarray(np.clip(1 - self.solver.noise * self.precisions(), 0, 1))

    def fitted(self) -> Array:
        """The posterior mean at the data, as measured from the prior mean."""
        z, a = self.data.y, self.weights[:, :1]
        fitted = z - self.solver.noise * a[:, 0]
        if (far := abs(z) > _FAR).any():
            fitted[far] = self.solver.cross(self.tiles, self.data.x[far], a)[:, 0]
            fitted[far] += self.data.basis[far] @ self._regression.coefficients
        return np.asarray(fitted)

    def retargeted(self, targets: Array) -> "SitePosterior":
        """With the same variances, and so with no new factorisation."""
        return SitePosterior(self.solver, replace(self.data, y=targets), self.parts)

    def marginal_variances(self) -> Array:
        """The posterior variance at the data."""
        variances = self.solver.noise * self.leverages
        if (vague := self.solver.noise > _FAR**2).any():
            x, spread = self.data.x[vague], self.data.basis[vague] @ self._regression.inverse_R
            if self._has_basis:
                spread -= self.solver.cross(self.tiles, x, self.weights[:, 1:])
            variances[vague] = self.solver.variance(self.tiles, x) + (spread**2).sum(axis=1)
        return np.asarray(variances)

    def cavities(self) -> tuple[Array, Array]:
        """Without each row's own site: how far the mean there would fall, and the variance."""
        variances = self.marginal_variances()
        slack = 1 - variances / self.solver.noise
        # A row that alone determines a coefficient cannot be predicted without it.
        variances = variances / np.where(slack > 1e-10, slack, np.nan)
        return variances * self.weights[:, 0], variances

    @lazy
    def hessian(self) -> Array:
        most = 500 if isinstance(self.solver, DenseSolver) else 50_000
        return self.differenced(quickly=len(self.data.y) > most)

    def differenced(self, quickly: bool) -> Array:
        return difference_hessian(self, self.at, self._rounding, quickly)

    def settle(self, slopes: Array) -> None:
        """These sites are the last. ``slopes`` is as for `SiteNoise.moving`."""
        assert isinstance(self.solver.diagonal, SiteNoise)
        self.solver.diagonal.moving(slopes)
        if isinstance(self.tiles, _HeldTiles):
            self.tiles.holding, self.tiles.matrix = False, None  # until there are further sites


P = TypeVar("P", bound=SitePosterior)


class Regressions:
    """One kernel and prior mean, under one set of sites after another."""

    def __init__(self, exact: ExactLikelihood, parts: Parts) -> None:
        self._exact, self.parts, self._first = exact, parts, True

    def under(self, kind: type[P], targets: Array, variances: Array) -> P:
        """The targets are measured from the prior mean."""
        exact = self._exact
        noise = SiteNoise(exact.layout, exact.data.x, variances)
        if self._first:
            solver, self._first = exact.choice.build(self.parts.kernel, noise), False
            self._solver, self._tiles = type(solver), solver.tiles
            if isinstance(solver, DenseSolver) and CPU.has_room(3 * len(targets) ** 2):
                self._tiles = _HeldTiles(self.parts.kernel, exact.layout)
        if isinstance(self._tiles, _HeldTiles):
            self._tiles.holding = True
        data = replace(exact.data, y=read_only(targets))
        return kind(self._solver(self._tiles, noise), data, self.parts)


class _HeldTiles(KernelTiles):
    """Evaluates K(x, x) once for all the sites."""

    holding = False
    matrix: Array | None = None

    def fill(self, x1: Any, x2: Any = None, *args: Any, **options: Any) -> Any:
        if not self.holding or x2 is not None or args or options:
            return super().fill(x1, x2, *args, **options)
        if self.matrix is None:
            self.matrix = super().fill(x1)
        return self.matrix.copy()


def extrapolated(history: list[tuple[Array, Array]], share: float = 1.0) -> Array:
    """The next point of a fixed-point iteration, from its last points and their steps.

    Anderson's mixture of them is the one in which the steps cancel best. Each takes a ``share`` of
    its step, and the mixture may depart from the last by 1 at most.
    """
    # Differences are taken among the inner products, which spares copies of long vectors.
    gram = np.array([[np.einsum("n,n->", a, b) for _, a in history] for _, b in history])
    D = np.diff(np.eye(len(history)), axis=0)
    parts = np.linalg.lstsq(D @ gram @ D.T, D @ gram[-1], 1e-12)[0] @ D
    ends = [point + share * step for point, step in history]
    departure = sum(part * end for part, end in zip(parts, ends, strict=True))
    return np.asarray(ends[-1] - np.clip(departure, -1, 1))
