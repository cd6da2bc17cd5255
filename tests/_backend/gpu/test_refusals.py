"""Asking for a GPU where it cannot be had. These need neither one nor PyTorch."""

import pickle
import sys

import pytest

import gp
from gp.solvers import choice
from tests.support import ClassicRBF, noisy_sine, sine_model


@pytest.fixture(params=["no PyTorch", "no GPU"])
def refusal(request, monkeypatch):
    if request.param == "no PyTorch":
        monkeypatch.setitem(sys.modules, "torch", None)
        return lambda: pytest.raises(ImportError, match=r'pip install torch.*device = "cpu"')
    torch = pytest.importorskip("torch", reason="needs PyTorch, which `make test-torch` installs")
    from gp._backend.torch import cuda

    cuda.cache_clear()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return lambda: pytest.raises(RuntimeError, match=r'needs a GPU.*device = "cpu"')


def test_a_missing_gpu_is_an_error_at_once_and_changes_nothing(refusal):
    with refusal():
        gp.GP(gp.RBFKernel(), device="cuda")
    model = sine_model()
    with refusal():
        model.device = "cuda"
    assert model.device == "cpu"


def test_a_model_from_a_gpu_opens_without_one(refusal, monkeypatch, tmp_path):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(choice, "gpu_backend", lambda: None)
        model = gp.GP(gp.RBFKernel(), *noisy_sine(), 0.1, device="cuda")
        pickled = pickle.dumps(model)
        model.save(tmp_path / "model.npz")
    assert gp.load(tmp_path / "model.npz").log_lh == sine_model().log_lh
    with refusal():
        gp.load(tmp_path / "model.npz", device="cuda")
    model = pickle.loads(pickled)
    assert "device='cuda'" in repr(model)
    with refusal():
        _ = model.log_lh
    model.device = "cpu"
    assert model.log_lh == sine_model().log_lh


def test_classic_kernels_are_refused_by_name():
    class Doubled(gp.RBFKernel):
        def K(self, x1, x2, out=None):
            return 2 * super().K(x1, x2)

    of_a_basis = gp.EvidenceApproximation(gp.PolynomialBasis(2), *noisy_sine()).to_gp().K
    for kernel in (ClassicRBF(), Doubled(), of_a_basis):
        with pytest.raises(ValueError, match=f"{type(kernel).__name__}.*FormulaKernel"):
            gp.GP(gp.RBFKernel() + kernel, device="cuda")


def test_the_solver_can_be_changed_to_one_that_suits():
    model = sine_model()
    with pytest.raises(ValueError, match="no state-space form"):
        model.solver = "statespace"
    assert model.solver == "auto"
    model.K, model.solver = gp.MaternKernel(), "statespace"
    with pytest.raises(ValueError, match="runs on the CPU"):
        model.device = "cuda"
    assert (model.solver, model.device) == ("statespace", "cpu")
