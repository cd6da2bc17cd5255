"""Kernels that bring their own derivatives, and the checker that tests them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gp
from gp.kernels import check_kernel
from gp.kernels.base import Kernel
from tests.strategies import assert_matrices_close

X = np.random.default_rng(0).uniform(0, 3, (515, 2))


class Plain(Kernel):
    """An RBF kernel with a plain attribute for params, and no hessian or out."""

    def __init__(self, h=1.0, w=1.0):
        self.params = np.array([h, w])

    def K(self, x1, x2):
        h, w = self.params
        return h**2 * np.exp(-0.5 * np.subtract.outer(x1, x2) ** 2 / w**2)

    def jacobian(self, x1, x2):
        h, w = self.params
        K = Plain.K(self, x1, x2)
        return np.array([2 * K / h, K * np.subtract.outer(x1, x2) ** 2 / w**3])


class Full(Plain):
    """The same with a validating property, a hessian and out."""

    def __init__(self, w=1.0, h=1.0):
        self.h, self.w = h, w

    @property
    def params(self):
        return np.array([self.h, self.w])

    @params.setter
    def params(self, values):
        self.h = values[0]
        assert values[1] > 0
        self.w = values[1]

    def hessian(self, x1, x2, out=None):
        h, w = self.params
        K, u = Plain.K(self, x1, x2), np.subtract.outer(x1, x2) ** 2 / w**3
        out = np.empty((2, 2, *K.shape)) if out is None else out
        out[:] = [[2 * K / h**2, 2 * K * u / h], [2 * K * u / h, K * u * (u - 3 / w)]]
        return out


@pytest.mark.parametrize("kind", [Plain, Full])
def test_a_classic_kernel_combines_like_the_built_in_one(kind):
    ours, built_in = (
        2 * part * gp.CosineKernel(1.1, 3) + part
        for part in (kind(h=1.3, w=0.8), gp.RBFKernel(1.3, 0.8))
    )
    x1, x2 = X[:66, 0], X[:, 0]
    for method in ["K", "jacobian"] + ["hessian"] * (kind is Full):
        assert_matrices_close(getattr(ours, method)(x1, x2), getattr(built_in, method)(x1, x2))
    for x in (x2, x2[:1]):
        assert_allclose(ours.diag(x), built_in.diag(x), rtol=1e-13)
    assert_matrices_close(pickle.loads(pickle.dumps(ours))(x1, x2), built_in(x1, x2))


@pytest.mark.parametrize("kind", [Plain, Full])
def test_a_classic_kernel_works_in_a_model(kind):
    ours, built_in = (
        gp.GP(kernel, *X[:30].T, s=0.5) for kernel in (kind(h=1.3, w=0.8), gp.RBFKernel(1.3, 0.8))
    )
    assert_allclose(ours.dloglh_dtheta, built_in.dloglh_dtheta, rtol=1e-10)
    assert_allclose(ours.var([0.5, 4]), built_in.var([0.5, 4]), rtol=1e-10)


def test_a_missing_hessian_is_named():
    with pytest.raises(NotImplementedError, match="Plain does not define hessian"):
        (Plain() + gp.RBFKernel()).hessian([0], [1])


def test_names_follow_params_even_when_the_values_are_equal():
    kernel = Full()
    assert kernel.param_names == ["h", "w"]
    kernel.set_param("w", 3)
    assert (kernel.h, kernel.w) == (1, 3)
    assert eval(repr(kernel)).params.tolist() == [1, 3]
    assert repr(Plain(2.0, 3.0)) == "Plain(<params [2.0, 3.0]>)"
    assert (Plain() + kernel).param_names == ["plain.theta0", "plain.theta1", "full.h", "full.w"]


def test_a_setter_that_fails_halfway_changes_nothing():
    K = gp.RBFKernel() + Full()
    with pytest.raises(AssertionError):
        K.params = [2, 2, 2, -1]
    assert K.params.tolist() == [1, 1, 1, 1]


def test_overriding_a_built_in_kernels_matrices_takes_effect():
    class Doubled(gp.RBFKernel):
        def K(self, x1, x2):
            return 2 * super().K(x1, x2)

    assert_matrices_close((3 * Doubled(columns=1))(X[:3], X), 6 * gp.RBFKernel(columns=1)(X[:3], X))


@pytest.mark.parametrize("kind", [Plain, Full])
def test_the_checker_passes_a_right_kernel_and_leaves_it_unchanged(kind):
    kernel = kind(h=1.3, w=0.8)
    check_kernel(kernel)
    assert kernel.params.tolist() == [1.3, 0.8]


@pytest.mark.parametrize("x", [None, X[:20, 0]], ids=["default points", "given points"])
@pytest.mark.parametrize(
    ("method", "damage", "message"),
    [
        ("K", lambda K, a, b: K + 0.01 * a[:, None], "not symmetric"),
        ("K", lambda K, a, b: K - 0.9, "positive semi-definite"),
        ("K", lambda K, a, b: K.T, "shape"),
        ("K", lambda K, a, b: np.where(a[:, None] == b, np.nan, K), "K is not finite"),
        ("diag", lambda v, a: 1.001 * v, "diag"),
        ("jacobian", lambda J, a, b: J * [[[1]], [[1.0001]]], "jacobian is wrong in w"),
        ("jacobian", lambda J, a, b: J[::-1], "jacobian is wrong in h"),
        ("jacobian", lambda J, a, b: J.transpose(1, 2, 0), "shape"),
        ("jacobian", lambda J, a, b: np.where(a[:, None] == b, np.nan, J), "not finite"),
        ("hessian", lambda H, a, b: H * np.eye(2)[..., None, None], "hessian is wrong"),
        ("hessian", lambda H, a, b: H * np.tri(2).T[..., None, None], "hessian is not symmetric"),
    ],
)
def test_the_checker_catches_a_broken_kernel(method, damage, message, x):
    def broken(self, *points):
        return damage(getattr(Full, method)(self, *points), *points)

    with pytest.raises(AssertionError, match=message):
        check_kernel(type("Broken", (Full,), {method: broken})(h=1.3, w=0.8), x)
