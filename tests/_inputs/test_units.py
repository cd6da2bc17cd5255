"""Masks and units are converted or refused, by every model and estimator."""

import pickle

import astropy.units as u
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import Column, MaskedColumn, QTable
from astropy.utils.masked import Masked

import gp
from gp import GP, RBFKernel
from gp.sklearn import EvidenceRegressor, GPRegressor
from tests.support import assert_close

X = np.arange(8.0)[:, None]
Y = 2 + X[:, 0] / 4 + np.sin(X[:, 0])
XO = np.array([[2.5], [6.0]])
BASIS = gp.PolynomialBasis(2)

# Each takes x and y, and gives a function that predicts.
MODELS = {
    "exact": lambda x, y, **k: GP(RBFKernel(), x, y, 0.1, **k).mean,
    "sparse": lambda x, y, **k: gp.SparseGP(RBFKernel(), x, y, 0.1, **k).mean,
    "evidence": lambda x, y: gp.EvidenceApproximation(BASIS, x, y).mean,
    "regression": lambda x, y: gp.GPRegression(RBFKernel(), 100).fit(x, y).predict,
    "GPRegressor": lambda x, y, **k: GPRegressor(s=0.1, optimize=False).fit(x, y, **k).predict,
    "EvidenceRegressor": lambda x, y, **k: (
        EvidenceRegressor(alpha=1, beta=9).fit(x, y, **k).predict
    ),
}
WITH_ERRORS = ["exact", "sparse", "GPRegressor", "EvidenceRegressor"]
MASKINGS = [
    np.ma.array,
    lambda values, mask: Masked(values, mask),
    lambda values, mask: Masked(values * u.m, mask),
    lambda values, mask: list(Masked(values, mask)),
    lambda values, mask: QTable([MaskedColumn(values.ravel(), mask=mask.ravel(), unit="m")]),
    lambda values, mask: da.ma.masked_array(da.from_array(values, 3), mask),
]


@pytest.mark.parametrize("masked", MASKINGS)
@pytest.mark.parametrize("kind", MODELS)
def test_a_masked_value_is_refused_wherever_it_is(kind, masked):
    def bad(values):
        return masked(values, mask=(X == 2).reshape(values.shape))

    build = MODELS[kind]
    jobs = [lambda: build(bad(X), Y), lambda: build(X, bad(Y)), lambda: build(X, Y)(bad(X))]
    for job in jobs + [lambda: build(X, Y, yerr=bad(Y))] * (kind in WITH_ERRORS):
        with pytest.raises(ValueError, match="row 2 is masked"):
            job()


def test_a_mask_that_hides_nothing_is_harmless():
    assert_close(MODELS["exact"](Masked(X), MaskedColumn(Y))(XO), MODELS["exact"](X, Y)(XO), 0)


@pytest.mark.parametrize(
    "xo",
    [
        XO,
        XO * u.km,
        1000 * XO * u.m,
        [[2.5 * u.km], [6000 * u.m]],
        QTable([1000 * XO[:, 0] * u.m]),
        Column(1000 * XO, unit="m"),
    ],
)
@pytest.mark.parametrize("kind", MODELS)
def test_new_points_are_converted_to_the_unit_of_x(kind, xo):
    assert_close(MODELS[kind](X * u.km, Y * u.Jy)(xo), MODELS[kind](X, Y)(XO), 1e-12)


@pytest.mark.parametrize("yerr", [0.3, 300 * u.mJy, Column(np.full(8, 300), unit="mJy")])
@pytest.mark.parametrize("kind", WITH_ERRORS)
def test_errors_are_converted_to_the_unit_of_y(kind, yerr):
    build = MODELS[kind]
    assert_close(build(X, Y * u.Jy, yerr=yerr)(XO), build(X, Y, yerr=0.3)(XO), 1e-12)


@pytest.mark.parametrize("kind", MODELS)
def test_a_unit_that_cannot_be_converted_is_refused(kind):
    with pytest.raises(ValueError, match="values in km, but holds values in s"):
        MODELS[kind](X * u.km, Y)(XO * u.s)
    with pytest.raises(ValueError, match="has the unit m, but no unit is known"):
        MODELS[kind](X, Y)(XO * u.m)


def test_later_data_are_converted_too():
    model = GP(RBFKernel(), X[:6] * u.km, Y[:6] * u.Jy, 0.1, yerr=0.2)
    model = pickle.loads(pickle.dumps(model))
    model.append(1000 * X[6:] * u.m, 1000 * Y[6:] * u.mJy, 200 * u.mJy)
    expected = GP(RBFKernel(), X, Y, 0.1, yerr=0.2)
    assert_close(model.log_lh, expected.log_lh, 1e-12)
    model.y, model.yerr = 1000 * Y * u.mJy, 200 * u.mJy
    assert_close(model.log_lh, expected.log_lh, 1e-12)
    assert_close(model.predict(XO, yerr=500 * u.mJy).std, expected.predict(XO, yerr=0.5).std)
    sparse = gp.SparseGP(RBFKernel(), X * u.km, Y, 0.1, inducing=1000 * XO * u.m)
    assert_close(sparse.inducing, XO)
    sparse.set_data(None, None)
    with pytest.raises(ValueError, match="inducing points, must hold values in km"):
        sparse.set_data(X * u.m, Y)


