"""Labels of rows and columns never contradict positions in silence."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import Table
from sklearn.model_selection import KFold, cross_val_score

import gp
from gp import GP, RBFKernel
from gp.sklearn import EvidenceRegressor, GPRegressor
from tests.support import assert_close, scattered

X, Y = scattered(8, 2)
FRAME, SERIES = pd.DataFrame(X, columns=["a", "b"]), pd.Series(Y)
ERRORS = pd.Series(np.linspace(0.1, 0.2, 8))
DAYS, MONTHS = pd.date_range("2024", periods=9), pd.date_range("2024", periods=10, freq="MS")


def exact(x=FRAME, y=SERIES, **keywords):
    return GP(RBFKernel(1, [1, 2]), x, y, 0.1, **keywords)


def linear(x=FRAME, y=SERIES):
    return gp.EvidenceApproximation(None, x, y)


@pytest.mark.parametrize(
    "job",
    [
        lambda mix: exact(mix(FRAME)),
        lambda mix: exact(yerr=mix(ERRORS)),
        lambda mix: exact(X, yerr=mix(ERRORS)),
        lambda mix: exact().append(FRAME, mix(SERIES)),
        lambda mix: exact().set_data(FRAME, mix(SERIES)),
        lambda mix: setattr(exact(), "y", mix(SERIES)),
        lambda mix: setattr(exact(), "yerr", mix(ERRORS)),
        lambda mix: exact().predict(FRAME, yerr=mix(ERRORS)),
        lambda mix: gp.SparseGP(RBFKernel(), FRAME, mix(SERIES)),
        lambda mix: gp.GPRegression(RBFKernel(), 1).fit(FRAME, mix(SERIES)),
        lambda mix: linear(mix(FRAME)),
        lambda mix: setattr(linear(), "t", mix(SERIES)),
        lambda mix: linear().var(FRAME, noise=True, yerr=mix(ERRORS)),
        lambda mix: linear().cross_validate(1, 1, holdout=(FRAME, mix(SERIES))),
        lambda mix: GPRegressor(s=1, optimize=False).fit(FRAME, SERIES, yerr=mix(ERRORS)),
        lambda mix: EvidenceRegressor(alpha=1, beta=1).fit(mix(pd.DataFrame(X)), SERIES),
        lambda mix: EvidenceRegressor(alpha=1, beta=1).fit(FRAME, Y).score(FRAME, mix(SERIES)),
    ],
)
def test_the_same_labels_in_another_order_are_refused(job):
    job(lambda values: values)
    with pytest.raises(ValueError, match="row labels in different orders: row 0 is"):
        job(lambda values: values[::-1])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([0, 1, 2, 4, 5, 6, 7, 9], [0, 1, 2, 3, 4, 5, 7, 9]),  # other rows were dropped from each
        ([0, 1, 2, 4, 5, 6, 7, 8], [0, 1, 2, 3, 5, 6, 7, 8]),
        (DAYS.delete(3), DAYS.delete(4)),
        ([0, 0, 1, 1, 2, 2, 3, 3], [0, 1, 2, 3, 0, 1, 2, 3]),
        (list("abcdefgh"), list("bacdefgz")),
        (pd.MultiIndex.from_product([[0, 1], list("abcd")]), None),
        (pd.date_range("2024", periods=8), None),
    ],
)
def test_labels_of_any_kind_are_compared(left, right):
    with pytest.raises(ValueError, match=r"different (orders|row labels)"):
        exact(FRAME.set_axis(left), SERIES.set_axis(left[::-1] if right is None else right))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([0, 2, 3, 5, 8, 13, 14, 20], range(8)),
        ([5, 0, 13, 2, 8, 3, 20, 14], range(8)),
        (pd.date_range("2024-01-01", periods=8), range(8)),
        (pd.date_range("2024-01-01", periods=8), pd.date_range("2024-01-02", periods=8)),
        (DAYS.delete(3), DAYS.delete(3) + pd.Timedelta("2D")),
        (
            DAYS.delete(3)[[5, 0, 7, 2, 1, 3, 6, 4]],
            DAYS.shift(1).delete(3)[[5, 0, 7, 2, 1, 3, 6, 4]],
        ),
        (MONTHS[:-1].delete(3), MONTHS[1:].delete(3)),
        (MONTHS[:-2], MONTHS[2:]),
        (list("qwertyui"), list("wertyuio")),
        ([1, 2, 3, 5, 6, 7, 9, 10], [3, 4, 5, 7, 8, 9, 11, 12]),
        (range(10, 18), range(30, 22, -1)),
        ([3, 3, 1, 7, 1, 0, 5, 3], [3, 3, 1, 7, 1, 0, 5, 3]),
    ],
)
def test_a_fresh_index_a_lag_and_unrelated_labels_go_by_position(left, right):
    assert exact(FRAME.set_axis(left), SERIES.set_axis(right)).log_lh == exact(X, Y).log_lh


@pytest.mark.parametrize("build", [lambda: exact(prior_mean="linear"), linear])
def test_x_may_be_reordered_before_y_but_nothing_is_computed_in_between(build):
    model = build()
    model.x = FRAME[::-1]
    with pytest.raises(ValueError, match="different orders"):
        model.mean(X)
    model.y = SERIES[::-1]
    assert_close(model.log_lh, build().log_lh)


def test_an_index_that_serves_as_x_labels_itself():
    y = SERIES.set_axis(pd.date_range("2024", periods=8))
    assert GP(RBFKernel(), y.index, y).y[0] == Y[0]
    with pytest.raises(ValueError, match="different orders"):
        GP(RBFKernel(), y.index, y[::-1])


def test_an_index_of_numbers_labels_itself_unless_it_was_computed():
    y = SERIES.set_axis(np.arange(2, 10))
    with pytest.raises(ValueError, match="different orders"):
        GP(RBFKernel(), y.index, y.sort_values())
    assert_close(GP(RBFKernel(), y.index / 2, y).y, Y, 0)


@pytest.mark.parametrize("estimator", [GPRegressor(s=0.1, optimize=False), EvidenceRegressor()])
@pytest.mark.parametrize("lag", [False, True])
def test_folds_of_acceptable_rows_are_acceptable(estimator, lag):
    x, y = scattered(30, 2)
    days = pd.bdate_range("2024", periods=33)
    left, right = (days[:-3], days[3:]) if lag else (range(30), np.delete(np.arange(32), [2, 9]))
    frame, series = pd.DataFrame(x, left), pd.Series(y, right)
    folds = KFold(3, shuffle=True, random_state=0)
    found = cross_val_score(estimator, frame, series, cv=folds, params={"yerr": 0 * series + 0.1})
    assert_close(found, cross_val_score(estimator, x, y, cv=folds, params={"yerr": 0.1}))


TABLES = [
    pa.Table.from_pandas,
    pa.RecordBatch.from_pandas,
    pl.from_pandas,
    Table.from_pandas,
    lambda frame: list(Table.from_pandas(frame)),
    lambda frame: [row for _, row in frame.iterrows()],
    lambda frame: list(frame.itertuples(index=False)),
]


@pytest.mark.parametrize("table", TABLES)
def test_tables_and_lists_of_rows_are_matched_by_column_name(table):
    swapped, expected = table(FRAME[["b", "a"]]), exact(X)
    assert_close(exact().mean(swapped), expected.mean(X), 0)
    assert_close(exact(table(FRAME)).mean(swapped), expected.mean(X), 0)
    assert_close(exact().dm_dx(swapped), expected.dm_dx(X)[:, ::-1], 0)
    with pytest.raises(ValueError, match=r"lacks the column\(s\) \['b'\]"):
        exact().mean(table(FRAME.rename(columns={"b": "c"})))


def test_each_row_of_a_list_may_have_its_own_order():
    rows = [row[:: 1 - 2 * (i % 2)] for i, row in FRAME.iterrows()]
    assert_close(exact(rows).x, X, 0)
    assert_close(exact().dm_dx(rows)[:2].ravel(), exact().dm_dx(X).ravel()[[0, 1, 3, 2]], 0)
    assert_close(exact().mean([pd.Series(row) for row in X]), exact().mean(X), 0)


@pytest.mark.parametrize(
    "build",
    [
        lambda x, columns: GP(RBFKernel(columns=columns), x, Y, 0.1).mean(x),
        lambda x, columns: (
            gp.EvidenceApproximation(gp.PolynomialBasis(1, columns=columns), x, Y).mN
        ),
        lambda x, columns: (
            GPRegressor(RBFKernel(columns=columns), s=1, optimize=False).fit(x, Y).predict(x)
        ),
    ],
)
def test_a_position_that_is_another_columns_label_is_refused(build):
    numbered = FRAME.set_axis([1, 2], axis=1)
    with pytest.raises(ValueError, match="columns=1 could mean"):
        build(numbered, 1)
    assert_close(build(numbered, "1"), build(X, 0))
    assert_close(build(numbered, 0), build(X, 0))
    for clear in pd.DataFrame(X), FRAME.set_axis(["1", "2"], axis=1):
        assert_close(build(clear, 1), build(X, 1))


def test_a_series_of_parameters_goes_by_their_names():
    model = exact()
    model.params = pd.Series({"s": 0.5, "w[1]": 4, "h": 2, "w[0]": 3})
    assert model.params.tolist() == [2, 3, 4, 0.5]
    with pytest.raises(ValueError, match=r"lacks .*'s'"):
        model.params = pd.Series({"noise": 0.5, "w[1]": 4, "h": 2, "w[0]": 3})
    model.params = pd.Series([1, 2, 3, 4], index=list("abcd"))
    assert model.params.tolist() == [1, 2, 3, 4]


# ---- Large integers

IDS = 2**60 + np.arange(8) // 4


@pytest.mark.parametrize(
    "x",
    [
        IDS[:, None],
        IDS[:, None].astype(np.uint64),
        [[0.5, int(each)] for each in IDS],
        [[2**70 + int(each)] for each in IDS],
        pd.DataFrame({"a": Y, "id": pd.array(IDS, "Int64")}),
        pa.table({"id": IDS}),
        da.from_array(IDS[:, None], 4),
        IDS[:, None].astype("M8[ns]"),
    ],
)
@pytest.mark.parametrize(
    "build", [lambda x, y: GP(RBFKernel(), x, y), linear, EvidenceRegressor().fit]
)
def test_values_that_rounding_would_merge_are_refused(build, x):
    with pytest.raises(ValueError, match="the same number in float64"):
        build(x, Y)


def test_large_integers_that_stay_distinct_are_rounded():
    stamps = 1_700_000_000_000_000_001 + 10**9 * (np.arange(8) // 2)
    for x in stamps, stamps.tolist(), da.from_array(stamps, 3):
        model = gp.SparseGP(RBFKernel(w=1e9), x, Y, 0.1)
        assert_close(model.log_lh, GP(RBFKernel(), np.arange(8) // 2, Y, 0.1).log_lh, 1e-6)


@pytest.mark.parametrize("wrap", [list, np.array, lambda ids: pd.DataFrame({"id": ids})])
@pytest.mark.parametrize("first", [[1, 2], [1, 2**61]])
def test_appended_integers_may_repeat_but_not_merge_with_earlier_ones(first, wrap):
    model = GP(RBFKernel(), wrap(first), [0, 1], 0.1)
    for _ in range(2):
        model.append(wrap([2**60 + 1]), 2)
    with pytest.raises(ValueError, match="the same number in float64"):
        model.append(wrap([2**60]), 3)
    assert model.x.ravel().tolist() == [*first, 2.0**60, 2.0**60]
