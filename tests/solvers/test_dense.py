import tracemalloc

import numpy as np
import pytest
from scipy.linalg import lapack

from gp import GP, FormulaKernel, MaternKernel, RBFKernel, SparseGP
from gp._backend import cpu
from gp._backend.cpu import Backend
from tests.support import (
    ask,
    assert_close,
    assert_matches_textbook,
    peak_bytes,
    scattered,
    sine_model,
    textbook,
)

EPS = np.finfo(float).eps


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(Backend, "direct_limit", 20)
    monkeypatch.setattr(Backend, "block_size", 16)
    monkeypatch.setattr(Backend, "block_entries", 1)


@pytest.fixture
def limit_memory(monkeypatch):
    """A function that makes the machine seem to have only so many bytes from then on."""

    def limit(total):
        monkeypatch.setattr(cpu, "_SURELY_FITS", 0)
        monkeypatch.setattr(
            Backend, "free_memory", lambda _: total - tracemalloc.get_traced_memory()[0]
        )
        tracemalloc.start()

    yield limit
    tracemalloc.stop()


@pytest.mark.parametrize("n", [20, 21, 32, 33, 75])
def test_working_in_blocks_changes_no_result(small_blocks, n):
    model = GP(MaternKernel(1.2, [0.8, 1.5]), *scattered(n, 2), s=0.2)
    assert_matches_textbook(model, scattered(260, 2, seed=1)[0])


def test_working_in_blocks_handles_a_singular_matrix(small_blocks):
    x = np.linspace(0, 10, 100)
    model = GP(RBFKernel(), x, np.sin(x))
    assert model.log_lh == -np.inf
    assert_close(model.mean(x[1:] - 0.05), np.sin(x[1:] - 0.05), 1e-7)


@pytest.mark.parametrize("direct_limit", [100, 10_000])
@pytest.mark.parametrize("then", ["mean", "var", "cov", "dm_dtheta", "log_lh"])
def test_room_for_one_matrix_is_enough_in_any_order(limit_memory, monkeypatch, direct_limit, then):
    monkeypatch.setattr(Backend, "direct_limit", direct_limit)
    monkeypatch.setattr(Backend, "block_size", 64)
    model, xo = sine_model(200), np.array([1.0, 5.0])
    expected = textbook(model, xo)
    limit_memory(1.7 * 8 * 200**2)
    assert_close(model.dloglh_dtheta, expected["dloglh_dtheta"], 1e-9)
    assert_close(ask(model, then, xo), expected[then], 1e-9)
    assert_close(model.inv_Kxx, expected["inv_Kxx"], 1e-9)
    with pytest.raises(MemoryError, match="Hessian"):
        _ = model.d2loglh_dtheta2


def test_the_hessian_is_right_after_the_inverse_has_overwritten_the_factor(limit_memory):
    # Room for the Hessian, but not for the panels that a second matrix is budgeted with.
    model = sine_model(200)
    expected = textbook(model, np.ones(1))
    limit_memory(8 * 8 * 200**2)
    for name in ("inv_Kxx", "d2loglh_dtheta2", "Lxx", "dloglh_dtheta"):
        assert_close(getattr(model, name), expected[name], 1e-9)


def test_a_matrix_is_singular_where_lapack_says_so():
    verdicts = []
    for seed in range(6):
        x = np.sort(np.random.default_rng(seed).uniform(0, 10, 15 + 5 * seed))
        for w in np.geomspace(0.2, 3, 40):
            model = GP(RBFKernel(1, w), x, np.sin(x))
            L, failed = lapack.dpotrf(model.Kxx, lower=True)
            if failed or (L.diagonal() ** 2 <= len(x) * EPS).any():
                assert model.log_lh == -np.inf
                continue
            rcond = lapack.dpocon(L, np.linalg.norm(model.Kxx, 1), uplo="L")[0]
            assert (model.log_lh == -np.inf) == (rcond < EPS)
            verdicts.append(rcond < EPS)
    assert 5 < sum(verdicts) < len(verdicts) - 5


@pytest.mark.parametrize("d", [1, 8])
def test_the_gradient_needs_about_two_matrices(d):
    n = 1500
    model = GP(RBFKernel(1, np.ones(d)), *scattered(n, d), s=0.1)
    _ = model.copy().dloglh_dtheta  # what the first use imports does not count
    assert peak_bytes(lambda: model.dloglh_dtheta) < 2.4 * 8 * n**2


