"""The approximate likelihood and posterior, against formulas with whole matrices."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF

import gp
from tests.likelihoods.test_likelihoods import distribution
from tests.support import assert_close

RNG = np.random.default_rng(0)
X, XO = RNG.uniform(0, 10, 40), np.array([-1, 2.5, 7])
DATA = {
    gp.Bernoulli: RNG.random(40) < special.expit(2 * np.sin(X)),
    gp.Poisson: RNG.poisson(np.exp(np.sin(X))),
    gp.NegativeBinomial: RNG.negative_binomial(2, 2 / (2 + np.exp(2 + np.sin(X)))),
    gp.StudentT: np.sin(X) + RNG.standard_t(2, 40) / 2,
}
CONCAVE = [gp.Bernoulli, gp.Poisson, gp.NegativeBinomial]


class Ripple(gp.FormulaMean):
    def formula(self, x, a, k):
        return a * np.sin(k * x)


def build(kind, **options):
    return gp.LatentGP(gp.MaternKernel(1.2, 1.5), X, DATA[kind], kind(), **options)


def slopes(model, read):
    params, found = model.params, []
    for step in 1e-4 * np.eye(len(params)):
        values = []
        for sign in (1, -1):
            model.params = params + sign * step
            values.append(read(model))
        found.append((values[0] - values[1]) / 2e-4)
    model.params = params
    return np.array(found)


@pytest.mark.parametrize("n", [60, 300])
def test_the_evidence_and_its_gradient_are_scikit_learns(n):
    x = np.random.default_rng(1).normal(size=(n, 2))
    y = x[:, 0] * x[:, 1] + np.sin(40 * x[:, 0]) > 0
    peer = GaussianProcessClassifier(9 * RBF([1, 2]), optimizer=None).fit(x, y)
    value, gradient = peer.log_marginal_likelihood(peer.kernel_.theta, eval_gradient=True)
    model = gp.LatentGP(gp.RBFKernel(3, [1, 2]), x, y, gp.Bernoulli())
    assert_close(model.log_lh, value, 1e-10)
    assert_close(model.dloglh_dtheta * model.params / [2, 1, 1], gradient, 1e-6)


@pytest.mark.parametrize("kind", CONCAVE)
def test_the_posterior_is_the_gaussian_at_the_mode(kind):
    model = build(kind, prior_mean=0.5)
    K, cross = model.K(X, X), model.K(XO, X)

    def density(f):
        return distribution(model.likelihood, 0.5 + f).logpmf(model.y)

    def residual(f):
        return K @ (density(f + 1e-5) - density(f - 1e-5)) / 2e-5 - f

    f = optimize.root(residual, np.zeros(40), tol=1e-9).x
    W = (2 * density(f) - density(f + 1e-3) - density(f - 1e-3)) / 1e-6
    a, volume = np.linalg.solve(K, f), np.linalg.slogdet(np.eye(40) + W * K)[1]
    assert_close(model.log_lh, density(f).sum() - (a @ f + volume) / 2, 1e-6)
    assert_close(model.mean(XO), 0.5 + cross @ a, 1e-6)
    cov = model.K(XO, XO) - cross @ np.linalg.solve(K + np.diag(1 / W), cross.T)
    assert_close(model.cov(XO), cov, 1e-6)


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("solver", ["dense", "statespace"])
def test_derivatives_agree_with_differences(kind, solver):
    model = build(kind, prior_mean=["linear", Ripple(0.5, 0.7)], solver=solver)
    assert_close(model.dloglh_dtheta, slopes(model, lambda each: each.log_lh), 1e-6)
    assert_close(model.d2loglh_dtheta2, slopes(model, lambda each: each.dloglh_dtheta), 1e-4)


@pytest.mark.parametrize("kind", CONCAVE)
def test_the_parameters_uncertainty_follows_the_moving_mode(kind):
    model = build(kind, prior_mean=["constant", Ripple(0.5, 0.7)])
    added = model.var(XO, param_cov=np.eye(len(model.params))) - model.var(XO)
    assert_close(added, (slopes(model, lambda each: each.mean(XO)) ** 2).sum(axis=0), 1e-6)


@pytest.mark.parametrize("kind", DATA)
def test_the_solvers_agree(kind):
    dense, linear = (build(kind, prior_mean="linear", solver=s) for s in ("dense", "statespace"))
    assert_close(linear.log_lh, dense.log_lh, 1e-10)
    assert_close(linear.cov(XO), dense.cov(XO), 1e-7)
    assert_close(linear.predict(XO).mean, dense.predict(XO).mean, 1e-7)


@pytest.mark.parametrize("kind", DATA)
def test_a_constant_mean_is_the_limit_of_a_wide_constant_kernel(kind):
    flat, wide = build(kind, prior_mean="constant"), build(kind)
    wide.K += gp.ConstantKernel(1e3)
    assert_close(flat.log_lh, wide.log_lh + np.log(1e3 * np.sqrt(2 * np.pi)), 1e-6)
    assert_close([flat.mean(XO), flat.var(XO)], [wide.mean(XO), wide.var(XO)], 1e-5)
    assert_close(flat.mean_coef, wide.mean([0], component="constant"), 1e-5)


@pytest.mark.parametrize("kind", DATA)
def test_the_likelihood_does_not_depend_on_what_was_evaluated_before(kind):
    model = build(kind)
    objective = model.objective()
    for jump in (4, -5, 2):
        objective.fun(objective.x0 + jump)
        assert_close(objective.fun(objective.x0), -model.log_lh, 1e-11)
        assert_close(objective.jac(objective.x0), -model.dloglh_dtheta * model.params, 1e-9)


@pytest.mark.parametrize("kind", CONCAVE)
@pytest.mark.parametrize(("h", "mean"), [(300, 0), (0.01, -60), (1, 30), (100, -200)])
def test_the_mode_is_reached_from_far_away(kind, h, mean):
    model = build(kind, prior_mean=mean)
    model.K.h = h
    f = model._posterior.mode
    slope = model.likelihood._derivatives(model.y, f)[0]
    assert_close(model.K(X, X) @ slope + mean, f, 1e-6)
    assert np.isfinite([model.log_lh, *model.dloglh_dtheta]).all()


def test_very_many_degrees_of_freedom_give_the_exact_gp():
    y, yerr = DATA[gp.StudentT], np.linspace(0.1, 0.5, 40)
    exact = gp.GP(gp.MaternKernel(), X, y, 0.7, yerr=yerr)
    model = gp.LatentGP(gp.MaternKernel(), X, y, gp.StudentT(0.7, nu=1e9), yerr=yerr)
    assert_close(model.log_lh, exact.log_lh, 1e-7)
    assert_close(model.dloglh_dtheta, exact.dloglh_dtheta, 1e-6)
    assert_close(model.predict(XO, yerr=0.2).upper, exact.predict(XO, yerr=0.2).upper, 1e-6)


@pytest.mark.parametrize("tolerance", [1, 1e-3, 1e-8])
def test_a_search_gets_the_bound_to_its_own_tolerance_and_the_hessian_in_full(tolerance):
    model = build(gp.StudentT, prior_mean="constant")
    found = model._likelihood().within(tolerance).at(model.params)
    assert 1e-4 * tolerance < model.log_lh - found.log_lh < 3 * tolerance
    assert_close(found.differenced(quickly=True), model.d2loglh_dtheta2, 1e-3)


def test_the_bound_lies_just_below_the_true_evidence():
    y, f = np.array([0.1, -0.3, 0.4, 0.2, 9]), np.linspace(-8, 8, 20_001)
    density = stats.t.pdf(y[:, None], 4, f, 0.5).prod(axis=0) * stats.norm.pdf(f)
    model = gp.LatentGP(gp.ConstantKernel(1), np.arange(5), y, gp.StudentT(0.5))
    assert 0 < np.log(density.sum() * (f[1] - f[0])) - model.log_lh < 0.2


@pytest.mark.parametrize("kind", [gp.Bernoulli, gp.Poisson])
def test_a_one_sided_posterior_predicts_about_as_the_true_one_does(kind):
    """Laplace's own Gaussian gives a probability of 0.27 here, and a count of 10⁹⁵."""
    f, y = np.linspace(-200, 20, 50_001), np.append(np.zeros(30), 1)
    model = gp.LatentGP(gp.RBFKernel(50), np.append(np.zeros(30), 100), y, kind())
    response = distribution(model.likelihood, f).mean()
    weights = distribution(model.likelihood, f).pmf(0) ** 30 * stats.norm.pdf(f, 0, 50)
    assert np.average(response, weights=weights) < 0.01
    assert model.predict([0]).mean < 0.01


