"""Parameters that are real, locations or within an interval, in fits and objectives."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import gp
from gp import GP, ConstantKernel, RBFKernel
from gp.parameters.roles import read_domain
from gp.parameters.transform import Transform

DOMAINS = ["positive", "real", (0, 1), (-3, 7), (2, None), (None, -1)]


class Line(gp.FormulaMean):
    def formula(self, x, a, b):
        return a + b * x


class Mixed(gp.FormulaMean):
    domains = {"at": "location", "share": (0, 1), "width": (0.5, None), "drop": (None, 0)}

    def formula(self, x, a, at, share, width, drop):
        return a * np.exp(-(((x - at) / width) ** 2)) + share * np.sin(x) + drop * x / 10


class Step(gp.FormulaKernel):
    domains = {"at": "location"}

    def formula(self, x1, x2, h, at):
        return h**2 * expit(x1 - at) * expit(x2 - at)


class Lagged(gp.FormulaKernel):
    domains = {"lag": "real"}

    def formula(self, x1, x2, h, w, lag):
        d = x1[..., 0] - x2[..., 0] - lag * (x1[..., 1] - x2[..., 1])
        return h**2 * np.exp(-0.5 * (d / w) ** 2)


def mixed_model(n=120):
    x, mean = np.linspace(0, 10, n), Mixed(a=2, at=4, share=0.6, width=1.2, drop=-1)
    y = mean(x) + 0.1 * np.random.default_rng(0).standard_normal(n)
    return GP(RBFKernel(0.05, 0.3), x, y, s=0.1, prior_mean=mean)


def line_model(origin=0.0, n=60):
    x = origin + np.linspace(0, 50, n)
    y = -3 - 0.2 * (x - origin) + np.random.default_rng(1).standard_normal(n)
    return GP(ConstantKernel(0), x, y, s=1, prior_mean=Line())


@given(st.sampled_from(DOMAINS), st.floats(-8, 8))
def test_a_transform_has_its_inverse_and_its_derivatives(domain, u):
    transform, step = Transform.of([read_domain(domain, "a", "mean")]), 1e-3
    before, theta, after = (transform.plain(np.array([u + k * step]))[0] for k in (-1, 0, 1))
    slope, ratio = (each[0] for each in transform.derivatives(np.array([u])))
    assert transform.low[0] < theta < transform.high[0]
    assert_allclose(transform.unbounded(np.array([theta])), [u], atol=1e-9)
    assert_allclose((after - before) / (2 * step), slope, rtol=1e-6)
    assert_allclose((after - 2 * theta + before) / step**2 / slope, ratio, atol=1e-4)


@pytest.mark.parametrize(
    "priors",
    [None, {"a": stats.norm(-1, 2), "share": stats.beta(2, 3), "at": stats.uniform(1, 5)}],
)
def test_the_objective_has_exact_derivatives_in_every_domain(priors):
    f = mixed_model().objective(priors=priors)
    u = f.x0 + 0.01
    moves = 1e-5 * np.eye(len(u))
    assert_allclose(f.jac(u), [(f.fun(u + m) - f.fun(u - m)) / 2e-5 for m in moves], 1e-5, 1e-5)
    assert_allclose(f.hess(u), [(f.jac(u + m) - f.jac(u - m)) / 2e-5 for m in moves], 1e-4, 1e-3)


def test_the_objective_starts_at_the_present_values_and_pickles():
    model = mixed_model()
    f = pickle.loads(pickle.dumps(model.objective()))
    assert_allclose(f.params(f.x0), model.params, 1e-12)
    assert_allclose(f.fun(f.x0), -model.log_lh, 1e-10)


def test_the_density_for_samplers_is_flat_in_the_plain_values():
    model = mixed_model(20)
    for name, (low, high) in [("share", (0, 1)), ("a", (-2, 3))]:
        others = [each for each in model.param_names if each != f"mixed.{name}"]
        f = model.objective(fixed=others, bounds={name: (low, high)})
        u = np.linspace(*np.clip(f.bounds[0], -25, 25), 400)
        jacobian = np.exp([f.log_posterior([each]) + f.fun([each]) for each in u])
        assert_allclose(np.trapezoid(jacobian, u), high - low, 1e-6)


@pytest.mark.parametrize("origin", [0, 2460000])
def test_a_line_in_white_noise_is_ordinary_least_squares(origin):
    model = line_model(origin)
    result, known, n = model.fit(fixed="h"), stats.linregress(model.x, model.y), len(model.y)
    errors = np.array([known.intercept_stderr, known.stderr]) * np.sqrt((n - 2) / n)
    assert result.converged
    assert_allclose((result.params[1:3] - [known.intercept, known.slope]) / errors, 0, atol=1e-3)
    assert_allclose(result.stderr[1:3], errors, 1e-3)
    assert_allclose(
        result.interval()[2], known.slope + 1.959964 * errors[1] * np.array([-1, 1]), 1e-3
    )
    assert result.bic == pytest.approx(3 * np.log(n) - 2 * result.log_lh)


def test_a_fits_predictions_count_the_uncertainty_of_the_mean():
    model = line_model()
    result, xo = model.fit(fixed="h"), np.array([25.0, 500.0])
    leverage = 1 / len(model.x) + (xo - 25) ** 2 / ((model.x - 25) ** 2).sum()
    assert_allclose(result.predict(xo, noise=False).std, model.s * np.sqrt(leverage), 1e-3)


def test_errors_in_every_domain_are_those_of_the_plain_hessian():
    model = mixed_model()
    result = model.fit(fixed=["h", "w"])
    assert_allclose(result.cov[2:, 2:], np.linalg.inv(-model.d2loglh_dtheta2[2:, 2:]), 1e-3, 1e-8)
    low, high = result.interval(0.999999)[model.param_names.index("mixed.share")]
    assert 0 < low < 0.6 < high < 1


def test_bounds_and_priors_are_in_plain_values_of_either_sign():
    model = line_model()
    result = model.fit(fixed="h", bounds={"b": (-0.1, None)})
    assert model.get_param("b") == pytest.approx(-0.1) and "on its lower bound" in str(result)
    model.fit(fixed=["h", "s", "a"], priors={"b": stats.norm(-0.3, 0.002)})
    x, r, s = model.x, model.y - model.get_param("a"), model.s
    expected = (x @ r / s**2 - 0.3 / 0.002**2) / (x @ x / s**2 + 1 / 0.002**2)
    assert model.get_param("b") == pytest.approx(expected, rel=1e-5)


def test_the_evidence_over_a_real_parameter_is_its_gaussian_integral():
    model = line_model()
    model.set_param("b", -0.2)
    result = model.fit(fixed=["h", "s", "b"], priors={"a": stats.norm(0, 4)})
    known = stats.multivariate_normal(-0.2 * model.x, 16 + np.eye(len(model.x)))
    assert result.log_evidence == pytest.approx(known.logpdf(model.y), abs=1e-5)


def test_a_bound_outside_the_domain_is_refused():
    with pytest.raises(ValueError, match=r"upper bound of share must be .* from 0 to 1"):
        mixed_model().fit(bounds={"share": (0, 2)})


def test_a_parameter_on_the_end_of_its_domain_is_fitted_from_there():
    model = mixed_model()
    model.set_param("share", 0)
    with pytest.raises(ValueError, match="share is 0, which is at an end of its domain"):
        model.objective()
    model.fit(fixed=["h", "w"], restarts=0)
    assert model.get_param("share") == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize("origin", [0, 1870, -2460000])
@pytest.mark.parametrize("at", [9.5, 71.5])
def test_a_change_point_is_found_from_any_origin(origin, at):
    x = np.arange(100.0)
    y = 3 * (x > at) + np.random.default_rng(2).standard_normal(100)
    model = GP(Step(), origin + x, y, prior_mean="constant")
    assert model.fit().converged
    assert model.K.at - origin == pytest.approx(at, abs=1.5)


def test_a_location_may_be_given_and_bounded_as_a_date():
    days = pd.date_range("2020-01-01", periods=100)
    y = 3 * (days > "2020-03-01") + np.random.default_rng(2).standard_normal(100)
    model = GP(Step(at=days[10]), days, y, prior_mean="constant")
    model.fit(bounds={"at": (days[0], days[-1])})
    assert model.K.at == pytest.approx(model.x[60] + 0.5, abs=1.5)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
@pytest.mark.parametrize("lag", [-7, 4])
def test_a_lag_of_either_sign_is_found_in_any_units(lag, unit):
    rng = np.random.default_rng(3)
    x = np.column_stack([rng.uniform(0, 100, 120), np.arange(120) % 2])
    y = GP(Lagged(1, 4, lag)).sample(x, rng=rng)[0] + 0.1 * rng.standard_normal(120)
    model = GP(Lagged(), x * [unit, 1], y)
    result = model.fit()
    assert abs(model.K.lag / unit - lag) < 3 * result.stderr[2] / unit < 1


def test_another_optimiser_reaches_the_same_maximum():
    model = mixed_model()
    f = model.objective(fixed=["h", "w"])
    found = optimize.minimize(f.fun, f.x0, jac=f.jac, hess=f.hess, method="trust-exact")
    assert_allclose(f.params(found.x), model.fit(fixed=["h", "w"]).params, 1e-4)


def test_an_executor_gives_the_same_fit():
    with ThreadPoolExecutor(2) as pool:
        assert_allclose(mixed_model().fit(executor=pool).params, mixed_model().fit().params)


def test_the_likelihood_is_drawn_on_linear_axes_for_real_parameters():
    model = line_model()
    model.fit(fixed="h")
    ax = gp.plotting.plot_likelihood(model, "b", "s", resolution=7)
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")
    assert ax.get_xlim()[0] < model.get_param("b") < ax.get_xlim()[1] < 0
