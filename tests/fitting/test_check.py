"""Approximate models compare their fits with exact ones."""

import pickle

import numpy as np
import pytest

import gp
from gp.fitting import check
from gp.inference.sparse import picking
from tests.support import scattered


def sine(n, span):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, span, n)
    return x, np.sin(x) + 0.1 * rng.standard_normal(n)


def rough(n=700):
    x = np.random.default_rng(0).uniform(0, 10, n)
    return x, gp.GP(gp.MaternKernel(nu=0.5), s=0.1).sample(x, rng=1, noise=True)[0]


def test_a_bound_that_calls_a_signal_noise_does_not_pass_although_it_is_tight():
    model = gp.SparseGP(gp.RBFKernel(), *sine(900, 600), inducing=30)
    with pytest.warns(gp.FitWarning, match=r"log likelihood is [\d,]+ higher. Use gp.NeighbourGP"):
        result = model.fit()
    assert model.s > 0.6 and model.log_lh_upper - model.log_lh < 1
    assert not result.converged and model.inducing == 30


@pytest.mark.slow
def test_a_signal_is_seen_even_where_a_sample_of_the_rows_is_too_thin_for_it():
    model = gp.SparseGP(gp.RBFKernel(), *sine(40_000, 60_000), inducing=4)
    with pytest.warns(gp.FitWarning, match="higher"):
        model.fit(restarts=0)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "frequency"), [(1500, 200), (6000, 800)])
def test_a_ripple_that_only_close_rows_show_is_not_passed_as_noise(n, frequency):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, n)
    y = np.sin(x) + 0.3 * np.sin(frequency * x) + 0.03 * rng.standard_normal(n)
    model = gp.SparseGP(gp.RBFKernel(), x, y, inducing=40)
    with pytest.warns(gp.FitWarning, match="higher"):
        assert not model.fit().converged
    resolved = gp.NeighbourGP(gp.RBFKernel(0.7, 2.4 / frequency), x, y, s=0.03)
    assert resolved.log_lh > model.log_lh_upper + 100


@pytest.mark.slow
def test_a_biased_fit_gives_no_error_bars():
    x, y = rough()
    model = gp.SparseGP(gp.MaternKernel(nu=0.5), x, y, inducing=60, prior_mean="constant")
    with pytest.warns(gp.FitWarning, match="too coarse .* raise inducing above 60"):
        result = pickle.loads(pickle.dumps(model.fit()))
    exact = gp.GP(model.K.copy(), x, y, model.s, prior_mean="constant").fit(restarts=0)
    assert (abs(result.params - exact.params) > 3 * exact.stderr).any()
    assert not result.converged and (result.stderr == np.inf).all()
    assert (result.interval() == [0, np.inf]).all() and result.to_frame().stderr.isna().all()
    assert "std. error" not in str(result) and "No standard errors" in str(result)
    assert np.isfinite(result.predict(x[:3]).std).all()


def test_a_bounds_bias_on_some_rows_adds_up_to_that_on_all(monkeypatch):
    monkeypatch.setattr(check, "ROWS", 100)
    monkeypatch.setattr(check, "_SEARCH_ROWS", 20)
    x, y = sine(800, 30)
    model = gp.SparseGP(gp.MaternKernel(1.5, 3), x, y, 0.1, inducing=40)
    with pytest.warns(gp.FitWarning, match="would move"):
        result = model.fit(restarts=0)
    exact = gp.GP(model.K.copy(), x, y, model.s).fit(restarts=0)
    found = float(result.status.split("by about ")[1].split()[0])
    distance = abs(np.log(result.params / exact.params)) * exact.params / exact.stderr
    assert 0.5 < found / distance.max() < 2


def test_fixed_parameters_are_not_held_against_a_fit():
    x, y = sine(900, 600)
    result = gp.SparseGP(gp.RBFKernel(0.01, 200), x, y, inducing=30).fit(fixed=["h", "w"])
    assert result.converged and result.params[-1] == pytest.approx(y.std(), rel=0.01)


def test_too_few_neighbours_for_many_columns_do_not_pass():
    x, y = scattered(600, 5)
    model = gp.NeighbourGP(gp.RBFKernel(), x, y, neighbours=4)
    with pytest.warns(gp.FitWarning, match="too coarse .* Raise neighbours above 4"):
        result = model.fit()
    exact = gp.GP(model.K.copy(), x, y, model.s).fit(restarts=0)
    assert not result.converged and (abs(result.params - exact.params) > 2 * exact.stderr).any()


