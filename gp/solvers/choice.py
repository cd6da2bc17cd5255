"""Which solver a model gets."""

from dataclasses import dataclass

from gp._inputs import Array, Layout
from gp.kernels.base import Kernel
from gp.kernels.tiles import KernelTiles
from gp.solvers.base import Solver
from gp.solvers.dense import DenseSolver

SOLVERS = ("auto", "dense")
DEVICES = ("cpu",)


@dataclass(frozen=True)
class Choice:
    """A model's ``solver`` and ``device`` arguments."""

    solver: str = "auto"
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name, allowed in (("solver", SOLVERS), ("device", DEVICES)):
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {value!r}")

    def build(
        self, kernel: Kernel, layout: Layout, x: Array, s: float, yerr: Array | None
    ) -> Solver:
        return DenseSolver(KernelTiles(kernel, layout), x, s, yerr)
