"""What makes the path fast and small on a GPU, as far as that shows without one."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import gp
from gp._autodiff import overflow
from gp._evaluate.tiles import KernelTiles, Weights
from gp._evaluate.tiling import tile_entries, tiling
from gp._inputs import read_points
from gp.noise.base import ConstantNoise
from gp.noise.diagonal import Diagonal
from gp.solvers import DenseSolver, triangular
from tests._backend.gpu.kernels import KERNELS
from tests.support import scattered

torch = pytest.importorskip("torch", reason="needs PyTorch, which `make test-torch` installs")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from gp._backend.torch import DeviceArray, TorchBackend, tensors  # noqa: E402
from gp._backend.torch.backend import CudaBackend  # noqa: E402


def on(backend, kernel, n, d):
    x, layout = read_points(scattered(n, d)[0])
    return KernelTiles(kernel, layout, backend), backend.put(x)


class Launches(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), options=None):
        self.count += not function.is_view
        return function(*args, **options or {})


# A formula that makes a NumPy array of a tile's size must have it uploaded.
@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"accumulated"}))
def test_tiles_never_read_from_the_device_and_upload_only_once(name, monkeypatch):
    # The meta device has no values, and refuses to mix with tensors in main memory.
    # The one exception is a user's formula, which asks once a tile whether it stayed in range.
    monkeypatch.setattr(overflow._RangeCheck, "passes", lambda check, result: True)
    meta = TorchBackend("meta")
    tiles, x = on(meta, KERNELS[name], 100, 2)
    V, order = meta.zeros((100, 1)), 1 if name == "oscillator 0.5" else 2

    def sweep(order):
        W = Weights(meta.zeros((100, 100)), V, V)
        tiles.contract(x, None, W, order)
        tiles.contract_and_apply(x, None, W, V)

    assert tiles.fill(x, x[:5]).shape == (100, 5)
    assert tiles.diagonal(x).tensor.dtype == torch.float64
    sweep(order)
    monkeypatch.delattr(tensors, "upload")
    sweep(1)


def test_the_largest_matrices_take_few_launches_and_no_wait(monkeypatch):
    meta, n = TorchBackend("meta"), 20_000
    tiles, x = on(meta, gp.RBFKernel(1, np.ones(8)), n, 8)
    with Launches() as launches:
        C = tiles.fill(x)
        tiles.contract(x, None, Weights(C))
    count = len(list(tiling(n, None, tile_entries(meta, n * n, 8, 9), meta.tile_height)))
    assert count < 60
    assert launches.count < 60 * count
    # Whether a block has a factor is the one thing that the host waits for.
    monkeypatch.setattr(
        meta, "cholesky", lambda A: DeviceArray(torch.linalg.cholesky_ex(A.tensor).L)
    )
    L = triangular.cholesky(C.T, meta)
    triangular.congruence(meta.zeros((n, n)).T, L, meta)
    assert triangular.cholesky_inverse(L, meta) is L


def test_tiles_shrink_as_columns_and_parameters_grow():
    meta = TorchBackend("meta")
    entries = tile_entries(meta, 50_000**2, 500, 2)
    rows, columns = next(tiling(50_000, None, entries, meta.tile_height))
    assert 500 * rows.stop * columns.stop <= meta.workspace_entries


def test_no_step_makes_a_hidden_copy_of_the_matrix():
    backend, n = TorchBackend("cpu"), 300
    backend.tile_entries, backend.tile_height, backend.block_size = (2**12, 2**12), 64, 32
    tiles, _ = on(backend, gp.RBFKernel(1, [1, 2]), n, 2)
    x, y = scattered(n, 2)
    solver = DenseSolver(tiles, Diagonal(ConstantNoise(0.1), tiles.layout, x, None))
    solver.factorisation.inverse_spares_factor = lambda: False
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        solver.variance(tiles, x[:9])
        solver.gradient_and_whitened(y[:, None])
        solver.inverse_diagonal()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    changes = [event.nbytes() for event in events if event.name() == "[memory]"]
    assert [size for size in changes if size > 2 * n * n] == [8 * n * n]
    assert max(itertools.accumulate(changes)) < 1.5 * 8 * n * n


def test_free_memory_counts_the_cache_but_not_its_gaps(monkeypatch):
    GB, emptied = 2**30, []
    stats = {"reserved": 60 * GB, "active": 5 * GB, "inactive_split": 3 * GB}
    stats = {f"{kind}_bytes.all.current": size for kind, size in stats.items()}
    monkeypatch.setattr(torch.cuda, "memory_stats", lambda _: stats)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (20 * GB, 80 * GB))
    card = SimpleNamespace(total_memory=80 * GB)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: emptied.append(True))
    backend = CudaBackend("cpu")
    assert backend.free_memory() == (20 + 52) * GB - 8 * backend.workspace_entries
    backend.put(np.ones(3))
    stats["active_bytes.all.current"] = 55 * GB
    backend.put(np.ones(3))
    assert emptied == [True]
