"""A latent GP as a pure function of its parameters, which is how fitting sees it."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.protocol import Survey
from gp.inference.latent.laplace import LaplacePosterior
from gp.inference.latent.newton import Problem
from gp.inference.latent.scale_mixture import MixturePosterior
from gp.inference.latent.separation import softened
from gp.inference.latent.sites import Regressions, SitePosterior
from gp.inference.likelihood import ExactLikelihood
from gp.inference.outputs import output_of_rows
from gp.inference.parts import Parts
from gp.likelihoods import Bernoulli, LogConcave, StudentT

# Of a log odds or a log rate. On separable classes the likelihood can rise with it for ever.
_MOST_VARIANCE = 1e5
_MOST_OVER_SEEN = 50  # a stationary term of a log rate, over the variance that the counts show
_LAPLACE = "The log likelihood is Laplace's approximation."
_BOUND = "The log likelihood is a variational lower bound."
_SEPARATED = (
    "The prior mean's basis alone predicts {:,} row(s) with certainty, so some of its coefficients "
    "have no finite estimate. To keep them finite, those rows share half an observation to the "
    "contrary."
)


def rough_values(parts: Parts, layout: Layout, x: Array, y: Array) -> Array:
    """A guess at f from each y. Outputs may be in different units, so each is judged alone."""
    likelihood: Any = parts.noise
    output, rough = output_of_rows(parts.kernel, layout, x), np.empty(len(y))
    for each in range(output.max(initial=0) + 1):
        rough[output == each] = likelihood._rough(y[output == each])
    return rough


@dataclass(frozen=True)
class LatentLikelihood:
    """In its parts, a `gp.likelihoods.Likelihood` stands in the place of the noise."""

    exact: ExactLikelihood  # of the rough values, as if they had been observed
    y: Array
    rough: Array
    tolerance: float = 0.0  # by which Student's bound may fall short of its maximum in the weights
    _modes: list[Array] = field(default_factory=list)  # the last, for the next search to start from

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def cheap_rows(self) -> int:
        return self.exact.cheap_rows

    @property
    def caveat(self) -> str:
        if isinstance(self._family, StudentT):
            return f"{_BOUND} {self.exact.caveat}".strip()
        count = np.count_nonzero(self._softened != self.y)
        remarks = _LAPLACE, self.exact.caveat, _SEPARATED.format(count) if count else ""
        return " ".join(filter(None, remarks))

    def at(self, params: Array, inflations: Array | None = None) -> SitePosterior:
        return self._conditioned(self.exact.parts.at(params), inflations)

    def posterior(self) -> SitePosterior:
        return self._conditioned(self.exact.parts, None)

    def within(self, tolerance: float) -> "LatentLikelihood":
        """For a search, which needs few digits of most values."""
        return replace(self, tolerance=tolerance) if isinstance(self._family, StudentT) else self

    def require_room(self) -> None:
        self.exact.require_room()

    def subset(self, rows: Rows) -> "LatentLikelihood":
        return LatentLikelihood(self.exact.subset(rows), self.y[rows], self.rough[rows])

    def survey(self) -> Survey:
        exact, data = self.exact, self.exact.data
        if isinstance(self._family, StudentT):  # some outliers show only once the mean is gone
            if not exact.parts.means:
                data = replace(data, y=rough_values(exact.parts, exact.layout, data.x, data.y))
            squares = [np.square(y).sum() for y in (exact.data.y + self.y - self.rough, data.y)]
            parts = exact.parts._replace(noise=self._family._scale)
            found = replace(exact, data=data, parts=parts).survey()
            return replace(found, unclipped=squares[0] / squares[1]) if squares[1] else found
        # As with known errors, there is scatter that no parameter scales.
        errors = np.maximum(self._family._derivatives(self.y, self.rough)[1], 1e-30) ** -0.5
        found = replace(exact, data=replace(data, yerr=errors), zero_mean=False).survey()
        return replace(found, most_variance=self._most_variance(found.residual))

    def _most_variance(self, residual: Array) -> float:
        """As its amplitude and its scale grow together, a stationary kernel becomes a polynomial.

        On a steady rise the likelihood slightly favours that limit, which is sure that counts grow
        exponentially for ever. Short of it, the log rate may bend beyond the data.
        """
        exact = self.exact
        variances = KernelTiles(exact.parts.kernel, exact.layout).diagonal(exact.data.x)
        # A term such as a line far from its origin needs any variance.
        if isinstance(self._family, Bernoulli) or not np.allclose(variances, variances[0], atol=0):
            return _MOST_VARIANCE
        # Among k zeros, the rate may be k times less than each of them suggests.
        zeros = self.y == 0
        seen = np.mean(residual**2) + zeros.var() * np.log1p(zeros.sum()) ** 2
        return min(_MOST_OVER_SEEN * float(seen) or 1.0, _MOST_VARIANCE)

    @property
    def _family(self) -> Any:
        return self.exact.parts.noise

    @lazy
    def _softened(self) -> Array:
        return softened(self.y, self._family._open_side(self.y), self.exact.data.basis)

    def _conditioned(self, parts: Parts, inflations: Array | None) -> SitePosterior:
        data, family = self.exact.data, parts.noise
        regressions = Regressions(self.exact, parts)
        residual = parts.residual(self.exact.layout, data.x, data.y)
        found: SitePosterior
        if isinstance(family, LogConcave):
            guess = self._modes[-1] if self._modes else self.rough
            mean = self.rough - residual
            problem = Problem(regressions, family, self._softened, mean)
            found = LaplacePosterior.at_mode(problem, guess)
            self._modes[:] = [] if found.solver.singular else [found.mode]
            found.at = self.at
            return found
        assert isinstance(family, StudentT)
        scales = parts.diagonal(self.exact.layout, data.x, data.yerr)
        excess = self.y - self.rough
        found = MixturePosterior.at_maximum(
            regressions, family, residual + excess, scales, inflations, excess, self.tolerance
        )
        found.at = partial(self.within(0.0).at, inflations=found.inflations)  # on the same maximum
        return found
