"""The values that a GP gives, against independent references."""

import subprocess
import sys
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

import gp
from gp import GP, GaussianKernel, LinearKernel, MaternKernel, PeriodicKernel, RBFKernel
from tests.support import (
    ClassicRBF,
    assert_close,
    assert_matches_textbook,
    differences,
    noisy_sine,
    scattered,
    sine_model,
)


def test_the_likelihood_and_its_derivatives_have_their_reference_values():
    model = sine_model()
    assert_allclose(model.log_lh, 16.6040189607, rtol=1e-11)
    assert_allclose(model.dloglh_dtheta, [-9.5614272, 19.9537547, -144.3811986], rtol=1e-8)
    upper = [0.5639119, 10.6260004, 15.3863003, -35.3254413, -70.9009662, -1164.25308]
    assert_allclose(model.d2loglh_dtheta2[np.triu_indices(3)], upper, rtol=1e-7)
    assert_array_equal(model.d2loglh_dtheta2, model.d2loglh_dtheta2.T)
    assert type(model.log_lh) is type(model.lh) is np.float64


def test_predictions_have_their_reference_values():
    model = sine_model()
    assert_allclose(model.mean(5), [-0.9029582], rtol=1e-7)
    assert_allclose(model.var(5), [0.00299934], rtol=2e-6)
    assert_close(model.dm_dtheta(5), [[0.0024384], [-0.0320785], [-0.0243840]], 2e-6)


def test_the_classic_kernels_keep_their_conventions():
    model = sine_model(kernel=GaussianKernel(1, 1))
    assert_allclose(model.log_lh, 19.7558834, rtol=1e-8)
    assert_allclose(model.dloglh_dtheta, [-3.3688873, 16.4768831, -151.9470782], rtol=2e-8)
    assert_allclose(sine_model(kernel=PeriodicKernel(1, 1, 1)).log_lh, 22.5306695, rtol=1e-8)


@pytest.mark.parametrize("n", [1, 2, 63, 64, 65, 513, 580])
def test_log_lh_is_the_density_of_a_multivariate_normal(n):
    x, y = noisy_sine(n)
    C = np.exp(-(np.subtract.outer(x, x) ** 2) / 2) + 0.01 * np.eye(n)
    assert_close(sine_model(n).log_lh, stats.multivariate_normal(cov=C).logpdf(y))


@pytest.mark.parametrize(("n", "m"), [(1, 3), (65, 1), (7, 530), (577, 70)])
def test_results_agree_with_scikit_learn_across_tile_edges(n, m):
    (x, y), (xo, _) = scattered(n, 3), scattered(m, 3, seed=1)
    model = GP(MaternKernel(1.3, [0.7, 1.1, 2.0], nu=1.5), x, y, s=0.2)
    kernel = sk.ConstantKernel(1.3**2) * sk.Matern([0.7, 1.1, 2.0], nu=1.5) + sk.WhiteKernel(0.04)
    peer = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x, y)
    log_lh, gradient = peer.log_marginal_likelihood(kernel.theta, eval_gradient=True)
    mean, cov = peer.predict(xo, return_cov=True)
    assert_close(model.log_lh, log_lh)
    assert_close(model.dloglh_dtheta, gradient * [2, 1, 1, 1, 2] / model.params)
    assert_close(model.mean(xo), np.ravel(mean))
    assert_close(model.cov(xo, noise=True), cov)
    assert_close(model.var(xo, noise=True), cov.diagonal())


@pytest.mark.parametrize("n", [1, 64, 65, 530])
def test_everything_agrees_with_the_textbook_across_tile_edges(n):
    model = GP(RBFKernel(1.2, [0.8, 1.5]) + LinearKernel(0.3), *scattered(n, 2), s=0.3)
    assert_matches_textbook(model, scattered(67, 2, seed=1)[0])