def test_predictions_leave_laplaces_continuously():
    x, found = np.linspace(0, 10, 30), []
    for h in np.geomspace(2, 8, 60):
        model = gp.LatentGP(gp.RBFKernel(h, 2), x, 5 * (x > 7), gp.Poisson())
        found.append([model.mean(x)[0], model._posterior.mode[0]])
    mean, mode = np.transpose(found)
    assert mean[0] == pytest.approx(mode[0])
    assert mean[-1] < mode[-1] - 1
    assert abs(np.diff(mean)).max() < 0.4


@pytest.mark.parametrize("kind", DATA)
def test_leaving_a_row_out_predicts_about_as_a_model_without_it_does(kind):
    model = build(kind, prior_mean="constant")
    found = model.loo()
    for row in range(0, 40, 8):
        rest = model.copy()
        rest.set_data(np.delete(X, row), np.delete(model.y, row))
        expected, (mean,), (var,) = rest.predict(X[[row]]), rest.mean(X[[row]]), rest.var(X[[row]])
        density = distribution(model.likelihood, mean + var**0.5 * np.linspace(-6, 6, 401))
        each = (density.pdf if kind is gp.StudentT else density.pmf)(model.y[row])
        average = np.average(each, weights=stats.norm.pdf(np.linspace(-6, 6, 401)))
        assert abs(found.mean[row] - expected.mean[0]) < 0.05 * expected.std[0]
        assert found.var[row] == pytest.approx(expected.std[0] ** 2, rel=0.1)
        assert found.log_density[row] == pytest.approx(np.log(average), abs=0.06)


