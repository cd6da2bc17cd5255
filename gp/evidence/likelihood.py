"""The evidence as a function of (α, β), in O(M).

Along the left singular vectors of Φ, the targets are independent with variances e/α + 1/β, where
e is an eigenvalue of ΦᵀΦ. The directions outside Φ's column space form one more group, with e = 0.
"""

import math
from dataclasses import dataclass

import numpy as np

from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.fitting.protocol import Survey
from gp.parameters.names import Slot
from gp.parameters.roles import Role

SLOTS = [
    Slot("alpha", (("alpha",),), Role("amplitude", power=-1)),
    Slot("beta", (("beta",),), Role("noise", power=-1, owner="noise")),
]


@dataclass(frozen=True)
class Spectrum:
    """Groups of directions; all that the evidence needs of the data."""

    eigenvalues: Array
    squares: Array  # of the targets, summed over each group
    counts: Array  # of directions in each group

    caveat = ""

    @lazy
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def cheap_rows(self) -> int:
        return self.n_rows

    def at(self, params: Array) -> "Evidence":
        return Evidence(self, params)

    def require_room(self) -> None:
        """Never refuses: an evaluation needs no more memory than the spectrum."""

    def subset(self, rows: Rows) -> "Spectrum":
        return Spectrum(self.eigenvalues[rows], self.squares[rows], self.counts[rows])

    def survey(self) -> Survey:
        """The rotated data: a row for each group, scaled to the mean square of the targets."""
        n, groups = self.n_rows, len(self.counts)
        signs = (-1.0) ** np.arange(groups)
        residual = signs * np.sqrt(self.squares * groups / n)
        power = self.eigenvalues.sum() / n

        def variances(params: Array) -> Array:
            return np.array([power / params[0], 0])

        roles = [slot.role for slot in SLOTS]
        x = self.eigenvalues[:, None]
        return Survey(x, residual, roles, [(), ()], np.eye(2), variances, has_units=False)


class Evidence:
    """The log evidence at one (α, β), and its derivatives."""

    def __init__(self, spectrum: Spectrum, params: Array) -> None:
        self._spectrum, self._params = spectrum, params
        self._parts = np.array([spectrum.eigenvalues, np.ones(len(spectrum.counts))])
        self._parts /= params[:, None]
        self._variances = self._parts[0] + self._parts[1]
        self._misfits = spectrum.squares / self._variances

    @lazy
    def log_lh(self) -> float:
        log_det = self._spectrum.counts @ np.log(2 * math.pi * self._variances)
        return float(-(log_det + self._misfits.sum()) / 2)

    @lazy
    def _shares(self) -> Array:
        """Of signal and of noise in each variance, which are −∂ log variance / ∂ log (α, β)."""
        return np.asarray(self._parts / self._variances)

    @property
    def gamma(self) -> float:
        return float(self._shares[0].sum())

    @lazy
    def gradient(self) -> Array:
        return np.asarray(self._shares @ (self._spectrum.counts - self._misfits) / self._params / 2)

    @property
    def hessian(self) -> Array:
        curvature = self._weighted(self._spectrum.counts / 2 - self._misfits)
        return np.asarray(curvature - np.diag(2 * self.gradient / self._params))

    @property
    def information(self) -> Array:
        return self._weighted(self._misfits / 2)

    @property
    def misfit(self) -> tuple[float, int]:
        return float(self._misfits.sum()), self._spectrum.n_rows

    def require_regular(self) -> None:
        """Never raises: the evidence is finite at every positive α and β."""

    def _weighted(self, weights: Array) -> Array:
        slopes = self._shares / self._params[:, None]
        products: Array = (slopes[:, None] * slopes * weights).sum(axis=-1)
        return products
