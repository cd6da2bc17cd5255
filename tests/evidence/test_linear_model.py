import pickle
from functools import reduce

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gp import EvidenceApproximation, FourierBasis, IndicatorBasis, PolynomialBasis, RBFKernel
from gp.bases import summary
from tests.evidence.reference import (
    bumps,
    exact_weights,
    posterior,
    predict,
    random_design,
    sine,
    sine_model,
)
from tests.support import assert_close, differences, peak_bytes

precisions = st.floats(0.05, 20)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 12), precisions, precisions)
def test_every_quantity_matches_the_book_at_any_shape_and_rank(n, size, rank, alpha, beta):
    Phi, t = random_design(n, size, rank)
    new = random_design(4, size, seed=1)[0]
    model = EvidenceApproximation(None, Phi, t, alpha, beta)
    mN, SN = posterior(Phi, t, alpha, beta)
    C = Phi @ Phi.T / alpha + np.eye(n) / beta
    assert_close(model.log_evidence, stats.multivariate_normal(cov=C).logpdf(t))
    assert_close(model.Phi, Phi, 0)
    assert_close(model.mN, mN)
    assert_close(model.SN, SN)
    assert_close(model.SN_inv, np.linalg.inv(SN))
    assert_close(model.gamma, size - alpha * np.trace(SN))
    assert_close(model.mean(new), new @ mN)
    assert_close(model.cov(new, noise=True), new @ SN @ new.T + np.eye(4) / beta)
    assert_close(model.var(new, noise=True), predict(Phi, t, alpha, beta, new)[1])


@pytest.mark.parametrize("shape", [(20, 4), (4, 9)])
def test_the_gradient_and_hessian_match_differences(shape):
    def at(params):
        return EvidenceApproximation(None, *random_design(*shape), *params)

    point = np.array([2.0, 3.0])
    assert_close(at(point).dloglh_dtheta, differences(lambda p: at(p).log_lh, point), 1e-8)
    assert_close(at(point).d2loglh_dtheta2, differences(lambda p: at(p).dloglh_dtheta, point), 1e-8)


@pytest.mark.parametrize("basis", [bumps(10), None, lambda x: np.c_[x, np.cos(x)]])
def test_the_equivalent_gp_has_the_same_evidence_predictions_and_optimum(basis):
    model, xo = EvidenceApproximation(basis, *sine(), 2, 4), np.linspace(-0.2, 1.2, 5)
    twin = model.to_gp()
    assert_close(twin.log_lh, model.log_lh)
    for name in ("mean", "var", "cov"):
        assert_close(getattr(twin, name)(xo), getattr(model, name)(xo))
    assert_close(twin.dloglh_dtheta, -2 * model.params**1.5 * model.dloglh_dtheta)
    assert_close(twin.fit(restarts=0).params ** -2, model.fit(restarts=0).params, 1e-3)


def test_the_equivalent_gp_names_its_basis():
    model = EvidenceApproximation([bumps(3), PolynomialBasis(1, bias=False)], *sine(), alpha=4)
    assert repr(model.to_gp().K) == (
        "BasisKernel([GaussianBasis(3 centers, 0.2), PolynomialBasis(1, bias=False)], h=0.5)"
    )


@pytest.mark.parametrize("m", [1, 4])
@pytest.mark.parametrize("factor", [None, RBFKernel(1, 2)], ids=["alone", "in a product"])
def test_the_equivalent_gp_has_the_slopes_of_its_mean_and_covariance(m, factor):
    rng = np.random.default_rng(0)
    x, xo = rng.uniform(size=(12, 2)), rng.uniform(size=(m, 2))
    basis = [PolynomialBasis(2), FourierBasis(3, 1, columns=1, bias=False), np.tanh]
    twin = EvidenceApproximation(basis, x, rng.standard_normal(12), 0.5, 4).to_gp()
    twin.K = twin.K if factor is None else twin.K * factor
    for j, step in enumerate(5e-4 * np.eye(2)):
        up, down = xo + step, xo - step
        change = np.hstack([np.eye(m), -np.eye(m)]) / 1e-3
        covariance = change @ twin.cov(np.vstack([up, down])) @ change.T
        assert_close(twin.dm_dx(xo)[:, j], (twin.mean(up) - twin.mean(down)) / 1e-3, 1e-5)
        assert_close(twin.dvar_dx(xo)[:, j], (twin.var(up) - twin.var(down)) / 1e-3, 1e-5)
        assert_close(twin.slope_var(xo)[:, j], covariance.diagonal(), 1e-5)


