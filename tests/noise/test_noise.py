"""What is particular to each kind of noise. tests/models/test_parts.py has them in models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gp
from tests.models.parts import SITES, Growing, table
from tests.support import assert_close, peak_bytes

X = table(12)
Y = np.sin(X.t.to_numpy())


def model_with(noise):
    return gp.GP(gp.MaternKernel(columns="t"), X, Y, noise)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_levels_that_have_labels_go_by_them(kind):
    noise = gp.GroupNoise([1, 2, 3], kind({3: 0.1, 1: 0.2, 2: 0.3}))
    assert noise.params.tolist() == [0.2, 0.3, 0.1]
    with pytest.raises(ValueError, match=r"s has the labels \[3, 4\], not the groups \[1, 3\]"):
        gp.GroupNoise([1, 3], kind({3: 0.1, 4: 0.2}))


def test_a_named_series_chooses_its_column():
    model = model_with(gp.GroupNoise(X.run, [0.1, 0.2]))
    assert model.param_names[2:] == ["s[3]", "s[7]"]
    assert_close(model.var(X, noise=True) - model.var(X), np.where(X.run == 3, 0.01, 0.04))


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (gp.GroupNoise(SITES[:2]), "no group 'south'"),
        (gp.GroupNoise([3], columns="run"), "no group '7'"),
        (gp.GroupNoise(SITES, columns="place"), "'place'"),
        (gp.VaryingNoise([0, 1]), "choose it with columns="),
        (gp.VaryingNoise([0, 1], columns="site"), "'site' holds labels"),
        (Growing(), r"Growing.formula returned \(12, 3\)"),
    ],
)
def test_noise_that_does_not_suit_the_data_is_named_and_changes_nothing(noise, message):
    model = model_with(0.1)
    before = model.log_lh
    with pytest.raises(ValueError, match=message):
        model.s = noise
    assert (model.s, model.log_lh) == (0.1, before)


def test_an_unseen_label_is_named_and_changes_nothing():
    model, new = model_with(gp.GroupNoise(SITES)), X[:1].assign(site="west")
    before = model.log_lh
    for job in (model.append, model.set_data, lambda x, _: model.predict(x)):
        with pytest.raises(ValueError, match="'west'"):
            job(new, [0.0])
    assert model.log_lh == before and model._layout.labels[0] == tuple(SITES)


@pytest.mark.parametrize("knots", [[], [1, 1], [2, 1], [[0, 1]], ["a", "b"]])
def test_knots_must_rise(knots):
    with pytest.raises(ValueError, match="knots must be"):
        gp.VaryingNoise(knots)


def test_a_bad_level_changes_nothing():
    noise = gp.GroupNoise(SITES, [1, 2, 3])
    for bad, message in [([1, 2], "takes 3 values, not 2"), ([4, -1, 4], "s must be")]:
        with pytest.raises(ValueError, match=message):
            noise.s = bad
    assert noise.s.tolist() == [1, 2, 3]


def test_knots_may_be_dates():
    when = pd.date_range("2024-01-01", periods=5, freq="D", tz="Asia/Tokyo")
    model = gp.GP(gp.RBFKernel(), when, np.ones(5), gp.VaryingNoise(when[[1, 3]], [1, 4]))
    assert_close(model.var(when, noise=True) - model.var(when), [1, 1, 4, 16, 16])


def test_knots_in_a_physical_unit_are_refused():
    units = pytest.importorskip("astropy.units")
    with pytest.raises(ValueError, match="plain numbers in the units of x, not in km"):
        gp.VaryingNoise([0, 1] * units.km)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_groups_may_be_dates(zone):
    x = X.assign(night=pd.date_range("2024-01-01", periods=2, tz=zone).repeat(6))
    model = gp.GP(gp.RBFKernel(columns="t"), x, Y, gp.GroupNoise(x.night, [1, 2]))
    assert_close(model.var(x, noise=True) - model.var(x), np.repeat([1, 4], 6))


def test_a_noise_is_no_mean():
    with pytest.raises(ValueError, match=r"prior_mean must be .* not Growing"):
        gp.GP(gp.RBFKernel(), prior_mean=Growing())


def test_a_group_without_noise_has_the_derivatives_of_its_limit():
    at_zero, near = (model_with(gp.GroupNoise(SITES, [s, 0.2, 0.3])) for s in (0, 1e-12))
    assert_close(at_zero.dloglh_dtheta, near.dloglh_dtheta, 1e-8)
    assert_close(at_zero.d2loglh_dtheta2, near.d2loglh_dtheta2, 1e-8)


def grouped(n, groups, **settings):
    x = np.column_stack([np.arange(n) / 10, np.arange(n) % groups])
    noise = gp.GroupNoise(range(groups), 0.3, columns=1)
    return gp.GP(gp.MaternKernel(columns=0), x, np.sin(x[:, 0]), noise, **settings)


def test_twenty_groups_add_less_than_one_matrix_to_the_hessians_memory():
    n = 600
    few, many = (peak_bytes(lambda g=g: grouped(n, g).d2loglh_dtheta2) for g in (2, 20))
    assert many - few < 8 * n * n


def test_a_gradient_needs_no_array_of_groups_by_rows():
    pytest.importorskip("numba")
    n, groups = 20_000, 1000
    model = grouped(n, groups, solver="statespace")
    same = gp.GP(model.K, model.x, model.y, 0.3, solver="statespace")
    expected = same.dloglh_dtheta[2]  # which also compiles the loops
    assert peak_bytes(lambda: model.dloglh_dtheta) < n * groups
    assert_close(model.dloglh_dtheta[2:].sum(), expected)


@pytest.mark.parametrize("kind", [gp.GroupNoise, gp.VaryingNoise])
def test_the_derivatives_in_the_levels_are_those_of_a_normal_density(kind):
    x, levels = np.arange(9.0) % 3, np.array([0.5, 1.5, 0.8])  # each row is on a knot
    y = np.random.default_rng(0).standard_normal(9)
    model = gp.GP(gp.ConstantKernel(0), x, y, kind([0, 1, 2], levels))
    squares = np.bincount(x.astype(int), y**2)
    assert_allclose(model.dloglh_dtheta[1:], squares / levels**3 - 3 / levels)
    second = np.diag(3 / levels**2 - 3 * squares / levels**4)
    assert_allclose(model.d2loglh_dtheta2[1:, 1:], second, atol=1e-12)