def test_held_out_data_are_converted():
    def error(x, y, holdout):
        return gp.EvidenceApproximation(BASIS, x, y).cross_validate(1, 1, holdout=holdout).error

    holdout = 1000 * X * u.m, 1000 * Y * u.mJy
    assert_close(error(X * u.km, Y * u.Jy, holdout), error(X, Y, (X, Y)))
    score = EvidenceRegressor().fit(X * u.km, Y * u.Jy).score(*holdout)
    assert_close(score, EvidenceRegressor().fit(X, Y).score(X, Y))


def test_what_a_mean_returns_is_converted_but_not_differentiated():
    def mean(x):
        return 250 * x[:, 0] * u.mJy

    model = GP(RBFKernel(), X, Y * u.Jy, 0.1, prior_mean=mean)
    assert_close(model.mean(XO), GP(RBFKernel(), X, Y - X[:, 0] / 4, 0.1).mean(XO) + XO[:, 0] / 4)
    with pytest.raises(ValueError, match="returns a quantity"):
        model.dm_dx(XO)
    with pytest.raises(ValueError, match="prior_mean has the unit mJy"):
        GP(RBFKernel(), X, Y, prior_mean=mean)


def test_errors_of_magnitudes_are_in_magnitudes_and_not_in_flux():
    assert_close(GP(RBFKernel(), X, Y * u.ABmag, yerr=0.1 * u.mag).yerr, np.full(8, 0.1), 0)
    with pytest.raises(ValueError, match="yerr must hold values in Jy"):
        GP(RBFKernel(), X, Y * u.Jy, yerr=0.1 * u.ABmag)


@pytest.mark.parametrize(
    "job",
    [
        lambda: RBFKernel(w=2 * u.km),
        lambda: RBFKernel(w=[1, 2] * u.km),
        lambda: RBFKernel().set_param("w", 2 * u.km),
        lambda: setattr(RBFKernel(), "params", [1, 2] * u.km),
        lambda: GP(RBFKernel(), s=[1] * u.km),
        lambda: gp.FourierBasis(1 * u.km, 2),
        lambda: gp.GaussianBasis([0, 1] * u.km, 1)(X * u.m),
        lambda: gp.EvidenceApproximation(gp.GaussianBasis([0, 1] * u.km, 1), X, Y),
    ],
)
def test_a_parameter_does_not_drop_its_unit(job):
    with pytest.raises(ValueError, match=r"(the unit|values in) km"):
        job()


class Measured:
    """As much of pint's quantities as reading them needs."""

    def __init__(self, magnitude, units):
        self.magnitude, self.units = magnitude, units

    def __array__(self, dtype=None, copy=None):
        return self.magnitude


class Annotated:
    """As much of xarray's arrays as reading them needs."""

    variable, dims, indexes = None, ("row",), {}

    def __init__(self, data, units):
        self.data, self.ndim, self.attrs = data, data.ndim, {"units": units}


@pytest.mark.parametrize("wrap", [Measured, Annotated])
@pytest.mark.parametrize(("unit", "factor"), [("m", 1), ("meter", 1), ("metres", 1), ("km", 1e-3)])
def test_units_that_are_only_names_are_converted_or_refused(wrap, unit, factor):
    predict = MODELS["exact"](wrap(X[:, 0], "meters"), wrap(Y, "K"), yerr=wrap(Y, "Kelvin"))
    expected = MODELS["exact"](X, Y, yerr=Y)(XO)
    assert_close(predict(wrap(factor * XO[:, 0], unit)), expected, 1e-12)
    assert_close(predict(100 * XO * u.cm), expected, 1e-12)
    for other in "ms", "cubits?":
        with pytest.raises(ValueError, match="values in meters, but holds values in"):
            predict(wrap(XO[:, 0], other))


@pytest.mark.parametrize(
    "ratio", [lambda v: 100 * v * u.percent, lambda v: v / 1000 * u.km / u.m, lambda v: v * u.one]
)
@pytest.mark.parametrize("kind", MODELS)
def test_a_ratio_is_a_plain_number(kind, ratio):
    expected = MODELS[kind](X, Y)(XO)
    assert_close(MODELS[kind](ratio(X), ratio(Y))(XO), expected, 1e-12)
    assert_close(MODELS[kind](X, Y)(list(ratio(XO))), expected, 1e-12)
    assert_close(MODELS[kind](Column(X, unit="%"), Y)(ratio(XO / 100)), expected, 1e-12)
    assert_close(RBFKernel(w=ratio(0.5)).w, 0.5)