def test_derivatives_agree_with_high_precision_differences():
    x, y = noisy_sine(5)
    model = GP(RBFKernel(1.2, 3.0) * gp.CosineKernel(0.9, 7.0), x, y, s=0.3)

    def log_lh(h, w, g, period, s):
        def k(d):
            return (h * g) ** 2 * mp.exp(-((d / w) ** 2) / 2) * mp.cos(2 * mp.pi * d / period)

        C = mp.matrix([[k(mp.mpf(a - b)) for a in x] for b in x]) + s**2 * mp.eye(5)
        return -(mp.fdot(y, mp.lu_solve(C, y.tolist())) + mp.log(mp.det(2 * mp.pi * C))) / 2

    def derivative(orders):
        return float(mp.diff(log_lh, model.params.tolist(), orders.tolist()))

    units = np.eye(5, dtype=int)
    assert_close(model.dloglh_dtheta, [derivative(i) for i in units], 1e-12)
    assert_close(model.d2loglh_dtheta2, [[derivative(i + j) for i in units] for j in units], 1e-12)


@pytest.mark.parametrize(
    ("value", "derivative"),
    [
        (lambda m: m.lh, lambda m: m.dlh_dtheta),
        (lambda m: m.dlh_dtheta, lambda m: m.d2lh_dtheta2),
        (lambda m: m.mean([1, 2.5]), lambda m: m.dm_dtheta([1, 2.5])),
    ],
)
def test_each_derivative_is_the_slope_of_its_quantity(value, derivative):
    def at(params):
        return GP(RBFKernel(*params[:2]), *noisy_sine(8), s=params[2])

    params = np.array([1.1, 1.4, 0.5])
    assert_close(derivative(at(params)), differences(lambda p: value(at(p)), params), 1e-8)


def test_kernel_matrices_leave_out_the_noise():
    model, xo = sine_model(7), np.array([0.5, 1, 4])
    K, x = model.K, model.x
    assert_close(model.Kxx_J, K.jacobian(x, x))
    assert_close(model.Kxx_H, K.hessian(x, x))
    assert_close(model.Kxoxo(xo), K(xo, xo))
    assert_close(model.Kxxo(xo), K(x, xo))
    assert_close(model.Kxox(xo), K(xo, x))
    assert_close(model.lh, np.exp(model.log_lh))


def test_a_classic_subclass_gives_the_same_model():
    model, xo = sine_model(70, ClassicRBF() + LinearKernel(0.1)), np.array([0.5, 1, 4])
    assert_matches_textbook(model, xo)
    assert_close(model.log_lh, sine_model(70, RBFKernel() + LinearKernel(0.1)).log_lh)


@pytest.mark.parametrize("scale", [1, 1e4])
@pytest.mark.parametrize(
    ("name", "log_name"),
    [("lh", "log_lh"), ("dlh_dtheta", "dloglh_dtheta"), ("d2lh_dtheta2", "d2loglh_dtheta2")],
)
def test_lh_out_of_range_warns_at_the_callers_line_and_names_the_log_version(name, log_name, scale):
    x, y = noisy_sine(150)
    model = GP(RBFKernel(1e-4 * scale**2), x, y * 1e-4 * scale**2, s=1e-5 * scale**2)
    with pytest.warns(RuntimeWarning, match=f"use {log_name}") as caught:
        getattr(model, name)
    assert [warning.filename for warning in caught] == [__file__]


def test_log_lh_needs_no_determinant_within_range():
    assert_allclose(sine_model(900).log_lh, 766.739986, rtol=1e-9)


@pytest.mark.parametrize("origin", [0, 2460000, 1.7e9])
def test_the_origin_of_x_does_not_matter(origin):
    x, y = np.arange(40) / 256, noisy_sine()[1]
    near, far = (GP(RBFKernel(1, 0.015), x + c, y, s=0.1) for c in (0, origin))
    assert_allclose(far.log_lh, 16.2928517708, rtol=1e-11)
    assert_close(far.d2loglh_dtheta2, near.d2loglh_dtheta2)


@pytest.mark.parametrize("unit", [1e-30, 1e-6, 1e30])
def test_the_unit_of_y_does_not_matter(unit):
    x, y = noisy_sine()
    model = GP(RBFKernel(unit, 1), x, unit * y, s=0.1 * unit)
    assert_allclose(model.mean(5), -0.9029582 * unit, rtol=1e-7)
    assert_close(model.dloglh_dtheta * [unit, 1, unit], sine_model().dloglh_dtheta)
    assert_close(model.sample([1, 5], rng=0), unit * sine_model().sample([1, 5], rng=0), 1e-8)


