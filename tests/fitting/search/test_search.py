"""The default search needs no help with units, periods, amplitudes or size."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_linnerud

import gp
from benchmarks import hard_fits
from gp import GP, ExpSineSquaredKernel, RBFKernel
from gp.fitting.search.starts import Starts, subsample
from gp.inference.likelihood import ExactLikelihood
from tests.support import ClassicRBF, noisy_sine, scattered

factors = st.floats(-9, 9).map(lambda exponent: 10**exponent)


class Cycle(gp.FormulaKernel):
    def formula(self, x1, x2, h, frequency):
        return h**2 * np.cos(frequency * (x1 - x2))


def sampled_wave():
    rng = np.random.default_rng(1)
    t = np.sort(rng.uniform(0, 30, 60))
    return t, np.sin(2 * np.pi * t / 3.7) + 0.1 * rng.standard_normal(60)


def drawn(kernel, x, s, rng):
    return np.linalg.cholesky(kernel(x, x) + s**2 * np.eye(len(x))) @ rng.standard_normal(len(x))


@pytest.mark.parametrize("restarts", [None, 0])
@pytest.mark.parametrize("kernel", [RBFKernel, ClassicRBF])
@pytest.mark.parametrize(("a", "b"), [(1e3, 1e-4), (1e-3, 1e4)])
def test_other_units_give_the_same_fit_rescaled(kernel, a, b, restarts):
    x, y = noisy_sine()
    result = GP(kernel(), a * x, b * y).fit(restarts=restarts)
    assert_allclose(result.params / [b, a, b], [0.960427, 1.784482, 0.066194], rtol=1e-4)


@settings(max_examples=6)
@given(factors, factors, st.integers(0, 5))
def test_the_units_of_y_and_of_one_column_change_only_the_units_of_the_answer(a, b, seed):
    x, y = scattered(40, 2, seed)
    plain = GP(RBFKernel(w=[1, 1]), x, y).fit()
    scaled = GP(RBFKernel(w=[1, 1]), x * [1, a], b * y).fit()
    assert_allclose(scaled.params / [b, 1, a, b], plain.params, rtol=1e-3)
    assert_allclose(scaled.stderr / [b, 1, a, b], plain.stderr, rtol=1e-2)


@pytest.mark.parametrize("start", [1, 3, 10])
def test_the_period_is_found_from_any_start(start):
    model = GP(ExpSineSquaredKernel(period=start), *sampled_wave())
    assert model.fit().log_lh >= 53.17
    assert_allclose(model.K.period, 3.7004, rtol=1e-4)


def test_a_formulas_frequency_is_found_too():
    t, y = sampled_wave()
    model = GP(Cycle(), 100 * t, y)
    model.fit()
    assert_allclose(2 * np.pi / model.K.frequency, 370, rtol=2e-3)


def test_a_period_is_found_when_its_second_harmonic_is_the_stronger():
    t, noisy = sampled_wave()
    model = GP(ExpSineSquaredKernel(), t, noisy + 0.4 * np.sin(2 * np.pi * t / 7.4))
    model.fit()
    assert_allclose(model.K.period, 7.4, rtol=5e-3)


@pytest.mark.parametrize("known_noise", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_does_as_well_as_a_climb_from_the_truth(seed, known_noise):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 100, 50)
    truth = RBFKernel(10, 40) + ExpSineSquaredKernel(1, 1, 9)
    y, fixed = drawn(truth, x, 0.05, rng), ["s"] * known_noise
    blind = GP(RBFKernel() + ExpSineSquaredKernel(), x, y, 0.05, prior_mean="constant")
    informed = GP(truth, x, y, 0.05, prior_mean="constant")
    assert blind.fit(fixed).log_lh > informed.fit(fixed, restarts=0).log_lh - 0.05


def test_a_period_longer_than_each_season_is_found_in_any_units_and_by_any_executor():
    rng = np.random.default_rng(3)
    x = rng.choice([0, 25, 60, 90], 50) + rng.uniform(0, 10, 50)
    truth = RBFKernel(1, 70) * ExpSineSquaredKernel(1, 0.6, 11.6)
    y = drawn(truth, x, 0.03, rng)
    informed = GP(truth, x, y, 0.03).fit(restarts=0)
    blind = GP(RBFKernel() * ExpSineSquaredKernel(), x, y).fit()
    with ThreadPoolExecutor(2) as pool:
        scaled = GP(RBFKernel() * ExpSineSquaredKernel(), 1e4 * x, y).fit(executor=pool)
    assert_allclose(blind.params, informed.params, rtol=1e-2)
    assert_allclose(scaled.params / [1, 1e4, 1, 1, 1e4, 1], informed.params, rtol=1e-2)


def test_a_redundant_amplitude_is_held_and_named():
    def fitted(fixed):
        kernel = RBFKernel(1, 20) * gp.CosineKernel(2, 3.7)
        t, y = sampled_wave()
        return GP(kernel, t, y * np.cos(t / 8), 0.1).fit(fixed, restarts=0)

    free, held = fitted(()), fitted("cosine.h")
    assert_allclose(free.params, held.params)
    assert_allclose(free.stderr, np.where(held.stderr == 0, np.inf, held.stderr))
    assert np.isfinite(held.stderr).all()
    assert free.bic == held.bic
    assert "redundant" in str(free)


def test_on_many_points_most_of_the_search_is_on_a_subsample(monkeypatch):
    x, y = noisy_sine(500)
    expected = GP(RBFKernel(), x, y, 0.1).fit(restarts=0)
    sizes, at = [], ExactLikelihood.at
    monkeypatch.setattr(ExactLikelihood, "at", lambda *a: sizes.append(a[0].n_rows) or at(*a))
    result = GP(RBFKernel(), 1e3 * x, y).fit()
    assert_allclose(result.params / [1, 1e3, 1], expected.params, rtol=1e-3)
    assert 0 < sizes.count(500) < len(sizes) / 2


def test_a_subsample_is_distinct_rows_whatever_the_units():
    x, _ = scattered(1000, 2)
    rows, again = (subsample(x * c, 120, np.random.default_rng(0)) for c in (1, [1e-6, 1e3]))
    assert len(set(rows)) == 120
    assert list(rows) == list(again)


def test_the_default_search_ends_no_lower_than_one_local_climb():
    table = np.column_stack(load_linnerud(return_X_y=True))[:, :4]
    x, y = table[:, :3], table[:, 3] - table[:, 3].mean()
    local, wide = (
        GP(RBFKernel(w=np.ones(3)), x, y).fit(priors=None, restarts=k) for k in (0, None)
    )
    assert wide.log_lh >= local.log_lh


@pytest.mark.parametrize("seed", range(2))
def test_more_starts_never_end_below_the_default_search(seed):
    problem = hard_fits.FAMILIES["clustered"][0](seed + 4)
    default, more = problem.fitted(), problem.fitted(restarts=3)
    assert more.log_lh >= default.log_lh
    assert more.n_evaluations > default.n_evaluations


@pytest.mark.parametrize("dropped", [[1, 1, 1e7, 0.1], [1, 1e7, 1, 0.1], [1, 1, 1, 1e-7]])
def test_a_warm_refit_brings_back_what_an_earlier_fit_dropped(dropped):
    x, y = scattered(60, 2)
    model = GP(gp.MaternKernel(w=[1, 1]), x, y)
    best = model.fit().log_lh
    model.params = dropped
    assert model.fit(restarts=0).log_lh == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(
    ("kernel", "solver"),
    [
        (gp.GaussianKernel, "dense"),
        (lambda: gp.MaternKernel(nu=0.5), "dense"),
        (lambda: RBFKernel(w=[1]) * gp.CosineKernel(), "dense"),
        (gp.SHOKernel, "statespace"),
    ],
)
def test_the_errors_are_the_same_in_absurd_units(kernel, solver):
    t, y = sampled_wave()
    y = y * np.cos(t / 3) + 0.3 * np.cos(t**2)
    plain = GP(kernel(), t, y, solver=solver).fit()
    for a, b in (1e80, 1), (1e-80, 1), (1, 1e80), (1, 1e-80):
        scaled = GP(kernel(), a * t, b * y, solver=solver).fit()
        assert scaled.log_lh + 60 * np.log(b) == pytest.approx(plain.log_lh, abs=1e-3)
        assert_allclose(scaled.stderr / scaled.params, plain.stderr / plain.params, rtol=0.01)


@pytest.mark.parametrize(("a", "b", "cause"), [(1e120, 1, "x spans"), (1, 1e-120, "y reaches")])
def test_units_beyond_the_limit_are_refused(a, b, cause):
    x, y = noisy_sine()
    with pytest.raises(ValueError, match=cause):
        GP(RBFKernel(), a * x, b * y).fit()


# Each of these is missed if the kind of start that is named is switched off.
@pytest.mark.parametrize(
    ("family", "seed"),
    [
        pytest.param("clustered", 50, id="patterned, under a trend"),
        pytest.param("clustered", 114, id="patterned, at twice the likeliest period"),
        pytest.param("cycle", 1, id="patterned, in correlated noise"),
        pytest.param("clustered", 87, id="retuned"),
        pytest.param("detail", 27, id="detailed"),
        pytest.param("detail", 23, id="detailed, in one of two like terms"),
    ],
)
def test_each_kind_of_start_finds_a_maximum_that_the_others_miss(family, seed):
    problem = hard_fits.FAMILIES[family][0](seed)
    informed = problem.fitted(informed=True, restarts=0)
    assert problem.fitted().log_lh > informed.log_lh - 0.1


def test_the_best_maximum_of_a_pattern_that_lasts_only_a_few_cycles_is_found():
    rng = np.random.default_rng(33)
    x = np.concatenate([rng.uniform(0, 10, 25), rng.uniform(25, 65, 45)])
    truth = RBFKernel(1, rng.uniform(8, 15)) * ExpSineSquaredKernel(1, 0.6, rng.uniform(6, 12))
    problem = hard_fits._drawn(rng, truth, x, 0.4)
    # It is missed if starts have length scales far below the period, or if no period is doubled.
    near_best = RBFKernel(1, 60) * ExpSineSquaredKernel(1, 0.16, 26.7)
    informed = problem._replace(truth=near_best).fitted(informed=True, restarts=0)
    assert problem.fitted().log_lh > informed.log_lh - 0.1


def test_a_warm_refit_of_few_rows_leaves_a_maximum_that_calls_them_noise():
    x = np.linspace(0, 10, 20)
    model = GP(RBFKernel(0.05, 30), x, np.sin(1.5 * x), s=0.7, prior_mean="constant")
    model.fit(restarts=0)
    assert model.s < 0.1


def test_starts_near_the_best_maximum_find_a_better_choice_of_columns(monkeypatch):
    x, y = (each[300:330] for each in load_diabetes(return_X_y=True))
    model = GP(RBFKernel(w=np.ones(10)), x, y, prior_mean="constant")
    found = model.copy().fit(priors=None)
    monkeypatch.setattr(Starts, "perturbed", lambda *_: [])
    assert found.log_lh > model.fit(priors=None).log_lh + 1
