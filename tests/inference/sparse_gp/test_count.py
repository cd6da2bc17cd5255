"""How many inducing points there are by default, and where."""

import numpy as np
import pytest

import gp
from gp.fitting import check
from gp.inference.sparse import inducing, picking
from gp.inference.sparse.likelihood import GreedyLikelihood
from gp.models import sparse
from tests.fitting.test_check import rough, sine
from tests.support import assert_close, scattered


@pytest.fixture
def small(monkeypatch):
    """Every count at a sixteenth of its size, and the check on fewer rows."""
    monkeypatch.setattr(inducing, "_LARGER_COUNTS", tuple(M // 16 for M in inducing._LARGER_COUNTS))
    for module in inducing, sparse:
        monkeypatch.setattr(module, "FIRST_COUNT", 32)
        monkeypatch.setattr(module, "MODEST_COUNT", 64)
    monkeypatch.setattr(check, "ROWS", 200)  # so that it sees only some of the rows
    monkeypatch.setattr(check, "_SEARCH_ROWS", 150)


@pytest.mark.slow
def test_a_fit_raises_the_count_until_it_carries_the_signal(small, tmp_path):
    x, y = sine(500, 250)
    model = gp.SparseGP(gp.RBFKernel(), x[50:], y[50:])
    result, exact = model.fit(), gp.GP(gp.RBFKernel(), x[50:], y[50:], 0.1).fit(restarts=0)
    assert result.converged and 128 <= model.inducing <= 256 and model.log_lh == result.log_lh
    assert (abs(result.params - exact.params) < exact.stderr).all()
    assert np.std(model.mean(x[:50]) - y[:50]) < 0.15
    model.save(tmp_path / "model.npz")
    assert gp.load(tmp_path / "model.npz").inducing == model.inducing
    model.inducing = None
    assert model.inducing == 32 == gp.SparseGP(model.K, inducing="auto").inducing
    with pytest.raises(ValueError, match="or \"auto\", not 'many'"):
        model.inducing = "many"


def test_the_count_stays_where_it_is_enough(small):
    model = gp.SparseGP(gp.RBFKernel(), *sine(500, 10))
    assert model.fit().converged and model.inducing == 32


@pytest.mark.slow
def test_where_no_count_would_do_the_fit_tries_each_once_and_says_so(small, monkeypatch):
    tried, suffices = [], GreedyLikelihood.suffices
    monkeypatch.setattr(
        GreedyLikelihood, "suffices", lambda self: tried.append(self.count) or suffices(self)
    )
    model = gp.SparseGP(gp.MaternKernel(nu=0.5), *rough())
    with pytest.warns(gp.FitWarning, match="gp.NeighbourGP"):
        model.fit()
    assert model.inducing == 64 and tried == [64, 96, 128, 192, 256]


def test_a_loaded_model_keeps_its_count_through_a_fit(small, tmp_path):
    gp.SparseGP(gp.RBFKernel(), *sine(450, 250)).save(tmp_path / "model.npz")
    model = gp.load(tmp_path / "model.npz")
    with pytest.warns(gp.FitWarning):
        model.fit()
    assert model.inducing == 32


@pytest.mark.parametrize(
    ("n", "most"), [(600, 1024), (3000, 2048), (6000, 4096), (10**5, 3072), (10**8, 1024)]
)
def test_the_limit_is_as_the_guide_states_it(n, most):
    assert inducing.larger_counts(512, n)[-1] == most


def test_points_cover_a_thin_tail():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1, 100_000)
    model = gp.SparseGP(gp.RBFKernel(1, 2), x, np.sin(x) + 0.1 * rng.standard_normal(len(x)), 0.1)
    tail = np.sort(x)[-200:]
    assert abs(model.mean(tail) - np.sin(tail)).max() < 0.4


def test_points_cover_a_few_rows_far_from_the_rest():
    x, y = scattered(50_000, 3)
    x[777], y[777] = [0, 40, 0], 2
    model = gp.SparseGP(gp.RBFKernel(), x, y, 0.1, inducing=60)
    assert model.mean(x[777])[0] == pytest.approx(2, abs=0.05)


def test_the_rows_picked_do_not_depend_on_the_blocks(monkeypatch):
    x = np.random.default_rng(0).lognormal(0, 1, (5000, 2)).round(1)
    whole = picking.outlying(x, x[:100]), picking.with_patches(x, x[:100], 240)
    monkeypatch.setattr(picking, "SCAN_ROWS", 333)
    assert_close(picking.outlying(x, x[:100]), whole[0], 0)
    assert_close(picking.with_patches(x, x[:100], 240), whole[1], 0)
    assert len(set(whole[1])) == 240
