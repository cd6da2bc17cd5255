"""device="cuda" against NumPy's results: on PyTorch's CPU device, and on a GPU if there is one."""

import pickle

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import gp
from gp.solvers import factorisation, triangular
from tests._backend.gpu.kernels import KERNELS
from tests.models.parts import MEANS, NOISES, Reference
from tests.support import ask, assert_close, assert_matches_textbook, noisy_sine, scattered

torch = pytest.importorskip("torch", reason="needs PyTorch, which `make test-torch` installs")

X, Y = scattered(24, 2)
XO = np.vstack([scattered(6, 2, seed=1)[0], X[:1]])
RESULTS = ["log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "mean", "var", "cov", "dm_dtheta"]


def both(kernel, *args, **settings):
    return [gp.GP(kernel.copy(), *args, **settings, device=device) for device in ("cuda", "cpu")]


def assert_same(model, reference, xo=XO, names=RESULTS):
    for name in names:
        answer = ask(model, name, xo)
        assert isinstance(answer, np.ndarray | np.float64) and answer.dtype == np.float64
        assert_close(answer, ask(reference, name, xo), 1e-8)


@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_gives_numpys_results(blocked, name):
    model, reference = both(KERNELS[name], X, Y, 0.3)
    assert_same(model, reference)
    assert model._posterior.solver.factorisation.L.tensor.device == blocked.device


@pytest.mark.parametrize("k", range(len(MEANS)))
def test_every_mean_and_noise_gives_the_textbooks_answers(backend, k):
    mean, noise = list(MEANS)[k], list(NOISES)[k % len(NOISES)]
    reference = Reference([mean], noise, basis=k % 2 == 0, errors=k % 4 < 2, seed=k)
    reference.check(reference.model(device="cuda"))


@pytest.mark.parametrize("sizes", ["blocked", "whole"])
@pytest.mark.parametrize("prior_mean", [None, 0.5, "linear"])
def test_every_feature_gives_numpys_results(backend, request, sizes, prior_mean):
    if sizes == "blocked":
        request.getfixturevalue("blocked")
    kernel = gp.RBFKernel(1, [1, 2]) + gp.MaternKernel(0.5, 3)
    yerr = np.linspace(0.05, 0.2, len(Y))
    model, reference = both(kernel, X, Y, 0.1, yerr=yerr, prior_mean=prior_mean)
    matrices = ["Kxx", "Lxx", "inv_Kxx", "inv_Kxx_y", "Kxx_J", "Kxox"]
    assert_same(model, reference, names=[*RESULTS, *matrices, "dm_dx", "dvar_dx", "slope_var"])
    for job in (
        lambda m: [m.loo().mean, m.loo().var],
        lambda m: m.sample(XO, 3, rng=0),
        lambda m: m.mean(XO, component="matern"),
        lambda m: m.cov(XO, component="rbf", noise=True),
        lambda m: m.var(XO, param_cov=np.eye(6)),
    ):
        assert_close(job(model), job(reference), 1e-8)
    for each in (model, reference):
        each.append(XO, np.arange(7), 0.1)
    assert model._posterior.solver.factorisation.held_factor is not None
    assert_same(model, reference)


def test_one_column_of_julian_dates_matches_the_textbook(blocked):
    x, y = noisy_sine()
    kernel = gp.MaternKernel(1, 2) * gp.CosineKernel(1, 6)
    assert_matches_textbook(gp.GP(kernel, x + 2460000, y, 0.1, device="cuda"), x[::7] + 2460000.1)


def test_a_matrix_of_several_full_size_blocks_gives_numpys_results(backend):
    n = 9000 if backend.device.type == "cuda" else 2100
    assert n > backend.block_size
    assert_same(*both(gp.RBFKernel(1, [1, 2]), *scattered(n, 2), 0.3), names=RESULTS[:2])


def test_no_data_one_point_and_no_new_points_are_ordinary(backend):
    for data in [(), (X[:1], Y[:1], 0.1)]:
        model, reference = both(gp.RBFKernel(1, [1, 2]), *data)
        assert_same(model, reference)
        assert_same(model, reference, XO[:0], RESULTS[3:])
        assert model.sample(XO[:0], 2).shape == (2, 0)


def test_a_singular_matrix_is_noticed_and_still_interpolates(blocked):
    x, xo = np.linspace(0, 3, 40), np.array([0.5, 1.234])
    model = gp.GP(gp.RBFKernel(), x, np.sin(x), device="cuda")
    assert model.log_lh == -np.inf
    assert np.isnan(model.dloglh_dtheta).all()
    with pytest.raises(LinAlgError, match="would do"):
        _ = model.Lxx
    assert_close(model.mean(xo), np.sin(xo), 1e-6)
    assert_close(model.sample(xo, rng=0)[0], np.sin(xo), 1e-5)


@pytest.mark.parametrize("n", [8, 10, 12, 14, 18])
def test_a_nearly_singular_matrix_gets_numpys_verdict(blocked, n):
    x = np.linspace(0, 3, n)
    model, reference = both(gp.RBFKernel(), x, np.sin(x))
    assert np.isfinite(model.log_lh) == np.isfinite(reference.log_lh)


def test_a_fit_ends_where_numpys_does(backend):
    result, expected = (m.fit(restarts=0) for m in both(gp.RBFKernel(1, [1, 1]), X, Y, 0.1))
    assert_close(result.log_lh, expected.log_lh, 1e-8)
    assert_close(result.params, expected.params, 1e-5)
    assert_close(result.stderr, expected.stderr, 1e-5)


def test_only_small_subsamples_of_a_fit_leave_the_device(backend):
    model = gp.GP(gp.RBFKernel(), *noisy_sine(700), 0.1, device="cuda")
    small, large = (model._likelihood().subset(np.arange(n)).at(model.params) for n in (300, 600))
    assert small.solver.backend is not backend
    assert large.solver.backend is backend


def test_a_pickle_holds_no_tensor_and_the_device_can_be_changed(backend):
    model, reference = both(gp.RBFKernel(), X, Y, 0.1)
    assert_same(model, reference)
    assert b"torch" not in pickle.dumps(model)
    reference.device = "cuda"
    assert reference._posterior.solver.backend is backend


@pytest.fixture
def room_for_one_matrix(blocked, monkeypatch):
    """Gives a list that grows with each factorisation."""

    def has_room(entries):
        held = sum(2 - each.n_missing for each in factorisation._LARGE)
        return entries + held * len(X) ** 2 < 1.5 * len(X) ** 2

    monkeypatch.setattr(factorisation, "_LARGE", type(factorisation._LARGE)())
    monkeypatch.setattr(blocked, "has_room", has_room)
    factors, cholesky = [], triangular.cholesky
    monkeypatch.setattr(triangular, "cholesky", lambda *a: factors.append(1) or cholesky(*a))
    return factors


def test_with_room_for_one_matrix_a_fit_factorises_once_an_evaluation(room_for_one_matrix, blocked):
    blocked.tile_entries, blocked.tile_height = (1024, 1024), 32
    model, reference = both(gp.RBFKernel(1, [1, 1]), X, Y, 0.1)
    model.loo()
    assert len(room_for_one_matrix) == 1
    result = model.fit(restarts=0)
    assert len(room_for_one_matrix) <= 2 + result.n_evaluations
    assert_close(result.log_lh, reference.fit(restarts=0).log_lh, 1e-6)
    with pytest.raises(MemoryError, match="exact Hessian"):
        _ = model.d2loglh_dtheta2


def test_models_take_turns_in_room_for_one_matrix(room_for_one_matrix):
    pairs = [both(gp.RBFKernel(1, w), X, Y, 0.1) for w in (1, 2)]
    for name in ("log_lh", "dloglh_dtheta", "var"):
        for model, reference in pairs:
            assert_close(ask(model, name, XO), ask(reference, name, XO), 1e-8)


def test_a_matrix_that_cannot_fit_is_refused_before_any_work(backend):
    model = gp.GP(gp.RBFKernel(), *noisy_sine(1_000_000), 0.1, device="cuda")
    with pytest.raises(MemoryError, match=r"8,000\.0 GB of GPU memory.*SparseGP"):
        _ = model.log_lh
