"""The evidence estimator against the same model as a GP."""

import tracemalloc

import numpy as np
import pytest

import gp
from gp.evidence.fitting import maximise_evidence
from gp.sklearn import EvidenceRegressor
from tests.evidence.reference import log_evidences, random_design
from tests.support import assert_close


def problem(n, d):
    rng = np.random.default_rng(3)
    X, yerr = 5 + rng.standard_normal((n, d)), rng.uniform(0.1, 1, n)
    return X, 100 + X[:, :3].sum(axis=1) + rng.normal(0, np.hypot(1, yerr)), yerr


@pytest.mark.parametrize("shape", [(30, 3), (30, 29), (30, 36)])
@pytest.mark.parametrize("errors", [False, True])
@pytest.mark.parametrize("given", [{}, {"alpha": 2}, {"beta": 0.7}])
def test_the_intercept_is_integrated_out_as_a_constant_prior_mean_is(shape, errors, given):
    X, y, yerr = problem(*shape)
    yerr = yerr if errors else None
    model = EvidenceRegressor(**given).fit(X, y, yerr)
    K = gp.LinearKernel(model.alpha_**-0.5)
    exact = gp.GP(K, X, y, model.beta_**-0.5, yerr=yerr, prior_mean="constant")
    assert_close(model.log_evidence_, exact.log_lh, 1e-9)
    assert_close(model.intercept_, exact.mean_coef[0], 1e-8)
    mean, cov = model.predict(X + 1, return_cov=True)
    assert_close(mean, exact.mean(X + 1), 1e-8)
    assert_close(cov, exact.cov(X + 1, noise=True), 1e-8)
    assert_close(model.predict(X + 1, return_std=True)[1] ** 2, cov.diagonal())
    free = [name not in given for name in ("alpha", "beta")]
    assert abs(exact.dloglh_dtheta * exact.params)[free].max() < 1e-4


def test_with_nothing_but_an_intercept_the_noise_is_the_unbiased_variance():
    y = problem(5, 1)[1]
    assert_close(1 / EvidenceRegressor(alpha=1).fit(np.ones((5, 1)), y).beta_, y.var(ddof=1), 1e-7)


def test_one_row_gives_the_intercept_and_says_that_the_rest_is_not_fitted():
    with pytest.warns(gp.FitWarning, match="only the intercept"):
        model = EvidenceRegressor().fit([[2.0]], [3.0])
    assert model.predict([[7.0]]).tolist() == [3]


def test_as_many_columns_as_rows_do_not_leave_the_estimator_sure_of_no_noise():
    for seed in range(40):  # until the evidence is highest at an exact fit
        X, y = random_design(512, 12, seed=seed)
        if not maximise_evidence(gp.EvidenceApproximation(None, X[:12], y[:12])).converged:
            break
    model = EvidenceRegressor(fit_intercept=False).fit(X[:12], y[:12])
    s, alphas = np.linspace(1e-3, 3 * y[:12].std(), 300), np.geomspace(1e-2, 1e6, 200)
    masses = np.exp(log_evidences(X[:12], y[:12], alphas[:, None], s**-2).max(axis=0))
    assert_close(1 / model.beta_, np.average(s**2, weights=masses), 0.02)
    mean, std = model.predict(X[12:], return_std=True)
    assert np.mean(abs(mean - y[12:]) < 1.96 * std) > 0.9


def test_points_on_a_line_still_give_that_line():
    with pytest.warns(gp.FitWarning, match="beta runs to infinity"):
        model = EvidenceRegressor().fit([[0], [1], [2]], [1, 3, 5])
    assert_close(model.predict([[3]]), [7])


def test_the_design_is_never_held_whole():
    X = np.linspace(0, 1, 60_000)[:, None]
    model = EvidenceRegressor(gp.GaussianBasis(np.linspace(0, 1, 99), 0.01), fit_intercept=True)
    tracemalloc.start()
    model.fit(X, np.sin(9 * X[:, 0]) + np.arange(len(X)) % 2).predict(X, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100 * len(X)
