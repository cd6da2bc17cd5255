"""An exact GP as a pure function of its parameters, which is how fitting sees it."""

from dataclasses import dataclass, replace

import numpy as np

from gp._inputs import Array, Layout, Rows
from gp._names import Role
from gp.fitting.protocol import Survey
from gp.kernels.anatomy import anatomy
from gp.kernels.base import Kernel
from gp.kernels.tiles import KernelTiles
from gp.posterior import Posterior
from gp.solvers import DenseSolver

NOISE = Role("noise", power=2)


@dataclass(frozen=True)
class ExactLikelihood:
    """A kernel's form and some data, from which a `Posterior` follows at any parameters."""

    kernel: Kernel
    layout: Layout
    x: Array
    y: Array

    cheap_rows = 300
    caveat = ""

    @property
    def n_rows(self) -> int:
        return len(self.y)

    def at(self, params: Array) -> Posterior:
        return self.posterior(float(params[-1]), self._kernel_at(params))

    def posterior(self, s: float, kernel: Kernel | None = None) -> Posterior:
        solver = DenseSolver(KernelTiles(kernel or self.kernel, self.layout), self.x, s, None)
        return Posterior(solver, self.y)

    def subset(self, rows: Rows) -> "ExactLikelihood":
        return replace(self, x=self.x[rows], y=self.y[rows])

    def survey(self) -> Survey:
        roles, columns, terms = anatomy(self.kernel, self.layout)
        terms = np.block([[terms, np.zeros((len(terms), 1))], [np.zeros(len(roles)), 1]])
        roles, sample = [*roles, NOISE], self.x[:: 1 + len(self.x) // 100]
        weights = np.array([(role.kind == "amplitude") / role.power for role in roles])

        def variances(params: Array) -> Array:
            slopes = KernelTiles(self._kernel_at(params), self.layout).diagonal(sample, order=1)
            return np.asarray(weights * params * np.append(slopes.mean(axis=1), 0))

        x = self.x.reshape(len(self.x), -1)
        return Survey(x, self.y, roles, [*columns, ()], terms, variances, self.layout.dated, True)

    def _kernel_at(self, params: Array) -> Kernel:
        kernel = self.kernel._snapshot({})
        kernel._assign(params[:-1])
        return kernel
