"""What is particular to `FormulaMean`. tests/models/test_parts.py has it in every model."""

import math
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import gp
from tests.models.parts import Decay, Offsets, Orbit, table
from tests.support import assert_close, noisy_sine

X, Y = noisy_sine(12)


def mean_of(formula, differences=False, **domains):
    members = {"formula": formula, "differences": differences, "domains": domains}
    return type("Mine", (gp.FormulaMean,), members)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda _, x, a: a * x[:, None] * x, r"Mine.formula returned \(12, 12\)"),
        (lambda _, x, a: a * x[1:], r"Mine.formula returned \(11,\)"),
        (lambda _, x, a: None, "Mine.formula returned None"),
        (lambda _, x, a: a * (x - x.mean()), "Mine.formula must treat each point on its own"),
        (lambda _, x, a: a * Y, "Mine.formula must treat each point on its own"),
    ],
)
def test_a_formula_that_is_no_function_of_one_point_is_named_and_changes_nothing(formula, message):
    model = gp.GP(gp.RBFKernel(), X, Y, 0.1)
    before = model.log_lh
    with pytest.raises(ValueError, match=message):
        model.prior_mean = mean_of(formula)()
    assert model.prior_mean is None and model.log_lh == before


def test_a_result_is_not_stripped_of_its_unit_or_its_imaginary_part():
    units = pytest.importorskip("astropy.units")
    for formula in (lambda _, x, a: a * x * units.km, lambda _, x, a: a * x * 1j):
        mean = mean_of(formula, differences=True)
        with pytest.raises(ValueError, match=r"Mine\.formula must return plain real numbers"):
            gp.GP(gp.RBFKernel(), X, Y * units.m, prior_mean=mean())


def test_a_label_without_an_offset_is_named_and_changes_nothing():
    x = table(12)
    model = gp.GP(gp.RBFKernel(), x, Y, 0.1, prior_mean=Offsets([1, 2, 3], columns="site"))
    with pytest.raises(ValueError, match=r"Offsets.formula lacks a value .* 3: 'west'"):
        model.append(x[:1].assign(site="west"), [0])
    assert len(model.y) == 12


def test_an_appended_label_gets_the_next_offset():
    x = table(12)
    model = gp.GP(gp.RBFKernel(), x, Y, 0.1, prior_mean=Offsets([1, 2, 3, 4], columns="site"))
    model.append(x[:1].assign(site="centre"), [0])
    new = x[:2].assign(site=["centre", "east"])
    assert model.mean(new, component="offsets").tolist() == [4, 1]


@pytest.mark.parametrize(
    "formula", [lambda _, x, a: math.exp(a) * x, lambda _, x, a: (a * x).cumsum() * 0]
)
def test_code_without_derivatives_is_told_of_differences(formula):
    model = gp.GP(gp.RBFKernel(), X, Y, 0.1, prior_mean=mean_of(formula)())
    with pytest.raises((TypeError, AttributeError), match="set differences = True"):
        _ = model.dloglh_dtheta


def test_dates_arrive_as_days_and_a_location_takes_them():
    start, epoch = pd.Timestamp("2024-03-01"), pd.Timedelta(days=1.5)
    when = start + pd.to_timedelta(X, unit="D")
    orbit = Orbit(1, pd.Timedelta(hours=96), 0.3, 0.5, start)
    dated = gp.GP(gp.RBFKernel(), when, Y, 0.1, prior_mean=orbit)
    dated.set_param("t0", start + epoch)
    plain = gp.GP(gp.RBFKernel(), X, Y, 0.1, prior_mean=Orbit(1, 4, 0.3, 0.5, 1.5))
    assert_close(dated.d2loglh_dtheta2, plain.d2loglh_dtheta2, 1e-7)
    assert_close(dated.dm_dx(when), plain.dm_dx(X), 1e-7)


def test_several_locations_take_dates():
    class Steps(gp.FormulaMean):
        domains: ClassVar = {"at": "location"}

        def formula(self, x, at):
            return np.tanh(x[:, None] - at).sum(axis=1)

    assert Steps(pd.to_datetime(["1970-01-03", "1970-01-11"])).at.tolist() == [2, 10]


def test_a_formula_for_one_column_takes_a_table_of_one():
    flat, tall = (gp.GP(gp.RBFKernel(), x, Y, 0.1, prior_mean=Decay()) for x in (X, X[:, None]))
    assert_close(tall.d2loglh_dtheta2, flat.d2loglh_dtheta2)
    assert_close(tall.dm_dx(X[:, None])[:, 0], flat.dm_dx(X))


def test_offsets_survive_an_overflow_beside_them():
    def formula(self, x, offset, w):
        return offset[x[:, 1].astype(int)] / (1 + np.exp((x[:, 0] - 5) / w))

    x = np.column_stack([X, np.arange(12) % 2])
    model = gp.GP(gp.RBFKernel(), x, Y, 0.1, prior_mean=mean_of(formula)([1, 2], 1e-3))
    before = (X < 5) * model.inv_Kxx_y
    assert_close(model.dloglh_dtheta[2:5], [before[::2].sum(), before[1::2].sum(), 0])
    assert_close(model.dm_dx(x), gp.GP(model.K, x, Y - model.prior_mean(x), 0.1).dm_dx(x))


def wave(self, x, level, a, period, t0):
    return level + a * np.cos(2 * np.pi * (x - t0) / period)


@pytest.mark.parametrize(
    ("formula", "values", "origin", "domains"),
    [
        (wave, (0, 1, 3.5, 2_450_000), 2_450_000, {}),  # 1e-5 of the epoch is seven periods
        (wave, (1, 1e-3, 3.3, 1.7e9), 1.7e9, {}),
        (wave, (1e-30, 1, 3.3, 0), 0, {}),
        (wave, (2, 0, 3.3, 1), 0, {}),
        (lambda _, x, a, b: 5 + a * a * np.sin(x) + b * x, (0, 1), 0, {}),
        (lambda _, x, e: np.sin(x + e) * np.exp(e), (0,), 0, {"e": (0, 1)}),
        (lambda _, x, e: np.sin(x + e) * np.exp(e), (1,), 0, {"e": (0, 1)}),
        (lambda _, x: np.sin(x), (), 0, {}),
    ],
)
def test_differences_agree_with_exact_derivatives_whatever_the_sizes(
    formula, values, origin, domains
):
    x, means = origin + X, [mean_of(formula, d, **domains)(*values) for d in (True, False)]
    found, exact = (gp.GP(gp.RBFKernel(), x, Y + m(x), 0.3, prior_mean=m) for m in means)
    for row, expected in zip(found.dm_dtheta(x), exact.dm_dtheta(x), strict=True):
        assert_close(row, expected, 1e-5)
    scale = np.sqrt(abs(exact.d2loglh_dtheta2.diagonal()))
    scale = np.outer(*[np.where(scale, scale, 1)] * 2)
    assert_close(found.d2loglh_dtheta2 / scale, exact.d2loglh_dtheta2 / scale, 1e-3)
    assert_close(found.dm_dx(x), exact.dm_dx(x), 1e-5)
