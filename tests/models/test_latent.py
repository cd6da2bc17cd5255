"""How a `LatentGP` reads, changes and keeps its data."""

import copy
import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import pytest

import gp
from tests.support import assert_close

X, CODES, COUNTS = np.arange(6.0), np.array([0, 0, 1, 0, 1, 1]), np.array([0, 2, 1, 5, 3, 9])


def build(y, likelihood, x=X, **options):
    return gp.LatentGP(gp.RBFKernel(1, 2), x, y, likelihood, **options)


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (0.5, 2.5), ("no", "yes"), ("1", "2")])
@pytest.mark.parametrize(
    "wrap", [list, np.array, pd.Series, pd.Categorical, pd.DataFrame, lambda y: np.c_[y]]
)
def test_any_two_labels_are_taken_in_sorted_order(labels, wrap):
    model = build(wrap([labels[1 - k] for k in CODES]), gp.Bernoulli())
    assert model.classes == labels
    assert_close(model.predict(X).mean, 1 - build(CODES, gp.Bernoulli()).predict(X).mean, 1e-12)


@pytest.mark.parametrize(
    ("y", "likelihood", "options", "message"),
    [
        ([1, 2, -1, 0, 0, 0], gp.Poisson(), {}, "row 2 is -1"),
        ([1, 2, 1, 0.5, 0, 0], gp.NegativeBinomial(), {}, "row 3 is 0.5"),
        ([1, np.nan, 1, 0, 0, 0], gp.Poisson(), {}, "row 1"),
        (np.ma.masked_equal(COUNTS, 5), gp.Poisson(), {}, "row 3"),
        (np.ma.array(CODES, mask=X == 4), gp.Bernoulli(), {}, "row 4"),
        (["a", "b", None, "a", "a", "b"], gp.Bernoulli(), {}, "row 2"),
        ([0, 1, 1, np.nan, 0, 0], gp.Bernoulli(), {}, "row 3"),
        (["a"] * 6, gp.Bernoulli(), {}, "only one class, 'a'"),
        (list("abbacb"), gp.Bernoulli(), {}, "row 4 brings a third"),
        (CODES[:5], gp.Bernoulli(), {}, "x has 6 rows but y has 5"),
        (CODES, gp.Bernoulli(), {"yerr": 0.1}, "yerr goes only with StudentT"),
        (COUNTS, gp.Poisson(), {"yerr": 0.1}, "yerr goes only with StudentT"),
        (COUNTS * u.m, gp.Poisson(), {}, "without a unit"),
        (COUNTS, gp.Poisson, {}, "likelihood must be"),
        (COUNTS, gp.Poisson(), {"solver": "statespace"}, "RBFKernel"),
    ],
)
def test_bad_data_get_an_error_that_names_the_row_or_the_cause(y, likelihood, options, message):
    with pytest.raises(ValueError, match=message):
        build(y, likelihood, **options)


def test_rows_of_labels_in_another_order_are_refused_on_every_route():
    x, y = pd.Series(X), pd.Series(list("aababb"))
    model = build(y, gp.Bernoulli(), x)
    for change in (model.set_data, model.append, lambda x, y: setattr(model, "y", y)):
        with pytest.raises(ValueError, match="different orders"):
            change(x, y[::-1])


def test_a_refused_change_leaves_the_data_and_the_classes():
    model = build(list("aababb"), gp.Bernoulli())
    before = model.log_lh
    for change, message in [
        (lambda: model.set_data(X, list("xy")), "6 rows"),
        (lambda: setattr(model, "y", list("xy")), "6 rows"),
        (lambda: setattr(model, "yerr", 1), "yerr"),
        (lambda: setattr(model, "likelihood", gp.Poisson()), "new LatentGP"),
        (lambda: model.append([7], ["c"]), "'c'"),
    ]:
        with pytest.raises(ValueError, match=message):
            change()
    assert (model.classes, model.log_lh) == (("a", "b"), before)
    model.y = list("xxyxyy")
    assert (model.classes, model.log_lh) == (("x", "y"), before)


def test_appended_labels_keep_their_classes():
    y = list("aababb")
    model = build(y[:4], gp.Bernoulli(), X[:4])
    model.append(X[4:], y[4:])
    assert model.log_lh == build(y, gp.Bernoulli()).log_lh


