import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import gp
from gp.kernels import check_kernel
from tests.strategies import assert_matrices_close, differentiate
from tests.support import assert_close, scattered

X = np.random.default_rng(0).uniform(0, 3, (600, 2))


class Damped(gp.FormulaKernel):
    def formula(self, x1, x2, h, w, period=2.0):
        d = x1 - x2
        return h**2 * np.exp(-abs(d) / w) * np.cos(2 * np.pi * d / period)


def kernel_of(formula, *values):
    return type("Mine", (gp.FormulaKernel,), {"formula": formula})(*values)


def assert_same(kernel, other, x1, x2):
    for method in ("K", "jacobian", "hessian"):
        assert_matrices_close(getattr(kernel, method)(x1, x2), getattr(other, method)(x1, x2))
    assert_allclose(kernel.diag(x1), other.diag(x1), rtol=1e-13)


def sine_over_distance(self, x1, x2, h, w):
    r = (x1 - x2) / w
    return h * np.where(r == 0, 1, np.sin(r) / r)


@pytest.mark.parametrize("columns", [0, [0]], ids=["(n,)", "(n, 1)"])
@pytest.mark.parametrize(
    ("kernel", "exact"),
    [
        (
            Damped(1.3, 0.8, 1.7),
            lambda d, h, w, p: h**2 * mp.exp(-abs(d) / w) * mp.cos(2 * mp.pi * d / p),
        ),
        (kernel_of(sine_over_distance, 1.3, 0.8), lambda d, h, w: h * mp.sinc(d / w)),
        (
            kernel_of(lambda _, a, b, w, g: np.exp(-((abs(a - b) / w) ** g)), 0.8, 0.7),
            lambda d, w, g: mp.exp(-((abs(d) / w) ** g)),
        ),
        (
            kernel_of(lambda _, a, b, w, g: np.exp(-(abs(a - b) ** g) / w), 0.8, 1),
            lambda d, w, g: mp.exp(-(abs(d) ** g) / w),
        ),
        (
            kernel_of(lambda _, a, b, w, g: np.maximum(0, 1 - abs(a - b) / w) ** g, 1.2, 1.5),
            lambda d, w, g: max(mp.mpf(0), 1 - abs(d) / w) ** g,
        ),
        (kernel_of(lambda _, a, b, h: h**2 * (a == b), 1.3), lambda d, h: h**2 * (d == 0)),
        (kernel_of(lambda _, a, b, h: np.sqrt(h), 1.3), lambda d, h: mp.sqrt(h)),
    ],
)
def test_formulas_are_exact_at_distinct_and_coincident_points(kernel, exact, columns):
    x1, x2 = 2460000 + X[:2, columns], 2460000 + X[1:4, columns]
    for order, method in enumerate([kernel.K, kernel.jacobian, kernel.hessian]):
        expected = differentiate(
            lambda a, b, t: exact(a[0] - b[0], *t), kernel.params, x1, x2, order
        )
        assert_matrices_close(method(x1, x2), expected)


def in_place(x1, x2, w):
    x1 /= w
    x2 /= w
    d = x1 - x2
    d **= 2
    return np.sqrt(d.sum(-1))


def accumulated(x1, x2, w):
    total = np.zeros(np.broadcast_shapes(x1.shape, x2.shape)[:2])
    for k in range(len(w)):
        d = x1[..., k] - x2[..., k]
        d /= w[k]
        total += d * d
    return total**0.5


@pytest.mark.parametrize(
    "distance",
    [
        lambda a, b, w: np.sqrt(np.sum(((a - b) / w) ** 2, axis=-1)),
        lambda a, b, w: np.linalg.norm((a - b) / w, axis=-1),
        lambda a, b, w: np.sqrt((a - b) ** 2 @ w**-2),
        lambda a, b, w: np.hypot(*((a - b)[..., k] / scale for k, scale in enumerate(w))),
        in_place,
        accumulated,
    ],
)
def test_every_way_of_writing_a_distance_gives_the_matern_kernel(distance):
    def formula(self, x1, x2, h, w):
        z = np.sqrt(3) * distance(x1, x2, w)
        return h**2 * (1 + z) * np.exp(-z)

    kernel = kernel_of(formula, 1.3, [0.8, 2])
    assert_same(kernel, gp.MaternKernel(1.3, [0.8, 2], 1.5), X[:66], X[:514])


