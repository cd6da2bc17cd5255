"""The backend's primitives in PyTorch."""

from functools import cache

import torch

from gp._backend.cpu import CPU, Backend, BackendArray
from gp._backend.torch.array import DeviceArray, launch
from gp._backend.torch.errors import USE_THE_CPU, explaining_errors
from gp._backend.torch.tensors import upload
from gp._util.arrays import Array


class TorchBackend(Backend):
    """One of PyTorch's devices. Its ``"cpu"`` and ``"meta"`` stand in for a GPU in tests."""

    memory = "GPU memory"

    # A tile costs some tens of launches, which the host must issue faster than they are run.
    tile_entries = (2**21, 2**23)
    tile_height = 1024
    workspace_entries = 2**28
    block_entries = 30_000_000  # some versions of cuBLAS fail past 524,280 right-hand sides

    # PyTorch's factorisation copies its matrix, and its inverse is far slower than matrix
    # products. So all work is done in blocks, and `cholesky` only ever sees one of them.
    direct_limit = 0
    block_size = 2048

    def __init__(self, device: str) -> None:
        self.device = torch.device(device)

    def put(self, array: Array) -> BackendArray:
        return launch(upload, array, self.device)

    def get(self, array: DeviceArray) -> Array:
        CPU.require(array.size, f"An array of shape {array.shape}", "Ask for it in parts.")
        with explaining_errors():  # a strided array is first gathered on the device
            return array.tensor.cpu().numpy()  # type: ignore[no-any-return]

    def zeros(self, shape: tuple[int, ...]) -> BackendArray:
        return launch(torch.zeros, shape, dtype=torch.float64, device=self.device)

    def matmul(self, a: DeviceArray, b: DeviceArray) -> BackendArray:
        return a @ b

    def gram(self, V: DeviceArray) -> BackendArray:
        return (V.T @ V).T

    def solve(
        self, L: DeviceArray, B: DeviceArray, transposed: bool = False, overwrite: bool = False
    ) -> BackendArray:
        # A factor that is contiguous in either order is not copied.
        matrix, out = (L.T if transposed else L).tensor, B.tensor if overwrite else None
        return launch(torch.linalg.solve_triangular, matrix, B.tensor, upper=transposed, out=out)

    def cholesky(self, A: DeviceArray) -> BackendArray:
        L, info = launch(torch.linalg.cholesky_ex, A.tensor)
        return None if info.item() else DeviceArray(L)

    def pivoted_cholesky(
        self, A: DeviceArray, tolerance: float
    ) -> tuple[BackendArray, BackendArray]:
        """By LAPACK in main memory, as PyTorch has none."""
        order, L = CPU.pivoted_cholesky(self.get(A), tolerance)
        factor = A[:, : L.shape[1]]
        launch(factor.tensor.copy_, torch.from_numpy(L))
        return self.put(order), factor


class CudaBackend(TorchBackend):
    """The current GPU, whose memory PyTorch keeps in a cache once it has used it."""

    def put(self, array: Array) -> BackendArray:
        # An array that lives on inside the cached block of a past n × n matrix would pin all of
        # that block, and leave no room for the next. Every solver begins by putting x.
        if self._cached() > torch.cuda.get_device_properties(self.device).total_memory // 4:
            torch.cuda.empty_cache()
        return super().put(array)

    def free_memory(self) -> int:
        free = int(torch.cuda.mem_get_info(self.device)[0]) + self._cached()
        return free - min(8 * self.workspace_entries, free // 4)  # for tiles and panels

    def _cached(self) -> int:
        """The bytes that PyTorch holds and could give back: not the gaps in blocks in use."""
        stats = torch.cuda.memory_stats(self.device)
        reserved, active, gaps = (
            int(stats.get(f"{kind}_bytes.all.current", 0))
            for kind in ("reserved", "active", "inactive_split")
        )
        return reserved - active - gaps


@cache
def cuda() -> Backend:
    if not torch.cuda.is_available():
        cause = "finds no usable NVIDIA GPU" if torch.version.cuda else "was built without CUDA"
        raise RuntimeError(
            f'device="cuda" needs a GPU, but PyTorch {torch.__version__} {cause}. {USE_THE_CPU}'
        )
    backend = CudaBackend(f"cuda:{torch.cuda.current_device()}")
    # Only running something shows whether this build of PyTorch has code for the card.
    backend.get(backend.zeros((1,)) + 1)
    return backend
