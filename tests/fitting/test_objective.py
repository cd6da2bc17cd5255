import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from gp import GP, ConstantKernel, EvidenceApproximation, RBFKernel
from tests.support import assert_close, differences, noisy_sine, scattered, sine_model

PRIORS = {"h": stats.gamma(3), "w": stats.lognorm(0.5, scale=2), "s": stats.halfnorm(scale=0.3)}


def composite():
    return GP(RBFKernel(1, [2, 3], name="trend") + ConstantKernel(4), *scattered(9, 2), s=0.5)


def test_it_is_the_negative_log_likelihood_over_log_parameters():
    model = sine_model()
    f, theta, g = model.objective(), model.params, model.dloglh_dtheta
    assert f.names == ["h", "w", "s"]
    assert_close(f.x0, np.log(theta))
    assert_close(f.fun(f.x0), -model.log_lh)
    assert_close(f.jac(f.x0), -theta * g)
    assert_close(f.hess(f.x0), -np.outer(theta, theta) * model.d2loglh_dtheta2 - np.diag(theta * g))


@pytest.mark.parametrize("fixed", [(), "w"])
@pytest.mark.parametrize("priors", [None, PRIORS])
def test_jac_and_hess_are_the_derivatives_of_fun(fixed, priors):
    f = sine_model().objective(fixed, priors=priors)
    u = f.x0 + 0.2
    assert_close(f.hess(u), differences(f.jac, u), 1e-8)
    assert_close(f.jac(u), differences(f.fun, u), 1e-8)


@pytest.mark.parametrize("method", ["trust-exact", "L-BFGS-B"])
def test_scipy_finds_the_optimum_and_only_apply_changes_the_model(method):
    model = sine_model()
    f = model.objective()
    extra = {"hess": f.hess} if method == "trust-exact" else {"bounds": f.bounds}
    best = optimize.minimize(f.fun, f.x0, jac=f.jac, method=method, **extra)
    assert_array_equal(model.params, [1, 1, 0.1])
    f.apply(best.x)
    assert_allclose(model.params, [0.960427, 1.784482, 0.066194], rtol=2e-5)
    assert_allclose(model.log_lh, 27.953654, rtol=1e-7)


def test_later_changes_to_the_model_do_not_reach_it():
    model = sine_model()
    f = model.objective(fixed="h")
    model.K.h = 5
    model.set_data([0], [1])
    assert_close(f.fun(f.x0), -sine_model().log_lh)


def test_the_caller_may_overwrite_points_and_results():
    f = sine_model().objective()
    u = f.x0.copy()
    f.jac(u)[:] = f.hess(u)[:] = 0
    assert f.jac(u).all() and f.hess(u).all()
    before = f.fun(u)
    u += 1
    assert f.fun(u) != before


@pytest.mark.parametrize(
    ("fixed", "free"),
    [
        (["trend"], ["constant.h", "s"]),
        (["w", "s"], ["trend.h", "constant.h"]),
        (["h", "w[1]"], ["trend.w[0]", "s"]),
        (["h", "w", "s"], []),
    ],
)
def test_a_fixed_name_covers_all_that_it_matches(fixed, free):
    model = composite()
    f, before = model.objective(fixed), model.params
    assert f.names == free
    assert f.hess(f.x0).shape == (len(free), len(free))
    f.apply(f.x0 + np.log(2))
    assert_close(model.params, before * np.where(np.isin(model.param_names, free), 2, 1))


def test_the_narrower_of_two_names_sets_the_bounds():
    f = composite().objective(["h", "s"], bounds={"w[1]": (None, 7), "w": (1, 5)})
    assert_close(np.exp(f.bounds), [[1, 5], [0, 7]])


def test_an_optimum_beyond_a_bound_ends_exactly_on_it():
    model = sine_model()
    f = model.objective(bounds={"s": (0.1, 3)})
    f.apply(optimize.minimize(f.fun, f.x0, jac=f.jac, bounds=f.bounds).x)
    assert 0.1 <= model.s < 0.1 * (1 + 1e-15)
    outside = np.log([1, 1, 0.09])
    assert (f.fun(outside), f.log_posterior(outside)) == (np.inf, -np.inf)


def test_a_start_outside_the_bounds_moves_onto_them():
    f = sine_model().objective(bounds={"w": (1.5, 3)})
    assert_close(np.exp(f.x0), [1, 1.5, 0.1])
    assert np.isfinite(f.fun(f.x0))


def test_priors_are_over_plain_values_and_log_posterior_has_the_jacobian():
    model = sine_model()
    f = model.objective(priors=PRIORS)
    total = model.log_lh + sum(p.logpdf(model.get_param(name)) for name, p in PRIORS.items())
    assert_close(f.fun(f.x0), -total)
    assert_close(f.log_posterior(f.x0), total + np.log(model.params).sum())


@pytest.mark.parametrize("width", [1e-3, 1, 30])
def test_a_lognormal_prior_is_a_parabola_in_log_space(width):
    f = GP(ConstantKernel()).objective("s", priors={"h": stats.lognorm(width)})
    assert_close(f.jac([width]), [1 + 1 / width], 1e-7)
    # A prior's curvature comes from differences, whose rounding does not shrink with it.
    assert_allclose(f.hess([width]), [[1 / width**2]], rtol=1e-7, atol=1e-9)


