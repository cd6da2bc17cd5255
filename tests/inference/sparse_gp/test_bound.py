import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import LinAlgError

import gp
from gp import GP, MaternKernel, RBFKernel, SparseGP
from gp.inference.sparse.posterior import SparsePosterior, _semi_definite
from tests.support import (
    ClassicRBF,
    ask,
    assert_close,
    differences,
    noisy_sine,
    peak_bytes,
    scattered,
)

EXTRAS = [
    {},
    {"yerr": np.linspace(0.05, 0.3, 80)},
    {"prior_mean": "linear"},
    {"prior_mean": [2.0, gp.FourierBasis(3, 1)], "yerr": 0.2},
]


def two_parts():
    return RBFKernel(1.2, [0.7, 1.5], name="smooth") + MaternKernel(0.4, 0.9, nu=1.5, name="rough")


def titsias(model, xo):
    """The bounds and predictions by the paper's formulas, on n × n matrices."""
    K, x, y, z = model.K, model.x, model.y, model.inducing_points
    D = np.diag(np.broadcast_to(model.s**2 + (0 if model.yerr is None else model.yerr**2), len(y)))

    def Q(a, b):
        return K(a, z) @ np.linalg.solve(K(z, z), K(z, b))

    C, tau = Q(x, x) + D, np.trace(np.linalg.solve(D, K(x, x) - Q(x, x)))
    log_det = np.linalg.slogdet(2 * np.pi * C)[1]
    return {
        "log_lh": -(y @ np.linalg.solve(C, y) + log_det + tau) / 2,
        "log_lh_upper": -(y @ np.linalg.solve(C + tau * D, y) + log_det) / 2,
        "mean": Q(xo, x) @ np.linalg.solve(C, y),
        "cov": K(xo, xo) - Q(xo, x) @ np.linalg.solve(C, Q(x, xo)),
    }


@pytest.mark.parametrize("extras", EXTRAS[:2])
def test_bounds_and_predictions_follow_the_papers_formulas(extras):
    model = SparseGP(two_parts(), *scattered(80, 2), 0.2, inducing=15, **extras)
    xo = scattered(9, 2, seed=1)[0]
    for name, expected in titsias(model, xo).items():
        assert_close(ask(model, name, xo), expected, 1e-9)
    assert_close(model.var(xo), model.cov(xo).diagonal())


@pytest.mark.parametrize("extras", EXTRAS)
def test_with_the_data_as_inducing_points_it_equals_the_exact_gp(extras):
    (x, y), xo = scattered(80, 2), scattered(9, 2, seed=1)[0]
    sparse = SparseGP(two_parts(), x, y, 0.2, inducing=x, **extras)
    exact = GP(two_parts(), x, y, 0.2, **extras)
    for name in ["log_lh", "dloglh_dtheta", "mean", "var", "cov", "mean_coef", "mean_coef_cov"]:
        assert_close(ask(sparse, name, xo), ask(exact, name, xo), 1e-8)
    assert_close(sparse.log_lh_upper, exact.log_lh, 1e-8)
    assert_close(sparse.d2loglh_dtheta2, exact.d2loglh_dtheta2, 1e-6)
    assert_close(sparse._posterior.information, exact._posterior.information, 1e-8)
    for part in ["rough", ["smooth", "prior_mean"]]:
        assert_close(sparse.mean(xo, component=part), exact.mean(xo, component=part), 1e-8)
        assert_close(sparse.cov(xo, component=part), exact.cov(xo, component=part), 1e-8)
    spread = {"param_cov": np.eye(6), "noise": True}
    assert_close(sparse.var(xo, **spread), exact.var(xo, **spread), 1e-8)


@pytest.mark.parametrize("kernel", [RBFKernel, ClassicRBF])
def test_greedy_choice_stops_at_the_numerical_rank_and_keeps_the_digits(kernel):
    x, y = noisy_sine(800)
    sparse, exact = SparseGP(kernel(1, 2), x, y, 0.1), GP(RBFKernel(1, 2), x, y, 0.1)
    assert len(sparse.inducing_points) < 30
    for name in ["log_lh", "dloglh_dtheta", "mean", "var"]:
        assert_close(ask(sparse, name, x[::7]), ask(exact, name, x[::7]), 1e-9)