def test_a_formula_may_multiply_the_scales_of_all_columns():
    def formula(self, x1, x2, h, w):
        return h**2 / np.prod(np.sqrt(2 * np.pi) * w) * np.exp(-(((x1 - x2) / w) ** 2) / 2).prod(-1)

    assert_same(kernel_of(formula, 2, [1, 3]), gp.GaussianKernel(2, [1, 3]), X[:4], X[:5])


def test_assigning_through_a_mask_is_the_same_as_where():
    def assigning(self, x1, x2, h, w):
        r = abs(x1 - x2) / w
        K = h * (1 - r)
        K[r > 1] = 0
        K[r < 0.5] *= w * r[r < 0.5]
        return K

    def selecting(self, x1, x2, h, w):
        r = abs(x1 - x2) / w
        return h * np.maximum(1 - r, 0) * np.where(r < 0.5, w * r, 1)

    assert_same(kernel_of(assigning, 2, 1.5), kernel_of(selecting, 2, 1.5), X[:9, 0], X[:8, 0])


def test_the_arc_cosine_kernel_has_derivatives_at_coincident_points():
    def formula(self, x1, x2, h, c):
        norms = np.sqrt((c + x1**2) * (c + x2**2))
        angle = np.arccos(np.clip((c + x1 * x2) / norms, -1, 1))
        return h * norms * (np.sin(angle) + (np.pi - angle) * np.cos(angle))

    check_kernel(kernel_of(formula, 1.3, 0.7))


def test_a_formula_may_come_from_a_mixin():
    class Line:
        def formula(self, x1, x2, h):
            return h * x1 * x2

    class Mine(Line, gp.FormulaKernel):
        pass

    assert Mine(2)([3], [5]).tolist() == [[30]]


def test_a_formula_is_a_kernel_like_any_other():
    kernel = Damped(w=3, name="mine", columns=1)
    assert kernel.params.tolist() == [1, 3, 2]
    with pytest.raises(ValueError, match="period"):
        kernel.period = 0
    twin = 0.5 * gp.MaternKernel(nu=0.5) * kernel
    assert twin.param_names[2:] == ["mine.h", "mine.w", "mine.period"]
    check_kernel(twin)
    for twin in (eval(repr(kernel)), kernel.copy(), pickle.loads(pickle.dumps(kernel))):
        assert_same(twin, kernel, X[:3], X[:4])


def test_a_subclass_inherits_or_extends_the_formula():
    class Same(Damped):
        pass

    class Raised(Damped):
        def formula(self, x1, x2, w, offset):
            return super().formula(x1, x2, 1.0, w) + offset

    assert_same(Same(2, 3), Damped(2, 3), X[:3, 0], X[:4, 0])
    assert Raised().param_names == ["w", "offset"]
    assert_allclose(Raised(3, 5)([0], [0.4]), Damped(1, 3)([0], [0.4]) + 5, rtol=1e-14)
    assert Damped().param_names == ["h", "w", "period"]


def test_mistakes_in_a_formula_are_explained():
    with pytest.raises(ValueError, match="must reduce"):
        Damped()(X[:3], X[:4])
    with pytest.raises(ValueError, match="no axis of columns"):
        kernel_of(lambda _, a, b, h: h * (a * b).sum(-1))([0, 1], [0, 1])
    with pytest.raises(TypeError, match="params"):
        kernel_of(lambda _, a, b, params: params)
    with pytest.raises(TypeError, match="width"):
        Damped(width=1)


def test_a_formula_that_needs_a_column_and_a_row_of_points_has_the_right_variances():
    def formula(self, x1, x2, h, w):
        return h**2 * np.exp(-cdist(x1[:, 0], x2[0], "sqeuclidean") / (2 * w**2))

    (x, y), xo = scattered(70, 2), scattered(70, 2, seed=1)[0]
    found, expected = (
        gp.SparseGP(kernel, x, y, 0.3, inducing=x[:9])
        for kernel in (kernel_of(formula, 1.5, 2), gp.RBFKernel(1.5, 2))
    )
    assert_close(found.K.diag(xo), np.full(70, 1.5**2))
    assert_close(found.var(xo), expected.var(xo))
    assert_close(found.dloglh_dtheta, expected.dloglh_dtheta)


def test_such_a_formula_has_the_right_slopes():
    def formula(self, x1, x2, w):
        return 1 / (1 + ((x1 - x2[0]) / w).sum(-1) ** 2)

    model = gp.GP(kernel_of(formula, [2.0, 0.5]) * gp.LinearKernel())
    expected = 1 + 2 * (X[:5] ** 2).sum(axis=1, keepdims=True) / [4, 0.25]
    assert_close(model.slope_var(X[:5]), expected)
