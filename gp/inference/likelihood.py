"""An exact GP as a pure function of its parameters, which is how fitting sees it."""

from dataclasses import dataclass, replace
from typing import cast

from gp._inputs import Layout
from gp._util.arrays import Array, Rows
from gp.fitting.protocol import Survey
from gp.inference.exact import Candidate, Posterior
from gp.inference.least_squares import MeanRegression
from gp.inference.observations import Observations
from gp.inference.parts import Parts
from gp.inference.survey import survey
from gp.noise.diagonal import Diagonal
from gp.solvers import Choice, DenseSolver

_RESTRICTED = (
    "The prior mean's coefficients are integrated out, so the log likelihood and BIC compare only "
    "models with the same basis."
)


@dataclass(frozen=True)
class ExactLikelihood:
    """A model's parts and some data, from which a `Posterior` follows at any parameters."""

    parts: Parts
    layout: Layout
    data: Observations
    choice: Choice
    zero_mean: bool

    @property
    def cheap_rows(self) -> int:
        return 5000 if self.choice.solver == "statespace" else 300

    @property
    def n_rows(self) -> int:
        return len(self.data.y)

    @property
    def caveat(self) -> str:
        return _RESTRICTED if self.data.basis.shape[1] else ""

    def at(self, params: Array) -> Posterior:
        return self.posterior(self.parts.at(params), Candidate)

    def posterior(self, parts: Parts | None = None, kind: type[Posterior] = Posterior) -> Posterior:
        parts, data = parts or self.parts, self.data
        solver = self.choice.build(parts.kernel, parts.diagonal(self.layout, data.x, data.yerr))
        if parts.means:
            data = replace(data, y=parts.residual(self.layout, data.x, data.y))
        return kind(solver, data, parts)

    def require_room(self) -> None:
        if self.choice.solver == "dense":
            solver = self.choice.build(self.parts.kernel, Diagonal.none(self.layout, self.data.x))
            cast(DenseSolver, solver).factorisation.require_room()

    def subset(self, rows: Rows) -> "ExactLikelihood":
        data = self.data.take(rows).determined()
        return replace(self, data=data, choice=self.choice.for_subsample(len(data.y)))

    def survey(self) -> Survey:
        found = survey(self.parts, self.layout, self.data, self.zero_mean)
        return replace(found, means=MeanRegression(self)) if self.parts.means else found