def test_an_angle_is_not_a_plain_number():
    assert_close(GP(RBFKernel(), X * u.deg, Y).x, X, 0)


REPLACING = [
    lambda x, y: gp.EvidenceApproximation(BASIS, x, y),
    lambda x, y: GP(RBFKernel(), x, y, 0.1),
    lambda x, y: gp.SparseGP(RBFKernel(), x, y, 0.1),
]


@pytest.mark.parametrize("build", REPLACING)
def test_data_that_replace_others_keep_their_units(build):
    model, expected = build(X * u.km, Y * u.Jy), build(X, Y).mean(XO)
    model.x, model.y = 1000 * X * u.m, 1000 * Y * u.mJy
    assert_close(model.mean(XO), expected, 1e-12)
    model.set_data(X, Y)
    model.set_data(1000 * X * u.m, 1000 * Y * u.mJy)
    assert_close(model.mean(XO), expected, 1e-12)
    with pytest.raises(ValueError, match="values in km, but holds values in s"):
        model.x = X * u.s


@pytest.mark.parametrize("build", REPLACING)
def test_columns_that_replace_others_find_their_units_by_name(build):
    model = build(QTable({"a": X[:, 0] * u.km, "b": Y * u.s}), Y)
    model.x = QTable({"b": Y * u.min, "a": X[:, 0] * u.m})
    assert_close(model.x, np.column_stack([60 * Y, X / 1000]))


def test_an_estimators_model_knows_the_unit_of_y():
    estimator = GPRegressor(s=0.1, prior_mean=lambda x: 250 * x[:, 0] * u.mJy, optimize=False)
    model = estimator.fit(X, Y * u.Jy).model_
    model.append([8], 3000 * u.mJy)
    assert_close([model.y[-1], *model.mean([400])], [3, 100])


# ---- Dates and durations

HOURS = pd.date_range("2024-01-01", periods=8, freq="h")
TOKYO = HOURS.tz_localize("Asia/Tokyo")
TABLES = [
    lambda times: pd.DataFrame({"t": times}),
    lambda times: pa.table({"t": times}),
    lambda times: pl.DataFrame({"t": times.tolist()}),
]


def test_a_list_may_not_mix_dates_with_and_without_a_zone():
    with pytest.raises(ValueError, match="row 2 is a zoned date, unlike"):
        GP(RBFKernel(), [HOURS[0].tz_localize("UTC"), HOURS[1], TOKYO[2]], Y[:3])


def test_errors_of_durations_are_durations():
    times = pd.to_timedelta(Y, unit="h")
    assert_close(GP(RBFKernel(), X, times, yerr=pd.Timedelta("6h")).yerr, np.full(8, 0.25))
    for y, yerr in (times, 6), (Y, pd.Timedelta("6h")):
        with pytest.raises(ValueError, match=r"yerr must hold .* Give both as durations"):
            GP(RBFKernel(), X, y, yerr=yerr)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("kind", MODELS)
def test_dates_with_and_without_a_zone_do_not_mix(kind, table):
    for x, xo in (TOKYO, HOURS), (HOURS, TOKYO):
        with pytest.raises(ValueError, match="Give both a zone"):
            MODELS[kind](table(x), Y)(table(xo))
    predict = MODELS[kind](table(TOKYO), Y)
    for zone in "UTC", "Europe/Paris":
        assert_close(predict(table(TOKYO.tz_convert(zone))), predict(table(TOKYO)), 0)


@pytest.mark.parametrize("kind", MODELS)
def test_numbers_and_durations_do_not_mix(kind):
    seconds = X.astype("m8[s]")
    for x, xo in (seconds, X), (X, seconds):
        with pytest.raises(ValueError, match="Give both as durations"):
            MODELS[kind](x, Y)(xo)
    predict = MODELS[kind](seconds, Y)
    assert_close(predict(seconds.astype("m8[ms]")), MODELS[kind](X / 86_400, Y)(X / 86_400))


@pytest.mark.parametrize("x", [TOKYO, HOURS - HOURS[0], X[:, 0] * u.km])
def test_plots_run_over_the_data_whatever_their_unit(x):
    model = GP(RBFKernel(w=0.1), x, Y, 0.01)
    curve = max(model.plot(xlim=(x[0], x[-1]), data=False).lines, key=lambda a: len(a.get_ydata()))
    assert_close(curve.get_ydata()[[0, -1]], model.mean(x)[[0, -1]])


@pytest.mark.parametrize(
    "build",
    [lambda x, y: GP(RBFKernel(), x, y, 0.1), lambda x, y: gp.EvidenceApproximation(BASIS, x, y)],
)
def test_a_saved_model_keeps_its_units(build, tmp_path):
    build(X * u.km, Y * u.Jy).save(tmp_path / "model")
    found = gp.load(tmp_path / "model").predict(1000 * XO * u.m, yerr=500 * u.mJy)
    assert_close(found.upper, build(X, Y).predict(XO, yerr=0.5).upper)