def test_a_priors_support_is_a_bound_with_derivatives_up_to_it():
    f = GP(ConstantKernel()).objective("s", priors={"h": stats.loguniform(0.5, 2)})
    assert_close(np.exp(f.bounds), [[0.5, 2]])
    for end in f.bounds[0]:
        assert_close(f.jac([end]), [1], 1e-7)


def test_a_singular_point_is_infinite():
    f = GP(RBFKernel(1, 0.2), *noisy_sine()).objective(fixed=["s"])
    assert np.isfinite(f.fun(f.x0))
    assert (f.fun([0, 2]), f.log_posterior([0, 2])) == (np.inf, -np.inf)
    assert not f.jac([0, 2]).any() and not f.hess([0, 2]).any()


@pytest.mark.parametrize("wild", [-1000, -400, -200, 200, 400, 1000, np.nan])
def test_fun_gives_neither_a_warning_nor_nan_at_any_point(wild):
    f = sine_model().objective()
    assert all(f.fun(f.x0 + move) > -np.inf for move in np.diag([wild] * 3))


@pytest.mark.parametrize("far", [-100, 100, 400])
def test_derivatives_stay_finite_far_from_the_start(far):
    f = sine_model().objective()
    for u in f.x0 + far * np.eye(3):
        assert np.isfinite(f.jac(u)).all() and np.isfinite(f.hess(u)).all()


def test_it_pickles_without_its_factorisation():
    f = sine_model().objective("h", {"w": (0.1, 10)}, PRIORS)
    size, hessian = len(pickle.dumps(f)), f.hess(f.x0)
    assert len(pickle.dumps(f)) == size
    assert_array_equal(pickle.loads(pickle.dumps(f)).hess(f.x0), hessian)
    assert pickle.loads(pickle.dumps(f.log_posterior))(f.x0) == f.log_posterior(f.x0)


def test_a_free_parameter_at_zero_is_refused():
    with pytest.raises(ValueError, match=r"s is 0.*fixed"):
        GP(RBFKernel(), *noisy_sine()).objective()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"fixed": ["q"]}, AttributeError, "h, w, s"),
        ({"bounds": {"q": (1, 2)}}, AttributeError, "h, w, s"),
        ({"bounds": [(1, 2)]}, ValueError, "dict"),
        ({"bounds": {"w": 1}}, ValueError, "pair"),
        ({"bounds": {"w": (2, 1)}}, ValueError, "empty"),
        ({"bounds": {"w": (np.nan, 1)}}, ValueError, "lower bound of w"),
        ({"priors": {"w": stats.lognorm}}, ValueError, "frozen"),
        ({"priors": {"w": stats.poisson(1)}}, ValueError, "continuous"),
        ({"priors": {"w": stats.uniform(-2, 1)}}, ValueError, "excludes"),
    ],
)
def test_bad_constraints_are_refused_by_name(arguments, error, message):
    with pytest.raises(error, match=message):
        sine_model().objective(**arguments)


def test_a_point_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="one value for each"):
        sine_model().objective().fun([0.0])


@pytest.mark.parametrize(
    "model",
    [
        GP(RBFKernel(), *noisy_sine(), s=0.1, prior_mean=lambda x: 2 * x),
        EvidenceApproximation(lambda x: np.c_[x, np.sin(x)], *noisy_sine()),
    ],
    ids=["prior mean", "basis"],
)
def test_it_pickles_without_the_model_and_its_lambdas(model):
    f = model.objective()
    sent = pickle.loads(pickle.dumps(f))
    assert_close(sent.fun(f.x0), -model.log_lh)
    with pytest.raises(ValueError, match="apply on the original"):
        sent.apply(f.x0)
    f.apply(f.x0 + 1)
    assert_close(sent.fun(f.x0 + 1), -model.log_lh)


@pytest.mark.parametrize("far", [-500, -260, -132, 132, 260, 500])
def test_a_scale_far_out_on_a_plateau_leaves_the_derivatives_finite(far):
    x = np.column_stack([noisy_sine()[0], np.arange(40) % 3])
    f = GP(RBFKernel(w=[1, 1]), x, noisy_sine()[1], 0.1).objective()
    u, near = np.array([[0, 0, far, -2], [0, 0, 30 * np.sign(far), -2]])
    assert np.isfinite([*f.jac(u), *f.hess(u).flat]).all()
    if abs(far) < 300:
        assert_allclose(f.hess(u), f.hess(near), atol=1e-8)
    else:
        assert f.fun(u) == np.inf


def test_a_singular_start_moves_to_where_an_optimiser_can_begin():
    x = np.linspace(0, 10, 40)
    f = GP(RBFKernel(w=5), x, np.sin(x), s=1e-9).objective()
    assert f.fun(np.log([1, 5, 1e-9])) == np.inf > f.fun(f.x0)
    hopeless = GP(RBFKernel(), [0, 0, 1], [1, 2, 3]).objective(fixed="s")
    with pytest.raises(np.linalg.LinAlgError, match="rows 0 and 1"):
        hopeless.x0  # noqa: B018