def test_biased_parameters_that_predict_well_pass_without_error_bars(monkeypatch):
    monkeypatch.setattr(check, "_SEARCH_ROWS", 30)  # a small share of the rows, as on large data
    x, y = scattered(700, 3)
    model = gp.NeighbourGP(gp.MaternKernel(), x[200:], y[200:], neighbours=10)
    result = model.fit(restarts=0)
    exact = gp.GP(model.K.copy(), x[200:], y[200:], model.s).fit(restarts=0)
    assert result.converged and (result.stderr == np.inf).all()
    assert (abs(result.params - exact.params) > 2 * exact.stderr).any()
    ours, theirs = (np.std(each.predict(x[:200]).mean - y[:200]) for each in (result, exact))
    assert ours < 1.1 * theirs


@pytest.mark.parametrize(
    ("params", "better", "well"),
    [
        ([1, 2, 0.1], [1.2, 2.2, 0.1], True),
        ([1, 2, 0.1], [1, 0.1, 0.1], False),  # the predictions would move
        ([0.5, 2, 0.05], [0.5, 2, 0.05], False),  # too sure
        ([3, 2, 0.3], [3, 2, 0.3], False),  # too vague
    ],
)
def test_predicting_well_takes_steady_means_and_fair_intervals(params, better, well):
    likelihood = gp.NeighbourGP(gp.RBFKernel(), *sine(300, 30), 0.1, neighbours=6)._likelihood()
    assert likelihood.predicts_well(np.array(params, float), np.array(better, float)) == well


@pytest.mark.slow
def test_a_model_that_suits_the_data_badly_is_not_blamed_on_the_approximation():
    x = np.random.default_rng(0).uniform(0, 10, 2500)
    y = np.sin(x) + 0.02 * np.exp(x / 3) * np.random.default_rng(1).standard_normal(len(x))
    assert gp.SparseGP(gp.RBFKernel(), x, y, inducing=40).fit().converged


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The fit stopped")  # on a ridge, which the climb follows slowly
def test_a_fit_near_the_exact_maximum_is_not_called_coarse_where_groups_are_alike(monkeypatch):
    monkeypatch.setattr(check, "_SEARCH_ROWS", 20)  # only the comparison of gradients is at stake
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 5, (200, 2))[:, 0]
    y = np.sin(t) + 0.1 * rng.standard_normal(200)
    x = np.column_stack([t, rng.choice(3, 200)])
    K = gp.MaternKernel(1.87, 4.05, columns=0) + gp.GroupKernel(
        [0, 1, 2], h=0.58, rho=0.99999, columns=1
    )
    model = gp.NeighbourGP(K, x, y, 0.1, prior_mean="constant")
    held = [name for name in model.param_names if "rho" in name]
    assert np.isfinite(model.fit(fixed=held, restarts=0).stderr[-1])
    exact = gp.GP(model.K.copy(), x, y, model.s, prior_mean="constant")
    before = exact.log_lh
    assert exact.fit(fixed=held, restarts=0).log_lh < before + 1


@pytest.mark.slow
def test_neighbours_that_cannot_see_a_weak_smooth_signal_do_not_pass():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, 4000)
    y = 0.3 * np.sin(x) + rng.normal(size=4000)
    with pytest.warns(gp.FitWarning, match="too coarse"):
        assert not gp.NeighbourGP(gp.RBFKernel(), x, y, neighbours=12).fit().converged


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The fit rests")  # on a slight bias, which is another matter
def test_short_scales_that_only_thinned_rows_prefer_are_not_called_better(monkeypatch):
    monkeypatch.setattr(check, "ROWS", 500)
    monkeypatch.setattr(check, "_SEARCH_ROWS", 130)
    monkeypatch.setattr(picking, "_PATCHES", 1)  # so that a patch is as large as usual
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 26, (5000, 2))
    y = np.sin(x[:, 0]) * np.cos(x[:, 1]) + 0.1 * rng.standard_normal(5000)
    result = gp.SparseGP(gp.RBFKernel(1.6, 2.1), x, y, 0.1, inducing=400).fit(restarts=0)
    assert "higher" not in result.status
