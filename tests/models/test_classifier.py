import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import gp
from gp.sklearn import GPClassifier
from tests.support import assert_close


@parametrize_with_checks([GPClassifier()])
def test_it_keeps_scikit_learns_conventions(estimator, check):
    # These concern how the input is stored or how predictions are asked for, and not the fit.
    if "readonly_memmap" in check.keywords or check.func.__name__.startswith("check_methods"):
        estimator = GPClassifier(gp.RBFKernel(4, 2), optimize=False)
    check(estimator)


def test_raw_columns_do_as_well_as_scikit_learn_does_on_scaled_ones():
    X, y = load_wine(return_X_y=True)
    found = GPClassifier().fit(X[::2], y[::2]).predict_proba(X[1::2])
    Z = scale(X)
    peer = GaussianProcessClassifier(1.0 * RBF()).fit(Z[::2], y[::2]).predict_proba(Z[1::2])
    assert log_loss(y[1::2], found) < log_loss(y[1::2], peer)
    assert_close(found.sum(axis=1), np.ones(len(found)), 1e-12)


def test_units_and_origins_of_the_columns_change_nothing():
    X, y = load_iris(return_X_y=True)
    moved = X * [1e-5, 1, 1e4, 3] + [0, 1e4, 0, -7]
    first, second = (
        GPClassifier().fit(each[::3], y[::3] == 1).predict_proba(each) for each in (X, moved)
    )
    assert_close(first, second, 1e-4)


def test_columns_that_do_not_matter_get_long_scales():
    X = np.random.default_rng(0).standard_normal((400, 6))
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 > 1
    classifier = GPClassifier().fit(X[:200], y[:200])
    scales = classifier.models_[0].K.w
    assert scales[2:].min() > 3 * scales[:2].max()
    assert classifier.score(X[200:], y[200:]) > 0.9


def test_fine_detail_is_found():
    X = np.random.default_rng(0).uniform(0, 1, (400, 1))
    y = np.sin(50 * X[:, 0]) > 0
    assert GPClassifier().fit(X[:240], y[:240]).score(X[240:], y[240:]) > 0.9


def test_a_given_kernel_is_copied_and_can_be_held():
    X, y = load_iris(return_X_y=True)
    K = gp.RBFKernel(2, 1)
    held = GPClassifier(K, prior_mean=None, optimize=False).fit(X, y == 2)
    fitted = GPClassifier(K, prior_mean=None).fit(X, y == 2)
    expected = gp.LatentGP(K, X, y == 2, gp.Bernoulli()).predict(X).mean
    assert_close(held.predict_proba(X)[:, 1], expected, 1e-12)
    assert fitted.models_[0].log_lh > held.models_[0].log_lh
    assert K.params.tolist() == [2, 1]


def test_a_frame_may_hold_dates_and_labels():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40), "site": ["n", "s"] * 20})
    y = pd.Series(np.repeat(["cold", "warm"], 20), dtype="category")
    for mean in ("constant", gp.IndicatorBasis(columns="site")):
        classifier = GPClassifier(prior_mean=mean).fit(frame, y)
        assert classifier.predict(frame.iloc[[3, 36]]).tolist() == ["cold", "warm"]


@pytest.mark.parametrize("columns", [["dose", "ward"], ["ward"]])
def test_a_column_of_labels_is_used_and_a_new_label_is_a_new_group(columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=240), "ward": rng.choice(list("abcd"), 240)})
    y = X.dose + np.where(X.ward < "c", 4, -4) > rng.logistic(size=240)
    classifier = GPClassifier().fit(X[columns][:80], y[:80])
    assert classifier.score(X[columns][80:], y[80:]) > 0.9
    new = pd.DataFrame({"dose": 0.0, "ward": ["a", "z", "d"]})[columns]
    np.testing.assert_allclose(classifier.predict_proba(new)[:, 1], [1, 0.5, 0], 0, 0.2)


def test_a_parameter_that_ends_on_a_given_bound_warns():
    X = np.linspace(0, 10, 60)[:, None]
    with pytest.warns(gp.FitWarning, match=r"w = 0.2 \(upper\)"):
        GPClassifier(gp.RBFKernel(), bounds={"w": (0.1, 0.2)}).fit(X, X[:, 0] > 5)


def test_a_failed_fit_leaves_the_estimator_as_it_was():
    X = np.arange(8.0)[:, None]
    classifier = GPClassifier().fit(X, list("aaaabbbb"))
    with pytest.raises(ValueError, match="only one class, 'c'"):
        classifier.fit(X, ["c"] * 8)
    assert classifier.predict([[0]]).tolist() == ["a"]
