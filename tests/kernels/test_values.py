"""Values and derivatives of the built-in kernels and their combinations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import kernels as sk

import gp
from gp._evaluate.tiles import KernelTiles, Weights
from gp._inputs import read_points
from gp.kernels import check_kernel
from tests.strategies import assert_matrices_close, kernel_trees, reference

NUS = [0.5, 1.5, 2.5, 3.5]


def stationary(w):
    return [
        gp.RBFKernel(1.3, w),
        gp.GaussianKernel(1.3, w),
        gp.RationalQuadraticKernel(1.3, w, 0.6),
        *(gp.MaternKernel(1.3, w, nu) for nu in NUS),
    ]


BUILT_IN = [
    *stationary(0.8),
    gp.PeriodicKernel(1.3, 0.8, 0.6),
    gp.ExpSineSquaredKernel(1.3, 0.8, 1.7),
    gp.CosineKernel(1.3, 1.7),
    *(gp.SHOKernel(1.3, 4.7, q) for q in (0.2, 0.5, 3)),
    gp.ConstantKernel(1.3),
    gp.LinearKernel(1.3),
    gp.PRMLKernel(1.3, 0.8, 0.6, 0.4),
    gp.PRMLKernel(0, 0, 0, 0),
]
PER_COLUMN = stationary([0.8, 1.9, 1.1])


def points(n, m, *columns):
    """Two sets with one point in common."""
    x = np.random.default_rng(0).uniform(0, 3, (n + m - 1, *columns))
    return x[:n], x[n - 1 :]


def methods(kernel):
    return enumerate([kernel.K, kernel.jacobian, kernel.hessian])


def assert_exact(kernel, x1, x2):
    for order, method in methods(kernel):
        assert_matrices_close(method(x1, x2), reference(kernel, x1, x2, order))


@pytest.mark.parametrize("kernel", BUILT_IN, ids=repr)
@pytest.mark.parametrize(("columns", "origin"), [((), 0), ((3,), 0), ((), 2460000), ((1,), 1.7e9)])
def test_values_and_derivatives_are_exact_wherever_the_origin_is(kernel, columns, origin):
    assert_exact(kernel, *(x + origin for x in points(2, 3, *columns)))


@pytest.mark.parametrize("kernel", PER_COLUMN, ids=repr)
def test_a_scale_per_column_is_exact_on_julian_dates(kernel):
    assert_exact(kernel, *(x + 2460000 for x in points(2, 3, 3)))


@pytest.mark.parametrize("nu", NUS)
@pytest.mark.parametrize("gap", [0, 1e-8])
def test_matern_is_exact_at_and_near_coincident_points(nu, gap):
    assert_exact(gp.MaternKernel(2, [0.5, 3], nu), [[0, 0]], [[gap, 0], [gap, gap]])


def test_rational_quadratic_tends_to_rbf():
    assert_allclose(gp.RationalQuadraticKernel(alpha=1e17)([0], [1]), np.exp(-0.5), rtol=1e-14)


@pytest.mark.parametrize(
    ("ours", "theirs", "d"),
    [
        (gp.RBFKernel(2, [0.5, 2, 1]), 4 * sk.RBF([0.5, 2, 1]), 3),
        *((gp.MaternKernel(2, [0.5, 2], nu), 4 * sk.Matern([0.5, 2], nu=nu), 2) for nu in NUS),
        (gp.RationalQuadraticKernel(2, 0.7, 3), 4 * sk.RationalQuadratic(0.7, 3), 3),
        (gp.ExpSineSquaredKernel(2, 0.7, 1.3), 4 * sk.ExpSineSquared(0.7, 1.3), 1),
        (gp.PeriodicKernel(2, 0.7, 1.3), 4 * sk.ExpSineSquared(0.7, 2.6 * np.pi), 1),
        (gp.LinearKernel() + gp.ConstantKernel(3), sk.DotProduct(3), 3),
    ],
)
def test_kernels_match_scikit_learn_across_tile_edges(ours, theirs, d):
    x1, x2 = points(67, 515, d)
    assert_matrices_close(ours(x1, x2), theirs(x1, x2))
    assert_allclose(ours.diag(x2), theirs.diag(x2), rtol=1e-13)


@pytest.mark.parametrize(("n", "m"), [(65, 513), (1, 33000), (33000, 1)])
def test_derivatives_are_exact_in_the_corner_tiles(n, m):
    kernel = gp.MaternKernel(1.2, [1, 2]) * gp.CosineKernel(columns=1) + gp.ConstantKernel()
    x1, x2 = points(n, m, 2)
    for order, method in methods(kernel):
        corners = method(x1, x2)[..., [0, -1], :][..., [0, -1]]
        assert_matrices_close(corners, reference(kernel, x1[[0, -1]], x2[[0, -1]], order))


@settings(max_examples=25)
@given(st.data(), st.integers(1, 3))
def test_random_trees_are_exact(data, d):
    kernel = data.draw(kernel_trees(d, max_leaves=3))
    x1, x2 = points(1, 2, d)
    assert_exact(kernel, x1, x2)
    assert_allclose(kernel.diag(x2), reference(kernel, x2, x2).diagonal(), rtol=1e-12)


@pytest.mark.parametrize("square", [True, False])
def test_contracting_and_applying_agree_with_whole_matrices(square):
    shared = gp.MaternKernel(1.2, [1, 2])
    kernel = shared * gp.LinearKernel(0.7, columns=1) + 2 * shared + gp.ConstantKernel()
    x1, x2 = points(520 if square else 70, 520, 2)
    other, x2 = (None, x1) if square else (x2, x2)
    tiles = KernelTiles(kernel, read_points(x1)[1])
    W, V = np.cos(x1 @ x2.T), np.sin(x2)
    for order, method in methods(kernel):
        whole = method(x1, x2)
        if order < 2:
            assert_matrices_close(tiles.apply(x1, other, V, order), whole @ V)
        if order > 0:
            contracted = tiles.contract(x1, other, Weights(W), order)
            assert_allclose(contracted, np.tensordot(whole, W), rtol=1e-10)


@pytest.mark.parametrize("kernel", BUILT_IN + PER_COLUMN, ids=repr)
def test_every_built_in_kernel_passes_the_checker(kernel):
    check_kernel(kernel)
    check_kernel(kernel, points(30, 1, 3)[0])


@pytest.mark.parametrize("kernel", [gp.RBFKernel(), gp.ConstantKernel() + gp.LinearKernel()])
def test_results_are_fresh_writable_float64_or_go_to_out(kernel):
    for order, method in [(0, kernel), *methods(kernel)]:
        first = method([0, 1], np.float32([0, 1, 2]))
        assert first.dtype == np.float64
        out = np.full(first.shape, np.nan, order="F")
        assert method([0, 1], [0, 1, 2], out=out) is out
        assert_array_equal(out, first)
        first[...] = -1
        assert_array_equal(method([0, 1], [0, 1, 2]), out)
        assert method([], [1]).shape == (2,) * order + (0, 1)
        assert method([1], []).shape == (2,) * order + (1, 0)
        for bad in (np.zeros((3, 2)), out.astype(np.float32)):
            with pytest.raises(ValueError, match="out must be"):
                method([0, 1], [0, 1, 2], out=bad)


def test_columns_are_chosen_by_position_or_by_name():
    x1, x2 = points(4, 5, 3)
    left, right = (pd.DataFrame(x, columns=list("abc")) for x in (x1, x2))
    expected = sk.RBF([1, 2])(x1[:, [2, 0]], x2[:, [2, 0]])
    for columns in (["c", "a"], [2, 0], [-1, "a"], np.array([2, 0])):
        kernel = gp.RBFKernel(w=[1, 2], columns=columns)
        assert_matrices_close(kernel(left, right[list("cba")]), expected)


@pytest.mark.parametrize(
    ("kernel", "x1", "x2", "message"),
    [
        (gp.RBFKernel(), [0, np.nan], [0], "x1.*row 1"),
        (gp.RBFKernel(), [[0, 1]], [[0, 1, 2]], "x2 must have shape"),
        (gp.RBFKernel(w=[1, 2]), [0, 1], [0], "2 values of w"),
        (2 * gp.RBFKernel(columns=2), [[0, 1]], [[0, 1]], "column 2"),
        (gp.RBFKernel(columns="t"), [0], [0], "no column names"),
    ],
)
def test_unsuitable_points_are_refused(kernel, x1, x2, message):
    with pytest.raises(ValueError, match=message):
        kernel(x1, x2)


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="GB"):
        gp.RBFKernel()(np.zeros(10**6), np.zeros(10**6))


def test_distant_points_of_a_large_matrix_have_no_covariance_at_all():
    x = 50.0 * np.arange(60)
    assert (gp.RBFKernel()(x, x) == np.eye(60)).all()


def test_a_very_long_period_costs_julian_dates_no_digits():
    x, w, period = 2_460_000.5 + np.arange(4.0), 1e-6, 1e7
    expected = np.exp(-2 * (np.sin(np.pi * (x[:, None] - x) / period) / w) ** 2)
    np.testing.assert_allclose(gp.ExpSineSquaredKernel(1, w, period)(x, x), expected, 1e-13)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_a_derivative_in_the_period_holds_in_any_unit(unit):
    x = np.array([0, 0.4, 1.3])
    angle = 2 * np.pi * (x[:, None] - x) / 3
    found = gp.CosineKernel(1, 3 * unit).jacobian(x * unit, x * unit)[1] * unit
    np.testing.assert_allclose(found, np.sin(angle) * angle / 3, 1e-12, 1e-14)
