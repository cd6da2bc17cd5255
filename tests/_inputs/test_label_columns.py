import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn, Table

import gp
from gp._inputs import read_points, read_values
from gp._inputs.columns import Inputs
from gp.sklearn import EvidenceRegressor, GPRegressor
from tests.support import assert_close

T, BY = [0.5, 1.5, 2.5, 4.0], ["pfs", "harps", "pfs", "hires"]
Y, CODES = [1.0, 5.0, 2.0, -3.0], [2, 0, 2, 1]
FRAME = pd.DataFrame({"t": T, "by": BY})
LAYOUT = read_points(FRAME)[1]


@pytest.mark.parametrize(
    "x",
    [
        FRAME,
        FRAME.astype({"by": object}),
        FRAME.astype({"by": pd.CategoricalDtype(["pfs", "unused", "hires", "harps"])}),
        FRAME.to_numpy(),
        FRAME.to_numpy().tolist(),
        list(FRAME.itertuples(index=False)),
        pl.DataFrame({"t": T, "by": BY}),
        pl.DataFrame({"t": T, "by": pl.Series(BY, dtype=pl.Categorical)}),
        pa.table({"t": T, "by": BY}),
        pa.table({"t": T, "by": pa.array(BY).dictionary_encode()}),
        Table({"t": T, "by": np.array(BY, "S")}),
    ],
)
def test_text_and_categories_become_codes_in_sorted_order(x):
    points, layout = read_points(x)
    assert points.tolist() == np.column_stack([T, CODES]).tolist()
    assert layout.labels == (None, ("harps", "hires", "pfs"))
    assert {type(label) for label in layout.labels_of(1)} == {str}
    assert LAYOUT.read(x).tolist() == points.tolist()


def test_a_layout_of_numbers_has_no_labels():
    layout = read_points(FRAME[["t"]])[1]
    assert (layout.labels, layout.labels_of(0)) == ((), None)


def test_numbers_are_labels_if_they_are_categories():
    points, layout = read_points(pd.Series([30, 4, 30, 1], dtype="category"))
    assert (points.tolist(), layout.labels) == ([2, 1, 2, 0], ((1, 4, 30),))
    assert layout.read(np.array([1.0, 30.0])).tolist() == [0, 2]
    assert read_points(pd.Series(["10", "9"], dtype="category"))[1].labels == (("10", "9"),)
    assert read_values(pd.Series([30, 4], dtype="category")).tolist() == [30, 4]


@pytest.mark.parametrize(
    "xo", [FRAME[3:], FRAME[["by", "t"]][3:], FRAME.iloc[3], [4, "hires"], [(4, "hires")]]
)
def test_new_points_get_the_training_codes(xo):
    assert LAYOUT.read(xo).tolist() == [[4, 1]]


@pytest.mark.parametrize(
    ("xo", "problem"),
    [
        (FRAME.assign(by="keck"), "row 0 in column 'by' is 'keck', which is not among.*harps"),
        (np.array([[1.0, 0.0]]), "is 0.0, which is not among"),
        (FRAME.assign(t="pfs"), "must hold finite, real numbers"),
        (["pfs", "pfs", "pfs"], "must have shape"),
    ],
)
def test_an_unseen_label_or_a_label_out_of_place_is_named(xo, problem):
    with pytest.raises(ValueError, match=f"^xo .*{problem}"):
        LAYOUT.read(xo)


def test_further_labels_leave_the_codes_of_the_others_alone():
    wider = LAYOUT.including(FRAME.assign(by=["z", "apf", "pfs", "z"]), "x")
    assert wider.labels_of(1) == ("harps", "hires", "pfs", "apf", "z")
    LAYOUT.check_same(wider, "x")
    for other in FRAME[1:3], FRAME.assign(by=1):
        with pytest.raises(ValueError, match=r"^x must hold the labels \['harps', 'hires', 'pfs'"):
            LAYOUT.check_same(read_points(other)[1], "x")


@pytest.mark.parametrize(
    "x",
    [
        *(["a", missing] for missing in (None, np.nan, pd.NA, "", " ", np.ma.masked)),
        pd.Series(["a", None]),
        pd.Series(["a", None], dtype="category"),
        pl.Series(["a", None], dtype=pl.Categorical),
        pa.table({"by": pa.array(["a", None]).dictionary_encode()}),
        pa.table({"by": pa.array(["a", None]).dictionary_encode()}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
        MaskedColumn(["a", "b"], mask=[False, True]),
    ],
)
def test_a_missing_label_is_an_error(x):
    with pytest.raises(ValueError, match=r"^x must hold labels, but row 1 is"):
        read_points(x)


@pytest.mark.parametrize(
    "text",
    [
        *["1.5", "-2e5", "1,200", "12%", "<0.5", "nan", "2020-01-31T12:00Z", "1/31/2020 2:00 PM"],
        *["31 Jan 2020", "March 3, 2021", "03-MAR-21", "2020Q1", "12:30"],
    ],
)
def test_text_that_resembles_a_number_or_a_date_is_no_label(text):
    with pytest.raises(ValueError, match=r"^x must hold finite, real numbers, but row 0.*categ"):
        read_points(["n/a", text])


def test_labels_may_have_digits_in_them():
    names = ["2MASS", "HD 164922", "K2", "May", "e1", "marker 3", "run-07"]
    assert read_points(names)[1].labels_of(0) == tuple(names)


def test_only_x_may_hold_labels():
    with pytest.raises(ValueError, match=r"^y must hold finite, real numbers"):
        read_values(BY)


def test_all_columns_means_those_of_numbers():
    inputs = Inputs.of(read_points(FRAME.assign(u=1)[["by", "u", "t"]])[1])
    assert inputs.locate(None) == [1, 2]
    assert inputs.select(None) == inputs.select(("u", "t"))
    assert inputs.for_parts(None).select("by").labels_of(0) == LAYOUT.labels_of(1)


def test_a_kernel_needs_a_column_of_numbers():
    with pytest.raises(ValueError, match="x has nothing but labels"):
        gp.GP(gp.RBFKernel(), BY, Y)


def test_a_model_with_labels_equals_one_with_numbered_groups():
    means = [gp.IndicatorBasis(), gp.PolynomialBasis(1, bias=False)]
    model = gp.GP(gp.RBFKernel(w=[2]), FRAME, Y, s=0.3, prior_mean=means)
    means = [gp.IndicatorBasis(columns=1), gp.PolynomialBasis(1, bias=False, columns=0)]
    x = np.column_stack([T, CODES])
    numbered = gp.GP(gp.RBFKernel(w=2, columns=0), x, Y, s=0.3, prior_mean=means)
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_close(each.log_lh, numbered.log_lh)
        assert_close(each.cov(FRAME[2:]), numbered.cov(x[2:]))


@pytest.mark.parametrize("table", [FRAME, FRAME.to_numpy()])
def test_estimators_take_labels(table):
    means = [1.5, 5, 1.5, -3]
    linear = EvidenceRegressor(gp.IndicatorBasis(), alpha=1e-9, beta=1).fit(table, Y)
    assert_close(linear.predict(table[1:]), means[1:], 1e-7)
    noisy = GPRegressor(gp.RBFKernel(1e-6), s=1, prior_mean=gp.IndicatorBasis(), optimize=False)
    assert_close(noisy.fit(table, Y).predict(table[1:]), means[1:], 1e-7)
    with pytest.raises(ValueError, match=r"^y must .* row 3"):
        noisy.fit(table, [1, 2, 3, np.nan])
