"""Error bars, model scores and the table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from gp import GP, ExpSineSquaredKernel, MaternKernel, RBFKernel
from gp.solvers.dense import DenseSolver
from tests.support import differences, noisy_sine, sine_model, textbook


def row(result, name):
    return next(line for line in str(result).splitlines() if line.startswith(f"{name} "))


def test_cov_is_the_inverse_hessian_whatever_the_model_does_later():
    model = sine_model()
    result = model.fit()
    expected = np.linalg.inv(-textbook(model, model.x)["d2loglh_dtheta2"])
    model.K.w, model.y = 5, -2 * model.y
    assert_allclose(result.cov, expected, rtol=1e-3)
    assert_allclose(result.stderr, [0.361126, 0.297136, 0.008405], rtol=1e-3)


def test_a_fixed_parameter_has_no_error_and_no_place_in_bic():
    model = sine_model()
    result, free = model.fit(fixed="w"), np.ix_([0, 2], [0, 2])
    assert_allclose(result.cov[free], np.linalg.inv(-model.d2loglh_dtheta2[free]), rtol=1e-3)
    assert not result.cov[1].any()
    assert_allclose(result.bic, 2 * np.log(40) - 2 * model.log_lh)
    assert row(result, "w").endswith("fixed")


def test_intervals_are_lognormal():
    result = sine_model().fit()
    spread = stats.lognorm(result.stderr / result.params, scale=result.params)
    assert_allclose(result.interval(0.8).T, spread.interval(0.8))
    with pytest.raises(ValueError, match="level"):
        result.interval(95)


def test_laplace_evidence_is_close_to_quadrature():
    x, y = noisy_sine(100)
    priors = {"h": stats.lognorm(0.1), "s": stats.gamma(2, scale=0.1)}
    result = GP(RBFKernel(1, 2), x, y, 0.1).fit(fixed="w", priors=priors)
    spectrum, axes = np.linalg.eigh(RBFKernel(1, 2)(x, x))
    h, s = np.linspace(0.5, 2, 60), np.linspace(0.05, 0.2, 60)
    deviations = np.sqrt(h[:, None, None] ** 2 * spectrum + s[:, None] ** 2)
    density = stats.norm.pdf(y @ axes, scale=deviations).prod(axis=2)
    density *= np.outer(priors["h"].pdf(h), priors["s"].pdf(s))
    evidence = integrate.simpson(integrate.simpson(density, x=s), x=h)
    assert_allclose(np.exp(result.log_evidence), evidence, rtol=0.03)
    assert "log evidence" in str(result)


def test_there_is_no_evidence_without_a_prior_on_every_free_parameter():
    assert sine_model().fit(priors={"w": stats.lognorm(1)}).log_evidence is None


def test_the_table_gives_values_errors_and_intervals():
    result = sine_model().fit()
    assert str(result).startswith("The fit converged")
    assert row(result, "w").split() == ["w", "1.7845", "0.3", "1.29", "to", "2.47"]


def test_a_parameter_on_a_bound_is_named_and_the_others_keep_their_errors():
    result = sine_model().fit(bounds={"w": (0.1, 1)})
    assert row(result, "w").endswith("on its upper bound")
    assert_array_equal(np.isfinite(result.stderr), [True, False, True])


def test_the_scale_of_a_useless_column_is_not_determined():
    x, y = noisy_sine()
    result = GP(RBFKernel(w=[1, 1]), np.column_stack([x, np.ones(40)]), y).fit()
    assert "not determined" in row(result, "w[1]")
    assert_allclose(result.stderr, [0.361126, 0.297136, np.inf, 0.008405], rtol=1e-3)


@pytest.mark.filterwarnings("ignore::gp.FitWarning")
@pytest.mark.parametrize("y", [[2.0], [0.0], [3.0] * 20, [0.0] * 20])
def test_one_point_or_a_constant_gives_finite_values_that_are_not_determined(y):
    model = GP(RBFKernel(), np.arange(len(y)), y)
    result = model.fit()
    assert np.isfinite([*result.params, result.log_lh]).all()
    assert all("not determined" in row(result, name) for name in "ws")
    assert_allclose(model.mean([0]), y[0], rtol=0.05)


def test_the_scales_of_dates_are_in_days():
    days = np.datetime64("2020-01-01") + np.arange(40) * np.timedelta64(1, "D")
    result = GP(RBFKernel(), days, noisy_sine()[1]).fit()
    assert [name for name in "hws" if "days" in row(result, name)] == ["w"]


def test_without_room_for_the_hessian_the_fit_and_table_do_without(monkeypatch):
    def refuse(self):
        raise MemoryError("it needs 9 GB")

    monkeypatch.setattr(DenseSolver, "require_hessian", refuse)
    result = sine_model().fit()
    assert_allclose(result.log_lh, 27.953654, rtol=1e-7)
    assert "No standard errors" in str(result)
    with pytest.raises(MemoryError):
        result.cov  # noqa: B018


@pytest.mark.parametrize("bounds", [None, {"w": (0.1, 1)}])
def test_var_takes_the_parameters_uncertainty(bounds):
    model, xo = sine_model(), [2.5, 11]
    result = model.fit(bounds=bounds)

    def mean(params):
        return GP(RBFKernel(*params[:2]), model.x, model.y, params[2]).mean(xo)

    dm, cov = differences(mean, result.params, 1e-4), np.nan_to_num(result.cov, posinf=0)
    added = model.var(xo, param_cov=result.cov) - model.var(xo)
    assert_allclose(added, np.diag(dm.T @ cov @ dm), rtol=1e-5)


@pytest.mark.slow
def test_a_flat_ridge_leaves_the_other_errors_as_they_are():
    # On a pure sinusoid, a periodic kernel's h and w can grow together without end.
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 1100, 300))
    y = 12 + 8 * np.sin(2 * np.pi * x / 365.25) + rng.standard_normal(300)
    kernel = MaternKernel() + ExpSineSquaredKernel(period=365)
    result = GP(kernel, x, y, prior_mean="linear").fit()
    assert result.converged
    # Least squares on a known sinusoid gives s an error of s / √(2n), and the period this one.
    assert result.stderr[-1] == pytest.approx(result.params[-1] / np.sqrt(600), rel=0.2)
    assert result.stderr[-2] == pytest.approx(
        365.25**2 * np.sqrt(24 / 300) / (2 * np.pi * 8 * 1100), rel=0.3
    )