def test_the_gp_of_a_function_that_cannot_be_differentiated_says_so():
    twin = EvidenceApproximation(lambda x: np.c_[x, x**2], *sine()).to_gp()
    with pytest.raises(ValueError, match="basis function cannot be differentiated"):
        twin.dm_dx([0.5])


def test_dated_frames_are_read_by_name_by_the_model_and_its_gp():
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=30), "site": np.arange(30) % 3})
    basis = [FourierBasis(pd.Timedelta(days=7), 1, columns="day"), IndicatorBasis(columns="site")]
    model = EvidenceApproximation(basis, frame, np.sin(np.arange(30)))
    for each in (model, model.to_gp()):
        assert_close(each.mean(frame[["site", "day"]]), model.Phi @ model.mN)
        with pytest.raises(ValueError, match="must hold dates"):
            each.mean([[18262, 0]])


def test_raw_powers_with_a_condition_number_of_1e15_keep_their_digits():
    rng = np.random.default_rng(0)
    x = rng.uniform(-9, -3, 82)
    model = EvidenceApproximation(PolynomialBasis(10), x, np.tanh(x + 6), alpha=1e-40)
    np.testing.assert_allclose(model.mN, exact_weights(model.Phi, model.t, 1e-40), rtol=1e-6)


def test_many_columns_in_wildly_different_units_keep_their_digits():
    Phi, t = random_design(60, 30)
    Phi = Phi * 10.0 ** np.random.default_rng(0).uniform(-12, 12, 30)
    model = EvidenceApproximation(None, Phi, t, alpha=1e-50)
    np.testing.assert_allclose(model.mN, exact_weights(Phi, t, 1e-50), rtol=1e-10)


@pytest.mark.parametrize("unit", [1, 1e9])
def test_repeated_columns_share_their_weight_as_alpha_vanishes(unit):
    Phi, t = random_design(30, 6, rank=3)
    Phi = Phi * np.tile([1, unit, 1], 2)
    model = EvidenceApproximation(None, Phi, t, alpha=1e-30)
    assert_close(Phi @ model.mN, Phi @ exact_weights(Phi, t, 1e-30), 1e-9)
    assert_close(model.mN, exact_weights(Phi, t, 1e-30), 1e-5)
    assert_close(model.gamma, 3)


@given(st.lists(st.integers(0, 40), max_size=8))
def test_any_split_into_blocks_merges_to_the_same_summary(cuts):
    Phi, t = random_design(40, 5)
    basis = EvidenceApproximation(None, Phi, t)._data.basis
    parts = zip(np.split(Phi, sorted(cuts)), np.split(t, sorted(cuts)), strict=True)
    merged = reduce(summary.merge, (summary.summarise(basis, *part) for part in parts))
    assert merged.n == 40
    assert len(merged.rows) <= 6
    assert_close(merged.rows.T @ merged.rows, np.c_[Phi, t].T @ np.c_[Phi, t])


def test_a_memory_map_is_fitted_without_a_copy_or_the_whole_design(tmp_path):
    x, t = np.memmap(tmp_path / "data", dtype=float, mode="w+", shape=(2, 600_000))
    x[:] = np.linspace(-1, 1, len(x))
    t[:] = 1 - x**3 + 0.1 * np.random.default_rng(0).standard_normal(len(x))
    sine_model().fit()  # so that no import is measured
    model = EvidenceApproximation(PolynomialBasis(9), x, t)
    assert np.shares_memory(model.x, x)
    assert np.shares_memory(model.t, t)
    assert peak_bytes(model.fit) < x.nbytes
    assert_close(model.beta, 100, 0.01)
    assert_close(model.mean(x), 1 - x**3, 0.003)


def test_new_precisions_do_not_read_the_data_again():
    calls = []
    x, t = (np.tile(each, 100) for each in sine())
    model = EvidenceApproximation(lambda x: calls.append(x) or np.c_[x, x**2], x, t)
    before = model.log_lh
    calls.clear()
    assert model.fit().log_lh > before
    assert model.SN.shape == (2, 2)
    assert sum(map(len, calls)) < len(x) / 10  # a few rows show that the function is the same


@pytest.mark.parametrize("shape", [(20, 3), (2, 5)])
def test_draws_have_the_posterior_mean_and_covariance(shape):
    model = EvidenceApproximation(None, *random_design(*shape), 2, 3)
    new = random_design(4, shape[1], seed=1)[0]
    draws = model.sample(new, 40_000, rng=0, noise=True)
    assert_close(draws.mean(axis=0), model.mean(new), 0.03)
    assert_close(np.cov(draws.T), model.cov(new, noise=True), 0.03)
    assert_close(model.sample(new[:2], 3, rng=1), model.sample(new, 3, rng=1)[:, :2])


