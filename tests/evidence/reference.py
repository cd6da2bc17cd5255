"""Data, and the book's formulas on whole matrices."""

import mpmath
import numpy as np

from gp import EvidenceApproximation, GaussianBasis


def sine():
    random = np.random.RandomState(1643)
    x = np.linspace(0, 1, 25) + random.uniform(size=25) / 7
    return x, np.sin(2 * np.pi * x) + 0.15 * random.randn(25)


def bumps(count):
    return GaussianBasis(np.linspace(0, 1, count), 0.2)


def sine_model(alpha=1, beta=1):
    return EvidenceApproximation(bumps(10), *sine(), alpha, beta)


def random_design(n, size, rank=None, seed=0):
    rng = np.random.default_rng(seed)
    Phi = rng.standard_normal((n, size))
    if rank is not None:
        Phi = Phi[:, np.arange(size) % rank]
    return Phi, Phi @ rng.standard_normal(size) + 0.5 * rng.standard_normal(n)


def posterior(Phi, t, alpha, beta):
    SN = np.linalg.inv(alpha * np.eye(Phi.shape[1]) + beta * Phi.T @ Phi)
    return beta * SN @ Phi.T @ t, SN


def predict(Phi, t, alpha, beta, new):
    """The mean and variance of new observations."""
    mN, SN = posterior(Phi, t, alpha, beta)
    return new @ mN, np.einsum("ij,jk,ik->i", new, SN, new) + 1 / beta


def log_evidences(Phi, t, alphas, betas):
    """The Gaussian density of t, for α and β that broadcast."""
    eigenvalues, axes = np.linalg.eigh(Phi @ Phi.T)
    variances = eigenvalues.clip(0) / alphas[..., None] + 1 / betas[..., None]
    return -(np.log(2 * np.pi * variances) + (t @ axes) ** 2 / variances).sum(axis=-1) / 2


def exact_weights(Phi, t, ratio):
    with mpmath.workdps(100):
        A = mpmath.matrix(Phi.tolist())
        w = mpmath.lu_solve(A.T * A + ratio * mpmath.eye(A.cols), A.T * mpmath.matrix(t.tolist()))
    return np.array(w.tolist(), dtype=float).ravel()