def test_with_gaussian_noise_the_cavities_are_the_exact_leave_one_out():
    y, options = DATA[gp.StudentT], {"yerr": X / 20, "prior_mean": ["linear", Ripple(0.5, 0.7)]}
    model = gp.LatentGP(gp.MaternKernel(), X, y, gp.StudentT(0.7, nu=1e8), **options)
    assert_close(model.loo(), gp.GP(gp.MaternKernel(), X, y, 0.7, **options).loo(), 1e-5)


def test_a_row_that_alone_sets_a_coefficient_has_no_prediction_from_the_others():
    x = np.column_stack([X, np.arange(40) == 7])
    K, mean = gp.MaternKernel(columns=0), gp.IndicatorBasis(columns=1)
    found = gp.LatentGP(K, x, DATA[gp.Poisson] + 1, gp.Poisson(), prior_mean=mean).loo()
    assert np.flatnonzero(~np.isfinite(found).all(axis=0)).tolist() == [7]
    assert np.isnan(found.mean[7]) and found.var[7] == np.inf


@pytest.mark.parametrize("solver", ["dense", "statespace"])
def test_a_scale_for_each_group_is_a_known_error_for_each_row(solver):
    x, y = np.column_stack([X, np.arange(40) % 2]), DATA[gp.StudentT]
    K, noise = gp.MaternKernel(columns=0), gp.GroupNoise([0, 1], [0.2, 0.6], columns=1)
    model = gp.LatentGP(K, x, y, gp.StudentT(noise), solver=solver)
    known = gp.LatentGP(K, x, y, gp.StudentT(0), yerr=noise(x))
    assert_close(model.log_lh, known.log_lh, 1e-9)
    assert_close(model.predict(x[:2]).upper, known.predict(x[:2], yerr=[0.2, 0.6]).upper, 1e-7)
    assert_close(model.dloglh_dtheta, slopes(model, lambda each: each.log_lh), 1e-6)


def test_the_variance_at_rows_that_have_ceased_to_count_includes_that_of_the_coefficients():
    x = np.column_stack([X, np.where(np.arange(40) < 3, -40, 0)])  # three tiny exposures
    y, mean = DATA[gp.Poisson] * (x[:, 1] == 0), ["constant", lambda x: x[:, 1]]
    model = gp.LatentGP(gp.MaternKernel(1, 0.5, columns=0), x, y, gp.Poisson(), prior_mean=mean)
    assert_close(model._posterior.predictor.marginal_variances(), model.var(x), 1e-7)
