import mpmath as mp
import numpy as np
import pytest

import gp
from gp.kernels import check_kernel
from tests.strategies import assert_matrices_close, covariance, differentiate, reference
from tests.support import assert_close

# The series takes over from the closed forms at about 0.499 and 0.501.
NEAR_CRITICAL = [0.5 + sign * gap for gap in (1e-12, 1e-6, 9e-4, 1.1e-3, 1e-2) for sign in (-1, 1)]
LAGS = [0, 1e-9, 1e-3, 0.3, 1.1, 4, 17, 300]


def assert_exact(kernel, lags, tolerance):
    for order, method in enumerate([kernel.K, kernel.jacobian, kernel.hessian]):
        assert_matrices_close(method([0], lags), reference(kernel, [0], lags, order), tolerance)


@pytest.mark.parametrize("q", [0.05, 0.3, 0.5, *NEAR_CRITICAL, 0.8, 30])
def test_values_and_derivatives_are_exact_in_every_regime_and_between_them(q):
    assert_exact(gp.SHOKernel(1.3, 2.3, q), LAGS, 1e-9)


@pytest.mark.parametrize("q", [1e-8, 1e-4, 1e4, 1e12])
def test_extreme_damping_is_exact_on_the_scale_of_its_decay(q):
    lags = np.array([0.01, 0.3, 1.1, 4]) / min(q, 1)
    assert_exact(gp.SHOKernel(1.3, 2.3, q), lags, 1e-9)


@pytest.mark.parametrize("q", [1e-8, 0.3, 0.4999, 0.5, 0.5001, 30])
def test_far_points_are_independent_without_overflow(q):
    kernel = gp.SHOKernel(q=q)
    for method in (kernel.K, kernel.jacobian, kernel.hessian):
        assert not method([0], [1e30]).any()


def test_its_limits_are_matern_and_cosine_kernels():
    x, period = np.linspace(0, 3, 7), 2.3
    rate = 2 * np.pi / period
    for q, limit, lags in [
        (0.5, gp.MaternKernel(1.3, np.sqrt(3) / rate, nu=1.5), x),
        (1e-7, gp.MaternKernel(1.3, 1e7 / rate, nu=0.5), 1e7 * x),
        (1e14, gp.CosineKernel(1.3, period), x),
    ]:
        assert_close(gp.SHOKernel(1.3, period, q)(lags, lags), limit(lags, lags), 1e-12)


@pytest.mark.parametrize("q", [0.01, 0.499, 0.5, 0.501, 100])
def test_it_passes_the_kernel_check(q):
    assert check_kernel(gp.SHOKernel(1.3, 2.3, q)) is None


@pytest.mark.parametrize("q", [0.01, 0.5, 100])
def test_the_prior_slope_does_not_depend_on_the_damping(q):
    slope_var = gp.GP(gp.SHOKernel(1.3, 2.3, q)).slope_var([0.0, 5.0])
    assert_close(slope_var, [(1.3 * 2 * np.pi / 2.3) ** 2] * 2)


@pytest.mark.parametrize("params", [(1.3, 2.5, 1, 1, 0.5), (0.7, 4, 0.01, 30, 2)])
def test_a_rotation_kernel_is_two_oscillators_at_a_period_and_its_half(params):
    def entry(a, b, theta):
        h, period, q0, dq, f = theta
        total = 0
        for share, turns, q in (1, 1, 0.5 + q0 + dq), (f, 2, 0.5 + q0):
            undamped = period / turns * mp.sqrt(1 - 1 / (2 * q) ** 2)
            total += share * covariance(gp.SHOKernel(), a, b, [h, undamped, q])
        return total / (1 + f)

    K, x = gp.RotationKernel(*params), np.array([0, 0.3, 1.7, 6])
    for order, method in enumerate([K, K.jacobian, K.hessian]):
        assert_matrices_close(method(x[:2], x), differentiate(entry, params, x[:2], x, order))


@pytest.mark.slow
def test_a_fit_finds_a_stars_period_where_its_half_is_as_strong():
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 110, 250))
    y = gp.GP(gp.RotationKernel(2, 7.3, 8, 4, 1)).sample(t, rng=rng).ravel()
    model = gp.GP(gp.RotationKernel(), t, y + 0.2 * rng.standard_normal(250))
    assert model.fit().converged
    assert abs(model.K.period - 7.3) < 0.3
