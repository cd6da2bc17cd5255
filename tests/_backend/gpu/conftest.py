import pytest

from gp.solvers import choice


@pytest.fixture(params=["torch on the CPU", "GPU"])
def backend(request, monkeypatch):
    """What device="cuda" then computes on. A test may change its settings."""
    torch = pytest.importorskip("torch")
    from gp._backend.torch.backend import CudaBackend, TorchBackend

    if request.param == "GPU" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU, and PyTorch finds none")
    backend = CudaBackend("cuda:0") if request.param == "GPU" else TorchBackend("cpu")
    monkeypatch.setattr(choice, "gpu_backend", lambda: backend)
    return backend


@pytest.fixture
def blocked(backend):
    """The same, with tiles and blocks so small that a few points make several."""
    backend.tile_entries, backend.tile_height = (256, 256), 16
    backend.block_size, backend.block_entries = 11, 1
    return backend