@pytest.mark.parametrize("n", [30, 200])
def test_each_chosen_point_has_the_most_variance_left(n):
    x, y = scattered(n, 2)
    K = RBFKernel(1, 1.5) + gp.LinearKernel(0.5)
    greedy = [x[K.diag(x).argmax()]]
    while len(greedy) < 12:
        greedy.append(x[GP(K, greedy, np.zeros(len(greedy))).var(x).argmax()])
    chosen = SparseGP(K, x, y, 0.1, inducing=12).inducing_points
    assert sorted(map(tuple, chosen)) == sorted(map(tuple, greedy))


@given(st.integers(1, 50), st.floats(0.05, 20), st.floats(0.01, 2), st.sampled_from(EXTRAS))
def test_the_exact_likelihood_lies_between_the_bounds(count, w, s, extras):
    x, y = scattered(80, 2)
    sparse = SparseGP(RBFKernel(1, w), x, y, s, inducing=count, **extras)
    exact = GP(RBFKernel(1, w), x, y, s, **extras).log_lh
    rounding = 1e-9 * abs(exact)
    assert sparse.log_lh - rounding <= exact <= sparse.log_lh_upper + rounding
    assert np.linalg.eigvalsh(sparse._posterior.information).min() > -rounding


@pytest.mark.parametrize("extras", EXTRAS)
def test_derivatives_match_differences_at_fixed_inducing_points(extras):
    (x, y), xo = scattered(80, 2), scattered(5, 2, seed=1)[0]
    model = SparseGP(two_parts(), x, y, 0.3, inducing=12, **extras)
    held = SparseGP(two_parts(), x, y, inducing=model.inducing_points, **extras)

    def slopes(name):
        def at(params):
            held.params = params
            return ask(held, name, xo)

        return differences(at, model.params, 3e-4)

    assert_close(model.dloglh_dtheta, slopes("log_lh"), 1e-8)
    assert_close(model.d2loglh_dtheta2, slopes("dloglh_dtheta"), 1e-6)
    added = model.var(xo, param_cov=np.eye(6)) - model.var(xo)
    assert_close(added, (slopes("mean") ** 2).sum(axis=0), 1e-7)


def test_repeated_inducing_points_are_thinned_without_jitter():
    z = np.linspace(0, 10, 8)
    once, thrice = (
        SparseGP(RBFKernel(), *noisy_sine(), 0.1, inducing=each)
        for each in (z, np.concatenate([z, z, z + 1e-13]))
    )
    assert len(thrice.inducing_points) == 8
    assert_close(thrice.log_lh, once.log_lh)


def test_without_noise_the_bounds_say_nothing_and_predictions_name_the_cause():
    x, y = noisy_sine()
    for extras in [{}, {"yerr": x / 10}, {"s": 1e-12}]:
        model = SparseGP(RBFKernel(), x, y, **extras)
        assert (model.log_lh, model.log_lh_upper) == (-np.inf, np.inf)
        assert np.isnan(model.dloglh_dtheta).all()
        with pytest.raises(LinAlgError, match="needs noise on every row"):
            model.mean([1])


def test_known_errors_are_noise_enough():
    x, y = noisy_sine()
    sparse, exact = (kind(RBFKernel(), x, y, yerr=0.1) for kind in (SparseGP, GP))
    assert_close(sparse.log_lh, exact.log_lh)
    assert_close(sparse.d2loglh_dtheta2, exact.d2loglh_dtheta2, 1e-6)


def test_without_data_it_is_the_prior():
    K, xo = RBFKernel(2, 1), np.arange(4.0)
    for inducing in (5, [0.0, 1.0]):
        model = SparseGP(K, inducing=inducing)
        assert model.log_lh == 0 and not model.dloglh_dtheta.any() and not model.mean(xo).any()
        assert_close(model.cov(xo), K(xo, xo))


def test_draws_have_the_posteriors_mean_and_covariance():
    model = SparseGP(RBFKernel(), *noisy_sine(), 0.3, inducing=6, prior_mean="constant")
    xo = np.linspace(-1, 11, 7)
    draws = model.sample(xo, 40_000, rng=0)
    assert_close(draws.mean(axis=0), model.mean(xo), 0.02)
    assert_close(np.cov(draws.T), model.cov(xo), 0.03)


