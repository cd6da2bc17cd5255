"""What the table and the warnings say of a fit, and of its data."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gp
from gp import GP, FitWarning, MaternKernel, RBFKernel
from tests.support import noisy_sine, scattered


def text(result):
    return " ".join(str(result).split())


def test_the_frame_has_the_parameters_and_the_means_coefficients_by_name():
    x, y = scattered(60, 2)
    table = pd.DataFrame({"depth": x[:, 0], "time": x[:, 1], "site": np.arange(60) % 2 + 3})

    def tide(points):
        return np.cos(5 * points[:, 1:2])

    mean = [gp.IndicatorBasis(columns="site"), gp.PolynomialBasis(2, columns="time", bias=False)]
    model = GP(RBFKernel(w=[1, 1], columns=["time", "depth"]), table, y, prior_mean=[*mean, tide])
    result = model.fit()
    frame = result.to_frame()
    names = ["mean.site=3", "mean.site=4", "mean.time", "mean.time^2", "mean.tide"]
    assert list(frame.index) == [*model.param_names, *names]
    assert list(frame.note[:4]) == ["", "time", "depth", ""]
    errors = np.sqrt(model.mean_coef_cov.diagonal())
    assert_allclose(frame.value, [*result.params, *model.mean_coef])
    assert_allclose(frame.stderr, [*result.stderr, *errors])
    assert_allclose(frame[["lower", "upper"]][:4], result.interval())
    assert_allclose(frame.upper[4:], model.mean_coef + 1.959964 * errors, rtol=1e-5)
    assert all(f"\n{name} " in str(result) for name in names)


@pytest.mark.parametrize("rows", [[17], [3, 17, 18, 40, 77, 90]])
def test_outliers_are_named_by_their_rows(rows):
    x, y = noisy_sine(100)
    assert "outlier" not in text(GP(RBFKernel(), x, y).fit())
    y[rows] += 1.5
    # A copy of the first row moves the others down, and is itself left out.
    found = text(GP(RBFKernel(), np.r_[x[0], x], np.r_[y[0], y]).fit())
    assert f"show {len(rows)} outlier(s)" in found
    named = re.findall(r"\d+", found.split("in row(s)")[1].split("up to")[0])
    assert {int(row) - 1 for row in named} <= set(rows) and named


def test_clean_data_seldom_seem_to_have_outliers():
    results = (GP(RBFKernel(), *scattered(30, 1, seed)).fit(restarts=0) for seed in range(40))
    assert sum("outlier" in str(result) for result in results) <= 1


def test_one_scale_over_columns_in_very_different_units_is_pointed_out():
    x, y = scattered(50, 2)
    table = pd.DataFrame(x * [1, 1000], columns=["km", "m"])
    assert re.search(r"m varies [\d,]+ times as much as km", text(GP(RBFKernel(), table, y).fit()))
    assert "varies" not in text(GP(RBFKernel(w=[1, 1]), table, y).fit())
    assert "varies" not in text(GP(RBFKernel(), x, y).fit())


def test_a_ridge_is_described_by_the_ratio_that_is_determined():
    # A random walk is a Matérn ½ process of endless scale, whose steps have variance 2h²/w.
    rng = np.random.default_rng(3)
    y = np.cumsum(0.5 + rng.standard_normal(200))
    result = GP(MaternKernel(nu=0.5), np.arange(200), y, prior_mean="constant").fit(fixed="s")
    assert np.isinf(result.stderr[:2]).all()
    assert all("ridge" in note for note in result.to_frame().note[:2])
    ratio, error = re.search(r"h\^2 / w = (\S+) \(std. error (\S+)\)", text(result)).groups()
    expected = np.mean(np.diff(y) ** 2) / 2
    assert float(ratio) == pytest.approx(expected, rel=0.01)
    assert float(error) == pytest.approx(expected * np.sqrt(2 / 199), rel=0.05)


@pytest.mark.filterwarnings("ignore::gp.FitWarning")
def test_neither_a_constant_y_nor_a_fit_that_stopped_short_has_a_ridge():
    x = np.linspace(0, 1, 50)
    constant, short = (GP(RBFKernel(), x, y).fit() for y in (np.full(50, 3), np.sin(x)))
    assert "ridge" not in text(constant) and np.isinf(constant.stderr[1:]).all()
    assert short.converged or "ridge" not in text(short)


def test_a_scale_that_only_the_prior_sets_is_said_to_be_so():
    x, y = scattered(14, 2)
    result = GP(RBFKernel(w=[1, 1]), x, np.sin(2 * x[:, 0]) + 0.01 * y, s=0.01).fit(fixed="s")
    assert "prior" not in result.to_frame().note["w[0]"]
    flat = GP(RBFKernel(), [0, 1], [1, 2], prior_mean="constant").fit().to_frame()
    assert flat.note["w"] == "not determined by the data, but by the prior"


def test_an_offset_that_swamps_the_noise_is_named_as_the_cause():
    x, y = noisy_sine()
    with pytest.warns(FitWarning, match='distance from zero.*prior_mean="constant"'):
        assert not GP(RBFKernel() + gp.ConstantKernel(), x, y + 1e12).fit().converged


def test_a_kernel_that_has_become_a_trend_is_not_blamed_on_the_noise_or_the_derivatives():
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 2, (120, 3))
    y = x[:, 0] * x[:, 1] * x[:, 2] ** 0.3 + 0.01 * rng.standard_normal(120)
    with pytest.warns(FitWarning, match="stands for a trend") as caught:
        GP(RBFKernel(), x * [100, 1, 0.01], y, prior_mean="constant").fit()
    assert not re.search("no noise|are wrong", str(caught[0].message))
