"""The evidence estimator against the same model as a GP."""

import numpy as np
import pytest

import gp
from gp.sklearn import EvidenceRegressor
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
