"""Copies of rows count once, and true replicates all count."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.ensemble import BaggingRegressor

import gp
from gp import GP, MaternKernel
from gp.fitting.repeats import Repeats
from gp.sklearn import GPRegressor
from tests.support import scattered

X, Y = scattered(60, 2)
COPIES = {
    "one": np.r_[:60, 7],
    "join": np.repeat(np.arange(60), 2),
    "bootstrap": np.random.default_rng(0).integers(0, 60, 60),
}


@pytest.mark.parametrize("kind", [GP, gp.SparseGP])
@pytest.mark.parametrize("rows", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("y", [Y, np.round(2 * Y)], ids=["exact", "rounded"])
def test_copies_give_the_fit_and_the_predictions_of_the_distinct_rows(kind, rows, y):
    distinct = rows[np.sort(np.unique(rows, return_index=True)[1])]
    copied, clean = (
        kind(MaternKernel(), X[each], y[each], prior_mean="constant").fit(restarts=0)
        for each in (rows, distinct)
    )
    assert_allclose(copied.params, clean.params)
    assert_allclose(copied.predict(X[:5] + 0.1).upper, clean.predict(X[:5] + 0.1).upper)
    assert f"{len(rows) - len(distinct)} row(s) repeat" in str(copied)


@pytest.mark.parametrize("step", [0.1, 0.5, 1])
@pytest.mark.parametrize("replicates", [2, 15])
@pytest.mark.parametrize("scale", [np.positive, np.log])
def test_replicates_that_were_rounded_alike_all_count(step, replicates, scale):
    x = np.repeat(np.linspace(0, 10, 120 // replicates), replicates)
    y = 6 + 2 * np.sin(x / 2) + 0.3 * np.random.default_rng(1).standard_normal(120)
    model = GP(MaternKernel(), x, scale(step * np.round(y / step)), prior_mean="constant")
    assert model.fit(restarts=0).log_lh == pytest.approx(model.log_lh)


@given(st.integers(0, 999))
def test_a_bootstrap_of_true_replicates_is_still_told_from_rounding(seed):
    rng = np.random.default_rng(seed)
    x, rows = np.repeat(np.arange(50.0), 2), rng.integers(0, 100, 100)
    y = x + 0.01 * rng.standard_normal(100)
    repeats = Repeats.among(x[rows], y[rows], None)
    assert repeats.mislead()
    assert_array_equal(np.sort(rows[repeats.originals]), np.unique(rows))


def test_a_few_ties_among_replicates_that_differ_change_nothing():
    x, y = np.vstack([X, X[:6]]), np.append(Y, Y[:6] + np.array([0, 0, 0.11, -0.17, 0.05, 0.2]))
    assert not Repeats.among(x, y, None).mislead()


def test_rows_with_other_known_errors_are_other_observations():
    assert Repeats.among(X[COPIES["one"]], Y[COPIES["one"]], np.arange(61.0)) is None


def test_bagged_estimators_keep_the_noise():
    bag = BaggingRegressor(GPRegressor(), n_estimators=3, random_state=0).fit(*scattered(90, 2))
    assert all(0.05 < each.s_ < 0.2 for each in bag.estimators_)


def replicated(kind, seed, size):
    rng = np.random.default_rng(seed)
    x = np.repeat(np.linspace(0, 1, 240 // size), size)
    chance, noise = rng.random(240), rng.standard_normal(240)
    return x, {
        "rare": 1.0 * (chance < 0.03),
        "dose response": 1.0 * (noise < 12 * (x - 0.5)),
        "zero-inflated": np.where(chance < 0.7, 0, np.exp(noise + x)),
        "capped": np.minimum(4 * x + 0.3 * noise, 2),
        "capped at one x": np.where(x == 1, 9, x + 0.1 * noise),
    }[kind]


@pytest.mark.parametrize("size", [4, 10, 30])
@pytest.mark.parametrize(
    "kind", ["rare", "dose response", "zero-inflated", "capped", "capped at one x"]
)
def test_replicates_that_tie_at_a_common_value_all_count(kind, size):
    assert not any(Repeats(*replicated(kind, seed, size), None).mislead() for seed in range(10))
    model = GP(MaternKernel(), *replicated(kind, 0, size), prior_mean="constant")
    assert model.fit(restarts=0).log_lh == pytest.approx(model.log_lh)


def test_a_join_of_zero_inflated_replicates_does_not_lose_their_zeros():
    x, y = (np.tile(each, 2) for each in replicated("zero-inflated", 0, 10))
    repeats = Repeats(x, y, None)
    assert repeats.mislead()
    assert_array_equal(repeats.observations, np.flatnonzero((np.arange(480) < 240) | (y == 0)))


def test_one_true_replicate_does_not_make_a_join_of_grades_count_twice():
    x, y = np.vstack([X, X, X[:1]]), np.round(2 * np.r_[Y, Y, Y[0] + 1])
    assert Repeats(x, y, None).mislead()


@pytest.mark.parametrize(("s", "yerr"), [(0, 0.1), (0.1, None)])
def test_copies_count_once_where_the_noise_is_known(s, yerr):
    copied, clean = (
        GP(MaternKernel(), X[rows], Y[rows], s, yerr=yerr).fit("s", restarts=0)
        for rows in (COPIES["join"], slice(None))
    )
    assert_allclose([copied.params, copied.stderr], [clean.params, clean.stderr])


@pytest.mark.filterwarnings("ignore::gp.FitWarning")
def test_plain_maximum_likelihood_and_the_books_model_count_every_row():
    x, y = X[COPIES["join"]], Y[COPIES["join"]]
    model = GP(MaternKernel(), x, y, s=0.1)
    result = model.fit("s", priors=None)
    assert result.log_lh == pytest.approx(model.log_lh)
    assert "priors=None counts them all" in " ".join(str(result).split())
    book = gp.GPRegression(MaternKernel(), 1).fit(x, y, optimize_hparams=True)
    assert book.beta > 1e6


@pytest.mark.parametrize("priors", ["auto", None, {"h": stats.lognorm(1)}])
def test_the_objective_counts_the_rows_that_the_fit_does(priors):
    model = GP(MaternKernel(), X[COPIES["join"]], Y[COPIES["join"]], s=0.1)
    result = model.fit("s", priors=priors)
    f = model.objective("s", priors=priors)
    assert abs(f.jac(f.x0)).max() < 1e-3
    assert isinstance(priors, dict) or f.fun(f.x0) == pytest.approx(-result.log_lh)
