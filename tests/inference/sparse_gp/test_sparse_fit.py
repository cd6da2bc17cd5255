import numpy as np
import pytest
from numpy.linalg import LinAlgError

from gp import GP, RBFKernel, SparseGP
from tests.support import assert_close, differences, noisy_sine, scattered

# These fits are starved of points on purpose. Any other way of not converging is still an error.
TOO_FEW = pytest.mark.filterwarnings("ignore:The fit rests on an approximation that is too coarse")


@pytest.fixture(autouse=True)
def brief_check(monkeypatch):
    """These tests are about the climb, which costs less than the check on its usual rows."""
    monkeypatch.setattr("gp.fitting.check.ROWS", 200)
    monkeypatch.setattr("gp.fitting.check._SEARCH_ROWS", 60)


@pytest.mark.parametrize(("restarts", "prior_mean"), [(None, "constant"), (0, None)])
def test_with_ample_points_a_fit_from_no_noise_matches_the_exact_one(restarts, prior_mean):
    x, y = noisy_sine(500)
    model = SparseGP(RBFKernel(), x, y, inducing=40, prior_mean=prior_mean)
    result, exact = model.fit(restarts=restarts), GP(RBFKernel(), x, y, prior_mean=prior_mean).fit()
    assert result.converged and model.log_lh == result.log_lh
    assert_close(result.params, exact.params, 1e-3)
    assert_close(result.stderr, exact.stderr, 1e-3)
    assert "lower bound" in str(result)


@pytest.mark.slow
@TOO_FEW
def test_points_are_chosen_again_as_the_scales_move():
    x = scattered(1500, 2)[0]
    y = np.sin(4 * x[:, 0]) + 0.1 * np.random.default_rng(1).standard_normal(len(x))
    model = SparseGP(RBFKernel(1, [0.6, 0.6]), x, y, 0.3, inducing=12)
    held = SparseGP(model.K.copy(), x, y, 0.3, inducing=model.inducing_points)
    result = model.fit(restarts=0)
    assert model.log_lh == result.log_lh > held.fit(restarts=0).log_lh + 1
    assert_close(result.history[-1], model.params)
    assert model.s == pytest.approx(0.1, rel=0.05)


@pytest.mark.slow
@TOO_FEW
def test_with_few_points_fitting_again_loses_nothing():
    model = SparseGP(RBFKernel(1, [1, 1, 1]), *scattered(600, 3), inducing=15)
    first = model.fit()
    assert model.log_lh == first.log_lh
    assert model.fit(restarts=0).log_lh >= first.log_lh - 1e-9


def test_with_given_points_the_fit_ends_where_the_gradient_vanishes():
    model = SparseGP(RBFKernel(), *noisy_sine(600), inducing=np.linspace(0, 10, 9))
    result = model.fit()
    assert model.log_lh == result.log_lh
    assert abs(model.dloglh_dtheta * result.stderr).max() < 1e-3


def test_the_objective_holds_its_points_so_that_it_is_smooth():
    f = SparseGP(RBFKernel(1, [1, 1]), *scattered(200, 2), 0.2, inducing=12).objective()
    u = f.x0 + np.array([0.3, -0.5, 0.4, 0.1])
    assert_close(f.jac(u), differences(f.fun, u), 1e-8)


def test_points_that_are_held_from_long_scales_serve_shorter_ones_too():
    x, y = noisy_sine(400)
    f = SparseGP(RBFKernel(1, 50), x, y, 0.1, inducing=100).objective()
    u = f.x0 - [0, np.log(25), 0]
    assert_close(-f.fun(u), GP(RBFKernel(1, 2), x, y, 0.1).log_lh, 1e-6)


def test_a_fit_with_the_noise_held_at_zero_says_why_it_cannot_work():
    with pytest.raises(LinAlgError, match="needs noise"):
        SparseGP(RBFKernel(), *noisy_sine(), inducing=8).fit(fixed="s")