def test_variances_are_never_negative():
    x = np.linspace(0, 1, 12)
    model = GP(MaternKernel(1e4, 1, nu=1.5), x, np.sin(x))
    assert model.var(x).min() >= 0
    assert model.cov(x).diagonal().min() >= 0


def test_noise_is_added_to_each_new_observation_separately():
    model = GP(RBFKernel(), [0], [1], s=0.5)
    assert_close(model.cov([0, 0], noise=True), [[0.45, 0.2], [0.2, 0.45]])
    assert_close(model.var([0, 0], noise=True), [0.45, 0.45])


@pytest.mark.parametrize("noise", [False, True])
@pytest.mark.parametrize("model", [GP(RBFKernel(2, 0.3), s=0.5), sine_model()])
def test_draws_on_a_fine_grid_have_the_models_mean_and_covariance(model, noise):
    xo, size = np.linspace(0, 1, 200), 10_000
    draws, cov = model.sample(xo, size, rng=0, noise=noise), model.cov(xo, noise=noise)
    assert draws.shape == (size, 200)
    assert (abs(draws.mean(axis=0) - model.mean(xo)) < 5 * np.sqrt(cov.diagonal() / size)).all()
    assert_close(np.cov(draws.T), cov, 5 * np.sqrt(2 / size))


def test_a_seed_repeats_draws_and_a_generator_moves_on():
    model, rng = sine_model(), np.random.default_rng(3)
    first = model.sample([1, 2], rng=rng)
    assert_array_equal(first, model.sample([1, 2], rng=3))
    assert (first != model.sample([1, 2], rng=rng)).all()


@pytest.mark.parametrize("model", [sine_model(), GP(RBFKernel()), GP(RBFKernel(), [0, 0], [1, 1])])
def test_no_new_points_give_empty_results(model):
    assert model.mean([]).shape == model.var([], noise=True).shape == (0,)
    assert model.cov([], noise=True).shape == model.Kxoxo([]).shape == (0, 0)
    assert model.dm_dtheta([]).shape == (3, 0)
    assert model.sample([], 2).shape == (2, 0)
    assert model.sample([1], 0).shape == (0, 1)


@pytest.mark.parametrize("data", [(), ([], [])])
def test_without_data_the_model_is_the_prior(data):
    model, xo = GP(RBFKernel(2, 1), *data, s=0.1), [0, 1, 3]
    assert (model.log_lh, model.lh) == (0, 1)
    assert_close(model.dloglh_dtheta, np.zeros(3))
    assert_close(model.d2loglh_dtheta2, np.zeros((3, 3)))
    assert model.Kxx.shape == model.Lxx.shape == model.inv_Kxx.shape == (0, 0)
    assert (model.Kxx_J.shape, model.inv_Kxx_y.shape) == ((2, 0, 0), (0,))
    assert_close(model.mean(xo), np.zeros(3))
    assert_close(model.dm_dtheta(xo), np.zeros((3, 3)))
    assert_close(model.cov(xo), model.K(xo, xo))
    assert_close(model.var(xo), [4, 4, 4])
    assert model.Kxxo(xo).shape == (0, 3)


def test_a_prior_takes_its_columns_from_the_kernel_or_the_new_points():
    assert_close(GP(RBFKernel(2)).var(np.ones((5, 3))), np.full(5, 4))
    model = GP(RBFKernel(2, [1, 3]))
    assert_close(model.var([0.5, 1]), [4])
    assert model.var([]).shape == (0,)
    with pytest.raises(ValueError, match="column"):
        model.var(np.ones((5, 3)))


@pytest.mark.slow
def test_importing_the_package_loads_no_heavy_library():
    script = "import sys, gp; print(*sys.modules)"
    root = Path(gp.__file__).parents[1]
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split()
    assert "gp.gp" in loaded
    assert not {"matplotlib", "pandas", "sklearn", "scipy.stats", "scipy.optimize"} & set(loaded)
