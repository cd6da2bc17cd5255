"""The bound on β, against cross-validation on whole matrices."""

import numpy as np
import pytest
from scipy import stats

from gp.sklearn import EvidenceRegressor
from tests.evidence.reference import random_design
from tests.support import assert_close


@pytest.mark.parametrize("intercept", [False, True])
def test_the_bound_is_the_mean_noise_by_the_density_of_held_out_rows(intercept):
    X, y = random_design(10, 12)
    y, fold = y + 9 * intercept, X[:, 0].argsort().argsort() % 5
    K, deviations = X @ X.T / 1.5 + 1e6 * intercept, np.linspace(0.05, 12, 120)

    def log_density(s):
        C, total = K + s**2 * np.eye(10), 0
        for k in range(5):
            new, old = fold == k, fold != k
            gain = np.linalg.solve(C[old][:, old], C[old][:, new]).T
            variances = (C[new][:, new] - gain @ C[old][:, new]).diagonal()
            total -= ((y[new] - gain @ y[old]) ** 2 / variances + np.log(variances)).sum() / 2
        return total

    expected = np.average(deviations**2, weights=np.exp([log_density(s) for s in deviations]))
    model = EvidenceRegressor(ard=True, alpha=1.5, fit_intercept=intercept).fit(X, y)
    assert_close(1 / model.beta_, expected, 0.06)


def test_columns_that_all_matter_are_not_taken_for_noise_though_a_fold_cannot_determine_them():
    (X, y), weights = random_design(48, 40), np.linspace(0.5, 1.5, 48)
    model = EvidenceRegressor(ard=True, fit_intercept=False).fit(X, y, sample_weight=weights)
    least_squares = np.linalg.lstsq(X * weights[:, None] ** 0.5, y * weights**0.5)[1][0]
    assert_close(model.beta_, stats.chi2(8).ppf(0.025) / least_squares)


def test_three_noisy_rows_do_not_pass_for_free_of_noise():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((3, 3))
        y = 2 * X[:, 0] + 0.3 * rng.standard_normal(3)
        assert EvidenceRegressor(ard=True).fit(X, y).beta_ ** -0.5 > 0.05
