"""The evidence with one α per weight (PRML 7.2), in O(M k²) for the k weights whose α is finite."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gp._backend.cpu import CPU
from gp._util.arrays import Array, Rows
from gp._util.cache import lazy
from gp.bases.summary import Summary
from gp.evidence.decomposition import row_squares
from gp.evidence.likelihood import survey_of
from gp.fitting.protocol import Survey


@dataclass(frozen=True)
class RelevanceLikelihood:
    """A function of (α₀, α₁, …, β)."""

    summary: Summary

    caveat = ""

    @property
    def n_rows(self) -> int:
        return self.summary.n

    cheap_rows = n_rows

    @lazy
    def squares(self) -> Array:
        """Of the length of each column of [Φ t]."""
        squares = row_squares(self.summary.rows.T)
        if not squares.max() < 1e300:
            raise ValueError("the basis has values too large to square in float64: rescale x")
        return squares

    def at(self, params: Array) -> "RelevanceEvidence":
        return RelevanceEvidence(self.summary, params)

    def require_room(self) -> None:
        size = len(self.squares)
        CPU.require(4 * size**2, f"The Hessian in {size:,} precisions", "Use fewer functions.")

    def subset(self, rows: Rows) -> "RelevanceLikelihood":
        return RelevanceLikelihood(Summary(self.summary.rows[rows], len(rows)))

    def survey(self) -> Survey:
        return survey_of(self.summary.rows[:, -1] ** 2, self.squares[:-1], self.n_rows)


class RelevanceEvidence:
    """The log evidence at one point, and its derivatives.

    Each weight that stays is measured in deviations of its prior, and each row in those of the
    noise. The posterior mean then solves the least-squares problem [Φ; I] w = [t; 0].
    """

    def __init__(self, summary: Summary, params: Array) -> None:
        self.params, self._summary = params, summary
        self.finite = np.flatnonzero(params < np.inf)  # β is the last, as t is in the summary
        self.kept = self.finite[:-1]
        scales = math.sqrt(params[-1]) / np.sqrt(np.append(params[self.kept], 1))
        self.rows = summary.rows[:, self.finite] * scales
        k = len(self.kept)
        stacked = np.vstack([self.rows, np.eye(k + 1) * (np.arange(k + 1) < k)])
        self._triangle = linalg.qr(stacked, mode="r", check_finite=False)[0][: k + 1]

    @lazy
    def log_lh(self) -> float:
        log_det = 2 * np.log(abs(self._triangle.diagonal()[:-1])).sum()
        log_det += self._summary.n * math.log(2 * math.pi / self.params[-1])
        return float(-(log_det + self.misfit[0]) / 2)

    @property
    def misfit(self) -> tuple[float, int]:
        return float(self._triangle[-1, -1] ** 2), self._summary.n

    @lazy
    def root(self) -> Array:
        """An F with FFᵀ = `cov`."""
        return np.asarray(CPU.solve(self._triangle[:-1, :-1].T, np.eye(len(self.kept))).T)

    @lazy
    def cov(self) -> Array:
        return np.asarray(CPU.matmul(self.root, self.root.T))

    @lazy
    def weights(self) -> Array:
        lower, along = self._triangle[:-1, :-1].T, self._triangle[:-1, -1:]
        return np.asarray(CPU.solve(lower, along, transposed=True)[:, 0])

    @lazy
    def residual(self) -> Array:
        return np.asarray(CPU.matmul(self.rows, np.append(-self.weights, 1)[:, None])[:, 0])

    @property
    def gamma(self) -> float:
        return float(len(self.kept) - self.cov.trace())

    @lazy
    def slopes(self) -> Array:
        """The gradient in the logarithms of the finite precisions (PRML 7.87 and 7.88)."""
        noise = self._summary.n - self.gamma - (self.residual**2).sum()
        return np.append(1 - self.cov.diagonal() - self.weights**2, noise) / 2

    @lazy
    def _products(self) -> tuple[Array, Array]:
        """tr(C⁻¹CᵢC⁻¹Cⱼ) and tᵀC⁻¹CᵢC⁻¹CⱼC⁻¹t, where Cᵢ is a term of t's covariance C."""
        k, cov, w = len(self.kept), self.cov, self.weights
        determined, moved = np.eye(k) - cov, (cov * w).sum(axis=1)
        traces = _bordered(
            determined**2, (determined * cov).sum(axis=1), self._summary.n - k + (cov**2).sum()
        )
        corner = (self.residual**2).sum() - (w * moved).sum()
        return traces, _bordered(w[:, None] * determined * w, w * moved, corner)

    @lazy
    def curvature(self) -> Array:
        """The Hessian in the same logarithms."""
        traces, misfits = self._products
        return np.asarray(traces / 2 - misfits - np.diag(self.slopes))

    @lazy
    def gradient(self) -> Array:
        gradient = np.zeros(len(self.params))
        gradient[self.finite] = self.slopes / self.params[self.finite]
        return gradient

    @property
    def hessian(self) -> Array:
        return self._plain(self.curvature - np.diag(self.slopes))

    @property
    def information(self) -> Array:
        return self._plain(self.information_in_logs)

    @property
    def information_in_logs(self) -> Array:
        return self._products[1] / 2

    def require_regular(self) -> None:
        """Never raises: the evidence is finite at every positive α and β."""

    def _plain(self, in_logs: Array) -> Array:
        p, values = len(self.params), self.params[self.finite]
        CPU.require(p * p, f"The Hessian in {p:,} precisions", "Use fewer functions.")
        matrix, scaled = np.zeros((p, p)), in_logs / values / values[:, None]
        matrix[np.ix_(self.finite, self.finite)] = (scaled + scaled.T) / 2
        return matrix


def _bordered(block: Array, edge: Array, corner: float) -> Array:
    return np.block([[block, edge[:, None]], [edge, corner]])