def test_after_any_change_it_equals_a_fresh_model():
    x, y = scattered(100, 2)
    model = SparseGP(RBFKernel(1, [1, 1]), x, y, 0.1, inducing=10)
    changes = [
        lambda: model.K.set_param("w", [0.3, 3]),
        lambda: setattr(model, "inducing", 14),
        lambda: model.set_data(x[:60], y[:60]),
        lambda: setattr(model, "inducing", x[:5]),
        lambda: setattr(model, "y", -(y[:60] ** 2)),
    ]
    for change in changes:
        before = model.log_lh
        change()
        fresh = SparseGP(model.K.copy(), model.x, model.y, model.s, inducing=model.inducing)
        assert model.log_lh == fresh.log_lh != before


@pytest.mark.parametrize("bad", [0, -3, 2.5, True, [], [[1, 2, 3]], [[0, np.nan]], "many"])
def test_bad_inducing_points_are_refused_and_change_nothing(bad):
    model = SparseGP(RBFKernel(), *scattered(20, 2), 0.1, inducing=5)
    with pytest.raises(ValueError, match="inducing"):
        model.inducing = bad
    assert model.inducing == 5


def test_new_data_must_suit_the_given_points():
    model = SparseGP(RBFKernel(), *noisy_sine(), 0.1, inducing=[1, 2])
    with pytest.raises(ValueError, match="inducing points"):
        model.set_data(*scattered(20, 2))


@pytest.mark.parametrize("inducing", [7, pd.date_range("2020-01-01", periods=7, freq="5D")])
def test_it_saves_pickles_and_plots_with_dates(tmp_path, inducing):
    x, y = pd.date_range("2020-01-01", periods=40), noisy_sine()[1]
    model = SparseGP(RBFKernel(1, 5), x, y, 0.1, inducing=inducing, yerr=0.1, prior_mean="linear")
    model.save(tmp_path / "model.npz")
    for twin in gp.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)), model.copy():
        assert repr(twin) == repr(model) and twin.log_lh == model.log_lh
    assert_close(model.plot().lines[0].get_ydata()[[0, -1]], model.mean(x[[0, -1]]))


def test_a_group_of_one_row_among_many_gets_its_offset():
    t, y = noisy_sine(100_000)
    x = np.column_stack([t, np.isin(np.arange(len(t)), [77])])
    options = {"inducing": 20, "prior_mean": gp.IndicatorBasis(columns=1)}
    model = SparseGP(RBFKernel(1, 2, columns=0), x, y + 50 * x[:, 1], 0.1, **options)
    assert np.diff(model.mean_coef)[0] == pytest.approx(50, abs=0.4)
    with pytest.raises(ValueError, match="cannot be determined"):
        model.prior_mean = ["constant", gp.IndicatorBasis(columns=1)]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_memory_does_not_grow_with_the_rows_of_a_memory_map(tmp_path, dtype):
    def peak(n):
        np.save(tmp_path / f"{n}.npy", np.array(noisy_sine(n), dtype))
        x, y = np.load(tmp_path / f"{n}.npy", mmap_mode="r")
        options = {"inducing": 8, "yerr": 0.1, "prior_mean": "linear"}
        return peak_bytes(lambda: SparseGP(RBFKernel(), x, y, 0.1, **options).dloglh_dtheta)

    assert peak(400_000) < 1.1 * peak(70_000)


def test_too_many_inducing_points_are_refused_at_once():
    with pytest.raises(MemoryError, match="inducing points"):
        _ = SparseGP(RBFKernel(), *noisy_sine(300_000), 0.1, inducing=300_000).log_lh


def test_a_classic_kernel_may_reuse_its_arrays():
    arrays = {}

    class Thrifty(ClassicRBF):
        def jacobian(self, x1, x2):
            result = super().jacobian(x1, x2)
            kept = arrays.setdefault(result.shape, result)
            kept[...] = result
            return kept

    x, z = np.linspace(0, 100, 3000), np.linspace(0, 100, 128)
    ours, theirs = (SparseGP(K(1, 1), x, np.sin(x), 0.1, inducing=z) for K in (RBFKernel, Thrifty))
    assert_close(theirs.dloglh_dtheta, ours.dloglh_dtheta, 1e-8)


def precise_sine(s):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1000)
    return x, np.sin(x) + s * rng.standard_normal(len(x))


