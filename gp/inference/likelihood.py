"""An exact GP as a pure function of its parameters, which is how fitting sees it."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp._util.arrays import Array, Rows
from gp.fitting.protocol import Survey
from gp.inference.data import Observations
from gp.inference.exact import Candidate, Posterior
from gp.kernels import ConstantKernel, PRMLKernel
from gp.kernels.anatomy import anatomy
from gp.kernels.base import Kernel
from gp.kernels.summands import labelled_summands
from gp.parameters.names import Role
from gp.solvers import Choice, DenseSolver, Solver

NOISE = Role("noise", power=2)

_RESTRICTED = (
    "The prior mean's coefficients are integrated out, so the log likelihood and BIC compare only "
    "models with the same basis."
)


@dataclass(frozen=True)
class ExactLikelihood:
    """A kernel's form and some data, from which a `Posterior` follows at any parameters."""

    kernel: Kernel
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
        return Candidate(self._solver(self._kernel_at(params), float(params[-1])), self.data)

    def posterior(self, s: float) -> Posterior:
        return Posterior(self._solver(self.kernel, s), self.data)

    def _solver(self, kernel: Kernel, s: float) -> Solver:
        return self.choice.build(kernel, self.layout, self.data.x, s, self.data.yerr)

    def require_room(self) -> None:
        if self.choice.solver == "dense":
            cast(DenseSolver, self._solver(self.kernel, 0.0)).require_room()

    def subset(self, rows: Rows) -> "ExactLikelihood":
        data = self.data.take(rows).determined()
        return replace(self, data=data, choice=self.choice.for_subsample(len(data.y)))

    def survey(self) -> Survey:
        data = self.data
        roles, columns, terms = anatomy(self.kernel, self.layout)
        terms = np.block([[terms, np.zeros((len(terms), 1))], [np.zeros(len(roles)), 1]])
        if data.yerr is not None and data.yerr.any():
            terms = np.vstack([terms, np.zeros(len(roles) + 1)])
        roles, sample = [*roles, NOISE], data.x[:: 1 + len(data.x) // 100]
        weights = np.array([(role.kind == "amplitude") / role.power for role in roles])

        def variances(params: Array) -> Array:
            slopes = KernelTiles(self._kernel_at(params), self.layout).diagonal(sample, order=1)
            return np.asarray(weights * params * np.append(slopes.mean(axis=1), 0))

        # Where the mean explains all of y but its rounding errors, y's size is the only scale.
        explained = abs(data.y).max() <= 1e-14 * data.size
        residual = np.full(len(data.y), data.size) if explained else data.y
        offsets = (
            isinstance(each, ConstantKernel | PRMLKernel)
            for each in labelled_summands(self.kernel).values()
        )
        zero_mean = self.zero_mean and not any(offsets)
        x = data.x.reshape(len(data.x), -1)
        known = 0.0 if data.yerr is None else float(data.yerr.min()) ** 2
        columns, dated = [*columns, ()], self.layout.dated
        return Survey(x, residual, roles, columns, terms, variances, dated, zero_mean, known)

    def _kernel_at(self, params: Array) -> Kernel:
        kernel = self.kernel._snapshot({})
        kernel._assign(params[:-1])
        return kernel
