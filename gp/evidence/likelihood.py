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


def survey_of(squares: Array, powers: Array, n: int) -> Survey:
    """Rotated data: the squares of their targets, and ΦᵀΦ's trace over the weights of each α."""
    rows, p = np.arange(float(len(squares))), len(powers) + 1
    residual = (-1.0) ** rows * np.sqrt(squares * len(rows) / n)  # with the targets' mean square
    roles, power = [SLOTS[0].role] * (p - 1) + [SLOTS[1].role], np.append(powers, 0) / n
    return Survey(
        rows[:, None], residual, roles, [()] * p, np.eye(p), lambda at: power / at, has_units=False
    )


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

    cheap_rows = n_rows

    def at(self, params: Array) -> "Evidence":
        return Evidence(self, params)

    def require_room(self) -> None:
        """Never refuses: an evaluation needs no more memory than the spectrum."""

    def subset(self, rows: Rows) -> "Spectrum":
        return Spectrum(self.eigenvalues[rows], self.squares[rows], self.counts[rows])

    def survey(self) -> Survey:
        return survey_of(self.squares, self.eigenvalues.sum(keepdims=True), self.n_rows)


class Evidence:
    """The log evidence at one (α, β), and its derivatives."""

    def __init__(self, spectrum: Spectrum, params: Array) -> None:
        self._spectrum, self.params = spectrum, params
        signal, noise = spectrum.eigenvalues / params[0], 1 / params[1]
        self._variances = variances = signal + noise
        self._misfits = spectrum.squares / variances
        # Of signal and of noise in each variance, which are −∂ log variance / ∂ log (α, β).
        self._shares = np.array([signal / variances, noise / variances])

    @lazy
    def log_lh(self) -> float:
        log_det = self._spectrum.counts @ np.log(2 * math.pi * self._variances)
        return float(-(log_det + self._misfits.sum()) / 2)

    @property
    def gamma(self) -> float:
        return float(self._shares[0].sum())

    @lazy
    def gradient(self) -> Array:
        return np.asarray(self._shares @ (self._spectrum.counts - self._misfits) / self.params / 2)

    @property
    def hessian(self) -> Array:
        curvature = _products(self._slopes, self._spectrum.counts / 2 - self._misfits)
        return np.asarray(curvature - np.diag(2 * self.gradient / self.params))

    @property
    def information(self) -> Array:
        return _products(self._slopes, self._misfits / 2)

    @property
    def information_in_logs(self) -> Array:
        return _products(self._shares, self._misfits / 2)

    @property
    def misfit(self) -> tuple[float, int]:
        return float(self._misfits.sum()), self._spectrum.n_rows

    def require_regular(self) -> None:
        """Never raises: the evidence is finite at every positive α and β."""

    @property
    def _slopes(self) -> Array:
        return np.asarray(self._shares / self.params[:, None])


def _products(rows: Array, weights: Array) -> Array:
    return np.asarray(np.vecdot(rows[:, None] * rows, weights))