@pytest.mark.parametrize(("s", "tolerance"), [(1e-3, 1e-3), (1e-4, 1e-2)])
def test_with_little_noise_the_derivatives_are_those_of_the_exact_model(s, tolerance):
    exact, model = (kind(RBFKernel(2, 2.5), *precise_sine(s), s) for kind in (GP, SparseGP))
    np.testing.assert_allclose(model.dloglh_dtheta, exact.dloglh_dtheta, tolerance)
    curvatures = (each.d2loglh_dtheta2.diagonal() for each in (model, exact))
    np.testing.assert_allclose(*curvatures, tolerance)


@pytest.mark.parametrize("prior_mean", ["constant", "linear", 0.5])
def test_wild_rows_that_are_weighted_out_leave_the_bounds_tight(prior_mean):
    (x, y), yerr = precise_sine(1e-3), np.full(1000, 1e-3)
    y[:50] = yerr[:50] = 1e6
    exact, model = (
        kind(RBFKernel(1, 2), x, y, yerr=yerr, prior_mean=prior_mean) for kind in (GP, SparseGP)
    )
    assert_close([model.log_lh, model.log_lh_upper], [exact.log_lh] * 2, 1e-6)


@pytest.mark.parametrize("n", [100, 3001, 16_000, 40_000])
@pytest.mark.parametrize("level", [1.0, 0.1, 7.3])
def test_a_collinear_mean_is_refused_however_many_rows_are_summed(n, level):
    x = np.linspace(0, 10, n)
    for basis in (lambda t: np.full((len(t), 1), level), lambda t: (level * t + 1)[:, None]):
        with pytest.raises(ValueError, match="cannot be determined"):
            SparseGP(RBFKernel(), x, np.sin(x), 0.1, prior_mean=["linear", basis])


@pytest.mark.parametrize("kernel", [RBFKernel(1, [2, 3]), MaternKernel(1, [6, 9], nu=2.5)])
@pytest.mark.parametrize("extras", [{}, {"prior_mean": "linear", "yerr": 0.1}])
def test_costly_error_bars_come_from_few_points_and_are_within_a_percent(
    kernel, extras, monkeypatch
):
    x = scattered(400, 2)[0] / 2
    exact = GP(kernel.copy(), x, np.sin(x[:, 0]) * np.cos(x[:, 1]), 0.2, **extras)
    exact.y = exact.y + 0.2 * np.random.default_rng(1).standard_normal(len(x))
    expected = exact.fit(restarts=0).stderr
    posterior, sizes = SparseGP(exact.K, x, exact.y, exact.s, **extras)._posterior, []
    differentiate = SparsePosterior._differentiate
    monkeypatch.setattr("gp.inference.sparse.posterior._COSTLY", 0)
    monkeypatch.setattr(
        SparsePosterior,
        "_differentiate",
        lambda self, **options: sizes.append(len(self.z)) or differentiate(self, **options),
    )
    np.testing.assert_allclose(np.linalg.inv(-posterior.hessian).diagonal() ** 0.5, expected, 0.01)
    assert len(sizes) == 1 + len(expected) and max(sizes) < 0.7 * len(posterior.z)


def test_negative_curvature_from_rounding_is_removed_without_blurring_small_rows():
    units = np.outer(*[[1, 1, 1e10]] * 2)
    found = _semi_definite(np.array([[1, 1.2, 0], [1.2, 1, 0], [0, 0, 4]]) * units)
    assert_close(found / units, [[1.1, 1.1, 0], [1.1, 1.1, 0], [0, 0, 4]], 1e-12)


def test_the_information_is_that_of_the_regression_plus_that_of_the_variance_left_out():
    x, y = scattered(40, 2)
    z, params = x[:7], np.array([1.1, 0.8, 1.5, 0.3])

    def covariance(at):
        K = RBFKernel(at[0], at[1:3])
        return K(x, z) @ np.linalg.solve(K(z, z), K(z, x)) + at[3] ** 2 * np.eye(40)

    def left_out(at):
        return ((at[0] ** 2 - covariance(at).diagonal()) / at[3] ** 2 + 1)[7:]

    C, slopes = covariance(params), differences(left_out, params)
    moved = differences(covariance, params) @ np.linalg.solve(C, y)
    expected = moved @ np.linalg.solve(C, moved.T) + slopes / left_out(params) @ slopes.T
    model = SparseGP(RBFKernel(1.1, [0.8, 1.5]), x, y, 0.3, inducing=z)
    assert_close(model._posterior.information, expected / 2, 1e-5)