@pytest.mark.parametrize(
    ("Phi", "alpha"),
    [
        (random_design(9, 3)[0], 2),
        (random_design(4, 7)[0], 1e-12),
        (np.c_[np.ones(9), np.arange(9), np.eye(9)[0]], 1e-8),
    ],
)
def test_leave_one_out_matches_refitting_even_where_the_fit_passes_through_a_point(Phi, alpha):
    t = np.cos(np.arange(len(Phi)))
    with mpmath.workdps(60):
        A = mpmath.matrix(Phi.tolist())
        inverse = (A * A.T / alpha + mpmath.eye(len(t)) / 3) ** -1
        weights = np.array(inverse * mpmath.matrix(t.tolist()), dtype=float).ravel()
        variance = np.array([1 / inverse[i, i] for i in range(len(t))], dtype=float)
    loo = EvidenceApproximation(None, Phi, t, alpha, 3).loo()
    np.testing.assert_allclose(loo.var, variance, rtol=1e-9)
    assert_close(loo.mean, t - weights * variance, 1e-6)
    assert_close(loo.log_density, stats.norm(t - weights * variance, variance**0.5).logpdf(t), 1e-8)


@pytest.mark.parametrize(
    "change",
    [{"alpha": 3}, {"beta": 3}, {"basis": bumps(4)}, {"x": sine()[0] / 2}, {"t": sine()[0]}],
    ids=lambda change: next(iter(change)),
)
def test_no_change_leaves_a_stale_answer_or_reaches_a_copy(change):
    model = sine_model()
    before, twin = (model.log_lh, model.mean([0.3])), model.copy(deep=False)
    setattr(model, *next(iter(change.items())))
    x, t = sine()
    fresh = EvidenceApproximation(**{"basis": bumps(10), "x": x, "t": t} | change)
    assert (model.log_lh, model.mean([0.3])) == (fresh.log_lh, fresh.mean([0.3])) != before
    assert (twin.log_lh, twin.mean([0.3])) == before


def test_x_may_grow_before_t_but_nothing_is_computed_in_between():
    model = EvidenceApproximation(IndicatorBasis(), [0, 1], [1, 2])
    model.x = [0, 1, 2]
    with pytest.raises(ValueError, match="x has 3 rows but t has 2"):
        model.mean([0])
    model.t = [1, 2, 4]
    assert_close(model.mN, [0.5, 1, 2])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("alpha", 0),
        ("beta", np.inf),
        ("params", [2, -1]),
        ("t", [1]),
        ("x", [np.nan]),
        ("basis", 3),
    ],
)
def test_a_bad_value_changes_nothing(name, value):
    model = sine_model()
    with pytest.raises(ValueError, match="beta" if name == "params" else name):
        setattr(model, name, value)
    assert model.log_lh == sine_model().log_lh


def test_a_pickle_holds_data_and_parameters_but_no_cache():
    model = sine_model(2, 3)
    size = len(pickle.dumps(model))
    SN = model.SN
    assert len(pickle.dumps(model)) == size
    restored = pickle.loads(pickle.dumps(model))
    assert_close(restored.SN, SN, 0)
    assert not (SN.flags.writeable or restored.x.flags.writeable or restored.t.flags.writeable)


def test_no_data_give_the_prior_and_no_points_give_empty_results():
    model = EvidenceApproximation(PolynomialBasis(1), [], [], alpha=2)
    assert (model.log_lh, model.gamma, model.mean([3]), model.var([3])) == (
        0,
        0,
        0,
        pytest.approx(5),
    )
    with pytest.raises(ValueError, match="no data"):
        model.fit()
    model = sine_model()
    shapes = [
        model.mean([]).shape,
        model.var([]).shape,
        model.cov([]).shape,
        model.sample([]).shape,
    ]
    assert shapes == [(0,), (0,), (0, 0), (1, 0)]


def test_a_job_too_large_for_memory_is_refused_at_once():
    x = np.arange(300_000.0)
    with pytest.raises(MemoryError, match="300,000 functions"):
        EvidenceApproximation(IndicatorBasis(), x, x).fit()
    with pytest.raises(MemoryError, match="var gives its diagonal"):
        sine_model().cov(x)
