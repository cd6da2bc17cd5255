"""A model takes inputs as people have them, and names what is wrong with the rest."""

import numpy as np
import pandas as pd
import pytest

import gp
from gp import GP, RBFKernel
from gp.sklearn import GPRegressor
from tests.support import assert_close, scattered

X, Y, XO = [0, 1, 3, 100, 120], [1, 2, 0, 5, 4], [2, 110]


def plain(x=X, y=Y):
    return GP(RBFKernel(2, 10), x, y, s=0.5)


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        lambda v: np.array(v, dtype=np.uint8),
        lambda v: np.array(v, dtype=np.int8),
        lambda v: np.array(v, dtype=np.float32),
        lambda v: np.repeat(np.array(v, dtype=float), 2)[::2],
        lambda v: np.array(v)[:, None],
        lambda v: pd.Series(v, index=np.arange(len(v))[::-1]),
        lambda v: pd.DataFrame({"a": v}, dtype="Int64"),
    ],
)
def test_every_form_of_the_same_numbers_gives_the_same_model(form):
    model = plain(form(X), form(Y))
    assert_close(model.dloglh_dtheta, plain().dloglh_dtheta, 1e-14)
    assert_close(model.mean(form(XO)), plain().mean(XO), 1e-14)
    assert_close(model.var(XO), plain().var(XO), 1e-14)


@pytest.mark.parametrize(
    "holder",
    [
        lambda mapped: plain(mapped).x,
        lambda mapped: plain(y=mapped).y,
        lambda mapped: GP(RBFKernel(), X, Y, yerr=mapped).yerr,
        lambda mapped: GP(RBFKernel(), X, Y, prior_mean=lambda t: t)._layout.read(mapped),
        lambda mapped: gp.GaussianBasis(mapped, 1).centers,
        lambda mapped: gp.SparseGP(RBFKernel(), X, Y, inducing=mapped).inducing,
        lambda mapped: gp.GPRegression(RBFKernel(), 1).fit(mapped, Y).X_train,
        lambda mapped: gp.EvidenceApproximation(gp.PolynomialBasis(1), mapped, Y).to_gp().K.x,
        lambda mapped: GPRegressor(s=1, optimize=False).fit(mapped[:, None], Y).model_.x[:, 0],
    ],
)
def test_what_promises_a_copy_does_not_follow_a_memory_map(holder, tmp_path):
    mapped = np.memmap(tmp_path / "x", float, "w+", shape=len(X))
    mapped[:] = X
    held = holder(mapped)
    mapped[:] = 7
    assert_close(held, X, 0)


def test_a_flat_array_of_d_values_is_one_point():
    model = GP(RBFKernel(), *scattered(9, 3), s=0.1)
    assert_close(model.mean([1, 0, 2]), model.mean([[1, 0, 2]]))
    for xo in (1.0, [1, 2], np.ones((4, 2)), np.ones((4, 1))):
        with pytest.raises(ValueError, match="xo must have shape"):
            model.mean(xo)


def test_frames_are_matched_by_column_name():
    x, y = scattered(9, 2)
    frame = pd.DataFrame(x, columns=["a", "b"])
    model = GP(RBFKernel(columns="b") + RBFKernel(1, [2, 3]), frame, y, s=0.1)
    expected = GP(RBFKernel(columns=1) + RBFKernel(1, [2, 3]), x, y, s=0.1).mean(x)
    assert_close(model.mean(frame[["b", "a"]].assign(note="text")), expected)
    with pytest.raises(ValueError, match=r"xo lacks.*'b'"):
        model.mean(frame[["a"]])


def dates(days):
    return np.datetime64("2020-01-01") + np.array(days) * np.timedelta64(1, "D")


@pytest.mark.parametrize(
    "form",
    [
        lambda d: d.astype("datetime64[ns]"),
        lambda d: d.tolist(),
        lambda d: pd.Series(d),
        lambda d: pd.DatetimeIndex(d).tz_localize("UTC").tz_convert("Asia/Tokyo"),
    ],
)
def test_dates_of_any_unit_or_zone_count_in_days(form):
    model = plain(form(dates(X)))
    assert_close(model.x, np.add(X, 18262), 0)
    utc = pd.DatetimeIndex(dates(XO), tz="UTC")
    assert_close(model.mean(utc), plain().mean(XO))
    assert_close(model.var(form(dates(XO))), plain().var(XO))


def test_dates_and_numbers_do_not_mix():
    with pytest.raises(ValueError, match="xo must hold dates"):
        plain(dates(X)).mean(XO)
    with pytest.raises(ValueError, match="xo must hold numbers"):
        plain().mean(dates(XO))


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, "a", 1j, np.ma.masked, pd.NaT])
def test_a_bad_value_is_reported_by_argument_and_row(bad):
    values = [0, 1, bad, 3, bad]
    jobs = {"x": plain, "y": lambda y: plain(y=y), "xo": plain().mean}
    for name, job in jobs.items():
        with pytest.raises(ValueError, match=f"^{name} .*row 2"):
            job(values)


@pytest.mark.parametrize("size", [-1, 1.5, (2, 3)])
def test_a_number_of_draws_must_be_a_count(size):
    with pytest.raises(ValueError, match="size"):
        plain().sample(XO, size)