def test_a_change_to_the_likelihood_is_never_missed():
    likelihood = gp.StudentT(0.5)
    model = build(COUNTS, likelihood)
    for name, value in [("s", 0.8), ("nu", 7)]:
        before = model.log_lh
        setattr(likelihood, name, value)
        assert before != model.log_lh == build(COUNTS, copy.copy(likelihood)).log_lh
    model.likelihood = gp.NegativeBinomial(3)
    assert (model.param_names, model.params[-1]) == (["h", "w", "r"], 3)
    with pytest.raises(AttributeError, match="likelihood"):
        model.s = 1


def test_a_result_is_unaffected_by_later_changes():
    model = build(COUNTS, gp.NegativeBinomial())
    result = model.fit(restarts=0)
    before = result.predict(X).std
    model.likelihood.r = 0.01
    assert (result.predict(X).std == before).all()


def test_units_dates_and_row_labels_behave_as_for_the_exact_gp():
    when = pd.Series(pd.date_range("2024-01-01", periods=6), index=list("uvwxyz"))
    model = build(COUNTS * u.K, gp.StudentT(0.5), when, yerr=200 * u.mK)
    plain = build(COUNTS, gp.StudentT(0.5), yerr=0.2)
    table = model.predict(when, yerr=300 * u.mK).to_frame()
    assert table.index.equals(when.index)
    assert_close(table.upper.to_numpy(), plain.predict(X, yerr=0.3).upper, 1e-9)


def test_components_add_up_to_the_latent_function():
    K = gp.RBFKernel(name="slow") + gp.MaternKernel(name="fast")
    model = gp.LatentGP(K, X, COUNTS, gp.Poisson(), prior_mean="constant")
    parts = [model.mean(X, component=each) for each in ("slow", "fast", "prior_mean")]
    assert_close(sum(parts), model.mean(X), 1e-12)


def test_only_long_tailed_noise_adds_to_the_latent_variance():
    model = build(COUNTS, gp.StudentT(0.5))
    assert_close(model.var(X, noise=True) - model.var(X), np.full(6, 0.5), 1e-12)
    with pytest.raises(ValueError, match="predict describes new observations"):
        build(COUNTS, gp.Poisson()).var(X, noise=True)
    with pytest.raises(ValueError, match="yerr goes only with StudentT"):
        build(COUNTS, gp.Poisson()).predict(X, yerr=1)


def test_noise_without_a_scale_is_refused_until_a_fit_finds_one():
    model = build(COUNTS, gp.StudentT(0))
    with pytest.raises(np.linalg.LinAlgError, match="s is 0"):
        model.mean(X)
    assert model.fit().params[-1] > 0


@pytest.mark.parametrize("likelihood", [gp.Bernoulli(), gp.Poisson(), gp.StudentT()], ids=repr)
def test_no_points_and_no_data_are_fine(likelihood):
    assert build(CODES, likelihood).predict([]).upper.shape == (0,)
    empty = build(None, likelihood, None)
    assert (empty.log_lh, empty.var([0])[0], len(empty.outliers)) == (0, 1, 0)


def test_files_and_pickles_keep_the_classes(tmp_path):
    model = build(list("aababb"), gp.Bernoulli(), prior_mean="constant")
    model.save(tmp_path / "model.npz")
    for twin in (gp.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)), model.copy()):
        assert (twin.classes, twin.log_lh, repr(twin)) == (("a", "b"), model.log_lh, repr(model))


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), ("no", "yes")])
@pytest.mark.parametrize("codes", [CODES, 1 - CODES])
def test_an_empty_model_takes_labels_one_row_at_a_time(labels, codes, path):
    x, y = np.column_stack([X, X % 2]), [labels[k] for k in codes]
    model = build(None, gp.Bernoulli(), None)
    model.append(x[0], y[0])
    assert model.classes == (y[0],)
    assert (model.predict(x[0]).mean > 0.5) == (y[0] not in (False, -1))
    model.save(path)
    model = gp.load(path)
    for row, label in zip(x[1:], y[1:], strict=True):
        model.append(row, label)
    assert (model.classes, model.log_lh) == (labels, build(y, gp.Bernoulli(), x).log_lh)


@pytest.mark.parametrize("first", [0, 2, 4])
def test_an_empty_model_takes_labels_in_batches(first):
    model, y = build(None, gp.Bernoulli(), None), pd.Series(list("bbabaa"))
    model.append(X[:first], y[:first])
    model.append(X[first:], y[first:])
    assert (model.classes, model.log_lh) == (("a", "b"), build(y, gp.Bernoulli()).log_lh)


def test_a_model_of_no_rows_takes_a_flat_row_of_several_columns():
    model = build([], gp.Poisson(), np.empty((0, 2)))
    model.append([1, 2], 3)
    assert (model.x.tolist(), model.y.tolist()) == ([[1, 2]], [3])
