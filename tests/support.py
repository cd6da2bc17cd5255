"""Data and measurements that several test files share."""

import tracemalloc

import numpy as np

from gp import GP, Kernel, RBFKernel


def noisy_sine(n=40):
    x = np.linspace(0, 10, n)
    return x, np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(n)


def sine_model(n=40, kernel=None):
    return GP(kernel or RBFKernel(1, 1), *noisy_sine(n), s=0.1)


def scattered(n, d, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, d))
    return x, np.sin(x.sum(axis=1)) + 0.1 * rng.standard_normal(n)


def assert_close(actual, expected, tolerance=1e-10):
    """The same shape, and no error above `tolerance` times the largest expected value."""
    expected = np.asarray(expected, dtype=float)
    assert np.shape(actual) == expected.shape
    limit = tolerance * abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, equal_nan=False)


def differences(function, point, step=1e-3):
    """Fourth-order central differences in each entry of `point`, along a new first axis."""

    def along(move):
        near, far = (function(point + k * move) - function(point - k * move) for k in (1, 2))
        return (8 * near - far) / (12 * step)

    return np.array([along(move) for move in step * np.eye(len(point))])


def textbook(model, xo):
    """The model's quantities by the book's formulas, on whole matrices."""
    K, x, y, s = model.K, model.x, model.y, model.s
    identity = np.eye(len(y))
    C = K(x, x) + s**2 * identity
    first = np.concatenate([K.jacobian(x, x), [2 * s * identity]])
    inverse = np.linalg.inv(C)
    a = np.linalg.solve(C, y)
    W = np.outer(a, a) - inverse
    moved, turned = first @ a, inverse @ first
    H = np.einsum("iab,jba->ij", turned, turned) / 2 - moved @ inverse @ moved.T
    H[:-1, :-1] += np.einsum("ab,ijab->ij", W, K.hessian(x, x)) / 2
    H[-1, -1] += np.trace(W)
    cross = K(xo, x)
    explained = np.linalg.solve(C, cross.T)
    dm = -moved @ explained
    dm[:-1] += K.jacobian(xo, x) @ a
    cov = K(xo, xo) - cross @ explained
    return {
        "log_lh": -(y @ a + np.linalg.slogdet(2 * np.pi * C)[1]) / 2,
        "dloglh_dtheta": np.einsum("ab,iab->i", W, first) / 2,
        "mean": cross @ a,
        "d2loglh_dtheta2": H,
        "var": cov.diagonal(),
        "inv_Kxx": inverse,
        "Lxx": np.linalg.cholesky(C),
        "inv_Kxx_y": a,
        "Kxx": C,
        "cov": cov,
        "dm_dtheta": dm,
    }


def ask(model, name, xo):
    """A property's value, or a method's at `xo`."""
    answer = getattr(model, name)
    if name == "loo":
        return answer()
    return answer(xo) if callable(answer) else answer


def assert_matches_textbook(model, xo, tolerance=1e-9):
    for name, expected in textbook(model, xo).items():
        assert_close(ask(model, name, xo), expected, tolerance)


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class ClassicRBF(Kernel):
    """A hand-written kernel for one column, whose `params` can be changed in place."""

    def __init__(self, h=1.0, w=1.0):
        self.params = np.array([h, w], dtype=float)

    def K(self, x1, x2):
        return RBFKernel(*self.params).K(x1, x2)

    def jacobian(self, x1, x2):
        return RBFKernel(*self.params).jacobian(x1, x2)

    def hessian(self, x1, x2):
        return RBFKernel(*self.params).hessian(x1, x2)
