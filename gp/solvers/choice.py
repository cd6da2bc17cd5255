"""Which solver a model gets."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from numpy.linalg import LinAlgError

from gp._backend.cpu import CPU, Backend
from gp._evaluate.tiles import KernelTiles
from gp._inputs import Layout
from gp.kernels import Kernel
from gp.kernels.transition import NoStateSpace
from gp.noise.diagonal import Diagonal
from gp.solvers.base import Solver
from gp.solvers.dense import DenseSolver

SOLVERS = ("auto", "dense", "statespace")
DEVICES = ("cpu", "cuda")

# Up to this size, a dense fit is done before Numba would have compiled. The model makes the same
# choice as its fit, or the two could differ on whether the result is singular.
_SMALL_JOB = 1500
_AFFORDABLE = 10_000  # rows, for the dense solver to stand in where the filter falls short

_SMALL_SUBSAMPLE = 500  # up to which launching work on a GPU takes longer than doing it here


@dataclass(frozen=True)
class Choice:
    """A model's ``solver`` and ``device`` arguments."""

    solver: str = "auto"
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name, allowed in (("solver", SOLVERS), ("device", DEVICES)):
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {value!r}")
        if self.solver == "statespace" and self.device != "cpu":
            raise ValueError(f'solver="statespace" runs on the CPU, not on device={self.device!r}')

    def check(self, kernel: Kernel, layout: Layout | None) -> None:
        """Raise unless this solver can take the kernel, and the inputs if they are known."""
        if self.device == "cuda":
            _refuse_classic(kernel)
            gpu_backend()
        if self.solver == "statespace":
            if find_spec("numba") is None:
                raise ImportError('solver="statespace" needs Numba: pip install numba')
            _state_size(kernel, layout)

    def settled(self, kernel: Kernel, layout: Layout, n: int, passes: int = 1) -> "Choice":
        """The same, with "auto" decided. One likelihood takes ``passes`` factorisations."""
        if self.solver != "auto":
            return self
        if self.device == "cpu" and n * passes > _SMALL_JOB:
            with suppress(NoStateSpace, ImportError):
                # A filter step takes about as long as 100 D³ of LAPACK's n³ operations.
                if 100 * _state_size(kernel, layout) ** 3 < n * n:
                    import_module("numba")  # it may be absent, or refuse a newer NumPy
                    return _FilterFirst("statespace")
        return _settled("dense", self.device)

    def for_subsample(self, n: int) -> "Choice":
        return _settled(self.solver, "cpu") if n <= _SMALL_SUBSAMPLE else self

    def build(self, kernel: Kernel, diagonal: Diagonal) -> Solver:
        layout = diagonal.layout
        if self.solver == "statespace":
            self.check(kernel, layout)
            from gp.solvers.statespace import StateSpaceSolver

            return StateSpaceSolver(KernelTiles(kernel, layout), diagonal)
        backend = CPU if self.device == "cpu" else gpu_backend()
        return DenseSolver(KernelTiles(kernel, layout, backend), diagonal)


class _FilterFirst(Choice):
    """What "auto" makes of the filter: the dense solver stands in where it would do better."""

    def build(self, kernel: Kernel, diagonal: Diagonal) -> Solver:
        solver = super().build(kernel, diagonal)
        if len(solver.x) > _AFFORDABLE:
            return solver
        solver.fallback = DenseSolver(solver.tiles, diagonal)
        try:
            # Until drift swamps it, the filter's likelihood is about as good, so fits stay quick.
            if solver.drifts():
                solver.log_det()
        except LinAlgError:
            return solver.fallback
        return solver


_settled = cache(Choice)


def gpu_backend() -> Backend:
    if find_spec("torch") is None:
        raise ImportError(
            'device="cuda" needs PyTorch and an NVIDIA GPU: pip install torch. To compute without '
            'them, use device="cpu", or set model.device = "cpu".'
        )
    from gp._backend.torch import cuda

    return cuda()


def _refuse_classic(kernel: Kernel) -> None:
    for leaf in kernel._leaves():
        if not leaf._traceable:
            raise ValueError(
                f"{type(leaf).__name__} computes its own NumPy matrices, so it cannot run on "
                'device="cuda"; write it as a FormulaKernel'
            )


def time_column(kernel: Kernel, layout: Layout) -> int:
    """The one column of x that the kernel varies with."""
    if layout.n_columns == 1:
        return 0
    seen = kernel._varying_columns(layout)
    if len(seen) > 1:
        raise NoStateSpace(
            f"the state-space solver takes a kernel of one input column, but this one sees "
            f"{len(seen)}: choose it with columns="
        )
    return min(seen, default=0)


def _state_size(kernel: Kernel, layout: Layout | None) -> int:
    if layout is not None:
        time_column(kernel, layout)
    return len(kernel._transition(np.zeros(1), 0, {}).h)
