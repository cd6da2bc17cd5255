"""Φ = U diag(s) Vᵀ, from which the posterior follows at any α and β."""

import math

import numpy as np
from numpy.linalg import LinAlgError
from scipy import linalg
from scipy.linalg import lapack

from gp._backend.cpu import CPU
from gp._util.arrays import EPS, Array
from gp._util.cache import lazy
from gp.bases.summary import Summary
from gp.evidence.likelihood import Spectrum
from gp.solvers.triangular import mirror


class Decomposition:
    """The r directions in which the data say something about the weights, and the rest."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        R, targets = summary.rows[:, :-1], summary.rows[:, -1:]
        self.U, self.s, self.V = _singular_triplets(R, summary.n)
        self.eigenvalues = self.s**2
        along = CPU.matmul(self.U.T, targets)
        self.z = along[:, 0]  # Uᵀt
        self.residual = (targets - CPU.matmul(self.U, along))[:, 0]  # of least squares

    @lazy
    def spectrum(self) -> Spectrum:
        groups = np.ones((3, len(self.s) + 1))
        groups[0, :-1], groups[1, :-1] = self.eigenvalues, self.z**2
        groups[:, -1] = 0, self.residual @ self.residual, self.summary.n - len(self.s)
        return Spectrum(*(groups if groups[2, -1] else groups[:, :-1]))

    def split(self, design: Array) -> tuple[Array, Array]:
        """Rows of a design as coordinates along V, and the remainder, which has only the prior.

        The second has no columns if V spans everything.
        """
        along = CPU.matmul(design, self.V)
        if len(self.s) == len(self.V):
            return along, design[:, :0]
        return along, design - CPU.matmul(along, self.V.T)


def row_squares(matrix: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix))


def outer(root: Array) -> Array:
    """root rootᵀ, symmetric to the last bit."""
    return np.asarray(mirror(CPU.gram(root.T)))


def _singular_triplets(R: Array, n: int) -> tuple[Array, Array, Array]:
    """U, s and V, without the singular values that are only rounding errors."""
    squares = row_squares(R.T)
    if not squares.max() < 1e300:
        raise ValueError("the basis has values too large to square in float64: rescale x")
    # Columns in order of decreasing norm leave more digits in the small singular values.
    order = np.argsort(-squares, kind="stable")[: np.count_nonzero(squares)]
    if not len(order):
        return np.empty((len(R), 0)), np.empty(0), np.empty((R.shape[1], 0))
    norms, A = np.sqrt(squares[order]), R[:, order]
    U, s, W = _svd(A, jacobi=False)
    sizes = s[0]
    # That method's errors are relative to the largest column. If they exceed the small columns,
    # as with raw powers or mixed units, Jacobi's slower one keeps each column's own digits.
    if s[-1] < 1e-5 * s[0] and norms[-1] < 1e-3 * norms[0]:
        U, s, W = _svd(A, jacobi=True)
        sizes = np.sqrt(row_squares(W.T * norms))
    kept = (s > 4 * EPS * math.sqrt(n + len(order)) * sizes) & (s > 1e-100 * s[0])
    V = np.zeros((R.shape[1], np.count_nonzero(kept)))
    V[order] = W[:, kept]
    return U[:, kept], s[kept], V


def _svd(A: Array, jacobi: bool) -> tuple[Array, Array, Array]:
    if len(A) < A.shape[1]:
        V, s, U = _svd(A.T, jacobi)
        return U, s, V
    if not jacobi:
        U, s, Vt = linalg.svd(A, full_matrices=False, check_finite=False)
        return U, s, Vt.T
    s, U, V, scaling, _, failed = lapack.dgejsv(A, joba=2, jobr=0, jobp=0)
    if failed:
        raise LinAlgError("the singular value decomposition of the design did not converge")
    return U, s * (scaling[0] / scaling[1]), V