@pytest.mark.parametrize(("n", "d"), [(1000, 1), (1000, 4)])
def test_the_hessian_needs_about_p_plus_three_matrices(n, d):
    model = GP(RBFKernel(1, np.ones(d)), *scattered(n, d), s=0.1)
    assert peak_bytes(lambda: model.d2loglh_dtheta2) < (d + 2 + 3) * 8 * n**2


def test_the_hessian_over_twenty_columns_needs_no_matrix_per_pair():
    model = GP(RBFKernel(1, np.full(20, 5)), *scattered(500, 20), s=0.1)
    assert peak_bytes(lambda: model.d2loglh_dtheta2) < 1.6 * 22 * 8 * 500**2


@pytest.mark.parametrize("name", ["mean", "var"])
def test_predictions_need_no_more_memory_on_a_larger_grid(name):
    predict = getattr(sine_model(), name)
    small, large = np.linspace(0, 10, 150_000), np.linspace(0, 10, 300_000)
    growth = peak_bytes(lambda: predict(large)) - peak_bytes(lambda: predict(small))
    assert growth < 2.5 * (large.nbytes - small.nbytes)  # the points' copy, and the result


@pytest.mark.parametrize(
    "name", ["log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "Kxx", "Kxx_H", "Lxx", "mean", "var"]
)
def test_a_million_points_are_refused_with_the_need(name):
    model = sine_model(10**6)
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB"):
        ask(model, name, [1])


@pytest.mark.parametrize("name", ["cov", "sample"])
def test_a_covariance_too_large_to_hold_points_to_var(name):
    with pytest.raises(MemoryError, match="var"):
        getattr(sine_model(), name)(np.linspace(0, 1, 10**6))


@pytest.mark.parametrize("order", [np.sort, np.asarray])
@pytest.mark.parametrize("kernel", [RBFKernel(3, 1), MaternKernel(3e-9, 1)])
def test_far_points_leave_no_numbers_whose_products_are_subnormal(kernel, order):
    x = order(np.random.default_rng(0).uniform(0, 1000, 400))
    model = GP(kernel, x, kernel.h * np.sin(x), s=kernel.h / 10, solver="dense")
    assert_matches_textbook(model, x[:40] + 0.3)
    lower, solver = np.tril_indices(400), model._posterior.solver
    sparse = SparseGP(kernel, x, model.y, model.s, inducing=x[::5])._posterior._features
    for scaled in (
        model.Lxx[lower] / kernel.h,
        model.inv_Kxx * kernel.h**2,
        solver._explained(solver.tiles, x[:40] + 0.3) / kernel.h,
        sparse.psi(x, model.y, 1.0)[:-1] / kernel.h,
    ):
        assert abs(scaled[scaled != 0]).min() > 1e-150


@pytest.mark.parametrize(("h", "s", "spared"), [(2, 0.1, 1), (2, 1e-4, 1), (1e-6, 1, 0), (2, 0, 0)])
def test_the_hessian_spares_a_congruence_where_that_costs_no_digits(h, s, spared, monkeypatch):
    model, calls = GP(MaternKernel(h, 0.3, nu=0.5), *scattered(40, 1), s=s), []
    congruence = Backend.congruence
    monkeypatch.setattr(Backend, "congruence", lambda *args: calls.append(1) or congruence(*args))
    expected = textbook(model, model.x)["d2loglh_dtheta2"]
    np.testing.assert_allclose(model.d2loglh_dtheta2, expected, rtol=1e-7)
    assert len(calls) == 3 - spared


def test_the_average_information_is_the_textbooks():
    model = sine_model()
    a, inverse = model.inv_Kxx_y, np.linalg.inv(model.Kxx)
    moved = np.vstack([model.Kxx_J @ a, 2 * model.s * a])
    assert_close(model._posterior.information, moved @ inverse @ moved.T / 2, 1e-9)


def test_draws_keep_their_variances_where_the_covariance_is_indefinite():
    class Indefinite(FormulaKernel):
        def formula(self, x1, x2):
            return np.where(x1 == x2, 1.0, 1.5)

    assert_close(GP(Indefinite()).sample([0, 1], 20_000, rng=0).var(axis=0), [1, 1], 0.05)
